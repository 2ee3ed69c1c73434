#pragma once

#include <tuple>
#include <utility>

#include <weft/ops/linalg/bilinear.hpp>

namespace weft {

/// Each swaps an operand's last two axes. Neither changes a vector.
struct MatmulOptions {
  bool transpose_a{};
  bool transpose_b{};

  static constexpr void fields(auto& self, auto&& field) {
    field("transpose_a", self.transpose_a);
    field("transpose_b", self.transpose_b);
  }
};

namespace detail {

struct MatMul : ArrayOp {
  static constexpr std::string_view name = "MatMul";
  static constexpr std::string_view gradient_names[]{"MatMulOutputGradient", "MatMulLeftGradient",
                                                     "MatMulRightGradient"};
  using Attributes = MatmulOptions;
  static constexpr int arity = 2;
  static constexpr Types types = Types::numbers;
  static constexpr bool widens = true;

  static constexpr int rank(const Attributes& /*options*/, Ranks in) {
    if (in[0] < 1 || in[1] < 1) return dynamic;
    return in[0] == 1 || in[1] == 1 ? in[0] + in[1] - 2 : static_cast<int>(greater(in[0], in[1]));
  }

  static constexpr Shape shape(const Attributes& options, Shapes in) {
    const Shape& a = in[0];
    const Shape& b = in[1];
    const auto expect = [&](bool holds, const char* what) {
      if (holds) return;
      fail<ShapeError>(name, ": shapes ", a, options.transpose_a ? " transposed" : "", " and ", b,
                       options.transpose_b ? " transposed" : "", ": ", what);
    };
    expect(!a.empty() && !b.empty(), "a scalar is not a matrix");
    expect(may_equal(a[inner_axis(a, !options.transpose_a)], b[inner_axis(b, options.transpose_b)]),
           "the inner extents differ");
    Shape result;
    for (int back = static_cast<int>(greater(a.size(), b.size())); back > 2; --back) {
      const Index left = back > a.size() ? 1 : a[a.size() - back];
      const Index right = back > b.size() ? 1 : b[b.size() - back];
      expect(left == 1 || right == 1 || may_equal(left, right), "the batch axes do not broadcast");
      result.push_back(left == 1 || (left == dynamic && right != 1) ? right : left);
    }
    if (a.size() > 1) result.push_back(a[inner_axis(a, options.transpose_a)]);
    if (b.size() > 1) result.push_back(b[inner_axis(b, !options.transpose_b)]);
    return result;
  }

  static constexpr std::optional<Contraction> labels(const Attributes& options, int a_rank, int b_rank) {
    enum : int { row, inner, column };
    const auto batch_and = [](int rank, Dims matrix) {
      while (matrix.size() < rank) matrix.insert(0, matrix.size() + 1);
      return matrix;
    };
    const Dims a = options.transpose_a ? Dims{+inner, +row} : Dims{+row, +inner};
    const Dims b = options.transpose_b ? Dims{+column, +inner} : Dims{+inner, +column};
    Dims y = batch_and(static_cast<int>(greater(a_rank, b_rank)), {+row, +column});
    if (a_rank == 1) y.erase(y.size() - 2);
    if (b_rank == 1) y.erase(y.size() - 1);
    return Contraction{y, a_rank == 1 ? Dims{+inner} : batch_and(a_rank, a),
                       b_rank == 1 ? Dims{+inner} : batch_and(b_rank, b)};
  }

  static constexpr std::optional<Contraction> contraction(const Attributes& options, Shapes in) {
    return labels(options, in[0].size(), in[1].size());
  }

  static Index products(const Attributes& options, Factors<Shape> shapes) {
    return element_count(shapes.y) * shapes.x[inner_axis(shapes.x, !options.transpose_a)];
  }

  static Index flops(const Attributes& options, Shapes in, const Shape& result) {
    return 2 * products(options, {result, in[0], in[1]});
  }

  static constexpr auto gradient(Recorded<Attributes> options, auto g, auto /*y*/, auto a, auto b) {
    return std::tuple{apply_with<Partial<MatMul, Factor::x>>(options, b, g, a),
                      apply_with<Partial<MatMul, Factor::w>>(options, g, a, b)};
  }

 private:
  /// The last axis, or the one before it if there is one.
  static constexpr int inner_axis(const Shape& shape, bool last) {
    return shape.size() - (last || shape.size() == 1 ? 1 : 2);
  }
};

}  // namespace detail

/// The matrix product, as `numpy.matmul`: axes before the last two broadcast, and a vector counts as a row on
/// the left and as a column on the right. Integers keep their type, and wrap around.
template <detail::ArrayOperand A, detail::ArrayOperand B>
WEFT_INLINE constexpr auto matmul(A&& a, B&& b) {
  return weft::apply<detail::MatMul>(std::forward<A>(a), std::forward<B>(b));
}

template <detail::ArrayOperand A, detail::ArrayOperand B>
WEFT_INLINE constexpr auto matmul(A&& a, B&& b, const MatmulOptions& options) {
  return detail::apply_with<detail::MatMul>(detail::Given<MatmulOptions>{options}, std::forward<A>(a),
                                            std::forward<B>(b));
}

}  // namespace weft
