#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <limits>
#include <mutex>
#include <string>
#include <vector>

#include <weft/cuda/api/driver.hpp>

namespace weft::detail::gpu {

/// Where this thread's work goes. Null is the default stream.
inline void*& current_stream() {
  static constinit thread_local void* stream = nullptr;
  return stream;
}

/// Starts the driver, and throws unless it has a device.
inline int count_devices() {
  static const int count = [] {
    const int status = driver().start.unchecked(0);
    if (status == Driver::stub_library)
      fail<DeviceError>("cuda: NVIDIA's driver was not found; libcuda.so.1 is only the toolkit's stub");
    int found = 0;
    if (status != Driver::no_device) {
      driver().start.check(status);
      driver().count_devices(&found);
    }
    if (found == 0)
      fail<DeviceError>("cuda: there is no device; the driver sees no GPU, or CUDA_VISIBLE_DEVICES hides it");
    return found;
  }();
  return count;
}

/// One GPU's primary context, which other libraries in the program share. It lasts until the program ends.
class Context {
 public:
  int index;
  std::string name;
  int architecture = 0;  ///< 90 for `sm_90`.
  void* handle = nullptr;
  void* pool = nullptr;  ///< It keeps freed memory for the next allocation.

  static const Context& of(int index) {
    static auto* const all =
        new std::vector<std::atomic<const Context*>>(static_cast<std::size_t>(count_devices()));
    if (index < 0 || index >= std::ssize(*all))
      fail<DeviceError>("cuda: there is no device ", index, "; they count from 0, and there are ",
                        all->size());
    std::atomic<const Context*>& known = all->begin()[index];
    if (known == nullptr) {
      static std::mutex making;
      const std::lock_guard lock(making);
      if (known == nullptr) known = new Context(index);
    }
    return *known;
  }

  /// While it lives, this thread's calls go to the context. The caller's own is then put back.
  class Current {
   public:
    explicit Current(const Context& context) {
      void* now = nullptr;
      // Destructors come here too, perhaps after the driver has shut down. A failure shows in the next call.
      is_pushed_ = driver().get_context.unchecked(&now) == 0 && now != context.handle &&
                   driver().push_context.unchecked(context.handle) == 0;
    }
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;
    ~Current() {
      void* popped = nullptr;
      if (is_pushed_) driver().pop_context.unchecked(&popped);
    }

   private:
    bool is_pushed_;
  };

 private:
  explicit Context(int ordinal) : index(ordinal) {
    const Driver& api = driver();
    int device = 0;
    api.get_device(&device, index);
    std::array<char, 256> letters{};
    api.get_name(letters.data(), int{letters.size()}, device);
    name = letters.data();
    for (const int attribute : {Driver::capability_major, Driver::capability_minor}) {
      int digit = 0;
      api.get_attribute(&digit, attribute, device);
      architecture = 10 * architecture + digit;
    }
    api.retain_context(&handle, device);
    const Current current(*this);
    const PoolProperties properties{.device = index};
    api.create_pool(&pool, &properties);
    std::uint64_t kept = (std::numeric_limits<std::uint64_t>::max)();
    api.set_pool_attribute(pool, Driver::pool_release_threshold, &kept);
  }
};

}  // namespace weft::detail::gpu
