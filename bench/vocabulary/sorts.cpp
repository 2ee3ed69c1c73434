#include <algorithm>
#include <cstdint>
#include <numeric>

#include <weft/eval.hpp>

#include "../harness.hpp"
#include "topics.hpp"

namespace bench {
namespace {

// Enough for a processor not to learn the branches of `std::sort` by heart.
constexpr Index elements = Index{1} << 20;

/// `at_once` rows go into each call.
void compare_sort(Index length, Index at_once) {
  const Index rows = elements / length / at_once * at_once;
  const Buffer numbers(rows * length, 1), sorted(rows * length, 2);
  compare({"sort", "sort " + shape_name(at_once, length), {sorted.span()}},
          {{"weft",
            [&] {
              for (Index at = 0; at < rows * length; at += at_once * length)
                weft::assign(weft::view(sorted.data() + at, {at_once, length}),
                             weft::sort(weft::view(numbers.data() + at, {at_once, length})));
            }},
           {"std", [&] {
              for (Index at = 0; at < rows * length; at += length)
                std::sort(sorted.data() + at, std::copy_n(numbers.data() + at, length, sorted.data() + at));
            }}});
}

void compare_argsort(Index length) {
  const Index rows = elements / length;
  const Buffer numbers(rows * length, 1), sample(1, 2);
  const Buffer<std::int64_t> order(rows * length, 3);
  const auto note = [&] { sample.data()[0] = numbers.data()[order.data()[length / 2]]; };
  compare({"sort", "argsort " + shape_name(rows, length), {sample.span()}},
          {{"weft",
            [&] {
              weft::assign(weft::view(order.data(), {rows, length}),
                           weft::argsort(weft::view(numbers.data(), {rows, length})));
              note();
            }},
           {"std", [&] {
              for (Index at = 0; at < rows * length; at += length) {
                std::int64_t* const first = order.data() + at;
                std::iota(first, first + length, 0);
                std::sort(first, first + length,
                          [row = numbers.data() + at](Index a, Index b) { return row[a] < row[b]; });
              }
              note();
            }}});
}

}  // namespace

void compare_sorts() {
  for (const Index length : {100, 3'000, 1'000'000}) compare_sort(length, 1);
  compare_sort(9, 100'000);
  compare_sort(100, 10'000);
  for (const Index length : {100, 1'000'000}) compare_argsort(length);
}

}  // namespace bench
