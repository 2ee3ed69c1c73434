#pragma once

#include <algorithm>
#include <list>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include <weft/passes/layout_folding.hpp>
#include <weft/passes/safe_folding.hpp>
#include <weft/passes/shared_folds.hpp>
#include <weft/passes/specializer.hpp>
#include <weft/session/feed.hpp>

namespace weft::inline WEFT_ISA {

/// Runs a Graph. The first run with certain fetches and shapes prepares them, and later ones allocate
/// nothing. A Session belongs to one thread at a time, and any number may share a graph and its tensors. It
/// keeps the graph's nodes alive, and sees those added later.
class Session {
 public:
  Session(const Graph& graph, const SessionOptions& options, Kernels kernels)
      : graph_(builder_of(graph).shared_from_this()), options_(options), kernels_(kernels) {}

  /// With every kernel. It is a template so that only callers compile them.
  template <class... None>
    requires(sizeof...(None) == 0)
  explicit Session(const Graph& graph, const SessionOptions& options = {})
      : Session(graph, options, Kernels::of<None...>()) {}

  /// One tensor for each fetch, valid until the next run. Any node may be fed, and what it depends on is then
  /// not run. A run that throws stores none of its updates.
  const std::vector<Tensor>& run(detail::ListOf<Feed> feeds, detail::ListOf<NodeRef> fetches,
                                 detail::ListOf<Update> updates = {}) {
    const detail::Scratch scratch;
    const std::span<detail::Strided> arrays = scratch->take<detail::Strided>(feeds.size());
    const std::span<int> nodes = scratch->take<int>(feeds.size() + fetches.size() + 2 * updates.size());
    {
      const std::lock_guard lock(graph_->mutex);
      auto next = nodes.begin();
      for (auto array = arrays.begin(); const Feed& feed : feeds) {
        *next = position_in(*graph_, feed.node());
        *array++ = elements_for((*graph_)[*next++], feed, *scratch);
      }
      for (const NodeRef& fetch : fetches) *next++ = position_in(*graph_, fetch);
      for (const Update& update : updates) *next++ = position_in(*graph_, update.value);
      for (const Update& update : updates) *next++ = position_in(*graph_, update.parameter);
      bring_to_front({nodes, arrays, updates.size()});
    }
    detail::Executable& executable = *prepared_.front().executable;
    try {
      executable.run(arrays);
    } catch (...) {
      for (const std::shared_ptr<Tensor>& tensor : std::exchange(prepared_.front().first_assigned, {}))
        *tensor = {};
      throw;
    }
    prepared_.front().first_assigned.clear();
    ++*run_count_->data<Index>();
    if (prepared_.size() > most_prepared) prepared_.pop_back();
    return executable.results;
  }

  /// With `profile` set, the nodes that the last run computed, in order. See `SummaryWriter::add_timings`.
  std::vector<Timing> timings() const {
    if (prepared_.empty()) return {};
    const Prepared& last = prepared_.front();
    if (!last.copy) return last.executable->timings;
    std::vector<Timing> timings;
    for (const Timing& part : last.executable->timings) {
      const int origin = (*last.copy)[part.node.node()].origin;
      if (timings.empty() || timings.back().node.node() != origin)
        timings.push_back({{*graph_, origin}, part.start});
      timings.back().duration += part.duration;
    }
    return timings;
  }

 private:
  static constexpr std::size_t most_prepared = 8;

  struct Request {
    std::span<const int> nodes;  // fed, fetched, new values, and their parameters
    std::span<const detail::Strided> feeds;
    std::size_t updates;
  };

  struct Prepared {
    std::vector<int> nodes;
    std::vector<Shape> shapes;
    std::size_t updates;
    std::shared_ptr<detail::GraphBuilder> copy{};  // if the run works on a specialised graph
    detail::Assumptions assumptions{};
    std::unique_ptr<detail::Executable> executable{};
    std::vector<std::shared_ptr<Tensor>> first_assigned{};  // variables that have no value until it has run
  };

  void bring_to_front(const Request& request) {
    const auto found = std::ranges::find_if(prepared_, [&](const Prepared& each) {
      return each.updates == request.updates && std::ranges::equal(each.nodes, request.nodes) &&
             std::ranges::equal(each.shapes, request.feeds, {}, {}, &detail::Strided::shape) &&
             each.executable->is_current() && each.assumptions.hold(request.feeds);
    });
    found == prepared_.end() ? prepared_.push_front(prepare(request))
                             : prepared_.splice(prepared_.begin(), prepared_, found);
  }

