#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>

#include <weft/core/limits.hpp>
#include <weft/io/input.hpp>
#include <weft/io/protobuf/decode.hpp>

namespace weft::detail::proto {

/// Decodes a file without holding all of it: a long string is read straight into its member, and the short
/// fields between long ones go through a Decoder. The offsets in its errors are not those of the file.
class FileDecoder {
 public:
  FileDecoder(const std::filesystem::path& path, const Limits& limits, Syntax syntax)
      : input_(path, limits), limits_(limits), syntax_(syntax) {}

  /// Merges the fields from here to the offset `end` into `message`.
  void read_message(std::uint64_t end, const Schema& schema, void* message) {
    if (limits_.max_nesting <= 0) fail<FileError>("messages nest too deep");
    std::string short_fields;
    const auto merge_short_fields = [&] {
      Decoder(short_fields, limits_, syntax_).read_message(short_fields, schema, message);
      short_fields.clear();
    };
    while (input_.offset() < end) {
      const std::size_t start = short_fields.size();
      const Tag tag = Reader(copy_varint(short_fields)).tag();
      const std::uint64_t size = copy_up_to_payload(tag, short_fields);
      if (input_.offset() > end || size > end - input_.offset()) fail<FileError>("a field is cut short");
      const Field* field = schema.find(tag.number);
      if (size < long_field || !is_string_or_message(field)) {
        short_fields += input_.bytes(size, "a field");
        continue;
      }
      short_fields.resize(start);
      merge_short_fields();
      read_long_field(size, *field, static_cast<char*>(message) + field->offset);
    }
    merge_short_fields();
  }

 private:
  static constexpr std::uint64_t long_field = 4096;

  static bool is_string_or_message(const Field* field) {
    return field != nullptr && field->offset != no_member && field->wire == Wire::delimited &&
           field->label != Label::one_of && field->label != Label::map;
  }

  std::string_view copy_varint(std::string& out) {
    const std::size_t start = out.size();
    do {
      out += input_.number<char>("a number");
    } while ((out.back() & 0x80) != 0 && out.size() - start < 10);
    return std::string_view(out).substr(start);
  }

  /// Copies the varint that follows a tag, if one does, and gives the size of what is left of the field.
  std::uint64_t copy_up_to_payload(Tag tag, std::string& out) {
    switch (tag.wire) {
      case Wire::varint: copy_varint(out); return 0;
      case Wire::fixed32: return 4;
      case Wire::fixed64: return 8;
      case Wire::delimited: return Reader(copy_varint(out)).varint();
      default: fail<FileError>("a group cannot be read in parts");
    }
  }

  void read_long_field(std::uint64_t size, const Field& field, void* member) {
    void* value = field.label == Label::plain ? member : field.access->add(member);
    if (field.kind == Kind::bytes) {
      *static_cast<std::string*>(value) = input_.bytes(size, "a field");
      return;
    }
    --limits_.max_nesting;
    read_message(input_.offset() + size, field.schema(), value);
    ++limits_.max_nesting;
  }

  Input input_;
  Limits limits_;
  Syntax syntax_;
};

}  // namespace weft::detail::proto
