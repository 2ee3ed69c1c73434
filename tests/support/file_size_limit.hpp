#pragma once

#include <csignal>
#include <cstdint>
#include <string>

#include <sys/resource.h>

#include <weft/core/error.hpp>

/// What `write()` throws while no file may grow past `size`, as on a full disk. Empty if it succeeds.
std::string error_with_files_up_to(std::uintmax_t size, auto write) {
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit tight{size, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tight);
  std::string message;
  try {
    write();
  } catch (const weft::FileError& error) {
    message = error.what();
  }
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  return message;
}
