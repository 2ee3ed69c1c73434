#pragma once

#include <cstring>
#include <list>
#include <set>

#include <weft/passes/layout_folding.hpp>
#include <weft/passes/safe_folding.hpp>
#include <weft/passes/shared_folds.hpp>
#include <weft/passes/specializer.hpp>
#include <weft/session/device_executable.hpp>
#include <weft/session/executable.hpp>
#include <weft/session/feed.hpp>

// A Session's state. A *request* is what one call of `run` asks for: the nodes that it feeds, fetches and
// updates, and the feeds' shapes. The first one of its kind is *prepared*, which runs the passes and plans
// what is left, and later ones run that again.
namespace weft::detail::inline WEFT_ISA {

WEFT_SHARED WEFT_INLINE bool still_hold(const Assumptions& assumptions, std::span<const Strided> feeds) {
  for (const auto& [slot, value] : assumptions.feed_values) {
    const Scratch scratch;
    if (value.size() == 0) continue;
    if (feeds[slot].data == nullptr ||
        std::memcmp(contiguous(feeds[slot], *scratch).data, value.bytes().data(), value.bytes().size()) != 0)
      return false;
  }
  for (const auto& [tensor, value] : assumptions.parameter_values) {
    if (*tensor != value) return false;
  }
  for (const auto& [tensor, shape] : assumptions.parameter_shapes) {
    if (tensor->defined() ? shape != tensor->shape() : shape.has_value()) return false;
  }
  return true;
}

class PreparedRuns {
 public:
  PreparedRuns(const Graph& graph, const SessionOptions& options, Kernels kernels)
      : graph_(builder_of(graph).shared_from_this()), options_(options), kernels_(kernels) {}

  WEFT_SHARED const std::vector<Tensor>& run(const ListOf<Feed>& feeds, const ListOf<NodeRef>& fetches,
                                             const ListOf<Update>& updates) {
    for (auto each = prepared_.begin(); each != prepared_.end(); ++each) {
      if (!repeats(*each, feeds, fetches, updates)) continue;
      if (each != prepared_.begin()) prepared_.splice(prepared_.begin(), prepared_, each);
      each->executable->run();
      ++*run_count_->data<Index>();
      return each->executable->results;
    }
    return look_up_and_run(feeds, fetches, updates);
  }

  WEFT_SHARED std::vector<Timing> timings() const {
    if (prepared_.empty()) return {};
    const Prepared& last = prepared_.front();
    const std::vector<Timing>& parts = last.on_device ? last.on_device->timings : last.executable->timings;
    if (!last.copy) return parts;
    std::vector<Timing> timings;
    for (const Timing& part : parts) {
      const int origin = (*last.copy)[part.node.node()].origin;
      if (timings.empty() || timings.back().node.node() != origin)
        timings.push_back({{*graph_, origin}, part.start});
      timings.back().duration += part.duration;
    }
    return timings;
  }

  /// Of the last run.
  WEFT_SHARED Explanation explain() {
    expect_cpu();
    if (prepared_.empty())
      fail<ValueError>("explain: the Session has not run yet; pass the feeds and fetches too");
    return prepared_.front().executable->explain(result_names(prepared_.front()), false);
  }

  /// With `times`, it counts as a run.
  WEFT_SHARED Explanation explain(const ListOf<Feed>& feeds, const ListOf<NodeRef>& fetches,
                                  const ListOf<Update>& updates, bool times) {
    expect_cpu();
    if (times && options_.check_nan)
      fail<ValueError>("profile: it checks nothing, so it needs a Session without check_nan");
    const auto last_run = prepared_.begin();
    Explanation explanation;
    with_prepared(feeds, fetches, updates,
                  [&](Prepared& prepared, std::span<Strided> arrays, Items<Resident>, Arena& scratch) {
                    if (times) prepared.executable->feed(arrays, scratch);
                    explanation = prepared.executable->explain(result_names(prepared), times);
                    return times;
                  });
    // Its results must last until the next run.
    if (!times && last_run != prepared_.end()) prepared_.splice(prepared_.begin(), prepared_, last_run);
    return explanation;
  }

 private:
  static constexpr std::size_t most_prepared = 8;
  static constexpr Index most_kept_feed_bytes = 4096;

  struct Request {
    std::span<const int> nodes;      // fed, fetched, new values, and their parameters
    std::span<const Strided> feeds;  // with no elements, if they are on a device
    std::size_t updates;
  };

