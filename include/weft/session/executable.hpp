#pragma once

#include <chrono>
#include <vector>

#include <weft/cpu/calls/bound_program.hpp>
#include <weft/cpu/interpreter/interpreter.hpp>
#include <weft/cpu/interpreter/tiled_plan.hpp>
#include <weft/cpu/packed/weight_store.hpp>
#include <weft/cpu/schedule/explain.hpp>
#include <weft/cpu/schedule/program.hpp>
#include <weft/cpu/schedule/task_maker.hpp>
#include <weft/explain/stopwatch.hpp>
#include <weft/session/graph_sources.hpp>
#include <weft/session/lowered_plan.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Part of a Graph, planned for feeds of certain shapes. Its first results go where it is told, and the rest
/// are written over `targets`.
class Executable {
 public:
  std::vector<Tensor> results;  // in the memory that `place_results` was given
  std::vector<Timing> timings;

  /// With a `store`, it packs its constant weights.
  WEFT_SHARED Executable(GraphBuilder& graph, std::vector<Source> feeds,
                         const std::map<int, std::shared_ptr<const Tensor>>& folded,
                         std::span<const int> wanted, std::vector<std::shared_ptr<Tensor>> targets,
                         const SessionOptions& options, Kernels kernels, WeightStore* store = nullptr)
      : graph_(graph),
        options_(options),
        traced_(graph, std::move(feeds), folded, wanted, options, kernels),
        targets_(std::move(targets)),
        store_(store) {
    if (needs_lowering(traced_.trace))
      lowered_ = std::make_unique<LoweredPlan>(traced_, kernels, fuses(options_));
    tiled_ = lowered_ ? lowered_->plan()
                      : make_tiled_plan(traced_.trace, traced_.outputs, traced_.kernels, fuses(options_));
    outputs_ = traced_.plan_results(wanted, targets_);
    results.resize(outputs_.size());
    for (const auto& target : targets_)
      outputs_.push_back(row_major(nullptr, target->dtype(), target->shape()));
    for (const Source& source : traced_.sources)
      inputs_.push_back(row_major(nullptr, graph.dtype(source.node), source.shape));
    bases_.resize(first_array_base + inputs_.size() + outputs_.size());
    for (std::size_t slot = 0; slot < inputs_.size(); ++slot) {
      const Source& source = traced_.sources[slot];
      if (source.is_constant) {
        set_base(input_base(slot), place_of_elements(*source.tensor));
      } else if (source.tensor) {
        held_.push_back({source.tensor.get(), &inputs_[slot], input_base(slot)});
      }
    }
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      output_bytes_.push_back(element_count(outputs_[i].shape) * outputs_[i].element_size());
      if (i < results.size()) {
        result_bytes_ += round_up(output_bytes_[i], alignment);
      } else {
        held_.push_back({targets_[i - results.size()].get(), &outputs_[i], output_base(i)});
      }
    }
    find_tensors();
  }

  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  ~Executable() = default;

  /// Notes where the tensors that it reads and updates now lie, as each run but the first needs. Returns
  /// false unless they still have the types and shapes that it was planned for.
  WEFT_SHARED bool find_tensors() {
    bool fit = true;
    for (const auto& [tensor, planned, base] : held_) {
      set_base(base, first_byte(*tensor));
      fit =
          fit && tensor->defined() && tensor->dtype() == planned->dtype && tensor->shape() == planned->shape;
    }
    return fit;
  }

  const Strided& planned_feed(std::size_t slot) const { return inputs_[slot]; }
  const Strided& planned_result(std::size_t i) const { return outputs_[i]; }
  const std::vector<std::shared_ptr<Tensor>>& targets() const { return targets_; }

  Index result_bytes() const { return result_bytes_; }
  bool has_placed_results() const { return result_memory_ != nullptr; }

  /// Lays `results` out in memory that has `result_bytes`, or with null, takes them out of it.
  WEFT_SHARED void place_results(std::byte* memory) {
    if (std::exchange(result_memory_, memory) == memory) return;
    for (std::size_t i = 0; i < results.size(); ++i) {
      borrow_elements(results[i], row_major(memory, outputs_[i].dtype, outputs_[i].shape));
      set_base(output_base(i), memory);
      if (memory != nullptr) memory += round_up(output_bytes_[i], alignment);
    }
  }

  /// Has runs write a result to these row-major elements, in place of `results[i]`.
  void redirect(std::size_t i, std::byte* elements) {
    set_base(output_base(i), elements);
    is_redirected_ = true;
  }

  WEFT_INLINE void undo_redirections() {
    if (!is_redirected_) return;
    for (std::size_t i = 0; i < results.size(); ++i) set_base(output_base(i), first_byte(results[i]));
    is_redirected_ = false;
  }

  bool writes_result_to(std::size_t i, const std::byte* elements) const {
    return bases_[output_base(i)] == elements;
  }

  /// Whether a run reads or updates a parameter there.
  WEFT_SHARED bool holds_parameter_in(ByteRange range) const {
    return std::ranges::any_of(held_, [&](const Held& held) {
      return range.overlaps(
          addresses(row_major(bases_[held.base], held.planned->dtype, held.planned->shape)));
    });
  }

  /// Has the next run read a feed's row-major elements where they lie. Returns false if it will write over
  /// them, as it does over an earlier result.
  WEFT_SHARED bool feed_in_place(std::size_t slot, std::byte* elements, Index bytes) {
    const ByteRange read{address_of(elements), address_of(elements) + bytes};
    for (std::size_t i = 0; i < output_bytes_.size(); ++i) {
      const Index written = address_of(bases_[output_base(i)]);
      if (read.overlaps({written, written + output_bytes_[i]})) return false;
    }
    set_base(input_base(slot), elements);
    return true;
  }

  /// Takes the feeds in place if it can and may, and otherwise copies them.
  WEFT_SHARED void feed(std::span<const Strided> feeds, Arena& scratch, bool may_stay = true) {
    for (std::size_t slot = 0; slot < feeds.size(); ++slot) {
      const Strided& fed = feeds[slot];
      if (may_stay && is_row_major(fed.shape, fed.strides) &&
          feed_in_place(slot, fed.data, element_count(fed.shape) * fed.element_size())) {
        continue;
      }
      const Strided copy = scratch_array(scratch, fed.dtype, fed.shape);
      copy_array(copy, fed);
      set_base(input_base(slot), copy.data);
    }
  }

  WEFT_SHARED void run() { keeps_temporaries_ ? bound_->run() : run_in_scratch(); }

  /// `names` are those of the first results. With `times` it runs on what it was fed, and more than once
  /// unless it updates anything.
  WEFT_SHARED Explanation explain(std::vector<std::string> names, bool times) {
    if (!program_) prepare();
    while (names.size() < outputs_.size()) names.push_back(text("assigned", names.size()));
    const Scratch scratch;
    const std::vector<int> starts = bound_ ? bound_->pass_starts() : pass_starts(*program_);
    std::unique_lock lock(graph_.mutex);
    Explanation explanation = explain_program(plan_arguments(*scratch), tiled_->code(), &*program_, starts,
                                              sources_of(graph_, traced_, std::move(names)));
    lock.unlock();
    if (!times) return explanation;
    if (!keeps_temporaries_) set_base(temporaries_base, scratch->take_bytes(program_->temporary_bytes()));
    time_passes(explanation, targets_.empty(), [&](int pass) {
      bound_ ? bound_->run_pass(pass) : void(program_->run_group(starts.begin()[pass], bases_.data()));
    });
    return explanation;
  }

 private:
  /// A tensor that others may change between runs.
  struct Held {
    const Tensor* tensor;
    const Strided* planned;
    std::size_t base;
  };

  /// Temporaries of at most this size have memory of their own, so that a run needs no scratch.
  static constexpr Index most_kept_bytes = 16 * Index{1024};

  const Plan& plan() const { return tiled_->code().plan; }

  static std::size_t input_base(std::size_t slot) { return first_array_base + slot; }
  std::size_t output_base(std::size_t i) const { return input_base(inputs_.size() + i); }

  WEFT_INLINE void set_base(std::size_t base, std::byte* address) {
    if (bases_[base] == address) return;
    bases_[base] = address;
    if (bound_) bound_->follow_base(base);
  }

  WEFT_SHARED WEFT_NOINLINE void run_in_scratch() {
    if (!program_) prepare();
    const Scratch scratch;
    if (!keeps_temporaries_) set_base(temporaries_base, scratch->take_bytes(program_->temporary_bytes()));
    if (bound_) return bound_->run();
    options_.check_nan || options_.profile ? run_watched(bases_.data()) : program_->run(bases_.data());
  }

  WEFT_SHARED Arguments plan_arguments(Arena& arena) {
    Arguments arguments(plan(), arena);
    arguments.inputs = inputs_;
    arguments.shapes = traced_.shapes;
    return arguments;
  }

  WEFT_SHARED void prepare() {
    Program::add_own_bases(bases_.data(), nullptr);
    for (std::size_t slot = 0; slot < inputs_.size(); ++slot) inputs_[slot].data = bases_[input_base(slot)];
    for (std::size_t i = 0; i < outputs_.size(); ++i)
      outputs_[i].data = i < results.size() ? made_up_address(static_cast<int>(i)) : bases_[output_base(i)];
    const Arguments arguments = plan_arguments(arena_);
    PlanCode code = tiled_->code();
    const auto make_tasks = [&] {
      return TaskMaker(arguments, code, outputs_.data(), arena_,
                       {static_cast<int>(results.size()), options_.check_nan});
    };
    const auto schedule = [&](const TaskMaker& maker) {
      return Program(maker.tasks(), fuses(options_), options_.reuse_memory, arena_);
    };
    const TaskMaker maker = make_tasks();
    Program program = schedule(maker);
    if (fuses(options_)) bound_ = std::make_unique<BoundProgram>(program, bases_);
    // Component stages pay off on many items. On a few, calls are faster, if they can do all the same work.
    const auto has_many_items = [](const Task& task) {
      return task.components != nullptr && task.work > NestRows::most_elements;
    };
    if (maker.has_overlay() && std::ranges::none_of(maker.tasks().tasks, has_many_items)) {
      code.overlay = nullptr;
      auto plain = std::make_unique<BoundProgram>(schedule(make_tasks()), bases_);
      if (plain->unbound_work() <= bound_->unbound_work()) bound_ = std::move(plain);
      program = bound_->program();
    }
    const Index bytes = program.temporary_bytes();
    if (graph_.budget) graph_.budget->expect_room(static_cast<std::uint64_t>(bytes));
    ready_constants(program);
    const bool keeps = bound_ && bytes <= most_kept_bytes;
    if (keeps) set_base(temporaries_base, arena_.take_bytes(bytes));
    keeps_temporaries_ = keeps;
    program_ = program;
  }

  /// Packs the weights that gain from it, and makes sure of the elements of all the constants that are still
  /// read where they lie.
  WEFT_SHARED void ready_constants(const Program& program) {
    const auto constant_of = [&](const Use& use) {
      const auto slot = static_cast<std::size_t>(program.origin_of(use).base - first_array_base);
      return slot < inputs_.size() && traced_.sources[slot].is_constant ? static_cast<int>(slot) : -1;
    };
    const auto tensor_of = [&](int slot) { return traced_.sources.begin()[slot].tensor.get(); };
    List<int> readers(static_cast<int>(inputs_.size()), 0);
    for (const Group& group : program.groups()) {
      for (const Task* task : group.members) {
        for (const Use& use : task->uses) {
          if (const int slot = constant_of(use); slot >= 0) ++readers[slot];
        }
      }
    }
    std::vector<WeightStore::Candidate> candidates;
    if (bound_ && store_ != nullptr) {
      for (Task* task : bound_->unbound_tasks()) {
        const bool may_pack = task->array_op != nullptr && task->array_op->packing != nullptr;
        const int slot = may_pack ? constant_of(task->uses[1]) : -1;
        if (slot < 0) continue;
        --readers[slot];
        candidates.push_back({task, tensor_of(slot), false});
      }
    }
    for (int slot = 0; slot < readers.size(); ++slot) {
      if (readers[slot] > 0) tensor_of(slot)->bytes();
    }
    if (candidates.empty()) return;
    for (WeightStore::Candidate& each : candidates)
      each.has_other_readers = readers[constant_of(each.task->uses[1])] > 0;
    packed_ = store_->pack(candidates, plan().words);
    for (const WeightStore::Candidate& each : candidates) {
      if (each.task->packed.data == nullptr) each.original->bytes();
    }
  }

  WEFT_SHARED void run_watched(std::byte* const* bases) {
    using Clock = std::chrono::steady_clock;
    for (std::size_t slot = 0; options_.check_nan && slot < inputs_.size(); ++slot) {
      expect_no_nan(graph_, traced_.sources[slot].node, bases[first_array_base + slot],
                    element_count(inputs_[slot].shape) * inputs_[slot].element_size());
    }
    timings.clear();
    const auto start = Clock::now();
    const auto seconds = [&] { return std::chrono::duration<double>(Clock::now() - start).count(); };
    for (int index = 0; index < program_->groups().size(); ++index) {
      const double before = seconds();
      program_->run_group(index, bases);
      const double after = seconds();
      const Storage& written = program_->storage(program_->groups()[index].members[0]->uses.back());
      const int node = traced_.origins[static_cast<std::size_t>(plan().stored[written.stored].node)];
      if (options_.profile) timings.push_back({{graph_, node}, before, after - before});
      if (options_.check_nan) expect_no_nan(graph_, node, written.origin.resolve(bases), written.bytes);
    }
  }

  GraphBuilder& graph_;
  SessionOptions options_;
  GraphTrace traced_;
  std::unique_ptr<LoweredPlan> lowered_;  // if the run has loops or the like
  std::shared_ptr<const TiledPlan> tiled_;
  std::vector<std::shared_ptr<Tensor>> targets_;
  WeightStore* store_;
  std::vector<WeightStore::Share> packed_;
  std::vector<Strided> inputs_;
  std::vector<Strided> outputs_;
  std::vector<Index> output_bytes_;
  std::vector<std::byte*> bases_;  // of the next run
  std::vector<Held> held_;
  Arena arena_{std::size_t{1} << 15};
  std::optional<Program> program_;
  std::unique_ptr<BoundProgram> bound_;  // the same, unless each node runs by itself
  Index result_bytes_ = 0;
  std::byte* result_memory_ = nullptr;
  bool is_redirected_ = false;
  bool keeps_temporaries_ = false;
};

/// What passes compute constants with, which is the CPU.
WEFT_SHARED inline Evaluate evaluator(SessionOptions options, Kernels kernels) {
  options.device = Device::cpu();
  return [=](GraphBuilder& graph, std::span<const int> nodes) {
    Executable once(graph, {}, {}, nodes, {}, options, kernels);
    std::vector<Tensor> results;
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      const Strided& planned = once.planned_result(i);
      once.redirect(i, first_byte(results.emplace_back(planned.dtype, planned.shape)));
    }
    once.run();
    return results;
  };
}

}  // namespace weft::detail::inline WEFT_ISA
