#pragma once

#include <cstddef>
#include <cstdint>

#include <weft/ops/array_op.hpp>

// The gradients of an op `y = f(x, w)` that is linear in each operand. The sum of `y * f(x, w)` is linear in
// all three arrays, and its derivative by any one is a function of the other two. So three ops give
// derivatives of every order.
namespace weft::detail {

enum class Factor : std::uint8_t { y, x, w };

template <class Array>
struct Factors {
  const Array& y;
  const Array& x;
  const Array& w;
};

/// Computes one factor from the two that follow it in the cycle y, x, w. A third operand gives its shape.
/// `Op` has `gradient_names` and `products(attributes, shapes)`, which counts the multiplications. If it
/// is a Contraction, it has `labels(attributes, rank of x, rank of w)`.
template <class Op, Factor Wanted>
struct Partial : ArrayOp {
  static constexpr auto position = static_cast<std::size_t>(Wanted);
  static constexpr std::string_view name = Op::gradient_names[position];
  using Attributes = typename Op::Attributes;
  static constexpr int arity = 3;
  static constexpr Types types = Types::floats;
  static constexpr int shape_like = 2;
  static constexpr bool accumulates = true;
  static constexpr Role role(int operand) { return operand == 2 ? Role::shape : Role::data; }

  /// The name belongs to the forward node.
  static void describe(const Attributes& /*attributes*/, KnownShapes /*in*/, auto& spelled) {
    spelled.erase("name");
  }

  static Index flops(const Attributes& attributes, Shapes in, const Shape& result) {
    return 2 * Op::products(attributes, factors(in[0], in[1], result));
  }

  static constexpr std::optional<Contraction> contraction(const Attributes& attributes, Shapes in)
    requires requires { Op::labels; }
  {
    const Factors<Shape> shapes = factors(in[0], in[1], in[2]);
    const std::optional<Contraction> forward = Op::labels(attributes, shapes.x.size(), shapes.w.size());
    if (!forward || Wanted == Factor::y) return forward;
    const auto& [y, x, w] = *forward;
    return Wanted == Factor::x ? Contraction{x, w, y} : Contraction{w, y, x};
  }

  static constexpr auto gradient(Recorded<Attributes> attributes, auto g, auto /*y*/, auto first, auto second,
                                 auto /*like*/) {
    return std::tuple{apply_with<Partial<Op, Factor((position + 1) % 3)>>(attributes, second, g, first),
                      apply_with<Partial<Op, Factor((position + 2) % 3)>>(attributes, g, first, second),
                      no_gradient};
  }

  /// Says which of two operands and a result is which factor.
  template <class Array>
  static constexpr Factors<Array> factors(const Array& first, const Array& second, const Array& wanted) {
    if constexpr (Wanted == Factor::y) return {wanted, first, second};
    if constexpr (Wanted == Factor::x) return {second, wanted, first};
    return {first, second, wanted};
  }
};

}  // namespace weft::detail
