#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include <weft/core/error.hpp>
#include <weft/io/protobuf/schema.hpp>

// Protobuf's binary encoding. A message is a run of fields, each a *tag* and a value. The tag holds the
// field's number and its *wire type*: a *varint* (seven bits in each byte, lowest first, with the top bit set
// in all but the last), 4 or 8 bytes, or *delimited*, which is a length and that many bytes. So `08 96 01` is
// field 1 with the value 150.
namespace weft::detail::proto {

struct Tag {
  std::uint32_t number;
  Wire wire;

  constexpr std::uint64_t encoded() const {
    return std::uint64_t{number} << 3 | static_cast<std::uint64_t>(wire);
  }
};

inline void append_varint(std::string& out, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

/// A cursor over encoded fields. Errors give the offset from the start of the outermost message.
/// Its slow paths work on copies, so that a cursor's address never escapes and it can stay in registers.
class Reader {
 public:
  explicit Reader(std::string_view bytes)
      : origin_(bytes.data()), next_(origin_), end_(origin_ + bytes.size()) {}

  bool done() const { return next_ == end_; }
  const char* position() const { return next_; }
  std::size_t size() const { return static_cast<std::size_t>(end_ - next_); }
  std::string_view rest() const { return {next_, size()}; }

  /// A cursor over some bytes of the same outermost message.
  Reader over(std::string_view part) const {
    Reader other(part);
    other.origin_ = origin_;
    return other;
  }

  template <class... Parts>
  [[noreturn, gnu::always_inline]] void fail(const Parts&... parts) const {
    detail::fail<FileError>("offset ", next_ - origin_, ": ", parts...);
  }

  [[gnu::always_inline]] std::uint64_t varint() {
    if (next_ != end_ && static_cast<unsigned char>(*next_) < 0x80) [[likely]] {
      return static_cast<unsigned char>(*next_++);
    }
    Reader copy = *this;
    const std::uint64_t value = copy.long_varint();
    next_ = copy.next_;
    return value;
  }

  [[gnu::always_inline]] Tag tag() {
    const std::uint64_t value = varint();
    if (value < 8 || value >> 32 != 0 || (value & 7) > 5) fail("not a protobuf field: the data is corrupt");
    return {static_cast<std::uint32_t>(value >> 3), static_cast<Wire>(value & 7)};
  }

  /// Takes the next byte if it is this tag, whose number is below 16.
  [[gnu::always_inline]] bool accept(Tag wanted) {
    if (done() || static_cast<unsigned char>(*next_) != wanted.encoded()) return false;
    ++next_;
    return true;
  }

  /// The bits of a value that is not delimited.
  [[gnu::always_inline]] std::uint64_t number(Wire wire) {
    if (wire == Wire::varint) return varint();
    const std::string_view bytes = take(wire == Wire::fixed32 ? 4 : 8);
    std::uint64_t bits = 0;
    std::memcpy(&bits, bytes.data(), bytes.size());
    return bits;
  }

  [[gnu::always_inline]] Reader delimited() { return over(take(varint())); }

  /// Passes over the value that follows `first`.
  [[gnu::always_inline]] void skip(Tag first) {
    if (first.wire == Wire::delimited) {
      delimited();
    } else {
      Reader copy = *this;
      copy.skip_undelimited(first);
      next_ = copy.next_;
    }
  }

  [[noreturn, gnu::always_inline]] void fail_wire_type(const Schema& schema, const Field& field) const {
    fail("the field '", field.name, "' of ", schema.name,
         " has the wrong wire type: the data is corrupt or of another format");
  }

 private:
  [[gnu::always_inline]] std::string_view take(std::uint64_t count) {
    if (count > size())
      fail("a field of ", +count, " bytes has only ", size(), " left: the data is cut short or corrupt");
    next_ += count;
    return {next_ - count, static_cast<std::size_t>(count)};
  }

  std::uint64_t long_varint() {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      if (done()) fail("a number is unfinished: the data is cut short or corrupt");
      const auto byte = static_cast<unsigned char>(*next_++);
      value |= std::uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return value;
    }
    fail("a number is longer than ten bytes: the data is corrupt");
  }

  /// A number, or a group with all the groups in it.
  void skip_undelimited(Tag current) {
    for (std::size_t open_groups = 0;; current = tag()) {
      if (current.wire == Wire::group_start) {
        ++open_groups;
      } else if (current.wire == Wire::group_end) {
        if (open_groups-- == 0) fail("a group ends that did not start: the data is corrupt");
      } else if (current.wire == Wire::delimited) {
        delimited();
      } else {
        number(current.wire);
      }
      if (open_groups == 0) return;
    }
  }

  const char* origin_;
  const char* next_;
  const char* end_;
};

/// Moves `message` into its first delimited field of that number, if it has one.
inline bool enter_field(Reader& message, std::uint32_t number) {
  for (Reader in = message; !in.done();) {
    const Tag tag = in.tag();
    if (tag.number == number && tag.wire == Wire::delimited) {
      message = in.delimited();
      return true;
    }
    in.skip(tag);
  }
  return false;
}

}  // namespace weft::detail::proto
