#pragma once

#include <weft/explain/figures.hpp>
#include <weft/explain/report.hpp>

namespace weft {
namespace detail {

/// `total` is the time of the whole run, or 0 if the passes have no times.
WEFT_SHARED inline void print_passes(std::ostream& stream, const std::vector<Pass>& passes, double total,
                                     const std::string& outer_number, const std::string& indent) {
  for (int position = 0; const Pass& pass : passes) {
    const std::string number = text(outer_number, ++position);
    stream << '\n' << indent << "pass " << number;
    if (!pass.nodes.empty()) stream << ", " << nodes_text(pass.nodes);
    if (total > 0) stream << ": " << time_text(pass.duration, total);
    stream << '\n' << indent << "  " << pass.formula << '\n' << indent << "  " << pass.method << '\n';
    stream << indent << "  " << traffic_text(pass) << ", " << temporaries_text(pass) << '\n';
    print_passes(stream, pass.body, 0, number + '.', indent + "    ");
  }
}

}  // namespace detail

WEFT_SHARED std::ostream& operator<<(std::ostream& stream, const Explanation& explanation) {
  const Pass all = detail::sum_of(explanation.passes);
  const std::size_t count = explanation.passes.size();
  stream << detail::text(count, count == 1 ? " pass: " : " passes: ") << detail::traffic_text(all);
  if (explanation.temporary_bytes > 0)
    stream << ", " << detail::in_units(explanation.temporary_bytes, "B") << " for temporaries";
  if (explanation.has_times) stream << ", " << detail::time_text(all.duration);
  detail::print_passes(stream << '\n', explanation.passes, all.duration, "", "");
  return stream;
}

}  // namespace weft
