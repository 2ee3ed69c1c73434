#include <ranges>

#include "support/sessions.hpp"

using namespace support;
using weft::axis;
using weft::Index;
using weft::input;

TEST_CASE("nonzero and selection by a mask give what NumPy does") {
  const xt::xtensor<double, 2> matrix{{0, 5, -1}, {not_a_number, 0, 2}};
  const auto x = input<"x">(matrix);
  const auto [rows, columns] = nonzero(x);
  check_values(rows, {4}, {0, 0, 1, 1});
  check_values(columns, {4}, {1, 2, 0, 2});
  CHECK(weft::nonzero(xt::xarray<int>{{0, 1}, {3, 0}}).size() == 2);
  check_values(extract(x > 0, x), {2}, {5, 2});
  check_values(extract(x > 9, x), {0}, {});
  check_values(weft::grad<"x">(sum(square(extract(x > 0, x)))), {2, 3}, {0, 10, 0, 0, 0, 4});
  check_values(compress(slice(x, 0) != 0, x, axis<1>), {2, 2}, {5, -1, 0, 2});
  CHECK_THROWS_WITH(compress(slice(x, 0) != 0, x),
                    ContainsSubstring("(3,) does not fit axis 0 of shape (2, 3)"));
  CHECK_THROWS_WITH(extract(transpose(x) > 0, x), ContainsSubstring("(3, 2) does not fit shape (2, 3)"));
}

TEST_CASE("repeat takes a count for each slice, and bincount finds its own length") {
  const Numbers x{1, 2, 3};
  check_values(weft::repeat(x, std::vector<int>{2, 0, 1}), {3}, {1, 1, 3});
  CHECK_THROWS_WITH(weft::repeat(x, std::vector<int>{2, -1, 1}), ContainsSubstring("-1 is negative"));
  check_values(weft::bincount(std::vector<int>{3, 0, 3}), {4}, {1, 0, 0, 2});
  check_values(weft::bincount(std::vector<int>{}), {0}, {});
  CHECK_THROWS_WITH(weft::eval(weft::bincount(std::vector<int>{-2})),
                    ContainsSubstring("-2 is out of range"));
}

TEST_CASE("unique and its kin give what NumPy does") {
  const xt::xtensor<double, 2> x{{3, not_a_number, 1}, {3, not_a_number, -2}};
  check_values(weft::unique(x), {4}, {-2, 1, 3, not_a_number});
  check_values(weft::unique_values(Numbers{}), {0}, {});
  check_values(weft::unique_counts(x).counts, {5}, {1, 1, 2, 1, 1});
  const auto all = weft::unique_all(x);
  check_values(all.values, {5}, {-2, 1, 3, not_a_number, not_a_number});
  check_values(all.indices, {5}, {5, 2, 0, 1, 4});
  check_values(all.counts, {5}, {1, 1, 2, 1, 1});
  check_values(weft::unique_inverse(x).inverse_indices, {2, 3}, {2, 3, 1, 2, 4, 0});
}

TEST_CASE("concat and stack take a run-time list of arrays or of expressions") {
  std::vector<Numbers> parts{{1, 2}, {}, {3}};
  const auto joined = weft::concat(axis<0>, parts) * 2;
  check_values(joined, {3}, {2, 4, 6});
  parts[1] = {7};
  check_values(joined, {4}, {2, 4, 14, 6});
  CHECK_THROWS_WITH(weft::eval(weft::stack(axis<0>, parts)), ContainsSubstring("differ outside axis 0"));
  CHECK_THROWS_WITH(weft::concat(axis<0>, std::vector<Numbers>{}), ContainsSubstring("is empty"));

  const auto stacked = weft::stack(axis<1>, std::vector<Numbers>{{1, 2}, {3, 4}, {5, 6}});
  STATIC_CHECK(std::is_same_v<decltype(weft::eval(stacked)), xt::xtensor<double, 2>>);
  check_values(stacked, {2, 3}, {1, 3, 5, 2, 4, 6});
  const weft::Graph graph = weft::reflect(stacked);
  check_values(weft::Session(graph).run({}, {graph.outputs()[0]})[0], {2, 3}, {1, 3, 5, 2, 4, 6});

  check_values(weft::concat(std::vector<std::array<double, 2>>{{1, 2}, {3, 4}}), {4}, {1, 2, 3, 4});
  const auto is_single = [](const Numbers& part) { return part.size() == 1; };
  check_values(weft::stack(parts | std::views::filter(is_single)), {2, 1}, {7, 3});
  check_values(weft::accumulate_n(parts | std::views::filter(is_single)), {1}, {10});
  CHECK(parts[1] == Numbers{7});

  const std::vector scaled{input(parts[0]) * 2, input(parts[2]) * 3};
  weft::assign(parts[0], weft::concat(axis<-1>, scaled));
  CHECK(parts[0] == Numbers{2, 4, 9});
}
