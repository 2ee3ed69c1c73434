#pragma once

#include <algorithm>
#include <limits>
#include <utility>

#include <weft/core/arena.hpp>
#include <weft/core/strided.hpp>

namespace weft::detail {

/// Hands out offsets into one block of memory, always the lowest that is free, and takes them back.
class OffsetAllocator {
 public:
  OffsetAllocator(int most_ranges, Arena& arena) : gaps_(arena.reserve<ByteRange>(most_ranges + 1)) {
    gaps_.push({0, (std::numeric_limits<Index>::max)()});
  }

  /// How large the block must be.
  Index bytes() const { return bytes_; }

  Index take(Index size) {
    size = round_up(size, alignment);
    ByteRange* gap = gaps_.end() - 1;
    while (gap != gaps_.begin() && gap->end - gap->begin < size) --gap;
    const Index offset = std::exchange(gap->begin, gap->begin + size);
    bytes_ = greater(bytes_, gap->begin);
    if (gap->begin == gap->end) erase(gap);
    return offset;
  }

  void release(Index offset, Index size) {
    const ByteRange freed{offset, offset + round_up(size, alignment)};
    ByteRange* below = std::partition_point(gaps_.begin(), gaps_.end(),
                                            [&](const ByteRange& gap) { return gap.begin >= freed.end; });
    ByteRange& above = below[-1];
    const bool joins_below = below != gaps_.end() && below->end == freed.begin;
    if (above.begin == freed.end) {
      above.begin = joins_below ? below->begin : freed.begin;
      if (joins_below) erase(below);
    } else if (joins_below) {
      below->end = freed.end;
    } else {
      std::copy_backward(below, gaps_.end(), gaps_.end() + 1);
      ++gaps_.count;
      *below = freed;
    }
  }

 private:
  void erase(ByteRange* gap) {
    std::copy(gap + 1, gaps_.end(), gap);
    --gaps_.count;
  }

  Items<ByteRange> gaps_;  // the highest, which has no end, comes first
  Index bytes_ = 0;
};

}  // namespace weft::detail
