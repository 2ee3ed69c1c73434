#pragma once

#include <map>
#include <memory>

#include <weft/passes/constant_folding.hpp>

namespace weft::detail {

/// Lets runs that were each specialised into a graph of their own share their folded weights.
class SharedFolds {
 public:
  WEFT_SHARED FoldedNodes fold(GraphBuilder& graph, std::span<const int> feeds, std::span<const int> wanted,
                               const Evaluate& evaluate) {
    std::erase_if(tensors_, [](const auto& entry) { return entry.second.expired(); });
    List<Hash> prints(graph.size());
    FoldedNodes known;
    for (int node = 0; node < graph.size(); ++node) {
      prints[node] = fingerprint(graph, node, prints);
      if (const auto found = tensors_.find(prints[node]); found != tensors_.end())
        known[node] = found->second.lock();
    }
    FoldedNodes folded = fold_constants(graph, feeds, wanted, known, evaluate);
    for (const auto& [node, tensor] : folded) tensors_[prints[node]] = tensor;
    return folded;
  }

 private:
  static constexpr std::size_t most_hashed_bytes = 1 << 14;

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
    if (record.value->bytes().size() > most_hashed_bytes)
      return mix(print, numbers_.try_emplace(record.value, numbers_.size()).first->second);
    for (const std::byte byte : record.value->bytes()) print = mix(print, static_cast<int>(byte));
    return mix(print, -1);
  }

  std::map<Hash, std::weak_ptr<const Tensor>> tensors_;
  std::map<std::weak_ptr<Tensor>, std::size_t, std::owner_less<>> numbers_;  // of tensors too large to hash
};

}  // namespace weft::detail
