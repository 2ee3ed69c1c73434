#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include <weft/cpu/ops/array_kernel.hpp>

// Adds up multiples of arrays that each cover a *box* of the result, as the gradients of a stencil's slices do, in
// one pass. The boxes' edges cut each row into *segments*, and each is summed in registers over the terms that
// cover it. Where edges lie close together, a *frame* of one register masks each term's lanes.
namespace weft::detail::inline WEFT_ISA {

inline constexpr int most_boxes = 64;

template <class T>
class SumOfBoxes {
 public:
  /// Each term has two operands, its array and then a scalar by which to multiply it, or else the array again. Its attributes are the bits of
  /// another factor, and then its first position, an index for each axis. A row is at least a register long.
  static void run(const OpInfo& /*op*/, const Index* attributes, Operands operands, const Strided& result, const Epilogue& /*done*/) {
    const Scratch scratch;
    const SumOfBoxes sum(attributes, operands, result, *scratch);
    const Items<Index> offsets = scratch->take<Index>((sum.last_ + 1) * sum.boxes_.size());
    for (int i = 0; i < sum.boxes_.size(); ++i) offsets[i] = -sum.boxes_[i].corner[sum.last_];
    sum.add_from(0, result.as<T>(), ~std::uint64_t{0}, offsets.data());
  }

 private:
  using Batch = simd::Batch<T>;
  static constexpr Index width = Batch::size;
  static constexpr int most_batches = 8;

  struct Box {
    const T* data;
    T scale;
    Index size;
    Dims corner;
    Shape shape;
    Dims strides;
  };

  struct Segment {
    Index begin;
    Index end;
    std::uint64_t terms;
    const T* lanes;  // of a frame: for each term, 1 in the lanes that it covers
  };

  // Trailing axes that every term spans become part of the row.
  SumOfBoxes(const Index* attributes, Operands operands, const Strided& result, Arena& arena)
      : shape_(result.shape),
        strides_(row_major_strides(shape_)),
        boxes_(arena.reserve<Box>(static_cast<int>(operands.size() / 2))),
        last_(0) {
    for (std::size_t i = 0; i < operands.size(); i += 2) {
      const Strided dense = contiguous(operands[i], arena);
      const T scale = Literal{*attributes++}.as<T>() * (operands[i + 1].shape.empty() ? *operands[i + 1].as<T>() : T{1});
      Box& box = boxes_.push({dense.as<T>(), scale, element_count(dense.shape), {}, dense.shape, dense.strides});
      for (int axis = 0; axis < shape_.size(); ++axis) {
        box.corner.push_back(*attributes++);
        if (box.shape[axis] != shape_[axis]) last_ = static_cast<int>(greater(last_, axis));
      }
    }
    for (Box& box : boxes_) {
      box.corner[last_] *= strides_[last_];
      box.shape[last_] *= strides_[last_];
    }
    cut_row(shape_[last_] * strides_[last_], arena);
  }

  void cut_row(Index length, Arena& arena) {
    segments_ = arena.reserve<Segment>(4 * boxes_.size() + 2);
    for (Index begin = 0; begin < length; begin = segments_.back().end) {
      Index end = length;
      for (const Box& box : boxes_) {
        for (const Index edge : {box.corner[last_], box.corner[last_] + box.shape[last_]}) end = edge > begin ? lesser(end, edge) : end;
      }
      const bool is_frame = end - begin < width;
      if (is_frame) begin = lesser(begin, length - width);
      T* lanes = is_frame ? arena.take<T>(boxes_.size() * width).data() : nullptr;
      Segment& segment = segments_.push({begin, is_frame ? begin + width : end, 0, lanes});
      for (int i = 0; i < boxes_.size(); ++i) {
        for (Index lane = 0; lane < (is_frame ? width : 1); ++lane) {
          segment.terms |= std::uint64_t{covers(i, last_, begin + lane)} << i;
          if (is_frame) lanes[i * width + lane] = covers(i, last_, begin + lane) ? 1 : 0;
        }
      }
    }
  }

  bool covers(int box, int axis, Index position) const {
    return static_cast<std::size_t>(position - boxes_[box].corner[axis]) < static_cast<std::size_t>(boxes_[box].shape[axis]);
  }

