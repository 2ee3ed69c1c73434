#pragma once

#include <weft/ops/index/take.hpp>

// Sorting, and searching what is sorted. NaN counts as greater than any number.
namespace weft {

struct SortOptions {
  bool descending{};
};

/// Whether `searchsorted` gives the place before the elements that equal a value, or the place after them.
enum class Side : std::uint8_t { left, right };

constexpr std::string_view name_of(Side side) { return side == Side::left ? "left" : "right"; }

namespace detail {

struct Ordering : Axes {
  bool descending = false;

  static constexpr void fields(auto& self, auto&& field) {
    Axes::fields(self, field);
    field("descending", self.descending);
  }
};

template <class Along>
struct Ascending {
  using Attributes = Ordering;
  static constexpr Ordering value() { return {Along::value()}; }
};

template <class Along, class... Options>
constexpr auto ordering([[maybe_unused]] const Along& along, const Options&... options) {
  if constexpr (std::is_empty_v<Along> && sizeof...(Options) == 0) {
    return Ascending<Along>{};
  } else {
    return Given<Ordering>{{along.value(), options.descending...}};
  }
}

template <class Op>
struct SortingOp : ArrayOp {
  using Attributes = Ordering;
  static constexpr int shape_like = 0;
  static constexpr DType operand_type(DType given) { return size_of(given) < 4 ? DType::int32 : given; }

  static constexpr Shape shape(const Ordering& order, Shapes in) {
    if (in[0][order.only(Op::name, in[0].size())] > (std::numeric_limits<std::int32_t>::max)())
      fail<ShapeError>(Op::name, ": sorts lines of under 2^31 elements, unlike those of shape ", in[0]);
    return in[0];
  }
};

struct ArgSort : SortingOp<ArgSort> {
  static constexpr std::string_view name = "ArgSort";
  static constexpr DType result_type(DType /*operand*/) { return DType::int64; }
};

struct Sort : SortingOp<Sort> {
  static constexpr std::string_view name = "Sort";
  static constexpr Flow flow = Flow::routes;

  static constexpr auto gradient(Recorded<Ordering> order, auto g, auto /*y*/, auto x) {
    return apply_with<AddBack<TakeAlong>>(axes_of(x, order), g, apply_with<ArgSort>(order, x), x);
  }
};

struct SortInOwnType {
  constexpr auto operator()(auto x, auto order) const { return typed_like(x, apply_with<Sort>(order, x)); }
};

struct SearchSorted : ArrayOp {
  static constexpr std::string_view name = "SearchSorted";
  static constexpr int arity = 2;
  static constexpr int shape_like = 1;
  static constexpr DType operand_type(DType given) { return size_of(given) < 4 ? DType::int32 : given; }
  static constexpr DType result_type(DType /*operand*/) { return DType::int64; }

  struct Attributes {
    Side side = Side::left;
    static constexpr void fields(auto& self, auto&& field) { field("side", self.side); }
  };

  template <Side Which>
  struct On {
    using Attributes = SearchSorted::Attributes;
    static constexpr Attributes value() { return {Which}; }
  };

  static constexpr Shape shape(const Attributes& /*side*/, Shapes in) {
    if (in[0].size() != 1) fail<ShapeError>(name, ": searches a vector, not shape ", in[0]);
    return in[1];
  }
};

template <Side Which>
constexpr auto place_among(auto sorted, auto values) {
  return apply_with<SearchSorted>(SearchSorted::On<Which>{}, sorted, values);
}

struct IsIn {
  constexpr auto operator()(auto x, auto given) const {
    const auto sorted = SortInOwnType{}(weft::ravel(given), ordering(axis<0>));
    const auto first = place_among<Side::left>(sorted, x);
    return first != place_among<Side::right>(sorted, x) && !isnan(x);
  }
};

}  // namespace detail

template <detail::ArrayOperand X, detail::AxesArgument Axes = detail::StaticAxes<-1>>
WEFT_INLINE constexpr auto sort(X&& x, const Axes& along = {}) {
  return detail::Composite<"sort", detail::SortInOwnType>{}(std::forward<X>(x), detail::ordering(along));
}

template <detail::ArrayOperand X, detail::AxesArgument Axes>
WEFT_INLINE constexpr auto sort(X&& x, const Axes& along, const SortOptions& options) {
  return detail::Composite<"sort", detail::SortInOwnType>{}(std::forward<X>(x),
                                                            detail::ordering(along, options));
}

template <detail::ArrayOperand X>
WEFT_INLINE constexpr auto sort(X&& x, const SortOptions& options) {
  return weft::sort(std::forward<X>(x), axis<-1>, options);
}

/// The int64 positions that would sort an axis. Equal elements keep their order.
template <detail::ArrayOperand X, detail::AxesArgument Axes = detail::StaticAxes<-1>>
WEFT_INLINE constexpr auto argsort(X&& x, const Axes& along = {}) {
  return detail::apply_with<detail::ArgSort>(detail::ordering(along), std::forward<X>(x));
}

template <detail::ArrayOperand X, detail::AxesArgument Axes>
WEFT_INLINE constexpr auto argsort(X&& x, const Axes& along, const SortOptions& options) {
  return detail::apply_with<detail::ArgSort>(detail::ordering(along, options), std::forward<X>(x));
}

template <detail::ArrayOperand X>
WEFT_INLINE constexpr auto argsort(X&& x, const SortOptions& options) {
  return weft::argsort(std::forward<X>(x), axis<-1>, options);
}

/// The int64 position at which each value would go into a vector that rises.
template <detail::ArrayOperand Sorted, detail::Operand Values>
WEFT_INLINE constexpr auto searchsorted(Sorted&& sorted, Values&& values, Side side = Side::left) {
  return detail::apply_with<detail::SearchSorted>(detail::Given<detail::SearchSorted::Attributes>{{side}},
                                                  std::forward<Sorted>(sorted), std::forward<Values>(values));
}

/// Whether each element of `x` equals one of `given`.
template <detail::Operand X, detail::ArrayOperand Given>
WEFT_INLINE constexpr auto isin(X&& x, Given&& given) {
  return detail::Composite<"isin", detail::IsIn>{}(std::forward<X>(x), std::forward<Given>(given));
}

}  // namespace weft
