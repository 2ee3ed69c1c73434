#include <cstdlib>
#include <thread>

#if __has_include(<eigen3/Eigen/Core>)
#include <eigen3/Eigen/Core>
#endif

#include "support/arrays.hpp"
#include "support/xtensor_views.hpp"

// This file is also built with AddressSanitizer.

using namespace support;
using weft::input;

namespace {

auto four_times(const std::vector<float>& xs) {
  const auto t = input(xs) * 2;
  return t + t;
}

auto from_temporaries() {
  const auto t =
      input(std::vector<float>{1, 2}) + xt::view(xt::xtensor<float, 1>{10, 20, 30}, xt::range(1, 3));
  return t * t;
}

auto from_local_view(const xt::xtensor<float, 1>& xs) {
  const auto tail = xt::view(xs, xt::range(1, 3));
  return -input(tail);
}

/// A view that says so nowhere in its type.
struct Window {
  using value_type = float;
  const float* first;
  const float* last;
  const float* begin() const { return first; }
  const float* end() const { return last; }
};

/// Has no destructor either, but holds its elements.
struct ShortList {
  using value_type = float;
  float items[4];
  int count;
  const float* begin() const { return items; }
  const float* end() const { return items + count; }
};

/// An expression of a named view, which is gone when it returns.
template <class View>
auto negated_through(const View& view) {
  const auto named = std::make_unique<View>(view);
  return -input(*named);
}

/// It needs a temporary, and a Program.
float spread() {
  const std::vector<float> xs{1, 3};
  const auto x = input<"x">(xs);
  return weft::eval(weft::sum(weft::square(x - weft::mean(x))))();
}

struct SpreadAtEnd {
  float* result;
  ~SpreadAtEnd() { *result = spread() + spread(); }
};

// Destroyed after the main thread's `thread_local`s.
const struct SpreadAtExit {
  ~SpreadAtExit() {
    if (spread() != 2) std::abort();
  }
} spread_at_exit;

}  // namespace

TEST_CASE("an expression outlives the function that built it") {
  const std::vector<float> xs{1, 2};
  const xt::xtensor<float, 1> ys{1, 2, 3};
  const auto first = four_times(xs);
  const auto second = from_temporaries();
  const auto third = from_local_view(ys);
  check_values(first, {2}, {4, 8});
  check_values(second, {2}, {441, 1024});
  check_values(third, {2}, {-2, -3});
}

TEST_CASE("a temporary array is owned once, not copied with the expression") {
  const auto x = input(std::vector<float>(1000, 1));
  const std::size_t before = allocation_count();
  const auto y = x * x + x;
  CHECK(allocation_count() == before);
  CHECK(values(y)[999] == 2);
}

TEST_CASE("a named container may be replaced between evaluations") {
  xt::xtensor<float, 1> xs{1, 2};
  const auto y = -input(xs);
  xs = xt::xtensor<float, 1>{3, 4, 5};
  check_values(y, {3}, {-3, -4, -5});
}

TEST_CASE("a named range is copied if its elements lie elsewhere, and referred to if it holds them") {
  std::vector<float> xs{1, 2};
  const auto viewed = negated_through(Window{xs.data(), xs.data() + 2});
  ShortList list{{1}, 1};
  const auto held = -input(list);
  xs[1] = 5;
  list = {{3, 4}, 2};
  check_values(viewed, {2}, {-1, -5});
  check_values(held, {2}, {-3, -4});
}

#if __has_include(<eigen3/Eigen/Core>)
TEST_CASE("Eigen's blocks, maps and references are views, and its vectors are containers") {
  Eigen::VectorXf vector = Eigen::VectorXf::Zero(2);
  const auto of_block = negated_through(vector.head(2));
  const auto of_map = negated_through(Eigen::Map<Eigen::VectorXf>(vector.data(), 2));
  const auto of_reference = negated_through(Eigen::Ref<const Eigen::VectorXf>(vector));
  const auto of_vector = -input(vector);
  vector[1] = 5;
  for (const auto& each : {of_block, of_map, of_reference}) check_values(each, {2}, {0, -5});
  vector = Eigen::VectorXf::Ones(3);
  check_values(of_vector, {3}, {-1, -1, -1});
}
#endif

TEST_CASE("an expression runs in the destructor of a thread_local that is older than its first run") {
  float result = 0;
  std::thread([&] {
    thread_local const SpreadAtEnd at_end{&result};
    spread();
  }).join();
  CHECK(result == 4);
  CHECK(spread() == 2);
}

TEST_CASE("a thread gives back its scratch memory, once nothing uses it") {
  using weft::detail::thread_arena;
  {
    const weft::detail::Scratch in_use;
    const std::span<float> kept = in_use->take<float>(1 << 20);
    weft::release_scratch();
    kept.back() = spread();
    CHECK(thread_arena().capacity() >= kept.size_bytes());
  }
  CHECK(thread_arena().capacity() == 0);
  CHECK(spread() == 2);
  CHECK(thread_arena().capacity() > 0);
  weft::release_scratch();
  CHECK(thread_arena().capacity() == 0);
}
