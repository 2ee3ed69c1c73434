#pragma once

#include <map>
#include <string>
#include <string_view>

#include <weft/draw/pictures/style.hpp>

namespace weft::detail::pictures {

/// A sheet as Graphviz's source. Box 7 is `n7` or `cluster_7`, and `b7` in the SVG.
class DotWriter {
 public:
  WEFT_SHARED static std::string write(const Diagram& diagram, const Sheet& sheet, bool has_tooltips = true) {
    DotWriter writer(diagram, sheet, has_tooltips);
    std::string& out = writer.out_ = R"(digraph "" {
graph [fontname="Helvetica", fontsize=10, fontcolor="#444444", labeljust=l, ranksep=0.18, nodesep=0.25, pad=0.1]
node [fontname="Helvetica", fontsize=12, shape=box, style="rounded,filled", height=0.3, width=0.4, margin="0.08,0.03"]
edge [fontname="Helvetica", fontsize=9, fontcolor="#555555", color="#5f6b76", arrowsize=0.6]
)";
    walk(
        diagram, sheet, [&](int box) { writer.open_cluster(box); },
        [&](int box) { writer.write_node(box, false); }, [&] { out += "}\n"; });
    for (const int box : sheet.outside) writer.write_node(box, true);
    writer.write_edges();
    if (const std::string legend = legend_of(diagram, sheet); !legend.empty())
      out += "label=\"" + escaped(legend) + "\"\n";
    return std::move(out += "}\n");
  }

 private:
  DotWriter(const Diagram& diagram, const Sheet& sheet, bool has_tooltips)
      : diagram_(diagram), sheet_(sheet), has_tooltips_(has_tooltips) {}

  /// Graphviz gives a meaning to backslashes and entities, both in quotes and in markup.
  WEFT_SHARED static std::string escaped(std::string_view words) {
    std::string out;
    for (const char c : words) {
      c == '\\'                            ? void(out += "\\\\")
      : is_one_of({&c, 1}, "& < > \" [ ]") ? void(out += text("&#", int{c}, ';'))
                                           : void(out += c);
    }
    return out;
  }

  /// A table, since Graphviz sets lines of different sizes too close.
  WEFT_SHARED static std::string label(const Caption& caption, bool is_cluster) {
    const std::string_view cell = is_cluster ? R"(<tr><td align="left">)" : "<tr><td>";
    const std::string heading = caption.heading.empty() ? " " : escaped(caption.heading);
    std::string rows = text(cell, is_cluster ? "<b>" + heading + "</b>" : heading, "</td></tr>");
    for (const std::string& line : caption.lines) {
      if (!line.empty())
        rows += text(cell, R"(<font point-size="9" color="#333333">)", escaped(line), "</font></td></tr>");
    }
    return R"(label=<<table border="0" cellspacing="0" cellpadding="1">)" + rows + "</table>>";
  }

  WEFT_SHARED std::string common_attributes(int box) const {
    const Colours colours = colours_of(diagram_, sheet_, box);
    std::string all = text("id=b", box, " fillcolor=\"", colours.fill, "\" color=\"", colours.line, '"');
    const std::string tip = clipped(diagram_[box].path, 400);
    // Graphviz expands the escapes of a tooltip twice.
    if (has_tooltips_ && diagram_[box].look != Look::result && tip.find('\\') == tip.npos)
      all += " tooltip=\"" + escaped(tip) + '"';
    return all;
  }

  WEFT_SHARED void open_cluster(int position) {
    const Box& box = diagram_[position];
    out_ += text("subgraph cluster_", position, " {\ngraph [",
                 label(caption_of(diagram_, sheet_, position), true), ' ', common_attributes(position),
                 " style=\"rounded,filled", box.look == Look::group && box.count == 1 ? ",dashed" : "",
                 "\" penwidth=", box.look == Look::loop || box.count > 1 ? 2 : 1,
                 // Arrows come in at the top, and would cross a long caption there.
                 " labelloc=", box.is_pass ? 'b' : 't', "]\n");
  }

  WEFT_SHARED void write_node(int position, bool is_outside) {
    const Box& box = diagram_[position];
    out_ += text('n', position, " [", label(caption_of(diagram_, sheet_, position, is_outside), false), ' ',
                 common_attributes(position));
    if (is_outside || box.look == Look::missing) {
      out_ += " style=\"rounded,dotted,filled\" fillcolor=white";
    } else if (box.holds_boxes() && box.look != Look::composite) {
      out_ += " shape=folder style=filled";
    } else if (box.look == Look::result) {
      out_ += " penwidth=2";
    }
    out_ += "]\n";
  }

  /// Graphviz would put the ends of a wide fan in one row, and so all boxes that have no arrows. This gives
  /// them several.
  WEFT_SHARED void write_edges() {
    constexpr int row = 4;
    std::map<int, int> degrees;
    for (const Arrow& arrow : sheet_.arrows) ++degrees[arrow.from], ++degrees[arrow.to];
    std::map<std::pair<int, bool>, int> fanned;
    for (const Arrow& arrow : sheet_.arrows) {
      const bool fans_in = degrees[arrow.from] == 1;
      const bool is_in_fan = fans_in || degrees[arrow.to] == 1;
      write_edge(arrow, is_in_fan ? fanned[{fans_in ? arrow.to : arrow.from, fans_in}]++ / row : 0);
    }
    std::map<int, std::vector<int>> loose;  // by parent
    for (const int box : sheet_.shut) {
      if (degrees.contains(box)) continue;
      std::vector<int>& earlier = loose[diagram_[box].parent];
      if (std::ssize(earlier) >= row)
        out_ += text('n', earlier.end()[-row], " -> n", box, " [style=invis]\n");
      earlier.push_back(box);
    }
  }

  WEFT_SHARED void write_edge(const Arrow& arrow, int rows_further) {
    std::string attributes = rows_further > 0 ? text(" minlen=", 1 + rows_further) : "";
    if (!arrow.label.empty()) attributes += " label=\" " + escaped(clipped(arrow.label)) + '"';
    if (arrow.carries == Carries::control) attributes += " style=dashed";
    if (arrow.carries == Carries::next_turn) attributes += " style=bold dir=back";
    if (diagram_[arrow.to].is_backward)
      attributes += text(" color=\"", backward_line, diagram_[arrow.from].is_backward ? "" : "70", '"');
    const bool goes_back = arrow.carries == Carries::next_turn;
    out_ += text('n', goes_back ? arrow.to : arrow.from, " -> n", goes_back ? arrow.from : arrow.to,
                 attributes.empty() ? "" : " [" + attributes.substr(1) + ']', '\n');
  }

  const Diagram& diagram_;
  const Sheet& sheet_;
  bool has_tooltips_;
  std::string out_;
};

}  // namespace weft::detail::pictures
