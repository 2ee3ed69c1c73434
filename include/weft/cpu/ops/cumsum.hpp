#pragma once

#include <algorithm>
#include <type_traits>

#include <weft/cpu/gemm/matrix.hpp>
#include <weft/cpu/ops/array_kernel.hpp>
#include <weft/ops/reduce/cumsum.hpp>

// Running totals.
namespace weft::detail::inline WEFT_ISA {

/// Elements are added one after another, so the bits are NumPy's. Neighbouring lines share the work: as the
/// lanes of a register, or as independent scalar chains for integers along the last axis and for a few rows.
template <bool Flipped>
struct ArrayKernel<Cumsum<Flipped>> {
  template <class T>
  static void run(const Scanning& scan, Operands in, const Strided& result) {
    const Contiguous dense(in[0]);
    const AroundAxis size(result.shape, Axes{scan.axis}.only(Cumsum<Flipped>::name, result.shape.size()));
    const bool backwards = scan.reverse != Flipped;
    const Index step = backwards ? -size.inner : size.inner;
    const Index start = backwards ? (size.length - 1) * size.inner : 0;
    const T* from = dense.as<T>() + start;
    T* to = result.as<T>() + start;
    const Index block = size.length * size.inner;
    parallel_for(size.outer, 4 * block, [&](Index outer, Index end) {
      if constexpr (std::is_floating_point_v<T>) {
        constexpr Index rows = width_of<T>;
        const auto scan_all = backwards ? scan_in_lanes<-1, T> : scan_in_lanes<1, T>;
        for (; size.inner == 1 && size.length >= simd::quad<T> && outer + rows <= end; outer += rows)
          scan_all(to + outer * block, from + outer * block, size.length, scan.exclusive);
      }
      for (; size.inner == 1 && outer + chains <= end; outer += chains) {
        scan_rows<chains>(to + outer * block, from + outer * block, size.length, step, scan.exclusive);
      }
      for (; outer < end; ++outer) {
        size.inner == 1
            ? scan_rows<1>(to + outer * block, from + outer * block, size.length, step, scan.exclusive)
            : scan_columns(to + outer * block, from + outer * block, size, step, scan.exclusive);
      }
    });
  }

 private:
  static constexpr int chains = 4;

  template <int Rows, class T>
  static void scan_rows(T* to, const T* from, Index length, Index step, bool exclusive) {
    using Wrapping = typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>,
                                                 std::type_identity<T>>::type;
    Wrapping totals[Rows]{};
    for (int row = 0; exclusive && row < Rows; ++row) to[row * length] = 0;
    if (exclusive) to += step;
    for (Index left = length - (exclusive ? 1 : 0); left > 0; --left, to += step, from += step) {
#pragma GCC unroll 4
      for (int row = 0; row < Rows; ++row)
        to[row * length] = static_cast<T>(totals[row] += static_cast<Wrapping>(from[row * length]));
    }
  }

  /// Gives each of a register's count of rows a lane.
  template <int Step, class T>
  static void scan_in_lanes(T* to, const T* from, Index length, bool exclusive) {
    constexpr int quad = simd::quad<T>;
    constexpr Index rows = width_of<T>;
    simd::Batch<T> totals(T{0});
    const auto scan_quad = [&](Index done, int count) WEFT_INLINE_LAMBDA {
      Index at = Step > 0 ? done : 1 - quad - done, step = length;
      asm("" : "+r"(at), "+r"(step));  // or GCC keeps a pointer for each row, and spills them
      simd::Batch<T> columns[quad];
      simd::load_columns(columns, from + at, step);
#pragma GCC unroll 4
      for (int i = 0; i < quad; ++i) {
        auto& column = columns[Step > 0 ? i : quad - 1 - i];
        const auto before = totals, after = simd::add(totals, column);
        column.data = exclusive ? before.data : after.data;
        if (i < count) totals = after;
      }
      simd::store_columns(to + at, step, columns);
      // The processor does not foresee the next rows from so many short streams.
#pragma GCC unroll 4
      for (Index ahead = 0; ahead < rows * quad; ahead += cache_line / Index{sizeof(T)}) {
        prefetch(from, (length + done) * rows + ahead);
        prefetch(to, (length + done) * rows + ahead);
      }
    };
    // The second quad overlaps the first if the length is not a multiple.
    Index done = length % quad;
    if (done > 0) scan_quad(0, static_cast<int>(done));
    for (; done < length; done += quad) scan_quad(done, quad);
  }

  template <class T>
  static void scan_columns(T* to, const T* from, const AroundAxis& size, Index step, bool exclusive) {
    exclusive ? std::fill_n(to, size.inner, T{}) : std::copy_n(from, size.inner, to);
    for (Index row = 1; row < size.length; ++row) {
      const T* added = from + (exclusive ? row - 1 : row) * step;
      for (Index column = 0; column < size.inner; column += simd::lanes) {
        const int count = static_cast<int>(lesser(simd::lanes, size.inner - column));
        const auto before = simd::load_first(to + (row - 1) * step + column, count);
        simd::store_first(
            to + row * step + column,
            ReducerOf<Adding, T>::combine_packs(before, simd::load_first(added + column, count)), count);
      }
    }
  }
};

}  // namespace weft::detail::inline WEFT_ISA
