#pragma once

#include <weft/core/tensor.hpp>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace weft::detail {

/// For memory that is written once and then read from end to end, again and again. Small pages would end the
/// processor's prefetching, and miss in its table of addresses, every 4 kB.
inline AlignedBytes allocate_in_huge_pages(Index bytes) {
  AlignedBytes block = allocate_aligned(static_cast<std::size_t>(bytes));
#ifdef MADV_HUGEPAGE
  constexpr Index page = Index{2} << 20;
  const Index skipped = -address_of(block.get()) & (page - 1);
  if (const Index whole = (bytes - skipped) / page * page; whole > 0)
    madvise(block.get() + skipped, static_cast<std::size_t>(whole), MADV_HUGEPAGE);
#endif
  return block;
}

}  // namespace weft::detail
