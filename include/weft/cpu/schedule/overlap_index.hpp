#pragma once

#include <algorithm>

#include <weft/core/arena.hpp>
#include <weft/core/strided.hpp>

namespace weft::detail {

/// Finds which of many ranges overlap another, without looking at each.
class OverlapIndex {
 public:
  OverlapIndex(int room, Arena& arena)
      : entries_(arena.reserve<Entry>(room)), found_(arena.reserve<int>(room)) {}

  WEFT_SHARED void add(ByteRange range, int item) {
    entries_.push({range, range.end, item});
    std::push_heap(entries_.begin(), entries_.end());
  }

  /// After the last `add`. A heap sort compiles much faster than `std::sort`.
  WEFT_SHARED void finish() {
    std::sort_heap(entries_.begin(), entries_.end());
    for (int at = 1; at < entries_.size(); ++at)
      entries_[at].reach = (std::max)(entries_[at].reach, entries_[at - 1].reach);
  }

  /// Valid until the next call.
  WEFT_SHARED Items<int> overlapping(ByteRange range) {
    found_.count = 0;
    const auto ends_before = [&](const Entry& entry) { return entry.reach <= range.begin; };
    for (const Entry* entry = std::partition_point(entries_.begin(), entries_.end(), ends_before);
         entry != entries_.end() && entry->range.begin < range.end; ++entry) {
      if (entry->range.overlaps(range)) found_.push(entry->item);
    }
    return found_;
  }

 private:
  struct Entry {
    ByteRange range;
    Index reach;  // the greatest end of this range and of those before it
    int item;

    bool operator<(const Entry& other) const { return range.begin < other.range.begin; }
  };

  Items<Entry> entries_;
  Items<int> found_;
};

}  // namespace weft::detail
