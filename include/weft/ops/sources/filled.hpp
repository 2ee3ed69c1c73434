#pragma once

#include <weft/expr/fuse.hpp>
#include <weft/ops/sources/outline.hpp>

// Arrays of one value. They take no memory: a pass that reads one holds the value in a register.
namespace weft {
namespace detail {

struct Filled {
  constexpr auto operator()(auto value, auto like) const {
    return weft::apply<BroadcastLike>(value, holding(like, value));
  }
};

struct FullLike {
  constexpr auto operator()(auto like, auto value) const {
    return weft::apply<BroadcastLike>(typed_like(like, value), like);
  }
};

template <int Value>
struct FilledLike {
  constexpr auto operator()(auto like) const {
    return weft::apply<BroadcastLike>(typed_like(like, Value), like);
  }
};

}  // namespace detail

/// An array of `value`, which is a scalar or a formula of rank 0. Unless `T` is given, it has that one's
/// type.
template <class T = void, detail::ShapeArgument S, detail::Operand V>
constexpr auto full(const S& shape, V&& value) {
  using Wanted = detail::Canonical<std::conditional_t<std::is_void_v<T>, detail::ElementOf<V>, T>>;
  constexpr detail::Composite<"full", detail::Filled> composite;
  if constexpr (detail::Scalar<V> || std::is_void_v<T>) {
    return composite(detail::scalar_as<Wanted>(std::forward<V>(value)), detail::outline(shape));
  } else {
    return composite(weft::cast<Wanted>(std::forward<V>(value)), detail::outline(shape));
  }
}

template <class T = void, std::size_t N, detail::Operand V>
constexpr auto full(const detail::Integer (&shape)[N], V&& value) {
  return weft::full<T>(detail::braced(shape), std::forward<V>(value));
}

template <Element T = float, detail::ShapeArgument S>
constexpr auto zeros(const S& shape) {
  return weft::full<T>(shape, constant<0>);
}

template <Element T = float, std::size_t N>
constexpr auto zeros(const detail::Integer (&shape)[N]) {
  return weft::zeros<T>(detail::braced(shape));
}

template <Element T = float, detail::ShapeArgument S>
constexpr auto ones(const S& shape) {
  return weft::full<T>(shape, constant<1>);
}

template <Element T = float, std::size_t N>
constexpr auto ones(const detail::Integer (&shape)[N]) {
  return weft::ones<T>(detail::braced(shape));
}

// These have the shape and the type of `x`, whose elements are never read.

template <detail::ArrayOperand X, detail::Operand V>
WEFT_INLINE constexpr auto full_like(X&& x, V&& value) {
  return detail::Composite<"full_like", detail::FullLike>{}(std::forward<X>(x), std::forward<V>(value));
}

template <detail::ArrayOperand X>
WEFT_INLINE constexpr auto zeros_like(X&& x) {
  return detail::Composite<"zeros_like", detail::FilledLike<0>>{}(std::forward<X>(x));
}

template <detail::ArrayOperand X>
WEFT_INLINE constexpr auto ones_like(X&& x) {
  return detail::Composite<"ones_like", detail::FilledLike<1>>{}(std::forward<X>(x));
}

}  // namespace weft
