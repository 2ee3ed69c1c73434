#pragma once

#include <cstddef>
#include <limits>

#include <weft/core/strided.hpp>
#include <weft/cpu/loops/stream_layout.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Hands contiguous or broadcast rows to the kernel as they are.
class ByRows {
 public:
  ByRows() = default;

  ByRows(StreamLayouts& layouts, Arena& arena) : ports_(arena.take<Port>(layouts.size())) {
    cuts_ = layouts.nest().rank() == 1 && layouts.any(&StreamLayout::folds);
    for (auto port = ports_.begin(); StreamLayout & layout : layouts) {
      if (cuts_) layout.row_step = piece * layout.column_step;
      *port++ = layout.folds() ? Port{nullptr, simd::lanes * layout.size(), Walk::fold, layout.size()}
                               : Port{nullptr, layout.row_step, layout.walk(), layout.size()};
      if (layout.folds() || layout.is_discarded()) layouts.give_buffer(layout);
      if (layout.folds()) most_rows_ = StreamLayouts::buffer_elements / simd::lanes;
    }
  }

  /// How many elements of a lone row one run may reduce.
  Index longest_run() const { return most_rows_ * piece; }

  WEFT_INLINE void run(const StreamLayouts& layouts, std::byte* scratch, std::byte* const* origins,
                       Index rows, Index columns) const {
    if (!cuts_ || columns <= longest_fold) return run_rows(layouts, scratch, origins, 0, rows, columns);
    const Index pieces = columns / piece;
    run_rows(layouts, scratch, origins, 0, pieces, piece);
    if (columns % piece > 0) run_rows(layouts, scratch, origins, pieces, pieces + 1, columns % piece);
  }

 private:
  /// A lone row that folds is cut into rows of this length, since long runs of additions lose digits.
  static constexpr Index piece = longest_fold / 2;

  void run_rows(const StreamLayouts& layouts, std::byte* scratch, std::byte* const* origins, Index row,
                Index end, Index columns) const {
    Port* ports = reinterpret_cast<Port*>(scratch);
    for (Index count = 0; row < end; row += count) {
      count = lesser(most_rows_, end - row);
      for (int i = 0; i < layouts.size(); ++i) {
        const StreamLayout& layout = layouts[i];
        std::byte* first = origins[i] + row * layout.row_step;
        Port& port = ports[i] = ports_[i];
        port.data = layout.buffer == 0 ? first : scratch + layout.buffer;
        layout.aim_fetches(port, count * columns * layout.size());
        if (layout.stream->bypasses_cache &&
            (address_of(first) | layout.row_step) % simd::stream_alignment == 0)
          port.walk = Walk::stream;
      }
      layouts.call_kernel(ports, count, columns);
      for (int i = 0; i < layouts.size(); ++i) {
        if (ports[i].walk != Walk::fold) continue;
        const StreamLayout& layout = layouts[i];
        layout.stream->reducer->fold_rows(origins[i] + row * layout.row_step, layout.row_step != 0,
                                          ports[i].data, count, simd::lanes);
      }
    }
  }

  bool cuts_ = false;
  Items<Port> ports_;                                      // less their addresses
  Index most_rows_ = (std::numeric_limits<Index>::max)();  // that the buffers have a pack for
};

}  // namespace weft::detail::inline WEFT_ISA
