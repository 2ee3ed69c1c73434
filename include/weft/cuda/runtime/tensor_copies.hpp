#pragma once

#include <algorithm>
#include <list>
#include <mutex>

#include <weft/cuda/runtime/memory.hpp>

namespace weft::detail::gpu {

/// A Tensor's elements on devices. They move only when the side that asks for them has a stale copy.
class TensorCopies final : public Mirror {
 public:
  static TensorCopies& of(const Tensor& tensor) { return mirror_of(tensor).get_or_make<TensorCopies>(); }

  /// Where the device holds the tensor. Unless it `is_read`, the elements there may be stale.
  std::byte* place_on(const Context& context, const Tensor& tensor, bool is_read) {
    const std::lock_guard lock(mutex_);
    auto copy = find(context);
    if (copy == copies_.end())
      copy = copies_.insert(copy,
                            {Memory(context, tensor.size() * static_cast<Index>(size_of(tensor.dtype())))});
    if (is_read && !copy->is_current) {
      upload(copy->memory, tensor.bytes().data());
      copy->is_current = true;
    }
    return copy->memory.use();
  }

  /// Null unless the device's copy is up to date.
  const std::byte* current_on(const Context& context) {
    const std::lock_guard lock(mutex_);
    const auto copy = find(context);
    return copy != copies_.end() && copy->is_current ? copy->memory.use() : nullptr;
  }

  void note_written_on(const Context& context) {
    const std::lock_guard lock(mutex_);
    for (Copy& copy : copies_) copy.is_current = copy.memory.context() == &context;
    is_host_current_ = false;
  }

  void yield_to_host(std::byte* elements, bool may_change) override {
    const std::lock_guard lock(mutex_);
    for (Copy& copy : copies_) {
      if (!is_host_current_ && copy.is_current) {
        download(elements, *copy.memory.context(), copy.memory.use(), copy.memory.bytes());
        is_host_current_ = true;
      }
      copy.is_current = copy.is_current && !may_change;
    }
  }

 private:
  struct Copy {
    Memory memory;
    bool is_current = false;
  };

  std::list<Copy>::iterator find(const Context& context) {
    return std::ranges::find(copies_, &context, [](const Copy& copy) { return copy.memory.context(); });
  }

  std::recursive_mutex mutex_;  // an upload asks the tensor for its bytes, which comes back here
  std::list<Copy> copies_;
  bool is_host_current_ = true;
};

}  // namespace weft::detail::gpu
