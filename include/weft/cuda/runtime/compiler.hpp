#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include <weft/cuda/api/nvrtc.hpp>

namespace weft::detail::gpu {

/// A plan chooses its own multiply-adds, so that one value has the same bits wherever it is computed. The
/// warnings that are off are for unused variables.
inline constexpr std::array compile_options{"--std=c++17", "-default-device", "--fmad=false",
                                            "--diag-suppress=177,550"};

inline std::string architecture_option(int architecture) {
  return text("--gpu-architecture=sm_", architecture);
}

/// All that decides what `compile` gives.
inline std::string describe_compilation(const std::string& source, int architecture) {
  int first = 0;
  int second = 0;
  loaded<Nvrtc>().get_version(&first, &second);
  std::string description = text("NVRTC ", first, '.', second, ' ', architecture_option(architecture));
  for (const char* option : compile_options) description += text(' ', option);
  return description + '\n' + source;
}

/// Gives a cubin, since an older driver refuses newer PTX.
inline std::string compile(const std::string& source, int architecture) {
  const auto& api = loaded<Nvrtc>();
  void* program = nullptr;
  api.create(&program, source.c_str(), "weft.cu", 0, nullptr, nullptr);
  const std::shared_ptr<void> owner(program, [&](void* handle) { api.destroy.unchecked(&handle); });
  const std::string target = architecture_option(architecture);
  std::vector<const char*> options(compile_options.begin(), compile_options.end());
  options.push_back(target.c_str());
  const auto ask = [&](const auto& get_size, const auto& get) {
    std::size_t size = 0;
    get_size(program, &size);
    std::string bytes(size, '\0');
    get(program, bytes.data());
    return bytes;
  };
  if (const int status = api.compile.unchecked(program, static_cast<int>(options.size()), options.data());
      status != 0) {
    fail<DeviceError>("cuda: a kernel did not compile for sm_", architecture, " (", api.explain(status),
                      "):\n", ask(api.get_log_size, api.get_log).c_str());
  }
  return ask(api.get_binary_size, api.get_binary);
}

}  // namespace weft::detail::gpu
