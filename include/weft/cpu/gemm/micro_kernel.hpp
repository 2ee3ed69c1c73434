#pragma once

#include <array>
#include <cstddef>
#include <utility>

#include <weft/cpu/gemm/lookahead.hpp>
#include <weft/cpu/gemm/matrix.hpp>

// The innermost loops of matrix products and convolutions. A *patch* is a few rows by a few registers of the
// result, such as 6 x 16 floats on AVX2, whose sums stay in registers over the whole depth: each step loads
// one row of B and adds it to every row of the patch, times that row's element of A. A *strip* is a row of
// patches, and a *band* is the strips that one call computes.
namespace weft::detail::inline WEFT_ISA {

// A patch's sums, one row of B and one element of A must fit in the 32 or 16 vector registers. Without FMA,
// the product needs a register too.
#if WEFT_AVX512 || defined(__aarch64__)
inline constexpr int patch_registers = 4;
#else
inline constexpr int patch_registers = 2;
#endif
inline constexpr int patch_height = simd::has_fma ? 6 : 4;

/// A narrower patch gets more rows, so that it still has enough independent sums to hide their latency. The
/// limit is that each row of A needs a general register for its address.
inline constexpr int narrow_patch_height = 8;

template <class T>
inline constexpr Index patch_width = patch_registers * width_of<T>;

inline constexpr Index most_band_rows = 56;
inline constexpr Index steps_per_fetch = 128 / patch_registers;

/// How often a product of this size calls `Lookahead::fetch`.
template <class T>
constexpr Index fetch_count(Index rows, Index columns, Index depth) {
  return ceil_div(rows, patch_height) * (columns / patch_width<T>)*ceil_div(depth, steps_per_fetch);
}

/// Some rows of `c = a b + addend`. Element (i, k) of A is `a[a_rows[i] + a_columns[k]]`, which reads a
/// strided matrix and the windows of an image alike, in place.
template <class T>
struct Band {
  const T* a;
  const Index* a_rows;
  const Index* a_columns;
  Index depth;
  const T* b;
  Index b_row_step;
  Index b_patch_step;  ///< from the columns of one patch to those of the next
  Matrix<T> c;
  Matrix<T> addend;
  Lookahead<T>* lookahead;
};

/// Computes `strips` strips of `patches` patches each, from row `first` on.
template <class T, int Rows, int Registers>
void multiply_patches(const Band<T>& band, Index first, Index strips, Index patches) {
  using Batch = simd::Batch<T>;
  for (; strips > 0; --strips, first += Rows) {
    const T* a[Rows];
#pragma GCC unroll 8
    for (int i = 0; i < Rows; ++i) a[i] = band.a + band.a_rows[first + i];
    for (Index patch = 0; patch < patches; ++patch) {
      Batch sums[Rows * Registers];
#pragma GCC unroll 32
      for (int i = 0; i < Rows * Registers; ++i) sums[i] = Batch(T{0});

      const T* b = band.b + patch * band.b_patch_step;
      const Index b_step = band.b_row_step;
      const Index depth = band.depth;
      const bool fetches = Registers == patch_registers && !band.lookahead->is_done();
      const Index stretch = fetches ? steps_per_fetch : depth;
      for (Index k = 0; k < depth; k += stretch) {
        if (fetches) band.lookahead->fetch();
        const Index* const end = band.a_columns + lesser(k + stretch, depth);
#pragma GCC unroll 4
        for (const Index* offset = band.a_columns + k; offset != end; ++offset, b += b_step) {
          Batch row[Registers];  // opaque, or GCC loads it again for each row of A
#pragma GCC unroll 8
          for (int j = 0; j < Registers; ++j)
            row[j] = simd::opaque(Batch::load_unaligned(b + j * width_of<T>));
#pragma GCC unroll 8
          for (int i = 0; i < Rows; ++i) {
            const Batch factor(a[i][*offset]);
#pragma GCC unroll 8
            for (int j = 0; j < Registers; ++j)
              sums[i * Registers + j] = simd::fma(factor, row[j], sums[i * Registers + j]);
          }
        }
      }

      if (band.addend.data != nullptr) {
        const T* addend = band.addend.data + first * band.addend.row_step + patch * patch_width<T>;
#pragma GCC unroll 8
        for (int i = 0; i < Rows; ++i, addend += band.addend.row_step) {
#pragma GCC unroll 8
          for (int j = 0; j < Registers; ++j)
            sums[i * Registers + j] =
                simd::add(sums[i * Registers + j], Batch::load_unaligned(addend + j * width_of<T>));
        }
      }
      const Index c_step = band.c.row_step;
      T* c = band.c.data + first * c_step + patch * patch_width<T>;
#pragma GCC unroll 8
      for (int i = 0; i < Rows; ++i, c += c_step) {
#pragma GCC unroll 8
        for (int j = 0; j < Registers; ++j) sums[i * Registers + j].store_unaligned(c + j * width_of<T>);
        prefetch(c, Rows * c_step);
      }
      // Each patch asks for one cache line of each of the next strip's rows of A.
      if constexpr (Rows > 1 && Registers == patch_registers) {
        if (const Index k = patch * (cache_line / Index{sizeof(T)}); k < depth) {
          const Index in_next_strip =
              band.a_columns[k] + Rows * (band.a_rows[first + 1] - band.a_rows[first]);
#pragma GCC unroll 8
          for (int i = 0; i < Rows; ++i) prefetch(a[i], in_next_strip);
        }
      }
    }
  }
}

/// Computes a band in strips of nearly equal height: 13 rows as 5 + 4 + 4, since a single row is slow.
template <class T, int Registers>
void multiply_strips(const Band<T>& band, Index rows, Index patches) {
  constexpr int height = Registers == patch_registers ? patch_height : narrow_patch_height;
  static constexpr auto kernels = []<int... I>(std::integer_sequence<int, I...>) {
    return std::array{&multiply_patches<T, I + 1, Registers>...};
  }(std::make_integer_sequence<int, height>{});
  if (rows % height == 0) return kernels.back()(band, 0, rows / height, patches);
  const Index strips = ceil_div(rows, height);
  const Index lower = rows / strips, taller = rows % strips;
  if (taller > 0) kernels[static_cast<std::size_t>(lower)](band, 0, taller, patches);
  kernels[static_cast<std::size_t>(lower - 1)](band, taller * (lower + 1), strips - taller, patches);
}

/// `c = sums + addend`, which may be missing. The rows of `sums` are whole registers.
template <class T>
WEFT_INLINE void add_matrices(Matrix<T> c, Matrix<T> sums, Matrix<T> addend, Index rows, Index columns) {
  for_each_register<T>(0, columns, [&](Index j, auto lanes) WEFT_INLINE_LAMBDA {
    for (Index i = 0; i < rows; ++i) {
      const simd::Batch<T> sum = AllLanes<T>{}.load(&sums(i, j));
      lanes.store(&c(i, j), addend.data == nullptr ? sum : simd::add(sum, lanes.load(&addend(i, j))));
    }
  });
}

/// The columns past the last whole patch. If they end inside a register, the sums go through a buffer.
template <class T>
void multiply_last_patch(Band<T> band, Index rows, Index patch, Index columns) {
  static constexpr auto by_registers = []<int... I>(std::integer_sequence<int, I...>) {
    return std::array{&multiply_strips<T, I + 1>...};
  }(std::make_integer_sequence<int, patch_registers>{});
  const Matrix<T> c = band.c.from(0, patch * patch_width<T>);
  const Matrix<T> addend = band.addend.from(0, patch * patch_width<T>);
  const bool ragged = columns % width_of<T> != 0;
  alignas(cache_line) T spare[most_band_rows * patch_width<T>];
  const Matrix<T> sums{spare, round_up(columns, width_of<T>)};
  band.b += patch * band.b_patch_step;
  band.c = ragged ? sums : c;
  band.addend = ragged ? Matrix<T>{} : addend;
  by_registers[static_cast<std::size_t>((columns - 1) / width_of<T>)](band, rows, 1);
  if (ragged) add_matrices(c, sums, addend, rows, columns);
}

/// For up to `most_band_rows` rows. B must be readable up to a whole number of registers.
template <class T>
WEFT_INLINE void multiply_band(const Band<T>& band, Index rows, Index columns) {
  const Index whole = columns / patch_width<T>;
  if (whole > 0) multiply_strips<T, patch_registers>(band, rows, whole);
  if (columns % patch_width<T> != 0) multiply_last_patch(band, rows, whole, columns % patch_width<T>);
}

}  // namespace weft::detail::inline WEFT_ISA
