#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdlib>
#include <limits>
#include <span>

#include <weft/core/arena.hpp>
#include <weft/core/strided.hpp>
#include <weft/kernels/nest.hpp>
#include <weft/kernels/tile.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Runs a nest's kernel over its two innermost loops. Contiguous or broadcast rows go to the kernel as they
/// are. Narrow or strided ones go through dense tiles, which the kernel sees as one long row.
class PlaneRunner {
 public:
  PlaneRunner() = default;

  PlaneRunner(const Nest& nest, Arena& arena) : nest_(&nest), lanes_(arena.take<Lane>(nest.streams.size())) {
    const int inner = nest.rank() - 1;
    for (std::size_t i = 0; i < lanes_.size(); ++i) {
      const Stream& stream = nest.streams[i];
      lanes_[i] = {&stream, inner > 0 ? stream.stride[inner - 1] : 0, stream.stride[inner]};
    }
    const Index columns = nest.extent[inner];
    tiled_ = any(&Lane::is_strided) || (inner > 0 && tiles_pay(columns));
    const bool across = inner > 0 && any(&Lane::runs_across);
    tile_columns_ = lesser(columns, across ? 64 : tile_elements);
    tile_rows_ = tile_elements / tile_columns_;
    if (tile_rows_ > simd::lanes) tile_rows_ -= tile_rows_ % simd::lanes;
    goes_down_ = inner > 0 && !tiled_ && can_go_down();

    scratch_bytes_ = round_up(std::ssize(lanes_) * Index{sizeof(Port) + sizeof(std::byte*)}, alignment);
    for (Lane& lane : lanes_) connect(lane);
  }

  Index scratch_bytes() const { return scratch_bytes_; }

  WEFT_NOINLINE void run(std::byte* scratch, std::byte* const* origins, Index rows, Index columns) const {
    if (tiled_) return run_tiles(scratch, origins, rows, columns);
    for (Index row = 0; row < rows; row += most_rows_) {
      const Index count = lesser(most_rows_, rows - row);
      goes_down_ ? run_down(scratch, origins, row, count, columns)
                 : run_rows(scratch, origins, row, count, columns);
    }
  }

 private:
  static constexpr Index tile_elements = 1024;
  static constexpr Index most_rows_down = 128;

  struct Lane {
    const Stream* stream;
    Index row_step;
    Index column_step;
    Index buffer = 0;  // in the scratch memory, if it has one
    Port port{};       // of its rows, less the address

    bool reduces() const { return stream->access == Access::reduce; }
    bool folds() const { return reduces() && column_step == 0; }
    bool accumulates_down() const { return reduces() && row_step == 0; }
    bool is_strided() const {
      return column_step != stream->element_size && (column_step != 0 || stream->access == Access::store);
    }
    bool runs_across() const { return is_strided() && std::abs(row_step) < std::abs(column_step); }
  };

  template <class Test>
  bool any(Test test) const {
    return std::ranges::any_of(lanes_, test);
  }

  /// Short rows can lose more to their starts and part-filled packs than gathering them costs.
  bool tiles_pay(Index columns) const {
    if (columns < simd::lanes) return true;
    if (nest_->code.wants_long_rows) return columns < tile_elements / 4;
    if (can_go_down()) return false;
    const auto has_gaps = [&](const Lane& lane) {
      return lane.column_step != 0 && lane.row_step != 0 && lane.row_step != lane.column_step * columns;
    };
    if (any(has_gaps)) return false;
    return nest_->cost > 16 ? columns < 4 * simd::lanes : columns < 32 && !any(&Lane::reduces);
  }

  /// Reductions across rows gather in registers if the kernel goes down strips of columns.
  bool can_go_down() const {
    const int unroll = nest_->code.unroll;
    // Memory is fetched best in order, so long rows go down only while they are in cache.
    const bool in_cache = nest_->elements() <= Index{1} << 17;
    if (!in_cache && any([](const Lane& lane) { return std::abs(lane.row_step) > 1024; })) return false;
    return unroll > 1 && any(&Lane::accumulates_down) && !any(&Lane::folds) &&
           !any([&](const Lane& lane) { return lane.row_step % unroll != 0; });
  }

  void connect(Lane& lane) {
    const Index size = lane.stream->element_size;
    lane.port = {nullptr, lane.row_step,
                 lane.reduces()          ? Walk::accumulate
                 : lane.column_step == 0 ? Walk::stay
                                         : Walk::along,
                 size};
    if (lane.folds()) {
      lane.port = {nullptr, simd::lanes * size, Walk::fold, size};
      most_rows_ = tile_elements / simd::lanes;
    }
    if (goes_down_) most_rows_ = most_rows_down;
    if (std::abs(lane.row_step) > 256)
      strip_rows_ = lesser(strip_rows_, std::abs(lane.row_step) > 2048 ? 4 : 8);
    if (tiled_ || lane.folds() || lane.stream->access == Access::discard ||
        (goes_down_ && lane.accumulates_down())) {
      lane.buffer = scratch_bytes_;
      scratch_bytes_ += tile_elements * size + tile_slack;
    }
  }

  WEFT_INLINE void run_rows(std::byte* scratch, std::byte* const* origins, Index row, Index rows,
                            Index columns) const {
    Port* ports = reinterpret_cast<Port*>(scratch);
    for (std::size_t i = 0; i < lanes_.size(); ++i) {
      const Lane& lane = lanes_[i];
      std::byte* first = origins[i] + row * lane.row_step;
      Port& port = ports[i] = lane.port;
      port.data = lane.buffer == 0 ? first : scratch + lane.buffer;
      if (lane.stream->bypasses_cache && (address_of(first) | lane.row_step) % simd::stream_alignment == 0)
        port.walk = Walk::stream;
    }
    call_kernel(ports, rows, columns);
    for (std::size_t i = 0; i < lanes_.size(); ++i) {
      const Lane& lane = lanes_[i];
      if (lane.port.walk != Walk::fold) continue;
      lane.stream->reducer->fold_rows(origins[i] + row * lane.row_step, lane.row_step != 0,
                                      scratch + lane.buffer, rows, simd::lanes);
    }
  }

