#pragma once

#include <cstddef>

// What the stand-in exports beyond NVIDIA's functions. A test that also runs on a GPU finds these with dlsym
// in libcuda.so.1, where the real driver has none.
extern "C" {

/// Totals for the process, over all devices.
struct StandInCounts {
  std::size_t launches;
  std::size_t library_calls;  ///< Products and convolutions.
  std::size_t allocations;
  std::size_t compilations;  ///< Calls of nvrtcCompileProgram.
  std::size_t uploaded_bytes;
  std::size_t downloaded_bytes;
  std::size_t waits;  ///< For a stream or a context.
  std::size_t live_bytes;
  void* last_stream;  ///< That of the latest launch.
};

StandInCounts stand_in_counts();

/// Later compilations lose their source's `n`-th `__syncthreads();`, counting from 0. -1 turns that off.
void stand_in_drop_barrier(int n);
}
