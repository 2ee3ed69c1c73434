#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include <weft/cpu/ops/array_kernel.hpp>

// The indices of an op that picks or scatters, which come as int32 or as int64.
namespace weft::detail::inline WEFT_ISA {

/// The extent that indices pick from, and the words for one that is outside it.
struct IndexBound {
  std::string_view op;
  const char* noun;
  Index extent;

  template <class I>
  WEFT_NOINLINE void check(const I* indices, Index count) const {
    using Batch = simd::Batch<std::make_unsigned_t<I>>;
    constexpr Index width = Batch::size;
    const Index last = lesser(extent - 1, (std::numeric_limits<I>::max)());
    const Batch greatest(static_cast<std::make_unsigned_t<I>>(last));
    Batch signs(0U);  // of each index, and of what is left above it
    for (Index at = 0; at + width <= count; at += width) {
      const Batch each =
          simd::reinterpret<std::make_unsigned_t<I>>(simd::Batch<I>::load_unaligned(indices + at));
      signs |= each | (greatest - each);
    }
    const bool any_outside = any(simd::reinterpret<I>(signs) < simd::Batch<I>(0));
    for (Index at = any_outside ? 0 : count / width * width; at < count; ++at) {
      checked(indices[at]);
    }
  }

  WEFT_INLINE Index checked(Index index) const {
    if (static_cast<std::uint64_t>(index) >= static_cast<std::uint64_t>(extent)) [[unlikely]]
      refuse(op, noun, index, extent);
    return index;
  }

 private:
  [[noreturn, gnu::cold]] WEFT_NOINLINE static void refuse(std::string_view op, const char* noun, Index index,
                                                           Index extent) {
    fail<ValueError>(op, ": ", noun, ' ', index, " is out of range [0, ", extent, ')');
  }
};

/// Calls `visit(first index)`, with the indices in row-major order.
template <class Visit>
void visit_indices(const Strided& given, Visit visit) {
  const Contiguous dense(given);
  given.dtype == DType::int32 ? visit(dense.as<std::int32_t>()) : visit(dense.as<Index>());
}

}  // namespace weft::detail::inline WEFT_ISA
