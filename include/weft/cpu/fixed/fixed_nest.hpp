#pragma once

#include <weft/cpu/fixed/fixed_lanes.hpp>
#include <weft/cpu/fused/fused_stage.hpp>

// Loops whose extents and strides are constants. The elements are numbered in the order of the loops, and
// taken a *turn* of a few registers at a time. Turns are cut so that the elements of each lie alike, which
// lets one piece of code serve them all.
namespace weft::detail::inline WEFT_ISA {

template <int Streams>
struct FixedNest {
  Shape extents;
  Dims strides[std::size_t{Streams}];
  Index row = 1;   // elements
  Index turn = 1;  // the same; a row ends with a shorter one, if any are left

  /// Orders the loops by the strides of the first stream, and merges those that it can. With `packs_rows`,
  /// short rows share a register.
  constexpr FixedNest(const Shape& shape, const Dims* by_axis, Index longest_turn, bool packs_rows) {
    Dims order;
    for (int axis = 0; axis < shape.size(); ++axis) {
      int at = order.size();
      while (at > 0 && by_axis[0][static_cast<int>(order[at - 1])] < by_axis[0][axis]) --at;
      if (shape[axis] > 1) order.insert(at, axis);
    }
    for (const Index each : order) {
      const int axis = static_cast<int>(each);
      bool merges = !extents.empty();
      for (int i = 0; merges && i < Streams; ++i)
        merges = strides[i].back() == by_axis[i][axis] * shape[axis];
      const int loop = merges ? extents.size() - 1 : extents.size();
      merges ? void(extents[loop] *= shape[axis]) : extents.push_back(shape[axis]);
      for (int i = 0; i < Streams; ++i)
        merges ? void(strides[i][loop] = by_axis[i][axis]) : strides[i].push_back(by_axis[i][axis]);
    }
    row = extents.empty() ? 1 : extents.back();
    for (int loop = extents.size() - 2; packs_rows && row % simd::lanes != 0 && loop >= 0; --loop) {
      Index share = greater(longest_turn / row, 1);
      while (extents[loop] % share != 0) --share;
      row *= share;
      if (share < extents[loop]) break;
    }
    turn = lesser(row, longest_turn);
  }

  constexpr Index size() const { return element_count(extents); }
  constexpr Index inner_stride(int stream) const { return extents.empty() ? 0 : strides[stream].back(); }

  constexpr LaneOffsets lanes_of(int stream, Index first, Index count) const {
    LaneOffsets offsets{static_cast<int>(count)};
    for (int lane = 0; lane < count; ++lane) {
      Index element = first + lane;
      for (int loop = extents.size() - 1; loop >= 0; element /= extents[loop--])
        offsets.of[lane] += static_cast<int>(element % extents[loop] * strides[stream][loop]);
    }
    return offsets;
  }
};

/// Where one of a nest's elements lies in a stream.
template <const auto& Nest, int Stream, int Loop = Nest.extents.size() - 1>
WEFT_INLINE Index offset_in(Index element) {
  if constexpr (Loop < 0) {
    return 0;
  } else {
    constexpr auto extent = static_cast<std::size_t>(Nest.extents[Loop]);
    constexpr Index stride = Nest.strides[Stream][Loop];
    if constexpr (Loop == 0) return element * stride;
    return static_cast<Index>(static_cast<std::size_t>(element) % extent) * stride +
           offset_in<Nest, Stream, Loop - 1>(static_cast<Index>(static_cast<std::size_t>(element) / extent));
  }
}

/// `Count` elements of a nest: from `within` on, in the row that starts at `row_start`.
template <const auto& Nest, int Count>
struct Turn {
  Index row_start;
  Index within;

  template <class T>
  static constexpr int batches = static_cast<int>(ceil_div(Count, BatchOf<T>::size));
  static constexpr int packs = batches<float>;

  template <class T>
  static constexpr int used_lanes(int batch) {
    return static_cast<int>(lesser(Count - batch * Index{BatchOf<T>::size}, BatchOf<T>::size));
  }

  template <int Stream, int Batch, bool Spreads = true, class T>
  WEFT_INLINE BatchOf<T> load(const T* first) const {
    return load_batch<lanes<Stream, Batch, T>, Spreads>(start<Stream>(first));
  }

  template <int Stream, int Batch, class T>
  WEFT_INLINE void store(T* first, BatchOf<T> batch) const {
    store_batch<lanes<Stream, Batch, T>>(start<Stream>(first), batch);
  }

  /// A register that is not in use repeats the one before, so that the work on it is dropped.
  template <int Stream, int Pack, class T>
  WEFT_INLINE simd::Pack<T> load_pack(const T* first) const {
    if constexpr (std::is_same_v<T, bool>) {
      return simd::to_mask({{load<Stream, Pack>(first)}});
    } else if constexpr (sizeof(T) == 8) {
      return {{load<Stream, 2 * Pack>(first),
               load<Stream, (2 * Pack + 1 < batches<T> ? 2 * Pack + 1 : 2 * Pack)>(first)}};
    } else {
      return {{load<Stream, Pack>(first)}};
    }
  }

  template <int Stream, int Pack, class T>
  WEFT_INLINE void store_pack(T* first, const simd::Pack<T>& pack) const {
    if constexpr (std::is_same_v<T, bool>) {
      store<Stream, Pack>(first, simd::to_bytes(pack).part[0]);
    } else {
      store<Stream, Pack * simd::Pack<T>::parts>(first, pack.part[0]);
      if constexpr (sizeof(T) == 8 && 2 * Pack + 1 < batches<T>)
        store<Stream, 2 * Pack + 1>(first, pack.part[1]);
    }
  }

 private:
  template <int Stream, int Batch, class T>
  static constexpr LaneOffsets lanes =
      Nest.lanes_of(Stream, Batch* Index{BatchOf<T>::size}, used_lanes<T>(Batch));

  template <int Stream, class T>
  WEFT_INLINE T* start(T* first) const {
    constexpr Index stride = Nest.inner_stride(Stream);
    return first + offset_in<Nest, Stream>(row_start) + within * stride;
  }
};

/// A loop that is unrolled in full if it has at most `Most` rounds.
template <Index Count, Index Most>
WEFT_INLINE void repeat(const auto& body) {
  if constexpr (Count == 1) {
    body(Index{0});
  } else if constexpr (Count <= Most) {
#pragma GCC unroll 32
    for (Index round = 0; round < Count; ++round) body(round);
  } else {
#pragma GCC unroll 1
    for (Index round = 0; round < Count; ++round) body(round);
  }
}

/// Calls `body(turn)`. Up to `Most` turns are unrolled.
template <const auto& Nest, Index Most>
WEFT_INLINE void for_each_turn(const auto& body) {
  constexpr Index row = Nest.row;
  constexpr Index turn = Nest.turn;
  repeat<Nest.size() / row, Most / ceil_div(row, turn)>([&](Index index) WEFT_INLINE_LAMBDA {
    repeat<row / turn, Most>([&](Index at)
                                 WEFT_INLINE_LAMBDA { body(Turn<Nest, int{turn}>{index * row, at * turn}); });
    if constexpr (row % turn != 0) body(Turn<Nest, int{row % turn}>{index * row, row - row % turn});
  });
}

template <int Count>
WEFT_INLINE void for_each_index(const auto& body) {
  [&]<int... I>(std::integer_sequence<int, I...>)
      WEFT_INLINE_LAMBDA { (body(std::integral_constant<int, I>{}), ...); }(UpTo<Count>{});
}

}  // namespace weft::detail::inline WEFT_ISA
