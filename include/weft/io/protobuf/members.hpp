#pragma once

#include <string>
#include <utility>

#include <weft/core/error.hpp>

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
  ~Box() { delete value_; }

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

  void reset() { delete std::exchange(value_, nullptr); }

  bool operator==(const Box& other) const { return *this && other ? **this == *other : !*this && !other; }

 private:
  T* value_ = nullptr;
};

/// What a message needs besides its members to be written back as it was read.
struct UnknownFields {
  Box<std::string> bytes{};       ///< the encoded fields that have no member
  bool message_was_read = false;  ///< to protobuf, an empty message is not an absent one

  bool operator==(const UnknownFields& other) const { return bytes == other.bytes; }
};

}  // namespace weft::detail
