#pragma once

#include <weft/cpu/gemm/matrix.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Prefetches the next block of an operand during the work on this one. Each `fetch` asks for a few *runs*,
/// of four cache lines each, and the next goes on from there.
template <class T>
class Lookahead {
 public:
  Lookahead() = default;

  /// The block is `layers` matrices with contiguous rows, `layer_step` apart. It is spread over `calls`
  /// fetches.
  Lookahead(Matrix<T> first, Index rows, Index columns, Index calls, Index layers = 1, Index layer_step = 0)
      : first_(first),
        rows_(rows),
        columns_(columns),
        layers_(layers),
        layer_step_(layer_step),
        runs_per_call_(lesser(ceil_div(layers * rows * ceil_div(columns, run), greater(calls, 1)),
                              most_runs_per_call)) {}

  bool is_done() const { return layers_ == 0; }

  WEFT_INLINE void fetch() {
    Index start = row_start_, column = column_;
    for (Index left = runs_per_call_; left > 0 && !is_done(); --left) {
#pragma GCC unroll 4
      for (Index at = 0; at < run; at += line) prefetch<Cache::second>(first_.data, start + column + at);
      if ((column += run) < columns_) continue;
      column = 0;
      start += first_.row_step;
      if (++row_ < rows_) continue;
      row_ = 0;
      start += layer_step_ - rows_ * first_.row_step;
      --layers_;
    }
    row_start_ = start;
    column_ = column;
  }

 private:
  static constexpr Index line = cache_line / Index{sizeof(T)};
  static constexpr Index run = 4 * line;
  /// Further requests would hold up the arithmetic.
  static constexpr Index most_runs_per_call = 6;

  Matrix<T> first_;
  Index rows_ = 0;
  Index columns_ = 0;
  Index layers_ = 0;
  Index layer_step_ = 0;
  Index runs_per_call_ = 0;
  Index row_ = 0;
  Index row_start_ = 0;
  Index column_ = 0;
};

}  // namespace weft::detail::inline WEFT_ISA
