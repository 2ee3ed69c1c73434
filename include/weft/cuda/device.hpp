#pragma once

#include <concepts>
#include <string>
#include <utility>

#include <weft/cuda/runtime/context.hpp>

namespace weft {
namespace detail::gpu {

/// A template, so that only a program that runs Graphs on a GPU compiles the table of all ops.
template <class Dependent>
const Accelerator& accelerator_of(const Context& context);

}  // namespace detail::gpu

namespace cuda {

/// One GPU. It converts to a `weft::Device`, for a Session or a model.
class Device {
 public:
  /// Throws a DeviceError if there is no driver, or no such device.
  explicit Device(int index = 0) : context_(&detail::gpu::Context::of(index)) {}

  /// It is 0 if there is no driver.
  static int count() try { return detail::gpu::count_devices(); } catch (const DeviceError&) {
    return 0;
  }

  int index() const { return context_->index; }
  const std::string& name() const { return context_->name; }

  /// Waits for all work on it, and throws if some failed.
  void synchronize() const {
    const detail::gpu::Context::Current current(*context_);
    detail::gpu::driver().wait_for_context();
  }

  /// Gives the memory of freed arrays back to the driver, for other programs.
  void release_memory() const {
    synchronize();
    const detail::gpu::Context::Current current(*context_);
    detail::gpu::driver().trim_pool(context_->pool, 0);
  }

  template <std::same_as<weft::Device> Any>
  operator Any() const {  // NOLINT(google-explicit-constructor)
    return {&detail::gpu::accelerator_of<Any>(*context_)};
  }

  friend bool operator==(const Device&, const Device&) = default;
  friend const detail::gpu::Context& context_of(const Device& device) { return *device.context_; }

 private:
  const detail::gpu::Context* context_;
};

/// While it lives, this thread's work goes to the caller's `cudaStream_t` or `CUstream`.
class [[nodiscard]] OnStream {
 public:
  explicit OnStream(void* stream) : outer_(std::exchange(detail::gpu::current_stream(), stream)) {}
  OnStream(const OnStream&) = delete;
  OnStream& operator=(const OnStream&) = delete;
  ~OnStream() { detail::gpu::current_stream() = outer_; }

 private:
  void* outer_;
};

}  // namespace cuda
}  // namespace weft
