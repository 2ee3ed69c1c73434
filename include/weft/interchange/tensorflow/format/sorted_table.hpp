#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include <weft/core/error.hpp>
#include <weft/io/checksums.hpp>
#include <weft/io/protobuf/wire.hpp>

// LevelDB's table, without compression: the index file of a TensorFlow checkpoint.
namespace weft::detail::sorted_table {

struct Row {
  std::string key;
  std::string_view value;
};

/// The block that `handle` points to, once its checksum has been verified.
WEFT_SHARED inline std::string_view block_at(std::string_view table, proto::Reader handle) {
  constexpr std::size_t trailer_size = 5;
  const std::uint64_t offset = handle.varint();
  const std::uint64_t size = handle.varint();
  const std::size_t room = table.size() - trailer_size;
  if (offset > room || size > room - offset) handle.fail("a block lies outside the file");
  const std::string_view checked =
      table.substr(static_cast<std::size_t>(offset), static_cast<std::size_t>(size) + 1);
  if (!checksum_matches(checked, checked.data() + checked.size()))
    fail<FileError>("the block at offset ", offset, " is corrupt: it fails its checksum");
  if (checked.back() != 0) fail<FileError>("the block at offset ", offset, " is compressed");
  return checked.substr(0, checked.size() - 1);
}

WEFT_SHARED inline void append_rows(const proto::Reader& table, std::string_view block,
                                    std::vector<Row>& rows) {
  proto::Reader in = table.over(block);
  std::uint32_t restarts = 0;
  if (block.size() >= 4) std::memcpy(&restarts, block.data() + block.size() - 4, 4);
  if (restarts >= block.size() / 4) in.fail("a block is corrupt");
  in = table.over(block.substr(0, block.size() - 4 * (std::size_t{restarts} + 1)));

  // A key repeats the start of the one before. Writers spell out every 16th, so real keys are far below this.
  std::uint64_t key_budget = std::uint64_t{64} * block.size();
  std::string key;
  while (!in.done()) {
    const std::uint64_t shared = in.varint();
    const std::uint64_t fresh = in.varint();
    const std::uint64_t size = in.varint();
    if (shared > key.size() || fresh > in.size() || size > in.size() - fresh || shared + fresh > key_budget)
      in.fail("a row is corrupt");
    key.resize(static_cast<std::size_t>(shared));
    key += in.rest().substr(0, static_cast<std::size_t>(fresh));
    key_budget -= key.size();
    rows.push_back({key, in.rest().substr(static_cast<std::size_t>(fresh), static_cast<std::size_t>(size))});
    in = table.over(in.rest().substr(static_cast<std::size_t>(fresh + size)));
  }
}

/// The values point into `table`.
WEFT_SHARED inline std::vector<Row> rows_of(std::string_view table) {
  constexpr std::size_t footer_size = 48;
  if (table.size() < footer_size || !table.ends_with("\x57\xFB\x80\x8B\x24\x75\x47\xDB"))
    fail<FileError>("not the index of a checkpoint, or cut short: its end mark is missing");
  const proto::Reader whole(table);
  proto::Reader footer = whole.over(table.substr(table.size() - footer_size));
  footer.varint();  // the offset and size of the meta index
  footer.varint();
  std::vector<Row> blocks;
  append_rows(whole, block_at(table, footer), blocks);
  std::vector<Row> rows;
  const char* end = table.data();
  for (const Row& handle : blocks) {
    const std::string_view block = block_at(table, whole.over(handle.value));
    if (block.data() < end) whole.over(block).fail("two blocks overlap");
    end = block.data() + block.size();
    append_rows(whole, block, rows);
  }
  return rows;
}

}  // namespace weft::detail::sorted_table
