#pragma once

#include <concepts>
#include <ostream>
#include <tuple>

#include <weft/core/tensor.hpp>
#include <weft/core/widen.hpp>
#include <weft/eval/assign.hpp>

#if __has_include(<xtensor/io/xio.hpp>)
#include <xtensor/io/xio.hpp>
#else
#include <xtensor/xio.hpp>
#endif

// Shapes of formulas, and printing.
namespace weft::inline WEFT_ISA {

/// The shape of an array, or the one that an expression's result would have. Nothing is computed, and arrays
/// that do not fit the formula throw as they would in `eval`.
template <class X>
  requires detail::AnyArray<X> || detail::AnyExpression<X>
Shape shape(const X& x) {
  if constexpr (detail::AnyExpression<X>) {
    static_assert(!detail::is_tuple<typename X::value_type>,
                  "weft: an expression with several results has several shapes; pick one with weft::get<I>");
    if constexpr (detail::can_run<decltype(x.node)>()) return detail::Bindings::shape_of(x.node);
    return {};
  } else {
    return detail::strided_of(x).shape;
  }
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

template <std::same_as<Tensor> Printed>
std::ostream& operator<<(std::ostream& stream, const Printed& tensor) {
  if (!tensor.defined()) return stream << "undefined";
  if (tensor.dtype() > DType::boolean) {
    Printed wide(DType::float32, tensor.shape());
    detail::widen(tensor.dtype(), tensor.bytes().data(), tensor.size(), wide.template data<float>());
    return stream << wide;
  }
  return detail::visit_dtype(tensor.dtype(), [&]<class T>(T) -> std::ostream& {
    // Few types, since each is slow to compile.
    using Shown = std::conditional_t<std::is_floating_point_v<T>, double,
                                     std::conditional_t<std::is_same_v<T, bool> || sizeof(T) == 8, T, Index>>;
    auto shown = xt::xarray<Shown>::from_shape(tensor.shape());
    std::copy_n(tensor.template data<T>(), tensor.size(), shown.data());
    return stream << shown;
  });
}

}  // namespace weft::inline WEFT_ISA
