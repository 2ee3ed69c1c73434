#pragma once

#include <memory>

#include <weft/graph/gradients.hpp>
#include <weft/graph/reflect.hpp>
#include <weft/session/session.hpp>

#include "support/arrays.hpp"

namespace support {

inline weft::Kernels all_kernels() { return weft::Kernels::of<>(); }

inline weft::Session make_session(const weft::Graph& graph, const weft::SessionOptions& options = {}) {
  return {graph, options, all_kernels()};
}

inline constexpr weft::SessionOptions no_passes{
    .fold_constants = false, .merge_nodes = false, .fuse = false, .reuse_memory = false};

template <class Source>
std::shared_ptr<weft::Tensor> shared_tensor(const Source& source) {
  return std::make_shared<weft::Tensor>(source);
}

}  // namespace support
