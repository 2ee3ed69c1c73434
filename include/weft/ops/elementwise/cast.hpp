#pragma once

#include <utility>

#include <weft/expr/apply.hpp>

namespace weft {
namespace detail {

/// An elementwise op of one or two instructions.
struct CheapOp : ElementwiseOp {
  static constexpr int cost = 1;
};

/// A handle or a scalar, as a handle of the type that `like` has.
template <class Builder, class T>
constexpr Traced<Builder, T> typed_like(const Traced<Builder, T>& like, const auto& operand) {
  if constexpr (Builder::typed) {
    return {like.builder(), node_as(like.builder(), operand, StaticType<dtype_of<T>>{})};
  } else {
    return {like.builder(), node_as(like.builder(), operand, like.dtype())};
  }
}

/// One of two numbers, by whether a handle holds floats or doubles.
constexpr double by_precision(const Handle auto& like, double for_float, double for_double) {
  return like.dtype() == DType::float32 ? for_float : for_double;
}

/// Bools as int64, and anything else as it is.
template <class Builder, class T>
constexpr auto bools_as_integers(const Traced<Builder, T>& x) {
  using Result = Traced<Builder, std::conditional_t<std::is_same_v<T, bool>, Index, T>>;
  if constexpr (!Builder::typed || std::is_same_v<T, bool>) {
    if (x.dtype() == DType::boolean)
      return Result(x.builder(), node_as(x.builder(), x, StaticType<DType::int64>{}));
  }
  return Result(x.builder(), x.node());
}

/// Integers as doubles, as NumPy takes them for a mean.
template <class Builder, class T>
constexpr auto as_floating(const Traced<Builder, T>& x) {
  if constexpr (Builder::typed) {
    using Floating = std::conditional_t<std::is_floating_point_v<T>, T, double>;
    return Traced<Builder, Floating>(x.builder(), node_as(x.builder(), x, StaticType<dtype_of<Floating>>{}));
  } else {
    return is_floating(x.dtype()) ? x
                                  : Traced<Builder, T>(x.builder(), node_as(x.builder(), x, DType::float64));
  }
}

template <class To>
struct Cast : CheapOp {
  static constexpr std::string_view name = "Cast";
  static constexpr Flow flow = Flow::routes;
  static constexpr Types types = Types::all;
  static constexpr int variant = static_cast<int>(dtype_of<To>);
  static constexpr bool on_packs = true;
  static constexpr DType result_type(DType /*operand*/) { return dtype_of<To>; }
  template <class V>
  WEFT_INLINE static auto compute(const V& x) {
    return Math<V>::template convert<To>(x);
  }
  static constexpr auto gradient(auto g, auto /*y*/, auto x) { return typed_like(x, g); }
};

}  // namespace detail

/// Converts as `static_cast` does.
template <Element To, detail::ArrayOperand X>
WEFT_INLINE constexpr detail::Applied<detail::Cast<detail::Canonical<To>>, X> cast(X&& x) {
  if constexpr (detail::Handle<X>) {
    return {x.builder(), detail::node_as(x.builder(), x, detail::StaticType<dtype_of<To>>{})};
  } else {
    return weft::apply<detail::Cast<detail::Canonical<To>>>(std::forward<X>(x));
  }
}

}  // namespace weft
