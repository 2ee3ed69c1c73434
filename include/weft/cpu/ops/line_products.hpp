#pragma once

#include <algorithm>
#include <limits>
#include <type_traits>

#include <weft/core/dims.hpp>
#include <weft/cpu/parallel.hpp>
#include <weft/cpu/simd/simd.hpp>

// The products of the rows or the columns of a matrix.
namespace weft::detail::inline WEFT_ISA {

/// A product of floats in each lane, which cannot overflow or vanish on the way.
template <class T>
struct WideProduct {
  using Batch = simd::Batch<T>;

  Batch mantissa{T{1}};
  Batch exponent{T{0}};
  // Factors that are counted and not multiplied in. A NaN counts as both.
  Batch zeros{T{0}};
  Batch infinities{T{0}};

  WEFT_INLINE static WideProduct of(Batch x) {
    const Batch size = simd::abs(x), one(T{1}), zero(T{0});
    const auto is_nonzero = size > zero;
    const auto is_finite = size <= Batch((std::numeric_limits<T>::max)());
    const simd::Decomposed<T> parts = simd::decompose(simd::select(is_nonzero & is_finite, size, one));
    return {simd::times_sign(parts.mantissa, x), parts.exponent, simd::select(is_nonzero, zero, one),
            simd::select(is_finite, zero, one)};
  }

  /// Moderate factors, as most are, can be multiplied before they are taken apart.
  WEFT_INLINE static WideProduct of(Batch a, Batch b, Batch c, Batch d) {
    using simd::abs, simd::at_least, simd::at_most;
    const Batch least = at_most(at_most(abs(a), abs(b)), at_most(abs(c), abs(d)));
    const Batch greatest = at_least(at_least(abs(a), abs(b)), at_least(abs(c), abs(d)));
    if (all((least > Batch(T{0x1p-30})) & (greatest < Batch(T{0x1p30})))) [[likely]]
      return of(simd::mul(simd::mul(a, b), simd::mul(c, d)));
    return of(a).times(of(b)).times(of(c).times(of(d)));
  }

  WEFT_INLINE WideProduct times(const WideProduct& other) const {
    return {simd::mul(mantissa, other.mantissa), exponent + other.exponent, zeros + other.zeros,
            infinities + other.infinities};
  }

  WEFT_INLINE WideProduct without(const WideProduct& factor) const {
    return {simd::divide(mantissa, factor.mantissa), exponent - factor.exponent, zeros - factor.zeros,
            infinities - factor.infinities};
  }

  /// With the mantissa near 1 again.
  WEFT_INLINE WideProduct normalised() const {
    const simd::Decomposed<T> parts = simd::decompose(simd::abs(mantissa));
    return {simd::times_sign(parts.mantissa, mantissa), exponent + parts.exponent, zeros, infinities};
  }

  /// The product of all lanes, in each.
  WEFT_INLINE WideProduct across_lanes() const {
    const auto total = [](Batch x) { return Batch(simd::fold(x, [](Batch a, Batch b) { return a + b; })); };
    return {Batch(simd::fold(mantissa, [](Batch a, Batch b) { return simd::mul(a, b); })), total(exponent),
            total(zeros), total(infinities)};
  }

  /// The mantissa must be near 1.
  WEFT_INLINE Batch value() const {
    const Batch one(T{1}), zero(T{0}), reach(T{2 * simd::exponent_bias<T> - 4});
    const Batch whole =
        simd::select(zeros + infinities > zero, zero, simd::at_most(simd::at_least(exponent, -reach), reach));
    const Batch half = simd::round(whole * Batch(T{0.5}));
    const auto power_of_two = [](Batch n) {
      return simd::from_exponent<T>(
          simd::to_bits(simd::add(n, simd::number<T>(simd::integer_shifter<T> + simd::exponent_bias<T>))));
    };
    const Batch counted = simd::mul(simd::select(zeros > zero, zero, one),
                                    simd::select(infinities > zero, simd::positive_infinity<T>(), one));
    return simd::mul(simd::mul(simd::mul(mantissa, counted), power_of_two(half)), power_of_two(whole - half));
  }
};

/// The same for integers, which wrap.
template <class T>
struct WrappingProduct {
  using Batch = simd::Batch<T>;

