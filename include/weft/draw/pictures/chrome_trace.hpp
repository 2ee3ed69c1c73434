#pragma once

#include <cmath>
#include <string>

#include <weft/explain/figures.hpp>
#include <weft/io/json_text.hpp>

namespace weft::detail::pictures {

/// Any bytes as a JSON string.
WEFT_SHARED inline std::string json_string(std::string_view words) {
  return json_literal(printable(words), "a picture");
}

/// One slice for each pass, under one for the run. Times are in microseconds.
WEFT_SHARED inline std::string chrome_trace(const Explanation& profile) {
  // Viewers round to nanoseconds, and slices that then overlap are dropped.
  const auto slice = [](const std::string& name, double start, double end, const std::string& arguments) {
    const Index first = std::llround(start * 1e9), last = std::llround(end * 1e9);
    return text(R"({"ph": "X", "pid": 1, "tid": 1, "name": )", json_string(name), R"(, "ts": )",
                spell(static_cast<double>(first) / 1e3), R"(, "dur": )",
                spell(static_cast<double>(last - first) / 1e3), R"(, "args": {)", arguments, "}}");
  };
  const double end =
      profile.passes.empty() ? 0 : profile.passes.back().start + profile.passes.back().duration;
  std::string events = R"({"ph": "M", "pid": 1, "name": "process_name", "args": {"name": "weft"}},)" +
                       ('\n' + slice("run", 0, end, ""));
  for (int number = 0; const Pass& pass : profile.passes) {
    const std::string name =
        text("pass ", ++number, ": ", pass.nodes.empty() ? pass.formula : nodes_text(pass.nodes));
    events += ",\n" + slice(name, pass.start, pass.start + pass.duration,
                            text(R"("formula": )", json_string(pass.formula), R"(, "method": )",
                                 json_string(pass.method), R"(, "bytes_read": )", pass.bytes_read,
                                 R"(, "bytes_written": )", pass.bytes_written, R"(, "flops": )", pass.flops,
                                 R"(, "temporary_bytes": )", pass.temporary_bytes));
  }
  return "{\"displayTimeUnit\": \"ns\", \"traceEvents\": [\n" + events + "\n]}\n";
}

}  // namespace weft::detail::pictures
