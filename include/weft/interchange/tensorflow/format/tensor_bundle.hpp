#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <weft/interchange/tensorflow/format/graph_def_tables.hpp>
#include <weft/io/protobuf/schema.hpp>

namespace weft::detail::proto {

// The messages in the index of a TensorFlow checkpoint.

struct BundleHeaderProto {
  std::int32_t num_shards{};
  std::int32_t endianness{};  ///< 0 is little
  VersionDef version{};
  UnknownFields unknown_fields{};
};

struct SliceExtent {
  std::int64_t start{};
  std::optional<std::int64_t> length{};  ///< unset for a whole axis
  UnknownFields unknown_fields{};
};

struct TensorSliceProto {
  std::vector<SliceExtent> extent{};
  UnknownFields unknown_fields{};
};

struct BundleEntryProto {
  DataType dtype{};
  TensorShapeProto shape{};
  std::int32_t shard_id{};
  std::uint64_t offset{};
  std::uint64_t size{};
  std::uint32_t crc32c{};
  std::vector<TensorSliceProto> slices{};  ///< if there are any, each has an entry that holds its elements
  UnknownFields unknown_fields{};
};

WEFT_MESSAGE(BundleHeaderProto, WEFT_FIELD(1, num_shards), WEFT_FIELD(2, endianness), WEFT_FIELD(3, version));

WEFT_MESSAGE(SliceExtent, WEFT_FIELD(1, start), WEFT_FIELD(2, length));

WEFT_MESSAGE(TensorSliceProto, WEFT_FIELD(1, extent));

// The checksum is a fixed32, which the codec copies bit for bit as it does a float.
WEFT_MESSAGE(BundleEntryProto, WEFT_FIELD(1, dtype), WEFT_FIELD(2, shape), WEFT_FIELD(3, shard_id),
             WEFT_FIELD(4, offset), WEFT_FIELD(5, size), member<float, use>(6, "crc32c", offsetof(M, crc32c)),
             WEFT_FIELD(7, slices));

}  // namespace weft::detail::proto
