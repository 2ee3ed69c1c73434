// Generated from include/weft by `./dev single`. Do not edit.
//
// MIT License
//
// Copyright (c) 2026 The weft authors
//
// Permission is hereby granted, free of charge, to any person obtaining a copy
// of this software and associated documentation files (the "Software"), to deal
// in the Software without restriction, including without limitation the rights
// to use, copy, modify, merge, publish, distribute, sublicense, and/or sell
// copies of the Software, and to permit persons to whom the Software is
// furnished to do so, subject to the following conditions:
//
// The above copyright notice and this permission notice shall be included in all
// copies or substantial portions of the Software.
//
// THE SOFTWARE IS PROVIDED "AS IS", WITHOUT WARRANTY OF ANY KIND, EXPRESS OR
// IMPLIED, INCLUDING BUT NOT LIMITED TO THE WARRANTIES OF MERCHANTABILITY,
// FITNESS FOR A PARTICULAR PURPOSE AND NONINFRINGEMENT. IN NO EVENT SHALL THE
// AUTHORS OR COPYRIGHT HOLDERS BE LIABLE FOR ANY CLAIM, DAMAGES OR OTHER
// LIABILITY, WHETHER IN AN ACTION OF CONTRACT, TORT OR OTHERWISE, ARISING FROM,
// OUT OF OR IN CONNECTION WITH THE SOFTWARE OR THE USE OR OTHER DEALINGS IN THE
// SOFTWARE.

#pragma once

#include "weft.hpp"

// ---- weft/cereal.hpp
#ifndef WEFT_CEREAL_HPP
#define WEFT_CEREAL_HPP

// A Tensor in cereal's binary and portable binary archives. <weft/weft.hpp> does not include this.

// <windows.h> defines these as macros.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <cereal/cereal.hpp>

// The archive holds a byte for the dtype and, unless that is `undefined_code`, a byte for the rank, the
// extents as 64-bit integers, and the elements.
namespace weft::detail::archived {

inline constexpr std::uint8_t undefined_code = 255;

/// Passes `bytes` through the archive as words of an element's size, which a portable archive may swap.
template <class Archive>
void transfer_elements(Archive& archive, DType dtype, void* bytes, std::size_t size) {
  switch (size_of(dtype)) {
    case 1: archive(cereal::binary_data(static_cast<std::uint8_t*>(bytes), size)); break;
    case 2: archive(cereal::binary_data(static_cast<std::uint16_t*>(bytes), size)); break;
    case 4: archive(cereal::binary_data(static_cast<std::uint32_t*>(bytes), size)); break;
    default: archive(cereal::binary_data(static_cast<std::uint64_t*>(bytes), size));
  }
}

template <class Archive>
Shape load_shape(Archive& archive) {
  std::uint8_t rank = 0;
  archive(rank);
  if (rank > max_rank) fail<FileError>("cereal: the archive is corrupt: a Tensor has ", +rank, " axes");
  Shape shape = Shape::filled(rank, 0);
  for (Index& extent : shape) archive(extent);
  if (!is_known(shape)) fail<FileError>("cereal: the archive is corrupt: a Tensor has the shape ", shape);
  return shape;
}

/// Reads in steps, so that memory follows what the archive holds and not what it declares.
template <class Archive>
Tensor load_elements(Archive& archive, DType dtype, const Shape& shape) {
  std::vector<std::vector<std::byte>> steps;
  for (std::uint64_t left = byte_count(dtype, shape); left > 0; left -= steps.back().size()) {
    auto& step = steps.emplace_back(static_cast<std::size_t>((std::min)(left, std::uint64_t{1} << 20)));
    transfer_elements(archive, dtype, step.data(), step.size());
  }
  Tensor tensor(dtype, shape);
  std::byte* next = tensor.bytes().data();
  for (const auto& step : steps) next = std::copy(step.begin(), step.end(), next);
  normalize_booleans(tensor);
  return tensor;
}

}  // namespace weft::detail::archived

namespace cereal {

template <class Archive>
  requires(!traits::is_text_archive<Archive>::value)
void CEREAL_SAVE_FUNCTION_NAME(Archive& archive, const weft::Tensor& tensor) {
  namespace archived = weft::detail::archived;
  archive(tensor.defined() ? static_cast<std::uint8_t>(tensor.dtype()) : archived::undefined_code);
  if (!tensor.defined()) return;
  archive(static_cast<std::uint8_t>(tensor.shape().size()));
  for (const weft::Index extent : tensor.shape()) archive(extent);
  archived::transfer_elements(archive, tensor.dtype(), const_cast<std::byte*>(tensor.bytes().data()),
                              tensor.bytes().size());
}

/// Replaces the tensor's type and shape. A failure leaves it as it was.
template <class Archive>
  requires(!traits::is_text_archive<Archive>::value)
void CEREAL_LOAD_FUNCTION_NAME(Archive& archive, weft::Tensor& tensor) {
  namespace archived = weft::detail::archived;
  std::uint8_t code = 0;
  archive(code);
  if (code == archived::undefined_code) {
    tensor = weft::Tensor();
  } else if (code < weft::detail::dtype_facts.size()) {
    tensor = archived::load_elements(archive, static_cast<weft::DType>(code), archived::load_shape(archive));
  } else {
    weft::detail::fail<weft::FileError>("cereal: the archive is corrupt: a Tensor has the dtype ", +code);
  }
}

}  // namespace cereal

#pragma pop_macro("max")
#pragma pop_macro("min")
#endif
