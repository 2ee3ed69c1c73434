#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include <weft/core/arena.hpp>
#include <weft/cpu/loops/nest.hpp>
#include <weft/cpu/loops/staging.hpp>
#include <weft/cpu/prefetch.hpp>

namespace weft::detail::inline WEFT_ISA {

/// One stream's way through a nest's two innermost loops.
struct StreamLayout {
  const Stream* stream;
  Index row_step;
  Index column_step;
  bool is_fetched;   // ahead of its loads
  Index buffer = 0;  // in the scratch memory, if it has one

  Index size() const { return stream->element_size; }
  bool reduces() const { return stream->access == Access::reduce; }
  bool counts() const { return stream->counts; }
  bool folds() const { return reduces() && column_step == 0; }
  bool accumulates_down() const { return reduces() && row_step == 0; }
  bool is_discarded() const { return stream->access == Access::discard; }
  bool is_strided() const {
    return column_step != size() && (column_step != 0 || stream->access == Access::store);
  }
  Walk walk() const { return reduces() ? Walk::accumulate : column_step == 0 ? Walk::stay : Walk::along; }

  /// Tells a kernel what to prefetch in a call that reads so many bytes. A share of the next as many is gone
  /// through more slowly than these are. With no count, it prefetches at the usual distance.
  void aim_fetches(Port& port, Index bytes = 0) const {
    constexpr Index usual_elements = 4096, largest_block = Index{128} << 10;
    if (!is_fetched) return;
    const FetchShare share = bytes > 0 && bytes <= largest_block ? stream->fetches : FetchShare{};
    const Index distance =
        share.size == share.whole ? usual_elements * size() : bytes + bytes * share.first / share.whole;
    port.fetch_lines = static_cast<std::int16_t>(distance / cache_line);
    port.fetch_drift = static_cast<std::int8_t>(port.pack_step * (share.size - share.whole) / share.whole);
  }
};

/// A nest's layouts, and the scratch memory that a run takes: a port and a pointer for each, then their
/// buffers.
class StreamLayouts : public Items<StreamLayout> {
 public:
  static constexpr Index buffer_elements = 1024;

  StreamLayouts() = default;

  StreamLayouts(const Nest& nest, Arena& arena)
      : Items(arena.take<StreamLayout>(nest.streams.size())),
        nest_(&nest),
        scratch_bytes_(round_up(nest.streams.size() * Index{sizeof(Port) + sizeof(std::byte*)}, alignment)) {
    const int inner = nest.rank() - 1;
    const bool fetches = nest.code.fetches_ahead && !nest.is_in_cache();
    for (auto layout = begin(); const Stream& stream : nest.streams) {
      const bool moves_on = stream.stride[0] != 0 && stream.stride[inner] != 0;
      *layout++ = {&stream, inner > 0 ? stream.stride[inner - 1] : 0, stream.stride[inner],
                   fetches && moves_on && stream.access == Access::read && stream.fetches.size > 0};
    }
  }

  const Nest& nest() const { return *nest_; }
  Index columns() const { return nest_->extent.back(); }
  Index scratch_bytes() const { return scratch_bytes_; }

  bool any(auto test) const {
    for (const StreamLayout& layout : *this) {
      if (std::invoke(test, layout)) return true;
    }
    return false;
  }

  void give_buffer(StreamLayout& layout) {
    layout.buffer = scratch_bytes_;
    scratch_bytes_ += buffer_elements * layout.size() + buffer_slack;
  }

  void call_kernel(const Port* ports, Index rows, Index columns, int width = 0) const {
    nest_->code.kernel(nest_->code.context, ports, rows, columns, width);
  }

 private:
  const Nest* nest_ = nullptr;
  Index scratch_bytes_ = 0;
};

}  // namespace weft::detail::inline WEFT_ISA
