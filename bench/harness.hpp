#pragma once

// Checks that contenders agree, times them in turns, and prints a JSON object per case.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <iomanip>
#include <iostream>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include <omp.h>

#include "arrays.hpp"

namespace bench {

struct Contender {
  std::string name;
  std::function<void()> run;
};

struct Case {
  std::string group;
  std::string name;
  /// What every contender writes. Each is checked from the same starting contents.
  std::vector<std::span<Real>> results;
  /// Relative to the largest magnitude in a result.
  double tolerance = 256 * std::numeric_limits<Real>::epsilon();
};

/// Whether WEFT_BENCH_FILTER, if set, occurs in "group/name".
inline bool is_selected(const Case& task) {
  const char* filter = std::getenv("WEFT_BENCH_FILTER");
  return filter == nullptr || (task.group + '/' + task.name).find(filter) != std::string::npos;
}

/// Ends the program unless every contender gives the first one's results.
inline void check_agreement(const Case& task, const std::vector<Contender>& contenders) {
  std::vector<std::vector<Real>> initial;
  std::vector<std::vector<Real>> expected;
  for (const auto result : task.results) initial.emplace_back(result.begin(), result.end());
  for (const Contender& contender : contenders) {
    for (std::size_t r = 0; r < initial.size(); ++r) std::ranges::copy(initial[r], task.results[r].begin());
    contender.run();
    for (std::size_t r = 0; r < initial.size(); ++r) {
      const auto actual = task.results[r];
      if (expected.size() == r) expected.emplace_back(actual.begin(), actual.end());
      const auto [least, greatest] = std::ranges::minmax(expected[r]);
      const double allowed = task.tolerance * std::max(-least, greatest);
      for (std::size_t i = 0; i < actual.size(); ++i) {
        if (std::abs(actual[i] - expected[r][i]) <= allowed) continue;
        std::cerr << std::setprecision(17) << task.name << ": element " << i << " of result " << r << " is "
                  << actual[i] << " from " << contender.name << " and " << expected[r][i] << " from "
                  << contenders.front().name << '\n';
        std::exit(EXIT_FAILURE);
      }
    }
  }
}

inline double seconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// Linux's high-water mark for this program. `getrusage` would count the parent's from before `exec`.
inline long peak_bytes() {
  std::ifstream status("/proc/self/status");
  long kilobytes = 0;
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  status >> kilobytes;
  return kilobytes * 1024;
}

/// The best seconds per call in one turn. Short calls are timed in batches, to hide the clock's own cost.
inline double time_turn(const Contender& contender) {
  constexpr double turn_seconds = 5e-3;
  constexpr double shortest_batch_seconds = 5e-5;
  const auto turn_start = std::chrono::steady_clock::now();
  double best = std::numeric_limits<double>::infinity();
  for (int calls = 1; seconds_since(turn_start) < turn_seconds || std::isinf(best);) {
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < calls; ++call) contender.run();
    const double elapsed = seconds_since(start);
    best = std::min(best, elapsed / calls);
    if (elapsed < shortest_batch_seconds) calls *= 2;
  }
  return best;
}

/// One contender must be named "weft". All run on one thread, unless they ask OpenMP for more.
inline void compare(const Case& task, const std::vector<Contender>& contenders) {
  constexpr int fewest_rounds = 5;
  constexpr int most_rounds = 30;
  constexpr double case_seconds = 3;
  if (!is_selected(task)) return;
  omp_set_num_threads(1);
  check_agreement(task, contenders);

  std::vector<double> best(contenders.size(), std::numeric_limits<double>::infinity());
  const auto start = std::chrono::steady_clock::now();
  for (int round = 0; round < most_rounds; ++round) {
    if (round >= fewest_rounds && seconds_since(start) > case_seconds) break;
    for (std::size_t i = 0; i < best.size(); ++i) best[i] = std::min(best[i], time_turn(contenders[i]));
  }

  std::cout << R"({"group": )" << std::quoted(task.group) << R"(, "case": )" << std::quoted(task.name)
            << R"(, "seconds": {)";
  for (std::size_t i = 0; i < best.size(); ++i) {
    std::cout << (i == 0 ? "" : ", ") << std::quoted(contenders[i].name) << ": " << best[i];
  }
  std::cout << "}}\n" << std::flush;
}

}  // namespace bench
