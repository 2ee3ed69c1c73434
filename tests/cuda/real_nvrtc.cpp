// real_nvrtc LIBNVRTC_PATH FOLDER [--no-spills]
//
// Compiles every .cu file in FOLDER with NVIDIA's NVRTC, as weft would, and fails on any error or warning.
// What has passed is remembered in FOLDER/../nvrtc-passed.

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <future>
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <dlfcn.h>

#include <weft/cuda/api/nvrtc.hpp>
#include <weft/cuda/runtime/compiler.hpp>

#include "stand_in/files.hpp"

namespace {

namespace fs = std::filesystem;
using weft::detail::gpu::compile_options;
using weft::detail::gpu::Nvrtc;

class Compiler {
 public:
  struct Result {
    bool compiled;
    std::string log;
  };

  explicit Compiler(const char* path) : library_(dlopen(path, RTLD_NOW | RTLD_LOCAL)) {
    if (library_ == nullptr) throw std::runtime_error(dlerror());
  }

  std::string version() const {
    int major = 0;
    int minor = 0;
    find (&Nvrtc::get_version)(&major, &minor);
    return std::to_string(major) + '.' + std::to_string(minor);
  }

  Result compile(const std::string& source, const std::string& name,
                 const std::vector<const char*>& options) const {
    void* program = nullptr;
    if (find(&Nvrtc::create)(&program, source.c_str(), name.c_str(), 0, nullptr, nullptr) != 0) {
      return {false, "NVRTC made no program"};
    }
    const int status = find(&Nvrtc::compile)(program, static_cast<int>(options.size()), options.data());
    std::size_t log_size = 0;
    std::size_t binary_size = 0;
    find (&Nvrtc::get_log_size)(program, &log_size);
    std::vector<char> log(log_size + 1);
    find (&Nvrtc::get_log)(program, log.data());
    find (&Nvrtc::get_binary_size)(program, &binary_size);
    find (&Nvrtc::destroy)(&program);
    return {status == 0 && binary_size > 0, log.data()};
  }

 private:
  template <class Function>
  std::remove_const_t<decltype(Function::unchecked)> find(Function Nvrtc::*) const {
    const std::string symbol(Function::symbol);
    void* address = dlsym(library_, symbol.c_str());
    if (address == nullptr) throw std::runtime_error("the library has no " + symbol);
    return reinterpret_cast<std::remove_const_t<decltype(Function::unchecked)>>(address);
  }

  void* library_;
};

struct Outcome {
  int kernels = 0;
  int most_registers = 0;
  bool remembered = false;
  std::string complaints;
};

/// The number just before `words` in `line`, or 0.
int number_before(const std::string& line, std::string_view words) {
  const std::size_t end = line.find(words);
  return end == std::string::npos ? 0 : std::stoi(line.substr(line.rfind(' ', end - 1) + 1));
}

/// Reads a log that has the statistics of `ptxas -v`.
Outcome judge(const std::string& log, bool no_spills) {
  Outcome outcome;
  std::istringstream lines(log);
  std::string function;
  for (std::string line; std::getline(lines, line);) {
    if (line.find(" bytes stack frame") != std::string::npos) {
      const bool spills = number_before(line, " bytes stack frame") > 0 ||
                          number_before(line, " bytes spill stores") > 0 ||
                          number_before(line, " bytes spill loads") > 0;
      if (no_spills && spills) outcome.complaints += function + ':' + line + '\n';
    } else if (line.starts_with("ptxas info")) {
      if (line.find("Compiling entry function") != std::string::npos) ++outcome.kernels;
      if (line.find("Function properties for") != std::string::npos)
        function = line.substr(line.rfind(' ') + 1);
      outcome.most_registers = std::max(outcome.most_registers, number_before(line, " registers"));
    } else if (!line.empty()) {
      outcome.complaints += line + '\n';
    }
  }
  return outcome;
}

struct Check {
  Compiler compiler;
  fs::path markers;
  bool no_spills;

  Outcome run(const fs::path& file, const std::string& architecture) const {
    const std::string source = stand_in::read_file(file);
    const std::string target = "--gpu-architecture=" + architecture;
    std::vector<const char*> options(compile_options.begin(), compile_options.end());
    options.insert(options.end(), {target.c_str(), "--ptxas-options=-v"});

    std::string key = compiler.version() + (no_spills ? " --no-spills" : "");
    for (const char* option : options) key.append(" ").append(option);
    const fs::path marker = markers / stand_in::hash_of(key + '\n' + source);
    Outcome outcome;
    outcome.remembered =
        static_cast<bool>(std::ifstream(marker) >> outcome.kernels >> outcome.most_registers);
    if (outcome.remembered) return outcome;

    const auto [compiled, log] = compiler.compile(source, file.filename(), options);
    outcome = judge(log, no_spills);
    if (!compiled) {
      outcome.complaints += "it did not compile to a cubin\n";
    } else if (outcome.kernels == 0 && source.find("__global__") != std::string::npos) {
      outcome.complaints += "the log has no statistics from ptxas\n";
    }
    if (outcome.complaints.empty()) {
      std::ofstream(marker) << outcome.kernels << ' ' << outcome.most_registers << '\n';
    }
    return outcome;
  }
};

std::vector<fs::path> sources_in(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.path().extension() == ".cu") files.push_back(entry.path());
  }
  if (files.empty()) throw std::runtime_error(folder.string() + " has no .cu files");
  std::ranges::sort(files);
  return files;
}

bool all_pass(const Check& check, const std::vector<fs::path>& files, const std::string& architecture) {
  std::vector<Outcome> outcomes(files.size());
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t index = next++; index < files.size(); index = next++) {
      outcomes[index] = check.run(files[index], architecture);
    }
  };
  std::future<void> second_thread = std::async(std::launch::async, work);
  work();
  second_thread.get();

  int kernels = 0, most_registers = 0, remembered = 0, failed = 0;
  for (std::size_t index = 0; index < files.size(); ++index) {
    const Outcome& outcome = outcomes[index];
    kernels += outcome.kernels;
    most_registers = std::max(most_registers, outcome.most_registers);
    remembered += outcome.remembered;
    if (outcome.complaints.empty()) continue;
    ++failed;
    std::cerr << files[index].string() << ", for " << architecture << ":\n" << outcome.complaints;
  }
  std::cout << architecture << ": " << kernels << " kernels in " << files.size() << " files (" << remembered
            << " passed before, " << failed << " failed), at most " << most_registers << " registers\n";
  return failed == 0;
}

}  // namespace

int main(int count, char** arguments) {
  const bool no_spills = count == 4 && std::string_view(arguments[3]) == "--no-spills";
  if (count != 3 && !no_spills) {
    std::cerr << "usage: real_nvrtc LIBNVRTC_PATH FOLDER [--no-spills]\n";
    return 2;
  }
  setenv("CUDA_CACHE_DISABLE", "1", 1);  // A cubin from the cache would come without statistics.
  try {
    const fs::path folder = arguments[2];
    const std::vector<fs::path> files = sources_in(folder);
    const Check check{Compiler(arguments[1]), folder / ".." / "nvrtc-passed", no_spills};
    fs::create_directories(check.markers);
    bool passed = true;
    for (const char* architecture : {"sm_75", "sm_90"}) passed &= all_pass(check, files, architecture);
    return passed ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << "real_nvrtc: " << error.what() << '\n';
    return 1;
  }
}