  struct PreparedFeed {
    Index bytes;
    AlignedBytes room;  // for a number or a copy, unless the feed is large
  };

  struct Prepared {
    std::vector<int> nodes;
    std::vector<Shape> shapes;
    std::size_t updates;
    std::vector<std::string> names{};  // by which `nodes` are found, or empty
    std::vector<PreparedFeed> feeds{};
    std::shared_ptr<GraphBuilder> copy{};  // if the run works on a specialised graph
    Assumptions assumptions{};
    std::unique_ptr<Executable> executable{};
    std::unique_ptr<DeviceExecutable> on_device{};          // in its place
    std::vector<std::shared_ptr<Tensor>> first_assigned{};  // variables that have no value until it has run
  };

  /// Whether a call asks for a run that is prepared, with row-major feeds. If so, that is ready to go.
  /// It reads nothing of the graph, which another thread may be adding to.
  WEFT_SHARED bool repeats(Prepared& prepared, const ListOf<Feed>& feeds, const ListOf<NodeRef>& fetches,
                           const ListOf<Update>& updates) const {
    if (!prepared.executable || feeds.size() != prepared.feeds.size() || updates.size() != prepared.updates ||
        feeds.size() + fetches.size() + 2 * updates.size() != prepared.nodes.size()) {
      return false;
    }
    bool same = true;
    auto expect = [&, node = prepared.nodes.begin(),
                   name = prepared.names.begin()](const NodeRef& ref) mutable {
      same = same && refers_to(ref, *graph_, *node++, *name++);
    };
    for (const Feed& feed : feeds) expect(feed.node());
    for (const NodeRef& fetch : fetches) expect(fetch);
    for (const Update& update : updates) expect(update.value);
    for (const Update& update : updates) expect(update.parameter);
    Executable& executable = *prepared.executable;
    if (!same || !prepared.first_assigned.empty() || !executable.find_tensors()) return false;
    for (std::size_t slot = 0; slot < feeds.size(); ++slot) {
      const auto& [bytes, room] = prepared.feeds[slot];
      std::byte* elements = elements_as(executable.planned_feed(slot), feeds[slot], room.get());
      if (elements == nullptr) return false;
      if (executable.feed_in_place(slot, elements, bytes)) continue;
      if (room == nullptr) return false;
      std::memcpy(room.get(), elements, static_cast<std::size_t>(bytes));
      executable.feed_in_place(slot, room.get(), bytes);
    }
    return prepared.assumptions.feed_values.empty() && still_hold(prepared.assumptions, {});
  }

  WEFT_SHARED void expect_cpu() const {
    if (options_.device != Device::cpu())
      fail<ValueError>(
          "Session: explain and profile are for runs on the CPU; on a GPU, use the option `profile`");
  }

  /// Those of the fetches, and of the parameters that are updated.
  WEFT_SHARED std::vector<std::string> result_names(const Prepared& prepared) const {
    const std::lock_guard lock(graph_->mutex);
    const std::span nodes = std::span(prepared.nodes).subspan(prepared.feeds.size());
    std::vector<std::string> names;
    for (const int node : nodes.first(nodes.size() - 2 * prepared.updates))
      names.push_back((*graph_)[node].name);
    for (const int node : nodes.last(prepared.updates)) names.push_back((*graph_)[node].name + '\'');
    return names;
  }

  WEFT_SHARED WEFT_NOINLINE const std::vector<Tensor>& look_up_and_run(const ListOf<Feed>& feeds,
                                                                       const ListOf<NodeRef>& fetches,
                                                                       const ListOf<Update>& updates) {
    with_prepared(feeds, fetches, updates,
                  [](Prepared& prepared, std::span<Strided> arrays, Items<Resident> fed, Arena& scratch) {
                    if (prepared.on_device) {
                      prepared.on_device->run(fed, scratch);
                    } else {
                      prepared.executable->feed(arrays, scratch);
                      prepared.executable->run();
                    }
                    return true;
                  });
    const Prepared& prepared = prepared_.front();
    return prepared.on_device ? prepared.on_device->results : prepared.executable->results;
  }

