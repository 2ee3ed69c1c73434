// The driver's functions for devices, contexts and streams.

#include <cstdio>
#include <cstdlib>

#include "devices.hpp"

namespace stand_in::cuda {
namespace {

void* primary_contexts[device_count];

template <class T>
void answer(T* place, T value) {
  require(place != nullptr, invalid_value, "there is no place for the answer");
  *place = value;
}

const char* words_for(int status) {
  switch (status) {
    case 0: return "no error";
    case invalid_value: return "invalid argument";
    case out_of_memory: return "out of memory";
    case not_initialized: return "not initialized";
    case no_device: return "no device";
    case invalid_device: return "invalid device";
    case invalid_image: return "invalid image";
    case invalid_context: return "invalid context";
    case no_binary_for_gpu: return "no binary for this device";
    case invalid_handle: return "invalid handle";
    case not_found: return "not found";
    case illegal_address: return "illegal address";
    case launch_failed: return "launch failed";
    case not_supported: return "not supported";
    default: return nullptr;
  }
}

}  // namespace

extern "C" {

StandInCounts stand_in_counts() {
  const std::lock_guard lock(state_mutex);
  return counts;
}

int cuGetErrorString(int status, const char** words) {
  *words = words_for(status);
  return *words == nullptr ? invalid_value : 0;
}

int cuInit(unsigned flags) {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible != nullptr && *visible == '\0') return no_device;
  return locked_status_of(__func__, [&] {
    require(flags == 0, invalid_value, "the flags are not 0");
    driver_started = true;
  });
}

int cuDeviceGetCount(int* count) {
  return driver_call(__func__, [&] { answer(count, device_count); });
}

int cuDeviceGet(int* device, int ordinal) {
  return driver_call(__func__, [&] {
    require_device(ordinal);
    answer(device, ordinal);
  });
}

int cuDeviceGetName(char* name, int size, int device) {
  return driver_call(__func__, [&] {
    require_device(device);
    require(name != nullptr && size > 0, invalid_value, "there is no place for the name");
    std::snprintf(name, static_cast<std::size_t>(size), "Stand-in %d", device);
  });
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  constexpr int capability_major = 75;
  constexpr int capability_minor = 76;
  return driver_call(__func__, [&] {
    require_device(device);
    require(attribute == capability_major || attribute == capability_minor, invalid_value,
            "the stand-in lacks this attribute");
    answer(value, attribute == capability_major ? 9 : 0);
  });
}

int cuDevicePrimaryCtxRetain(void** context, int device) {
  return driver_call(__func__, [&] {
    require_device(device);
    if (primary_contexts[device] == nullptr)
      create_handle(&primary_contexts[device], Context{device}, invalid_value);
    answer(context, primary_contexts[device]);
  });
}

int cuCtxGetCurrent(void** context) {
  return driver_call(__func__, [&] { answer(context, context_stack.top()); });
}

int cuCtxPushCurrent_v2(void* context) {
  return driver_call(__func__, [&] {
    object_of<Context>(context, invalid_context);
    require(context_stack.depth < ContextStack::capacity, invalid_value,
            "contexts are pushed and never popped");
    context_stack.contexts[context_stack.depth++] = context;
  });
}

int cuCtxPopCurrent_v2(void** context) {
  return driver_call(__func__, [&] {
    current_device();
    if (context != nullptr) *context = context_stack.top();
    --context_stack.depth;
  });
}

int cuCtxSynchronize() {
  return driver_call(__func__, [&] {
    current_device();
    ++counts.waits;
  });
}

int cuStreamCreate(void** stream, unsigned flags) {
  return driver_call(__func__, [&] {
    require(flags <= 1, invalid_value, "there is no such flag");
    create_handle(stream, Stream{current_device()}, invalid_value);
  });
}

int cuStreamDestroy_v2(void* stream) {
  return driver_call(__func__, [&] { destroy_handle<Stream>(stream, invalid_handle); });
}

int cuStreamSynchronize(void* stream) {
  return driver_call(__func__, [&] {
    require_stream(stream);
    ++counts.waits;
  });
}
}

}  // namespace stand_in::cuda
