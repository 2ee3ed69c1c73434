#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include <weft/graph/deferred.hpp>
#include <weft/passes/needs.hpp>
#include <weft/passes/rewriter.hpp>

// The one step from any Graph to weft's own primitive ops, for given shapes of its feeds. An imported op may
// need a value in order to expand, as a Reshape needs its target shape. That value is then computed at once.
// If it is a feed or a parameter, it is noted as an *assumption*, and if it follows from those, as a
// *question*.
namespace weft::detail {

/// What a prepared run has taken for granted, beyond the shapes of its feeds.
struct Assumptions {
  std::map<std::size_t, Tensor> feed_values;
  std::map<std::shared_ptr<const Tensor>, Tensor> parameter_values;
  std::map<std::shared_ptr<const Tensor>, std::optional<Shape>> parameter_shapes;  // none if undefined
};

/// Copies the part of a Graph that a run needs, with every shape known, every deferred node expanded and
/// every composite opened. The feeds become the copy's first nodes.
class Specializer final : public Expansion {
 public:
  Assumptions assumptions;
  std::vector<int> questions;  // in the order in which they were asked
  std::vector<int> results;    // the copies of the wanted nodes

  /// With `only_shapes`, the feeds have no elements: they do not raise the limits, and needing one's value is
  /// an error. Imported loops are then unrolled. `keeps_whole` names the composites that are not opened.
  WEFT_SHARED Specializer(const GraphBuilder& source, std::span<const int> fed,
                          std::span<const Strided> feeds, std::span<const int> wanted,
                          std::shared_ptr<Tensor> run_count, Evaluate evaluate, bool only_shapes = false,
                          bool (*keeps_whole)(std::string_view) = nullptr)
      : source_(source),
        feeds_(feeds),
        run_count_(std::move(run_count)),
        evaluate_(std::move(evaluate)),
        copies_(source),
        only_shapes_(only_shapes) {
    graph = copies_.graph;
    graph->keeps_whole = keeps_whole;
    graph->spells_attributes = false;
    graph->names.is_idle = true;
    keeps_loops = !only_shapes;
    std::uint64_t fed_elements = 0;
    for (std::size_t slot = 0; slot < fed.size(); ++slot) {
      if (!only_shapes) fed_elements += static_cast<std::uint64_t>(element_count(feeds[slot].shape));
      copies_.rewrite(fed[slot], [&] { return graph->stand_in(source[fed[slot]], feeds[slot].shape); });
    }
    const auto is_fed = [&](int node) { return copies_[node] >= 0; };
    const List<bool> needed = needed_nodes(source, wanted, is_fed);
    const std::vector<const Deferred*> imported = deferred_ops(needed);
    expect_supported(imported);
    if (!imported.empty())
      graph->budget = std::make_shared<Budget>(grown_for_feeds(most_generous_limits(imported), fed_elements));
    expect_fed(source, needed, is_fed);
    List<int> latest(source.size(), -1);  // what a node that passes a variable on held in its turn
    const List<int> last_readers = find_last_readers(needed, wanted);
    for (int node = 0; node < source.size(); ++node) {
      if (!needed[node] || is_fed(node)) continue;
      const int first = graph->size();
      current_ = node;
      copies_.rewrite(node, [&] { return source[node].deferred ? expand(source[node]).node() : copy(node); });
      note_last_reader(copies_[node], last_readers[node]);
      if (source[node].deferred) latest[node] = current(copy_of(node)).node();
      if (graph->budget)
        budget().take(source[node].name.size() * static_cast<std::size_t>(graph->size() - first));
    }
    for (const int node : wanted) {
      if (copies_[node] < 0)
        fail<ValueError>("Session: \"", source[node].name,
                         "\" has no value: it is in a branch that is not taken");
      if (lists.contains(copies_[node]))
        fail<TypeError>("Session: \"", source[node].name, "\" is a list of tensors, which cannot be fetched");
      results.push_back(latest[node] >= 0 ? latest[node] : copies_[node]);
    }
  }

  /// Appends what the graph's own ops assign to `results` and `targets`. Returns the targets that are still
  /// undefined, with the nodes whose type and shape they must get.
  WEFT_SHARED std::map<std::shared_ptr<Tensor>, const Node*> add_assignments(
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
    if (const Tensor* constant = constant_value(value)) return *constant;
    if (!known_.contains(value.node())) evaluate(value.node());
    const Tensor& found = *known_.at(value.node());
    if (varying_.contains(value.node()) && asked_.insert(value.node()).second) assume(value.node(), found);
    return found;
  }