  /// `offsets` say where each term's row would have its column 0, and are followed by room for the later axes'.
  void add_from(int axis, T* target, std::uint64_t terms, Index* offsets) const {
    if (axis == last_) return add_row(target, terms, offsets);
    const int count = boxes_.size();
    Index* inner = offsets + count;
    for (Index position = 0; position < shape_[axis]; ++position, target += strides_[axis]) {
      std::uint64_t covering = 0;
      for (int i = 0; i < count; ++i) {
        covering |= std::uint64_t{covers(i, axis, position)} << i;
        inner[i] = offsets[i] + (position - boxes_[i].corner[axis]) * boxes_[i].strides[axis];
      }
      axis + 1 == last_ ? add_row(target, terms & covering, inner) : add_from(axis + 1, target, terms & covering, inner);
    }
  }

  WEFT_NOINLINE void add_row(T* row, std::uint64_t covering, const Index* offsets) const {
    for (const Segment& segment : segments_) {
      const std::uint64_t terms = segment.terms & covering;
      if (segment.lanes != nullptr) {
        sum_frame(segment, terms, offsets).store_unaligned(row + segment.begin);
        continue;
      }
      Index at = segment.begin;
      for (; segment.end - at >= most_batches * width; at += most_batches * width)
        add_run<most_batches>(row, terms, offsets, at, at + most_batches * width);
      if (at < segment.end) add_rest<most_batches>(row, terms, offsets, at, segment.end);
    }
  }

  // The lanes that a term does not cover are read from its neighbouring rows, if it has any.
  WEFT_INLINE Batch sum_frame(const Segment& frame, std::uint64_t terms, const Index* offsets) const {
    const Batch zero(T{0});
    Batch total = zero;
    for (; terms != 0; terms &= terms - 1) {
      const int i = std::countr_zero(terms);
      const Box& box = boxes_[i];
      const Index first = offsets[i] + frame.begin;
      const Batch values = first >= 0 && first + width <= box.size ? Batch::load_unaligned(box.data + first) : load_at_end(box, first);
      const auto is_covered = Batch::load_unaligned(frame.lanes + i * width) > zero;
      total = simd::select(is_covered, simd::fma(values, Batch(box.scale), total), total);
    }
    return total;
  }

  WEFT_INLINE static Batch load_at_end(const Box& box, Index first) {
    T values[width];
#pragma GCC unroll 1
    for (Index lane = 0; lane < width; ++lane) values[lane] = box.data[std::clamp<Index>(first + lane, 0, box.size - 1)];
    return Batch::load_unaligned(values);
  }

  template <int Batches>
  WEFT_INLINE void add_rest(T* row, std::uint64_t terms, const Index* offsets, Index begin, Index end) const {
    if constexpr (Batches > 1) {
      if (end - begin <= (Batches - 1) * width) return add_rest<Batches - 1>(row, terms, offsets, begin, end);
    }
    add_run<Batches>(row, terms, offsets, begin, end);
  }

  /// The last register ends at `end`, and may overlap what comes before.
  template <int Batches>
  WEFT_INLINE void add_run(T* row, std::uint64_t terms, const Index* offsets, Index begin, Index end) const {
    const auto place = [&](int batch) WEFT_INLINE_LAMBDA { return batch + 1 < Batches ? batch * width : end - begin - width; };
    Batch totals[Batches];
#pragma GCC unroll 8
    for (Batch& total : totals) total = Batch(T{0});
    for (; terms != 0; terms &= terms - 1) {
      const int i = std::countr_zero(terms);
      const T* source = boxes_[i].data + (offsets[i] + begin);
      const Batch scale(boxes_[i].scale);
#pragma GCC unroll 8
      for (int batch = 0; batch < Batches; ++batch) totals[batch] = simd::fma(Batch::load_unaligned(source + place(batch)), scale, totals[batch]);
    }
#pragma GCC unroll 8
    for (int batch = 0; batch < Batches; ++batch) totals[batch].store_unaligned(row + begin + place(batch));
  }

  Shape shape_;
  Dims strides_;
  Items<Box> boxes_;
  Items<Segment> segments_;
  int last_;  // the axis of the rows
};

}  // namespace weft::detail::inline WEFT_ISA
