#pragma once

#include <string>

namespace stand_in {

struct Compilation {
  std::string library;  ///< The shared object's path, or empty after a failure.
  std::string log;
};

/// Compiles CUDA source for the host, unless the folder `modules` beside the stand-in has the result. Copies
/// the source into the folder that STAND_IN_SOURCES names, if it is set. Threads and processes may race here.
Compilation compile_for_host(const std::string& source);

}  // namespace stand_in
