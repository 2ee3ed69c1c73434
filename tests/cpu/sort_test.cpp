#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include <weft/core/random.hpp>
#include <weft/cpu/ops/sort.hpp>

namespace {

using weft::Index;

template <class T>
std::vector<T> pattern_of(int pattern, Index count) {
  using Limits = std::numeric_limits<T>;
  const T odd[]{T{0},
                static_cast<T>(-T{0}),
                Limits::max(),
                Limits::lowest(),
                Limits::quiet_NaN(),
                static_cast<T>(-Limits::quiet_NaN()),
                Limits::infinity(),
                Limits::denorm_min()};
  weft::Random random(static_cast<std::uint64_t>(count));
  std::vector<T> numbers;
  for (Index i = 0; i < count; ++i) {
    const Index choices[]{
        random.below(2'000'000) - 1'000'000, random.below(3), i, -i, std::min(i, count - i), 7};
    numbers.push_back(pattern < 6 ? static_cast<T>(choices[pattern]) : odd[random.below(8)]);
  }
  return numbers;
}

template <class T>
void check_sorts(Index rows, Index length, int pattern, bool descending) {
  CAPTURE(weft::dtype_of<T>, rows, length, pattern, descending);
  const std::vector<T> numbers = pattern_of<T>(pattern, rows * length);
  const auto is_less = [](T a, T b) { return a < b || (!std::isnan(double(a)) && std::isnan(double(b))); };
  std::vector<Index> expected(numbers.size()), order(numbers.size());
  std::vector<T> sorted(numbers.size());
  weft::detail::RowSorter<T, true>(length, descending).sort(order.data(), numbers.data(), rows);
  weft::detail::RowSorter<T, false>(length, descending).sort(sorted.data(), numbers.data(), rows);
  bool values_agree = true;
  for (Index start = 0; start < rows * length; start += length) {
    const T* row = numbers.data() + start;
    Index* wanted = expected.data() + start;
    std::iota(wanted, wanted + length, 0);
    std::stable_sort(wanted, wanted + length, [&](Index a, Index b) {
      return descending ? is_less(row[b], row[a]) : is_less(row[a], row[b]);
    });
    for (Index i = 0; i < length; ++i) {
      const T found = sorted.data()[start + i];
      values_agree = values_agree && !is_less(found, row[wanted[i]]) && !is_less(row[wanted[i]], found);
    }
  }
  CHECK(values_agree);
  CHECK((order == expected));
}

template <class T>
void check_all_sizes() {
  for (Index length = 1; length <= 70; ++length)
    check_sorts<T>(length % 3 * 9 + 1, length, length % 2 == 0 ? 0 : 6, length % 5 == 0);
  for (int pattern = 0; pattern <= 6; ++pattern) {
    for (const Index length : {255, 257, 1025, 4097, 20'011})
      check_sorts<T>(length < 300 ? 21 : 1, length, pattern, pattern == length % 7);
  }
}

}  // namespace

TEST_CASE("sort and argsort agree with a stable sort, for any length, order and special value") {
  check_all_sizes<float>();
  check_all_sizes<double>();
  check_all_sizes<std::int32_t>();
  check_all_sizes<std::uint64_t>();
}

TEST_CASE("a quicksort that runs out of splits still sorts") {
  std::vector<int> keys = pattern_of<int>(0, 30'000), expected = keys;
  std::ranges::sort(expected);
  weft::detail::Quicksort<int, false>::sort({keys.data(), nullptr}, std::ssize(keys), 1);
  CHECK((keys == expected));
}
