#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/core/tensor.hpp>
#include <weft/interchange/tensorflow/format/tensor_bundle.hpp>

// A partitioned variable of a TensorFlow checkpoint is stored as slices, each under a key of its own.
namespace weft::detail::checkpoint {

WEFT_SHARED inline bool is_slice_key(std::string_view key) { return key.starts_with('\0'); }

/// TensorFlow's order-preserving code: n big-endian bytes of two's complement, with the top n bits inverted.
WEFT_SHARED inline void append_ordered(std::string& out, std::int64_t value) {
  const auto bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(value < 0 ? ~value : value)));
  const int size = bits / 7 + 1;
  const unsigned inverted = 0xFFFFU << (16 - size);
  for (int i = 0; i < size; ++i) {
    const int shift = 8 * (size - 1 - i);
    const auto byte = static_cast<unsigned>(value >> (shift < 64 ? shift : 63));
    out += static_cast<char>(i < 2 ? byte ^ (inverted >> (8 - 8 * i)) : byte);
  }
}

WEFT_SHARED inline std::string slice_key(std::string_view name, const proto::TensorSliceProto& slice) {
  std::string key(1, '\0');
  for (const char c : name) {
    key += c;
    if (c == '\0' || c == '\xFF') key += static_cast<char>(~c);
  }
  key += {'\0', '\1'};
  if (!slice.extent.empty()) key += '\1';
  key += static_cast<char>(slice.extent.size());
  for (const auto& extent : slice.extent) {
    append_ordered(key, extent.start);
    append_ordered(key, extent.length.value_or(-1));
  }
  return key;
}

/// The offset in `shape` of the first element of `slice`, whose elements are `part`.
WEFT_SHARED inline Index start_of(const proto::TensorSliceProto& slice, const Shape& part,
                                  const Shape& shape) {
  if (std::ssize(slice.extent) != shape.size() || part.size() != shape.size())
    fail<FileError>("a slice has another rank than ", shape);
  Index offset = 0;
  for (int axis = 0; axis < shape.size(); ++axis) {
    const auto& extent = slice.extent[static_cast<std::size_t>(axis)];
    if (part[axis] != extent.length.value_or(shape[axis]) || extent.start < 0 ||
        extent.start > shape[axis] - part[axis])
      fail<FileError>("a slice of shape ", part, " does not fit its place in ", shape);
    offset = offset * shape[axis] + extent.start;
  }
  return offset;
}

/// Takes a variable's slices out of `stored`, and joins them. Nothing if the checkpoint holds only some.
WEFT_SHARED inline std::optional<Tensor> join_slices(std::string_view name,
                                                     const std::vector<proto::TensorSliceProto>& slices,
                                                     DType dtype, const Shape& shape,
                                                     std::map<std::string, Tensor>& stored) {
  std::vector<Tensor> parts;
  Index count = 0;
  for (const proto::TensorSliceProto& slice : slices) {
    auto part = stored.extract(slice_key(name, slice));
    if (!part || part.mapped().dtype() != dtype)
      fail<FileError>("the index lists a slice that it does not have");
    count += parts.emplace_back(std::move(part.mapped())).size();
  }
  if (count < element_count(shape)) return std::nullopt;

  Tensor whole(dtype, shape);
  std::byte* elements = whole.bytes().data();
  const std::size_t width = size_of(dtype);
  std::vector<bool> filled(static_cast<std::size_t>(whole.size()));
  Index filled_count = 0;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const Index start = start_of(slices[i], parts[i].shape(), shape);
    const std::byte* next = parts[i].bytes().data();
    for_each_offset(parts[i].shape(), row_major_strides(shape), [&](Index offset) {
      const auto position = static_cast<std::size_t>(start + offset);
      std::memcpy(elements + position * width, std::exchange(next, next + width), width);
      if (!filled[position]) ++filled_count;
      filled[position] = true;
    });
  }
  return filled_count == whole.size() ? std::optional(std::move(whole)) : std::nullopt;
}

}  // namespace weft::detail::checkpoint
