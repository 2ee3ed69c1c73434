#pragma once

#include <weft/cpu/linalg/scaling.hpp>
#include <weft/cpu/simd/sqrt.hpp>

namespace weft::detail::inline WEFT_ISA::linalg {

/// Householder's reflection `I - weight * v * v'`, which turns a vector into `(image, 0, 0, ...)`. The
/// *head* of `v` is 1, and its *tail* is the vector's, times `tail_factor`. The signs are LAPACK's.
template <class T>
struct Reflection {
  Batch<T> image;
  Batch<T> weight;
  Batch<T> tail_factor;

  /// The vector must be scaled, so that its squares are within range.
  WEFT_INLINE Reflection(Batch<T> head, Batch<T> tail_squares) {
    const Batch<T> zero(T{0});
    const auto is_done = tail_squares == zero;
    const Batch<T> length = simd::sqrt(simd::fma(head, head, tail_squares));
    image = simd::select(is_done, head, simd::select(head < zero, length, simd::negate(length)));
    weight = simd::select(is_done, zero, simd::divide(simd::sub(image, head), image));
    tail_factor = simd::select(is_done, zero, simd::divide(Batch<T>(T{1}), simd::sub(head, image)));
  }
};

}  // namespace weft::detail::inline WEFT_ISA::linalg
