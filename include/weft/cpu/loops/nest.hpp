#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include <weft/core/strided.hpp>
#include <weft/cpu/loops/reducer.hpp>

// A *nest* is the loops around a stage. A *stream* is the way that one operand or result moves through all
// those loops: a stride for each. The stage's *kernel* runs only the innermost two, rows and columns, and is
// told of each stream by a *port*: where it starts, and how to walk along a row.
namespace weft::detail::inline WEFT_ISA {

/// How a kernel walks one operand along a row.
enum class Walk : std::uint8_t {
  along,   ///< Loads or stores consecutive elements.
  stream,  ///< Stores consecutive elements, past the cache.
  stay,    ///< Loads one element for the whole row, as of a broadcast column, or stores where nobody reads.
  accumulate,  ///< Adds each element to a total of its own, as a sum across rows does.
  fold,        ///< Adds the whole row up into one pack, and stores that.
  /// For a sum across rows, when the kernel is sent down a strip of columns: it keeps the strip's totals in
  /// registers, and adds them to the result at the bottom.
  down,
};

struct Port {
  std::byte* data;
  Index row_step;   // bytes
  Index pack_step;  // bytes
  Walk walk;
  // Narrow, so that one store sets them with `walk`.
  std::int8_t fetch_drift = 0;   // bytes that the distance below changes by with each pack
  std::int16_t fetch_lines = 0;  // how far ahead of its loads a kernel may prefetch

  Port() = default;
  Port(std::byte* first, Index bytes_per_row, Walk how, Index element_size)
      : data(first),
        row_step(bytes_per_row),
        pack_step(how == Walk::stay || how == Walk::fold ? 0 : simd::lanes * element_size),
        walk(how) {}
};

/// The innermost two loops: the only code that is a template of the plan. It takes a row in turns of several
/// packs. Given a `width`, it takes one pack of that many elements for each of the `columns`.
using StageKernel = void (*)(const void* context, const Port* ports, Index rows, Index columns, int width);

struct StageCode {
  StageKernel kernel = nullptr;
  const void* context = nullptr;
  int unroll = 0;                // packs in a turn; 0 if it knows nothing of `width` and `Walk::down`
  bool wants_long_rows = false;  // each row costs it much
  bool fetches_ahead = false;    // it heeds `fetch_lines`
};

/// The most elements that one call of a kernel folds into a pack. Longer rows are cut, to bound rounding
/// error.
inline constexpr Index longest_fold = 1024 * Index{simd::lanes};

enum class Access : std::uint8_t { read, store, reduce, discard };

/// The part of a sweep's next block that one nest prefetches while it reads this block.
struct FetchShare {
  static constexpr int whole = 32;

  int first = 0;
  int size = whole;
};

/// One operand's way through a loop nest. A reduction's result is dense, in the order of the nest's axes.
struct Stream {
  Index stride[max_rank];  // bytes
  Index element_size;
  Access access;
  const Reducer* reducer;
  Index terms;          // of a reduction: elements per result
  bool bypasses_cache;  // of a store that nothing reads soon
  FetchShare fetches{};
  bool counts = false;  // it reads positions, which have no memory: see counting.hpp
};

/// Loops, outermost first, around a kernel.
struct Nest {
  StageCode code;
  int cost = 1;  // simple operations per element
  Dims extent;
  Items<Stream> streams;

  int rank() const { return extent.size(); }

  Index elements(int first_axis = 0) const {
    Index count = 1;
    for (int axis = first_axis; axis < rank(); ++axis) count *= extent[axis];
    return count;
  }

  void swap_loops(int a, int b) {
    std::swap(extent[a], extent[b]);
    for (Stream& stream : streams) std::swap(stream.stride[a], stream.stride[b]);
  }

  /// Where a stream is after so many runs through the `inner_axes`.
  Index offset_of(int stream, Index runs, int inner_axes = 1) const {
    const Index* stride = streams[stream].stride;
    Index offset = 0;
    for (int axis = rank() - inner_axes - 1; axis > 0; runs /= extent[axis--])
      offset += runs % extent[axis] * stride[axis];
    return offset + runs * stride[0];
  }

  /// Whether its arrays are likely to be in the second-level cache.
  bool is_in_cache() const { return elements() <= Index{1} << 17; }

  /// The size of a reduction's result, from one axis inwards.
  Index result_bytes(const Stream& stream, int first_axis = 0) const {
    for (int axis = first_axis; axis < rank(); ++axis) {
      if (stream.stride[axis] != 0) return stream.stride[axis] * extent[axis];
    }
    return stream.element_size;
  }
};

inline void set_strides(Stream& stream, const Shape& shape, const Dims& strides, int rank) {
  const int lead = rank - shape.size();
  for (int axis = 0; axis < rank; ++axis) {
    const bool moves = axis >= lead && shape[axis - lead] != 1;
    stream.stride[axis] = moves ? strides[axis - lead] * stream.element_size : 0;
  }
}

/// The axes of `shape` that are longer than 1, outermost first, in the order that most streams lie in memory.
inline Dims memory_order(const Shape& shape, Items<const Stream> streams) {
  const auto belongs_outside = [&](Index inner, Index outer) {
    int votes = 0;
    for (const Stream& stream : streams) {
      const Index a = std::abs(stream.stride[inner]);
      const Index b = std::abs(stream.stride[outer]);
      if (a != 0 && b != 0) votes += a > b ? 1 : -1;
    }
    return votes > 0;
  };
  Dims order;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    order.push_back(axis);
    for (int at = order.size() - 1; at > 0 && belongs_outside(order[at], order[at - 1]); --at) {
      std::swap(order[at], order[at - 1]);
    }
  }
  return order;
}

/// Turns strides by axis of `shape` into loops in the given order, merging neighbours that every stream
/// allows.
inline void set_loops(Nest& nest, const Shape& shape, const Dims& order) {
  Dims innermost;  // of the axes merged into each loop
  for (const Index axis : order) {
    const Index extent = shape[static_cast<int>(axis)];
    bool merges = !innermost.empty();
    for (const Stream& stream : nest.streams) {
      merges = merges && stream.stride[innermost.back()] == stream.stride[axis] * extent;
    }
    if (merges) {
      nest.extent[nest.rank() - 1] *= extent;
      innermost[nest.rank() - 1] = axis;
    } else {
      nest.extent.push_back(extent);
      innermost.push_back(axis);
    }
  }
  for (Stream& stream : nest.streams) {
    const Stream by_axis = stream;
    for (int loop = 0; loop < nest.rank(); ++loop) stream.stride[loop] = by_axis.stride[innermost[loop]];
    if (order.empty()) stream.stride[0] = stream.access == Access::store ? stream.element_size : 0;
  }
  if (order.empty()) nest.extent.push_back(1);
}

}  // namespace weft::detail::inline WEFT_ISA
