#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include <weft/passes/constant_folding.hpp>
#include <weft/passes/specializer.hpp>
#include <weft/session/executable.hpp>
#include <weft/session/restored_tensors.hpp>

// A run whose shapes or branches depend on data is prepared for the *answers* that its ops got: the
// conditions and counts, and not the data that those came from. Before it runs again, its guards compute the
// answers anew. What they compute on the way is handed over to the run, which so agrees with them to the last
// bit.
namespace weft::detail::inline WEFT_ISA {

using NodeTensors = std::map<int, std::shared_ptr<Tensor>>;

/// The part of a graph that `wanted` needs, with its inputs in their order, and further ones in place of the
/// nodes that are `given`. Those of them that it does not read are erased.
WEFT_SHARED inline std::shared_ptr<GraphBuilder> part_for(const GraphBuilder& graph, std::vector<int>& wanted,
                                                          NodeTensors& given) {
  const List<bool> needed = needed_nodes(graph, wanted, [&](int node) { return given.contains(node); });
  std::erase_if(given, [&](const auto& entry) { return !needed[entry.first]; });
  Rewriter part(graph);
  part.keeps_shapes = true;
  part.rewrite_all(needed, wanted, [&](int node) {
    const auto found = given.find(node);
    return found == given.end() ? part.copy(node)
                                : part.graph->stand_in(graph[node], found->second->shape(), found->second);
  });
  part.graph->budget = graph.budget;
  return part.graph;
}

class Guards {
 public:
  std::shared_ptr<GraphBuilder> graph;
  std::vector<int> wanted;  // in `graph`

  /// `handed_over` are the nodes of the specialised graph that the run reads from the guards.
  WEFT_SHARED Guards(const Specializer& special, NodeTensors handed_over) {
    const NodeTensors computed = special.computed_from_data();
    for (const int question : special.questions) {
      const std::shared_ptr<Tensor>& found = handed_over[question] = computed.at(question);
      answers_.push_back({*found, found.get()});
    }
    for (const auto& [node, tensor] : handed_over) {
      wanted.push_back(node);
      tensors_.push_back(tensor);
    }
    NodeTensors none;
    graph = part_for(*special.graph, wanted, none);
  }

  /// Once the passes have had `graph`, whose first nodes are the `feeds`.
  WEFT_SHARED void plan(const std::vector<Source>& feeds, const FoldedNodes& folded, SessionOptions options,
                        Kernels kernels, WeightStore& weights) {
    const List<bool> needed = needed_nodes(*graph, wanted);
    std::vector<Source> read;
    for (const Source& feed : feeds) {
      if (!needed[feed.node]) continue;
      slots_.push_back(static_cast<std::size_t>(feed.node));
      read.push_back(feed);
    }
    executable_ = std::make_unique<Executable>(*graph, std::move(read), folded, wanted, tensors_, options,
                                               kernels, &weights);
  }

  /// `elements(slot)` gives a feed's row-major elements, or null if they are not on the host. `refuted` is
  /// the last of this request's guards that failed on these feeds. Its answers rule most others out without a
  /// run.
  bool hold(const auto& elements, const Guards*& refuted) {
    if ((refuted != nullptr && !agrees_with(*refuted)) || !executable_->find_tensors()) return false;
    for (std::size_t i = 0; i < slots_.size(); ++i) {
      const Strided& planned = executable_->planned_feed(i);
      const Index bytes = element_count(planned.shape) * planned.element_size();
      std::byte* const given = elements(slots_[i]);
      if ((given == nullptr && bytes > 0) || !executable_->feed_in_place(i, given, bytes)) return false;
    }
    try {
      executable_->run();
    } catch (const Error&) {
      return false;  // perhaps in a branch that these feeds do not take: another preparation will tell
    }
    if (std::ranges::all_of(answers_, &Answer::holds)) return true;
    refuted = this;
    return false;
  }

  /// Before the run that it was prepared for, so that this one gets the same bits as later ones. Where
  /// rounding changes an answer, the run keeps the values that it was prepared with.
  void settle(const auto& elements) {
    RestoredTensors prepared_with(tensors_);
    const Guards* refuted = nullptr;
    if (hold(elements, refuted)) prepared_with.dismiss();
  }

 private:
  struct Answer {
    Tensor assumed;
    const Tensor* found;

    bool holds() const { return is_same(assumed, *found); }
  };

  static bool is_same(const Tensor& a, const Tensor& b) { return std::ranges::equal(a.bytes(), b.bytes()); }

  /// Two preparations of one request ask the same questions, until they get different answers.
  WEFT_SHARED bool agrees_with(const Guards& refuted) const {
    for (std::size_t i = 0; i < answers_.size() && i < refuted.answers_.size(); ++i) {
      if (!is_same(answers_[i].assumed, *refuted.answers_[i].found)) return false;
      if (!refuted.answers_[i].holds()) break;
    }
    return true;
  }

  std::vector<Answer> answers_;                   // in the order in which they were asked for
  std::vector<std::shared_ptr<Tensor>> tensors_;  // for each of `wanted`
  std::vector<std::size_t> slots_;                // of the feeds that it reads
  std::unique_ptr<Executable> executable_;
};

}  // namespace weft::detail::inline WEFT_ISA
