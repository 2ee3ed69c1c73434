#pragma once

#include <algorithm>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/graph/deferred_gradient.hpp>
#include <weft/interchange/import/op_use.hpp>

// The frame that every importer shares.
//
// An import adds no ops of weft's to a Graph. Each op of the file becomes a Deferred, which calls its
// converter when a Session prepares a run. During the import the converter runs only on trial, to learn the
// results' types.
namespace weft::detail::inline WEFT_ISA::importing {

/// What the imported ops of all frameworks share.
class ImportedOpBase : public Deferred {
 public:
  std::size_t result_count = 0;

  ImportedOpBase(std::string op, const Limits& limits) : op_(std::move(op)), limits_(limits) {}

  std::string_view op() const final { return op_; }
  const Limits& limits() const final { return limits_; }

 private:
  std::string op_;
  Limits limits_;
};

/// Puts a node's name and op before the message of an error. Of nested nodes it names only the innermost.
class NodeErrors {
 public:
  Values naming(const std::string& prefix, const auto& node, const auto& action) {
    const auto described = [&](const Error& error) {
      return std::exchange(is_named_, true)
                 ? error.what()
                 : text("node ", excerpt(prefix + node.name), " (", printable(node.op), "): ", error.what());
    };
    try {
      return action();
    } catch (const ShapeError& error) {
      throw ShapeError(described(error));
    } catch (const TypeError& error) {
      throw TypeError(described(error));
    } catch (const Error& error) {
      throw ValueError(described(error));
    }
  }

 private:
  bool is_named_ = false;
};

struct TensorType {
  DType dtype = DType::float32;
  std::optional<Shape> shape{};
};

/// A graph in which ops are converted on trial, for the types of their results. It knows only constants.
class Trial final : public Expansion {
 public:
  explicit Trial(std::shared_ptr<Budget> budget) {
    graph->budget = std::move(budget);
    graph->spells_attributes = false;
    graph->names.is_idle = true;
  }

  const Tensor& value_of(Value value) override {
    const Tensor* constant = constant_value(value);
    if (constant == nullptr) fail<ValueError>("only a run can tell");
    return *constant;
  }

  void remember(Value /*value*/) override {}
  bool is_initialized(Value /*parameter*/) override { fail<ValueError>("only a run can tell"); }
  Value run_number() override { return unknown({DType::int64, Shape{}}); }

  Value unknown(const TensorType& type) {
    return {*graph, graph->input(graph->names.next("input"), type.dtype, type.shape)};
  }

  /// What `convert` gives, or nothing if only a run can tell. An error is left for the run too, which may
  /// never need the op.
  Values attempt(const Values& operands, const auto& convert) {
    try {
      for (const Value operand : operands)
        budget().expect_fits(operand.dtype(), (*graph)[operand.node()].shape.value_or(Shape{}));
      Values results = convert();
      if (std::ranges::all_of(results, is_live)) return results;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    }
    return {};
  }
};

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
