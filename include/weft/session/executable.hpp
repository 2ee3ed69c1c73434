#pragma once

#include <chrono>
#include <vector>

#include <weft/cpu/interpreter/interpreter.hpp>
#include <weft/cpu/interpreter/tiled_plan.hpp>
#include <weft/cpu/schedule/program.hpp>
#include <weft/cpu/schedule/task_maker.hpp>
#include <weft/session/graph_trace.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Part of a Graph, planned for feeds of certain shapes. Its first results are its own tensors, and the rest
/// are written over `targets`.
class Executable {
 public:
  std::vector<Tensor> results;
  std::vector<Timing> timings;

  WEFT_SHARED Executable(GraphBuilder& graph, std::vector<Source> feeds,
                         const std::map<int, std::shared_ptr<const Tensor>>& folded,
                         std::span<const int> wanted, std::vector<std::shared_ptr<Tensor>> targets,
                         const SessionOptions& options, Kernels kernels)
      : graph_(graph),
        options_(options),
        traced_(graph, std::move(feeds), folded, wanted, options, kernels),
        tiled_(make_tiled_plan(traced_.trace, traced_.outputs, traced_.kernels, fuses())),
        targets_(std::move(targets)) {
    const std::size_t own = wanted.size() - targets_.size();
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      const Stored& stored = plan().stored[plan().results[static_cast<int>(i)].stored];
      const Shape& shape = traced_.shapes[static_cast<std::size_t>(stored.shape)];
      if (i < own && graph.budget) graph.budget->take(stored.dtype, shape);
      if (i < own) results.emplace_back(stored.dtype, shape);
      const Tensor& tensor = output(i);
      if (tensor.dtype() != stored.dtype || tensor.shape() != shape) {
        fail<ShapeError>("Session: node \"", graph[wanted[i]].name, "\" is ", stored.dtype, ' ', shape,
                         ", but the parameter that it updates is ", tensor.dtype(), ' ', tensor.shape());
      }
      outputs_.push_back(row_major(nullptr, stored.dtype, shape));
    }
    for (const Source& source : traced_.sources)
      inputs_.push_back(row_major(nullptr, graph.dtype(source.node), source.shape));
  }

  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  ~Executable() = default;

  /// Whether the tensors that it reads and updates still have the types and shapes that it was planned for.
  WEFT_SHARED bool is_current() const {
    const auto fits = [](const Tensor& tensor, const Strided& planned) {
      return tensor.defined() && tensor.dtype() == planned.dtype && tensor.shape() == planned.shape;
    };
    for (std::size_t slot = 0; slot < inputs_.size(); ++slot) {
      const auto& tensor = traced_.sources[slot].tensor;
      if (tensor && !fits(*tensor, inputs_[slot])) return false;
    }
    for (std::size_t i = 0; i < targets_.size(); ++i) {
      if (!fits(*targets_[i], outputs_[results.size() + i])) return false;
    }
    return true;
  }

  WEFT_SHARED void run(std::span<const Strided> feeds) {
    const Scratch scratch;
    const std::span<std::byte*> bases =
        scratch->take<std::byte*>(first_array_base + inputs_.size() + outputs_.size());
    const std::span<std::byte*> inputs = bases.subspan(first_array_base, inputs_.size());
    const std::span<std::byte*> outputs = bases.last(outputs_.size());
    for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i] = output(i).bytes().data();
    for (std::size_t slot = 0; slot < inputs.size(); ++slot) {
      inputs[slot] = slot < feeds.size()
                         ? dense_and_apart(feeds[slot], outputs, *scratch)
                         : const_cast<std::byte*>(traced_.sources[slot].tensor->bytes().data());
    }
    if (!program_) prepare(inputs, outputs);
    Program::add_own_bases(bases.data(), scratch->take_bytes(program_->temporary_bytes()));
    options_.check_nan || options_.profile ? run_watched(bases.data()) : program_->run(bases.data());
  }

 private:
  bool fuses() const { return options_.fuse && !options_.check_nan && !options_.profile; }

  const Plan& plan() const { return tiled_->code().plan; }

  Tensor& output(std::size_t i) { return i < results.size() ? results[i] : *targets_[i - results.size()]; }

  /// A feed is copied if it has gaps, or if it is an earlier result that this run will write over.
  WEFT_SHARED std::byte* dense_and_apart(const Strided& feed, std::span<std::byte* const> outputs,
                                         Arena& arena) {
    const ByteRange read = addresses(feed);
    bool usable = is_row_major(feed.shape, feed.strides);
    for (std::size_t i = 0; usable && i < outputs.size(); ++i) {
      const Index bytes = std::ssize(std::as_const(output(i)).bytes());
      usable = !read.overlaps({address_of(outputs[i]), address_of(outputs[i]) + bytes});
    }
    if (usable) return feed.data;
    const Strided copy = scratch_array(arena, feed.dtype, feed.shape);
    copy_array(copy, feed);
    return copy.data;
  }

  WEFT_SHARED void prepare(std::span<std::byte* const> inputs, std::span<std::byte* const> outputs) {
    for (std::size_t i = 0; i < inputs.size(); ++i) inputs_[i].data = inputs[i];
    for (std::size_t i = 0; i < outputs.size(); ++i) outputs_[i].data = outputs[i];
    Arguments arguments(plan(), arena_);
    arguments.inputs = inputs_;
    arguments.shapes = traced_.shapes;
    const TaskMaker maker(arguments, tiled_->code(), outputs_.data(), arena_,
                          {static_cast<int>(results.size()), options_.check_nan});
    const Program program(maker.tasks(), fuses(), options_.reuse_memory, arena_);
    if (graph_.budget) graph_.budget->expect_room(static_cast<std::uint64_t>(program.temporary_bytes()));
    program_ = program;
  }

  WEFT_SHARED void run_watched(std::byte* const* bases) {
    using Clock = std::chrono::steady_clock;
    for (std::size_t slot = 0; options_.check_nan && slot < inputs_.size(); ++slot) {
      expect_no_nan(traced_.sources[slot].node, bases[first_array_base + slot],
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
      if (options_.check_nan) expect_no_nan(node, written.origin.resolve(bases), written.bytes);
    }
  }

  WEFT_SHARED void expect_no_nan(int node, const std::byte* elements, Index bytes) const {
    const std::lock_guard lock(graph_.mutex);
    const NodeRecord& record = graph_[node];
    const auto search = [&]<class Bits>(Bits infinity) {
      for (Index at = 0; at < bytes; at += Index{sizeof(Bits)}) {
        Bits bits = 0;
        std::memcpy(&bits, elements + at, sizeof(Bits));
        if (Bits(bits << 1) <= Bits(infinity << 1)) continue;
        fail<ValueError>("Session: node \"", record.name, "\" (", record.op,
                         record.inputs.empty() ? ") holds" : ") made", " a NaN");
      }
    };
    if (record.dtype == DType::float32) search(simd::infinity_bits<float>);
    if (record.dtype == DType::float64) search(simd::infinity_bits<double>);
  }

  GraphBuilder& graph_;
  SessionOptions options_;
  GraphTrace traced_;
  std::shared_ptr<const TiledPlan> tiled_;
  std::vector<std::shared_ptr<Tensor>> targets_;
  std::vector<Strided> inputs_;
  std::vector<Strided> outputs_;
  Arena arena_{std::size_t{1} << 15};
  std::optional<Program> program_;
};

/// What passes compute constants with.
WEFT_SHARED inline Evaluate evaluator(const SessionOptions& options, Kernels kernels) {
  return [=](GraphBuilder& graph, std::span<const int> nodes) {
    Executable once(graph, {}, {}, nodes, {}, options, kernels);
    once.run({});
    return std::move(once.results);
  };
}

}  // namespace weft::detail::inline WEFT_ISA
