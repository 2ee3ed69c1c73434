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

// TensorFlow's nodes in an order in which they can run, with each loop made one step.
namespace weft::detail::inline WEFT_ISA::tensorflow {

struct Step;
using Body = std::vector<std::shared_ptr<Step>>;

struct Step {
  NodeDef node;                        // of a loop: its name, and all that enters it
  Body loop{};                         // the steps of one iteration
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
inline std::shared_ptr<Step> make_step(NodeDef node, Budget& budget) {
  sort_control_inputs_last(node);
  auto step = std::make_shared<Step>(Step{std::move(node)});
  const auto& value = attr_of(step->node, "value").tensor;
  if (step->node.op != "Const" || !value || !to_dtype(value->dtype)) return step;
  try {
    step->constant = std::make_shared<Tensor>(read_constant(*value, budget));
    step->node.attr.erase("value");
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  }
  return step;
}

using StepIndex = std::unordered_map<std::string_view, std::size_t>;

/// A loop is found by the names of its results.
inline StepIndex index_steps(const Body& steps) {
  StepIndex index;
  for (std::size_t position = 0; position < steps.size(); ++position) {
    const Step& step = *steps[position];
    for (const std::string& name : step.exits) index.emplace(name, position);
    if (step.loop.empty() && !index.emplace(step.node.name, position).second)
      fail<ValueError>("two nodes are named ", excerpt(step.node.name));
  }
  return index;
}

/// The steps that `is_root` holds for and those that they depend on, each after its inputs. Names from
/// outside, and the edges that carry a value to the next iteration, are passed over.
template <class IsRoot>
Body in_order(const Body& steps, IsRoot is_root) {
  enum class Mark : std::uint8_t { unseen, open, done };
  const StepIndex index = index_steps(steps);
  std::vector<Mark> marks(steps.size());
  std::vector<std::pair<std::size_t, std::size_t>> path;  // each step, with the next input to follow
  Body order;
  for (std::size_t root = 0; root < steps.size(); ++root) {
    if (marks[root] == Mark::unseen && is_root(*steps[root])) path.emplace_back(root, 0);
    while (!path.empty()) {
      const auto [position, input] = path.back();
      const NodeDef& node = steps[position]->node;
      marks[position] = input < node.input.size() ? Mark::open : Mark::done;
      if (marks[position] == Mark::done) {
        order.push_back(steps[position]);
        path.pop_back();
        continue;
      }
      ++path.back().second;
      const auto found = index.find(split_input(node.input[input]).node);
      if (found == index.end() || (is_merge(node) && is_next_iteration(steps[found->second]->node))) continue;
      if (marks[found->second] == Mark::open)
        fail<ValueError>("the node ", excerpt(node.name), " depends on itself");
      if (marks[found->second] == Mark::unseen) path.emplace_back(found->second, 0);
    }
  }
  return order;
}

inline Body in_order(const Body& steps) {
  return in_order(steps, [](const Step& /*step*/) { return true; });
}

/// The names of the loops that a step lies in, outermost first.
using Frames = std::vector<std::string_view>;

/// An Enter and an Exit are inside theirs.
inline std::vector<Frames> find_frames(const Body& ordered, const Limits& limits) {
  const StepIndex index = index_steps(ordered);
  std::vector<Frames> frames(ordered.size());
  for (std::size_t position = 0; position < ordered.size(); ++position) {
    const NodeDef& node = ordered[position]->node;
    for (const std::string& input : node.input) {
      const auto found = index.find(split_input(input).node);
      if (found == index.end() || found->second > position) continue;
      frames[position] = frames[found->second];
      if (is_exit(ordered[found->second]->node) && !frames[position].empty()) frames[position].pop_back();
      break;
    }
    const auto& frame = attr_of(node, "frame_name").s;
    if (is_enter(node)) frames[position].push_back(frame ? std::string_view(*frame) : "");
    if (std::ssize(frames[position]) > limits.max_nesting)
      fail<ValueError>("the node ", excerpt(node.name), " is in more than ", limits.max_nesting,
                       " loops (Limits::max_nesting)");
  }
  return frames;
}

using Framed = std::vector<std::pair<std::shared_ptr<Step>, Frames>>;

/// Makes one step of each loop that lies directly in `depth` others.
inline Body gather_loops(Framed steps, std::size_t depth) {
  Body body;
  std::map<std::string_view, Framed> loops;
  for (auto& each : steps) {
    if (each.second.size() > depth) {
      loops[each.second[depth]].push_back(std::move(each));
    } else {
      body.push_back(std::move(each.first));
    }
  }
  for (auto& [name, members] : loops) {
    const auto loop = std::make_shared<Step>(Step{{.name = std::string(name), .op = "Loop"}});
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
inline Body make_steps(std::vector<NodeDef> nodes, Budget& budget) {
  Body steps;
  for (NodeDef& node : nodes) steps.push_back(make_step(std::move(node), budget));
  steps = in_order(steps);
  auto frames = find_frames(steps, budget.limits);
  Framed framed;
  for (std::size_t i = 0; i < steps.size(); ++i) framed.emplace_back(steps[i], std::move(frames[i]));
  return gather_loops(std::move(framed), 0);
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
