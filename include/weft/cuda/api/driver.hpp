#pragma once

#include <cstddef>
#include <string>

#include <weft/cuda/api/library.hpp>

namespace weft::detail::gpu {

/// A place in a device's memory.
using Address = unsigned long long;  // NOLINT(google-runtime-int): CUdeviceptr

/// `CUmemPoolProps`, for pinned memory on a device.
struct PoolProperties {
  int allocation_type = 1;
  int handle_types = 0;
  int location_type = 1;
  int device = 0;
  void* unused[9]{};
};

/// What weft uses of cuda.h.
struct Driver final : Library {
  static constexpr int out_of_memory = 2;
  static constexpr int stub_library = 34;
  static constexpr int no_device = 100;
  static constexpr int capability_major = 75;
  static constexpr int capability_minor = 76;
  static constexpr int pointer_device_ordinal = 9;
  static constexpr int pool_release_threshold = 4;

  Driver() : Library("NVIDIA's driver", {"libcuda.so.1"}) {}

  std::string explain(int status) const override {
    const char* words = nullptr;
    return error_string.unchecked(status, &words) == 0 ? words : text("error ", status);
  }

  Function<"cuGetErrorString", int(int, const char**)> error_string{this};
  Function<"cuInit", int(unsigned)> start{this};
  Function<"cuDeviceGetCount", int(int*)> count_devices{this};
  Function<"cuDeviceGet", int(int*, int)> get_device{this};
  Function<"cuDeviceGetName", int(char*, int, int)> get_name{this};
  Function<"cuDeviceGetAttribute", int(int*, int, int)> get_attribute{this};
  Function<"cuDevicePrimaryCtxRetain", int(void**, int)> retain_context{this};
  Function<"cuCtxGetCurrent", int(void**)> get_context{this};
  Function<"cuCtxPushCurrent_v2", int(void*)> push_context{this};
  Function<"cuCtxPopCurrent_v2", int(void**)> pop_context{this};
  Function<"cuCtxSynchronize", int()> wait_for_context{this};
  Function<"cuStreamSynchronize", int(void*)> wait_for_stream{this};
  Function<"cuMemGetInfo_v2", int(std::size_t*, std::size_t*)> get_free_memory{this};
  Function<"cuMemPoolCreate", int(void**, const PoolProperties*)> create_pool{this};
  Function<"cuMemPoolSetAttribute", int(void*, int, void*)> set_pool_attribute{this};
  Function<"cuMemPoolTrimTo", int(void*, std::size_t)> trim_pool{this};
  Function<"cuMemAllocFromPoolAsync", int(Address*, std::size_t, void*, void*)> allocate{this};
  Function<"cuMemFreeAsync", int(Address, void*)> release{this};
  Function<"cuMemsetD8Async", int(Address, unsigned char, std::size_t, void*)> fill_bytes{this};
  Function<"cuMemcpyHtoDAsync_v2", int(Address, const void*, std::size_t, void*)> upload{this};
  Function<"cuMemcpyDtoHAsync_v2", int(void*, Address, std::size_t, void*)> download{this};
  Function<"cuMemcpyDtoDAsync_v2", int(Address, Address, std::size_t, void*)> copy{this};
  Function<"cuPointerGetAttribute", int(void*, int, Address)> get_pointer_attribute{this};
  Function<"cuModuleLoadData", int(void**, const void*)> load_module{this};
  Function<"cuModuleGetFunction", int(void**, void*, const char*)> get_function{this};
  Function<"cuLaunchKernel", int(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                                 void*, void**, void**)>
      launch{this};
};

inline const Driver& driver() { return loaded<Driver>(); }

}  // namespace weft::detail::gpu
