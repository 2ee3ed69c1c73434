#pragma once

#include <string>
#include <string_view>

#include <weft/draw/pictures/style.hpp>

namespace weft::detail::pictures {

/// Mermaid reads a label as Markdown with HTML, math and icons in it, so nearly all punctuation becomes a
/// code.
WEFT_SHARED inline std::string mermaid_escaped(std::string_view words) {
  std::string out;
  for (std::string_view rest = words; !rest.empty(); rest.remove_prefix(1)) {
    const char c = rest[0];
    const bool is_plain = (c & 0x80) != 0 || is_ascii_letter(c) || is_ascii_digit(c) || c == ' ' ||
                          c == ',' || c == '=' || c == '(' || c == ')';
    is_plain ? void(out += c) : void(out += text('#', int{c}, ';'));
    // These mean math, an icon and a line break even as codes. An invisible word joiner parts them.
    if (rest.starts_with("$$") || rest.starts_with(":fa-") || rest.starts_with("\\n")) out += "\xE2\x81\xA0";
  }
  return out;
}

WEFT_SHARED inline std::string mermaid_text(const Diagram& diagram, const Sheet& sheet) {
  std::string out = "flowchart TD\n";
  std::string styles;
  const auto label = [&](int box, std::string_view line_break) {
    const Colours colours = colours_of(diagram, sheet, box);
    styles += text("  style n", box, " fill:", colours.fill, ",stroke:", colours.line, ",color:#000\n");
    Caption caption = caption_of(diagram, sheet, box);
    // Mermaid leaves room for one line above a subgraph.
    if (sheet.open.contains(box))
      caption.lines.resize((std::min)(caption.lines.size(), std::size_t{diagram[box].look == Look::loop}));
    std::string words = '"' + mermaid_escaped(caption.heading) + (caption.heading.empty() ? " " : "");
    for (const std::string& line : caption.lines) words += text(line_break, mermaid_escaped(line));
    return words + '"';
  };
  const auto write_node = [&](int box) {
    const bool is_folded = diagram[box].holds_boxes() && diagram[box].look != Look::composite;
    const bool is_op = diagram[box].look == Look::op || diagram[box].look == Look::composite;
    out += text("  n", box,
                is_folded ? "[["
                : is_op   ? "("
                          : "([",
                label(box, "<br>"),
                is_folded ? "]]\n"
                : is_op   ? ")\n"
                          : "])\n");
  };
  walk(
      diagram, sheet, [&](int box) { out += text("  subgraph n", box, " [", label(box, ", "), "]\n"); },
      write_node, [&] { out += "  end\n"; });
  for (const Arrow& arrow : sheet.arrows) {
    out += text("  n", arrow.from,
                arrow.carries == Carries::data      ? " -->"
                : arrow.carries == Carries::control ? " -.->"
                                                    : " ==>",
                arrow.label.empty() ? "" : "|\"" + mermaid_escaped(clipped(arrow.label)) + "\"|", " n",
                arrow.to, '\n');
  }
  return out + styles;
}

}  // namespace weft::detail::pictures
