#pragma once

#include <atomic>
#include <cstddef>
#include <type_traits>
#include <utility>

#include <weft/core/error.hpp>
#include <weft/core/strided.hpp>

// What the rest of weft knows of GPUs. The back end itself comes with <weft/cuda.hpp>.
namespace weft {

/// A GPU, its driver or one of its libraries is missing, is out of memory, or cannot do what is asked.
class DeviceError : public Error {
 public:
  using Error::Error;
};

namespace detail {
class Accelerator;
}  // namespace detail

/// Where a Session or a model computes: the CPU, unless it is made from a `cuda::Device`.
struct Device {
  const detail::Accelerator* accelerator = nullptr;

  static constexpr Device cpu() { return {}; }
  friend bool operator==(const Device&, const Device&) = default;
};

namespace detail {

/// Elements, and whose memory they are in: the host's, or that of the GPU with that index.
struct Resident : Strided {
  static constexpr int host = -1;
  int device = host;
};

/// It has an `element_type`, a `value_type`, a `rank`, `owns_elements` and a friend `resident(array)`.
template <class A>
concept DeviceArray = requires { requires std::remove_cvref_t<A>::is_on_device; };

/// The copies that devices keep of a Tensor.
class Mirror {
 public:
  virtual ~Mirror() = default;

  /// Brings the host's copy up to date. If that `may_change`, the others go stale.
  virtual void yield_to_host(std::byte* elements, bool may_change) = 0;
};

/// Owns the Mirror that a Tensor gets when a device first reads it, which several threads may do at once.
class MirrorSlot {
 public:
  MirrorSlot() = default;
  MirrorSlot(MirrorSlot&& other) noexcept : mirror_(other.take()) {}
  MirrorSlot& operator=(MirrorSlot&& other) noexcept {
    Mirror* const given = other.take();
    delete take();
    mirror_.store(given, std::memory_order_relaxed);
    return *this;
  }
  ~MirrorSlot() { delete get(); }

  Mirror* get() const { return mirror_.load(std::memory_order_acquire); }

  template <class Kind>
  Kind& get_or_make() const {
    if (Mirror* known = get(); known == nullptr) {
      Mirror* const made = new Kind;
      if (!mirror_.compare_exchange_strong(known, made)) delete made;
    }
    return static_cast<Kind&>(*get());
  }

 private:
  Mirror* take() {
    Mirror* const taken = get();
    mirror_.store(nullptr, std::memory_order_relaxed);
    return taken;
  }

  mutable std::atomic<Mirror*> mirror_{nullptr};
};

}  // namespace detail
}  // namespace weft
