#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include <weft/core/limits.hpp>
#include <weft/io/protobuf/schema.hpp>
#include <weft/io/protobuf/wire.hpp>

namespace weft::detail::proto {

/// Only proto2 tells a field that is zero or empty from one that is absent.
enum class Syntax : std::uint8_t { proto2, proto3 };

/// Fills structs from the binary encoding, by their tables. As in protobuf, a field that comes twice is
/// *merged*: a number or string is replaced, a list grows, and a message takes in the fields of both.
class Decoder {
 public:
  Decoder(std::string_view bytes, const Limits& limits, Syntax syntax = Syntax::proto3)
      : whole_(bytes), max_nesting_(limits.max_nesting), syntax_(syntax) {}

  /// Merges the fields in `bytes`, which are part of the whole, into `message`.
  void read_message(std::string_view bytes, const Schema& schema, void* message) {
    Reader in = whole_.over(bytes);
    if (++depth_ > max_nesting_)
      in.fail("messages nest more than ", max_nesting_, " deep (Limits::max_nesting)");
    auto* base = static_cast<char*>(message);
    auto& unknown = *reinterpret_cast<UnknownFields*>(base + schema.unknown_offset);
    const bool merging = unknown.message_was_read;
    unknown.message_was_read = true;
    bool has_alternative = false;
    std::uint32_t highest_number = 0;
    while (!in.done()) {
      const char* start = in.position();
      const Tag tag = in.tag();
      const Field* field = schema.find(tag.number);
      if (field == nullptr || field->offset == no_member) {
        in.skip(tag);
        if (!unknown.bytes) unknown.bytes.emplace();
        unknown.bytes->append(start, static_cast<std::size_t>(in.position() - start));
        continue;
      }
      void* member = base + field->offset;
      if (tag.wire != field->wire) {
        if (field->label != Label::repeated || tag.wire != Wire::delimited) in.fail_wire_type(schema, *field);
        read_packed(in.delimited(), *field, member);
        continue;
      }
      void* value = member;
      if (field->label == Label::map) {
        read_entry(in.delimited().rest(), *field, member);
        continue;
      }
      if (field->label == Label::repeated && !merging && tag.number > highest_number) {
        highest_number = tag.number;  // reserve once per field: doing so for each run would be quadratic
        if (const std::size_t count = run_length(in, tag); count > 1) field->access->reserve(member, count);
      } else if (field->label == Label::one_of) {
        if (merging || has_alternative) reset_alternatives(schema, *field, base);
        has_alternative = true;
      }
      if (field->label != Label::plain) {
        value = field->access->add(member);
      } else if (syntax_ == Syntax::proto2 && in.rest().starts_with('\0')) {
        unknown.written_defaults |= 1U << (field - schema.fields.data());
      }
      read_value(in, *field, value);
    }
    --depth_;
  }

 private:
  /// How many values in a row have this tag, counting the one that `in` is at.
  [[gnu::always_inline]] static std::size_t run_length(Reader in, Tag tag) {
    std::size_t count = 0;
    do {
      in.skip(tag);
      ++count;
    } while (!in.done() && in.varint() == tag.encoded());
    return count;
  }

  static void reset_alternatives(const Schema& schema, const Field& chosen, char* base) {
    for (const Field& field : schema.fields) {
      if (field.label == Label::one_of && &field != &chosen && field.offset != no_member) {
        field.access->reset(base + field.offset);
      }
    }
  }

  static void store_number(std::uint64_t bits, Kind kind, void* value) {
    switch (kind) {
      case Kind::boolean: *static_cast<unsigned char*>(value) = bits != 0 ? 1 : 0; break;
      case Kind::int32:
      case Kind::uint32:
      case Kind::enumeration:
      case Kind::float32: std::memcpy(value, &bits, 4); break;
      default: std::memcpy(value, &bits, 8);
    }
  }

  [[gnu::always_inline]] void read_value(Reader& in, const Field& field, void* value) {
    if (field.kind == Kind::message) {
      read_message(in.delimited().rest(), field.schema(), value);
    } else if (field.kind == Kind::bytes) {
      auto& text = *static_cast<std::string*>(value);
      text.clear();
      text.append(in.delimited().rest());  // quicker than assign, which allows for overlap
    } else {
      store_number(in.number(field.wire), field.kind, value);
    }
  }

  /// A list of numbers in one delimited value, with no tags between them.
  static void read_packed(Reader in, const Field& field, void* member) {
    const Wire wire = field.wire;
    while (!in.done()) store_number(in.number(wire), field.kind, field.access->add(member));
  }

  /// An entry of a map. The fast path is for the usual form: the key, then the value, and nothing else.
  [[gnu::always_inline]] void read_entry(std::string_view bytes, const Field& field, void* map) {
    Reader in = whole_.over(bytes);
    if (in.accept({1, Wire::delimited})) {
      const std::string_view key = in.delimited().rest();
      if (in.accept({2, Wire::delimited})) {
        Reader after = in;
        after.delimited();
        if (after.done()) return read_value(in, field.schema().fields[1], field.access->insert(map, key));
      }
    }
    read_unusual_entry(bytes, field, map);
  }

  /// Takes two passes, since the value may come before the key.
  [[gnu::noinline]] void read_unusual_entry(std::string_view bytes, const Field& field, void* map) {
    const Schema& entry = field.schema();
    std::string_view key;
    const char* first_value = bytes.data() + bytes.size();
    for (Reader in = whole_.over(bytes); !in.done();) {
      const char* start = in.position();
      const Tag tag = in.tag();
      if (tag.number <= 2 && tag.wire != Wire::delimited)
        in.fail_wire_type(entry, entry.fields[tag.number - 1]);
      if (tag.number == 2 && start < first_value) first_value = start;
      if (tag.number == 1) {
        key = in.delimited().rest();
      } else {
        in.skip(tag);
      }
    }
    void* value = field.access->insert(map, key);
    for (Reader in = whole_.over({first_value, bytes.data() + bytes.size()}); !in.done();) {
      if (const Tag tag = in.tag(); tag.number == 2) {
        read_value(in, entry.fields[1], value);
      } else {
        in.skip(tag);
      }
    }
  }

  Reader whole_;
  int max_nesting_;
  Syntax syntax_;
  int depth_ = 0;
};

template <class Message>
Message decode(std::string_view bytes, const Limits& limits = {}, Syntax syntax = Syntax::proto3) {
  Message message;
  Decoder(bytes, limits, syntax).read_message(bytes, schema_of<Message>(), &message);
  return message;
}

}  // namespace weft::detail::proto
