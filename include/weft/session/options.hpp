#pragma once

#include <weft/core/device.hpp>
#include <weft/graph/timing.hpp>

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

  Device device{};

  /// How many preparations are kept, beside those made by `Session::prepare`. The least recently used goes.
  int kept_preparations = 16;
};

}  // namespace weft