  /// Finds or prepares a request, and hands it and its feeds to `use`, which returns whether it ran it.
  void with_prepared(const ListOf<Feed>& feeds, const ListOf<NodeRef>& fetches, const ListOf<Update>& updates,
                     const auto& use) {
    const Scratch scratch;
    const std::span<Strided> arrays = scratch->take<Strided>(feeds.size());
    const Items<Resident> fed = scratch->take<Resident>(feeds.size());
    const std::span<int> nodes = scratch->take<int>(feeds.size() + fetches.size() + 2 * updates.size());
    {
      const std::lock_guard lock(graph_->mutex);
      auto next = nodes.begin();
      for (int slot = 0; const Feed& feed : feeds) {
        const NodeRecord& record = (*graph_)[*next++ = position_in(*graph_, feed.node())];
        Strided& array = arrays.begin()[slot] = elements_for(record, feed, *scratch);
        fed[slot++] = {array, device_of(feed)};
        if (device_of(feed) == Resident::host) continue;
        if (options_.device == Device::cpu())
          fail<ValueError>("Session: \"", record.name,
                           "\" is fed a device array, but the run is on the CPU; feed its to_host(), or "
                           "choose that device");
        array.data = nullptr;
      }
      for (const NodeRef& fetch : fetches) *next++ = position_in(*graph_, fetch);
      for (const Update& update : updates) *next++ = position_in(*graph_, update.value);
      for (const Update& update : updates) *next++ = position_in(*graph_, update.parameter);
      bring_to_front({nodes, arrays, updates.size()});
    }
    Prepared& prepared = prepared_.front();
    const auto undo_assignments = [&] {
      for (const std::shared_ptr<Tensor>& tensor : std::exchange(prepared.first_assigned, {})) *tensor = {};
    };
    try {
      const bool has_run = use(prepared, arrays, fed, *scratch);
      if (!has_run) undo_assignments();
      if (has_run) ++*run_count_->data<Index>();
    } catch (...) {
      undo_assignments();
      throw;
    }
    prepared.first_assigned.clear();
    if (prepared_.size() > most_prepared) prepared_.pop_back();
  }

  WEFT_SHARED void bring_to_front(const Request& request) {
    const auto found = std::ranges::find_if(prepared_, [&](const Prepared& each) {
      return each.updates == request.updates && std::ranges::equal(each.nodes, request.nodes) &&
             std::ranges::equal(each.shapes, request.feeds, {}, {}, &Strided::shape) &&
             (each.on_device ? each.on_device->fits_tensors() : each.executable->find_tensors()) &&
             still_hold(each.assumptions, request.feeds);
    });
    found == prepared_.end() ? prepared_.push_front(prepare(request))
                             : prepared_.splice(prepared_.begin(), prepared_, found);
  }

  WEFT_SHARED Prepared prepare(const Request& request) {
    Prepared made{{request.nodes.begin(), request.nodes.end()}, {}, request.updates};
    std::vector<Source> feeds;
    List<bool> is_fed(graph_->size(), false);
    for (std::size_t i = 0; i < request.feeds.size(); ++i) {
      const int node = request.nodes[i];
      if (std::exchange(is_fed[node], true))
        fail<ValueError>("Session: \"", (*graph_)[node].name, "\" is fed twice");
      feeds.push_back({node, request.feeds[i].shape, nullptr});
      made.shapes.push_back(request.feeds[i].shape);
      const Index bytes = element_count(request.feeds[i].shape) * request.feeds[i].element_size();
      made.feeds.push_back({bytes, bytes <= most_kept_feed_bytes
                                       ? allocate_aligned(static_cast<std::size_t>(bytes))
                                       : nullptr});
    }
    for (const int node : request.nodes) {
      const std::string& name = (*graph_)[node].name;
      made.names.push_back(graph_->names.find(name) == node ? name : std::string());
    }
    std::vector<std::shared_ptr<Tensor>> targets;
    std::set<const Tensor*> updated;
    for (const int node : request.nodes.last(request.updates)) {
      const NodeRecord& record = (*graph_)[node];
      if (!record.value || record.frozen)
        fail<ValueError>("Session: \"", record.name, "\" cannot be updated: it is not a parameter");
      if (!updated.insert(record.value.get()).second)
        fail<ValueError>("Session: the tensor of \"", record.name, "\" is updated twice");
      targets.push_back(record.value);
    }
    const auto wanted =
        request.nodes.subspan(feeds.size(), request.nodes.size() - feeds.size() - targets.size());
    const List<bool> needed = needed_nodes(*graph_, wanted, [&](int node) { return is_fed[node]; });
    const bool rewrites = is_worth_rewriting(needed);
    if (rewrites || has_composites(needed)) {
      specialize(request, wanted, std::move(feeds), std::move(targets), rewrites, made);
      return made;
    }
    const auto folded = options_.fold_constants
                            ? fold_constants(*graph_, request.nodes.first(feeds.size()), wanted, folded_,
                                             evaluator(options_, kernels_))
                            : FoldedNodes{};
    plan(made, *graph_, std::move(feeds), folded, wanted, std::move(targets));
    return made;
  }

