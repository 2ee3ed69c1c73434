#pragma once

#include <algorithm>
#include <cstdlib>
#include <utility>

#include <weft/cpu/epilogue.hpp>
#include <weft/cpu/gemm/micro_kernel.hpp>
#include <weft/cpu/gemm/product.hpp>

// A large product, cut up for the caches. A *block* is a part of B, up to 256 kB, that stays in L2 while all
// of A's rows pass over it, a *band* of about 48 at a time. If B's layout does not suit the micro-kernel,
// each block is first *packed*: copied into *panels*, contiguous strips of columns that are one patch wide.
//
// Blocks split the depth in the same places on any number of threads, so each sum keeps its bits.
namespace weft::detail::inline WEFT_ISA {

inline constexpr Index block_depth_bytes = 1024;
inline constexpr Index block_bytes = Index{256} << 10;
inline constexpr Index in_place_bytes = Index{32} << 10;  ///< a block spread over more than this is copied
inline constexpr Index epilogue_elements = 4096;          ///< the least that is worth a call of the epilogue

/// The part size that cuts `total` into the fewest near-equal parts of at most `limit`, rounded up to a
/// `multiple`.
constexpr Index even_part(Index total, Index limit, Index multiple) {
  return total <= limit ? total : round_up(ceil_div(total, ceil_div(total, limit)), multiple);
}

/// Copies B into panels of a patch's width, each contiguous, with zeros past its last column.
template <class T>
void pack_panels(T* panels, Matrix<T> b, Index depth, Index columns) {
  constexpr Index width = patch_width<T>;
  constexpr AllLanes<T> lanes;
  const Index whole = columns - columns % width;
  const Index by_rows = b.column_step == 1 ? whole : 0;
  // A few rows at a time, so that both sides move through whole cache lines in few streams.
  constexpr Index band = 8;
  for (Index first = 0; first < depth && by_rows > 0; first += band) {
    const Index count = lesser(band, depth - first);
    for (Index column = 0; column < by_rows; column += width) {
      T* to = panels + column * depth + first * width;
      const T* from = &b(first, column);
      for (Index k = 0; k < count; ++k, to += width, from += b.row_step) {
#pragma GCC unroll 8
        for (Index j = 0; j < width; j += width_of<T>) lanes.store(to + j, lanes.load(from + j));
      }
    }
  }
  if (whole < columns) std::fill_n(panels + whole * depth, width * depth, T{0});
  for (Index column = by_rows; column < columns; column += width)
    copy_matrix({panels + column * depth, width}, b.from(0, column), depth, lesser(width, columns - column));
}

/// Computes a range of rows on this thread. `done` numbers the result's elements from `first`.
template <class T>
class BlockedProduct {
 public:
  BlockedProduct(const Product<T>& product, Index begin, Index end, const Epilogue& done, Index first)
      : product_(product), begin_(begin), end_(end), done_(done), first_(first) {
    // With few rows most of the time goes into packing, which is faster for shallow, wide blocks. The choice
    // must not depend on the count of columns: threads may have split them, and the depth decides the bits.
    const bool shallow =
        product.rows <= 2 * band_rows && product.b.row_step * most_depth * size > block_bytes;
    block_depth_ = even_part(product.depth, shallow ? most_depth / 2 : most_depth, 8);
    const bool fits = product.columns * block_depth_ * size <= block_bytes;
    block_columns_ = fits ? product.columns
                          : even_part(product.columns, block_bytes / size / block_depth_, patch_width<T>);
    const auto scattered = [&](Index step) { return std::abs(step) * block_depth_ * size > in_place_bytes; };
    if (product.b.column_step != 1 || product.columns % width_of<T> != 0 ||
        (scattered(product.b.row_step) && end - begin > patch_height)) {
      panels_ = take_elements<T>(scratch_, round_up(block_columns_, patch_width<T>) * block_depth_);
    }
    if (product.a_rows != nullptr) return;
    if (scattered(product.a.column_step) && block_columns_ > patch_width<T>)
      copy_of_a_.data = take_elements<T>(scratch_, most_band_rows * copy_of_a_.row_step);
    const Matrix<T> a = copy_of_a_.data == nullptr ? product.a : copy_of_a_;
    for (Index i = 0, rows = lesser(end - begin, most_band_rows); i < rows; ++i) a_rows_[i] = i * a.row_step;
    for (Index k = 0; k < block_depth_; ++k) a_columns_[k] = k * a.column_step;
  }

