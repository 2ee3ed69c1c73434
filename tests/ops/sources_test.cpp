#include "support/sessions.hpp"

using namespace support;
using weft::axis;
using weft::DType;
using weft::dynamic;
using weft::Index;
using weft::Value;

namespace {

/// The bytes that a call allocates, with no scratch memory to start from.
Index bytes_taken_by(auto call) {
  weft::release_scratch();
  const std::size_t before = allocated_bytes();
  call();
  return static_cast<Index>(allocated_bytes() - before);
}

}  // namespace

TEST_CASE("ranges have NumPy's lengths, types and roundings") {
  check_values(weft::arange(4), {4}, {0, 1, 2, 3});
  check_values(weft::arange(-1), {0}, {});
  check_values(weft::arange(5, 0, -2), {3}, {5, 3, 1});
  check_values(weft::arange(0.5, 1.5, 0.25), {4}, {0.5, 0.75, 1, 1.25});
  CHECK(weft::eval(weft::arange(Index{1} << 60, (Index{1} << 60) + 2))(1) == (Index{1} << 60) + 1);
  STATIC_CHECK(std::is_same_v<decltype(weft::eval(weft::arange(3))), xt::xtensor<Index, 1>>);
  STATIC_CHECK(std::is_same_v<decltype(weft::arange(0, 1.0F, 0.5F))::value_type, float>);
  STATIC_CHECK(std::is_same_v<decltype(weft::linspace(0, 1.0, 2))::value_type, double>);

  const auto line = weft::eval(weft::linspace(-1.0, 1.0, 11));
  CHECK(Numbers{line(0), line(5), line(10)} == Numbers{-1, 0, 1});
  CHECK(weft::eval(weft::linspace(0.0, 0.3, 50))(49) == 0.3);
  check_values(weft::linspace<int>(-3, 0, 3), {3}, {-3, -2, 0});
  check_values(weft::linspace(2.0, 3.0, 1), {1}, {2});

  CHECK_THROWS_WITH(weft::arange(0, 1, 0), ContainsSubstring("the step is 0"));
  CHECK_THROWS_WITH(weft::arange(0.0, double{not_a_number}), ContainsSubstring("too many steps"));
  CHECK_THROWS_WITH(weft::eval(weft::linspace(Numbers{0, 1}, 2, 2)),
                    ContainsSubstring("(2,) does not broadcast to ()"));
  CHECK_THROWS_WITH(weft::zeros(-2), ContainsSubstring("-2 is negative"));
  CHECK_THROWS_WITH(weft::eval(weft::zeros({2, -1})), ContainsSubstring("negative extent"));
}

TEST_CASE("sources take no memory, in an expression or in a Session") {
  constexpr Index count = 3'000'000;
  Index total = 0;
  CHECK(bytes_taken_by([&] { weft::assign(total, sum(weft::arange(count) * weft::ones<Index>(count))); }) <
        count / 2);
  CHECK(total == count * (count - 1) / 2);

  weft::Graph graph;
  const Value scale = graph.variable("scale", DType::float64, {});
  const Value spread = mean(square(scale * weft::random_normal<double>(1, count)));
  weft::Session session(graph);
  double found = 0;
  CHECK(bytes_taken_by([&] { found = *session.run({{scale, 2}}, {spread})[0].data<double>(); }) < count / 2);
  CHECK(std::abs(found - 4) < 0.02);
  check_values(weft::Session(graph, {.check_nan = true, .profile = true}).run({{scale, 2}}, {spread})[0], {},
               {found}, 1e-12);
}

TEST_CASE("positions are counted right whatever the loops' order") {
  const auto positions = weft::detail::Composite<"positions", weft::detail::Counted<Index>>{};
  for (const auto& [rows, columns] : {std::pair<Index, Index>{3, 1100}, {700, 3}, {70, 70}}) {
    xt::xtensor<Index, 3, xt::layout_type::column_major> out = xt::zeros<Index>({Index{2}, rows, columns});
    const auto counted = positions(weft::zeros({rows, columns}));
    weft::assign(weft::view(out), counted + weft::input(out));
    const auto column_sums = weft::eval(sum(counted, axis<0>));
    const auto stored = weft::eval(transpose(counted));
    bool all_agree = true;
    for (Index row = 0; row < rows; ++row) {
      for (Index column = 0; column < columns; ++column) {
        all_agree = all_agree && out(1, row, column) == row * columns + column &&
                    stored(column, row) == out(0, row, column) &&
                    column_sums(column) == columns * rows * (rows - 1) / 2 + rows * column;
      }
    }
    CHECK(all_agree);
  }
}

TEST_CASE("a Graph's sources and reshapes follow a dynamic extent") {
  weft::Graph graph;
  const Value x = graph.variable("x", DType::float32, {dynamic, 4});
  const auto batch = extent_of(x, axis<0>);
  const Value state =
      weft::ones(weft::shape_from(batch, 2)) * expand_dims(weft::arange<float>(batch), axis<1>);
  const Value pairs = reshape(x, {weft::same_extent, -1, 2});
  CHECK(state.shape() == weft::Shape{dynamic, 2});
  CHECK(pairs.shape() == weft::Shape{dynamic, 2, 2});
  weft::Session session(graph);
  for (const Index rows : {0, 2}) {
    const auto results = session.run({{x, random_array<float>({rows, 4}, 1)}}, {state, pairs});
    check_values(results[0], {rows, 2}, rows == 0 ? Numbers{} : Numbers{0, 0, 1, 1});
    CHECK(results[1].shape() == weft::Shape{rows, 2, 2});
  }
  CHECK_THROWS_WITH(reshape(x, {weft::same_extent, 3}), ContainsSubstring("the shape (same_extent, 3)"));
}

TEST_CASE("sources join the values of a fused function, and small static formulas") {
  const std::array<std::array<double, 2>, 2> matrix{{{1, 2}, {3, 4}}};
  constexpr auto shifted =
      weft::fuse([](auto m) { return m * (2 * weft::arange<double>(2)) + weft::eye<double>(2); });
  check_values(shifted(matrix), {2, 2}, {1, 4, 0, 9});

  std::array<std::array<double, 2>, 2> out{};
  const std::size_t before = allocation_count();
  weft::assign(out, weft::tril(matrix) + weft::eye<2, double>() * weft::trace(matrix));
  CHECK(allocation_count() == before);
  check_values(out, {2, 2}, {6, 0, 3, 9});
}
