#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include <weft/cpu/gemm/panels.hpp>
#include <weft/cpu/simd/byte_terms.hpp>

// Exact products of matrices of bytes, less their zero points. The processor multiplies unsigned bytes by
// signed ones, so an operand of the other kind is moved by 128, and its zero point with it. The zero points
// then come in afterwards, modulo 2^32, from the sums of A's rows and of B's columns:
//
//   sum (a - za) (b - zb) = sum a b - za sum b - zb sum (a - za)
namespace weft::detail::inline WEFT_ISA {

/// Row-major, of int8 or uint8.
struct ByteMatrix {
  const std::byte* data;
  bool is_signed;
  Index rows, columns;

  /// As the values that they are. Lanes past the row's end are 0.
  WEFT_INLINE simd::Batch<std::int32_t> load(Index row, Index column) const {
    const auto* from = reinterpret_cast<const std::uint8_t*>(data) + row * columns + column;
    const Index left = columns - column;
    if (left <= 0) return simd::Batch<std::int32_t>(0);
    const auto bits =
        (left >= simd::lanes ? simd::load(from) : simd::load_first(from, static_cast<int>(left))).part[0];
    return is_signed ? simd::wrap<std::int8_t>(bits) : bits;
  }
};

/// B's panels, after the sums of its columns.
template <class Terms>
class BytePanels {
 public:
  using Batch = simd::Batch<std::int32_t>;

  BytePanels(std::byte* memory, Index depth, Index columns)
      : memory_(memory), layout_{ceil_div(depth, Terms::per_step), columns} {}

  Index bytes() const { return sum_bytes() + layout_.size(); }
  std::int32_t* column_sums() const { return reinterpret_cast<std::int32_t*>(memory_); }
  std::int8_t* panels() const { return reinterpret_cast<std::int8_t*>(memory_ + sum_bytes()); }

  void pack(ByteMatrix b) const {
    using Step = std::conditional_t<Terms::per_step == 2, std::int16_t, std::int32_t>;
    const Index padded = round_up(b.columns, width);
    std::fill_n(column_sums(), padded, 0);
    for (Index step = 0; step < layout_.steps; ++step) {
      for (Index column = 0; column < padded; column += simd::lanes) {
        Batch bytes(0), sums = Batch::load_unaligned(column_sums() + column);
        for (Index k = (step + 1) * Terms::per_step - 1; k >= step * Terms::per_step; --k) {
          const Batch weight = k < b.rows ? b.load(k, column) - Batch(b.is_signed ? 0 : 128) : Batch(0);
          bytes = simd::shift_left<8>(bytes) | (weight & Batch(0xff));
          sums += weight;
        }
        sums.store_unaligned(column_sums() + column);
        simd::store(reinterpret_cast<Step*>(step_at(step, column)), simd::Pack<Step>{{bytes}});
      }
    }
  }

  /// Writes the B that was packed.
  void unpack(std::byte* b, Index depth, bool is_signed) const {
    for (Index k = 0; k < depth; ++k) {
      for (Index column = 0; column < layout_.columns; ++column)
        *b++ = static_cast<std::byte>(step_at(k / Terms::per_step, column)[k % Terms::per_step] +
                                      (is_signed ? 0 : 128));
    }
  }

 private:
  static constexpr Index width = PanelLayout<Terms>::width;

  std::int8_t* step_at(Index step, Index column) const {
    const Index in_layer = step % layout_.layer_steps, in_panel = column % width;
    return panels() + layout_.panel_at(step - in_layer, column - in_panel) +
           (in_layer * width + in_panel) * Terms::per_step;
  }

  Index sum_bytes() const { return round_up(layout_.columns, width) * Index{sizeof(std::int32_t)}; }

  std::byte* memory_;
  PanelLayout<Terms> layout_;
};

/// One product. Each list of zero points goes round, over A's rows from `first_row` on or over B's columns.
template <class Terms>
struct ByteProduct {
  using Batch = simd::Batch<std::int32_t>;

