#pragma once

#include <filesystem>
#include <map>
#include <string>

#include <weft/core/limits.hpp>
#include <weft/core/tensor.hpp>

namespace weft {

/// The values in a checkpoint, by variable name without `:0`.
struct TensorFlowCheckpoint {
  std::map<std::string, Tensor> tensors{};
  /// What does not fit a Tensor, such as strings, with the reason.
  std::map<std::string, std::string> skipped{};
};

/// A V2 checkpoint: `prefix.index` and its `prefix.data-*` shards. Partitioned variables come back whole.
WEFT_SHARED TensorFlowCheckpoint read_tensorflow_checkpoint(const std::filesystem::path& prefix,
                                                            const Limits& limits = {});

}  // namespace weft

#ifndef WEFT_COMPILED
#include <weft/interchange/tensorflow/format/checkpoint_impl.hpp>
#endif
