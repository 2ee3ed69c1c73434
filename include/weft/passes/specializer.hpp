#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include <weft/graph/deferred.hpp>
#include <weft/passes/copying.hpp>
#include <weft/session/assumptions.hpp>
#include <weft/session/executable.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Copies the part of a Graph that a run needs, with every shape known and every deferred node expanded. The
/// feeds become the copy's first nodes.
class Specializer final : public Expansion {
 public:
  Assumptions assumptions;
  std::vector<int> results;  // the copies of the wanted nodes

  /// Feeds that are `samples` only give shapes, and so do not raise the limits.
  Specializer(const GraphBuilder& source, std::span<const int> fed, std::span<const Strided> feeds,
              std::span<const int> wanted, std::shared_ptr<Tensor> run_count, Kernels kernels,
              bool samples = false)
      : source_(source),
        feeds_(feeds),
        run_count_(std::move(run_count)),
        kernels_(kernels),
        copies_(source.size()) {
    std::uint64_t fed_elements = 0;
    for (std::size_t slot = 0; slot < fed.size(); ++slot) {
      if (!samples) fed_elements += static_cast<std::uint64_t>(element_count(feeds[slot].shape));
      copies_[fed[slot]] = {*graph, stand_in(source[fed[slot]], *graph, feeds[slot].shape)};
      graph->nodes.back().origin = fed[slot];
    }
    const auto is_fed = [&](int node) { return is_live(copies_[node]); };
    const List<bool> needed = needed_nodes(source, wanted, is_fed);
    const std::vector<const Deferred*> imported = deferred_ops(needed);
    expect_supported(imported);
    if (!imported.empty())
      graph->budget = std::make_shared<Budget>(grown_for_feeds(most_generous_limits(imported), fed_elements));
    expect_fed(source, needed, is_fed);
    List<int> latest(source.size(), -1);  // what a node that passes a variable on held in its turn
    for (int node = 0; node < source.size(); ++node) {
      if (!needed[node] || is_fed(node)) continue;
      const int first = graph->size();
      copies_[node] = source[node].deferred ? expand(source[node]) : copy(node);
      if (source[node].deferred) latest[node] = current(copies_[node]).node();
      if (graph->budget)
        budget().take(source[node].name.size() * static_cast<std::size_t>(graph->size() - first));
      attribute_to(source[node].name, node, *graph, first);
    }
    for (const int node : wanted) {
      if (!is_live(copies_[node]))
        fail<ValueError>("Session: \"", source[node].name,
                         "\" has no value: it is in a branch that is not taken");
      if (lists.contains(copies_[node].node()))
        fail<TypeError>("Session: \"", source[node].name, "\" is a list of tensors, which cannot be fetched");
      results.push_back(latest[node] >= 0 ? latest[node] : copies_[node].node());
    }
  }

  /// Appends what the graph's own ops assign to `results` and `targets`. Returns the targets that are still
  /// undefined, with the nodes whose type and shape they must get.
  std::map<std::shared_ptr<Tensor>, const Node*> add_assignments(
      std::vector<std::shared_ptr<Tensor>>& targets) {
    std::map<std::shared_ptr<Tensor>, const Node*> undefined;
    for (const auto& [parameter, value] : assigned) {
      const NodeRecord& record = (*graph)[parameter];
      if (std::ranges::count(targets, record.value) > 0)
        fail<ValueError>("Session: the tensor of \"", record.name, "\" is updated twice");
      if (!record.value->defined()) undefined[record.value] = &(*graph)[value.node()];
      targets.push_back(record.value);
      results.push_back(value.node());
    }
    return undefined;
  }

  const Tensor& value_of(Value value) override {
    const NodeRecord& record = (*graph)[value.node()];
    if (record.frozen) return *record.value;
    if (!known_.contains(value.node())) evaluate(value.node());
    return *known_.at(value.node());
  }

  void remember(Value value) override { remembered_.insert(value.node()); }

  bool is_initialized(Value parameter) override {
    const auto& tensor = (*graph)[parameter.node()].value;
    return !tensor || tensor->defined() || assigned.contains(parameter.node());
  }

  Value run_number() override {
    return {*graph, graph->input(graph->names.next("run"), DType::int64, Shape{}, run_count_)};
  }

 private:
  std::vector<const Deferred*> deferred_ops(const List<bool>& needed) const {
    std::vector<const Deferred*> ops;
    for (int node = 0; node < source_.size(); ++node) {
      if (needed[node] && !is_live(copies_[node]) && source_[node].deferred)
        ops.push_back(source_[node].deferred.get());
    }
    return ops;
  }

  /// A run may join several imports.
  static Limits most_generous_limits(const std::vector<const Deferred*>& imported) {
    Limits most = imported[0]->limits();
    for (const Deferred* each : imported) {
      for (const auto limit : {&Limits::max_tensor_bytes, &Limits::max_total_bytes, &Limits::max_nodes})
        most.*limit = (std::max)(most.*limit, each->limits().*limit);
    }
    return most;
  }

