// The driver's functions for modules and launches.

#include <cstring>

#include <dlfcn.h>

#include "cubin.hpp"
#include "devices.hpp"
#include "grid.hpp"
#include "host_compiler.hpp"
#include "memory.hpp"

namespace stand_in::cuda {
namespace {

struct Module {
  int device;
  const Kernel* kernels;
};

struct Function {
  int device;
  const Kernel* kernel;
};

/// The module stays loaded until the program ends.
const Kernel* load_kernels(const Cubin& cubin) {
  require(cubin.architecture == "sm_90", no_binary_for_gpu, "the image is for another architecture");
  const Compilation compilation = compile_for_host(cubin.source);
  void* library = compilation.library.empty() ? nullptr : dlopen(compilation.library.c_str(), RTLD_NOW);
  if (library == nullptr) {
    std::fprintf(stderr, "%s\n", compilation.library.empty() ? compilation.log.c_str() : dlerror());
  }
  require(library != nullptr, invalid_image, "the image does not load on the host");
  return reinterpret_cast<const Kernel* (*)()>(dlsym(library, "stand_in_kernels"))();
}

/// Valid until the next launch.
const Word* gather_arguments(const Kernel& kernel, void** parameters) {
  constexpr std::size_t max_bytes = 32764;
  static Word arguments[max_bytes];
  std::size_t bytes = 0;
  for (int index = 0; kernel.parameter_sizes[index] != 0; ++index) {
    const bool is_pointer = kernel.parameter_sizes[index] == pointer_parameter;
    const std::size_t size =
        is_pointer ? sizeof(Address) : static_cast<std::size_t>(kernel.parameter_sizes[index]);
    require(size <= sizeof(Word), not_supported, "the stand-in takes no parameter over 8 bytes");
    bytes = (bytes + size - 1) / size * size + size;
    require(bytes <= max_bytes, invalid_value, "the parameters take too many bytes");
    require(parameters != nullptr && parameters[index] != nullptr, invalid_value, "a parameter is missing");
    std::memcpy(&arguments[index], parameters[index], size);
    if (is_pointer) arguments[index] = translate_parameter(arguments[index]);
  }
  return arguments;
}

}  // namespace

extern "C" {

int cuModuleLoadData(void** module, const void* image) {
  Module loaded{};
  int status = driver_call(__func__, [&] {
    loaded.device = current_device();
    require(image != nullptr, invalid_value, "there is no image");
  });
  if (status != 0) return status;
  // Compiling takes long, so other threads go on meanwhile.
  status = status_of(__func__,
                     [&] { loaded.kernels = load_kernels(Cubin::parse(static_cast<const char*>(image))); });
  if (status != 0) return status;
  return driver_call(__func__, [&] { create_handle(module, loaded, invalid_value); });
}

int cuModuleGetFunction(void** function, void* handle, const char* name) {
  return driver_call(__func__, [&] {
    const Module& loaded = object_of<Module>(handle, invalid_handle);
    require(loaded.device == current_device(), invalid_handle, "the module is another context's");
    require(name != nullptr, invalid_value, "there is no name");
    const Kernel* kernel = loaded.kernels;
    while (kernel->name != nullptr && std::strcmp(kernel->name, name) != 0) ++kernel;
    require(kernel->name != nullptr, not_found, "the module has no such kernel");
    create_handle(function, Function{loaded.device, kernel}, invalid_value);
  });
}

int cuLaunchKernel(void* handle, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned shared_bytes, void* stream, void** parameters,
                   void** extra) {
  return driver_call(__func__, [&] {
    require_stream(stream);
    const Function& function = object_of<Function>(handle, invalid_handle);
    require(function.device == current_device(), invalid_handle, "the kernel is another context's");
    require(grid_x >= 1 && grid_x <= 0x7fffffff, invalid_value, "the grid is empty or too large");
    require(block_x >= 1 && block_x <= max_block_size, invalid_value, "the block is empty or too large");
    require(block_x <= function.kernel->max_threads, invalid_value, "the block exceeds __launch_bounds__");
    require(grid_y == 1 && grid_z == 1 && block_y == 1 && block_z == 1 && block_x % warp_size == 0,
            not_supported, "the stand-in only runs whole warps in one dimension");
    require(shared_bytes == 0 && extra == nullptr, not_supported,
            "the stand-in has no dynamic shared memory or packed parameters");
    const Word* arguments = gather_arguments(*function.kernel, parameters);
    ++counts.launches;
    counts.last_stream = stream;
    run_grid(*function.kernel, arguments, grid_x, block_x);
  });
}
}

}  // namespace stand_in::cuda
