#include "cpu/cases.hpp"

using namespace cases;
using weft::detail::Factor;
using weft::detail::MatMul;
using weft::detail::Partial;

namespace {

template <class T>
void check_matmul(Dice& dice, const Shape& batch, Index rows, Index depth, Index columns) {
  const weft::MatmulOptions options{dice.flip(), dice.flip()};
  const auto operand_shape = [&](Index first, Index second, bool transposed) {
    Shape shape;
    for (const Index extent : batch) {
      if (!shape.empty() || dice.between(0, 3) > 0) shape.push_back(dice.among({1, extent, extent}));
    }
    shape.push_back(transposed ? second : first);
    shape.push_back(transposed ? first : second);
    return shape;
  };
  auto a = random_operand<T>(dice, operand_shape(rows, depth, options.transpose_a));
  auto b = random_operand<T>(dice, operand_shape(depth, columns, options.transpose_b));
  auto g = random_operand<T>(dice, result_shape<MatMul>(options, a, b));
  CAPTURE(a.shape, a.strides, b.shape, b.strides, options.transpose_a, options.transpose_b);

  Array<T> y{g.shape}, by_a{a.shape}, by_b{b.shape};
  const int rank = y.shape.size();
  for_each_index(y.shape, [&](const weft::Dims& at) {
    // Where the sum starts in an operand, and the axis that it runs along.
    const auto start = [&](const Shape& shape, Index outer, bool sums_last) {
      weft::Dims index = shape;
      for (int axis = 0; axis < shape.size() - 2; ++axis)
        index[axis] = at[axis + rank - shape.size()] % shape[axis];
      index[shape.size() - (sums_last ? 2 : 1)] = outer;
      return std::pair{index, shape.size() - (sums_last ? 1 : 2)};
    };
    auto [in_a, along_a] = start(a.shape, at[rank - 2], !options.transpose_a);
    auto [in_b, along_b] = start(b.shape, at[rank - 1], options.transpose_b);
    for (Index k = 0; k < depth; ++k) {
      in_a[along_a] = in_b[along_b] = k;
      y[at] += a[in_a] * b[in_b];
      by_a[in_a] += g[at] * b[in_b];
      by_b[in_b] += g[at] * a[in_a];
    }
  });
  CHECK((run<MatMul>(options, a, b) == y.storage));
  CHECK((run<Partial<MatMul, Factor::x>>(options, b, g, a) == by_a.storage));
  CHECK((run<Partial<MatMul, Factor::w>>(options, g, a, b) == by_b.storage));
}

}  // namespace

TEMPLATE_TEST_CASE("matmul and its gradients match plain loops", "", float, double) {
  for (int seed = 0; seed < 400; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    Shape batch;
    for (Index axes = dice.among({0, 0, 1, 2}); axes > 0; --axes)
      batch.push_back(dice.among({0, 2, 2, 2, 3, 3, 3}));
    const auto extent = [&] {
      return dice.among(
          {1, dice.between(0, 4), dice.between(5, 20), 32, dice.between(21, batch.empty() ? 140 : 40)});
    };
    const Index rows = extent(), depth = extent(), columns = extent();
    check_matmul<TestType>(dice, batch, rows, depth, columns);
  }
}

TEMPLATE_TEST_CASE("matmul is right across the edges of its cache blocks", "", float, double) {
  for (int seed = 0; seed < 4; ++seed) {
    Dice dice(seed);
    check_matmul<TestType>(dice, {}, 7, 601, 403);
    check_matmul<TestType>(dice, {}, 101, 410, 72);
  }
  Dice dice(0);
  for (Index rows = 4; rows <= 60; ++rows) check_matmul<TestType>(dice, {}, rows, 19, 7 * rows % 79 + 8);
}

TEST_CASE("matmul has the same bits on any number of threads") {
  Dice dice(0);
  const std::pair<Shape, Shape> shapes[]{{{301, 500}, {500, 37}},
                                         {{20, 500}, {500, 403}},
                                         {{1, 900}, {900, 700}},
                                         {{900, 700}, {700, 1}},
                                         {{9, 50, 70}, {9, 70, 90}}};
  for (const auto& [left, right] : shapes) {
    auto a = inexact_operand<float>(dice, left), b = inexact_operand<float>(dice, right);
    check_same_bits_on_any_threads([&] { return run<MatMul>({}, a, b); });
  }
}

TEST_CASE("fully_connected adds its bias on every path") {
  for (int seed = 0; seed < 150; ++seed) {
    Dice dice(seed);
    const Index samples = dice.among({1, 2, 13}), inputs = dice.among({0, 3, 40, 500}),
                hidden = dice.among({1, 3, 24, 137});
    auto x = random_operand<float>(dice, {samples, inputs}),
         w = random_operand<float>(dice, {hidden, inputs}), bias = random_operand<float>(dice, {hidden});
    Array<float> y{{samples, hidden}};
    for_each_index(y.shape, [&](const weft::Dims& at) {
      y[at] = bias[{at[1]}];
      for (Index k = 0; k < inputs; ++k) y[at] += x[{at[0], k}] * w[{at[1], k}];
    });
    CAPTURE(seed);
    CHECK((run<weft::detail::FullyConnected>({}, x, w, bias) == y.storage));
  }
}