  static void expect_supported(const std::vector<const Deferred*>& imported) {
    UnsupportedOps ops;
    for (const Deferred* each : imported) each->list_unsupported(ops);
    std::string list;
    for (const auto& [op, node] : ops.users)
      list += text(list.empty() ? "" : ", ", op, " (node \"", node, "\")");
    if (!list.empty()) fail<ValueError>("Session: the fetches need ops that weft does not support: ", list);
  }

  Value copy(int node) {
    std::vector<int> operands;
    for (const int operand : source_.operands(node)) {
      if (!is_live(copies_[operand])) return {};
      operands.push_back(copies_[operand].node());
    }
    const int made = copy_node(source_, node, *graph, std::move(operands));
    if (graph->budget && !source_.operands(node).empty()) expect_fits(made);
    if (NodeRecord& record = (*graph)[made]; record.value && !record.frozen) {
      const Tensor& tensor = *record.value;
      assumptions.parameter_shapes[record.value] =
          tensor.defined() ? std::optional(tensor.shape()) : std::nullopt;
      if (tensor.defined() && (!record.shape || may_equal(tensor.shape(), *record.shape)))
        record.shape = tensor.shape();
    }
    return {*graph, made};
  }

  void expect_fits(int node) const {
    if (const NodeRecord& record = (*graph)[node]; record.shape)
      budget().expect_fits(record.dtype, *record.shape);
  }

  Value expand(const NodeRecord& record) {
    const auto [known, is_new] = expanded_.try_emplace(record.deferred.get());
    if (is_new) {
      Values operands;
      for (const int operand : record.inputs) operands.push_back(copies_[operand]);
      // A feed or a weight proves its size by its elements, unless it has none.
      for (const Value operand : operands) {
        if (is_live(operand) && element_count((*graph)[operand.node()].shape.value_or(Shape{})) == 0)
          expect_fits(operand.node());
      }
      known->second = record.deferred->expand(*this, operands);
    }
    if (record.result >= known->second.size())
      fail<ValueError>("Session: there is no \"", record.name, "\": its op has ", known->second.size(),
                       " results");
    const Value result = known->second[record.result];
    if (is_live(result) && result.dtype() != record.dtype && !lists.contains(result.node()))
      fail<TypeError>("Session: \"", record.name, "\" comes out as ", result.dtype(), ", but is declared ",
                      record.dtype);
    return result;
  }

  /// The nodes that a node's value still has to be computed from, in order.
  std::set<int> cone_of(int node) const {
    std::set<int> cone{node};
    for (auto next = cone.end(); next != cone.begin();) {
      const int each = *--next;
      if (!known_.contains(each)) cone.insert(graph->operands(each).begin(), graph->operands(each).end());
    }
    return cone;
  }

  /// Runs a graph of the cone alone, so that a loop's steps do not cost more as the graph grows.
  void evaluate(int wanted) {
    GraphBuilder part;
    std::map<int, int> positions;
    std::vector<int> kept;
    std::vector<int> outputs;
    const std::set<int> cone = cone_of(wanted);
    budget().count_nodes(1, cone.size());
    for (const int node : cone) {
      const NodeRecord& record = (*graph)[node];
      if (record.info->kind == Kind::input && !record.frozen && !known_.contains(node)) assume_value(node);
      if (const auto known = known_.find(node); known != known_.end()) {
        positions[node] = stand_in(record, part, known->second->shape(), known->second);
        continue;
      }
      std::vector<int> operands;
      for (const int operand : record.inputs) operands.push_back(positions.at(operand));
      positions[node] = copy_node(*graph, node, part, std::move(operands));
      if (node != wanted && !remembered_.contains(node)) continue;
      kept.push_back(node);
      outputs.push_back(positions[node]);
    }
    if (outputs.empty()) return;
    part.budget = graph->budget;
    Executable once(part, {}, {}, outputs, {}, {}, kernels_);
    once.run({});
    for (std::size_t i = 0; i < kept.size(); ++i)
      known_[kept[i]] = std::make_shared<Tensor>(std::move(once.results[i]));
  }

  void assume_value(int input) {
    const auto slot = static_cast<std::size_t>(input);
    if (slot < feeds_.size()) {
      known_[input] = std::make_shared<Tensor>(assumptions.feed_values[slot] = copy_to_tensor(feeds_[slot]));
      return;
    }
    const NodeRecord& record = (*graph)[input];
    expect_fitting_tensor(record, *record.value);
    assumptions.parameter_values[record.value] = *record.value;
    known_[input] = record.value;
  }

  const GraphBuilder& source_;
  std::span<const Strided> feeds_;
  std::shared_ptr<Tensor> run_count_;
  Kernels kernels_;
  List<Value> copies_;  // by the source's node
  std::map<const Deferred*, Values> expanded_;
  std::map<int, std::shared_ptr<Tensor>> known_;
  std::set<int> remembered_;
};

}  // namespace weft::detail::inline WEFT_ISA
