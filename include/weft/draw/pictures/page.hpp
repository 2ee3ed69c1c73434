#pragma once

#include <string>
#include <vector>

#include <weft/draw/pictures/chrome_trace.hpp>
#include <weft/draw/pictures/dot.hpp>
#include <weft/draw/pictures/graphviz.hpp>
#include <weft/draw/pictures/page_text.hpp>

namespace weft::detail::pictures {

/// One HTML file that holds, as JSON, each diagram's boxes and a sheet for each that has children.
class Page {
 public:
  WEFT_SHARED Page(const std::string& title, std::string_view note)
      : json_(text(R"({"title": )", json_string(title), R"(, "note": )", json_string(note),
                   R"(, "views": [)")) {}

  WEFT_SHARED void add_view(std::string_view name, const Diagram& diagram, int depth) {
    const std::vector<int> boxes = diagram.subtree(0);
    if (boxes.size() > most_page_boxes)
      fail<ValueError>("a page would hold ", boxes.size(), " boxes, and the limit is ", most_page_boxes,
                       ": write .svg");
    std::vector<std::vector<int>> leaving(diagram.boxes.size());
    for (int index = 0; const Link& link : diagram.links) {
      if (link.from >= 0) leaving.begin()[link.from].push_back(index);
      ++index;
    }
    std::string source;
    for (const int box : boxes) {
      if (box != 0 && !diagram[box].holds_boxes()) continue;
      Sheet sheet = box == 0 ? whole_sheet(diagram, depth) : Sheet{box};
      if (box != 0) {
        open_what_fits(diagram, sheet, boxes_on_inner_sheets);
        ArrowFinder::add_arrows(diagram, leaving, sheet);
      }
      expect_drawable(sheet);
      source += DotWriter::write(diagram, sheet, false);
    }
    const std::string drawn = run_graphviz(source);
    std::string_view rest = drawn;
    json_ += text(json_.ends_with('[') ? "" : ",", "\n{\"name\": ", json_string(name), ", \"boxes\": {");
    for (const int box : boxes) {
      json_ += text(box == 0 ? "" : ",", "\n\"", box, "\": {", box_members(diagram, box));
      if (box == 0 || diagram[box].holds_boxes()) json_ += ", \"sheet\": " + json_string(next_svg(rest));
      json_ += '}';
    }
    json_ += "}}";
  }

  /// No `<` is left in the JSON, so nothing in it can end the element that holds it.
  WEFT_SHARED std::string html() && {
    std::string page(page_start);
    for (const char c : json_ + "]}") c == '<' ? void(page += "\\u003c") : void(page += c);
    return page += page_end;
  }

 private:
  static constexpr std::size_t most_page_boxes = 100'000;
  static constexpr int boxes_on_inner_sheets = 24;

  /// Without its comments and titles, which hold only Graphviz's own names for the boxes.
  WEFT_SHARED static std::string next_svg(std::string_view& rest) {
    take_until(rest, "<svg ");
    std::string svg = "<svg ";
    for (std::string_view lines = take_until(rest, "</svg>"); !lines.empty();) {
      const std::string_view line = take_until(lines, "\n");
      if (!line.starts_with("<!--") && !line.starts_with("<title>")) svg += trimmed(line), svg += ' ';
    }
    return svg + "</svg>";
  }

  WEFT_SHARED static std::string box_members(const Diagram& diagram, int position) {
    const Box& box = diagram[position];
    const auto list = [](const auto& items, auto spell_item) {
      return '[' + joined_text(items, ",", spell_item) + ']';
    };
    const auto string = [](const std::string& words) { return json_string(words); };
    std::vector<std::string> lines = box.lines;
    lines.insert(lines.end(), box.weights.begin(), box.weights.end());
    if (box.holds_boxes() && box.look != Look::pass)
      lines.insert(lines.end(), box.summary.begin(), box.summary.end());
    if (box.seconds > 0) lines.push_back(time_text(box.seconds, diagram[0].seconds));
    std::set<int> sources;
    for (const int link : box.links) sources.insert(diagram.link(link).from);
    sources.erase(-1);
    return text(R"("parent": )", box.parent, R"(, "path": )",
                json_string(box.look == Look::result ? "" : box.path), R"(, "title": )",
                json_string(box.title), R"(, "name": )", json_string(box.name), R"(, "lines": )",
                list(lines, string), R"(, "twins": )", list(box.twins, string), R"(, "reads": )",
                list(sources, [](int source) { return spell(source); }), R"(, "details": )",
                list(box.details, [](const auto& entry) {
                  return text('[', json_string(entry.first), ',', json_string(entry.second), ']');
                }));
  }

  std::string json_;
};

}  // namespace weft::detail::pictures
