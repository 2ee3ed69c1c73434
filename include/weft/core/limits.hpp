#pragma once

#include <cstdint>

namespace weft {

/// What a file may ask of a reader, of an import and of a run. All else that they allocate is proportional to
/// the file's size.
struct Limits {
  /// Protobuf messages within messages, MXNet subgraphs within subgraphs, and loops and calls within each
  /// other. A graph's depth is not limited.
  int max_nesting = 100;

  /// The size of a tensor that a file declares without spelling out its elements, or that comes from a
  /// source of unknown length, such as a pipe.
  std::uint64_t max_tensor_bytes = std::uint64_t{1} << 30;

  /// The tensors that an import, or a run of imported nodes, holds beside weights and feeds. A tensor that is
  /// computed but never stored must fit too, by itself. Left at this value, it grows for a run to 256 bytes
  /// for each element that is fed, since a large batch needs large activations. Any other value is exact.
  std::uint64_t max_total_bytes = std::uint64_t{4} << 30;

  /// The nodes that an import, or a run of imported nodes, goes through or makes, with every call inlined,
  /// and with each turn of a loop that is unrolled.
  std::uint64_t max_nodes = 4'000'000;

  /// In one run of an imported loop, with the loops inside it.
  std::int64_t max_iterations = 50'000;
};

}  // namespace weft
