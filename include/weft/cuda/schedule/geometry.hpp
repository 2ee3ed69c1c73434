#pragma once

#include <bit>
#include <span>
#include <vector>

#include <weft/cuda/schedule/splitting.hpp>

// How a nest is laid over threads. A block takes `row_threads` rows, and a *team* of `column_threads` shares
// each. A thread moves a *pack* of `lanes` neighbouring elements in one access, and takes several *turns*
// along its row before it computes, so that their loads overlap. A nest with no reduction is one long row, of
// which each block takes a part.
namespace weft::detail::gpu {

/// Axes that every array crosses at one stride, which is that of `axis`.
struct Loop {
  Index extent;
  int axis;
};

class Geometry {
 public:
  std::vector<Loop> rows;  ///< Outermost first.
  std::vector<Loop> columns;
  Index row_count = 1;
  Index column_count = 1;
  bool lanes_in_rows;
  int lanes = 1;
  bool is_ragged = false;  ///< A row's last pack is not full.
  int row_threads = 1;
  int column_threads = 1;
  int turns = 1;
  bool is_resident =
      true;  ///< The turns cover a thread's share, so registers can hold it between reductions.
  Index parts;
  bool needs_64_bits = false;

  /// `misalignments` are by storage: how far its first byte lies past a multiple of 16.
  Geometry(const Nest& nest, std::span<const Index> misalignments)
      : lanes_in_rows(nest.runs_across_rows), parts(nest.parts), nest_(nest), misalignments_(misalignments) {
    for (const Term& term : nest.terms) cost_ += term.cost;
    make_loops();
    choose_lanes();
    if (!nest.reduces()) {
      lay_out_map();
    } else {
      lanes_in_rows ? lay_out_across_rows() : lay_out_along_rows();
    }
    while (threads() < warp) row_threads *= 2;
    check_indices();
  }

  int threads() const { return row_threads * column_threads; }
  int row_lanes() const { return lanes_in_rows ? lanes : 1; }
  int column_lanes() const { return lanes_in_rows ? 1 : lanes; }
  Index row_blocks() const { return ceil_div(row_count, Index{row_threads} * row_lanes()); }
  /// The columns that a team's turns cover.
  Index chunk() const { return Index{column_threads} * column_lanes() * turns; }

  Index lane_stride(const Place& place) const {
    const std::vector<Loop>& loops = lanes_in_rows ? rows : columns;
    return loops.empty() ? 0 : place.strides[loops.back().axis];
  }

  static bool moves_along(const Place& place, const std::vector<Loop>& loops) {
    return std::ranges::any_of(loops, [&](const Loop& loop) { return place.strides[loop.axis] != 0; });
  }

  /// Whether each pack is one aligned access.
  bool is_packed(const Place& place, Index part_stride = 0) const {
    if (lanes == 1) return true;
    if (place.origin != Origin::memory || lane_stride(place) != 1 || part_stride % lanes != 0) return false;
    const int lane_axis = (lanes_in_rows ? rows : columns).back().axis;
    for (const std::vector<Loop>* loops : {&rows, &columns}) {
      for (const Loop& loop : *loops) {
        if (loop.axis != lane_axis && place.strides[loop.axis] % lanes != 0) return false;
      }
    }
    const Index size = place.element_size();
    return (misalignments_.begin()[place.storage] + place.offset * size) % (lanes * size) == 0;
  }

 private:
  static constexpr int warp = 32;
  static constexpr int usual_threads = 256;
  static constexpr int largest_team = 512;
  static constexpr Index enough_threads = Index{1} << 17;

