#include <numeric>
#include <vector>

#include <catch2/catch_template_test_macros.hpp>

#include <weft/cpu/simd/interleave.hpp>

namespace simd = weft::detail::simd;

namespace {

template <class T, int Count>
void check_items() {
  CAPTURE(Count);
  constexpr std::size_t width = simd::Batch<T>::size;
  std::vector<T> items(Count * width);
  std::iota(items.begin(), items.end(), T{1});
  simd::Batch<T> components[Count];
  simd::load_items<Count>(components, items.data());
  std::vector<T> transposed(items.size());
  for (std::size_t i = 0; i < items.size(); ++i) transposed[i] = components[i % Count].get(i / Count);
  CHECK(transposed == items);
  std::vector<T> stored(items.size());
  simd::store_items<Count>(stored.data(), components);
  CHECK(stored == items);
}

}  // namespace

TEMPLATE_TEST_CASE("items go to a register for each component, and back", "", float, double) {
  []<int... Count>(std::integer_sequence<int, Count...>) {
    (check_items<TestType, Count>(), ...);
  }(std::integer_sequence<int, 2, 3, 4, 5, 6, 7, 8, 9, 12, 15, 16, 17, 25, 36>{});
}
