#pragma once

#include <cstring>
#include <list>
#include <numeric>
#include <set>

#include <weft/passes/layout_folding.hpp>
#include <weft/passes/safe_folding.hpp>
#include <weft/passes/shared_folds.hpp>
#include <weft/passes/specializer.hpp>
#include <weft/session/device_executable.hpp>
#include <weft/session/executable.hpp>
#include <weft/session/feed.hpp>
#include <weft/session/fusions.hpp>
#include <weft/session/guards.hpp>
#include <weft/session/outputs.hpp>
#include <weft/session/restored_tensors.hpp>
#include <weft/session/result_memory.hpp>

// A Session's state. A *request* is what one call of `run` asks for: the nodes that it feeds, fetches and
// updates, and the feeds' shapes. The first one of its kind is *prepared*, which runs the passes and plans
// what is left, and later ones run that again.
namespace weft::detail::inline WEFT_ISA {

WEFT_SHARED WEFT_INLINE bool parameters_still_hold(const Assumptions& assumptions) {
  for (const auto& [tensor, value] : assumptions.parameter_values) {
    if (*tensor != value) return false;
  }
  for (const auto& [tensor, shape] : assumptions.parameter_shapes) {
    if (tensor->defined() ? shape != tensor->shape() : shape.has_value()) return false;
  }
  return true;
}

WEFT_SHARED inline bool still_hold(const Assumptions& assumptions, std::span<const Strided> feeds) {
  for (const auto& [slot, value] : assumptions.feed_values) {
    const Scratch scratch;
    if (value.size() == 0) continue;
    if (feeds[slot].data == nullptr ||
        std::memcmp(contiguous(feeds[slot], *scratch).data, value.bytes().data(), value.bytes().size()) != 0)
      return false;
  }
  return parameters_still_hold(assumptions);
}

class PreparedRuns {
 public:
  PreparedRuns(const Graph& graph, const SessionOptions& options, Kernels kernels)
      : graph_(builder_of(graph).shared_from_this()), options_(options), kernels_(kernels) {
    if (options.kept_preparations < 1)
      fail<ValueError>("Session: kept_preparations must be at least 1, not ", options.kept_preparations);
  }

  /// With `outputs`, one for each fetch, the tensors that it returns are not to be read.
  WEFT_SHARED const std::vector<Tensor>& run(const ListOf<Feed>& feeds, const ListOf<NodeRef>& fetches,
                                             const ListOf<Update>& updates,
                                             const ListOf<OutputArray>& outputs = {}) {
    const LentArena lent(own_scratch_.get());
    const Guards* refuted = nullptr;
    for (auto each = prepared_.begin(); each != prepared_.end(); ++each) {
      if (!repeats(*each, feeds, fetches, updates)) continue;
      if (each->guards &&
          !each->guards->hold([&](std::size_t slot) { return each->feeds[slot].elements; }, refuted))
        continue;
      if (each != prepared_.begin()) prepared_.splice(prepared_.begin(), prepared_, each);
      run_again(*each, outputs);
      ++*run_count_->data<Index>();
      return each->executable->results;
    }
    return look_up_and_run(feeds, fetches, updates, outputs, refuted);
  }

  WEFT_SHARED void run_into(const ListOf<Feed>& feeds, const ListOf<OutputArray>& outputs,
                            const ListOf<Update>& updates) {
    output_nodes_.clear();
    for (const OutputArray& output : outputs) output_nodes_.push_back(output.node());
    run(feeds, output_nodes_, updates, outputs);
  }

