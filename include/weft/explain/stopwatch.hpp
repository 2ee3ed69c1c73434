#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

#include <weft/explain/explanation.hpp>

namespace weft::detail {

/// Gives each pass its time in one whole run. If runs may be repeated, that is the median one, after a first
/// that warms the caches.
void time_passes(Explanation& explanation, bool repeats, const auto& run_pass) {
  using Clock = std::chrono::steady_clock;
  constexpr std::size_t most_runs = 25;
  constexpr double enough_seconds = 0.25;
  const int count = static_cast<int>(explanation.passes.size());
  const auto timed_run = [&] {
    std::vector<double> ends(explanation.passes.size() + 1);
    const auto start = Clock::now();
    for (int pass = 0; pass < count; ++pass) {
      run_pass(pass);
      ends.begin()[pass + 1] = std::chrono::duration<double>(Clock::now() - start).count();
    }
    return ends;
  };
  if (repeats) timed_run();
  std::vector<std::vector<double>> runs{timed_run()};
  for (double spent = runs[0].back(); repeats && runs.size() < most_runs && spent < enough_seconds;)
    spent += runs.emplace_back(timed_run()).back();
  std::sort(runs.begin(), runs.end(), [](const auto& a, const auto& b) { return a.back() < b.back(); });
  for (auto end = runs[(runs.size() - 1) / 2].begin(); Pass & pass : explanation.passes) {
    pass.start = *end++;
    pass.duration = *end - pass.start;
  }
  explanation.has_times = true;
}

}  // namespace weft::detail