  /// The nodes that it has computed from feeds or parameters, and kept.
  WEFT_SHARED std::map<int, std::shared_ptr<Tensor>> computed_from_data() const {
    auto computed = known_;
    std::erase_if(computed, [&](const auto& entry) {
      return !varying_.contains(entry.first) || is_data((*graph)[entry.first]);
    });
    return computed;
  }

  void remember(Value value) override {
    if (open_turns.empty()) remembered_.insert(value.node());
  }

  bool is_initialized(Value parameter) override {
    const auto& tensor = (*graph)[parameter.node()].value;
    return !tensor || tensor->defined() || assigned.contains(parameter.node());
  }

  Value run_number() override {
    return {*graph, graph->input(graph->names.next("run"), DType::int64, Shape{}, run_count_)};
  }

 private:
  WEFT_SHARED std::vector<const Deferred*> deferred_ops(const List<bool>& needed) const {
    std::vector<const Deferred*> ops;
    for (int node = 0; node < source_.size(); ++node) {
      if (needed[node] && copies_[node] < 0 && source_[node].deferred)
        ops.push_back(source_[node].deferred.get());
    }
    return ops;
  }

  /// A run may join several imports.
  WEFT_SHARED static Limits most_generous_limits(const std::vector<const Deferred*>& imported) {
    Limits most = imported[0]->limits();
    for (const Deferred* each : imported) {
      for (const auto limit : {&Limits::max_tensor_bytes, &Limits::max_total_bytes, &Limits::max_nodes})
        most.*limit = (std::max)(most.*limit, each->limits().*limit);
    }
    return most;
  }

  WEFT_SHARED static void expect_supported(const std::vector<const Deferred*>& imported) {
    UnsupportedOps ops;
    for (const Deferred* each : imported) each->list_unsupported(ops);
    std::string list;
    for (const auto& [op, node] : ops.users)
      list += text(list.empty() ? "" : ", ", op, " (node \"", node, "\")");
    if (!list.empty()) fail<ValueError>("Session: the fetches need ops that weft does not support: ", list);
  }

  Value copy_of(int node) const { return copies_[node] < 0 ? Value() : Value(*graph, copies_[node]); }

  /// Or -1, in a branch that is not taken.
  WEFT_SHARED int copy(int node) {
    if (std::ranges::any_of(source_.operands(node), [&](int operand) { return copies_[operand] < 0; }))
      return -1;
    const int first = graph->size();
    const bool is_kept = graph->keeps_whole != nullptr && graph->keeps_whole(source_[node].op);
    const int made = is_kept ? copies_.copy(node) : copies_.open(node);
    for (int added = first; graph->budget && !source_.operands(node).empty() && added < graph->size();
         ++added)
      expect_fits(added);
    if (NodeRecord& record = (*graph)[made]; record.value && !record.frozen) {
      const Tensor& tensor = *record.value;
      assumptions.parameter_shapes[record.value] =
          tensor.defined() ? std::optional(tensor.shape()) : std::nullopt;
      if (tensor.defined() && (!record.shape || may_equal(tensor.shape(), *record.shape)))
        record.shape = tensor.shape();
    }
    return made;
  }

  WEFT_SHARED void expect_fits(int node) const {
    if (const NodeRecord& record = (*graph)[node]; record.shape)
      budget().expect_fits(record.dtype, *record.shape);
  }

