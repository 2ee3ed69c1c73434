#include <map>
#include <string>

#include <weft/graph/gradients.hpp>
#include <weft/session/session.hpp>

#include "support/arrays.hpp"

using namespace support;
using weft::dynamic;
using weft::einsum;
using weft::input;
using weft::Shape;
using weft::Tensor;

namespace {

/// One product for each combination of the labels. `terms` ends with the result's.
Numbers summed_plainly(const std::vector<std::string>& terms, const std::vector<Tensor>& operands) {
  std::map<char, weft::Index> extents;
  std::vector<Numbers> elements;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    for (int axis = 0; const char label : terms[i]) extents[label] = operands[i].shape()[axis++];
    elements.push_back(numbers(operands[i]));
  }
  std::size_t size = 1;
  for (const char label : terms.back()) size *= extents[label];
  Numbers result(size);
  std::map<char, weft::Index> at;
  const auto place = [&](const std::string& term) {
    weft::Index found = 0;
    for (const char label : term) found = found * extents[label] + at[label];
    return found;
  };
  for (bool goes_on = true; goes_on;) {
    double product = 1;
    for (std::size_t i = 0; i < operands.size(); ++i) product *= elements[i][place(terms[i])];
    result[place(terms.back())] += product;
    goes_on = std::ranges::any_of(
        extents, [&](auto each) { return at[each.first] = (at[each.first] + 1) % each.second; });
  }
  return result;
}

const auto a = random_array({2, 3, 4}, 1);
const auto b = random_array({4, 3, 5}, 2);
const auto c = random_array({2, 4}, 3);

}  // namespace

TEST_CASE("einsum sums products over the labels that its result lacks") {
  const Tensor ta(a), tb(b), tc(c);
  check_values(einsum<"bij,bj->bi">(a, c), {2, 3}, summed_plainly({"bij", "bj", "bi"}, {ta, tc}), 1e-14);
  check_values(einsum<"aij,jik->ka">(a, b), {5, 2}, summed_plainly({"aij", "jik", "ka"}, {ta, tb}), 1e-14);
  check_values(einsum<"aij,jkl->lia">(a, b), {5, 3, 2}, summed_plainly({"aij", "jkl", "lia"}, {ta, tb}),
               1e-14);
  check_values(einsum<"ijk->ki">(a), {4, 2}, summed_plainly({"ijk", "ki"}, {ta}), 1e-14);
  constexpr auto chain =
      weft::fuse([](auto x, auto y, auto z) { return einsum<"aij, jik, aj -> ">(x, y, z); });
  check_values(chain(a, b, c), {}, summed_plainly({"aij", "jik", "aj", ""}, {ta, tb, tc}), 1e-13);
  check_values(einsum<"i,j->ij">(std::vector{1, 2}, std::vector{3, -4}), {2, 2}, {3, -4, 6, -8});
}

TEST_CASE("einsum takes diagonals, an implied result and an ellipsis in a static equation") {
  const auto cube = random_array({3, 2, 3, 3}, 4);
  check_values(einsum<"ijii->ji">(cube), {2, 3}, summed_plainly({"ijii", "ji"}, {Tensor(cube)}));
  const xt::xtensor<double, 3> ranked = a;
  const xt::xtensor<double, 2> vectors = c;
  check_values(einsum<"...ij,...j">(ranked, vectors), {2, 3},
               summed_plainly({"bij", "bj", "bi"}, {Tensor(a), Tensor(c)}), 1e-14);
  CHECK_THROWS_WITH(computed(einsum<"ii">(c)), ContainsSubstring("must have one extent"));
}

TEST_CASE("einsum has a gradient") {
  check_values(weft::grad<"b">(einsum<"aij,jik->ka">(a, input<"b">(b))), {4, 3, 5},
               summed_plainly({"aij", "k", "jik"}, {Tensor(a), Tensor(Numbers(5, 1))}), 1e-14);
}

TEST_CASE("einsum on a Graph takes shapes that are known, partly known or unknown") {
  const Numbers expected = summed_plainly({"aij", "jik", "ka"}, {Tensor(a), Tensor(b)});
  for (const auto& shape :
       {std::optional(Shape{2, 3, 4}), std::optional(Shape{dynamic, dynamic, 4}), std::optional<Shape>()}) {
    weft::Graph graph;
    const weft::Value x =
        shape ? graph.variable("x", weft::DType::float64, *shape) : graph.variable("x", weft::DType::float64);
    const weft::Value y = einsum(shape ? "...ij,jik->k..." : "aij,jik->ka", x, graph.constant(Tensor(b)));
    CHECK(graph.node(y).op == "einsum");
    const weft::Value slope = weft::gradients(graph, {y}, {x})[0];
    weft::Session session(graph);
    const auto& results = session.run({{"x", a}}, {y, slope});
    check_values(results[0], {5, 2}, expected, 1e-14);
    check_values(results[1], {2, 3, 4},
                 summed_plainly({"a", "jik", "aij"}, {Tensor(Numbers(2, 1)), Tensor(b)}), 1e-14);
  }
}

TEST_CASE("einsum refuses an equation that does not fit its operands") {
  weft::Graph graph;
  const weft::Value x = graph.constant(Tensor(a));
  const weft::Value y = graph.constant(Tensor(b));
  CHECK_THROWS_WITH(einsum("ijk->ii", x), ContainsSubstring("repeats a label"));
  CHECK_THROWS_WITH(einsum("ijk->i", x, y), ContainsSubstring("needs 2 terms"));
  CHECK_THROWS_WITH(einsum("ij->i", x), ContainsSubstring("does not label the axes"));
  CHECK_THROWS_WITH(einsum("iij->j", x), ContainsSubstring("must have one extent"));
  CHECK_THROWS_WITH(einsum("ijk->l", x), ContainsSubstring("no operand has the label l"));
  CHECK_THROWS_WITH(einsum("ij\n->i", x), ContainsSubstring("printable"));
  CHECK_THROWS_WITH(einsum("aij,ijk->ak", x, y), ContainsSubstring("extents 3 and 4"));
  CHECK_THROWS_AS(computed(einsum<"ij->">(a)), weft::ShapeError);
}

TEST_CASE("matmul of integers broadcasts, transposes and wraps around") {
  const xt::xarray<int> left = xt::cast<int>(random_array({2, 1, 3, 4}, 1, -9, 9));
  const xt::xarray<int> right = xt::cast<int>(random_array({3, 5, 4}, 2, -9, 9));
  check_values(weft::matmul(left, right, {.transpose_b = true}) + 0, {2, 3, 3, 5},
               summed_plainly({"axij", "bkj", "abik"}, {Tensor(left), Tensor(right)}));
  const std::vector<std::int16_t> wide{-300, 300};
  check_values(weft::matmul(wide, wide), {}, {180'000 - 3 * 65'536});

  weft::Graph graph;
  const weft::Value narrow = graph.constant(Tensor(wide));
  const weft::Value x = graph.variable("x", weft::DType::int32, Shape{1, 2});
  const weft::Value weights = graph.constant(Tensor(xt::xtensor<int, 2>{{1, 3}, {1, 5}}));
  weft::Session session(graph);
  const auto& results =
      session.run({{"x", xt::xtensor<int, 2>{{1, 1}}}}, {matmul(narrow, narrow), matmul(x, weights) / 2});
  check_values(results[0], {}, {180'000 - 3 * 65'536});
  check_values(results[1], {1, 2}, {1, 4});  // folding the division into the weights would give 0 and 3
}