  /// The kernel takes each strip of columns for a row: strips a turn wide, and then a pack wide or less.
  WEFT_NOINLINE void run_down(std::byte* scratch, std::byte* const* origins, Index row, Index rows,
                              Index columns) const {
    Port* ports = reinterpret_cast<Port*>(scratch);
    const int unroll = nest_->code.unroll;
    const int shift = std::countr_zero(static_cast<unsigned>(unroll));
    const auto aim = [&](Index column, int packs_shift) {
      for (std::size_t i = 0; i < lanes_.size(); ++i) {
        const Lane& lane = lanes_[i];
        Port& port = ports[i] = lane.port;
        port.data = lane.buffer != 0 ? scratch + lane.buffer
                                     : origins[i] + row * lane.row_step + column * lane.column_step;
        port.row_step = lane.column_step * (simd::lanes << packs_shift);
        port.pack_step = lane.row_step >> packs_shift;
        if (!lane.accumulates_down()) continue;
        port.walk = column == 0 && packs_shift == shift ? Walk::down : Walk::fold;
        if (port.walk == Walk::down) port.data = origins[i];
      }
    };
    const Index strips = columns / simd::lanes >> shift;
    if (strips > 0) aim(0, shift);
    for (Index done = 0; strips > 0 && done < rows; done += strip_rows_) {
      for (std::size_t i = 0; done > 0 && i < lanes_.size(); ++i)
        ports[i].data += strip_rows_ * lanes_[i].row_step;
      call_kernel(ports, strips, lesser(strip_rows_, rows - done) * unroll * simd::lanes);
    }
    for (Index column = strips * unroll * simd::lanes; column < columns; column += simd::lanes) {
      const Index width = lesser(simd::lanes, columns - column);
      aim(column, 0);
      call_kernel(ports, 1, rows, static_cast<int>(width));
      for (std::size_t i = 0; i < lanes_.size(); ++i) {
        if (ports[i].walk == Walk::fold)
          lanes_[i].stream->reducer->combine(origins[i] + column * lanes_[i].column_step, ports[i].data,
                                             width);
      }
    }
  }

  void call_kernel(const Port* ports, Index rows, Index columns, int width = 0) const {
    nest_->code.kernel(nest_->code.context, ports, rows, columns, width);
  }

  WEFT_NOINLINE void run_tiles(std::byte* scratch, std::byte* const* origins, Index rows,
                               Index columns) const {
    Port* ports = reinterpret_cast<Port*>(scratch);
    auto* gathered_from = reinterpret_cast<const std::byte**>(ports + lanes_.size());
    std::fill_n(gathered_from, lanes_.size(), nullptr);
    for (Index row = 0; row < rows; row += tile_rows_) {
      for (Index column = 0; column < columns; column += tile_columns_) {
        const Index height = lesser(tile_rows_, rows - row);
        const Index width = lesser(tile_columns_, columns - column);
        const auto plane_of = [&](std::size_t i) {
          return Plane{origins[i], lanes_[i].row_step, lanes_[i].column_step}.at(row, column);
        };
        for (std::size_t i = 0; i < lanes_.size(); ++i)
          ports[i] =
              open_tile(lanes_[i], scratch + lanes_[i].buffer, plane_of(i), height, width, gathered_from[i]);
        call_kernel(ports, 1, height * width);
        for (std::size_t i = 0; i < lanes_.size(); ++i) {
          if (ports[i].data == scratch + lanes_[i].buffer)
            drain_tile(*lanes_[i].stream, ports[i].data, plane_of(i), height, width);
        }
      }
    }
  }

  Port open_tile(const Lane& lane, std::byte* tile, const Plane& plane, Index rows, Index columns,
                 const std::byte*& gathered_from) const {
    const Index size = lane.stream->element_size;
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

  static void drain_tile(const Stream& stream, std::byte* tile, const Plane& plane, Index rows,
                         Index columns) {
    const Index row_bytes = columns * stream.element_size;
    if (stream.access == Access::store) {
      copy_plane(plane, {tile, row_bytes, stream.element_size}, rows, columns, stream.element_size);
    } else if (stream.access == Access::reduce && plane.column_step == 0) {
      stream.reducer->fold_rows(plane.data, plane.row_step != 0, tile, rows, columns);
    } else if (stream.access == Access::reduce) {
      for (; plane.row_step == 0 && rows > 1; rows -= rows / 2)
        stream.reducer->combine(tile, tile + (rows - rows / 2) * row_bytes, rows / 2 * columns);
      for (Index i = 0; i < rows; ++i)
        stream.reducer->combine(plane.at(i, 0).data, tile + i * row_bytes, columns);
    }
  }

  const Nest* nest_ = nullptr;
  std::span<Lane> lanes_;
  bool tiled_ = false;
  bool goes_down_ = false;
  Index most_rows_ = std::numeric_limits<Index>::max();  // that the buffers have a pack for
  Index strip_rows_ = most_rows_down;
  Index tile_rows_ = 0;
  Index tile_columns_ = 0;
  Index scratch_bytes_ = 0;  // the ports, where each tile was gathered from, then the buffers
};

}  // namespace weft::detail::inline WEFT_ISA
