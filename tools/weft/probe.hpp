#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <weft/graph/deferred.hpp>
#include <weft/interchange/translate.hpp>
#include <weft/session/session.hpp>
#include <weft/transforms/loop_body.hpp>

#include "weights.hpp"

// A *probe* is a graph of one imported op, with results named `y`, `y:1` and so on, on inputs of the shapes
// found so far. The import tells what it can of open shapes. Where the inputs' are all known, `translate`
// gives the rest, and the flops.
namespace weft::command {

inline constexpr std::size_t most_results = 256;  // a few bytes must not ask for many shapes
inline constexpr Index most_carried = 64;  // elements of a value that is passed on, such as a computed shape

/// A probe stores no activations, so they may be of any size. What it does store is kept small.
inline constexpr Limits probe_limits{
    .max_tensor_bytes = 1 << 26, .max_total_bytes = 1ULL << 48, .max_nodes = 20'000};

/// `first`, with what it leaves unknown taken from `second`.
inline MaybeShape merged(MaybeShape first, const MaybeShape& second) {
  if (!first) return second;
  for (int axis = 0; second && second->size() == first->size() && axis < first->size(); ++axis) {
    if ((*first)[axis] < 0) (*first)[axis] = (*second)[axis];
  }
  return first;
}

inline bool is_tiny(const MaybeShape& shape) {
  const auto fits = [](Index extent) { return extent >= 0 && extent <= most_carried; };
  return shape && std::ranges::all_of(*shape, fits) && detail::element_count(*shape) <= most_carried;
}

/// Whether weft has a converter for a probe's op.
inline bool is_supported(const Graph& probe, std::string_view stem = "y") {
  detail::UnsupportedOps unsupported;
  const auto& op = builder_of(probe)[probe[std::string(stem)].node()].deferred;
  if (op) op->list_unsupported(unsupported);
  return op && unsupported.users.empty();
}

/// Whether a graph needs no feeds, and next to no memory.
inline bool is_cheap_constant(const Graph& graph) {
  return std::ranges::all_of(builder_of(graph).nodes, [](const detail::NodeRecord& node) {
    return is_tiny(node.shape) && (node.value || node.info->kind != detail::Kind::input);
  });
}

/// A loop's body counts for every turn. Nothing if the sum overflows.
inline std::optional<std::int64_t> total_flops(const Graph& graph) {
  const detail::GraphBuilder& nodes = builder_of(graph);
  detail::List<std::int64_t> flops;
  for (const detail::NodeRecord& node : nodes.nodes) flops.push(node.flops.value_or(0));
  for (int node = 0; node < nodes.size(); ++node) {
    if (nodes.op(node).meaning != detail::Meaning::loop) continue;
    const detail::LoopBody body(nodes, node, nodes.operands(node));
    const Index turns = extent_of(nodes[body.turns()].shape, 0);
    for (const int member : body.members) {
      if (turns < 0 || __builtin_mul_overflow(flops[member], turns, &flops[member])) return std::nullopt;
    }
  }
  std::int64_t total = 0;
  for (const std::int64_t each : flops) {
    if (__builtin_add_overflow(total, each, &total)) return std::nullopt;
  }
  return total;
}

struct ProbedValue {
  MaybeShape shape{};
  DType dtype = DType::float32;
  Tensor value{};  ///< Undefined unless it is small, and follows from shapes and constants.
};

struct ProbeReading {
  std::string_view stem = "y";  ///< of the results' names
  std::vector<ProbedValue> results{};
  std::optional<std::int64_t> flops{};

  static std::string result_name(std::size_t position, std::string_view stem) {
    return position == 0 ? std::string(stem) : detail::text(stem, ':', position);
  }

  /// Values are worked out if all the results have types for which `is_carried` holds. If it throws, what
  /// has been found so far stays.
  void read(const Graph& probe, bool translates, bool (*is_carried)(DType)) {
    TranslateOptions options{.fold_constants = false,
                             .limits = {.max_tensor_bytes = 1ULL << 48, .max_total_bytes = 1ULL << 48}};
    while (results.size() < most_results && probe.contains(result_name(results.size(), stem))) {
      const Node node = probe.node(options.outputs.emplace_back(probe[result_name(results.size(), stem)]));
      results.push_back({node.shape, node.dtype});
    }
    if (!translates || results.empty()) return;
    const Graph own = translate(probe, options);
    const std::vector<Value> outputs = own.outputs();
    for (std::size_t i = 0; i < outputs.size(); ++i) results[i].shape = own.node(outputs[i]).shape;
    if (std::ranges::all_of(results, is_carried, &ProbedValue::dtype) && is_cheap_constant(own)) {
      Session session(own);
      for (std::size_t i = 0;
           const Tensor& value : session.run({}, std::vector<NodeRef>(outputs.begin(), outputs.end())))
        results[i++].value = value;
    }
    flops = total_flops(own);
  }
};

}  // namespace weft::command
