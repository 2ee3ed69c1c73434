#pragma once

#include <string>
#include <vector>

#include <weft/interchange/tensorflow/import/imported_op.hpp>
#include <weft/passes/needs.hpp>
#include <weft/session/session.hpp>

// The op that a SavedModel runs once it is restored. It is usually a group, most of which fills lookup tables
// or names assets. weft has neither, and a fetch that needs them says so. The rest sets variables, and is
// run.
namespace weft::detail::inline WEFT_ISA::tensorflow {

/// The members of a group of ops that assign to a variable, themselves or through their inputs. The import's
/// nodes start at `first`.
inline std::vector<int> assigning_members(const GraphBuilder& graph, int first, int group, Budget& budget) {
  const List<bool> needed = needed_nodes(graph, std::array{group}, [&](int node) { return node < first; });
  List<bool> assigns(graph.size(), false);
  for (int node = first; node <= group; ++node) {
    const auto* op = static_cast<const ImportedOp*>(graph[node].deferred.get());
    if (!needed[node] || op == nullptr) continue;
    assigns[node] = std::ranges::any_of(graph.operands(node), [&](int input) { return assigns[input]; }) ||
                    op->assigns_numbers(budget);
  }
  const auto is_member = [&](int node) { return graph[node].op != "NoOp"; };
  const List<bool> in_group = needed_nodes(graph, std::array{group}, is_member);
  std::vector<int> members;
  for (int node = first; node <= group; ++node) {
    if (in_group[node] && is_member(node) && assigns[node]) members.push_back(node);
  }
  return members;
}

template <class...>
void run_initializer(GraphBuilder& builder, const Graph& graph, int first, const std::string& name,
                     const Limits& limits) {
  const int initializer = builder.names.find(name);
  if (initializer < first) fail<ValueError>("the SavedModel's initializer ", excerpt(name), " is not in it");
  Budget budget(limits);
  std::vector<NodeRef> fetches;
  for (const int member : assigning_members(builder, first, initializer, budget))
    fetches.emplace_back(Value(builder, member));
  if (fetches.empty()) return;
  try {
    Session(graph, {}, Kernels::of()).run({}, fetches);
  } catch (const Error& error) {
    fail<ValueError>("the SavedModel's initializer ", excerpt(name), " fails: ", error.what());
  }
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
