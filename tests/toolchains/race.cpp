// Races on purpose, to show that ThreadSanitizer sees inside weft's parallel regions.

#include <weft/cpu/parallel.hpp>

int main() {
  weft::Index total = 0;
  weft::detail::parallel_ranges(2, 100'000, [&](weft::Index begin, weft::Index end) {
    for (weft::Index i = begin; i < end; ++i) total += i;
  });
}
