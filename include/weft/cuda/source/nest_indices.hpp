#pragma once

#include <string>
#include <vector>

#include <weft/cuda/schedule/geometry.hpp>
#include <weft/cuda/source/kernel_source.hpp>

namespace weft::detail::gpu {

/// Writes how a thread finds its row, its columns and its elements' offsets. Arrays with equal strides share
/// a *layout*, whose offset is worked out once. The compiler drops what a loop does not use.
class NestIndices {
 public:
  NestIndices(const Nest& nest, const Geometry& geometry, KernelSource& source)
      : geometry_(geometry), source_(source), is_shared_(!nest.reduces() || geometry.parts > 1) {
    Nest::for_each_place(nest, [&](const Place& place, bool, bool) {
      if (is_indexed(place) && layout_of(place) == layouts_.size()) layouts_.push_back(place.strides);
    });
    size("columns", geometry.column_count);
    if (!geometry.rows.empty()) size("rows", geometry.row_count);
    if (!geometry.rows.empty() && is_shared_) size("row_blocks", geometry.row_blocks());
    if (is_shared_ && nest.reduces()) size("parts", geometry.parts);
    add_parameters("row", geometry.rows);
    add_parameters("column", geometry.columns);
  }

  std::string size(const std::string& name, Index value) {
    return source_.parameter(Place::constant(geometry_.needs_64_bits ? DType::uint64 : DType::uint32, value),
                             name);
  }

  /// A thread past the last row reads the first, and writes nothing.
  void write_row() {
    const Geometry& g = geometry_;
    source_.say("using Size = ", g.needs_64_bits ? "uint64" : "uint32",
                "; using Offset = ", g.needs_64_bits ? "int64" : "int32", ';');
    const std::string member = g.lanes_in_rows ? text("/ ", g.row_threads) : text("% ", g.column_threads);
    const std::string team = g.lanes_in_rows ? text("% ", g.row_threads) : text("/ ", g.column_threads);
    source_.say("const Size member = threadIdx.x ", member, ", team = threadIdx.x ", team, ';');
    source_.say("const Size part = ",
                !is_shared_      ? "0"
                : g.rows.empty() ? "blockIdx.x"
                                 : "blockIdx.x / row_blocks",
                ';');
    if (g.rows.empty()) return source_.say("const bool is_live = team == 0;");
    source_.say("const Size own_row = (Size(blockIdx.x", is_shared_ ? " % row_blocks" : "", ") * ",
                g.row_threads, " + team) * ", g.row_lanes(), ';');
    source_.say("const bool is_live = own_row < rows;");
    source_.say("const Size row = is_live ? own_row : 0;");
    write_coordinates("row", g.rows);
    for (std::size_t layout = 0; layout < layouts_.size(); ++layout)
      source_.say("const Size start", layout, " = ", sum_along("row", g.rows, layout), ';');
  }

  /// Opens a loop over a chunk's turns, which begins at the column `first`.
  void open_turns(std::string_view first) {
    const Geometry& g = geometry_;
    source_.open("EACH(turn, ", g.turns, ')');
    source_.say("const Size column = ", first, " + (turn * ", g.column_threads, " + member) * ",
                g.column_lanes(), ';');
    source_.say("if (!is_live || column >= columns) continue;");
    if (g.is_ragged) source_.say("const int count = int(minimum(columns - column, Size(", g.lanes, ")));");
    write_coordinates("column", g.columns);
  }

  /// Of a pack's first element.
  std::string offset(const Place& place) const {
    const std::size_t layout = layout_of(place);
    const bool by_row = Geometry::moves_along(place, geometry_.rows);
    const bool by_column = Geometry::moves_along(place, geometry_.columns);
    return text("Offset(", by_row ? text("start", layout) : "", by_row && by_column ? " + " : "",
                by_row && !by_column ? "" : sum_along("column", geometry_.columns, layout), ')');
  }

  std::string lane_stride(const Place& place) const {
    const bool in_rows = geometry_.lanes_in_rows;
    const Index stride = geometry_.lane_stride(place);
    if (stride == 0 || stride == 1) return text(stride);
    const std::size_t last = (in_rows ? geometry_.rows : geometry_.columns).size() - 1;
    return text("Offset(", stride_name(in_rows ? "row" : "column", last, layout_of(place)), ')');
  }

  static bool is_indexed(const Place& place) {
    return place.origin == Origin::memory || place.origin == Origin::positions;
  }

 private:
  std::size_t layout_of(const Place& place) const {
    return static_cast<std::size_t>(std::ranges::find(layouts_, place.strides) - layouts_.begin());
  }

  static std::string stride_name(std::string_view group, std::size_t loop, std::size_t layout) {
    return text(group, loop, "_stride", layout);
  }

  void add_parameters(std::string_view group, const std::vector<Loop>& loops) {
    for (std::size_t loop = 0; loop < loops.size(); ++loop) {
      if (loop > 0) size(text(group, loop, "_extent"), loops[loop].extent);
      for (std::size_t layout = 0; layout < layouts_.size(); ++layout) {
        const Index stride = layouts_[layout][loops[loop].axis];
        if (stride != 0 && stride != 1) size(stride_name(group, loop, layout), stride);
      }
    }
  }

  void write_coordinates(std::string_view group, const std::vector<Loop>& loops) {
    std::string rest(group);
    for (std::size_t loop = loops.size(); loop-- > 0;) {
      const std::string extent = text(group, loop, "_extent");
      source_.say("const Size ", group, loop, " = ", rest, loop > 0 ? " % " + extent : "", ';');
      rest += " / " + extent;
    }
  }

  // Unsigned arithmetic wraps, so negative strides come out right.
  std::string sum_along(std::string_view group, const std::vector<Loop>& loops, std::size_t layout) const {
    std::string sum;
    for (std::size_t loop = 0; loop < loops.size(); ++loop) {
      const Index stride = layouts_[layout][loops[loop].axis];
      if (stride != 0)
        sum += text(sum.empty() ? "" : " + ", group, loop,
                    stride == 1 ? "" : " * " + stride_name(group, loop, layout));
    }
    return sum.empty() ? "0" : sum;
  }

  const Geometry& geometry_;
  KernelSource& source_;
  bool is_shared_;  // several blocks take one row
  std::vector<Dims> layouts_;
};

}  // namespace weft::detail::gpu