  /// How much scratch memory the kernels take is known only once they have run.
  WEFT_SHARED void prepare_ahead(const ListOf<Feed>& feeds, const ListOf<NodeRef>& fetches,
                                 const ListOf<Update>& updates) {
    output_nodes_.reserve(fetches.size());
    if (!own_scratch_) own_scratch_ = std::make_unique<Arena>();
    const LentArena lent(own_scratch_.get());
    with_prepared(feeds, fetches, updates,
                  [&](Prepared& prepared, std::span<Strided> arrays, Items<Resident> fed, Arena& scratch) {
                    const RestoredTensors restored(prepared.on_device ? prepared.on_device->targets()
                                                                      : prepared.executable->targets());
                    // With the feeds copied, as they are when they are strided or lie in the results.
                    run_once(prepared, arrays, fed, scratch, {}, false);
                    prepared.is_for_good = true;
                    return false;
                  });
    on_every_thread([] { thread_arena().join_chunks(); });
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
    return prepared_.front().executable->explain(prepared_.front().result_names, false);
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
                    const AlignedBytes old_results = times ? place_results(arrays) : nullptr;
                    prepared.executable->undo_redirections();
                    if (times) prepared.executable->feed(arrays, scratch);
                    explanation = prepared.executable->explain(prepared.result_names, times);
                    return times;
                  });
    // Its results must last until the next run.
    if (!times && last_run != prepared_.end()) prepared_.splice(prepared_.begin(), prepared_, last_run);
    return explanation;
  }

 private:
  static constexpr Index most_kept_feed_bytes = 4096;

  struct Request {
    std::span<const int> nodes;      // fed, fetched, new values, and their parameters
    std::span<const Strided> feeds;  // with no elements, if they are on a device
    std::size_t updates;
  };

  struct PreparedFeed {
    Index bytes;
    AlignedBytes room;              // for a number or a copy, unless the feed is large
    std::byte* elements = nullptr;  // of the run that is about to start
  };

  struct Prepared {
    std::vector<int> nodes;
    std::vector<Shape> shapes;
    std::size_t updates;
    std::vector<std::string> names{};  // by which `nodes` are found, or empty
    std::vector<std::string> result_names{};
    std::vector<PreparedFeed> feeds{};
    std::shared_ptr<GraphBuilder> copy{};  // if the run works on a specialised graph
    Assumptions assumptions{};
    std::unique_ptr<Guards> guards{};
    std::unique_ptr<Executable> executable{};
    std::unique_ptr<DeviceExecutable> on_device{};          // in its place
    std::vector<std::shared_ptr<Tensor>> first_assigned{};  // variables that have no value until it has run
    bool is_for_good = false;
  };

  /// Whether a call asks for a run that is prepared, with row-major feeds. If so, that knows where they lie.
  /// It reads nothing of the graph, which another thread may be adding to.
  WEFT_SHARED bool repeats(Prepared& prepared, const ListOf<Feed>& feeds, const ListOf<NodeRef>& fetches,
                           const ListOf<Update>& updates) const {
    if (!prepared.executable || feeds.size() != prepared.feeds.size() || updates.size() != prepared.updates ||
        feeds.size() + fetches.size() + 2 * updates.size() != prepared.nodes.size()) {
      return false;
    }
    Executable& executable = *prepared.executable;
    for (std::size_t slot = 0; slot < feeds.size(); ++slot) {
      PreparedFeed& feed = prepared.feeds[slot];
      feed.elements = elements_as(executable.planned_feed(slot), feeds[slot], feed.room.get());
      if (feed.elements == nullptr) return false;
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
    if (!same || !prepared.first_assigned.empty() || !executable.has_placed_results() ||
        !executable.find_tensors()) {
      return false;
    }
    for (const auto& [slot, value] : prepared.assumptions.feed_values) {
      if (!std::ranges::equal(value.bytes(), std::span(prepared.feeds[slot].elements, value.bytes().size())))
        return false;
    }
    return parameters_still_hold(prepared.assumptions);
  }

  /// Runs what `repeats` has found. A feed that the run writes over is copied first.
  WEFT_SHARED static void run_again(Prepared& prepared, const ListOf<OutputArray>& outputs) {
    Executable& executable = *prepared.executable;
    std::optional<Scratch> scratch;
    executable.undo_redirections();
    if (!outputs.empty()) direct_results(executable, outputs, prepared.result_names);
    for (std::size_t slot = 0; const auto& [bytes, room, elements] : prepared.feeds) {
      if (!executable.feed_in_place(slot, elements, bytes)) {
        if (room == nullptr && !scratch) scratch.emplace();
        std::byte* copy = room != nullptr ? room.get() : (*scratch)->take_bytes(bytes);
        std::memcpy(copy, elements, static_cast<std::size_t>(bytes));
        executable.feed_in_place(slot, copy, bytes);
      }
      ++slot;
    }
    executable.run();
    if (!outputs.empty()) copy_other_results(executable, outputs);
  }

  /// Runs it on feeds of any layout.
  WEFT_SHARED void run_once(Prepared& prepared, std::span<Strided> arrays, Items<Resident> fed,
                            Arena& scratch, const ListOf<OutputArray>& outputs, bool feeds_may_stay = true) {
    if (prepared.on_device) {
      const std::vector<Tensor>& results = prepared.on_device->results;
      for (std::size_t i = 0; i < outputs.size(); ++i)
        expect_output(outputs[i], results[i].dtype(), results[i].shape(), prepared.result_names[i]);
      prepared.on_device->run(fed, scratch);
      for (std::size_t i = 0; i < outputs.size(); ++i)
        copy_array(elements_of(outputs[i]), strided_of(results[i]));
      return;
    }
    Executable& executable = *prepared.executable;
    const AlignedBytes old_results = place_results(arrays);
    executable.undo_redirections();
    direct_results(executable, outputs, prepared.result_names);
    executable.feed(arrays, scratch, feeds_may_stay);
    executable.run();
    copy_other_results(executable, outputs);
  }

  /// Lays the results of all preparations over one another. Returns the memory that they had before, if it
  /// was replaced and a feed lies in it.
  WEFT_SHARED AlignedBytes place_results(std::span<const Strided> feeds) {
    const auto place_all = [&](std::byte* memory) {
      for (const Prepared& each : prepared_) each.executable->place_results(memory);
    };
    Index bytes = 0;
    for (const Prepared& each : prepared_) bytes = greater(bytes, each.executable->result_bytes());
    AlignedBytes old;
    if (!result_memory_.suits(bytes)) {
      place_all(nullptr);
      old = result_memory_.replace(bytes, feeds);
    }
    place_all(result_memory_.data());
    return old;
  }

  WEFT_SHARED void expect_cpu() const {
    if (options_.device != Device::cpu())
      fail<ValueError>(
          "Session: explain and profile are for runs on the CPU; on a GPU, use the option `profile`");
  }

  /// Those of the fetches, and of the parameters that are updated.
  WEFT_SHARED std::vector<std::string> result_names(const Request& request) const {
    const std::span nodes = request.nodes.subspan(request.feeds.size());
    std::vector<std::string> names;
    for (const int node : nodes.first(nodes.size() - 2 * request.updates))
      names.push_back((*graph_)[node].name);
    for (const int node : nodes.last(request.updates)) names.push_back((*graph_)[node].name + '\'');
    return names;
  }

  WEFT_SHARED WEFT_NOINLINE const std::vector<Tensor>& look_up_and_run(const ListOf<Feed>& feeds,
                                                                       const ListOf<NodeRef>& fetches,
                                                                       const ListOf<Update>& updates,
                                                                       const ListOf<OutputArray>& outputs,
                                                                       const Guards* refuted) {
    with_prepared(
        feeds, fetches, updates,
        [&](Prepared& prepared, std::span<Strided> arrays, Items<Resident> fed, Arena& scratch) {
          run_once(prepared, arrays, fed, scratch, outputs);
          return true;
        },
        refuted);
    const Prepared& prepared = prepared_.front();
    return prepared.on_device ? prepared.on_device->results : prepared.executable->results;
  }

  /// Finds or prepares a request, and hands it and its feeds to `use`, which returns whether it ran it.
  void with_prepared(const ListOf<Feed>& feeds, const ListOf<NodeRef>& fetches, const ListOf<Update>& updates,
                     const auto& use, const Guards* refuted = nullptr) {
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
      bring_to_front({nodes, arrays, updates.size()}, refuted);
    }
    Prepared& prepared = prepared_.front();
    const auto undo_assignments = [&] {
      for (const std::shared_ptr<Tensor>& tensor : std::exchange(prepared.first_assigned, {})) *tensor = {};
    };
    try {
      const bool has_run = use(prepared, arrays, fed, *scratch);
      if (!has_run) undo_assignments();
      if (has_run) ++*run_count_->data<Index>();
      // One that has not run must leave the last run's results.
      keep_only(has_run ? options_.kept_preparations : (std::max)(options_.kept_preparations, 2));
    } catch (...) {
      undo_assignments();
      throw;
    }
    prepared.first_assigned.clear();
  }

  /// Drops the least recently used ones beyond `most`, other than those that are for good.
  WEFT_SHARED void keep_only(int most) {
    for (auto each = prepared_.begin(); each != prepared_.end();)
      each = each->is_for_good || most-- > 0 ? std::next(each) : prepared_.erase(each);
  }

  WEFT_SHARED void bring_to_front(const Request& request, const Guards* refuted) {
    const Scratch scratch;
    const auto elements = [&](std::size_t slot) {
      return request.feeds[slot].data == nullptr ? nullptr : contiguous(request.feeds[slot], *scratch).data;
    };
    const auto found = std::ranges::find_if(prepared_, [&](const Prepared& each) {
      return each.updates == request.updates && std::ranges::equal(each.nodes, request.nodes) &&
             std::ranges::equal(each.shapes, request.feeds, {}, {}, &Strided::shape) &&
             (each.on_device ? each.on_device->fits_tensors() : each.executable->find_tensors()) &&
             still_hold(each.assumptions, request.feeds) &&
             (!each.guards || each.guards->hold(elements, refuted));
    });
    if (found != prepared_.end()) return prepared_.splice(prepared_.begin(), prepared_, found);
    prepared_.push_front(prepare(request));
    if (prepared_.front().guards) prepared_.front().guards->settle(elements);
  }

  WEFT_SHARED Prepared prepare(const Request& request) {
    Prepared made{{request.nodes.begin(), request.nodes.end()}, {}, request.updates};
    made.result_names = result_names(request);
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
                        std::vector<std::shared_ptr<Tensor>> targets) {
    if (options_.device == Device::cpu()) {
      made.executable = std::make_unique<Executable>(graph, std::move(feeds), folded, wanted,
                                                     std::move(targets), options_, kernels_, &weights_);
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

  /// Whether there may be scales or layouts to fold, or products of bytes.
  WEFT_SHARED bool is_worth_rewriting(const List<bool>& needed) const {
    List<bool> is_constant(graph_->size(), false);
    int windows = 0;
    for (int node = 0; node < graph_->size(); ++node) {
      const NodeRecord& record = (*graph_)[node];
      if (!needed[node]) continue;
      if (record.deferred) return true;
      if (record.info->id == id_of<MatMul> && record.dtype == DType::int32) return true;
      if (folds_layouts() && slides_over_planes(*graph_, node) && ++windows > 1) return true;
      if (options_.fold_constants && has_weights(*record.info) && is_constant[record.inputs[1]]) return true;
      is_constant[node] = record.inputs.empty() ? record.frozen : is_constant[record.inputs[0]];
    }
    return false;
  }

  /// Replaces a specialised graph, whose first nodes are its feeds. Returns its folded constants.
  WEFT_SHARED FoldedNodes run_passes(std::shared_ptr<GraphBuilder>& graph, std::size_t feeds,
                                     std::vector<int>& wanted, bool rewrites, const SessionOptions& options) {
    const Evaluate evaluate = evaluator(options, kernels_);
    const std::shared_ptr<Budget> budget = graph->budget;
    if (rewrites && options.fold_constants) {
      const auto measure = [&](GraphBuilder& folded, std::span<const int> nodes) {
        return shared_folds_.measure(folded, nodes, evaluate);
      };
      if (auto scaled = fold_scales(*graph, wanted, measure, true)) graph = std::move(scaled);
    }
    if (rewrites && folds_layouts()) graph = fold_layouts(graph, wanted);
    apply_fusions(*graph, wanted, options);
    graph->budget = budget;
    std::vector<int> fed(feeds);
    std::iota(fed.begin(), fed.end(), 0);
    return options.fold_constants ? shared_folds_.fold(*graph, fed, wanted, evaluate) : FoldedNodes{};
  }

  /// Guards run on the CPU. A run on a device, or one that watches each node, computes all its values itself.
  WEFT_SHARED void add_guards(Specializer& special, const std::vector<Source>& feeds, Prepared& made) {
    SessionOptions options = options_;
    options.device = Device::cpu();
    options.check_nan = options.profile = false;
    const bool hands_over = options_.device == Device::cpu() && !options_.check_nan && !options_.profile;
    NodeTensors handed_over = hands_over ? special.computed_from_data() : NodeTensors{};
    made.copy = part_for(*special.graph, special.results, handed_over);
    Guards& guards = *(made.guards = std::make_unique<Guards>(special, std::move(handed_over)));
    const FoldedNodes folded = run_passes(guards.graph, feeds.size(), guards.wanted, true, options);
    guards.plan(feeds, folded, options, kernels_, weights_);
  }

  WEFT_SHARED void specialize(const Request& request, std::span<const int> wanted, std::vector<Source> feeds,
                              std::vector<std::shared_ptr<Tensor>> targets, bool rewrites, Prepared& made) {
    Specializer special(*graph_, request.nodes.first(feeds.size()), request.feeds, wanted, run_count_,
                        evaluator({}, kernels_));
    const auto first_values = special.add_assignments(targets);
    for (int slot = 0; Source & feed : feeds) feed.node = slot++;
    made.copy = special.graph;
    if (rewrites) made.assumptions = std::move(special.assumptions);
    if (!special.questions.empty()) add_guards(special, feeds, made);
    const FoldedNodes folded = run_passes(made.copy, feeds.size(), special.results, rewrites, options_);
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
  WeightStore weights_;
  ResultMemory result_memory_;
  std::unique_ptr<Arena> own_scratch_;  // once anything is prepared ahead, in place of the running thread's
  std::vector<NodeRef> output_nodes_;
  std::list<Prepared> prepared_;  // the most recently used first
};

}  // namespace weft::detail::inline WEFT_ISA
