#pragma once

#include <bit>
#include <limits>

#include <weft/core/tensor.hpp>
#include <weft/cpu/simd/simd.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Whether no element is NaN or greater in size than `limit`. It compares bits, which -ffast-math leaves
/// alone.
template <class T>
bool all_within(const T* elements, Index count, T limit = (std::numeric_limits<T>::max)()) {
  using Words = simd::Batch<simd::Bits<T>>;
  const Words most(std::bit_cast<simd::Bits<T>>(limit));
  Words borrows(simd::Bits<T>{0});
  const auto note = [&](const simd::Pack<T>& pack) WEFT_INLINE_LAMBDA {
    for (const auto& part : pack.part) borrows |= most - simd::to_bits(simd::abs(part));
  };
  for (; count >= simd::lanes; count -= simd::lanes, elements += simd::lanes) note(simd::load(elements));
  if (count > 0) note(simd::load_first(elements, static_cast<int>(count)));
  return (simd::fold(borrows, [](Words a, Words b) { return a | b; }) & simd::sign_bit<T>) == 0;
}

WEFT_SHARED inline bool all_finite(const Tensor& tensor) {
  if (tensor.dtype() == DType::float32) return all_within(tensor.data<float>(), tensor.size());
  return tensor.dtype() != DType::float64 || all_within(tensor.data<double>(), tensor.size());
}

}  // namespace weft::detail::inline WEFT_ISA
