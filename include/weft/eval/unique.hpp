#pragma once

#include <weft/eval/selection.hpp>
#include <weft/ops/index/sort.hpp>

// The distinct elements of an array, in rising order. These run at once, since the data decides the size.
namespace weft {

template <class T>
struct UniqueCounts {
  xt::xtensor<T, 1> values;
  xt::xtensor<Index, 1> counts;
};

template <class T>
struct UniqueInverse {
  xt::xtensor<T, 1> values;
  xt::xarray<Index> inverse_indices;  ///< For each element, its place among `values`.
};

template <class T>
struct UniqueAll {
  xt::xtensor<T, 1> values;
  xt::xtensor<Index, 1> indices;  ///< The row-major position where each first occurs.
  xt::xarray<Index> inverse_indices;
  xt::xtensor<Index, 1> counts;
};

namespace detail::inline WEFT_ISA {

/// The runs of equal elements in a sorted vector.
template <class T>
UniqueCounts<T> count_runs(const xt::xtensor<T, 1>& sorted, bool joins_nans) {
  const auto starts_run = [&](std::size_t at) {
    const T before = sorted[at - 1];
    return sorted[at] != before &&
           !(joins_nans && before != before);  // NOLINT(misc-redundant-expression): NaN
  };
  std::size_t runs = sorted.size() > 0 ? 1 : 0;
  for (std::size_t at = 1; at < sorted.size(); ++at) runs += std::size_t{starts_run(at)};
  UniqueCounts<T> found{xt::xtensor<T, 1>::from_shape({runs}), IndexVector<T>({runs}, 0)};
  for (std::size_t at = 0, run = 0; at < sorted.size(); ++at) {
    run += std::size_t{at > 0 && starts_run(at)};
    found.values[run] = sorted[at];
    ++found.counts[run];
  }
  return found;
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// All NaNs count as one value.
template <detail::ArrayOperand X>
auto unique(X&& x) {
  return detail::count_runs(weft::eval(weft::sort(weft::ravel(detail::needed_now(std::forward<X>(x))))), true)
      .values;
}

// In these, each NaN is a value of its own.

template <detail::ArrayOperand X>
auto unique_counts(X&& x) {
  return detail::count_runs(weft::eval(weft::sort(weft::ravel(detail::needed_now(std::forward<X>(x))))),
                            false);
}

template <detail::ArrayOperand X>
auto unique_values(X&& x) {
  return weft::unique_counts(std::forward<X>(x)).values;
}

template <detail::ArrayOperand X>
auto unique_all(X&& x) {
  using T = detail::ElementOf<X>;
  const auto given = weft::eval(detail::needed_now(std::forward<X>(x)));
  const auto order = weft::eval(weft::argsort(weft::ravel(given)));
  auto [values, counts] = detail::count_runs<T>(weft::eval(weft::gather(weft::ravel(given), order)), false);
  UniqueAll<T> found{std::move(values), counts, {}, counts};
  found.inverse_indices.resize(given.shape());
  const Index* next = order.data();
  for (std::size_t run = 0; run < found.counts.size(); ++run) {
    found.indices[run] = *next;
    for (Index left = found.counts[run]; left > 0; --left)
      found.inverse_indices.data()[*next++] = static_cast<Index>(run);
  }
  return found;
}

template <detail::ArrayOperand X>
auto unique_inverse(X&& x) {
  auto found = weft::unique_all(std::forward<X>(x));
  return UniqueInverse<detail::ElementOf<X>>{std::move(found.values), std::move(found.inverse_indices)};
}

}  // namespace WEFT_ISA
}  // namespace weft
