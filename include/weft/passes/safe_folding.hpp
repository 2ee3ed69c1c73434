#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <memory>
#include <set>
#include <span>
#include <vector>

#include <weft/passes/needs.hpp>
#include <weft/passes/scale_folding.hpp>

// Scaling weights in place of their product changes only rounding while all the numbers are moderate. A scale
// of 1 / 0, for one, would turn a zero weight into NaN.
namespace weft::detail {

/// Whether a number is 0, or within a factor of `2^doublings` of 1. It reads the bits, for -ffast-math.
WEFT_SHARED inline bool is_moderate(double number, int doublings) {
  const std::uint64_t size = std::bit_cast<std::uint64_t>(number) << 1;
  return size == 0 || std::abs(static_cast<int>(size >> 53) - 1023) <= doublings;
}

WEFT_SHARED inline double number_at(const Tensor& tensor, Index position) {
  const Index at = position % element_count(tensor.shape());
  return tensor.dtype() == DType::float32 ? tensor.data<float>()[at] : tensor.data<double>()[at];
}

/// `values` are the size of the chain's greatest weight, and then its constants.
WEFT_SHARED inline bool folds_safely(const ScaleFolder::Chain& chain, std::span<const Tensor> values) {
  constexpr int scale_reach = 30;
  constexpr int value_reach = 60;
  Index channels = 0;
  for (const Tensor& value : values) channels = greater(channels, element_count(value.shape()));
  bool safe = is_moderate(number_at(values[0], 0), value_reach);
  for (Index channel = 0; safe && channel < channels; ++channel) {
    double scale = 1;
    for (std::size_t i = 0; i < chain.links.size(); ++i) {
      const double constant = number_at(values[i + 1], channel);
      const Algebra algebra = chain.links[i].algebra;
      if (algebra == Algebra::multiply) scale *= constant;
      if (algebra == Algebra::divide) scale /= constant;
      safe = safe && is_moderate(scale, scale_reach) && is_moderate(std::trunc(constant), value_reach);
    }
  }
  return safe;
}

/// ScaleFolder's graph, without the folds that could change more than rounding. With `may_decline`, null if
/// that would only be a copy.
WEFT_SHARED inline std::shared_ptr<GraphBuilder> fold_scales(const GraphBuilder& source,
                                                             std::vector<int>& wanted,
                                                             const Evaluate& evaluate,
                                                             bool may_decline = false) {
  const std::vector<int> in_source = wanted;
  const ScaleFolder all(source, wanted, {}, may_decline);
  if (all.chains.empty()) return all.graph;
  std::vector<int> measures;
  for (const ScaleFolder::Chain& chain : all.chains) {
    measures.push_back((weft::max)(abs(Value(*all.graph, chain.weights))).node());
    for (const auto& link : chain.links) measures.push_back(link.constant);
  }
  const std::vector<Tensor> measured = evaluate(*all.graph, measures);
  std::set<int> unsafe;
  for (std::span<const Tensor> values = measured; const ScaleFolder::Chain& chain : all.chains) {
    if (!folds_safely(chain, values.first(chain.links.size() + 1))) unsafe.insert(chain.last);
    values = values.subspan(chain.links.size() + 1);
  }
  if (unsafe.empty()) return all.graph;
  wanted = in_source;
  return ScaleFolder(source, wanted, unsafe).graph;
}

}  // namespace weft::detail
