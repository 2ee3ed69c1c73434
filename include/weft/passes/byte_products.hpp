#pragma once

#include <optional>

#include <weft/passes/fusion.hpp>
#include <weft/transforms/fused/byte_matmul.hpp>

namespace weft::detail {

/// Finds products of int32 matrices that are bytes less a zero point, before constant folding widens those.
class ByteProductFusion : Fusion {
 public:
  WEFT_SHARED ByteProductFusion(GraphBuilder& graph, std::span<const int> wanted) : Fusion(graph, wanted) {
    for (int node = 0; node < graph.size(); ++node) {
      if (is<MatMul>(node) && graph.dtype(node) == DType::int32 && may_change(node)) fuse(node);
    }
  }

 private:
  struct Quantized {
    int bytes;
    int zero = -1;
  };

  WEFT_SHARED std::optional<Quantized> quantized(int node) const {
    const bool has_zero = is<Sub>(node);
    const int wide = has_zero ? operand(node, 0) : node;
    if (!is<Cast<std::int32_t>>(wide) || shape_of(wide) != shape_of(node) || shape_of(node).size() < 2)
      return {};
    const int bytes = operand(wide, 0);
    if (graph_.dtype(bytes) != DType::int8 && graph_.dtype(bytes) != DType::uint8) return {};
    return Quantized{bytes, has_zero ? operand(node, 1) : -1};
  }

  /// Whether a zero point is one number, or a list that goes round as the rows of `a` do.
  WEFT_SHARED bool goes_by_rows(Quantized a) const {
    if (a.zero < 0) return true;
    const Shape &zero = shape_of(a.zero), &whole = shape_of(a.bytes);
    const Index count = element_count(zero);
    if (count == 1) return true;
    int first = 0;
    while (zero[first] == 1) ++first;
    return zero.back() == 1 &&
           count == extent_product(whole, whole.size() - zero.size() + first, whole.size() - 1);
  }

  WEFT_SHARED bool goes_by_columns(Quantized b) const {
    if (b.zero < 0) return true;
    const Index count = element_count(shape_of(b.zero));
    return count == 1 || count == shape_of(b.zero).back();
  }

  WEFT_SHARED void fuse(int node) {
    const auto options = attributes_of<MatmulOptions>(graph_, node);
    const std::optional<Quantized> a = quantized(operand(node, 0)), b = quantized(operand(node, 1));
    if (!a || !b || options.transpose_a || options.transpose_b || !goes_by_rows(*a) || !goes_by_columns(*b))
      return;
    const auto matrices = [&](int of) { return extent_product(shape_of(of), 0, shape_of(of).size() - 2); };
    const bool batches_fit = matrices(a->bytes) == matrices(node) &&
                             (matrices(b->bytes) == 1 || matrices(b->bytes) == matrices(node));
    if (!batches_fit || element_count(shape_of(b->bytes)) == 0) return;
    std::vector<int> operands{a->bytes, b->bytes};
    const auto add = [&](int zero) {
      if (zero >= 0) operands.push_back(zero);
      return zero < 0 ? -1 : static_cast<int>(operands.size()) - 1;
    };
    const ZeroPoints zeros{add(a->zero), add(b->zero)};
    turn_into<ByteMatMul>(node, zeros, std::move(operands));
  }
};

}  // namespace weft::detail
