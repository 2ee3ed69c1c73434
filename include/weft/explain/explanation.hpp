#pragma once

#include <string>
#include <vector>

#include <weft/core/dims.hpp>
#include <weft/core/dtype.hpp>
#include <weft/core/list.hpp>
#include <weft/expr/spelling.hpp>

namespace weft {
namespace detail {

/// An op as a pass computes it, or an input or a number. One that two passes compute is listed for each.
struct ExplainedOp {
  std::string op{};
  std::vector<int> operands{};  // earlier ops, except for the state of a loop
  DType dtype{};
  Shape shape{};
  Spelled attributes{};
  Index flops = 0;
  std::string name{};   // of an array that is in memory, or a number's digits
  std::string node{};   // of a Graph, if it comes from one
  int next = -1;        // of a loop's state: its value for the next turn
  int mapped_axes = 0;  // the leading ones, over which `vmap` takes it
  bool is_backward = false;
  bool is_weight = false;
  bool is_result = false;
};

}  // namespace detail

/// One trip through memory: fused loops that run together a block at a time, or an op with a kernel of its
/// own and whatever runs on each part of its result.
struct Pass {
  std::string formula{};             ///< One line, such as `t1 = exp(x - 1); result = t1 / sum(t1)`.
  std::string method{};              ///< How it runs, in words.
  Shape loops{};                     ///< Outermost first. Axes that lie end to end in memory are one loop.
  Index bytes_read = 0;              ///< Of arrays that it does not make itself, each element once.
  Index bytes_written = 0;           ///< To results and to temporaries.
  Index flops = 0;                   ///< Counted as `Node::flops` are.
  bool may_end_early = false;        ///< It is a loop that may, so `flops` is the most that it takes.
  Index temporary_bytes = 0;         ///< The part of `bytes_written` that goes to no result.
  Index block_bytes = 0;             ///< Of the temporaries that exist for only one block at a time.
  std::vector<std::string> nodes{};  ///< The names of the Graph's nodes that it computes.
  std::vector<Pass> body{};          ///< Of a loop: the passes of one turn.
  double start = 0;                  ///< In a profile: seconds from the start of the run.
  double duration = 0;
  detail::Range ops{};                    // among the Explanation's, with those of its body
  std::vector<detail::Range> loop_ops{};  // those of each fused loop, if there are several
};

/// What `explain` and `profile` give. It prints as text, and `write_picture` draws it.
struct Explanation {
  std::vector<Pass> passes{};  ///< In the order in which they run.
  Index temporary_bytes = 0;   ///< The memory that all temporaries share.
  bool has_times = false;
  std::vector<detail::ExplainedOp> ops{};
};

}  // namespace weft