  Batch product{T{1}};

  WEFT_INLINE static WrappingProduct of(Batch x) { return {x}; }
  WEFT_INLINE static WrappingProduct of(Batch a, Batch b, Batch c, Batch d) {
    return {simd::mul(simd::mul(a, b), simd::mul(c, d))};
  }
  WEFT_INLINE WrappingProduct times(const WrappingProduct& other) const {
    return {simd::mul(product, other.product)};
  }
  WEFT_INLINE WrappingProduct normalised() const { return *this; }
  WEFT_INLINE WrappingProduct across_lanes() const {
    return {Batch(simd::fold(product, [](Batch a, Batch b) { return simd::mul(a, b); }))};
  }
  WEFT_INLINE Batch value() const { return product; }
};

/// Multiplies the lines of a dense matrix. The result holds each line's product or, with `Others`, the
/// product of each element's fellows.
template <class T, bool Others>
class LineProducts {
 public:
  static constexpr Index width = simd::Batch<T>::size;

  static void of_rows(T* to, const T* from, Index rows, Index length) {
    parallel_for(rows, 4 * length, [&](Index row, Index end) {
      for (; row < end; ++row) multiply_row(to + row * (Others ? length : 1), from + row * length, length);
    });
  }

  static void of_columns(T* to, const T* from, Index columns, Index length) {
    parallel_for(ceil_div(columns, width), 4 * width * length, [&](Index begin, Index end) {
      for (Index first = begin * width; first < end * width; first += width)
        multiply_columns(to + first, from + first, lesser(width, columns - first), columns, length);
    });
  }

 private:
  using Batch = simd::Batch<T>;
  using Running = std::conditional_t<std::is_floating_point_v<T>, WideProduct<T>, WrappingProduct<T>>;

  static constexpr Index run = 64;  // factors that a mantissa has room for

  /// Lanes from `count` on hold 1.
  WEFT_INLINE static Running load(const T* from, Index count) {
    if (count >= width) return Running::of(Batch::load_unaligned(from));
    T staged[width];
    std::fill(std::copy_n(from, count, staged), staged + width, T{1});
    return Running::of(Batch::load_unaligned(staged));
  }

  WEFT_INLINE static void store(T* to, const Running& product, Index count) {
    if (count >= width) return product.value().store_unaligned(to);
    T staged[width];
    product.value().store_unaligned(staged);
    std::copy_n(staged, count, to);
  }

  /// Of at most `run` whole batches, `step` apart.
  static Running multiply_batches(const T* from, Index step, Index count) {
    const auto at = [&](Index i) WEFT_INLINE_LAMBDA { return Batch::load_unaligned(from + i * step); };
    Running product;
    Index i = 0;
    for (; i + 4 <= count; i += 4)
      product = product.times(Running::of(at(i), at(i + 1), at(i + 2), at(i + 3)));
    for (; i < count; ++i) product = product.times(Running::of(at(i)));
    return product;
  }

  static void multiply_row(T* to, const T* from, Index length) {
    Running total;
    for (Index first = 0; first < length; first += run * width) {
      const Index count = lesser(run * width, length - first);
      Running part = multiply_batches(from + first, width, count / width);
      if (const Index left = count % width; left > 0) part = part.times(load(from + length - left, left));
      total = total.times(part.normalised().across_lanes()).normalised();
    }
    if constexpr (Others) {
      for (Index at = 0; at < length; at += width)
        store(to + at, total.without(load(from + at, length - at)), length - at);
    } else {
      store(to, total, 1);
    }
  }

  static void multiply_columns(T* to, const T* from, Index count, Index step, Index length) {
    Running total;
    for (Index first = 0; first < length; first += run) {
      const Index end = lesser(first + run, length);
      if (count == width) total = total.times(multiply_batches(from + first * step, step, end - first));
      for (Index row = first; count < width && row < end; ++row)
        total = total.times(load(from + row * step, count));
      total = total.normalised();
    }
    if constexpr (Others) {
      for (Index row = 0; row < length; ++row)
        store(to + row * step, total.without(load(from + row * step, count)), count);
    } else {
      store(to, total, count);
    }
  }
};

}  // namespace weft::detail::inline WEFT_ISA
