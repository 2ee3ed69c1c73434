#pragma once

#include <weft/cpu/simd/simd.hpp>
#include <weft/plan/plan.hpp>

// The arithmetic that lowering introduces.
namespace weft::detail::inline WEFT_ISA {

/// `1 / divisor`, or NaN where `quotient` cannot rely on it.
template <class T>
WEFT_INLINE simd::Batch<T> guarded_reciprocal(simd::Batch<T> divisor) {
  using Batch = simd::Batch<T>;
  const auto usable = (divisor > Batch(T(0x1p-100))) & (divisor < Batch(T(0x1p100)));
  return simd::select(usable, simd::divide(Batch(T(1)), divisor), simd::not_a_number<T>());
}

/// Division in three quick instructions, for several packs. Correcting the product by its exact remainder
/// rounds as division does (Markstein's method). Whatever that cannot handle comes out as NaN, and is really
/// divided.
template <class T, int Packs>
WEFT_INLINE void compute_quotients(void* result, const void* dividends, const void* divisors,
                                   const void* reciprocals, const void* /*fourth*/) {
  using Pack = simd::Pack<T>;
  constexpr int count = Packs * Pack::parts;
  const auto nth = [](const void* packs, int i) WEFT_INLINE_LAMBDA {
    return static_cast<const Pack*>(packs)[i / Pack::parts].part[i % Pack::parts];
  };
  simd::Batch<T> quotients[std::size_t{count}];
#pragma GCC unroll 4
  for (int i = 0; i < count; ++i) {
    const auto estimate = simd::mul(nth(dividends, i), nth(reciprocals, i));
    quotients[i] =
        simd::fnma(simd::fms(estimate, nth(divisors, i), nth(dividends, i)), nth(reciprocals, i), estimate);
  }
  auto failed = simd::either_is_nan(quotients[0], quotients[count - 1]);
  if constexpr (count == 4) failed = failed | simd::either_is_nan(quotients[1], quotients[2]);
  if (any(failed)) [[unlikely]] {
#pragma GCC unroll 4
    for (int i = 0; i < count; ++i) {
      quotients[i] =
          simd::select(simd::is_nan(quotients[i]),
                       simd::divide(simd::opaque(nth(dividends, i)), nth(divisors, i)), quotients[i]);
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < count; ++i)
    static_cast<Pack*>(result)[i / Pack::parts].part[i % Pack::parts] = quotients[i];
}

template <Form F, class T>
WEFT_INLINE simd::Batch<T> compute_batch(simd::Batch<T> a, simd::Batch<T> b, simd::Batch<T> c) {
  if constexpr (F == Form::fma) return simd::fma(a, b, c);
  if constexpr (F == Form::fms) return simd::fms(a, b, c);
  if constexpr (F == Form::fnma) return simd::fnma(a, b, c);
  if constexpr (F == Form::reciprocal) return guarded_reciprocal(a);
  if constexpr (F == Form::add) return simd::add(a, b);
  if constexpr (F == Form::subtract) return simd::sub(a, b);
  if constexpr (F == Form::multiply) return simd::mul(a, b);
  if constexpr (F == Form::divide) return simd::divide(a, b);
}

template <Form F, class T>
WEFT_INLINE void compute_form(void* result, const void* first, const void* second, const void* third,
                              const void* /*fourth*/) {
  using Pack = simd::Pack<T>;
  Pack& to = *static_cast<Pack*>(result);
  const Pack& a = *static_cast<const Pack*>(first);
  if constexpr (F == Form::copy) {
    to = a;
  } else {
    const Pack& b = *static_cast<const Pack*>(second);
    const Pack& c = *static_cast<const Pack*>(F >= Form::add ? second : third);
    to.part[0] = compute_batch<F>(a.part[0], b.part[0], c.part[0]);
    if constexpr (Pack::parts == 2) to.part[1] = compute_batch<F>(a.part[1], b.part[1], c.part[1]);
  }
}

}  // namespace weft::detail::inline WEFT_ISA
