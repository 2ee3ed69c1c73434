#pragma once

#include <weft/graph/graph.hpp>

namespace weft {

struct SessionOptions {
  // The passes. Switching them off changes results by rounding at most.
  bool fold_constants = true;
  bool merge_nodes = true;
  bool fuse = true;
  bool reuse_memory = true;

  // Either of these has every node run by itself.
  bool check_nan = false;  ///< Throws a ValueError that names the first node to make a NaN.
  bool profile = false;    ///< See `Session::timings`.
};

/// When one node ran, in seconds from the start of the run.
struct Timing {
  Value node;
  double start = 0;
  double duration = 0;
};

}  // namespace weft