  Prepared prepare(const Request& request) {
    Prepared made{{request.nodes.begin(), request.nodes.end()}, {}, request.updates};
    std::vector<detail::Source> feeds;
    detail::List<bool> is_fed(graph_->size(), false);
    for (std::size_t i = 0; i < request.feeds.size(); ++i) {
      const int node = request.nodes[i];
      if (std::exchange(is_fed[node], true))
        detail::fail<ValueError>("Session: \"", (*graph_)[node].name, "\" is fed twice");
      feeds.push_back({node, request.feeds[i].shape, nullptr});
      made.shapes.push_back(request.feeds[i].shape);
    }
    std::vector<std::shared_ptr<Tensor>> targets;
    std::set<const Tensor*> updated;
    for (const int node : request.nodes.last(request.updates)) {
      const detail::NodeRecord& record = (*graph_)[node];
      if (!record.value || record.frozen)
        detail::fail<ValueError>("Session: \"", record.name, "\" cannot be updated: it is not a parameter");
      if (!updated.insert(record.value.get()).second)
        detail::fail<ValueError>("Session: the tensor of \"", record.name, "\" is updated twice");
      targets.push_back(record.value);
    }
    const auto wanted =
        request.nodes.subspan(feeds.size(), request.nodes.size() - feeds.size() - targets.size());
    if (needs_specializing(is_fed, wanted)) {
      specialize(request, wanted, std::move(feeds), std::move(targets), made);
      return made;
    }
    const auto folded = options_.fold_constants
                            ? detail::fold_constants(*graph_, feeds, wanted, folded_, options_, kernels_)
                            : detail::FoldedNodes{};
    made.executable = std::make_unique<detail::Executable>(*graph_, std::move(feeds), folded, wanted,
                                                           std::move(targets), options_, kernels_);
    return made;
  }

  bool needs_specializing(const detail::List<bool>& is_fed, std::span<const int> wanted) const {
    const auto needed = detail::needed_nodes(*graph_, wanted, [&](int node) { return is_fed[node]; });
    detail::List<bool> is_constant(graph_->size(), false);
    int windows = 0;
    for (int node = 0; node < graph_->size(); ++node) {
      const detail::NodeRecord& record = (*graph_)[node];
      if (!needed[node]) continue;
      if (record.deferred) return true;
      if (options_.fuse && detail::slides_over_planes(*graph_, node) && ++windows > 1) return true;
      if (options_.fold_constants && detail::has_weights(*record.info) && is_constant[record.inputs[1]])
        return true;
      is_constant[node] = record.inputs.empty() ? record.frozen : is_constant[record.inputs[0]];
    }
    return false;
  }

  void specialize(const Request& request, std::span<const int> wanted, std::vector<detail::Source> feeds,
                  std::vector<std::shared_ptr<Tensor>> targets, Prepared& made) {
    detail::Specializer special(*graph_, request.nodes.first(feeds.size()), request.feeds, wanted, run_count_,
                                kernels_);
    const auto first_values = special.add_assignments(targets);
    made.assumptions = std::move(special.assumptions);
    made.copy = options_.fold_constants
                    ? detail::fold_scales(*special.graph, special.results, options_, kernels_)
                    : special.graph;
    if (options_.fuse) made.copy = detail::fold_layouts(made.copy, special.results);
    made.copy->budget = special.graph->budget;
    for (int slot = 0; detail::Source & feed : feeds) feed.node = slot++;
    const auto folded = options_.fold_constants
                            ? shared_folds_.fold(*made.copy, feeds, special.results, options_, kernels_)
                            : detail::FoldedNodes{};
    for (const auto& [tensor, value] : first_values) special.budget().take(value->dtype, *value->shape);
    for (const auto& [tensor, value] : first_values) *tensor = Tensor(value->dtype, *value->shape);
    for (const auto& [tensor, value] : first_values) made.first_assigned.push_back(tensor);
    try {
      made.executable = std::make_unique<detail::Executable>(
          *made.copy, std::move(feeds), folded, special.results, std::move(targets), options_, kernels_);
    } catch (...) {
      for (const auto& [tensor, value] : first_values) *tensor = {};
      throw;
    }
  }

  std::shared_ptr<detail::GraphBuilder> graph_;
  SessionOptions options_;
  Kernels kernels_;
  detail::FoldedNodes folded_;
  detail::SharedFolds shared_folds_;
  std::shared_ptr<Tensor> run_count_ = std::make_shared<Tensor>(Index{0});
  std::list<Prepared> prepared_;  // the most recently used first
};

}  // namespace weft::inline WEFT_ISA
