#pragma once

#include <weft/cpu/gemm/matrix.hpp>

// The innermost loops of a convolution whose lanes lie along the row. A *block* is eight registers of
// results, in a few evenly spaced *lines*, whose sums stay in registers. Taps that lie as far apart as the
// lines do form a *chain*: what the second reads for one line, the first reads for the next, so one load
// serves them all.
namespace weft::detail::inline WEFT_ISA {

inline constexpr int block_registers = 8;
inline constexpr int block_lines = 4;
inline constexpr int most_chained_taps = 3;

template <class T>
inline constexpr Index line_width = block_registers / block_lines * width_of<T>;

enum class BlockForm {
  four_lines,
  two_lines,
  one_run,      ///< consecutive registers, each a line of its own
  interleaved,  ///< four lines, in which a few channels take turns
};

/// `count` chains of `length` taps each, evenly spaced. `x` and `w` are the first one's offsets.
struct TapChains {
  Index x, w, length, count;
};

/// Computes blocks of a result. Steps are in elements.
template <class T>
struct RowKernel {
  const TapChains* chains;
  const TapChains* chains_end;
  Index x_line, w_line, y_line;  ///< from one line, or one tap of a chain, to the next
  Index x_chain, w_chain;        ///< from one chain to the next
  Index block_step;
  /// If interleaved, `period` channels take turns, and `block_step` moves on by `turn` of them. A weight or a
  /// bias is then `period + line_width` elements, in which the channels take turns too.
  Index period, turn;

  /// Computes `count` blocks along a row, the first of which starts with `channel`.
  template <BlockForm Form>
  WEFT_NOINLINE static void run(const RowKernel& kernel, T* y, const T* x, const T* w, const T* bias,
                                Index channel, Index count) {
    const Blocks<Form> blocks{kernel};  // a copy, or each store would force the members to be read again
    const auto each = [&](auto add) WEFT_INLINE_LAMBDA {
      for (; count > 0; --count, advance(x, blocks.block_step), advance(y, blocks.block_step)) {
        if constexpr (Form != BlockForm::interleaved) channel = 0;
        Batch sums[block_registers];
        blocks.start(sums, bias + channel);
        add(sums, w + channel);
        blocks.store(sums, y);
        channel += channel + blocks.turn < blocks.period ? blocks.turn : blocks.turn - blocks.period;
      }
    };
    // A short filter has a single entry, and would spend a third of its time on the loop over them.
    constexpr int usual_length = Form == BlockForm::one_run ? 1 : most_chained_taps;
    const TapChains first = *blocks.chains;
    if (blocks.chains + 1 == blocks.chains_end && first.length == usual_length) {
      x += first.x;
      w += first.w;
      return each([&](Batch* sums, const T* weights) WEFT_INLINE_LAMBDA {
        blocks.template add<usual_length>(sums, x, weights, first.count);
      });
    }
    each([&](Batch* sums, const T* weights) WEFT_INLINE_LAMBDA {
      const TapChains* next = blocks.chains;
      do {
        if (next->length == 1)
          blocks.template add<1>(sums, x + next->x, weights + next->w, next->count);
        else if (next->length == 2)
          blocks.template add<2>(sums, x + next->x, weights + next->w, next->count);
        else
          blocks.template add<most_chained_taps>(sums, x + next->x, weights + next->w, next->count);
      } while (++next != blocks.chains_end);
    });
  }

 private:
  using Batch = simd::Batch<T>;

  /// Moves a pointer on. Left to itself, the compiler prepares one for each line, and spills them.
  template <class Pointer>
  WEFT_INLINE static void advance(Pointer& pointer, Index step) {
    pointer += step;
    asm("" : "+r"(pointer));
  }

  template <BlockForm Form>
  struct Blocks;
};

template <class T>
template <BlockForm Form>
struct RowKernel<T>::Blocks : RowKernel {
  static constexpr int lines = Form == BlockForm::one_run     ? block_registers
                               : Form == BlockForm::two_lines ? 2
                                                              : block_lines;
  static constexpr int across = block_registers / lines;
  static constexpr int per_weight = Form == BlockForm::interleaved ? across : 1;  // registers
  static constexpr AllLanes<T> lanes{};

  // Loads are opaque, or the compiler repeats them for each use.
  WEFT_INLINE static Batch weight(const T* w, int in_line) {
    return Form == BlockForm::interleaved ? simd::opaque(lanes.load(w + in_line * width_of<T>)) : Batch(*w);
  }

  /// Steps from the register before `i` to register `i`.
  template <class Pointer>
  WEFT_INLINE static Pointer reach(Pointer& line, int i, Index step) {
    if constexpr (Form == BlockForm::one_run) return line + i * width_of<T>;
    if (i > 0 && i % across == 0) advance(line, step);
    return line + i % across * width_of<T>;
  }

  WEFT_INLINE static void start(Batch* sums, const T* bias) {
#pragma GCC unroll 8
    for (int i = 0; i < block_registers; ++i) sums[i] = i < across ? weight(bias, i) : sums[i - across];
  }

  template <int Length>
  WEFT_INLINE void add(Batch* sums, const T* x, const T* w, Index count) const {
    do {
      Batch weights[Length * per_weight];
#pragma GCC unroll 8
      for (int i = 0; i < Length * per_weight; ++i)
        weights[i] = weight(w + i / per_weight * this->w_line, i % per_weight);
      const T* line = x;
#pragma GCC unroll 32
      for (int i = 0; i < (lines + Length - 1) * across; ++i) {
        Batch values = lanes.load(reach(line, i, this->x_line));
        if constexpr (Length > 1) values = simd::opaque(values);
#pragma GCC unroll 4
        for (int tap = 0; tap < Length; ++tap) {
          const int sum = i - tap * across;
          if (sum >= 0 && sum < block_registers)
            sums[sum] = simd::fma(values, weights[tap * per_weight + i % per_weight], sums[sum]);
        }
#ifdef __clang__
        if constexpr (Length > 1) asm volatile("" ::: "memory");  // or it loads far ahead, and spills sums
#endif
      }
      advance(x, this->x_chain);
      advance(w, this->w_chain);
    } while (--count > 0);
  }

  WEFT_INLINE void store(const Batch* sums, T* y) const {
#pragma GCC unroll 8
    for (int i = 0; i < block_registers; ++i) lanes.store(reach(y, i, this->y_line), sums[i]);
  }
};

}  // namespace weft::detail::inline WEFT_ISA
