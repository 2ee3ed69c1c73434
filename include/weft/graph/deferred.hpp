#pragma once

#include <any>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <weft/graph/graph.hpp>
#include <weft/graph/small_integers.hpp>

// Nodes that become weft's ops only when a Session prepares a run. By then every shape is known and any value
// can be had, so other frameworks' computed shapes and branches need nothing from the planner.
namespace weft::detail {

using Values = std::vector<Value>;

/// Ops that cannot run.
struct UnsupportedOps {
  std::map<std::string, std::string> users;  // by op: a node that uses it
  std::set<const void*> searched;            // what many nodes share, such as a function
};

/// An empty Value stands for a result of a branch that is not taken.
inline bool is_live(const Value& value) { return value.node() >= 0; }

/// Thrown by `value_of`, for a value that changes from turn to turn of a loop that is being made. Whoever
/// makes the loop unrolls it instead.
struct DependsOnTurn {
  int turn;
};

/// The graph that deferred nodes expand into, and what they may ask of the run that it is for.
class Expansion {
 public:
  Expansion() = default;
  Expansion(const Expansion&) = delete;
  Expansion& operator=(const Expansion&) = delete;
  virtual ~Expansion() = default;

  std::shared_ptr<GraphBuilder> graph = std::make_shared<GraphBuilder>();
  std::map<int, Value> assigned;  // by parameter: what to store in it when the run ends
  std::map<int, int> references;  // the parameter that a node stands for, such as an assignment's result
  std::map<int, int> aliases;     // the parameter whose memory a node would share in its own framework
  std::map<int, std::shared_ptr<void>> lists;  // of tensors, by the node that stands for each
  bool keeps_loops = true;                     // as loop nodes, where that can be done
  std::vector<int> open_turns;                 // of the loops that are being made, the outermost first

  Budget& budget() const { return *graph->budget; }

  /// The value of a constant, or of a few integers that follow simply from constants. Otherwise null.
  const Tensor* constant_value(Value value) { return small_integers_.find(*graph, value.node()); }

  /// Computes a node now. The run is then prepared only for that value.
  virtual const Tensor& value_of(Value value) = 0;

  /// Asks `value_of` to keep this node's value if it computes it on the way to another.
  virtual void remember(Value value) = 0;

  /// Whether a parameter's tensor is defined, or is about to be.
  virtual bool is_initialized(Value parameter) = 0;

  /// An integer that differs from run to run.
  virtual Value run_number() = 0;

  Value constant(Tensor tensor) const {
    return {*graph, graph->frozen_input(graph->names.next("array"), std::move(tensor))};
  }

  Value constant(const std::shared_ptr<Tensor>& tensor) {
    const auto [known, is_new] = shared_.try_emplace(tensor);
    if (is_new) {
      known->second = {*graph,
                       graph->input(graph->names.next("array"), tensor->dtype(), tensor->shape(), tensor)};
      (*graph)[known->second.node()].frozen = true;
    }
    return known->second;
  }

  /// The position of the parameter that a node stands for, or else its own.
  int referent(Value value) const {
    const auto found = references.find(value.node());
    return found == references.end() ? value.node() : found->second;
  }

  /// A variable's latest value. Any other node is its own.
  Value current(Value value) const {
    const auto found = assigned.find(referent(value));
    return found == assigned.end() ? value : found->second;
  }

 private:
  std::map<std::shared_ptr<Tensor>, Value> shared_;
  SmallIntegers small_integers_;
};

/// An op with any number of results. Each is a node of the Graph, and all of them have the same operands.
class Deferred {
 public:
  Deferred() = default;
  Deferred(const Deferred&) = delete;
  Deferred& operator=(const Deferred&) = delete;
  virtual ~Deferred() = default;

  virtual std::string_view op() const = 0;
  virtual const Limits& limits() const = 0;

  /// How many operands are read. The rest only have to run first.
  virtual std::size_t data_count() const = 0;

  /// For pictures: a pointer to the node of the file that it comes from, if there is one.
  virtual std::any source() const { return {}; }

  virtual void list_unsupported(UnsupportedOps& /*ops*/) const {}
  virtual Values expand(Expansion& expansion, const Values& operands) const = 0;
};

inline constexpr OpInfo deferred_info{"Deferred", Kind::array};

}  // namespace weft::detail
