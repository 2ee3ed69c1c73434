#pragma once

#include <weft/core/tensor.hpp>

#ifdef __linux__
#include <sys/mman.h>
#endif

// Advice to the system about large blocks of memory. Only Linux gets any.
namespace weft::detail {

#ifdef __linux__
inline constexpr bool can_release_pages = true;
#else
inline constexpr bool can_release_pages = false;
#endif

/// Gives back the memory of a range's whole pages. Their addresses stay valid, and their contents are lost.
inline void release_pages([[maybe_unused]] std::byte* first, [[maybe_unused]] Index bytes) {
#ifdef __linux__
  // Each size that pages may have, since a wrong one is refused.
  for (const Index page : {Index{4} << 10, Index{64} << 10}) {
    const Index skipped = -address_of(first) & (page - 1), whole = (bytes - skipped) / page * page;
    if (whole <= 0 || madvise(first + skipped, static_cast<std::size_t>(whole), MADV_DONTNEED) == 0) return;
  }
#endif
}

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
