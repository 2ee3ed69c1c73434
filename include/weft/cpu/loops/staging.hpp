#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include <weft/core/dims.hpp>
#include <weft/cpu/gemm/matrix.hpp>
#include <weft/cpu/simd/simd.hpp>

// Moves a small matrix between any strides and a dense buffer.
namespace weft::detail::inline WEFT_ISA {

/// Where a matrix lies. Steps are in bytes.
struct Plane {
  std::byte* data;
  Index row_step;
  Index column_step;

  Plane at(Index row, Index column) const {
    return {data + row * row_step + column * column_step, row_step, column_step};
  }
  Plane transposed() const { return {data, column_step, row_step}; }
};

/// A gather may write this far past the end of its buffer.
inline constexpr Index buffer_slack = 64;

template <class Visit>
void visit_element_size(Index size, Visit visit) {
  switch (size) {
    case 1: return visit(std::uint8_t{});
    case 2: return visit(std::uint16_t{});
    case 4: return visit(std::uint32_t{});
    default: return visit(std::uint64_t{});
  }
}

template <class Bits>
void copy_elements(const Plane& to, const Plane& from, Index rows, Index columns) {
  for (Index row = 0; row < rows; ++row) {
    std::byte* target = to.data + row * to.row_step;
    const std::byte* source = from.data + row * from.row_step;
    const Index target_step = to.column_step;
    const Index source_step = from.column_step;
#pragma GCC unroll 4
    for (Index column = 0; column < columns; ++column, target += target_step, source += source_step) {
      std::memcpy(target, source, sizeof(Bits));
    }
  }
}

// Whole registers are stored, each row overwriting what the one before left past its end.
template <class Bits>
void spread_column(std::byte* buffer, const Plane& from, Index rows, Index row_bytes) {
  const Plane source = from;
  constexpr Index width = sizeof(simd::Batch<Bits>);
  const auto spread = [&](auto registers) WEFT_INLINE_LAMBDA {
    for (Index row = 0; row < rows; ++row, buffer += row_bytes) {
      Bits bits;
      std::memcpy(&bits, source.data + row * source.row_step, sizeof(Bits));
      const simd::Batch<Bits> repeated(bits);
      for (Index at = 0; at < registers * width; at += width) std::memcpy(buffer + at, &repeated, width);
    }
  };
  // A constant count spares short rows a loop each.
  const Index registers = ceil_div(row_bytes, width);
  if (registers == 1) return spread(std::integral_constant<Index, 1>{});
  if (registers == 2) return spread(std::integral_constant<Index, 2>{});
  if (registers == 3) return spread(std::integral_constant<Index, 3>{});
  spread(registers);
}

/// For rows of more than a register. The last element goes by itself, since the gap after it may not exist.
template <int Stride, class Bits>
void gather_by_shuffles(std::byte* buffer, const Plane& from, Index rows, Index columns) {
  constexpr Index width = simd::Batch<Bits>::size;
  auto* target = reinterpret_cast<Bits*>(buffer);
  for (Index row = 0, last = columns - 1; row < rows; ++row, target += columns) {
    const auto* source = reinterpret_cast<const Bits*>(from.at(row, 0).data);
    for (Index column = 0; column < last; column += width) {
      const Index at = lesser(column, last - width);
      simd::load_strided<Stride>(source + Stride * at).store_unaligned(target + at);
    }
    std::memcpy(target + last, source + Stride * last, sizeof(Bits));
  }
}

/// Takes a reversed row, or one part of complex numbers, points or pixels. Declines any other.
template <class Bits>
bool gather_close_elements(std::byte* buffer, const Plane& from, Index rows, Index columns) {
  if (columns <= Index{simd::Batch<Bits>::size}) return false;
  switch (from.column_step / Index{sizeof(Bits)}) {
    case -1: gather_by_shuffles<-1, Bits>(buffer, from, rows, columns); return true;
    case 2: gather_by_shuffles<2, Bits>(buffer, from, rows, columns); return true;
    case 3: gather_by_shuffles<3, Bits>(buffer, from, rows, columns); return true;
    case 4: gather_by_shuffles<4, Bits>(buffer, from, rows, columns); return true;
    default: return false;
  }
}

/// Transposes in registers, if the target's rows and the source's columns are dense and long enough. Only
/// bits move, so `T` stands for any type of its size.
template <class T>
bool transpose_plane(const Plane& to, const Plane& from, Index rows, Index columns) {
  constexpr Index size = sizeof(T);
  if (to.column_step != size || from.row_step != size || rows < simd::quad<T> || columns < width_of<T>)
    return false;
  copy_columns_to_rows<T>({reinterpret_cast<T*>(to.data), to.row_step / size},
                          {reinterpret_cast<T*>(from.data), 1, from.column_step / size}, rows, columns);
  return true;
}

/// For rows of one to two pieces, which may overlap.
template <Index Piece>
void copy_short_rows(Plane to, Plane from, Index rows, Index bytes) {
  for (; rows > 0; --rows, to.data += to.row_step, from.data += from.row_step) {
    std::memcpy(to.data, from.data, Piece);
    std::memcpy(to.data + bytes - Piece, from.data + bytes - Piece, Piece);
  }
}

/// For dense rows of at least 8 bytes.
inline void copy_rows(const Plane& to, const Plane& from, Index rows, Index bytes) {
  if (bytes <= 16) return copy_short_rows<8>(to, from, rows, bytes);
  if (bytes <= 32) return copy_short_rows<16>(to, from, rows, bytes);
  if (bytes <= 64) return copy_short_rows<32>(to, from, rows, bytes);
  if (bytes <= 128) return copy_short_rows<64>(to, from, rows, bytes);
  for (Index row = 0; row < rows; ++row)
    std::memcpy(to.at(row, 0).data, from.at(row, 0).data, static_cast<std::size_t>(bytes));
}

inline void copy_plane(const Plane& to, const Plane& from, Index rows, Index columns, Index size) {
  if (to.column_step == size && from.column_step == size && columns * size >= 8)
    return copy_rows(to, from, rows, columns * size);
  if (size >= 4) {
    const auto transpose = size == 4 ? transpose_plane<float> : transpose_plane<double>;
    if (transpose(to, from, rows, columns) || transpose(to.transposed(), from.transposed(), columns, rows))
      return;
  }
  visit_element_size(size, [&]<class Bits>(Bits) {
    if (rows <= columns) return copy_elements<Bits>(to, from, rows, columns);
    copy_elements<Bits>(to.transposed(), from.transposed(), columns, rows);
  });
}

/// Makes a buffer `count` copies of its first `bytes`.
inline void repeat_start(std::byte* buffer, Index bytes, Index count) {
  for (Index done = 1; done < count; done *= 2)
    std::memcpy(buffer + done * bytes, buffer, static_cast<std::size_t>(lesser(done, count - done) * bytes));
}

inline void gather_into_buffer(std::byte* buffer, const Plane& from, Index rows, Index columns, Index size) {
  if (size == 4 && gather_close_elements<std::uint32_t>(buffer, from, rows, columns)) return;
  if (size == 8 && gather_close_elements<std::uint64_t>(buffer, from, rows, columns)) return;
  const Index row_bytes = columns * size;
  if (from.column_step == 0) {
    visit_element_size(size, [&]<class Bits>(Bits) { spread_column<Bits>(buffer, from, rows, row_bytes); });
  } else if (from.row_step == 0) {
    copy_plane({buffer, row_bytes, size}, from, 1, columns, size);
    repeat_start(buffer, row_bytes, rows);
  } else {
    copy_plane({buffer, row_bytes, size}, from, rows, columns, size);
  }
}

}  // namespace weft::detail::inline WEFT_ISA
