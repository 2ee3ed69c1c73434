// What memory allows: loops that only move bytes, with stores that bypass the cache where the target has
// them.

#include <xsimd/xsimd.hpp>

#include "kernels.hpp"

namespace bench {
namespace {

using Batch = xsimd::batch<Real>;

void stream(Real* to, Batch values) {
#if defined(__AVX512F__)
  _mm512_stream_ps(reinterpret_cast<float*>(to), xsimd::bitwise_cast<float>(values));
#elif defined(__AVX__)
  _mm256_stream_ps(reinterpret_cast<float*>(to), xsimd::bitwise_cast<float>(values));
#else
  values.store_aligned(to);
#endif
}

template <bool Writes>
void move(Real* out, Index count, const auto*... from) {
  Batch all(0);
  for (Index i = 0; i < count; i += Index{Batch::size}) {
    const Batch values = (Batch::load_aligned(from + i) | ...);
    if constexpr (Writes) {
      stream(out + i, values);
    } else {
      all |= values;
    }
  }
  if constexpr (!Writes) all.store_aligned(out);
}

}  // namespace

void move_bytes(const Operands& o, int reads, bool writes) {
  const auto from = [&](const auto*... arrays) {
    writes ? move<true>(o.out, o.rows * o.columns, arrays...)
           : move<false>(o.out, o.rows * o.columns, arrays...);
  };
  if (reads == 1) from(o.a);
  if (reads == 2) from(o.a, o.b);
  if (reads == 4) from(o.a, o.b, o.c, o.d);
}

}  // namespace bench
