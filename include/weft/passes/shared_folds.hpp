#pragma once

#include <cstring>
#include <map>
#include <memory>
#include <vector>

#include <weft/passes/constant_folding.hpp>

namespace weft::detail {

/// Lets runs that were each specialised into a graph of their own share what follows from their weights.
class SharedFolds {
 public:
  WEFT_SHARED FoldedNodes fold(GraphBuilder& graph, std::span<const int> feeds, std::span<const int> wanted,
                               const Evaluate& evaluate) {
    std::erase_if(tensors_, [](const auto& entry) { return entry.second.expired(); });
    const std::vector<int> nodes = nodes_to_fold(graph, feeds, wanted);
    const List<Hash> prints = fingerprints(graph, nodes);
    FoldedNodes known;
    for (const int node : nodes) {
      if (const auto found = tensors_.find(prints[node]); found != tensors_.end())
        known[node] = found->second.lock();
    }
    FoldedNodes folded = fold_nodes(graph, nodes, known, evaluate);
    for (const auto& [node, tensor] : folded) tensors_[prints[node]] = tensor;
    return folded;
  }

  /// As `evaluate`, for small values that no run holds.
  WEFT_SHARED std::vector<Tensor> measure(GraphBuilder& graph, std::span<const int> nodes,
                                          const Evaluate& evaluate) {
    const List<Hash> prints = fingerprints(graph, nodes);
    FoldedNodes known;
    for (const int node : nodes) {
      if (const auto found = measures_.find(prints[node]); found != measures_.end())
        known[node] = found->second;
    }
    fold_nodes(graph, nodes, known, evaluate);
    if (measures_.size() > most_measures) measures_.clear();
    std::vector<Tensor> values;
    for (const int node : nodes) values.push_back(*(measures_[prints[node]] = known[node]));
    return values;
  }

 private:
  static constexpr std::size_t most_hashed_bytes = 1 << 14;
  static constexpr std::size_t most_measures = 1 << 12;  // since some may differ for each shape

  /// By node: those of some constant nodes, and of all that they depend on.
  WEFT_SHARED List<Hash> fingerprints(const GraphBuilder& graph, std::span<const int> nodes) {
    const List<bool> needed = needed_nodes(graph, nodes);
    List<Hash> prints(graph.size());
    for (int node = 0; node < graph.size(); ++node) {
      if (needed[node]) prints[node] = fingerprint(graph, node, prints);
    }
    return prints;
  }

  /// Equal for constant nodes that are computed alike from the same tensors.
  WEFT_SHARED Hash fingerprint(const GraphBuilder& graph, int node, const List<Hash>& prints) {
    const NodeRecord& record = graph[node];
    // By the op's address, since two of a user's ops may share a name.
    Hash print = mix(mix(reinterpret_cast<std::uintptr_t>(record.info), static_cast<int>(record.dtype)),
                     record.literal.bits);
    for (const Index extent : record.shape.value_or(Shape{})) print = mix(print, extent);
    for (int word = record.words.words.first; word < record.words.words.end(); ++word)
      print = mix(print, graph.words[word]);
    for (const int operand : record.inputs) print = mix(print, prints[operand]);
    if (!record.frozen) return print;
    if (static_cast<std::size_t>(record.value->size()) * size_of(record.dtype) > most_hashed_bytes)
      return mix(print, numbers_.try_emplace(record.value, numbers_.size()).first->second);
    const std::span<const std::byte> bytes = std::as_const(*record.value).bytes();
    // Four bytes at a time: `mix` spreads the upper half of eight too little.
    std::size_t at = 0;
    for (std::uint32_t word = 0; at + sizeof(word) <= bytes.size(); at += sizeof(word)) {
      std::memcpy(&word, &bytes[at], sizeof(word));
      print = mix(print, word);
    }
    for (const std::byte byte : bytes.subspan(at)) print = mix(print, static_cast<int>(byte));
    return mix(print, -1);
  }

  std::map<Hash, std::weak_ptr<const Tensor>> tensors_;
  std::map<Hash, std::shared_ptr<const Tensor>> measures_;
  std::map<std::weak_ptr<Tensor>, std::size_t, std::owner_less<>> numbers_;  // of tensors too large to hash
};

}  // namespace weft::detail