  WEFT_SHARED Value expand(const NodeRecord& record) {
    const auto [known, is_new] = expanded_.try_emplace({record.deferred.get(), record.inputs});
    if (is_new) {
      Values operands;
      for (const int operand : record.inputs) operands.push_back(copy_of(operand));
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
  WEFT_SHARED std::set<int> cone_of(int node) const {
    std::set<int> cone{node};
    for (auto next = cone.end(); next != cone.begin();) {
      const int each = *--next;
      if (!known_.contains(each)) cone.insert(graph->operands(each).begin(), graph->operands(each).end());
    }
    return cone;
  }

  static bool is_data(const NodeRecord& node) { return node.info->kind == Kind::input && !node.frozen; }

  /// Runs a graph of the cone alone, so that a loop's steps do not cost more as the graph grows. It keeps
  /// what later nodes will read, so that nothing is computed twice.
  WEFT_SHARED void evaluate(int wanted) {
    Rewriter part(*graph);
    std::vector<int> kept;
    std::vector<int> outputs;
    const std::set<int> cone = cone_of(wanted);
    budget().count_nodes(1, cone.size());
    for (auto turn = open_turns.rbegin(); turn != open_turns.rend(); ++turn) {
      if (cone.contains(*turn)) throw DependsOnTurn{*turn};
    }
    for (const int node : cone) {
      const NodeRecord& record = (*graph)[node];
      if (is_data(record) && !known_.contains(node)) known_[node] = data_of(node);
      if (is_data(record) ||
          std::ranges::any_of(record.inputs, [&](int operand) { return varying_.contains(operand); }))
        varying_.insert(node);
      if (const auto known = known_.find(node); known != known_.end()) {
        part.replace(node, part.graph->stand_in(record, known->second->shape(), known->second));
        continue;
      }
      part.replace(node, part.open(node));
      const bool is_read_later =
          varying_.contains(node) && node < last_readers_.size() && last_readers_[node] >= current_;
      if (node != wanted && !is_read_later && !remembered_.contains(node)) continue;
      kept.push_back(node);
      outputs.push_back(part[node]);
    }
    if (outputs.empty()) return;
    part.graph->budget = graph->budget;
    std::vector<Tensor> values = evaluate_(*part.graph, outputs);
    for (std::size_t i = 0; i < kept.size(); ++i)
      known_[kept[i]] = std::make_shared<Tensor>(std::move(values[i]));
  }

  /// The value of a feed or a parameter.
  WEFT_SHARED std::shared_ptr<Tensor> data_of(int input) const {
    const NodeRecord& record = (*graph)[input];
    const auto slot = static_cast<std::size_t>(input);
    if (slot >= feeds_.size()) {
      expect_fitting_tensor(record, *record.value);
      return record.value;
    }
    if (only_shapes_)
      fail<ValueError>("the graph's shapes or branches depend on the value of \"", record.name, '"');
    if (feeds_[slot].data == nullptr && element_count(feeds_[slot].shape) > 0)
      fail<ValueError>("the graph's shapes or branches depend on the value of \"", record.name,
                       "\", so feed it from the host");
    return std::make_shared<Tensor>(copy_to_tensor(feeds_[slot]));
  }

  WEFT_SHARED void assume(int node, const Tensor& value) {
    if (!is_data((*graph)[node])) {
      questions.push_back(node);
    } else if (static_cast<std::size_t>(node) < feeds_.size()) {
      assumptions.feed_values[static_cast<std::size_t>(node)] = value;
    } else {
      assumptions.parameter_values[(*graph)[node].value] = value;
    }
  }

  /// By node of the source: the last that reads it. All are -1 if it has loops, whose bodies have no one
  /// value.
  WEFT_SHARED List<int> find_last_readers(const List<bool>& needed, std::span<const int> wanted) const {
    List<int> last(source_.size(), -1);
    for (int node = 0; node < source_.size(); ++node) {
      if (!needed[node]) continue;
      if (is_loop_part(source_.op(node).meaning)) return List<int>(source_.size(), -1);
      for (const int operand : source_.operands(node)) last[operand] = node;
    }
    for (const int node : wanted) last[node] = source_.size();
    return last;
  }

  void note_last_reader(int copy, int reader) {
    while (last_readers_.size() < graph->size()) last_readers_.push(-1);
    if (copy >= 0) last_readers_[copy] = (std::max)(last_readers_[copy], reader);
  }

  const GraphBuilder& source_;
  std::span<const Strided> feeds_;
  std::shared_ptr<Tensor> run_count_;
  Evaluate evaluate_;
  Rewriter copies_;
  bool only_shapes_;
  std::map<std::pair<const Deferred*, std::vector<int>>, Values> expanded_;  // by op and operands
  std::map<int, std::shared_ptr<Tensor>> known_;
  std::set<int> remembered_;
  std::set<int> varying_;  // as far as they were in a cone: the nodes that follow from feeds or parameters
  std::set<int> asked_;
  List<int> last_readers_;  // by copy: the last node of the source that reads it
  int current_ = 0;         // the node of the source that is being copied
};

}  // namespace weft::detail