  WEFT_SHARED void plan(Prepared& made, GraphBuilder& graph, std::vector<Source> feeds,
                        const FoldedNodes& folded, std::span<const int> wanted,
                        std::vector<std::shared_ptr<Tensor>> targets) const {
    if (options_.device == Device::cpu()) {
      made.executable = std::make_unique<Executable>(graph, std::move(feeds), folded, wanted,
                                                     std::move(targets), options_, kernels_);
    } else {
      made.on_device = std::make_unique<DeviceExecutable>(graph, std::move(feeds), folded, wanted,
                                                          std::move(targets), options_);
    }
  }

  /// Channels last is what the CPU's convolutions want.
  bool folds_layouts() const { return options_.fuse && options_.device == Device::cpu(); }

  WEFT_SHARED bool has_composites(const List<bool>& needed) const {
    for (int node = 0; node < graph_->size(); ++node) {
      if (needed[node] && (*graph_)[node].parts) return true;
    }
    return false;
  }

  /// Whether there may be scales or layouts to fold.
  WEFT_SHARED bool is_worth_rewriting(const List<bool>& needed) const {
    List<bool> is_constant(graph_->size(), false);
    int windows = 0;
    for (int node = 0; node < graph_->size(); ++node) {
      const NodeRecord& record = (*graph_)[node];
      if (!needed[node]) continue;
      if (record.deferred) return true;
      if (folds_layouts() && slides_over_planes(*graph_, node) && ++windows > 1) return true;
      if (options_.fold_constants && has_weights(*record.info) && is_constant[record.inputs[1]]) return true;
      is_constant[node] = record.inputs.empty() ? record.frozen : is_constant[record.inputs[0]];
    }
    return false;
  }

  WEFT_SHARED void specialize(const Request& request, std::span<const int> wanted, std::vector<Source> feeds,
                              std::vector<std::shared_ptr<Tensor>> targets, bool rewrites, Prepared& made) {
    Specializer special(*graph_, request.nodes.first(feeds.size()), request.feeds, wanted, run_count_,
                        evaluator({}, kernels_));
    const auto first_values = special.add_assignments(targets);
    const Evaluate evaluate = evaluator(options_, kernels_);
    made.copy = special.graph;
    if (rewrites) made.assumptions = std::move(special.assumptions);
    if (rewrites && options_.fold_constants) made.copy = fold_scales(*made.copy, special.results, evaluate);
    if (rewrites && folds_layouts()) made.copy = fold_layouts(made.copy, special.results);
    made.copy->budget = special.graph->budget;
    std::vector<int> fed;
    for (Source& feed : feeds) fed.push_back(feed.node = static_cast<int>(fed.size()));
    const auto folded = options_.fold_constants
                            ? shared_folds_.fold(*made.copy, fed, special.results, evaluate)
                            : FoldedNodes{};
    for (const auto& [tensor, value] : first_values) special.budget().take(value->dtype, *value->shape);
    for (const auto& [tensor, value] : first_values) *tensor = Tensor(value->dtype, *value->shape);
    for (const auto& [tensor, value] : first_values) made.first_assigned.push_back(tensor);
    try {
      plan(made, *made.copy, std::move(feeds), folded, special.results, std::move(targets));
    } catch (...) {
      for (const auto& [tensor, value] : first_values) *tensor = {};
      throw;
    }
  }

  std::shared_ptr<GraphBuilder> graph_;
  SessionOptions options_;
  Kernels kernels_;
  FoldedNodes folded_;
  SharedFolds shared_folds_;
  std::shared_ptr<Tensor> run_count_ = std::make_shared<Tensor>(Index{0});
  std::list<Prepared> prepared_;  // the most recently used first
};

}  // namespace weft::detail::inline WEFT_ISA
