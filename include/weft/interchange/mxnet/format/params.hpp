#pragma once

#include <filesystem>
#include <map>
#include <string>

#include <weft/core/limits.hpp>
#include <weft/core/tensor.hpp>

namespace weft {

/// The arrays of an MXNet .params file or an .npz, by their stored names, such as `arg:weight`.
/// Arrays without names are "0", "1" and so on. A sparse array becomes dense, and one with no shape
/// undefined. A compressed .npz needs <weft/zlib.hpp>.
WEFT_SHARED std::map<std::string, Tensor> read_params(const std::filesystem::path& path,
                                                      const Limits& limits = {});

/// A file that holds a scalar takes the layout that MXNet reads only in its NumPy mode, since no other has
/// them.
WEFT_SHARED void write_params(const std::filesystem::path& path,
                              const std::map<std::string, Tensor>& tensors);

}  // namespace weft

#ifndef WEFT_COMPILED
#include <weft/interchange/mxnet/format/params_impl.hpp>
#endif
