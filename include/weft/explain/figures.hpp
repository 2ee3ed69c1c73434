#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include <weft/explain/explanation.hpp>

// The figures of a pass in words, for text and pictures alike.
namespace weft::detail {

/// To three digits, with a metric prefix: `131 kB`.
std::string in_units(auto count, std::string_view unit) {
  auto amount = static_cast<double>(count);
  constexpr const char* prefixes[]{"n", "\xC2\xB5", "m", "", "k", "M", "G", "T", "P", "E"};
  std::size_t prefix = 3;
  for (; amount >= 999.5 && prefix + 1 < std::size(prefixes); ++prefix) amount /= 1000;
  for (; amount > 0 && amount < 0.9995 && prefix > 0; --prefix) amount *= 1000;
  char digits[16];
  char* end = std::to_chars(digits, std::end(digits), amount, std::chars_format::general, 3).ptr;
  return text(std::string_view(digits, end), ' ', prefixes[prefix], unit);
}

/// With its share of `total`, if that is given.
WEFT_SHARED inline std::string time_text(double seconds, double total = 0) {
  if (total <= 0) return in_units(seconds, "s");
  const auto percent = static_cast<int>(100 * seconds / total + 0.5);  // NOLINT(*-incorrect-roundings)
  return text(in_units(seconds, "s"), " (", percent == 0 ? "<1" : text(percent), "%)");
}

/// `128×256`, with `?` for an unknown extent.
std::string extents_text(const auto& extents) {
  std::string all;
  for (const Index extent : extents)
    (all += all.empty() ? "" : "\xC3\x97") += extent < 0 ? "?" : spell(extent);
  return all.empty() ? "scalar" : all;
}

WEFT_SHARED inline std::string traffic_text(const Pass& pass) {
  return text("reads ", in_units(pass.bytes_read, "B"), ", writes ", in_units(pass.bytes_written, "B"), ", ",
              pass.may_end_early ? "at most " : "", in_units(pass.flops, "flop"));
}

WEFT_SHARED inline std::string temporaries_text(const Pass& pass) {
  if (pass.temporary_bytes == 0 && pass.block_bytes == 0) return "no temporaries";
  const std::string whole = in_units(pass.temporary_bytes, "B");
  const std::string by_block = in_units(pass.block_bytes, "B") + " in cache";
  return "temporaries of " + (pass.block_bytes == 0       ? whole
                              : pass.temporary_bytes == 0 ? by_block
                                                          : whole + " and " + by_block);
}

/// Where some nodes are in their Graph: the scope that holds them all, or else the first and the last.
WEFT_SHARED inline std::string nodes_text(const std::vector<std::string>& nodes) {
  if (nodes.size() == 1) return nodes[0];
  std::string_view shared = nodes[0];
  for (const std::string& node : nodes) {
    while (!node.starts_with(shared)) shared.remove_suffix(1);
  }
  const std::size_t slash = shared.rfind('/');
  return slash != std::string_view::npos ? std::string(shared.substr(0, slash))
                                         : nodes.front() + " to " + nodes.back();
}

WEFT_SHARED inline Pass sum_of(const std::vector<Pass>& passes) {
  Pass all;
  for (const Pass& pass : passes) {
    all.bytes_read += pass.bytes_read;
    all.bytes_written += pass.bytes_written;
    all.flops += pass.flops;
    all.may_end_early = all.may_end_early || pass.may_end_early;
    all.duration += pass.duration;
  }
  return all;
}

}  // namespace weft::detail
