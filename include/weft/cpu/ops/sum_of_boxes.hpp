#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include <weft/cpu/ops/array_kernel.hpp>
#include <weft/plan/view_sums.hpp>

// Adds up multiples of arrays that each cover a *box* of the result, as the gradients of a stencil's slices
// do, in one pass. The boxes' edges cut each row into *segments*, and each is summed in registers over the
// terms that cover it. Where edges lie close together, a *frame* of one register masks each term's lanes.
namespace weft::detail::inline WEFT_ISA {

template <class T>
class SumOfBoxes {
 public:
  /// Each term has two operands, its array and then a scalar by which to multiply it, or else the array
  /// again. Its attributes are the bits of another factor, and then its first position, an index for each
  /// axis. A row is at least a register long.
  static void run(const OpInfo& /*op*/, const Index* attributes, Operands operands, const Strided& result,
                  const Epilogue& /*done*/) {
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

  /// One term's part in a frame.
  struct FrameLanes {
    simd::Bits<T> mask[width];
    T scale[width];
  };

  struct Segment {
    Index begin;
    Index end;
    std::uint64_t terms;
    const FrameLanes* frame;  // by term, if it is one
  };

  // Trailing axes that every term spans become part of the row.
  SumOfBoxes(const Index* attributes, Operands operands, const Strided& result, Arena& arena)
      : shape_(result.shape),
        strides_(row_major_strides(shape_)),
        boxes_(arena.reserve<Box>(static_cast<int>(operands.size() / 2))),
        last_(0) {
    for (std::size_t i = 0; i < operands.size(); i += 2) {
      const Strided dense = contiguous(operands[i], arena);
      const T scale =
          Literal{*attributes++}.as<T>() * (operands[i + 1].shape.empty() ? *operands[i + 1].as<T>() : T{1});
      Box& box =
          boxes_.push({dense.as<T>(), scale, element_count(dense.shape), {}, dense.shape, dense.strides});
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
      Index end = next_edge(last_, begin, length);
      const bool is_frame = end - begin < width;
      if (!is_frame && end < length && length - end < width && length - begin >= 2 * width)
        end = length - width;
      if (is_frame) begin = lesser(begin, length - width);
      FrameLanes* frame = is_frame ? arena.take<FrameLanes>(boxes_.size()).data() : nullptr;
      Segment& segment = segments_.push({begin, is_frame ? begin + width : end, 0, frame});
      for (int i = 0; i < boxes_.size(); ++i) {
        for (Index lane = 0; lane < (is_frame ? width : 1); ++lane) {
          const bool is_covered = covers(i, last_, begin + lane);
          segment.terms |= std::uint64_t{is_covered} << i;
          if (is_frame) frame[i].mask[lane] = is_covered ? ~simd::Bits<T>{} : 0;
          if (is_frame) frame[i].scale[lane] = is_covered ? boxes_[i].scale : 0;
        }
      }
    }
    is_framed_ = segments_.size() == 3 && segments_[0].frame != nullptr && segments_[1].frame == nullptr &&
                 segments_[2].frame != nullptr &&
                 ((segments_[0].terms | segments_[2].terms) & ~segments_[1].terms) == 0;
  }

  bool covers(int box, int axis, Index position) const {
    return static_cast<std::size_t>(position - boxes_[box].corner[axis]) <
           static_cast<std::size_t>(boxes_[box].shape[axis]);
  }

  /// `offsets` say where each term's row would have its column 0, and are followed by room for the later
  /// axes'.
  void add_from(int axis, T* target, std::uint64_t terms, Index* offsets) const {
    // The second test only shows the compiler that the recursion ends.
    if (axis == last_ || axis == max_rank - 1) return add_row(target, terms, offsets);
    const int count = boxes_.size();
    Index* inner = offsets + count;
    Index steps[most_boxes];
    for (int i = 0; i < count; ++i) steps[i] = boxes_[i].strides[axis];
    for (Index position = 0, end = 0; position < shape_[axis];) {
      // Up to `end`, the same terms cover each position. The rows between those edges have neighbours in
      // memory.
      end = next_edge(axis, position, shape_[axis]);
      std::uint64_t covering = 0;
      for (int i = 0; i < count; ++i) {
        covering |= std::uint64_t{covers(i, axis, position)} << i;
        inner[i] = offsets[i] + (position - boxes_[i].corner[axis]) * steps[i];
      }
      for (const Index begin = position; position < end; ++position, target += strides_[axis]) {
        const bool is_inside = is_framed_ && axis + 1 == last_ && position > begin && position + 1 < end;
        is_inside ? add_segment<true>(target, segments_[1], terms & covering, inner)
                  : add_from(axis + 1, target, terms & covering, inner);
        for (int i = 0; i < count; ++i) inner[i] += steps[i];
      }
    }
  }

  Index next_edge(int axis, Index position, Index end) const {
    for (const Box& box : boxes_) {
      for (const Index edge : {box.corner[axis], box.corner[axis] + box.shape[axis]})
        end = edge > position ? lesser(end, edge) : end;
    }
    return end;
  }

  WEFT_NOINLINE void add_row(T* row, std::uint64_t covering, const Index* offsets) const {
    for (const Segment& segment : segments_) {
      if (segment.frame == nullptr) {
        add_segment<false>(row, segment, covering, offsets);
        continue;
      }
      Batch total(T{0});
      for (std::uint64_t terms = segment.terms & covering; terms != 0; terms &= terms - 1) {
        const int i = std::countr_zero(terms);
        total = add_in_frame(total, segment, i, load_clamped(boxes_[i], offsets[i] + segment.begin));
      }
      total.store_unaligned(row + segment.begin);
    }
  }

  /// The lanes that a term does not cover may hold anything.
  WEFT_INLINE static Batch add_in_frame(Batch total, const Segment& segment, int term, Batch values) {
    const FrameLanes& lanes = segment.frame[term];
    const auto kept = simd::to_bits(values) & simd::Batch<simd::Bits<T>>::load_unaligned(lanes.mask);
    return simd::fma(simd::reinterpret<T>(kept), Batch::load_unaligned(lanes.scale), total);
  }

  static Batch load_clamped(const Box& box, Index first) {
    if (first >= 0 && first + width <= box.size) return Batch::load_unaligned(box.data + first);
    T values[width];
    for (Index lane = 0; lane < width; ++lane)
      values[lane] = box.data[std::clamp<Index>(first + lane, 0, box.size - 1)];
    return Batch::load_unaligned(values);
  }

  /// If it is `Framed`, it also takes the frames on either side.
  template <bool Framed>
  WEFT_NOINLINE void add_segment(T* row, const Segment& segment, std::uint64_t covering,
                                 const Index* offsets) const {
    const std::uint64_t terms = segment.terms & covering;
    Index at = segment.begin;
    while (segment.end - at > most_batches * width) {
      add_run<most_batches, false>(row, terms, offsets, at, at + most_batches * width);
      // The later runs store at aligned addresses.
      at += most_batches * width -
            address_of(reinterpret_cast<std::byte*>(row + at)) / Index{sizeof(T)} % width;
    }
    add_rest<most_batches, Framed>(row, terms, offsets, at, segment.end);
  }

  template <int Batches, bool Framed>
  WEFT_INLINE void add_rest(T* row, std::uint64_t terms, const Index* offsets, Index begin, Index end) const {
    if constexpr (Batches > 1) {
      if (end - begin <= (Batches - 1) * width)
        return add_rest<Batches - 1, Framed>(row, terms, offsets, begin, end);
    }
    add_run<Batches, Framed>(row, terms, offsets, begin, end);
  }

  /// The last register ends at `end`, and may overlap what comes before.
  template <int Batches, bool Framed>
  WEFT_INLINE void add_run(T* row, std::uint64_t terms, const Index* offsets, Index begin, Index end) const {
    const auto place = [&](int batch) WEFT_INLINE_LAMBDA {
      return batch + 1 < Batches ? begin + batch * width : end - width;
    };
    const Segment head = segments_[0];
    const Segment tail = segments_.back();
    Batch totals[Batches + 2];
#pragma GCC unroll 10
    for (Batch& total : totals) total = Batch(T{0});
    for (; terms != 0; terms &= terms - 1) {
      const int i = std::countr_zero(terms);
      const auto load = [&, source = boxes_[i].data, offset = offsets[i]](Index column)
                            WEFT_INLINE_LAMBDA { return Batch::load_unaligned(source + (offset + column)); };
      const Batch scale(boxes_[i].scale);
      if constexpr (Framed) totals[Batches] = add_in_frame(totals[Batches], head, i, load(0));
#pragma GCC unroll 8
      for (int batch = 0; batch < Batches; ++batch)
        totals[batch] = simd::fma(load(place(batch)), scale, totals[batch]);
      if constexpr (Framed)
        totals[Batches + 1] = add_in_frame(totals[Batches + 1], tail, i, load(tail.begin));
    }
    if constexpr (Framed) totals[Batches].store_unaligned(row);
#pragma GCC unroll 8
    for (int batch = 0; batch < Batches; ++batch) totals[batch].store_unaligned(row + place(batch));
    if constexpr (Framed) totals[Batches + 1].store_unaligned(row + tail.begin);
  }

  Shape shape_;
  Dims strides_;
  Items<Box> boxes_;
  Items<Segment> segments_;
  bool is_framed_ = false;  // a row is one segment between two frames, as most are
  int last_;                // the axis of the rows
};

}  // namespace weft::detail::inline WEFT_ISA
