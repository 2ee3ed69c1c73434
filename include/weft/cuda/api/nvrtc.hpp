#pragma once

#include <cstddef>
#include <string>

#include <weft/cuda/api/library.hpp>

namespace weft::detail::gpu {

/// What weft uses of nvrtc.h.
struct Nvrtc final : Library {
  Nvrtc() : Library("NVRTC", {"libnvrtc.so.13", "libnvrtc.so.12"}) {}

  std::string explain(int status) const override { return error_string.unchecked(status); }

  Function<"nvrtcGetErrorString", const char*(int)> error_string{this};
  Function<"nvrtcVersion", int(int*, int*)> get_version{this};
  Function<"nvrtcCreateProgram",
           int(void**, const char*, const char*, int, const char* const*, const char* const*)>
      create{this};
  Function<"nvrtcDestroyProgram", int(void**)> destroy{this};
  Function<"nvrtcCompileProgram", int(void*, int, const char* const*)> compile{this};
  Function<"nvrtcGetProgramLogSize", int(void*, std::size_t*)> get_log_size{this};
  Function<"nvrtcGetProgramLog", int(void*, char*)> get_log{this};
  Function<"nvrtcGetCUBINSize", int(void*, std::size_t*)> get_binary_size{this};
  Function<"nvrtcGetCUBIN", int(void*, char*)> get_binary{this};
};

}  // namespace weft::detail::gpu
