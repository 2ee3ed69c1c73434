#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <utility>

#include <weft/cpu/loops/counting.hpp>
#include <weft/cpu/loops/stream_layout.hpp>

namespace weft::detail::inline WEFT_ISA {

inline void combine_into_first_row(const Stream& stream, std::byte* buffer, Index rows, Index columns) {
  for (; rows > 1; rows -= rows / 2)
    stream.reducer->combine(buffer, buffer + (rows - rows / 2) * columns * stream.element_size,
                            rows / 2 * columns);
}

/// Combines each row of a dense buffer into a result of its own. A few columns go faster one by one.
inline void fold_each_row(const Stream& stream, std::byte* results, std::byte* buffer, Index rows,
                          Index columns) {
  const Index size = stream.element_size;
  if (columns > (simd::lanes > 8 ? 4 : 3))
    return stream.reducer->fold_rows(results, 1, buffer, rows, columns);
  alignas(alignment) std::byte gathered[StreamLayouts::buffer_elements * sizeof(double)];
  for (Index column = 0; column < columns; ++column) {
    gather_into_buffer(gathered, {buffer + column * size, size, columns * size}, 1, rows, size);
    stream.reducer->combine(results, gathered, rows);
  }
}

/// Stores or reduces a dense buffer into its place.
inline void drain_buffer(const Stream& stream, std::byte* buffer, const Plane& plane, Index rows,
                         Index columns) {
  const Index row_bytes = columns * stream.element_size;
  if (stream.access == Access::store) {
    copy_plane(plane, {buffer, row_bytes, stream.element_size}, rows, columns, stream.element_size);
  } else if (stream.access == Access::reduce && plane.column_step == 0) {
    plane.row_step == 0 ? stream.reducer->fold_rows(plane.data, 0, buffer, rows, columns)
                        : fold_each_row(stream, plane.data, buffer, rows, columns);
  } else if (stream.access == Access::reduce) {
    if (plane.row_step == 0) combine_into_first_row(stream, buffer, std::exchange(rows, 1), columns);
    for (Index i = 0; i < rows; ++i)
      stream.reducer->combine(plane.at(i, 0).data, buffer + i * row_bytes, columns);
  }
}

/// Takes narrow or strided rows through dense buffers, which the kernel sees as one long row.
class ByStaging {
 public:
  /// Short rows can lose more to their starts and part-filled packs than gathering them costs.
  static bool suits(const StreamLayouts& layouts) {
    const Nest& nest = layouts.nest();
    const Index columns = layouts.columns();
    if (layouts.any(&StreamLayout::is_strided)) return true;
    if (nest.rank() == 1) return false;
    if (columns < simd::lanes) return true;
    if (nest.code.wants_long_rows) return columns < StreamLayouts::buffer_elements / 4;
    const auto has_gaps = [&](const StreamLayout& layout) {
      return layout.column_step != 0 && layout.row_step != 0 &&
             layout.row_step != layout.column_step * columns;
    };
    if (layouts.any(has_gaps)) return false;
    return nest.cost > 16 ? columns < 4 * simd::lanes : columns < 32 && !layouts.any(&StreamLayout::reduces);
  }

  explicit ByStaging(StreamLayouts& layouts) {
    const auto runs_across = [](const StreamLayout& layout) {
      return layout.is_strided() && std::abs(layout.row_step) < std::abs(layout.column_step);
    };
    const bool transposes = layouts.nest().rank() > 1 && layouts.any(runs_across);
    buffer_columns_ = lesser(layouts.columns(), transposes ? 64 : StreamLayouts::buffer_elements);
    buffer_rows_ = StreamLayouts::buffer_elements / buffer_columns_;
    if (buffer_rows_ > simd::lanes) buffer_rows_ -= buffer_rows_ % simd::lanes;
    for (StreamLayout& layout : layouts) layouts.give_buffer(layout);
  }

  WEFT_NOINLINE void run(const StreamLayouts& layouts, std::byte* scratch, std::byte* const* origins,
                         Index rows, Index columns) const {
    Port* ports = reinterpret_cast<Port*>(scratch);
    auto* gathered_from = reinterpret_cast<const std::byte**>(ports + layouts.size());
    std::fill_n(gathered_from, layouts.size(), nullptr);
    for (Index row = 0; row < rows; row += buffer_rows_) {
      for (Index column = 0; column < columns; column += buffer_columns_) {
        const Index height = lesser(buffer_rows_, rows - row);
        const Index width = lesser(buffer_columns_, columns - column);
        const auto plane_of = [&](int i) {
          return Plane{origins[i], layouts[i].row_step, layouts[i].column_step}.at(row, column);
        };
        for (int i = 0; i < layouts.size(); ++i)
          ports[i] = open_buffer(layouts[i], scratch + layouts[i].buffer, plane_of(i), height, width,
                                 gathered_from[i]);
        layouts.call_kernel(ports, 1, height * width);
        for (int i = 0; i < layouts.size(); ++i) {
          if (ports[i].data == scratch + layouts[i].buffer)
            drain_buffer(*layouts[i].stream, ports[i].data, plane_of(i), height, width);
        }
      }
    }
  }

 private:
  Port open_buffer(const StreamLayout& layout, std::byte* buffer, const Plane& plane, Index rows,
                   Index columns, const std::byte*& gathered_from) const {
    const Index size = layout.size();
    if (layout.counts()) {
      count_into_buffer(buffer, plane, rows, columns);
      return {buffer, 0, Walk::along, size};
    }
    const bool dense = plane.column_step == size && (rows == 1 || plane.row_step == columns * size);
    if (dense) {
      Port port(plane.data, 0, layout.walk(), size);
      layout.aim_fetches(port);  // a call takes too little of a block to have a share in the next
      return port;
    }
    if (layout.stream->access != Access::read) return {buffer, 0, Walk::along, size};
    if (plane.column_step == 0 && (rows == 1 || plane.row_step == 0))
      return {plane.data, 0, Walk::stay, size};
    if (gathered_from != plane.data || columns != buffer_columns_) {
      gather_into_buffer(buffer, plane, rows, columns, size);
      gathered_from = columns == buffer_columns_ ? plane.data : nullptr;
    }
    return {buffer, 0, Walk::along, size};
  }

  Index buffer_rows_;
  Index buffer_columns_;
};

}  // namespace weft::detail::inline WEFT_ISA