  ByteMatrix a;
  BytePanels<Terms> b;
  bool is_b_signed;
  Index columns;
  std::span<const std::int32_t> a_zeros;
  std::span<const std::int32_t> b_zeros;
  Index first_row;
  std::int32_t* c;

  /// `done` numbers the elements from those of row 0, before `first_row`.
  void run(const Epilogue& done) const {
    const Scratch scratch;
    const Index pitch = round_up(a.columns, simd::lanes) / Terms::per_step;
    const Matrix<std::int32_t> words{take_elements<std::int32_t>(scratch, a.rows * pitch), pitch};
    const Corrections corrections{*this, take_elements<std::int32_t>(scratch, a.rows),
                                  take_elements<std::int32_t>(scratch, columns), done};
    parallel_for(a.rows, a.columns, [&](Index begin, Index end) {
      for (Index row = begin; row < end; ++row) corrections.row_sums[row] = spread_row(row, &words(row, 0));
    });
    std::fill_n(corrections.moved_b_zeros, columns, b_zeros[0]);
    std::ranges::copy(b_zeros, corrections.moved_b_zeros);
    for_each_register<std::int32_t>(0, columns, [&](Index at, auto lanes) WEFT_INLINE_LAMBDA {
      std::int32_t* zeros = corrections.moved_b_zeros + at;
      lanes.store(zeros, lanes.load(zeros) - Batch(is_b_signed ? 0 : 128));
    });
    const Product<std::int32_t> product{a.rows, columns, ceil_div(a.columns, Terms::per_step),
                                        words,  {},      {c, columns}};
    PanelProduct<Terms>(product, b.panels()).run({Corrections::apply, &corrections}, 0);
  }

 private:
  std::uint32_t a_zero(Index row) const {
    return static_cast<std::uint32_t>(a_zeros.begin()[(first_row + row) % std::ssize(a_zeros)]);
  }

  /// Writes a row of A as unsigned factors, and returns the sum of `a - za` over it.
  std::int32_t spread_row(Index row, std::int32_t* words) const {
    using Factor = typename Terms::Factor;
    const ByteMatrix bytes = a;
    Batch total(0);
    for (Index k = 0; k < bytes.columns; k += simd::lanes) {
      const Batch values = bytes.load(row, k);
      total += values;
      simd::store(reinterpret_cast<Factor*>(words) + k,
                  simd::Pack<Factor>{{values + Batch(bytes.is_signed ? 128 : 0)}});
    }
    const auto sum = static_cast<std::uint32_t>(simd::fold(total, [](Batch x, Batch y) { return x + y; }));
    return static_cast<std::int32_t>(sum - static_cast<std::uint32_t>(bytes.columns) * a_zero(row));
  }

  struct Corrections {
    const ByteProduct& product;
    std::int32_t* row_sums;
    std::int32_t* moved_b_zeros;
    Epilogue done;

    static void apply(const void* context, Index begin, Index end) {
      const auto& [product, row_sums, b_zeros, done] = *static_cast<const Corrections*>(context);
      const Index columns = product.columns;
      const std::int32_t *column_sums = product.b.column_sums(), *zeros = b_zeros;
      for (Index row = begin / columns; row < end / columns; ++row) {
        const Batch a_zero(
            static_cast<std::int32_t>(product.a_zero(row) + (product.a.is_signed ? 128U : 0U)));
        const Batch row_sum(row_sums[row]);
        std::int32_t* c = product.c + row * columns;
        for_each_register<std::int32_t>(0, columns, [&](Index at, auto lanes) WEFT_INLINE_LAMBDA {
          lanes.store(c + at, lanes.load(c + at) - simd::mul(a_zero, lanes.load(column_sums + at)) -
                                  simd::mul(row_sum, lanes.load(zeros + at)));
        });
      }
      done(product.first_row * columns + begin, product.first_row * columns + end);
    }
  };
};

}  // namespace weft::detail::inline WEFT_ISA
