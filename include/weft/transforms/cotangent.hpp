#pragma once

#include <array>
#include <span>

#include <weft/ops/reduce/broadcast.hpp>

namespace weft::detail {

/// A gradient on its way back, as nodes of a builder.
///
/// Its domain is the node whose shape it is meant in. It is stored without being broadcast, and flows through
/// elementwise ops in that shape. Only where it leaves them, or meets one of another domain, is it summed
/// down to its node's own shape. So rules never see broadcasting.
///
/// Elements that no result uses count as 0, whatever slopes they meet. It has at most one way to tell them.
struct Cotangent {
  int value = -1;
  int domain = -1;
  int mask = -1;  // bools: where they are false, the value is not to be believed
  int hits = -1;  // floats: where they are 0, so is the value. Unlike masks, many can add up in one buffer.

  constexpr bool all_count() const { return mask < 0 && hits < 0; }
};

/// Appends the nodes that add, mask and reshape cotangents.
template <NodeBuilder Builder>
class CotangentMath {
 public:
  constexpr explicit CotangentMath(Builder& builder) : builder_(builder) {}

  /// Adds two cotangents of one node.
  constexpr Cotangent sum(Cotangent a, Cotangent b, int node) {
    const bool all_count = a.all_count() || b.all_count();
    if (!builder_.same_shape(a.domain, b.domain)) {
      a = settled(a, node, !all_count);
      b = settled(b, node, !all_count);
    }
    if (a.mask == b.mask && a.hits == b.hits) return {emit<Add>(a.value, b.value), a.domain, a.mask, a.hits};
    const int first = masked(a);
    Cotangent total{emit<Add>(first, masked(b)), a.domain};
    if (all_count) return total;
    if (a.mask >= 0 && b.mask >= 0) {
      total.mask = either(a.mask, b.mask);
    } else {
      const int earlier = hits_of(a);
      total.hits = emit<Add>(earlier, hits_of(b));
    }
    return total;
  }

  /// The same cotangent in the domain of its own node.
  constexpr Cotangent settled(const Cotangent& cotangent, int node, bool keeps_hits) {
    if (builder_.same_shape(cotangent.domain, node))
      return {cotangent.value, node, cotangent.mask, cotangent.hits};
    const int value = emit<SumLike>(filled(cotangent), node);
    if (cotangent.all_count() || !keeps_hits) return {value, node};
    return {value, node, -1, emit<SumLike>(hits_of(cotangent), node)};
  }

  /// The same with no mask, and with its value and any hits at the node's shape, as a loop can carry them.
  constexpr Cotangent portable(const Cotangent& cotangent, int node) {
    const Cotangent own = settled(cotangent, node, true);
    return {filled(own), node, -1, own.all_count() ? -1 : hits_of(own)};
  }

  /// The portable cotangent of a node that no result uses.
  constexpr Cotangent unused(int node) {
    const int zeros = filled({constant(node, 0), node});
    return {zeros, node, -1, zeros};
  }

  /// The value with its mask applied, at the full shape of its domain.
  constexpr int filled(const Cotangent& cotangent) {
    const int value = masked(cotangent);
    return builder_.same_shape(value, cotangent.domain) ? value
                                                        : emit<BroadcastLike>(value, cotangent.domain);
  }

  constexpr int masked(const Cotangent& cotangent) {
    if (cotangent.mask < 0) return cotangent.value;
    return emit_as<Where>(builder_.dtype(cotangent.value),
                          std::array{cotangent.mask, cotangent.value, constant(cotangent.value, 0)});
  }

  /// How often each element is used, at the full shape of the domain.
  constexpr int hits_of(const Cotangent& cotangent) {
    return filled({cotangent.hits >= 0 ? cotangent.hits : constant(cotangent.value, 1), cotangent.domain,
                   cotangent.mask});
  }

  /// Bools that say which elements count, or -1 if all do.
  constexpr int mask_of(const Cotangent& cotangent) {
    return cotangent.hits < 0 ? cotangent.mask : emit<NotEqual>(cotangent.hits, constant(cotangent.hits, 0));
  }

  constexpr int both(int a, int b) { return a < 0 ? b : b < 0 ? a : emit_logic<LogicalAnd>(a, b); }

  constexpr int either(int a, int b) { return emit_logic<LogicalOr>(a, b); }

  constexpr int constant(int like, double value) {
    return builder_.constant(builder_.dtype(like), Literal::of(value));
  }

  template <class Op>
  constexpr int emit(int first, int second) {
    return emit_as<Op>(builder_.dtype(first), std::array{first, second});
  }

 private:
  template <class Op>
  constexpr int emit_as(DType dtype, std::span<const int> operands) {
    if (dtype == DType::float32)
      return builder_.template append<Op>(StaticType<DType::float32>{}, {}, operands);
    return builder_.template append<Op>(StaticType<DType::float64>{}, {}, operands);
  }

  template <class Op>
  constexpr int emit_logic(int a, int b) {
    return builder_.template append<Op>(StaticType<DType::boolean>{}, {}, std::array{a, b});
  }

  Builder& builder_;
};

}  // namespace weft::detail
