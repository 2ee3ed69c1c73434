#pragma once

#include <weft/cpu/fixed/fixed_nest.hpp>
#include <weft/cpu/simd/fold_together.hpp>
#include <weft/plan/summation.hpp>

// Products and reductions of small arrays with constant shapes. If the terms of one result lie side by side,
// they go across the lanes, and a register's count of results fold their lanes together. Otherwise the
// results do.
namespace weft::detail::inline WEFT_ISA {

/// A Summation over arrays with these strides.
struct FixedSummation {
  Summation loops;
  Dims result;
  Dims operands[2];
  Dims addend;  // by the result's axis; empty if there is none
  bool is_product = false;
  bool has_addend = false;
  bool averages = false;
  Literal identity{};

  /// The streams are the result, the two operands and the addend.
  constexpr FixedNest<4> over_results(Index longest_turn, bool packs_rows = false) const {
    Shape shape;
    Dims strides[4]{result};
    for (int axis = 0; const Index each : loops.result) {
      const int label = static_cast<int>(each);
      shape.push_back(label < 0 ? 1 : loops.extents[label]);
      for (int i = 0; i < 2; ++i)
        strides[1 + i].push_back(Summation::stride_along(label, loops.operands[i], operands[i]));
      strides[3].push_back(has_addend ? addend[axis++] : 0);
    }
    return {shape, strides, longest_turn, packs_rows};
  }

  /// The streams are the two operands.
  constexpr FixedNest<2> over_terms(Index longest_turn) const {
    Shape shape;
    Dims strides[2];
    for (int label = 0; label < Summation::most_labels; ++label) {
      if (!loops.is_summed(label)) continue;
      shape.push_back(loops.extents[label]);
      for (int i = 0; i < 2; ++i)
        strides[i].push_back(Summation::stride_along(label, loops.operands[i], operands[i]));
    }
    return {shape, strides, longest_turn, false};
  }
};

/// `Reduction` is the kernel of a reduction, and is not used by a product.
template <const FixedSummation& Sum, class T, const Kernel* Reduction>
class FixedSum {
  using Batch = BatchOf<T>;
  using Lane = typename Batch::value_type;
  static constexpr int width = Batch::size;
  static constexpr FixedNest<2> terms = Sum.over_terms(4 * width);
  static constexpr Index term_count = terms.size();
  static constexpr bool folds =
      terms.row >= 4 && terms.inner_stride(0) == 1 && (!Sum.is_product || terms.inner_stride(1) == 1);
  // Rows of one quad share a register, since a quad is loaded whole or from one element.
  static constexpr FixedNest<4> results =
      Sum.over_results(folds ? width : 4 * width, !folds && Sum.over_results(width).row == simd::quad<Lane>);
  static constexpr Index work = results.size() * term_count / width;

 public:
  WEFT_INLINE static void run(T* result, const T* a, const T* b, const T* addend) {
    for_each_turn<results, (work <= 128 ? 16 : 1)>(
        [&]<int Count>(Turn<results, Count> turn) WEFT_INLINE_LAMBDA {
          Batch totals[std::size_t{turn.template batches<T>}];
          if constexpr (folds) {
            totals[0] = across_terms<Count>(turn.row_start + turn.within, a, b);
            if constexpr (Sum.has_addend) totals[0] = simd::add(totals[0], turn.template load<3, 0>(addend));
          } else {
            across_results(totals, turn, a, b, addend);
          }
          for_each_index<turn.template batches<T>>([&](auto batch) WEFT_INLINE_LAMBDA {
            if constexpr (Sum.averages)
              totals[batch] = simd::divide(totals[batch], Batch(static_cast<Lane>(term_count)));
            turn.template store<0, batch>(result, totals[batch]);
          });
        });
  }

 private:
  WEFT_INLINE static Batch identity() { return Batch(static_cast<Lane>(Sum.identity.template as<T>())); }

  WEFT_INLINE static Batch combine(Batch a, Batch b) {
    if constexpr (Sum.is_product) {
      return simd::add(a, b);
    } else {
      return apply_to_packs<Reduction->compute, T>(simd::repeated<T>(a), simd::repeated<T>(b)).part[0];
    }
  }

  /// With `starts`, the total has no terms yet.
  WEFT_INLINE static Batch with_term(Batch total, bool starts, Batch a, [[maybe_unused]] Batch b) {
    if constexpr (Sum.is_product) {
      return starts ? simd::mul(a, b) : simd::fma(a, b, total);
    } else {
      return starts ? a : combine(total, a);
    }
  }

