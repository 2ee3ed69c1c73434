#pragma once

#include <cstdint>
#include <type_traits>

#include <weft/ops/linalg/spectra.hpp>
#include <weft/ops/nn/normalize.hpp>

namespace weft {

/// The orders of norms that are not numbers.
enum class Norm : std::uint8_t { frobenius, nuclear, infinity, negative_infinity };

namespace detail {

/// A plain sum of squares tells whether it is within range. If not, the elements are scaled by a power of
/// two, which is just large enough for the squares of subnormal numbers to be exact.
template <Reduced Form>
struct EuclideanNorm {
  constexpr auto operator()(auto given, auto axes) const {
    const auto x = as_floating(given);
    const auto number = [&](double for_float, double for_double) {
      return typed_like(x, by_precision(x, for_float, for_double));
    };
    const auto rough = apply_with<Sum<Form>>(axes, square(stop_gradient(x)));
    const auto by_range = [&](auto total, auto if_large, auto if_small) {
      return where(total > number(0x1p126, 0x1p1022), if_large,
                   where(total < number(0x1p-100, 0x1p-960), if_small, number(1, 1)));
    };
    const auto scale = by_range(Sum<Form>::unreduce({record(x.builder(), axes)}, rough),
                                number(0x1p-65, 0x1p-513), number(0x1p75, 0x1p537));
    const auto total = apply_with<Sum<Form>>(axes, square(x * scale));
    return where(total == 0, 0, sqrt(total)) *
           by_range(rough, number(0x1p65, 0x1p513), number(0x1p-75, 0x1p-537));
  }
};

template <auto Order>
constexpr bool is_order(auto other) {
  if constexpr (std::is_same_v<decltype(Order), Norm> == std::is_same_v<decltype(other), Norm>) {
    return Order == other;
  } else {
    return false;
  }
}

template <auto Order, Reduced Form>
struct VectorNorm {
  static_assert(!is_order<Order>(Norm::frobenius) && !is_order<Order>(Norm::nuclear),
                "weft: that order is a matrix_norm's; a vector_norm's is a number or an infinity");

  constexpr auto operator()(auto x, auto axes) const {
    const auto sizes = abs(as_floating(x));
    if constexpr (is_order<Order>(2)) {
      return EuclideanNorm<Form>{}(x, axes);
    } else if constexpr (is_order<Order>(Norm::infinity)) {
      return apply_with<Max<Form>>(axes, sizes);
    } else if constexpr (is_order<Order>(Norm::negative_infinity)) {
      return apply_with<Min<Form>>(axes, sizes);
    } else if constexpr (is_order<Order>(0)) {
      return apply_with<Sum<Form>>(axes, typed_like(sizes, sizes != 0));
    } else if constexpr (is_order<Order>(1)) {
      return apply_with<Sum<Form>>(axes, sizes);
    } else {
      constexpr auto order = static_cast<double>(Order);
      const auto top = stop_gradient(apply_with<Extreme<(order > 0), Reduced::kept>>(axes, sizes));
      const auto decides = top == 0 || top == infinity;
      const auto total = sum(pow(sizes / top, order), axes, keepdims);
      return in_form<Form>(where(decides, top, top * pow(total, 1 / order)), axes);
    }
  }
};

template <auto Order, bool Keeps>
struct MatrixNorm {
  template <class H>
  constexpr auto operator()(H given) const {
    const auto norms = of(as_floating(given));
    if constexpr (Keeps) {
      return expand_dims(norms, axis<-2, -1>);
    } else {
      return norms;
    }
  }

 private:
  template <class H>
  static constexpr H of(H a) {
    constexpr bool is_least =
        is_order<Order>(-1) || is_order<Order>(-2) || is_order<Order>(Norm::negative_infinity);
    using Pick = Extreme<!is_least, Reduced::dropped>;
    if constexpr (is_order<Order>(Norm::frobenius)) {
      return EuclideanNorm<Reduced::dropped>{}(a, axis<-2, -1>);
    } else if constexpr (is_order<Order>(Norm::nuclear)) {
      return sum(weft::apply<Svd<false>>(a), axis<-1>);
    } else if constexpr (is_order<Order>(2) || is_order<Order>(-2)) {
      return apply_with<Pick>(axis<-1>, weft::apply<Svd<false>>(a));
    } else if constexpr (is_order<Order>(1) || is_order<Order>(-1)) {
      return apply_with<Pick>(axis<-1>, sum(abs(a), axis<-2>));
    } else {
      static_assert(std::is_same_v<decltype(Order), Norm>,
                    "weft: the order of a matrix_norm is 1, 2, -1, -2 or one of weft::Norm");
      return apply_with<Pick>(axis<-1>, sum(abs(a), axis<-1>));
    }
  }
};

}  // namespace detail

/// The root of the sum of squares, which overflows or underflows only if the answer does. Its gradient at 0
/// is 0. It takes the options of any reduction.
template <detail::ArrayOperand X, class... Options>
WEFT_INLINE constexpr auto norm(X&& x, Options... options) {
  using Parsed = detail::ReductionOptions<Options...>;
  return detail::Composite<"norm", detail::EuclideanNorm<Parsed::form>>{}(std::forward<X>(x),
                                                                          Parsed::axes(options...));
}

/// `vector_norm<1>(x, axis<1>)`, `vector_norm<Norm::infinity>(x)`. Order 0 counts what is not zero.
template <auto Order = 2, detail::ArrayOperand X, class... Options>
WEFT_INLINE constexpr auto vector_norm(X&& x, Options... options) {
  using Parsed = detail::ReductionOptions<Options...>;
  return detail::Composite<"vector_norm", detail::VectorNorm<Order, Parsed::form>>{}(
      std::forward<X>(x), Parsed::axes(options...));
}

/// Of the last two axes. It may take `keepdims`.
template <auto Order = Norm::frobenius, detail::ArrayOperand A, std::same_as<detail::KeepDims>... Keeps>
WEFT_INLINE constexpr auto matrix_norm(A&& a, Keeps... /*keepdims*/) {
  return detail::Composite<"matrix_norm", detail::MatrixNorm<Order, (sizeof...(Keeps) > 0)>>{}(
      std::forward<A>(a));
}

}  // namespace weft
