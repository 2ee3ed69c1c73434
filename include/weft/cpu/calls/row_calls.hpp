#pragma once

#include <array>
#include <cstring>

#include <weft/cpu/calls/call_list.hpp>
#include <weft/cpu/loops/staging.hpp>

// What the calls of all small nests share: the nest's rows, and moving a row's elements.
namespace weft::detail::inline WEFT_ISA {

/// Elements of `size` bytes, which lie `step` bytes apart.
struct PlacedRow {
  Place place;
  Index size = 0;
  Index step = 0;
};

/// A nest as rows of its innermost loop, each of which gets calls of its own.
struct NestRows {
  static constexpr Index most_elements = 512;

  const Nest& nest;
  Index columns = nest.extent.back();
  Index count = nest.elements() / columns;

  /// Whether the loops of a sweep would cost more than they save.
  WEFT_SHARED bool are_few() const {
    constexpr Index most_rows = 8, most_strided_elements = 64;
    bool is_strided = false;
    for (const Stream& stream : nest.streams) {
      const Index step = stream.stride[nest.rank() - 1];
      is_strided = is_strided || (step != 0 && step != stream.element_size);
    }
    return count <= most_rows && nest.elements() <= (is_strided ? most_strided_elements : most_elements);
  }

  /// One row of the stream that starts at `first`.
  WEFT_SHARED PlacedRow of(int stream, const Place& first, Index row) const {
    const Stream& walked = nest.streams[stream];
    return {first.after(nest.offset_of(stream, row)), walked.element_size, walked.stride[nest.rank() - 1]};
  }
};

/// Fills a pack with one element.
template <class Bits>
void spread_element(const BoundCall& call) {
  Bits element;
  std::memcpy(&element, call.operands[0], sizeof(Bits));
  store_pack(call.result, simd::splat(element), Full{});
}

/// `steps` are the source's and the target's.
template <class Bits>
void copy_each_element(const BoundCall& call) {
  const BoundCall copy = call;
  for (Index i = 0; i < copy.count; ++i)
    std::memmove(copy.result + i * copy.steps[1], copy.operands[0] + i * copy.steps[0], sizeof(Bits));
}

inline void copy_dense_row(const BoundCall& call) {
  std::memmove(call.result, call.operands[0], static_cast<std::size_t>(call.count * call.steps[0]));
}

WEFT_SHARED inline void add_row_copy(CallList& calls, const PlacedRow& to, const PlacedRow& from,
                                     Index count) {
  BoundCall call{copy_dense_row, count, {from.step, to.step}};
  if (count == 1 || from.step != from.size || to.step != to.size)
    visit_element_size(to.size, [&]<class Bits>(Bits) { call.function = copy_each_element<Bits>; });
  calls.add(call, to.place, std::array{from.place});
}

/// Gives a pack of copies of the row's first element.
WEFT_SHARED inline PlacedRow add_spread(CallList& calls, const PlacedRow& from) {
  const PlacedRow pack{calls.take_value(simd::lanes * from.size), from.size, 0};
  visit_element_size(from.size, [&]<class Bits>(Bits) {
    calls.add({spread_element<Bits>}, pack.place, std::array{from.place});
  });
  return pack;
}

/// For a nest from `copy_nest`.
WEFT_SHARED inline void add_copy(CallList& calls, const NestRows& rows, const Place& to, const Place& from) {
  for (Index row = 0; row < rows.count; ++row)
    add_row_copy(calls, rows.of(1, to, row), rows.of(0, from, row), rows.columns);
}

}  // namespace weft::detail::inline WEFT_ISA
