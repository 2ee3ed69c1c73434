#pragma once

#include <cmath>
#include <limits>

#include <weft/ops/shape/reshape.hpp>

namespace weft::detail {

/// The base of an op that runs on whole arrays. Its operands may have any strides; its result is row-major.
struct ArrayOp : OpBase {
  static constexpr Kind kind = Kind::array;
  static constexpr Types types = Types::all;
};

/// An attribute that becomes an element, which it must fit.
template <class T>
T checked_number(std::string_view op, double value) {
  using Limits = std::numeric_limits<T>;
  const bool in_range =
      value >= static_cast<double>(Limits::lowest()) && value < static_cast<double>((Limits::max)()) + 1;
  if (std::is_integral_v<T> && (!in_range || value != std::trunc(value)))
    fail<ValueError>(op, ": ", value, " is not a value of type ", dtype_of<T>);
  return static_cast<T>(value);
}

/// Appends an op on `first` and then a list of others.
template <class Op, class H>
constexpr H append_before(const auto& attributes, H first, const H* rest, int count) {
  List<H> operands;
  operands.push(first);
  for (int i = 0; i < count; ++i) operands.push(rest[i]);
  return append_list<Op>(attributes, operands.begin(), operands.size());
}

/// The gradient of a view that leaves elements out: zeros, with `g` where the view looks. Its operands are
/// `g` and then the view's own.
template <class View>
struct ViewGradient : ArrayOp {
  static constexpr std::string_view name = View::gradient_name;
  using Attributes = typename View::Attributes;
  static constexpr int variant = View::variant;
  static constexpr int arity = variadic;
  static constexpr Types types = Types::floats;
  static constexpr int shape_like = 1;
  static constexpr Flow flow = Flow::routes;
  static constexpr bool accumulates = true;
  static constexpr Role role(int operand) { return operand == 0 ? Role::data : Role::shape; }

  /// Where the view looks. `in` are the shapes of its own operands.
  static constexpr Placement place(const Attributes& attributes, Shapes in, const Dims& strides,
                                   const Shape& seen) {
    return View::place(attributes, in, strides, seen);
  }
  static constexpr AxisSet cut_axes(const Attributes& attributes, int rank) {
    return View::cut_axes(attributes, rank);
  }

  template <class H>
  static constexpr H gradient(Recorded<Attributes> attributes, H g, H /*y*/, const List<H>& operands,
                              int /*which*/) {
    return append_before<View>(attributes, g, operands.begin() + 2, operands.size() - 2);
  }
};

}  // namespace weft::detail
