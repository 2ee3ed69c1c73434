#pragma once

#include <algorithm>
#include <cstdint>

#include <weft/core/dims.hpp>
#include <weft/core/dtype.hpp>
#include <weft/core/limits.hpp>

namespace weft::detail {

/// The limits of a run that is fed so many elements.
inline Limits grown_for_feeds(Limits limits, std::uint64_t elements) {
  constexpr std::uint64_t bytes_per_element = 256;
  constexpr std::uint64_t most_elements = std::uint64_t{1} << 40;  // a feed may be a broadcast view
  if (limits.max_total_bytes == Limits{}.max_total_bytes) {
    limits.max_total_bytes =
        (std::max)(limits.max_total_bytes, (std::min)(elements, most_elements) * bytes_per_element);
  }
  return limits;
}

/// What one import, or the preparation of one run, has used of its Limits. It is asked before the work is
/// done.
class Budget {
 public:
  const Limits limits;

  explicit Budget(const Limits& given) : limits(given) {}

  /// A node with very many inputs counts as several.
  void count_nodes(std::uint64_t count, std::uint64_t inputs_of_each = 0) {
    nodes_ += count * (1 + inputs_of_each / 8);
    if (nodes_ > limits.max_nodes)
      fail<ValueError>("the graph grows to more than ", limits.max_nodes, " nodes (Limits::max_nodes)");
  }

  /// For a tensor that may never be stored.
  void expect_fits(DType dtype, const Shape& shape) const {
    expect_within(limits.max_total_bytes, "max_total_bytes", dtype, shape);
  }

  /// For memory that is given back before any more is taken.
  void expect_room(std::uint64_t bytes) const {
    if (bytes > limits.max_total_bytes - bytes_) {
      fail<ValueError>("the graph needs ", bytes_ + bytes, " bytes, more than the ", limits.max_total_bytes,
                       " allowed (Limits::max_total_bytes)");
    }
  }

  void take(std::uint64_t bytes) {
    expect_room(bytes);
    bytes_ += bytes;
  }

  void take(DType dtype, const Shape& shape) {
    expect_fits(dtype, shape);
    take(static_cast<std::uint64_t>((std::max)(element_count(shape), Index{0})) * size_of(dtype));
  }

  /// For a tensor whose elements the file does not spell out.
  void expect_declarable(DType dtype, const Shape& shape) const {
    expect_within(limits.max_tensor_bytes, "max_tensor_bytes", dtype, shape);
  }

  void take_declared(DType dtype, const Shape& shape) {
    expect_declarable(dtype, shape);
    take(dtype, shape);
  }

 private:
  /// An empty or unknown axis counts as 1, since loops and index arithmetic still go over the others.
  static void expect_within(std::uint64_t most, const char* limit, DType dtype, const Shape& shape) {
    std::uint64_t room = most / size_of(dtype);
    for (const Index extent : shape) room /= static_cast<std::uint64_t>((std::max)(extent, Index{1}));
    if (room == 0)
      fail<ValueError>(dtype, " of shape ", shape, " is larger than the ", most,
                       " bytes allowed (Limits::", limit, ')');
  }

  std::uint64_t nodes_ = 0;
  std::uint64_t bytes_ = 0;
};

}  // namespace weft::detail
