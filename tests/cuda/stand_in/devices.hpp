#pragma once

#include "handles.hpp"
#include "hooks.hpp"
#include "rules.hpp"

// The devices, with their contexts and streams. Where a function takes a `status`, that is how it fails.
namespace stand_in {

/// Values of `CUresult`.
namespace cuda {
constexpr int invalid_value = 1;
constexpr int out_of_memory = 2;
constexpr int not_initialized = 3;
constexpr int no_device = 100;
constexpr int invalid_device = 101;
constexpr int invalid_image = 200;
constexpr int invalid_context = 201;
constexpr int no_binary_for_gpu = 209;
constexpr int invalid_handle = 400;
constexpr int not_found = 500;
constexpr int illegal_address = 700;
constexpr int launch_failed = 719;
constexpr int not_supported = 801;
}  // namespace cuda

constexpr int device_count = 2;

struct Context {
  int device;
};

struct Stream {
  int device;
};

/// It has no destructor, so that it serves at exit too.
struct ContextStack {
  static constexpr int capacity = 64;
  void* contexts[capacity];
  int depth;

  void* top() const { return depth == 0 ? nullptr : contexts[depth - 1]; }
};

inline bool driver_started = false;
inline thread_local ContextStack context_stack{};
inline StandInCounts counts{};

/// The status of a function of the driver's that needs cuInit.
template <class Body>
int driver_call(const char* function, const Body& body) {
  return locked_status_of(function, [&] {
    require(driver_started, cuda::not_initialized, "cuInit has not succeeded");
    body();
  });
}

inline void require_device(int device) {
  require(device >= 0 && device < device_count, cuda::invalid_device, "there is no such device");
}

inline int current_device(int status = cuda::invalid_context) {
  require(context_stack.depth > 0, status, "no context is current");
  return object_of<Context>(context_stack.top(), status).device;
}

/// Work is done at once, so a stream only has to be valid in the current context.
inline void require_stream(void* stream, int status = cuda::invalid_handle) {
  const int device = current_device();
  if (reinterpret_cast<std::uintptr_t>(stream) <= 2) return;  // the default, legacy and per-thread streams
  require(object_of<Stream>(stream, status).device == device, status, "the stream is another device's");
}

/// What a handle of cuBLAS or cuDNN remembers.
struct LibraryHandle {
  int device;
  void* stream = nullptr;

  void require_usable(int status) const {
    require(current_device(status) == device, status, "the handle was made in another context");
    require_stream(stream, status);
  }

  void set_stream(void* next, int status) {
    LibraryHandle{device, next}.require_usable(status);
    stream = next;
  }
};

}  // namespace stand_in