  /// The depth is not 0.
  void run() {
    for (Index column = 0; column < product_.columns; column += block_columns_) {
      for (Index k = 0; k < product_.depth; k += block_depth_)
        run_block(k, column, lesser(block_depth_, product_.depth - k),
                  lesser(block_columns_, product_.columns - column));
    }
  }

 private:
  static constexpr Index size = sizeof(T);
  static constexpr Index most_depth = block_depth_bytes / size;
  static constexpr Index band_rows = 48;
  static constexpr Index most_rows_to_look_ahead = 256;

  /// Prefetches the block that follows. B is often weights that are in no cache, and with few rows of A,
  /// waiting for a block takes as long as using it.
  Lookahead<T> next_block(Index k, Index column, Index calls) const {
    if (k == product_.depth) {
      k = 0;
      column += block_columns_;
    }
    const bool pays =
        panels_ != nullptr && end_ - begin_ >= band_rows / 2 && end_ - begin_ <= most_rows_to_look_ahead;
    if (!pays || column >= product_.columns) return {};
    const Matrix<T> b = product_.b.from(k, column);
    const Index depth = lesser(block_depth_, product_.depth - k);
    const Index columns = lesser(block_columns_, product_.columns - column);
    if (b.column_step == 1) return {b, depth, columns, calls};
    if (b.row_step == 1) return {b.transposed(), columns, depth, calls};
    return {};
  }

  void run_block(Index k, Index column, Index depth, Index columns) {
    const Matrix<T> b = product_.b.from(k, column);
    const Matrix<T> c = product_.c.from(0, column);
    const Matrix<T> addend = k == 0 ? product_.addend.from(0, column) : c;
    const bool plain = product_.a_rows == nullptr;
    Band<T> band;
    band.a_columns = plain ? a_columns_ : product_.a_columns + k;
    band.depth = depth;
    band.b = panels_ == nullptr ? b.data : panels_;
    band.b_row_step = panels_ == nullptr ? b.row_step : patch_width<T>;
    band.b_patch_step = panels_ == nullptr ? patch_width<T> : patch_width<T> * depth;
    if (panels_ != nullptr) pack_panels(panels_, b, depth, columns);
    Lookahead<T> lookahead = next_block(k + depth, column, fetch_count<T>(end_ - begin_, columns, depth));
    band.lookahead = &lookahead;

    const bool finishes =
        done_.function != nullptr && column + columns == product_.columns && k + depth == product_.depth;
    // A lower band if need be, so that its results are still in L1 when the epilogue reads them.
    const Index height = finishes && band_rows * columns > 2 * epilogue_elements ? band_rows / 2 : band_rows;
    for (Index row = begin_, reported = row; row < end_;) {
      const Index rows = end_ - row <= height + (most_band_rows - band_rows) ? end_ - row : height;
      Matrix<T> a = product_.a.from(row, k);
      if (copy_of_a_.data != nullptr) copy_matrix(copy_of_a_, std::exchange(a, copy_of_a_), rows, depth);
      band.a = a.data;
      band.a_rows = plain ? a_rows_ : product_.a_rows + row;
      band.c = c.from(row, 0);
      band.addend = addend.from(row, 0);
      multiply_band(band, rows, columns);
      row += rows;
      if (finishes && (row == end_ || (row - reported) * product_.columns >= epilogue_elements))
        done_(first_ + std::exchange(reported, row) * product_.columns, first_ + row * product_.columns);
    }
  }

  const Scratch scratch_;
  const Product<T>& product_;
  Index begin_;
  Index end_;
  Epilogue done_;
  Index first_;
  Index block_depth_;
  Index block_columns_;
  T* panels_ = nullptr;
  Matrix<T> copy_of_a_{nullptr, most_depth + cache_line / size};  // of a band too scattered to read in place
  Index a_rows_[most_band_rows];
  Index a_columns_[most_depth];
};

}  // namespace weft::detail::inline WEFT_ISA
