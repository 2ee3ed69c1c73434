#pragma once

#include <exception>

#include <weft/core/dims.hpp>
#include <weft/cpu/simd/target.hpp>

#ifdef _OPENMP
#include <omp.h>
#endif

namespace weft::detail::inline WEFT_ISA {

/// Below this many simple operations on elements, waking a second thread costs more than it saves.
inline constexpr Index work_per_thread = Index{1} << 17;

/// How many threads pay for `work`, split into at most `pieces`.
inline int useful_threads([[maybe_unused]] Index work, [[maybe_unused]] Index pieces) {
#ifdef _OPENMP
  const Index wanted = lesser(work / work_per_thread, pieces);
  if (wanted > 1 && omp_in_parallel() == 0) return static_cast<int>(lesser(wanted, omp_get_max_threads()));
#endif
  return 1;
}

/// Calls `body(begin, end)` on consecutive parts of [0, count), one part for each of at most `threads`
/// threads.
template <class Body>
void parallel_ranges([[maybe_unused]] int threads, Index count, const Body& body) {
#ifdef _OPENMP
  // A branch, since `omp parallel if (false)` allocates.
  if (threads > 1) {
    std::exception_ptr failure;
#pragma omp parallel num_threads(threads)
    {
      const Index team = omp_get_num_threads();
      const Index member = omp_get_thread_num();
      try {
        body(count * member / team, count * (member + 1) / team);
      } catch (...) {
#pragma omp critical(weft_failure)
        failure = std::current_exception();
      }
    }
    if (failure) std::rethrow_exception(failure);
    return;
  }
#endif
  body(Index{0}, count);
}

/// The same, with as many threads as pay when each index costs `work_each`.
template <class Body>
void parallel_for(Index count, Index work_each, const Body& body) {
  parallel_ranges(useful_threads(count * work_each, count), count, body);
}

/// Calls `body()` on this thread, and on each other of its OpenMP team.
template <class Body>
void on_every_thread(const Body& body) {
  constexpr Index any_number = 1 << 20;
  parallel_for(any_number, work_per_thread, [&](Index /*begin*/, Index /*end*/) { body(); });
}

}  // namespace weft::detail::inline WEFT_ISA
