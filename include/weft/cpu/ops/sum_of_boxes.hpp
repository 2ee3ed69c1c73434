#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include <weft/cpu/ops/array_kernel.hpp>

// Adds up arrays that each cover a *box* of the result, as the gradients of a stencil's slices do, in one
// pass. The boxes' edges cut each row into *segments*, and each segment is summed in registers over the terms
// that cover it.
namespace weft::detail::inline WEFT_ISA {

inline constexpr int most_boxes = 64;

template <class T>
class SumOfBoxes {
 public:
  /// `corners` has each term's first position, an index for each axis.
  static void run(const OpInfo& /*op*/, const Index* corners, Operands terms, const Strided& result,
                  const Epilogue& /*done*/) {
    const Scratch scratch;
    SumOfBoxes sum(corners, terms, result, *scratch);
    std::uint64_t all = 0;
    for (int i = 0; i < sum.boxes_.size(); ++i) all |= std::uint64_t{1} << i;
    sum.add_from(0, result.as<T>(), all, scratch->take<Index>((sum.last_ + 1) * sum.boxes_.size()).data());
  }

 private:
  using Batch = simd::Batch<T>;
  static constexpr Index width = Batch::size;
  static constexpr int most_batches = 8;

  struct Box {
    const T* data;
    Dims corner;
    Shape shape;
    Dims strides;
  };

  struct Segment {
    Index begin;
    Index end;
    std::uint64_t terms;
  };

  // Trailing axes that every term spans become part of the row.
  SumOfBoxes(const Index* corners, Operands terms, const Strided& result, Arena& arena)
      : shape_(result.shape),
        boxes_(arena.reserve<Box>(static_cast<int>(terms.size()))),
        last_(shape_.size() - 1) {
    const auto spans = [&](const Strided& term) { return term.shape[last_] == shape_[last_]; };
    while (last_ > 0 && std::all_of(terms.begin(), terms.end(), spans)) --last_;
    const Index inner = extent_product(shape_, last_ + 1, shape_.size());
    Items<Index> edges = arena.reserve<Index>(2 * static_cast<int>(terms.size()) + 2);
    for (const Strided& term : terms) {
      const Strided dense = contiguous(term, arena);
      Box& box = boxes_.push({dense.as<T>(), {}, dense.shape, dense.strides});
      while (box.corner.size() < shape_.size()) box.corner.push_back(*corners++);
      edges.push(box.corner[last_] *= inner);
      edges.push(box.corner[last_] + (box.shape[last_] *= inner));
    }
    strides_ = row_major_strides(shape_);
    edges.push(0);
    edges.push(shape_[last_] * inner);
    segments_ = arena.reserve<Segment>(edges.size());
    for (Index begin = 0; begin < edges.back(); begin = segments_.back().end) {
      Segment& segment = segments_.push({begin, edges.back(), 0});
      for (const Index edge : edges) segment.end = edge > begin ? lesser(segment.end, edge) : segment.end;
      for (int i = 0; i < boxes_.size(); ++i) segment.terms |= std::uint64_t{covers(i, last_, begin)} << i;
    }
  }

  bool covers(int box, int axis, Index position) const {
    return static_cast<std::size_t>(position - boxes_[box].corner[axis]) <
           static_cast<std::size_t>(boxes_[box].shape[axis]);
  }

  /// `offsets` has room, for this axis and each later one, for where each term's row would have its column 0.
  void add_from(int axis, T* target, std::uint64_t terms, Index* offsets) const {
    const int count = boxes_.size();
    if (axis == 0) {
      for (int i = 0; i < count; ++i) offsets[i] = -boxes_[i].corner[last_];
    }
    if (axis == last_) return add_row(target, terms, offsets);
    Index* inner = offsets + count;
    for (Index position = 0; position < shape_[axis]; ++position, target += strides_[axis]) {
      std::uint64_t covering = 0;
      for (int i = 0; i < count; ++i) {
        covering |= std::uint64_t{covers(i, axis, position)} << i;
        inner[i] = offsets[i] + (position - boxes_[i].corner[axis]) * boxes_[i].strides[axis];
      }
      axis + 1 == last_ ? add_row(target, terms & covering, inner)
                        : add_from(axis + 1, target, terms & covering, inner);
    }
  }

  WEFT_NOINLINE void add_row(T* row, std::uint64_t covering, const Index* offsets) const {
    for (const Segment& segment : segments_) {
      const std::uint64_t terms = segment.terms & covering;
      Index at = segment.begin;
      for (; segment.end - segment.begin < width && at < segment.end; ++at) {
        T total = 0;
        for (std::uint64_t left = terms; left != 0; left &= left - 1) {
          const int i = std::countr_zero(left);
          total += boxes_[i].data[offsets[i] + at];
        }
        row[at] = total;
      }
      for (; segment.end - at >= most_batches * width; at += most_batches * width)
        add_run<most_batches>(row, terms, offsets, at, at + most_batches * width);
      if (at < segment.end) add_rest<most_batches>(row, terms, offsets, at, segment.end);
    }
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
    const auto place = [&](int batch) WEFT_INLINE_LAMBDA {
      return batch + 1 < Batches ? batch * width : end - begin - width;
    };
    Batch totals[Batches];
#pragma GCC unroll 8
    for (Batch& total : totals) total = Batch(T{0});
    for (; terms != 0; terms &= terms - 1) {
      const int i = std::countr_zero(terms);
      const T* source = boxes_[i].data + (offsets[i] + begin);
#pragma GCC unroll 8
      for (int batch = 0; batch < Batches; ++batch)
        totals[batch] = simd::add(totals[batch], Batch::load_unaligned(source + place(batch)));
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
