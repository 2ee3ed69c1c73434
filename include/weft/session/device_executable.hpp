#pragma once

#include <chrono>
#include <vector>

#include <weft/cpu/loops/copy.hpp>
#include <weft/passes/constant_folding.hpp>
#include <weft/session/accelerator.hpp>
#include <weft/session/graph_trace.hpp>

namespace weft::detail::inline WEFT_ISA {

/// As an Executable, for the device in the options.
class DeviceExecutable {
 public:
  std::vector<Tensor> results;
  std::vector<Timing> timings;

  WEFT_SHARED DeviceExecutable(GraphBuilder& graph, std::vector<Source> feeds, const FoldedNodes& folded,
                               std::span<const int> wanted, std::vector<std::shared_ptr<Tensor>> targets,
                               const SessionOptions& options)
      : graph_(graph),
        options_(options),
        traced_(graph, std::move(feeds), folded, wanted, options, Kernels::none()),
        targets_(std::move(targets)) {
    for (const Strided& result : traced_.plan_results(wanted, targets_))
      results.emplace_back(result.dtype, result.shape);
    for (const Source& source : traced_.sources) {
      if (source.tensor) tensors_.push_back(source.tensor.get());
    }
    for (Tensor& result : results) outputs_.push_back(&result);
    for (const std::shared_ptr<Tensor>& target : targets_) outputs_.push_back(target.get());
    for (const Tensor* tensor : tensors_) planned_.push_back({tensor, tensor->dtype(), tensor->shape()});
    for (const Tensor* tensor : outputs_) planned_.push_back({tensor, tensor->dtype(), tensor->shape()});
    run_ = options.device.accelerator->prepare(traced_.trace, traced_.outputs, fuses(options));
  }

  DeviceExecutable(const DeviceExecutable&) = delete;
  DeviceExecutable& operator=(const DeviceExecutable&) = delete;
  ~DeviceExecutable() = default;

  /// Whether the tensors that it reads and updates still have the types and shapes that it was planned for.
  WEFT_SHARED bool fits_tensors() const {
    for (const auto& [tensor, dtype, shape] : planned_) {
      if (!tensor->defined() || tensor->dtype() != dtype || tensor->shape() != shape) return false;
    }
    return true;
  }

  const std::vector<std::shared_ptr<Tensor>>& targets() const { return targets_; }

  WEFT_SHARED void run(Items<Resident> feeds, Arena& scratch) {
    for (Resident& feed : feeds) {
      if (feed.device == Resident::host) feed = {contiguous(feed, scratch)};
    }
    options_.check_nan || options_.profile ? run_watched(feeds) : run_->run(feeds, tensors_, outputs_, {});
  }

 private:
  struct Planned {
    const Tensor* tensor;
    DType dtype;
    Shape shape;
  };

  WEFT_SHARED void run_watched(Items<Resident> feeds) {
    using Clock = std::chrono::steady_clock;
    const auto check = [&](int node, const Tensor& elements) {
      expect_no_nan(graph_, node, elements.bytes().data(), std::ssize(elements.bytes()));
    };
    for (int slot = 0; const Source& source : traced_.sources) {
      if (!options_.check_nan) break;
      check(source.node, source.tensor ? *source.tensor : options_.device.accelerator->fetch(feeds[slot++]));
    }
    timings.clear();
    const auto start = Clock::now();
    const auto seconds = [&] { return std::chrono::duration<double>(Clock::now() - start).count(); };
    double before = 0;
    run_->run(feeds, tensors_, outputs_, [&](int traced, const std::function<Tensor()>& elements) {
      const int node = traced_.origins[static_cast<std::size_t>(traced)];
      if (options_.profile) timings.push_back({{graph_, node}, before, seconds() - before});
      if (options_.check_nan) check(node, elements());
      before = seconds();
    });
  }

  GraphBuilder& graph_;
  SessionOptions options_;
  GraphTrace traced_;
  std::vector<std::shared_ptr<Tensor>> targets_;
  std::vector<const Tensor*> tensors_;
  std::vector<Tensor*> outputs_;
  std::vector<Planned> planned_;
  std::unique_ptr<DeviceRun> run_;
};

}  // namespace weft::detail::inline WEFT_ISA
