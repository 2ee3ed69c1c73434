#pragma once

#include <algorithm>
#include <iterator>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include <weft/core/widen.hpp>
#include <weft/cpu/simd/target.hpp>
#include <weft/graph/budget.hpp>
#include <weft/interchange/tensorflow/format/graph_index.hpp>
#include <weft/interchange/tensorflow/format/tensor_proto.hpp>

// TensorFlow's nodes in an order in which they can run, as a Body of statements. A statement is one node, or
// a whole loop of TensorFlow 1 (the nodes from its Enters to its Exits), which holds a Body of its own.
namespace weft::detail::inline WEFT_ISA::tensorflow {

struct Statement;
using Body = std::vector<std::shared_ptr<Statement>>;

struct Statement {
  NodeDef node;                        // of a loop: its name, and all that enters it
  Body loop{};                         // the statements of one iteration
  std::vector<std::string> exits{};    // the nodes that are a loop's results
  std::shared_ptr<Tensor> constant{};  // a Const's value, which is then no longer in `node`

  std::size_t data_count() const {
    return static_cast<std::size_t>(
        std::ranges::count_if(node.input, [](const std::string& input) { return !input.starts_with('^'); }));
  }
};

inline bool is_enter(const NodeDef& node) { return is_one_of(node.op, "Enter RefEnter"); }
inline bool is_exit(const NodeDef& node) { return is_one_of(node.op, "Exit RefExit"); }
inline bool is_merge(const NodeDef& node) { return is_one_of(node.op, "Merge RefMerge"); }
inline bool is_next_iteration(const NodeDef& node) {
  return is_one_of(node.op, "NextIteration RefNextIteration");
}

inline void sort_control_inputs_last(NodeDef& node) {
  // Not stable_partition, for which Clang warns inside GCC 12's library.
  const auto is_control = [](const std::string& input) { return input.starts_with('^'); };
  std::vector<std::string> controls;
  std::ranges::copy_if(node.input, std::back_inserter(controls), is_control);
  std::erase_if(node.input, is_control);
  node.input.insert(node.input.end(), controls.begin(), controls.end());
}

inline Tensor read_constant(const TensorProto& proto, Budget& budget) {
  const auto dtype = to_dtype(proto.dtype);
  const auto shape = to_shape(proto.tensor_shape);
  if (dtype && shape && proto.tensor_content.empty())
    budget.take_declared(*dtype > DType::boolean ? DType::float32 : *dtype, *shape);
  return widened(to_tensor(proto, budget.limits));
}

/// A Const that cannot be read keeps its message, and fails only if it is needed.
inline std::shared_ptr<Statement> make_statement(NodeDef node, Budget& budget) {
  sort_control_inputs_last(node);
  auto statement = std::make_shared<Statement>(Statement{std::move(node)});
  const auto& value = attr_of(statement->node, "value").tensor;
  if (statement->node.op != "Const" || !value || !to_dtype(value->dtype)) return statement;
  try {
    statement->constant = std::make_shared<Tensor>(read_constant(*value, budget));
    statement->node.attr.erase("value");
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  }
  return statement;
}

using StatementIndex = std::unordered_map<std::string_view, std::size_t>;

/// A loop is found by the names of its results.
inline StatementIndex index_statements(const Body& statements) {
  StatementIndex index;
  for (std::size_t position = 0; position < statements.size(); ++position) {
    const Statement& statement = *statements[position];
    for (const std::string& name : statement.exits) index.emplace(name, position);
    if (statement.loop.empty() && !index.emplace(statement.node.name, position).second)
      fail<ValueError>("two nodes are named ", excerpt(statement.node.name));
  }
  return index;
}

/// The statements that `is_root` holds for and those that they depend on, each after its inputs. Names from
/// outside, and the edges that carry a value to the next iteration, are passed over.
template <class IsRoot>
Body in_order(const Body& statements, IsRoot is_root) {
  enum class Mark : std::uint8_t { unseen, open, done };
  const StatementIndex index = index_statements(statements);
  std::vector<Mark> marks(statements.size());
  std::vector<std::pair<std::size_t, std::size_t>> path;  // each statement, with the next input to follow
  Body order;
  for (std::size_t root = 0; root < statements.size(); ++root) {
    if (marks[root] == Mark::unseen && is_root(*statements[root])) path.emplace_back(root, 0);
    while (!path.empty()) {
      const auto [position, input] = path.back();
      const NodeDef& node = statements[position]->node;
      marks[position] = input < node.input.size() ? Mark::open : Mark::done;
      if (marks[position] == Mark::done) {
        order.push_back(statements[position]);
        path.pop_back();
        continue;
      }
      ++path.back().second;
      const auto found = index.find(split_input(node.input[input]).node);
      if (found == index.end() || (is_merge(node) && is_next_iteration(statements[found->second]->node)))
        continue;
      if (marks[found->second] == Mark::open)
        fail<ValueError>("the node ", excerpt(node.name), " depends on itself");
      if (marks[found->second] == Mark::unseen) path.emplace_back(found->second, 0);
    }
  }
  return order;
}

inline Body in_order(const Body& statements) {
  return in_order(statements, [](const Statement& /*statement*/) { return true; });
}

/// Statements, each with the names of the loops that it lies in, outermost first.
using Framed = std::vector<std::pair<std::shared_ptr<Statement>, std::vector<std::string_view>>>;

/// An Enter and an Exit are inside their loop.
inline Framed find_frames(const Body& ordered, const Limits& limits) {
  const StatementIndex index = index_statements(ordered);
  Framed framed(ordered.size());
  for (std::size_t position = 0; position < ordered.size(); ++position) {
    auto& [statement, frames] = framed[position];
    statement = ordered[position];
    const NodeDef& node = statement->node;
    for (const std::string& input : node.input) {
      const auto found = index.find(split_input(input).node);
      if (found == index.end() || found->second > position) continue;
      frames = framed[found->second].second;
      if (is_exit(ordered[found->second]->node) && !frames.empty()) frames.pop_back();
      break;
    }
    const auto& frame = attr_of(node, "frame_name").s;
    if (is_enter(node)) frames.push_back(frame ? std::string_view(*frame) : "");
    if (std::ssize(frames) > limits.max_nesting)
      fail<ValueError>("the node ", excerpt(node.name), " is in more than ", limits.max_nesting,
                       " loops (Limits::max_nesting)");
  }
  return framed;
}

/// Makes one statement of each loop that lies directly in `depth` others.
inline Body gather_loops(Framed statements, std::size_t depth) {
  Body body;
  std::map<std::string_view, Framed> loops;
  for (auto& each : statements) {
    if (each.second.size() > depth) {
      loops[each.second[depth]].push_back(std::move(each));
    } else {
      body.push_back(std::move(each.first));
    }
  }
  for (auto& [name, members] : loops) {
    const auto loop = std::make_shared<Statement>(Statement{{.name = std::string(name), .op = "Loop"}});
    for (const auto& [member, frames] : members) {
      if (frames.size() > depth + 1) continue;
      const NodeDef& node = member->node;
      if (is_enter(node))
        loop->node.input.insert(loop->node.input.end(), node.input.begin(), node.input.end());
      if (is_exit(node)) loop->exits.push_back(node.name);
    }
    sort_control_inputs_last(loop->node);
    loop->loop = in_order(gather_loops(std::move(members), depth + 1));
    body.push_back(loop);
  }
  return body;
}

/// The result is not yet in order.
inline Body make_statements(std::vector<NodeDef> nodes, Budget& budget) {
  Body statements;
  for (NodeDef& node : nodes) statements.push_back(make_statement(std::move(node), budget));
  return gather_loops(find_frames(in_order(statements), budget.limits), 0);
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
