#pragma once

#include <map>
#include <memory>
#include <vector>

#include <weft/cuda/device.hpp>
#include <weft/cuda/ops/table.hpp>
#include <weft/cuda/runtime/tensor_copies.hpp>
#include <weft/cuda/schedule/runner.hpp>

// A GPU, as a Session sees it.
namespace weft::detail::gpu {

class SessionRun final : public DeviceRun {
 public:
  SessionRun(const Context& context, const Trace& trace, const List<int>& outputs,
             std::vector<const OpCode*> codes, bool fuses)
      : context_(context), runner_(trace, outputs, std::move(codes), fuses) {}

  void run(Items<const Resident> feeds, Items<const Tensor* const> tensors, Items<Tensor* const> outputs,
           const Watcher& watcher) override {
    arrays_.clear();
    uploads_.resize(static_cast<std::size_t>(feeds.size()));
    for (auto room = uploads_.begin(); const Resident& feed : feeds)
      arrays_.push_back(on_device(feed, *room++));
    for (const Tensor* tensor : tensors) arrays_.push_back(on_device(*tensor, true));
    for (const Tensor* tensor : outputs) arrays_.push_back(on_device(*tensor, false));
    runner_.run(context_, arrays_, watcher);
    for (const Tensor* tensor : outputs) TensorCopies::of(*tensor).note_written_on(context_);
  }

 private:
  Resident on_device(const Resident& feed, Memory& room) const {
    if (feed.device != Resident::host || feed.shape.empty()) return feed;
    if (room.context() == nullptr) room = {context_, element_count(feed.shape) * feed.element_size()};
    upload(room, feed.data);
    return {row_major(room.use(), feed.dtype, feed.shape), context_.index};
  }

  Resident on_device(const Tensor& tensor, bool is_read) const {
    return {row_major(TensorCopies::of(tensor).place_on(context_, tensor, is_read), tensor.dtype(),
                      tensor.shape()),
            context_.index};
  }

  const Context& context_;
  Runner runner_;
  std::vector<Memory> uploads_;  // by feed
  std::vector<Resident> arrays_;
};

template <class Ops>
class GpuAccelerator final : public Accelerator {
 public:
  explicit GpuAccelerator(const Context& context) : context_(context) {}

  std::unique_ptr<DeviceRun> prepare(const Trace& trace, const List<int>& outputs,
                                     bool fuses) const override {
    std::vector<const OpCode*> codes;
    for (const Trace::Node& node : trace.nodes)
      codes.push_back(find_code(*node.op, node.operand_type, Ops{}));
    return std::make_unique<SessionRun>(context_, trace, outputs, std::move(codes), fuses);
  }

  Tensor fetch(const Resident& array) const override { return fetched(array); }

 private:
  const Context& context_;
};

template <class Dependent>
const Accelerator& accelerator_of(const Context& context) {
  using Own = GpuAccelerator<std::conditional_t<true, AllOps, Dependent>>;
  static auto* const all = new std::pair<std::mutex, std::map<int, Own>>;
  const std::lock_guard lock(all->first);
  return all->second.try_emplace(context.index, context).first->second;
}

}  // namespace weft::detail::gpu