  // Each total is kept in several chains, so that a term need not wait for the one before.
  template <int Count>
  WEFT_INLINE static void across_results(Batch* totals, Turn<results, Count> turn, const T* a, const T* b,
                                         const T* addend) {
    constexpr int batches = turn.template batches<T>;
    constexpr int chains = term_count < 8 ? 1 : batches > 2 ? 2 : 4;
    Batch parts[std::size_t{chains}][std::size_t{batches}];
    const auto add_term = [&](auto chain, Index term, bool starts) WEFT_INLINE_LAMBDA {
      for_each_index<batches>([&](auto batch) WEFT_INLINE_LAMBDA {
        if constexpr (Sum.has_addend && chain == 0) {
          if (starts) parts[0][batch] = turn.template load<3, batch>(addend);
        }
        parts[chain][batch] = with_term(parts[chain][batch], starts && !(Sum.has_addend && chain == 0),
                                        turn.template load<1, batch>(a + offset_in<terms, 0>(term)),
                                        turn.template load<2, batch>(b + offset_in<terms, 1>(term)));
      });
    };
    for_each_index<chains>([&](auto chain) WEFT_INLINE_LAMBDA { add_term(chain, chain, true); });
    repeat<term_count / chains - 1, 8>([&](Index round) WEFT_INLINE_LAMBDA {
      for_each_index<chains>(
          [&](auto chain) WEFT_INLINE_LAMBDA { add_term(chain, (round + 1) * chains + chain, false); });
    });
    for_each_index<term_count % chains>(
        [&](auto chain) WEFT_INLINE_LAMBDA { add_term(chain, term_count / chains * chains + chain, false); });
    for_each_index<batches>([&](auto batch) WEFT_INLINE_LAMBDA {
      if constexpr (chains == 4) parts[0][batch] = combine(parts[0][batch], parts[2][batch]);
      if constexpr (chains == 4) parts[1][batch] = combine(parts[1][batch], parts[3][batch]);
      totals[batch] =
          chains == 1 ? parts[0][batch] : combine(parts[0][batch], parts[chains > 1 ? 1 : 0][batch]);
    });
  }

  template <int Count>
  WEFT_INLINE static Batch across_terms(Index first, const T* a, const T* b) {
    constexpr Index a_step = results.inner_stride(1);
    constexpr Index b_step = results.inner_stride(2);
    constexpr int chains = Count > 2 ? 1 : Turn<terms, int{terms.turn}>::template batches<T>;
    constexpr bool is_one_turn = term_count == terms.turn;
    a += offset_in<results, 1>(first);
    b += offset_in<results, 2>(first);
    Batch parts[std::size_t{Count}][std::size_t{chains}];
    for_each_index<Count * chains>([&](auto i)
                                       WEFT_INLINE_LAMBDA { parts[i / chains][i % chains] = identity(); });
    for_each_turn<terms, 2>([&]<int Terms>(Turn<terms, Terms> turn) WEFT_INLINE_LAMBDA {
      for_each_index<turn.template batches<T> * Count>([&](auto i) WEFT_INLINE_LAMBDA {
        constexpr int batch = i / Count;
        constexpr int used = Turn<terms, Terms>::template used_lanes<T>(batch);
        Batch term = turn.template load<0, batch, false>(a + i % Count * a_step);
        if constexpr (used < width && Sum.identity.bits != 0)
          term =
              simd::select(simd::mask_part<simd::StoredAs<T>>(simd::first_lanes(used), 0), term, identity());
        Batch& total = parts[i % Count][batch % chains];
        total = with_term(total, is_one_turn && batch < chains, term,
                          turn.template load<1, batch, false>(b + i % Count * b_step));
      });
    });
    Batch totals[std::size_t{Count}];
    for_each_index<Count>([&](auto i) WEFT_INLINE_LAMBDA {
      if constexpr (chains > 2) parts[i][0] = combine(parts[i][0], parts[i][2]);
      if constexpr (chains > 3) parts[i][1] = combine(parts[i][1], parts[i][3]);
      totals[i] = chains == 1 ? parts[i][0] : combine(parts[i][0], parts[i][chains > 1 ? 1 : 0]);
    });
    return simd::fold_together<Count, int{terms.turn}, Lane>(
        totals, [](Batch x, Batch y) WEFT_INLINE_LAMBDA { return combine(x, y); });
  }
};

}  // namespace weft::detail::inline WEFT_ISA
