#pragma once

#include <concepts>
#include <optional>

#include <weft/cpu/ops/lines.hpp>
#include <weft/ops/reduce/cumprod.hpp>

// Running products, and the recurrences of their gradients. Elements are taken one after another, so the bits
// are NumPy's. Neighbouring lines are the lanes of a register.
namespace weft::detail::inline WEFT_ISA {

template <class Op>
  requires std::derived_from<Op, ScanningOp<Op>>
struct ArrayKernel<Op> {
  template <class T>
  static void run(const Axes& along, Operands in, const Strided& result) {
    const int axis = along.only(Op::name, result.shape.size());
    const AroundAxis given(result.shape, axis);
    const int place = given.inner < simd::lanes && given.outer > 1 ? 0 : axis;
    const Strided arranged = with_axis_at(result, axis, place);
    const AroundAxis size(arranged.shape, place);
    const Contiguous factors(with_axis_at(in[0], axis, place));
    std::optional<Contiguous> terms;
    if (!is_product) terms.emplace(with_axis_at(in[1], axis, place));
    const DenseResult made(arranged);
    parallel_for(size.outer, 4 * size.length * size.inner, [&](Index outer, Index end) {
      for (; outer < end; ++outer) {
        const Index start = (outer * size.length + (is_backwards ? size.length - 1 : 0)) * size.inner;
        scan(made.as<T>() + start, factors.as<T>() + start,
             (terms ? *terms : factors).template as<T>() + start, size.length, size.inner);
      }
    });
    made.finish();
  }

 private:
  static constexpr bool is_product = std::is_same_v<Op, Cumprod>;
  static constexpr bool is_backwards = std::is_same_v<Op, Recurrence<true>>;

  template <class T>
  WEFT_INLINE static simd::Batch<T> next(simd::Batch<T> last, simd::Batch<T> factor, simd::Batch<T> term) {
    if constexpr (is_product) return simd::mul(last, factor);
    return simd::select(last == simd::Batch<T>(T{0}), term, simd::fma(last, factor, term));
  }

  template <class T>
  static void scan(T* to, const T* factors, const T* terms, Index length, Index columns) {
    using Batch = simd::Batch<T>;
    const Index step = is_backwards ? -columns : columns;
    const Index factor_lag = is_backwards ? step : 0;
    std::copy_n(terms, columns, to);
    if (columns == 1) {
      Batch last(*to);
      for (Index at = step, left = length - 1; left > 0; --left, at += step) {
        last = next(last, Batch(factors[at - factor_lag]), Batch(terms[at]));
        to[at] = simd::as_vector<T>(last)[0];
      }
      return;
    }
    // A few rows at a time, so that memory is read in order and the last row is in a register.
    constexpr Index height = 8;
    for (Index top = 1; top < length; top += height) {
      for (Index column = 0; column < columns; column += simd::lanes) {
        const int count = static_cast<int>(lesser(simd::lanes, columns - column));
        Index at = top * step + column;
        simd::Pack<T> last = simd::load_first(to + at - step, count);
        for (Index left = lesser(height, length - top); left > 0; --left, at += step) {
          const auto factor = simd::load_first(factors + at - factor_lag, count);
          const auto term = simd::load_first(terms + at, count);
          for (int i = 0; i < simd::Pack<T>::parts; ++i)
            last.part[i] = next(last.part[i], factor.part[i], term.part[i]);
          simd::store_first(to + at, last, count);
        }
      }
    }
  }
};

}  // namespace weft::detail::inline WEFT_ISA
