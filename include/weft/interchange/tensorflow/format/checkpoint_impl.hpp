#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iomanip>
#include <string_view>
#include <utility>

#include <weft/interchange/tensorflow/format/checkpoint.hpp>
#include <weft/interchange/tensorflow/format/checkpoint_slices.hpp>
#include <weft/interchange/tensorflow/format/sorted_table.hpp>
#include <weft/interchange/tensorflow/format/tensor_bundle.hpp>
#include <weft/interchange/tensorflow/format/tensor_proto.hpp>
#include <weft/io/checksums.hpp>
#include <weft/io/file.hpp>
#include <weft/io/input.hpp>
#include <weft/io/protobuf/decode.hpp>
#include <weft/io/strings.hpp>
#include <weft/io/tensor_bytes.hpp>

namespace weft {

namespace detail::checkpoint {

struct Entry {
  std::string key;
  DType dtype{};
  Shape shape{};
  proto::BundleEntryProto stored{};

  std::string label() const { return (is_slice_key(key) ? "the slice " : "the tensor ") + excerpt(key); }
};

/// What the index file lists.
struct Contents {
  std::int32_t shard_count = 0;
  std::map<std::int32_t, std::vector<Entry>> shards;
  std::vector<Entry> partitioned;
  std::map<std::string, std::string> skipped;

  WEFT_SHARED void add(std::string key, proto::BundleEntryProto stored) {
    const auto dtype = to_dtype(stored.dtype);
    const auto shape = to_shape(stored.shape);
    if (!dtype || !shape) {
      if (!is_slice_key(key))
        skipped[key] = "a Tensor cannot hold " +
                       (dtype ? text("more than ", max_rank, " axes") : data_type_name(stored.dtype));
      return;
    }
    Entry entry{std::move(key), *dtype, *shape, std::move(stored)};
    if (!is_known(entry.shape)) fail<FileError>(entry.label(), " has the shape ", entry.shape);
    if (!entry.stored.slices.empty()) return partitioned.push_back(std::move(entry));
    if (const auto size = byte_count(entry.dtype, entry.shape); size != entry.stored.size) {
      fail<FileError>(entry.label(), ", ", entry.dtype, " of shape ", entry.shape, ", takes ", size,
                      " bytes, not ", entry.stored.size);
    }
    const std::int32_t shard = entry.stored.shard_id;
    if (shard < 0 || shard >= shard_count)
      fail<FileError>(entry.label(), " is in shard ", shard, " of ", shard_count);
    shards[shard].push_back(std::move(entry));
  }
};

WEFT_SHARED inline Contents parse_index(std::string_view bytes, const Limits& limits) {
  std::vector<sorted_table::Row> rows = sorted_table::rows_of(bytes);
  if (rows.empty() || !rows[0].key.empty()) fail<FileError>("the index has no header");
  const auto header = proto::decode<proto::BundleHeaderProto>(rows[0].value, limits);
  if (header.endianness != 0) fail<FileError>("the checkpoint was written on a big-endian machine");
  if (header.version.min_consumer > 1)
    fail<FileError>("the checkpoint needs a reader of version ", header.version.min_consumer,
                    ", and this is 1");
  Contents contents;
  contents.shard_count = header.num_shards;
  for (std::size_t i = 1; i < rows.size(); ++i)
    contents.add(std::move(rows[i].key), proto::decode<proto::BundleEntryProto>(rows[i].value, limits));
  return contents;
}

WEFT_SHARED inline void read_shard(Input& input, std::vector<Entry>& entries,
                                   std::map<std::string, Tensor>& tensors) {
  std::ranges::sort(entries, {},
                    [](const Entry& entry) { return std::pair(entry.stored.offset, entry.stored.size); });
  for (const Entry& entry : entries) {
    const std::string label = entry.label();
    if (entry.stored.offset < input.offset()) fail<FileError>(label, " overlaps another");
    input.skip(entry.stored.offset - input.offset(), "what precedes " + label);
    Tensor& tensor = tensors[entry.key] = input.tensor(entry.dtype, entry.shape, label);
    if (masked_crc32c(bytes_of(tensor)) != entry.stored.crc32c)
      fail<FileError>(label, " is corrupt: it fails its checksum");
    normalize_booleans(tensor);
  }
}

WEFT_SHARED inline void join_partitioned(const std::vector<Entry>& entries, TensorFlowCheckpoint& result) {
  for (const Entry& entry : entries) {
    try {
      if (auto whole =
              join_slices(entry.key, entry.stored.slices, entry.dtype, entry.shape, result.tensors)) {
        result.tensors[entry.key] = std::move(*whole);
      } else {
        result.skipped[entry.key] = "the checkpoint holds only some of its slices";
      }
    } catch (const Error& error) {
      fail<FileError>(entry.label(), ": ", error.what());
    }
  }
  std::erase_if(result.tensors, [](const auto& entry) { return is_slice_key(entry.first); });
}

}  // namespace detail::checkpoint

WEFT_SHARED TensorFlowCheckpoint read_tensorflow_checkpoint(const std::filesystem::path& prefix,
                                                            const Limits& limits) {
  namespace checkpoint = detail::checkpoint;
  const auto index_path = std::filesystem::path(prefix) += ".index";
  const std::string index = detail::read_file(index_path);
  auto contents = detail::naming_file(index_path, [&] { return checkpoint::parse_index(index, limits); });
  TensorFlowCheckpoint result{.skipped = std::move(contents.skipped)};
  for (auto& shard : contents.shards) {
    const auto path = std::filesystem::path(prefix) += detail::text(
        ".data-", std::setfill('0'), std::setw(5), shard.first, "-of-", std::setw(5), contents.shard_count);
    detail::Input input(path, limits);
    detail::naming_file(path, [&] { checkpoint::read_shard(input, shard.second, result.tensors); });
  }
  detail::naming_file(index_path, [&] { checkpoint::join_partitioned(contents.partitioned, result); });
  return result;
}

}  // namespace weft
