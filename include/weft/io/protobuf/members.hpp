#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include <weft/core/error.hpp>
#include <weft/io/strings.hpp>

// What the struct of a protobuf message is made of, besides standard types.
namespace weft::detail {

/// Used like `std::optional`, but holds its value on the heap: it is small, and `T` may be incomplete.
template <class T>
class Box {
 public:
  using value_type = T;

  Box() = default;
  Box(T value) : value_(new T(std::move(value))) {}  // NOLINT(google-explicit-constructor): as std::optional
  Box(const Box& other) : value_(other ? new T(*other) : nullptr) {}
  Box(Box&& other) noexcept : value_(std::exchange(other.value_, nullptr)) {}
  ~Box() { reset(); }

  Box& operator=(Box other) noexcept {
    std::swap(value_, other.value_);
    return *this;
  }

  explicit operator bool() const { return value_ != nullptr; }
  bool has_value() const { return value_ != nullptr; }
  T& operator*() { return *value_; }
  const T& operator*() const { return *value_; }
  T* operator->() { return value_; }
  const T* operator->() const { return value_; }

  const T& value() const {
    if (value_ == nullptr) fail<ValueError>("the field is not set");
    return *value_;
  }

  T& emplace() {
    reset();
    value_ = new T;
    return *value_;
  }

  void reset() {
    if (value_ != nullptr) destroy(std::exchange(value_, nullptr));
  }

  bool operator==(const Box& other) const { return *this && other ? **this == *other : !*this && !other; }

 private:
  /// Out of line, or each message's destructor would hold those of all the messages in it.
  WEFT_NOINLINE static void destroy(T* value) { delete value; }

  T* value_ = nullptr;
};

/// What a message needs besides its members to be written back as it was read.
struct UnknownFields {
  Box<std::string> bytes{};            ///< the encoded fields that have no member
  bool message_was_read = false;       ///< to protobuf, an empty message is not an absent one
  std::uint32_t written_defaults = 0;  ///< in proto2 nor is a zero: a bit for each such row of the table

  bool operator==(const UnknownFields& other) const { return bytes == other.bytes; }
};

/// Defines an enum, and `enumerators_of`, which gives the text between its braces.
#define WEFT_PROTO_ENUM(Enum, ...)                \
  enum class Enum : std::int32_t { __VA_ARGS__ }; \
  constexpr std::string_view enumerators_of(Enum) { return #__VA_ARGS__; }

struct Enumerator {
  std::string_view name{};  ///< empty for none
  std::int32_t number = -1;
};

/// The enumerator with a given name or number in such a text. In "A, B, C = 10, D", B is 1 and D is 11.
template <class Key>
Enumerator find_enumerator(std::string_view list, Key Enumerator::* key, Key wanted) {
  for (Enumerator each; !list.empty();) {
    std::string_view entry = take_until(list, ", ");
    each.name = take_until(entry, " = ");
    each.number = parse_number<std::int32_t>(entry).value_or(each.number + 1);
    if (each.*key == wanted) return each;
  }
  return {};
}

}  // namespace weft::detail
