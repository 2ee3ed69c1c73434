#pragma once

#include <weft/graph/graph.hpp>

namespace weft {

/// When one node ran, in seconds from the start of the run.
struct Timing {
  Value node;
  double start = 0;
  double duration = 0;
};

}  // namespace weft
