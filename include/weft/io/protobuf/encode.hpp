#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>

#include <weft/core/error.hpp>
#include <weft/io/protobuf/schema.hpp>
#include <weft/io/protobuf/wire.hpp>

namespace weft::detail::proto {

inline constexpr std::size_t max_message_bytes = (std::size_t{1} << 31) - 1;

/// Writes structs in the binary encoding: fields in order of number, map entries in order of key.
/// It works from the end backwards, so that a message's length is known when its turn comes.
class Encoder {
 public:
  std::string_view bytes() const { return {next_, size()}; }

  /// Spares the copies of growing, for a message of about this size.
  void reserve(std::size_t count) { grow(count); }

  void write_message(const Schema& schema, const void* message) {
    const auto* base = static_cast<const char*>(message);
    const UnknownFields& unknown = unknown_fields(schema, message);
    if (unknown.bytes) write_bytes(*unknown.bytes);
    const Field* first = schema.fields.data();
    for (const Field* field = first + schema.fields.size(); field != first;) {
      --field;
      if (unknown.written_defaults != 0 && (unknown.written_defaults >> (field - first) & 1) != 0) {
        write_value(*field, base + field->offset);
      } else if (field->offset != no_member) {
        write_member(*field, base + field->offset);
      }
    }
  }

 private:
  static const UnknownFields& unknown_fields(const Schema& schema, const void* message) {
    return *reinterpret_cast<const UnknownFields*>(static_cast<const char*>(message) + schema.unknown_offset);
  }

  template <class T>
  static std::uint64_t load(const void* value) {
    T number;
    std::memcpy(&number, value, sizeof(T));
    return static_cast<std::uint64_t>(number);
  }

  static std::uint64_t load_number(Kind kind, const void* value) {
    switch (kind) {
      case Kind::boolean: return load<std::uint8_t>(value) != 0 ? 1 : 0;
      case Kind::int32:
      case Kind::enumeration: return load<std::int32_t>(value);
      case Kind::uint32:
      case Kind::float32: return load<std::uint32_t>(value);
      default: return load<std::uint64_t>(value);
    }
  }

  std::size_t size() const { return static_cast<std::size_t>(end_ - next_); }

  /// Makes room for `count` bytes in front of those written so far.
  char* claim(std::size_t count) {
    if (count > static_cast<std::size_t>(next_ - buffer_.get())) grow(count);
    return next_ -= count;
  }

  [[gnu::noinline]] void grow(std::size_t count) {
    const std::size_t used = size();
    if (count > max_message_bytes - used) {
      fail<ValueError>(
          "the message is larger than protobuf's limit of 2 GiB; keep the weights in another file");
    }
    const std::size_t capacity = (std::min)(2 * (used + count) + 256, max_message_bytes);
    std::unique_ptr<char[]> larger(new char[capacity]);
    end_ = larger.get() + capacity;
    if (used > 0) std::memcpy(end_ - used, next_, used);
    next_ = end_ - used;
    buffer_ = std::move(larger);
  }

  void write_bytes(std::string_view bytes) {
    if (!bytes.empty()) std::memcpy(claim(bytes.size()), bytes.data(), bytes.size());
  }

  [[gnu::always_inline]] void write_varint(std::uint64_t value) {
    if (value < 0x80) [[likely]] {
      *claim(1) = static_cast<char>(value);
    } else {
      write_long_varint(value);
    }
  }

  void write_long_varint(std::uint64_t value) {
    char* out = claim(static_cast<std::size_t>(std::bit_width(value) + 6) / 7);
    for (; value >= 0x80; value >>= 7) *out++ = static_cast<char>(value | 0x80);
    *out = static_cast<char>(value);
  }

  void write_number(Kind kind, const void* value) {
    const Wire wire = wire_of(kind);
    if (wire == Wire::varint) {
      write_varint(load_number(kind, value));
    } else {
      write_bytes({static_cast<const char*>(value), wire == Wire::fixed32 ? 4U : 8U});
    }
  }

  /// Puts a tag and a length before all that was written since `size()` was `mark`.
  void delimit(const Field& field, std::size_t mark) {
    write_varint(size() - mark);
    write_varint(Tag{field.number, Wire::delimited}.encoded());
  }

  void write_value(const Field& field, const void* value) {
    const std::size_t mark = size();
    if (field.kind == Kind::message) {
      write_message(field.schema(), value);
      delimit(field, mark);
    } else if (field.kind == Kind::bytes) {
      write_bytes(*static_cast<const std::string*>(value));
      delimit(field, mark);
    } else {
      write_number(field.kind, value);
      write_varint(Tag{field.number, field.wire}.encoded());
    }
  }

  void write_unless_default(const Field& field, const void* value) {
    if (field.kind == Kind::message) {
      const std::size_t mark = size();
      write_message(field.schema(), value);
      if (size() > mark || unknown_fields(field.schema(), value).message_was_read) delimit(field, mark);
    } else if (field.kind == Kind::bytes ? !static_cast<const std::string*>(value)->empty()
                                         : load_number(field.kind, value) != 0) {
      write_value(field, value);
    }
  }

  void write_list(const Field& field, Elements elements) {
    const auto* first = static_cast<const char*>(elements.first);
    const std::size_t step = field.access->element_size;
    const std::size_t mark = size();
    const Wire wire = field.wire;
    if (wire == Wire::delimited) {
      for (std::size_t i = elements.count; i-- > 0;) write_value(field, first + i * step);
      return;
    }
    if (wire == Wire::varint) {
      for (std::size_t i = elements.count; i-- > 0;) write_number(field.kind, first + i * step);
    } else {
      write_bytes({first, elements.count * step});
    }
    delimit(field, mark);
  }

  void write_map(const Field& field, const void* map) {
    struct Context {
      Encoder& encoder;
      const Field& field;
    } context{*this, field};
    field.access->visit_backwards(map, &context, [](void* erased, const void* key, const void* value) {
      const auto& [encoder, entry] = *static_cast<Context*>(erased);
      const std::size_t mark = encoder.size();
      encoder.write_value(entry.schema().fields[1], value);
      encoder.write_value(entry.schema().fields[0], key);
      encoder.delimit(entry, mark);
    });
  }

  void write_member(const Field& field, const void* member) {
    if (field.label == Label::plain) {
      write_unless_default(field, member);
    } else if (field.label == Label::map) {
      write_map(field, member);
    } else if (const Elements elements = field.access->elements(member); elements.count > 0) {
      if (field.label == Label::repeated) {
        write_list(field, elements);
      } else {
        write_value(field, elements.first);
      }
    }
  }

  std::unique_ptr<char[]> buffer_;
  char* next_ = nullptr;
  char* end_ = nullptr;
};

template <class Message>
std::string encode(const Message& message) {
  Encoder encoder;
  encoder.write_message(schema_of<Message, Use::encoding>(), &message);
  return std::string(encoder.bytes());
}

}  // namespace weft::detail::proto
