#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include <weft/draw/pictures/sheet.hpp>
#include <weft/io/strings.hpp>

// The words and colours of a box on a sheet, which are the same in every format.
namespace weft::detail::pictures {

struct Caption {
  std::string heading;
  std::vector<std::string> lines;
};

/// Printable, and with the middle of a long text left out.
WEFT_SHARED inline std::string clipped(std::string_view given, std::size_t longest = 72) {
  std::string all = printable(given);
  if (all.size() <= longest) return all;
  const auto start_of_letter = [&](std::size_t at) {
    while ((all[at] & 0xC0) == 0x80) --at;
    return at;
  };
  const std::size_t begin = start_of_letter(longest / 2);
  return all.replace(begin, start_of_letter(all.size() - longest / 2 + 2) - begin, "\xE2\x80\xA6");
}

WEFT_SHARED inline Caption caption_of(const Diagram& diagram, const Sheet& sheet, int position,
                                      bool is_outside = false) {
  const Box& box = diagram[position];
  Caption caption{box.title.empty() ? box.name : box.title, {}};
  if (box.count > 1) caption.heading += text("  \xC3\x97", box.count);
  std::vector<std::string>& lines = caption.lines;
  const auto add = [&](const std::vector<std::string>& more) {
    lines.insert(lines.end(), more.begin(), more.end());
  };
  if (!box.title.empty() && !box.name.empty()) lines.push_back(box.name);
  if (!is_outside) {
    constexpr std::size_t width = 40;
    const bool are_attributes = box.look == Look::op || box.look == Look::composite;
    for (bool joins = false; const std::string& line : box.lines) {
      joins&& lines.back().size() + line.size() < width ? void(lines.back() += ", " + line)
                                                        : lines.push_back(line);
      joins = are_attributes;
    }
    if (!sheet.open.contains(position)) add(box.weights), add(box.summary);
    if (const auto notes = sheet.notes.find(position); notes != sheet.notes.end()) add(notes->second);
    if (box.seconds > (box.is_pass ? 0 : diagram[0].seconds / 200))
      lines.push_back(time_text(box.seconds, diagram[0].seconds));
  }
  caption.heading = clipped(caption.heading);
  for (std::string& line : lines) line = clipped(line);
  return caption;
}

struct Colours {
  std::string fill;
  std::string_view line;
};

inline constexpr std::string_view backward_line = "#8e5bb5";
inline constexpr std::string_view forward_line = "#5f6b76";

WEFT_SHARED inline Colours colours_of(const Diagram& diagram, const Sheet& sheet, int position) {
  const Box& box = diagram[position];
  const bool is_open = sheet.open.contains(position);
  const std::string_view line = box.is_backward ? backward_line : is_open ? "#9aa5b1" : forward_line;
  if (box.look == Look::result) return {"#cdeccb", "#3c8a3f"};
  if (box.look >= Look::input && box.look <= Look::missing) return {"#fdf3d0", "#a8923c"};
  if (diagram[0].seconds > 0) {
    // From white to red.
    const double heat =
        sheet.shows_heat(diagram, position) ? box.seconds / (std::max)(sheet.most_seconds, 1e-12) : 0;
    std::string fill = "#";
    for (const double hottest : {248.0, 140.0, 110.0})
      append_hex(fill, static_cast<char32_t>(std::lerp(255.0, hottest, (std::min)(heat, 1.0))), 2);
    return {fill, line};
  }
  if (is_open) return {box.is_backward ? "#f8f3fc" : box.look == Look::pass ? "#eef7f6" : "#f6f8fa", line};
  return {box.is_backward                                          ? "#e7d6f5"
          : box.look >= Look::scope && box.look != Look::composite ? "#c3d9ef"
                                                                   : "#dfecf8",
          line};
}

/// What the colours and marks on a sheet mean.
WEFT_SHARED inline std::string legend_of(const Diagram& diagram, const Sheet& sheet) {
  std::vector<std::string> parts;
  const auto any = [&](const auto& test) {
    const auto holds = [&](int box) { return test(diagram[box]); };
    return std::ranges::any_of(sheet.shut, holds) || std::ranges::any_of(sheet.open, holds);
  };
  if (any([](const Box& box) { return box.is_backward; })) parts.emplace_back("purple: the backward half");
  if (any([](const Box& box) { return box.count > 1; }))
    parts.push_back(
        text("\xC3\x97N: N equal blocks in a row", diagram[0].seconds > 0 ? ", with the times of all" : ""));
  if (diagram[0].seconds > 0)
    parts.push_back(text("red: time, of ", time_text(diagram[0].seconds),
                         any([](const Box& box) { return box.look == Look::op && box.seconds > 0; })
                             ? " (fused ops share theirs by flops)"
                             : ""));
  if (const auto notes = sheet.notes.find(sheet.root); notes != sheet.notes.end())
    parts.push_back(notes->second[0]);
  return joined_text(parts, "; ", std::identity{});
}

}  // namespace weft::detail::pictures
