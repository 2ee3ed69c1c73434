#pragma once

#include <weft/cpu/conv/image.hpp>

// Cuts a convolution's result into *tiles*, rectangles whose input stays in cache, and lays that input out so
// that neighbouring results read neighbouring elements. A *plane* is one channel of one image.
namespace weft::detail::inline WEFT_ISA {

struct PlaneTile {
  Index row, column, height, width;
};

/// The tiles of one plane of a result. Their sides are multiples of `rows` and `columns`, but the last along
/// each axis takes the remainder too.
class PlaneTiling {
 public:
  template <class T>
  PlaneTiling(const Correlation<T>& task, Index rows, Index columns)
      : height_(task.y.height), width_(task.y.width), tile_{0, 0, height_, width_} {
    constexpr Index wanted = Index{64 << 10} / Index{sizeof(T)};
    if (task.x.pixels() * task.w.channels <= wanted) return;
    const Sliding &down = task.window.rows, &across = task.window.columns;
    const Index results = wanted / (task.w.channels * down.stride * across.stride);
    // Neighbouring tiles both read the input along their border, which must be the lesser part of it.
    const auto side = [](Index size, const Sliding& axis, Index unit) {
      return ceil_div(greater(size, greater(4 * (axis.span() - 1) / axis.stride, 1)), unit) * unit;
    };
    tile_.width = lesser(side(greater(results, 512), across, columns), width_);
    tile_.height = lesser(side(results / tile_.width, down, rows), height_);
    down_ = height_ / tile_.height;
    across_ = width_ / tile_.width;
  }

  Index count() const { return down_ * across_; }
  PlaneTile largest() const { return at(down_ - 1, across_ - 1); }
  PlaneTile operator[](Index i) const { return across_ == 1 ? at(i, 0) : at(i / across_, i % across_); }

 private:
  PlaneTile at(Index i, Index j) const {
    const Index row = i * tile_.height, column = j * tile_.width;
    return {row, column, i + 1 == down_ ? height_ - row : tile_.height,
            j + 1 == across_ ? width_ - column : tile_.width};
  }

  Index height_, width_;
  PlaneTile tile_;
  Index down_ = 1, across_ = 1;
};

/// Copies `count` elements that lie `step` apart to consecutive places.
template <class T>
WEFT_INLINE void gather_row(T* to, const T* from, Index step, Index count) {
  constexpr AllLanes<T> lanes;
  Index at = 0;
  // A strided load reads on to just before the next element, so the last one is left to the plain loop.
  const auto by_registers = [&]<int Step>() WEFT_INLINE_LAMBDA {
    const Index last = count - width_of<T> - (Step == 1 ? 0 : 1);
    if (last < 0) return;
    const auto copy = [&](Index i) WEFT_INLINE_LAMBDA {
      if constexpr (Step == 1)
        lanes.store(to + i, simd::opaque(lanes.load(from + i)));
      else
        lanes.store(to + i, simd::load_strided<Step>(from + i * Step));
    };
#pragma GCC unroll 2
    for (; at < last; at += width_of<T>) copy(at);
    copy(last);
    at = last + width_of<T>;
  };
  if (step == 1) by_registers.template operator()<1>();
  if (step == 2) by_registers.template operator()<2>();
  if (step == 3) by_registers.template operator()<3>();
  if (step == 4) by_registers.template operator()<4>();
  for (; at < count; ++at) to[at] = from[at * step];
}

/// The input of a tile, from the first tap of its first window on. At a stride along the row, each row is
/// dealt into as many *phases*: with stride 2, its even columns and its odd ones.
template <class T>
struct TileInput {
  const T* data;
  Index channel_step, row_step, phase_step;

  /// The offset of a column.
  Index offset(Index column, Index stride) const {
    return stride == 1 ? column : column % stride * phase_step + column / stride;
  }
};

/// Gives the input of one tile at a time: in place, or if it needs padding or other steps, as a copy.
template <class T>
class TileReader {
 public:
  TileReader(const Scratch& scratch, const Correlation<T>& task, const PlaneTile& largest,
             bool always_copies = false)
      : scratch_(scratch),
        task_(task),
        largest_(largest),
        copies_(always_copies || task.x.column_step != 1 || task.window.columns.stride != 1) {}

  /// Whether even input without padding is copied.
  bool always_copies() const { return copies_; }

  TileInput<T> read(Index image, Index group, const PlaneTile& tile) {
    const Images<T>& x = task_.x;
    const auto& [down, across] = task_.window;
    const T* planes = x.at(image, 0, 0) + group * task_.w.channels * x.channel_step;
    const Index top = down.start(tile.row), left = across.start(tile.column);
    if (copies_ || top < 0 || left < 0 || top + down.reach(tile.height) > x.height ||
        left + across.reach(tile.width) > x.width) {
      return copy(planes, tile);
    }
    return {planes + top * x.row_step + left, x.channel_step, x.row_step, 0};
  }

 private:
  WEFT_NOINLINE TileInput<T> copy(const T* planes, const PlaneTile& tile) {
    const Images<T> x = task_.x;
    const auto [down, across] = task_.window;
    const Index channels = task_.w.channels;
    const Index overhang = (across.span() - 1) / across.stride;
    // Zeros are stored by whole registers, which may run over the end of a phase.
    const auto pitch = [&](Index width) {
      return (ceil_div(width + overhang, width_of<T>) + 1) * width_of<T>;
    };
    if (copy_ == nullptr) {
      const Shape shape{channels, down.reach(largest_.height), across.stride, pitch(largest_.width)};
      copy_ = take_elements<T>(scratch_, element_count(shape) + width_of<T>);
    }
    const Index top = down.start(tile.row), left = across.start(tile.column);
    const Index rows = down.reach(tile.height), columns = tile.width + overhang;
    const Index phase_step = pitch(tile.width), row_step = across.stride * phase_step;
    T* const data = copy_ + (left < 0 ? left & (width_of<T> - 1) : 0);  // aligns what follows the padding
    const auto clear = [](T* to, Index begin, Index end) WEFT_INLINE_LAMBDA {
      for (; begin < end; begin += width_of<T>)
        AllLanes<T>{}.store(to + begin, simd::opaque(simd::Batch<T>(T{0})));
    };
    for (Index phase = 0; phase < across.stride; ++phase) {
      const Interval inside = Sliding{columns, 1, across.stride, -left - phase}.taps(0, x.width);
      const Index first = left + phase + inside.begin * across.stride;
      T* to = data + phase * phase_step;
      for (Index channel = 0; channel < channels; ++channel) {
        for (Index row = top; row < top + rows; ++row, to += row_step) {
          if (row < 0 || row >= x.height || inside.size() == 0) {
            clear(to, 0, columns);
            continue;
          }
          clear(to, 0, inside.begin);
          gather_row(to + inside.begin,
                     planes + channel * x.channel_step + row * x.row_step + first * x.column_step,
                     across.stride * x.column_step, inside.size());
          clear(to, inside.end, columns);
        }
      }
    }
    return {data, rows * row_step, row_step, phase_step};
  }

  const Scratch& scratch_;
  const Correlation<T>& task_;
  PlaneTile largest_;
  bool copies_;
  T* copy_ = nullptr;
};

}  // namespace weft::detail::inline WEFT_ISA
