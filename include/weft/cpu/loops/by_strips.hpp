#pragma once

#include <bit>
#include <cstddef>
#include <cstdlib>

#include <weft/cpu/loops/stream_layout.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Sends the kernel down strips of columns, which it takes for rows, so that reductions across rows gather in
/// registers. Strips are a turn wide, and at the right edge a pack wide or less.
class ByStrips {
 public:
  static bool suits(const StreamLayouts& layouts) {
    const int unroll = layouts.nest().code.unroll;
    // Memory is fetched best in order, so long rows go down only while they are in cache.
    const auto is_unfit = [&](const StreamLayout& layout) {
      return layout.folds() || layout.is_strided() || layout.row_step % unroll != 0 ||
             (!layouts.nest().is_in_cache() && std::abs(layout.row_step) > 1024);
    };
    return unroll > 1 && layouts.nest().rank() > 1 && layouts.columns() >= simd::lanes &&
           layouts.any(&StreamLayout::accumulates_down) && !layouts.any(is_unfit);
  }

  explicit ByStrips(StreamLayouts& layouts) {
    for (StreamLayout& layout : layouts) {
      if (layout.accumulates_down() || layout.is_discarded()) layouts.give_buffer(layout);
      const Index row_bytes = std::abs(layout.row_step);
      if (row_bytes > 256) height_ = lesser(height_, row_bytes > 2048 ? 4 : 8);
    }
  }

  WEFT_NOINLINE void run(const StreamLayouts& layouts, std::byte* scratch, std::byte* const* origins,
                         Index rows, Index columns) const {
    Port* ports = reinterpret_cast<Port*>(scratch);
    const int unroll = layouts.nest().code.unroll;
    const int turn_shift = std::countr_zero(static_cast<unsigned>(unroll));
    const Index strips = columns / simd::lanes >> turn_shift;
    const auto aim = [&](Index row, Index column, int packs_shift, Walk gathering) {
      for (int i = 0; i < layouts.size(); ++i) {
        const StreamLayout& layout = layouts[i];
        Port& port = ports[i];
        port.walk = layout.accumulates_down() ? gathering : layout.walk();
        port.data = layout.is_discarded() || port.walk == Walk::fold
                        ? scratch + layout.buffer
                        : origins[i] + row * layout.row_step + column * layout.column_step;
        port.row_step = layout.column_step * (simd::lanes << packs_shift);
        port.pack_step = layout.row_step >> packs_shift;
        port.fetch_drift = 0;
        port.fetch_lines = 0;
        layout.aim_fetches(port);
      }
    };
    for (Index top = 0; top < rows; top += edge_height) {
      const Index count = lesser(edge_height, rows - top);
      if (strips > 0) aim(top, 0, turn_shift, Walk::down);
      for (Index done = 0; strips > 0 && done < count; done += height_) {
        for (int i = 0; done > 0 && i < layouts.size(); ++i) ports[i].data += height_ * layouts[i].row_step;
        layouts.call_kernel(ports, strips, lesser(height_, count - done) * unroll * simd::lanes);
      }
      for (Index column = strips * unroll * simd::lanes; column < columns; column += simd::lanes) {
        const Index width = lesser(simd::lanes, columns - column);
        aim(top, column, 0, Walk::fold);
        layouts.call_kernel(ports, 1, count, static_cast<int>(width));
        for (int i = 0; i < layouts.size(); ++i) {
          if (ports[i].walk == Walk::fold)
            layouts[i].stream->reducer->combine(origins[i] + column * layouts[i].column_step, ports[i].data,
                                                width);
        }
      }
    }
  }

 private:
  static constexpr Index edge_height = 128;

  Index height_ = edge_height;  // fewer of long rows, which prefetchers follow only a few at a time
};

}  // namespace weft::detail::inline WEFT_ISA
