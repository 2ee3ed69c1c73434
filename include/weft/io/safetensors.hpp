#pragma once

#include <filesystem>
#include <iosfwd>
#include <map>
#include <string>

#include <weft/core/limits.hpp>
#include <weft/core/tensor.hpp>

namespace weft {

/// The contents of a .safetensors file. Names and metadata are UTF-8. A tensor may be undefined.
struct SafeTensors {
  std::map<std::string, Tensor> tensors{};
  std::map<std::string, std::string> metadata{};
  bool operator==(const SafeTensors&) const = default;
};

WEFT_SHARED SafeTensors read_safetensors(const std::filesystem::path& path, const Limits& limits = {});

/// Consumes exactly one object, so that several can follow each other in a binary stream.
WEFT_SHARED SafeTensors read_safetensors(std::istream& stream, const Limits& limits = {});

/// Equal contents give equal bytes. A failure or a kill leaves an existing file as it was.
WEFT_SHARED void write_safetensors(const std::filesystem::path& path, const SafeTensors& contents);

/// Flushes the stream, so that a failure to write is an error here.
WEFT_SHARED void write_safetensors(std::ostream& stream, const SafeTensors& contents);

}  // namespace weft

#ifndef WEFT_COMPILED
#include <weft/io/safetensors_impl.hpp>
#endif
