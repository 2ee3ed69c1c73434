#pragma once

#include <memory>
#include <numeric>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/graph/deferred_gradient.hpp>
#include <weft/interchange/import/imported_op.hpp>

namespace weft::detail::inline WEFT_ISA::importing {

/// What goes before each name of an import.
inline std::string name_prefix(GraphBuilder& graph, const std::string& scope) {
  return graph.names.scoped(scope.empty() ? "" : scope + '/');
}

/// Keeps every node that `build` adds, or none if it throws. A ValueError then starts with `function`.
void add_all_or_none(auto& graph, std::string_view function, const auto& build) {
  try {
    graph.add_batch([&] {
      const int first = graph.size();
      build();
      std::vector<int> added(static_cast<std::size_t>(graph.size() - first));
      std::iota(added.begin(), added.end(), first);
      return added;
    });
  } catch (const ValueError& error) {
    fail<ValueError>(function, ": ", error.what());
  }
}

/// What the importers of all frameworks share: the graph, the names of its new nodes, and the limits.
class ImporterBase {
 protected:
  ImporterBase(GraphBuilder& graph, const auto& options)
      : graph_(graph),
        prefix_(name_prefix(graph, options.scope)),
        budget_(std::make_shared<Budget>(options.limits)) {
    for (const auto& entry : options.input_map) graph.expect_own(entry.second);
  }

  /// A name of the file as the graph will have it. No node may have that yet.
  std::string claim(const std::string& name) const {
    if (graph_.names.find(prefix_ + name) >= 0)
      fail<ValueError>("the graph already has a node named ", excerpt(prefix_ + name),
                       ": import under another scope");
    return prefix_ + name;
  }

  static std::string result_name(const std::string& op_name, std::size_t result) {
    return result == 0 ? op_name : text(op_name, ':', result);
  }

  /// Charges the limits for an op's nodes, each of which holds `text_size` bytes of names.
  void count_results(const ImportedOpBase& op, std::size_t input_count, std::size_t text_size) const {
    budget_->count_nodes(op.result_count, input_count);
    budget_->take(op.result_count * text_size);
  }

  GraphBuilder& graph_;
  std::string prefix_;
  std::shared_ptr<Budget> budget_;
};

}  // namespace weft::detail::inline WEFT_ISA::importing
