#include <numeric>

#include "support/arrays.hpp"

// An expression's type remembers its last call. Each case changes one thing between calls of one type.

using namespace support;
using weft::Index;

namespace {

Numbers counting(std::size_t count) {
  Numbers numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0.0);
  return numbers;
}

}  // namespace

TEST_CASE("a repeated call follows its arrays as they move and overlap") {
  const Numbers row{100, 200, 300};
  const auto add_row = [&](Index from, Index to) {
    Numbers memory = counting(20);
    Numbers expected = memory;
    for (std::size_t i = 0; i < 6; ++i)
      expected.begin()[to + Index(i)] = double(from + Index(i)) + row[i % 3];
    weft::assign(weft::view(memory.data() + to, {2, 3}),
                 weft::input(weft::view(memory.data() + from, {2, 3})) + row);
    CHECK(memory == expected);
  };
  for (const auto& [from, to] : {std::pair{0, 10}, {2, 12}, {0, 1}, {5, 6}, {4, 4}, {3, 1}, {0, 5}, {0, 6}})
    add_row(from, to);
}

TEST_CASE("a repeated call follows its strides, scalars and attributes") {
  const Numbers memory = counting(6);
  Numbers out(2);
  const auto scaled_sum = [&](Index row_step, Index column_step, double scale, int axis) {
    weft::assign(out, sum(weft::input(weft::view(memory.data(), {2, 2}, {row_step, column_step})) * scale,
                          weft::axes({axis})));
    return out;
  };
  CHECK(scaled_sum(2, 1, 1, 0) == Numbers{2, 4});
  CHECK(scaled_sum(2, 1, 2, 0) == Numbers{4, 8});
  CHECK(scaled_sum(2, 1, 2, 1) == Numbers{2, 10});
  CHECK(scaled_sum(1, 3, 2, 1) == Numbers{6, 10});
}

TEST_CASE("a repeated call still refuses one name on two arrays") {
  const Numbers a{1, 2};
  const Numbers b{3, 4};
  Numbers out(2);
  const auto centre = [&](const Numbers& other) {
    weft::assign(out, weft::input<"x">(a) - mean(weft::input<"x">(other)));
  };
  centre(a);
  centre(a);
  CHECK(out == Numbers{-0.5, 0.5});
  CHECK_THROWS_AS(centre(b), weft::ValueError);
}

TEST_CASE("a container is resized although a view of its shape was just filled by broadcasting") {
  const Numbers one{2};
  Numbers out(3);
  const auto formula = weft::input(one) * 2.0;
  weft::assign(std::span(out), formula);
  CHECK(out == Numbers{4, 4, 4});
  weft::assign(out, formula);
  CHECK(out == Numbers{4});
}
