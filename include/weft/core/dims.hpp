#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <ostream>
#include <type_traits>

#include <weft/core/error.hpp>

namespace weft {

using Index = std::int64_t;

inline constexpr int max_rank = 8;

/// A rank or an extent that is not known yet.
inline constexpr int dynamic = -1;

namespace detail {

/// Any integer, so that one braced list may mix `int` and `std::size_t` without narrowing.
struct Integer {
  Index value;

  constexpr Integer(std::integral auto given)
      : value(static_cast<Index>(given)) {}  // NOLINT(*-explicit-constructor)
};

}  // namespace detail

/// One integer per axis, held inline: a shape, strides, a list of axes, a kernel size.
class Dims {
 public:
  constexpr Dims() = default;

  constexpr Dims(std::initializer_list<detail::Integer> values) {
    for (const detail::Integer item : values) push_back(item.value);
  }

  template <std::size_t N>
  constexpr explicit Dims(const detail::Integer (&values)[N]) : Dims(values, std::make_index_sequence<N>{}) {}

  template <std::integral T, std::size_t N>
  constexpr Dims(const std::array<T, N>& values)  // NOLINT(google-explicit-constructor)
      : Dims(values, std::make_index_sequence<N>{}) {}

  template <class Range>
    requires std::is_integral_v<typename Range::value_type>
  constexpr Dims(const Range& values) {  // NOLINT(google-explicit-constructor): any library's shape is a Dims
    for (const auto value : values) push_back(static_cast<Index>(value));
  }

  static constexpr Dims filled(int count, Index value) {
    Dims dims;
    for (int i = 0; i < count; ++i) dims.push_back(value);
    return dims;
  }

  constexpr int size() const { return size_; }
  constexpr bool empty() const { return size_ == 0; }
  constexpr Index& operator[](int axis) { return values_[axis]; }
  constexpr Index operator[](int axis) const { return values_[axis]; }
  constexpr Index back() const { return values_[size_ - 1]; }
  constexpr Index* begin() { return values_; }
  constexpr Index* end() { return values_ + size_; }
  constexpr const Index* begin() const { return values_; }
  constexpr const Index* end() const { return values_ + size_; }

  constexpr void push_back(Index value) {
    if (size_ == max_rank) detail::fail<ShapeError>("weft handles at most ", int{max_rank}, " axes");
    values_[size_++] = value;
  }

  constexpr void insert(int axis, Index value) {
    push_back(value);
    for (int i = size_ - 1; i > axis; --i) values_[i] = values_[i - 1];
    values_[axis] = value;
  }

  constexpr void erase(int axis) {
    for (int i = axis + 1; i < size_; ++i) values_[i - 1] = values_[i];
    --size_;
  }

  friend constexpr bool operator==(const Dims& a, const Dims& b) {
    if (a.size_ != b.size_) return false;
    for (int i = 0; i < a.size_; ++i) {
      if (a.values_[i] != b.values_[i]) return false;
    }
    return true;
  }

  /// Prints as Python prints a tuple: `()`, `(3,)`, `(2, 3)`.
  friend std::ostream& operator<<(std::ostream& stream, const Dims& dims) {
    stream << '(';
    for (int i = 0; i < dims.size_; ++i) stream << (i > 0 ? ", " : "") << dims[i];
    return stream << (dims.size_ == 1 ? ",)" : ")");
  }

 private:
  // With no loop, the optimiser keeps a short-lived Dims in registers.
  template <class Values, std::size_t... I>
  constexpr Dims([[maybe_unused]] const Values& values, std::index_sequence<I...> /*axes*/)
      : values_{detail::Integer(values[I]).value...}, size_(sizeof...(I)) {}

  Index values_[max_rank]{};
  int size_ = 0;
};

/// Extents, outermost first. In a Graph an extent may be `dynamic`.
using Shape = Dims;

namespace detail {

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
constexpr Index round_up(Index a, Index multiple) { return ceil_div(a, multiple) * multiple; }
constexpr Index lesser(Index a, Index b) { return a < b ? a : b; }
constexpr Index greater(Index a, Index b) { return a < b ? b : a; }

constexpr bool is_known(const Shape& shape) {
  for (const Index extent : shape) {
    if (extent < 0) return false;
  }
  return true;
}

/// The number of elements, or `dynamic` if an extent is. Refuses counts whose bytes could overflow.
constexpr Index element_count(const Shape& shape) {
  constexpr Index limit = std::numeric_limits<Index>::max() / 16;
  Index nonzero = 1;
  bool empty = false;
  for (const Index extent : shape) {
    if (extent < 0) return dynamic;
    if (extent == 0) {
      empty = true;
    } else if (__builtin_mul_overflow(nonzero, extent, &nonzero) || nonzero > limit) {
      fail<ShapeError>("shape ", shape, " has too many elements");
    }
  }
  return empty ? 0 : nonzero;
}

constexpr Dims row_major_strides(const Shape& shape) {
  Dims strides = shape;
  Index stride = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

constexpr bool is_row_major(const Shape& shape, const Dims& strides) {
  Index stride = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    if (shape[axis] != 1 && strides[axis] != stride) return false;
    stride *= shape[axis];
  }
  return true;
}

}  // namespace detail
}  // namespace weft
