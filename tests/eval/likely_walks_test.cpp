#include "support/arrays.hpp"

using namespace support;
using weft::axis;
using weft::dynamic;
using weft::input;
using weft::keepdims;

namespace {

using Matrix = xt::xtensor<float, 2>;
using ColumnMajor = xt::xtensor<float, 2, xt::layout_type::column_major>;

template <class Node>
constexpr auto last_stage(const weft::Expression<Node>& /*formula*/) {
  return weft::detail::StageOf<Node, weft::detail::tables_of<Node>.steps.size() - 1>::likely;
}

}  // namespace

TEST_CASE("what stays along a row is guessed from axes, extents and order") {
  const Matrix a, column;
  const ColumnMajor b;
  const xt::xtensor<float, 1> vector;
  const auto x = input<"x">(a);
  CHECK(last_stage(x - mean(x, axis<1>, keepdims)).stays[1]);
  CHECK_FALSE(last_stage(x - mean(x, axis<0>, keepdims)).any_stays);
  CHECK(last_stage(x * expand_dims(input(vector), axis<1>)).stays[1]);
  CHECK(last_stage(x * input<"column", dynamic, 1>(column)).stays[1]);
  CHECK_FALSE(last_stage(x * column).any_stays);
  CHECK_FALSE(last_stage(x * vector).any_stays);
  CHECK(last_stage(x * vector).whole_count == 1);
  CHECK(last_stage(input(b) * vector).stays[1]);
}

TEST_CASE("a reduction across rows is guessed from its axes and the order") {
  const Matrix a;
  const ColumnMajor b;
  CHECK(last_stage(sum(input(a), axis<0>)).goes_down);
  CHECK_FALSE(last_stage(sum(input(a), axis<-1>)).goes_down);
  CHECK_FALSE(last_stage(sum(input(a))).goes_down);
  CHECK(last_stage(sum(input(b), axis<1>)).goes_down);
  CHECK_FALSE(last_stage(sum(input(b), axis<0>)).goes_down);
}

TEST_CASE("a wrong guess gives the right result") {
  constexpr std::size_t rows = 77;
  Matrix a({rows, 1}), column({rows, 1});
  Numbers products;
  double total = 0;
  for (std::size_t i = 0; i < rows; ++i) {
    a(i, 0) = static_cast<float>(i);
    column(i, 0) = static_cast<float>(i % 5);
    total += products.emplace_back(static_cast<double>(i * (i % 5)));
  }
  // With one column, rows run along axis 0.
  const auto product = input(a) * input<"column", dynamic, 1>(column);
  Matrix result({rows, 1});
  weft::assign(result, product);
  CHECK(values(result) == products);
  CHECK(values(sum(product, axis<0>)) == Numbers{total});
  CHECK(values(sum(product)) == Numbers{total});
}

namespace {

struct OwnTanh : weft::ElementwiseOp {
  static constexpr std::string_view name = "Tanh";
  static auto compute(auto x) { return x + x; }
};

}  // namespace

TEST_CASE("a user's op keeps its own kernel when it has the name of one of weft's") {
  const std::vector<float> ones(67, 1);
  support::check_values(weft::apply<OwnTanh>(ones), {67}, support::Numbers(67, 2));
}
