#pragma once

#include <cstddef>

#include <weft/core/strided.hpp>
#include <weft/cpu/loops/staging.hpp>

// A stream of positions has no memory. Its loops move a pointer as for any other stream, but through made-up
// addresses: position i is at `counting_address` plus i integers. A buffer is filled from that pointer alone.
namespace weft::detail::inline WEFT_ISA {

inline constexpr Index counting_address = Index{1} << 20;

inline void count_into(Index* numbers, Index count, Index first, Index step) {
  using Batch = simd::Batch<Index>;
  constexpr Index width = Batch::size;
  static constexpr Index lane_numbers[]{0, 1, 2, 3, 4, 5, 6, 7};
  Index done = 0;
  if (count >= 4 * width) {
    const Batch stride(width * step);
    Batch next = Batch(first) + simd::mul(Batch::load_unaligned(lane_numbers), Batch(step));
    for (; done + 2 * width <= count; done += 2 * width, next += stride + stride) {
      next.store_unaligned(numbers + done);
      (next + stride).store_unaligned(numbers + done + width);
    }
  }
  for (; done < count; ++done) numbers[done] = first + done * step;
}

/// Fills a dense buffer with the positions that a plane of made-up addresses stands for.
WEFT_NOINLINE inline void count_into_buffer(std::byte* buffer, const Plane& from, Index rows, Index columns) {
  constexpr Index size = sizeof(Index);
  auto* numbers = reinterpret_cast<Index*>(buffer);
  const Index first = (address_of(from.data) - counting_address) / size;
  if (from.row_step == columns * from.column_step) columns *= std::exchange(rows, 1);
  for (Index row = 0; row < rows; ++row)
    count_into(numbers + row * columns, columns, first + row * from.row_step / size, from.column_step / size);
}

}  // namespace weft::detail::inline WEFT_ISA
