#include <sstream>

#include "support/sessions.hpp"

using namespace support;
using weft::input;
using weft::Value;

namespace {

/// Every count from -2 to beyond the width, on numbers with their highest and lowest bits set or not.
template <class T>
void check_shifts() {
  constexpr int width = 8 * sizeof(T);
  std::vector<T> xs;
  std::vector<T> counts;
  std::vector<T> left;
  std::vector<T> right;
  for (const T x : {T{5}, static_cast<T>(-6), std::numeric_limits<T>::max()}) {
    for (int count = -2; count < width + 35; ++count) {
      const bool is_legal = count >= 0 && count < width;
      xs.push_back(x);
      counts.push_back(static_cast<T>(count));
      left.push_back(is_legal ? static_cast<T>(static_cast<std::uint64_t>(x) << count) : T{0});
      right.push_back(static_cast<T>(is_legal ? x >> count : x >> (width - 1) >> 1));
    }
  }
  const auto are_right = [&](const weft::Tensor& to_left, const weft::Tensor& to_right) {
    return std::ranges::equal(to_left.as<T>(), left) && std::ranges::equal(to_right.as<T>(), right);
  };
  CHECK(are_right(computed(input(xs) << counts), computed(input(xs) >> counts)));

  weft::Graph graph;
  const Value x = graph.constant(weft::Tensor(xs));
  const Value count = graph.constant(weft::Tensor(counts));
  weft::Session session(graph);
  const auto& results = session.run({}, {x << count, x >> count});
  CHECK(are_right(results[0], results[1]));
}

}  // namespace

TEST_CASE("a shift by a count that is out of range shifts every bit out") {
  check_shifts<std::int8_t>();
  check_shifts<std::uint32_t>();
  check_shifts<std::int64_t>();
}

TEST_CASE("the same operators are bitwise on integers and logical on bools") {
  const std::vector<std::uint8_t> xs{12, 0, 255};
  constexpr auto mixed = weft::fuse([](auto x) {
    auto y = ~x;
    y &= 0x3C;
    y |= 1;
    y ^= x >> 7;
    y <<= 1;
    y %= 100;
    return where((~(x > 20) & (x > 0)) | ((x > 1) ^ (x > 0)), y + 100, y);
  });
  check_values(mixed(xs), {3}, {198, 22, 0});

  weft::Graph graph;
  const Value x = graph.constant(weft::Tensor(xs));
  check_values(weft::Session(graph).run({}, {mixed(x)})[0], {3}, {198, 22, 0});
  CHECK((x & 1).dtype() == weft::DType::uint8);
  CHECK((~(x > 1) & true).dtype() == weft::DType::boolean);
  CHECK_THROWS_WITH(weft::cast<float>(x) << 1, ContainsSubstring("must be integers"));
  CHECK_THROWS_WITH(weft::cast<float>(x) & 1, ContainsSubstring("must be bool"));
}

TEST_CASE("a shift does not take a stream for an operand") {
  using Formula = decltype(input(std::vector<int>{}));
  STATIC_CHECK(std::is_same_v<decltype(std::declval<std::ostringstream&>() << std::declval<Formula>()),
                              std::ostream&>);
}
