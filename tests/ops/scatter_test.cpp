#include "support/sessions.hpp"

using namespace support;
using weft::axis;
using weft::Index;
using weft::input;

TEST_CASE("scatter_add agrees with a loop, for any width and count, and both types of index") {
  for (const Index width : {1, 2, 3, 4, 5, 37}) {
    for (const auto& [count, rows] : {std::pair<Index, Index>{0, 3}, {11, 3}, {9001, 7}, {12'000, 600}}) {
      CAPTURE(width, count, rows);
      const auto updates = random_array({count, width}, 1);
      const auto indices = random_array<int>({count}, 2, 0, static_cast<double>(rows));
      const auto table = random_array({rows, width}, 3);
      auto expected = table;
      for (Index i = 0; i < count * width; ++i)
        expected(indices(i / width), i % width) += updates.flat(static_cast<std::size_t>(i));
      check_values(weft::scatter_add(table, indices, updates), {rows, width}, values(expected), 1e-12);
      check_values(weft::scatter_add(table, weft::cast<Index>(indices), updates), {rows, width},
                   values(expected), 1e-12);
    }
  }
}

TEST_CASE("sums of floats by index keep growing past 2^24") {
  const std::uint8_t label = 1;
  const auto labels = weft::view(&label, {Index{1} << 25}, {0});
  check_values(weft::bincount(labels, 2, 1.0F), {2}, {0, 0x1p25});
}

TEST_CASE("a scatter into its own operand changes nothing if an index is bad, however late") {
  for (const std::size_t count : {3U, 10'000U}) {
    std::vector<int> indices(count, 1);
    Numbers table{1, 2};
    const auto added = weft::scatter_add(table, indices, 1);
    weft::assign(table, added);
    const Numbers expected{1, 2 + static_cast<double>(count)};
    CHECK(table == expected);
    for (const int bad : {-1, 2}) {
      indices.back() = bad;
      CHECK_THROWS_WITH(weft::assign(table, added), ContainsSubstring("is out of range [0, 2)"));
      CHECK_THROWS_WITH(weft::assign(table, weft::scatter(table, indices, 0)),
                        ContainsSubstring("Scatter: index"));
      CHECK(table == expected);
    }
  }
}

TEST_CASE("a scatter_add may read the array that it adds to") {
  Numbers table{1, 2, 4};
  const std::vector<int> indices{1, 2, 0};
  weft::assign(table, weft::scatter_add(table, indices, table));
  CHECK(table == Numbers{5, 3, 6});
}

TEST_CASE("scatters into their own operand take no memory") {
  Numbers table(1 << 20, 1);
  const std::vector<int> indices{5, 7};
  weft::release_scratch();
  const std::size_t before = allocated_bytes();
  weft::assign(table, weft::scatter(table, indices, 3));
  weft::assign(table, weft::scatter_add(table, indices, 1));
  CHECK(allocated_bytes() - before < table.size());
  CHECK(Numbers(table.begin() + 4, table.begin() + 8) == Numbers{1, 4, 1, 4});
}

TEST_CASE("only the last update to a place has a gradient, even where the others' slopes are NaN") {
  const Numbers table{-1, 4}, updates{-1, 4};
  const auto written =
      weft::scatter(sqrt(input<"t">(table)), std::vector<int>{0, 0}, sqrt(input<"u">(updates)));
  const auto [by_table, by_updates] = weft::eval(weft::grad<"t", "u">(sum(written)));
  check_values(by_table, {2}, {0, 0.25});
  check_values(by_updates, {2}, {0, 0.25});
}

TEST_CASE("indices and updates that do not fit are named") {
  const auto x = random_array({2, 3}, 1);
  const std::vector<int> three{0, 1, 1};
  CHECK_THROWS_WITH(
      weft::eval(weft::scatter_add(x, three, x)),
      ContainsSubstring("scatter_add") && ContainsSubstring("(2, 3) does not broadcast to (3, 3)"));
  CHECK_THROWS_WITH(weft::eval(weft::take_along_axis(x, three)), ContainsSubstring("differ in rank"));
  CHECK_THROWS_WITH(weft::eval(weft::segment_sum(x, three, 2)),
                    ContainsSubstring("(3,) do not fit shape (2, 3) at axis 0"));
  CHECK_THROWS_WITH(weft::eval(weft::bincount(three, 0)), ContainsSubstring("out of range [0, 0)"));
  CHECK_THROWS_WITH(
      weft::eval(weft::put_along_axis(slice(weft::input(x), weft::range(0, 1)), weft::zeros<int>({5, 1}), 0)),
      ContainsSubstring("(5, 1) do not fit shape (1, 3)"));
  CHECK_THROWS_WITH(weft::eval(weft::take(x, -7)), ContainsSubstring("index -7 is out of range"));
}

TEST_CASE("a histogram puts each edge of its linspace into the bin above it") {
  const auto edges = weft::eval(weft::linspace(-1.0, 1.3, 24));
  Numbers expected(23, 1);
  expected.back() = 2;
  check_values(weft::histogram(edges, 23, -1, 1.3), {23}, expected);
  check_values(weft::histogram(edges, edges), {23}, expected);
  check_values(weft::histogram(Numbers{2, 2, not_a_number}, 3), {3}, {0, 2, 0});
  CHECK_THROWS_WITH(weft::histogram(edges, 0), ContainsSubstring("0 bins"));
  CHECK_THROWS_WITH(weft::histogram(edges, 3, 1, 0), ContainsSubstring("not a finite range that rises"));
}

TEST_CASE("interp is level beyond its knots, and takes the slope to the right of one") {
  const Numbers knots{0, 1, 1, 3}, heights{0, 2, 5, 6}, at{-inf, 0, 0.5, 1, 3, inf, not_a_number};
  const auto y = weft::interp(input<"x">(at), knots, heights);
  check_values(y, {7}, {0, 0, 1, 5, 6, 6, not_a_number});
  check_values(weft::grad<"x">(sum(slice(y, weft::range(0, 6)))), {7}, {0, 2, 2, 0.5, 0, 0, 0});
  check_values(weft::interp(1, std::vector<int>{0, 2}, std::vector<int>{0, 1}), {}, {0.5});
  check_values(weft::interp(Numbers{0.5, 1.5}, Numbers{0, 1, 2}, Numbers{-inf, 0, inf}), {2}, {-inf, inf});
  check_values(weft::interp(7, Numbers{1}, Numbers{3}), {}, {3});
}

TEST_CASE("cumprod's gradient is right at zeros, and is not spoilt by a later NaN") {
  const Numbers x{2, 0, 3, not_a_number, 5};
  const auto first_three = slice(cumprod(input<"x">(x)), weft::range(0, 3));
  check_values(weft::grad<"x">(sum(first_three)), {5}, {1, 8, 0, 0, 0});
  const auto divided = cumprod(input<"x">(Numbers{1, 2, 3}) / Numbers{1, -2, 0});
  // The first element's two uses would cancel, were they counted with their slopes.
  check_values(weft::grad<"x">(sum(slice(divided, weft::range(0, 2)) * Numbers{1, 3})), {3}, {-2, -1.5, 0});
  check_values(weft::grad<"x">(weft::stddev(input<"x">(Numbers{3, 3}))), {2}, {0, 0});
}
