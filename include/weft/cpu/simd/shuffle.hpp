#pragma once

#include <cstddef>
#include <cstring>
#include <utility>

#include <weft/cpu/simd/batch.hpp>

// Moving elements between lanes: strided loads, and transposition. A *quad* is 128 bits of a register, four
// floats or two doubles. Shuffles within quads are cheap on every target, so a transposition loads each quad
// into its place, and shuffles only within them.
namespace weft::detail::inline WEFT_ISA::simd {

/// Elements that lie `Stride` apart, which is -1, 2, 3 or 4. It reads that many whole registers.
template <int Stride, class T>
WEFT_INLINE Batch<T> load_strided(const T* source) {
  constexpr int size = Batch<T>::size;
  const auto load = [&](int first)
                        WEFT_INLINE_LAMBDA { return as_vector<T>(Batch<T>::load_unaligned(source + first)); };
  return [&]<int... I>(std::integer_sequence<int, I...>) WEFT_INLINE_LAMBDA {
    if constexpr (Stride == -1) {
      return from_vector<T>(__builtin_shufflevector(load(1 - size), load(1 - size), (size - 1 - I)...));
    } else {
      const auto low = __builtin_shufflevector(load(0), load(size), (Stride * I % (2 * size))...);
      if constexpr (Stride == 2) return from_vector<T>(low);
      const auto high =
          __builtin_shufflevector(load(2 * size), load((Stride - 1) * size), (Stride * I % (2 * size))...);
      return from_vector<T>(__builtin_shufflevector(low, high, (Stride * I < 2 * size ? I : size + I)...));
    }
  }(std::make_integer_sequence<int, size>{});
}

/// Takes runs of `Length` lanes from `a` and `b` in turn: their even runs, or their odd ones.
template <int Length, int Odd, class T>
WEFT_INLINE Batch<T> alternate_runs(Batch<T> a, Batch<T> b) {
  return [&]<int... I>(std::integer_sequence<int, I...>) WEFT_INLINE_LAMBDA {
    return from_vector<T>(
        __builtin_shufflevector(as_vector<T>(a), as_vector<T>(b),
                                ((I & ~Length) + Odd * Length + I / Length % 2 * int{sizeof...(I)})...));
  }(std::make_integer_sequence<int, int{Batch<T>::size}>{});
}

/// Elements in a quad.
template <class T>
inline constexpr int quad = 16 / sizeof(T);

template <class Vector, std::size_t... I>
WEFT_INLINE auto join_vectors(Vector low, Vector high, std::index_sequence<I...> /*lanes*/) {
  return __builtin_shufflevector(low, high, I...);
}

/// `Count` quads, `step` apart, in one vector.
template <int Count, class T>
WEFT_INLINE auto load_quads(const T* source, std::ptrdiff_t step) {
  if constexpr (Count == 1) {
    using Quad [[gnu::vector_size(16)]] = T;
    Quad values;
    std::memcpy(&values, source, sizeof(values));
    return values;
#ifdef __AVX__
  } else if constexpr (Count == 2) {
    // GCC folds the load into the insertion only if it is written this way.
    using Pair [[gnu::vector_size(32)]] = T;
    const auto* low = reinterpret_cast<const float*>(source);
    return __builtin_bit_cast(Pair, _mm256_loadu2_m128(reinterpret_cast<const float*>(source + step), low));
#endif
  } else {
    return join_vectors(load_quads<Count / 2>(source, step),
                        load_quads<Count / 2>(source + Count / 2 * step, step),
                        std::make_index_sequence<std::size_t{Count} * quad<T>>{});
  }
}

/// Within each quad, takes `Run` elements from `a` and `b` in turn, out of the lower or the upper half.
template <int Run, int Half, class T, class Vector, std::size_t... I>
WEFT_INLINE Vector interleave(Vector a, Vector b, std::index_sequence<I...> /*lanes*/) {
  constexpr std::size_t size = quad<T>;
  return __builtin_shufflevector(
      a, b,
      (I / size * size + Half * size / 2 + I % size / (2 * Run) + I % Run + I / Run % 2 * sizeof...(I))...);
}

/// The reverse of `load_quads`, for a whole register.
template <class T>
WEFT_INLINE void store_quads(T* target, std::ptrdiff_t step, Batch<T> values) {
#if defined(__AVX__) && !WEFT_AVX512
  return _mm256_storeu2_m128(reinterpret_cast<float*>(target + step), reinterpret_cast<float*>(target),
                             reinterpret<float>(values));
#endif
  const auto all = as_vector<T>(values);
  const auto store = [&]<std::size_t Quad, std::size_t... I>(std::index_sequence<I...>) WEFT_INLINE_LAMBDA {
    const auto part = __builtin_shufflevector(all, all, (Quad * quad<T> + I)...);
    std::memcpy(target + std::ptrdiff_t{Quad} * step, &part, sizeof(part));
  };
  [&]<std::size_t... Quad>(std::index_sequence<Quad...>) WEFT_INLINE_LAMBDA {
    (store.template operator()<Quad>(std::make_index_sequence<quad<T>>{}), ...);
  }(std::make_index_sequence<Batch<T>::size / quad<T>>{});
}

/// Transposes each square that the registers' quads form.
template <class T>
WEFT_INLINE void transpose_quads(Batch<T> (&rows)[quad<T>]) {
  constexpr auto all = std::make_index_sequence<Batch<T>::size>{};
  const auto a = as_vector<T>(rows[0]), b = as_vector<T>(rows[1]);
  const auto ab_low = interleave<1, 0, T>(a, b, all), ab_high = interleave<1, 1, T>(a, b, all);
  if constexpr (quad<T> == 2) {
    rows[0] = from_vector<T>(ab_low);
    rows[1] = from_vector<T>(ab_high);
  } else {
    const auto c = as_vector<T>(rows[2]), d = as_vector<T>(rows[3]);
    const auto cd_low = interleave<1, 0, T>(c, d, all), cd_high = interleave<1, 1, T>(c, d, all);
    rows[0] = from_vector<T>(interleave<2, 0, T>(ab_low, cd_low, all));
    rows[1] = from_vector<T>(interleave<2, 1, T>(ab_low, cd_low, all));
    rows[2] = from_vector<T>(interleave<2, 0, T>(ab_high, cd_high, all));
    rows[3] = from_vector<T>(interleave<2, 1, T>(ab_high, cd_high, all));
  }
}

/// Reads a matrix of `Batch<T>::size` rows and `quad<T>` columns, into a register for each column.
template <class T>
WEFT_INLINE void load_columns(Batch<T> (&columns)[quad<T>], const T* source, std::ptrdiff_t step) {
#pragma GCC unroll 4
  for (int i = 0; i < quad<T>; ++i)
    columns[i] = from_vector<T>(load_quads<Batch<T>::size / quad<T>>(source + i * step, quad<T> * step));
  transpose_quads<T>(columns);
}

/// The reverse of `load_columns`. It overwrites `columns`.
template <class T>
WEFT_INLINE void store_columns(T* target, std::ptrdiff_t step, Batch<T> (&columns)[quad<T>]) {
  transpose_quads<T>(columns);
#pragma GCC unroll 4
  for (int i = 0; i < quad<T>; ++i) store_quads(target + i * step, quad<T> * step, columns[i]);
}

/// Transposes a matrix of `Batch<T>::size` rows and `quad<T>` columns.
template <class T>
WEFT_INLINE void transpose_block(T* target, std::ptrdiff_t target_step, const T* source,
                                 std::ptrdiff_t source_step) {
  Batch<T> columns[quad<T>];
  load_columns(columns, source, source_step);
#pragma GCC unroll 4
  for (int i = 0; i < quad<T>; ++i) columns[i].store_unaligned(target + i * target_step);
}

}  // namespace weft::detail::inline WEFT_ISA::simd
