// NVRTC's functions.

#include <cstring>
#include <string>
#include <string_view>

#include "cubin.hpp"
#include "devices.hpp"
#include "host_compiler.hpp"
#include "host_source.hpp"

namespace stand_in::nvrtc {
namespace {

constexpr int invalid_input = 3;
constexpr int invalid_program = 4;
constexpr int invalid_option = 5;
constexpr int compilation_failed = 6;

struct Program {
  std::string source;
  std::string log;
  std::string image;
};

int barrier_to_drop = -1;

std::string architecture_in(int count, const char* const* options) {
  require(count == 0 || (count > 0 && options != nullptr), invalid_input, "the options are missing");
  std::string architecture;
  for (int index = 0; index < count; ++index) {
    const std::string_view option = options[index];
    require(option.starts_with('-'), invalid_option, "an option does not start with a dash");
    if (option.starts_with("--gpu-architecture=") || option.starts_with("-arch=")) {
      architecture = option.substr(option.find('=') + 1);
    }
  }
  require(architecture.starts_with("sm_"), invalid_option, "a cubin needs an architecture such as sm_90");
  return architecture;
}

/// Sizes count the final null.
int get_size(const char* function, void* handle, std::string Program::* text, std::size_t* size) {
  return locked_status_of(function, [&] {
    require(size != nullptr, invalid_input, "there is no place for the size");
    *size = (object_of<Program>(handle, invalid_program).*text).size() + 1;
  });
}

int get_text(const char* function, void* handle, std::string Program::* text, char* buffer) {
  return locked_status_of(function, [&] {
    require(buffer != nullptr, invalid_input, "there is no buffer");
    const std::string& content = object_of<Program>(handle, invalid_program).*text;
    std::memcpy(buffer, content.c_str(), content.size() + 1);
  });
}

}  // namespace

extern "C" {

void stand_in_drop_barrier(int n) {
  const std::lock_guard lock(state_mutex);
  barrier_to_drop = n;
}

const char* nvrtcGetErrorString(int status) {
  switch (status) {
    case 0: return "NVRTC_SUCCESS";
    case invalid_input: return "NVRTC_ERROR_INVALID_INPUT";
    case invalid_program: return "NVRTC_ERROR_INVALID_PROGRAM";
    case invalid_option: return "NVRTC_ERROR_INVALID_OPTION";
    case compilation_failed: return "NVRTC_ERROR_COMPILATION";
    default: return "an unknown status";
  }
}

/// No real NVRTC has this version, so a cache never mixes its cubins with these.
int nvrtcVersion(int* major, int* minor) {
  return status_of(__func__, [&] {
    require(major != nullptr && minor != nullptr, invalid_input, "there is no place for the version");
    *major = 13;
    *minor = 99;
  });
}

int nvrtcCreateProgram(void** handle, const char* source, const char*, int headers, const char* const*,
                       const char* const*) {
  return locked_status_of(__func__, [&] {
    require(source != nullptr, invalid_input, "there is no source");
    require(headers == 0, invalid_input, "the stand-in takes no headers");
    create_handle(handle, Program{source, "", ""}, invalid_program);
  });
}

int nvrtcDestroyProgram(void** handle) {
  return locked_status_of(__func__, [&] {
    require(handle != nullptr, invalid_program, "there is no program");
    destroy_handle<Program>(std::exchange(*handle, nullptr), invalid_program);
  });
}

int nvrtcCompileProgram(void* handle, int option_count, const char* const* options) {
  bool compiled = false;
  const int status = status_of(__func__, [&] {
    std::unique_lock lock(state_mutex);
    ++counts.compilations;
    Cubin cubin{architecture_in(option_count, options), object_of<Program>(handle, invalid_program).source};
    if (barrier_to_drop >= 0) drop_barrier(cubin.source, barrier_to_drop);
    lock.unlock();
    const Compilation compilation = compile_for_host(cubin.source);
    compiled = !compilation.library.empty();
    lock.lock();
    Program& program = object_of<Program>(handle, invalid_program);
    program.log = compilation.log;
    program.image = compiled ? cubin.image() : "";
  });
  return status == 0 && !compiled ? compilation_failed : status;
}

int nvrtcGetProgramLogSize(void* handle, std::size_t* size) {
  return get_size(__func__, handle, &Program::log, size);
}

int nvrtcGetProgramLog(void* handle, char* log) { return get_text(__func__, handle, &Program::log, log); }

int nvrtcGetCUBINSize(void* handle, std::size_t* size) {
  return get_size(__func__, handle, &Program::image, size);
}

int nvrtcGetCUBIN(void* handle, char* image) { return get_text(__func__, handle, &Program::image, image); }
}

}  // namespace stand_in::nvrtc
