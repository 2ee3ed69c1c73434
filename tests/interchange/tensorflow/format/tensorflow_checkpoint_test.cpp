#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <weft/interchange/tensorflow/format/checkpoint.hpp>
#include <weft/interchange/tensorflow/format/tensor_bundle.hpp>
#include <weft/interchange/tensorflow/format/tensor_proto.hpp>
#include <weft/io/checksums.hpp>
#include <weft/io/protobuf/encode.hpp>

#include "support/scratch.hpp"
#include "support/tensors.hpp"

using namespace weft;

namespace {

using detail::proto::BundleEntryProto;

/// Appends a block to `table`, and gives its handle.
std::string append_block(std::string& table, const std::map<std::string, std::string>& rows) {
  std::string block;
  for (const auto& [key, value] : rows) {
    for (const std::size_t size : {std::size_t{0}, key.size(), value.size()})
      detail::proto::append_varint(block, size);
    block += key + value;
  }
  block += packed(0, 1, '\0');
  std::string handle;
  for (const std::size_t size : {table.size(), block.size() - 1}) detail::proto::append_varint(handle, size);
  table += block + packed(detail::masked_crc32c(block));
  return handle;
}

std::string checkpoint_index(const std::map<std::string, BundleEntryProto>& entries) {
  std::map<std::string, std::string> rows{{"", "\x08\x01"}};
  for (const auto& [key, entry] : entries) rows[key] = detail::proto::encode(entry);
  std::string table;
  std::string footer = packed('\0', '\0') + append_block(table, {{"~", append_block(table, rows)}});
  footer.resize(40);
  return table + footer + packed(std::uint64_t{0xDB4775248B80FB57});
}

const std::string shard_bytes = packed(1.0F, 2.0F);

/// The `number`th float of the shard, as a vector.
BundleEntryProto float_entry(std::size_t number) {
  return {.dtype = DataType::DT_FLOAT,
          .shape = detail::to_shape_proto({1}),
          .offset = 4 * number,
          .size = 4,
          .crc32c = detail::masked_crc32c(shard_bytes.substr(4 * number, 4))};
}

TensorFlowCheckpoint parse_checkpoint(const std::string& index, const std::string& shard = shard_bytes) {
  static const Scratch scratch;
  scratch.write("model.index", index);
  scratch.write("model.data-00000-of-00001", shard);
  return read_tensorflow_checkpoint(scratch / "model");
}

}  // namespace

TEST_CASE("a checkpoint's slices are joined, and its strings skipped by name") {
  BundleEntryProto whole{
      .dtype = DataType::DT_FLOAT,
      .shape = detail::to_shape_proto({2}),
      .slices = {{.extent = {{.start = 1, .length = 1}}}, {.extent = {{.start = 0, .length = 1}}}}};
  const std::string key("\0w\0\1\1\1", 6);
  const auto read = [&] {
    return parse_checkpoint(checkpoint_index({{"w", whole},
                                              {key + "\x80\x81", float_entry(1)},
                                              {key + "\x81\x81", float_entry(0)},
                                              {"s", {.dtype = DataType::DT_STRING}}}));
  };
  CHECK(read().tensors == std::map<std::string, Tensor>{{"w", Tensor(std::vector<float>{2, 1})}});
  CHECK(read().skipped.at("s") == "a Tensor cannot hold DT_STRING");
  whole.shape = detail::to_shape_proto({Index{1} << 40});
  CHECK(read().skipped.contains("w"));
  whole.shape = detail::to_shape_proto({1});
  CHECK_THROWS_WITH(read(), ContainsSubstring("'w': a slice of shape (1,) does not fit"));
}

TEST_CASE("a bad checkpoint names the file and the fault") {
  const std::string index = checkpoint_index({{"a", float_entry(0)}, {"b", float_entry(1)}});
  CHECK(parse_checkpoint(index).tensors.at("b").data<float>()[0] == 2);
  CHECK_THROWS_WITH(parse_checkpoint(index, packed(1.0F, 3.0F)),
                    ContainsSubstring("00001: the tensor 'b' is corrupt"));
  CHECK_THROWS_WITH(parse_checkpoint(index, packed(1.0F)), ContainsSubstring("'b' is cut short"));
  CHECK_THROWS_WITH(parse_checkpoint(checkpoint_index({{"a", float_entry(0)}, {"b", float_entry(0)}})),
                    ContainsSubstring("overlaps"));
  CHECK_THROWS_WITH(parse_checkpoint(checkpoint_index({{"a", {.dtype = DataType::DT_FLOAT}}})),
                    ContainsSubstring("takes 4 bytes, not 0"));
  CHECK_THROWS_WITH(read_tensorflow_checkpoint("absent"), ContainsSubstring("absent.index: cannot open"));
  for (std::size_t place = 0; place < index.size() - 48; ++place) {
    std::string changed = index;
    changed[place] = static_cast<char>(~changed[place]);
    CHECK_THROWS_WITH(parse_checkpoint(changed), ContainsSubstring("model.index: the block at offset"));
    CHECK_THROWS_AS(parse_checkpoint(index.substr(0, place)), FileError);
  }
}
