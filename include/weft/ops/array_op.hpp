#pragma once

#include <cmath>
#include <limits>

#include <weft/cpu/loops/copy.hpp>
#include <weft/ops/shape/reshape.hpp>

namespace weft::detail::inline WEFT_ISA {

/// The base of an op that runs on whole arrays. Its operands may have any strides; its result is row-major.
struct ArrayOp : OpBase {
  static constexpr Kind kind = Kind::array;
  static constexpr Types types = Types::all;
};

/// An array seen as three axes: those before a run of axes, the run, and those after it.
struct AroundAxis {
  Index outer;
  Index length;
  Index inner;

  AroundAxis(const Shape& shape, int first, int last)
      : outer(extent_product(shape, 0, first)),
        length(extent_product(shape, first, last)),
        inner(extent_product(shape, last, shape.size())) {}
  AroundAxis(const Shape& shape, int axis) : AroundAxis(shape, axis, axis + 1) {}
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

/// The part of `whole` that a view op would show.
template <class View>
Strided window(const typename View::Attributes& attributes, Shapes in, const Strided& whole,
               const Shape& shape) {
  const Placement placement = View::place(attributes, in, whole.strides, shape);
  return {whole.data + placement.offset * whole.element_size(), whole.dtype, shape, placement.strides};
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
  static constexpr Role role(int operand) { return operand == 0 ? Role::data : Role::shape; }
  static Shape shape(const Attributes& /*attributes*/, Shapes in) { return in[1]; }

  template <class = void>
  static void move(const Attributes& attributes, Operands in, const Strided& result) {
    clear_array(result);
    copy_array(seen_part(attributes, in, result), in[0]);
  }

  template <class T>
  static void add_to(const Attributes& attributes, Operands in, const Strided& total) {
    add_array<T>(seen_part(attributes, in, total), in[0]);
  }

  template <class H>
  static constexpr H gradient(Recorded<Attributes> attributes, H g, H /*y*/, const List<H>& operands,
                              int /*which*/) {
    return append_before<View>(attributes, g, operands.begin() + 2, operands.size() - 2);
  }

 private:
  static Strided seen_part(const Attributes& attributes, Operands in, const Strided& whole) {
    const Scratch scratch;
    const std::span<Shape> shapes = scratch->take<Shape>(in.size() - 1);
    for (std::size_t i = 0; i < shapes.size(); ++i) shapes[i] = in[i + 1].shape;
    return window<View>(attributes, shapes, whole, in[0].shape);
  }
};

}  // namespace weft::detail::inline WEFT_ISA
