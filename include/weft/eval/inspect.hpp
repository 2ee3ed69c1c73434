#pragma once

#include <ostream>
#include <tuple>

#include <weft/core/printing.hpp>
#include <weft/eval/assign.hpp>

// Shapes of formulas, and printing.
namespace weft::inline WEFT_ISA {

/// The shape of an array, or the one that an expression's result would have. Nothing is computed, and arrays
/// that do not fit the formula throw as they would in `eval`.
template <class X>
  requires detail::ArrayAnywhere<X> || detail::AnyExpression<X>
Shape shape(const X& x) {
  if constexpr (detail::AnyExpression<X>) {
    static_assert(!detail::is_tuple<typename X::value_type>,
                  "weft: an expression with several results has several shapes; pick one with weft::get<I>");
    using Node = decltype(x.node);
    if constexpr (Node::facts.reads_device) {
      return detail::DeviceCall<Node>::shape_of(x.node);
    } else if constexpr (detail::can_run<Node>()) {
      return detail::Bindings::shape_of(x.node);
    }
    return {};
  } else {
    return detail::resident_of(x).shape;
  }
}

/// Of a Graph's value: as far as it is known.
template <detail::Handle X>
auto shape(const X& x) {
  return x.shape();
}

/// Evaluates an expression, and prints each result as xtensor prints arrays.
template <class Node>
std::ostream& operator<<(std::ostream& stream, const Expression<Node>& formula) {
  if constexpr (detail::is_tuple<typename Node::Types>) {
    std::apply(
        [&](const auto& first, const auto&... rest) {
          ((stream << first), ..., (stream << '\n' << rest));
        },
        weft::eval(formula));
    return stream;
  } else {
    return stream << weft::eval(formula);
  }
}

}  // namespace weft::inline WEFT_ISA
