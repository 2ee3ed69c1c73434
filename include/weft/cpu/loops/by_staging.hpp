#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <utility>

#include <weft/cpu/loops/stream_layout.hpp>
#include <weft/cpu/loops/staging.hpp>

namespace weft::detail::inline WEFT_ISA {

inline void combine_into_first_row(const Stream& stream, std::byte* tile, Index rows, Index columns) {
  for (; rows > 1; rows -= rows / 2)
    stream.reducer->combine(tile, tile + (rows - rows / 2) * columns * stream.element_size,
                            rows / 2 * columns);
}

/// Combines each row of a dense tile into a result of its own. A few columns go faster one by one.
inline void fold_each_row(const Stream& stream, std::byte* results, std::byte* tile, Index rows,
                          Index columns) {
  const Index size = stream.element_size;
  if (columns > (simd::lanes > 8 ? 4 : 3)) return stream.reducer->fold_rows(results, 1, tile, rows, columns);
  alignas(alignment) std::byte gathered[Lanes::buffer_elements * sizeof(double)];
  for (Index column = 0; column < columns; ++column) {
    gather_tile(gathered, {tile + column * size, size, columns * size}, 1, rows, size);
    stream.reducer->combine(results, gathered, rows);
  }
}

/// Stores or reduces a dense tile into its place.
inline void drain_tile(const Stream& stream, std::byte* tile, const Plane& plane, Index rows, Index columns) {
  const Index row_bytes = columns * stream.element_size;
  if (stream.access == Access::store) {
    copy_plane(plane, {tile, row_bytes, stream.element_size}, rows, columns, stream.element_size);
  } else if (stream.access == Access::reduce && plane.column_step == 0) {
    plane.row_step == 0 ? stream.reducer->fold_rows(plane.data, 0, tile, rows, columns)
                        : fold_each_row(stream, plane.data, tile, rows, columns);
  } else if (stream.access == Access::reduce) {
    if (plane.row_step == 0) combine_into_first_row(stream, tile, std::exchange(rows, 1), columns);
    for (Index i = 0; i < rows; ++i)
      stream.reducer->combine(plane.at(i, 0).data, tile + i * row_bytes, columns);
  }
}

/// Takes narrow or strided rows through dense tiles, which the kernel sees as one long row.
class ByTiles {
 public:
  /// Short rows can lose more to their starts and part-filled packs than gathering them costs.
  static bool suits(const Lanes& lanes) {
    const Nest& nest = lanes.nest();
    const Index columns = lanes.columns();
    if (lanes.any(&Lane::is_strided)) return true;
    if (nest.rank() == 1) return false;
    if (columns < simd::lanes) return true;
    if (nest.code.wants_long_rows) return columns < Lanes::buffer_elements / 4;
    const auto has_gaps = [&](const Lane& lane) {
      return lane.column_step != 0 && lane.row_step != 0 && lane.row_step != lane.column_step * columns;
    };
    if (lanes.any(has_gaps)) return false;
    return nest.cost > 16 ? columns < 4 * simd::lanes : columns < 32 && !lanes.any(&Lane::reduces);
  }

  explicit ByTiles(Lanes& lanes) {
    const auto runs_across = [](const Lane& lane) {
      return lane.is_strided() && std::abs(lane.row_step) < std::abs(lane.column_step);
    };
    const bool transposes = lanes.nest().rank() > 1 && lanes.any(runs_across);
    tile_columns_ = lesser(lanes.columns(), transposes ? 64 : Lanes::buffer_elements);
    tile_rows_ = Lanes::buffer_elements / tile_columns_;
    if (tile_rows_ > simd::lanes) tile_rows_ -= tile_rows_ % simd::lanes;
    for (Lane& lane : lanes) lanes.give_buffer(lane);
  }

  WEFT_NOINLINE void run(const Lanes& lanes, std::byte* scratch, std::byte* const* origins, Index rows,
                         Index columns) const {
    Port* ports = reinterpret_cast<Port*>(scratch);
    auto* gathered_from = reinterpret_cast<const std::byte**>(ports + lanes.size());
    std::fill_n(gathered_from, lanes.size(), nullptr);
    for (Index row = 0; row < rows; row += tile_rows_) {
      for (Index column = 0; column < columns; column += tile_columns_) {
        const Index height = lesser(tile_rows_, rows - row);
        const Index width = lesser(tile_columns_, columns - column);
        const auto plane_of = [&](std::size_t i) {
          return Plane{origins[i], lanes[i].row_step, lanes[i].column_step}.at(row, column);
        };
        for (std::size_t i = 0; i < lanes.size(); ++i)
          ports[i] =
              open_tile(lanes[i], scratch + lanes[i].buffer, plane_of(i), height, width, gathered_from[i]);
        lanes.call_kernel(ports, 1, height * width);
        for (std::size_t i = 0; i < lanes.size(); ++i) {
          if (ports[i].data == scratch + lanes[i].buffer)
            drain_tile(*lanes[i].stream, ports[i].data, plane_of(i), height, width);
        }
      }
    }
  }

 private:
  Port open_tile(const Lane& lane, std::byte* tile, const Plane& plane, Index rows, Index columns,
                 const std::byte*& gathered_from) const {
    const Index size = lane.size();
    const bool dense = plane.column_step == size && (rows == 1 || plane.row_step == columns * size);
    if (dense) return {plane.data, 0, lane.reduces() ? Walk::accumulate : Walk::along, size};
    if (lane.stream->access != Access::read) return {tile, 0, Walk::along, size};
    if (plane.column_step == 0 && (rows == 1 || plane.row_step == 0))
      return {plane.data, 0, Walk::stay, size};
    if (gathered_from != plane.data || columns != tile_columns_) {
      gather_tile(tile, plane, rows, columns, size);
      gathered_from = columns == tile_columns_ ? plane.data : nullptr;
    }
    return {tile, 0, Walk::along, size};
  }

  Index tile_rows_;
  Index tile_columns_;
};

}  // namespace weft::detail::inline WEFT_ISA