  static int power_of_two(Index at_least, Index limit) {
    return static_cast<int>(
        lesser(static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(at_least))), limit));
  }

  /// The axis along which a transposed operand of a map is dense, or -1. As a row axis, it lets a block use
  /// whole cache lines of both.
  int find_crossing_axis(int innermost) const {
    for (const Term& term : nest_.terms) {
      if (term.kind != Term::Kind::load || term.place.origin != Origin::memory ||
          std::abs(term.place.strides[innermost]) < 16)
        continue;
      for (int axis = 0; axis < nest_.shape.size(); ++axis) {
        if (term.place.strides[axis] == 1 && nest_.shape[axis] >= 16) return axis;
      }
    }
    return -1;
  }

  void make_loops() {
    const Dims order = memory_order(nest_);
    const int crossing =
        nest_.reduces() || order.empty() ? -1 : find_crossing_axis(static_cast<int>(order.back()));
    for (const Index each : order) {
      const int axis = static_cast<int>(each);
      const bool is_column = nest_.reduces() ? nest_.reduced.has(axis) : axis != crossing;
      std::vector<Loop>& loops = is_column ? columns : rows;
      const Index extent = nest_.shape[axis];
      (is_column ? column_count : row_count) *= extent;
      bool merges = !loops.empty();
      Nest::for_each_place(nest_, [&](const Place& place, bool, bool) {
        merges = merges && place.strides[loops.back().axis] == place.strides[axis] * extent;
      });
      if (!merges) loops.push_back({1, axis});
      loops.back() = {loops.back().extent * extent, axis};
    }
  }

  // As many as make 16 bytes of the widest type, or fewer if the stores need that.
  void choose_lanes() {
    const std::vector<Loop>& loops = lanes_in_rows ? rows : columns;
    if (loops.empty()) return;
    Index widest = cost_ > 32 ? 4 : 1;
    Nest::for_each_place(nest_, [&](const Place& place, bool, bool is_plain) {
      if (is_plain && place.origin == Origin::memory && lane_stride(place) != 0)
        widest = greater(widest, place.element_size());
    });
    for (lanes = static_cast<int>(16 / widest); lanes > 1; lanes /= 2) {
      is_ragged = loops.back().extent % lanes != 0;
      bool fits = !is_ragged || (loops.size() == 1 && !lanes_in_rows);
      bool gains = false;
      Nest::for_each_place(nest_, [&](const Place& place, bool writes, bool is_plain) {
        gains = gains || (is_plain && is_packed(place));
        fits = fits && (!writes || !moves_along(place, columns) || (is_plain && is_packed(place)));
      });
      if (fits && gains) return;
    }
    is_ragged = false;
  }

  /// The bytes that a thread loads in one turn, from arrays that move along all these loops.
  Index bytes_per_turn(bool only_streaming) const {
    Index bytes = 0;
    for (const Term& term : nest_.terms) {
      if (term.kind != Term::Kind::load || term.place.origin != Origin::memory ||
          !moves_along(term.place, columns))
        continue;
      if (!only_streaming || reach_of(term.place, nest_.shape) == element_count(nest_.shape))
        bytes += lanes * greater(term.place.element_size(), 4);
    }
    return greater(bytes, 4);
  }

  /// Enough turns to keep that many bytes on their way.
  int turns_for(Index bytes, int most) const {
    return cost_ >= Nest::heavy ? 1
                                : static_cast<int>(std::clamp<Index>(bytes / bytes_per_turn(true), 1, most));
  }

  /// How many turns a thread can keep in registers.
  Index most_resident_turns() const {
    return std::clamp<Index>(256 / (bytes_per_turn(false) + 4 * Index{lanes}), 1, 8);
  }

  void lay_out_map() {
    const Index packs = ceil_div(column_count, lanes);
    row_threads = power_of_two(row_count, warp);
    column_threads = power_of_two(packs, usual_threads / row_threads);
    turns = packs * row_count < 2 * enough_threads ? 1 : turns_for(32, lanes == 1 ? 8 : 2);
    parts = ceil_div(column_count, chunk());
  }

  void lay_out_along_rows() {
    const Index packs = ceil_div(column_count, lanes);
    const Index most = most_resident_turns();
    is_resident = parts == 1 && packs <= largest_team * most;
    if (is_resident) {
      const Index wanted = std::clamp<Index>(row_count * packs / enough_threads, 1, lesser(most, 4));
      column_threads = power_of_two(greater(ceil_div(packs, wanted), packs < 8 ? 1 : 8), largest_team);
      turns = static_cast<int>(ceil_div(packs, column_threads));
      row_threads = power_of_two(row_count, greater(128 / column_threads, 1));
    } else {
      column_threads = parts > 1 ? usual_threads : largest_team;
      turns = turns_for(64, 4);
    }
  }

  void lay_out_across_rows() {
    const Index packs = row_count / lanes;
    // Narrower blocks where there would be few, but never less than a sector of memory.
    const Index widest = packs >= enough_threads
                             ? usual_threads
                             : std::clamp<Index>(packs * parts / 128, lanes == 1 ? 8 : 2, warp);
    row_threads = power_of_two(lesser(packs, widest), usual_threads);
    column_threads = power_of_two(column_count, usual_threads / row_threads);
    const Index share = ceil_div(column_count, column_threads);
    is_resident = parts == 1 && share <= most_resident_turns();
    turns = is_resident ? static_cast<int>(share) : turns_for(64, 4);
  }

  void check_indices() {
    Index furthest = greater(row_count, column_count) + parts * (nest_.reduces() ? chunk() : 0);
    Nest::for_each_place(nest_, [&](const Place& place, bool, bool) {
      Index reach = 0;
      for (int axis = 0; axis < nest_.shape.size(); ++axis)
        reach += nest_.shape[axis] * std::abs(place.strides[axis]);
      furthest = greater(furthest, reach);
    });
    needs_64_bits = furthest >= (Index{1} << 31) - (Index{1} << 20);
  }

  const Nest& nest_;
  std::span<const Index> misalignments_;
  int cost_ = 0;
};

}  // namespace weft::detail::gpu
