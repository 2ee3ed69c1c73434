#pragma once

#include <algorithm>
#include <span>
#include <utility>

#include <weft/core/tensor.hpp>

namespace weft::detail {

/// The one block in which all of a Session's preparations have their results, since only the last run's
/// count.
class ResultMemory {
 public:
  std::byte* data() const { return block_.get(); }

  /// Whether it has room for so many bytes, and not far more.
  bool suits(Index bytes) const { return block_ && bytes <= size_ && size_ <= 4 * bytes + negligible; }

  /// Takes a block with some room to grow, as a decoder's cache does at each run. Returns the old one if a
  /// feed lies in it, and otherwise frees that first.
  AlignedBytes replace(Index bytes, std::span<const Strided> feeds) {
    const ByteRange held{address_of(data()), address_of(data()) + size_};
    AlignedBytes old = std::exchange(block_, nullptr);
    if (std::ranges::none_of(feeds, [&](const Strided& feed) { return addresses(feed).overlaps(held); }))
      old.reset();
    size_ = bytes + bytes / 4;
    block_ = allocate_aligned(static_cast<std::size_t>(size_));
    return old;
  }

 private:
  static constexpr Index negligible = Index{1} << 16;

  AlignedBytes block_;
  Index size_ = 0;
};

}  // namespace weft::detail
