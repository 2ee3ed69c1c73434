#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <string>
#include <type_traits>

#include <catch2/catch_template_test_macros.hpp>
#include <catch2/catch_test_macros.hpp>
#include <sys/mman.h>
#include <unistd.h>

#include "samples.hpp"

namespace {

using simd::lanes;

using Elements = Types<float, double, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
                       std::uint16_t, std::uint32_t, std::uint64_t, bool>;

/// A page with a forbidden one after it.
class GuardedPage {
 public:
  GuardedPage() {
    REQUIRE(start_ != MAP_FAILED);
    REQUIRE(mprotect(end<char>(), size_, PROT_NONE) == 0);
  }
  GuardedPage(const GuardedPage&) = delete;
  ~GuardedPage() { munmap(start_, 2 * size_); }

  template <class T>
  T* end() const {
    return static_cast<T*>(start_) + size_ / sizeof(T);
  }

 private:
  std::size_t size_ = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  void* start_ = mmap(nullptr, 2 * size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
};

/// `static_cast`, with the documented results where that is undefined.
template <class To, class From>
To expected_cast(From value) {
  using Limits = std::numeric_limits<To>;
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> && !std::is_same_v<To, bool>) {
    if constexpr (sizeof(To) < 4) return static_cast<To>(expected_cast<std::int32_t>(value));
    const long double whole = std::trunc(value);
    if (!(whole >= Limits::lowest() && whole <= (Limits::max)()))
      return std::is_signed_v<To> ? Limits::lowest() : (Limits::max)();
  }
  return static_cast<To>(value);
}

/// The index of the first sample that converts wrongly, or -1.
template <class To, class From>
int wrong_conversion(const From* values) {
  for (int first = 0; first < int{sample_count}; first += lanes) {
    const simd::Pack<To> pack = simd::convert<To>(simd::load(values + first));
    // Small integers are read from their lanes, since a store would hide bits out of range.
    using Seen = std::conditional_t<std::is_same_v<To, bool>, bool, simd::Lane<To>>;
    Seen results[lanes];
    if constexpr (std::is_same_v<Seen, To>)
      simd::store(results, pack);
    else
      pack.part[0].store_unaligned(results);
    for (int i = 0; i < lanes; ++i) {
      if (!same<Seen>(results[i], expected_cast<To>(values[first + i]))) return first + i;
    }
  }
  return -1;
}

template <class From, class... To>
void check_conversions(Types<To...>) {
  const auto values = samples<From>();
  int target = 0;
  for (const int wrong_sample : {wrong_conversion<To>(values.data())...}) {
    INFO("to element type " << target++);
    CHECK(wrong_sample == -1);
  }
}

/// One bit per lane, from both forms of the mask, or -1 if they disagree.
int lane_bits(const simd::Pack<bool>& mask) {
  float narrow[lanes];
  double wide[lanes];
  simd::store(narrow, simd::convert<float>(mask));
  simd::store(wide, simd::convert<double>(mask));
  int bits = 0;
  for (int i = 0; i < lanes; ++i) bits |= narrow[i] == wide[i] ? (wide[i] == 1) << i : -1;
  return bits;
}

}  // namespace

TEMPLATE_LIST_TEST_CASE("conversions agree with static_cast", "", Elements) {
  check_conversions<TestType>(Elements{});
}

TEMPLATE_LIST_TEST_CASE("tails touch no memory past their count", "", Elements) {
  using T = TestType;
  const GuardedPage page;
  const auto all_values = samples<T>();
  const T* values = &all_values[301];
  for (int count = 1; count <= lanes; ++count) {
    INFO(count);
    T* last = page.end<T>() - count;
    simd::store_first(last, simd::load(values), count);
    T loaded[lanes], expected[lanes] = {};
    simd::store(loaded, simd::load_first(last, count));
    std::copy_n(values, count, expected);
    CHECK(std::memcmp(loaded, expected, sizeof loaded) == 0);

    T guarded[lanes + 2], guards[lanes + 2];
    std::memset(guarded, 0x5a, sizeof guarded);
    std::memset(guards, 0x5a, sizeof guards);
    simd::store_first(guarded + 1, simd::load(values), count);
    std::copy_n(values, count, guards + 1);
    CHECK(std::memcmp(guarded, guards, sizeof guards) == 0);
  }
}

TEMPLATE_LIST_TEST_CASE("select, splat and stream keep lanes in order", "", Elements) {
  using T = TestType;
  const auto values = samples<T>();
  const auto flags = samples<bool>();
  alignas(64) T results[sample_count], expected[sample_count];
  for (std::size_t i = 0; i < sample_count; i += lanes) {
    simd::stream(results + i,
                 simd::select(simd::load(&flags[i]), simd::load(&values[i]), simd::splat(values[5])));
  }
  simd::stream_fence();
  for (std::size_t i = 0; i < sample_count; ++i) expected[i] = values[flags[i] ? i : 5];
  CHECK(std::memcmp(results, expected, sizeof results) == 0);
}

TEST_CASE("both forms of a mask follow its logic") {
  const auto flags = samples<bool>();
  const auto other = simd::load(&flags[100]);
  const int other_bits = lane_bits(other), all_bits = (1 << lanes) - 1;
  for (int count = 0; count <= lanes; ++count) {
    const auto mask = simd::first_lanes(count);
    const int bits = (1 << count) - 1;
    CHECK(lane_bits(mask) == bits);
    CHECK(lane_bits(mask & other) == (bits & other_bits));
    CHECK(lane_bits(mask | other) == (bits | other_bits));
    CHECK(lane_bits(mask ^ other) == (bits ^ other_bits));
    CHECK(lane_bits(~mask) == all_bits - bits);
    CHECK(lane_bits(simd::join_masks(simd::mask_part<std::int64_t>(mask, 0),
                                     simd::mask_part<std::int64_t>(mask, 1))) == bits);
    CHECK(simd::any(mask) == (count > 0));
    CHECK(simd::all(mask) == (count == lanes));
  }
}
