#pragma once

#include <weft/cpu/linalg/lanes.hpp>

// Runs a *method* on every matrix of a batch. The sizes alone choose the way, so a matrix gets the same bits
// wherever it stands, and on any number of threads. A method has:
//   `result_size(sizes)`: the elements of one matrix's result;
//   `on_group(result, a, b, spare, sizes)`, for sizes up to `most_in_lanes`. The arrays are row-major groups
//     (see lanes.hpp) that it may overwrite, and `spare` has a register for each row;
//   `on_one(result, a, b, sizes)`, for larger ones. The operands are the caller's;
//   `most_unrolled`: square sizes from 2 up to this get straight-line code;
//   `takes_sides`: whether there is a `b`.
namespace weft::detail::inline WEFT_ISA::linalg {

template <class T>
struct Problems {
  MatrixBatch<T> a;
  MatrixBatch<T> b;
  T* results;
  Index count;

  Sizes sizes() const { return {a.rows, a.columns, b.columns}; }
};

/// Matrices [begin, end), of any small size and layout.
template <class Method, class T>
WEFT_NOINLINE void run_groups(const Problems<T>& problems, Index begin, Index end, Batch<T>* registers) {
  const Sizes sizes = problems.sizes();
  const Index length = Method::result_size(sizes);
  Batch<T>* const b = registers + sizes.rows * sizes.columns;
  Batch<T>* const result = b + sizes.rows * sizes.sides;
  for (Index first = begin; first < end; first += width_of<T>) {
    const Index count = lesser(width_of<T>, end - first);
    load_group(registers, problems.a, first, count);
    if constexpr (Method::takes_sides) load_group(b, problems.b, first, count);
    Method::on_group(result, registers, b, result + length, sizes);
    store_group(problems.results + first * length, result, length, count);
  }
}

/// The same for square matrices of one size, with at most one right-hand side. They stay in registers.
template <class Method, int Size, class T>
WEFT_NOINLINE void run_unrolled(const Problems<T>& problems, Index begin, Index end) {
  constexpr Sizes sizes{Size, Size, Method::takes_sides ? 1 : 0};
  constexpr int area = Size * Size;
  constexpr int length = Method::result_size(sizes);
  const bool is_transposed = !problems.a.is_row_major();
  const bool is_dense_a =
      problems.a.is_even && problems.a.step == area && (!is_transposed || problems.a.is_column_major());
  const bool is_dense_b = problems.b.is_even && problems.b.step == Size && problems.b.is_row_major();
  const bool is_single = problems.count == 1;
  Batch<T> staged[std::size_t{area}];
  const auto move = [](Batch<T>* to, const Batch<T>* from, int count) WEFT_INLINE_LAMBDA {
#pragma GCC unroll 16
    for (int i = 0; i < count; ++i) to[i] = from[i];
  };
  for (Index first = begin; first < end; first += width_of<T>) {
    const Index count = lesser(width_of<T>, end - first);
    const bool is_whole = count == width_of<T>;
    Batch<T> a[std::size_t{area}];
    Batch<T> b[std::size_t{Size}];
    Batch<T> result[std::size_t{length}];
    if (is_whole && is_dense_a) {
      simd::load_items<area>(a, problems.a.first.data + first * area);
      if (is_transposed) {
#pragma GCC unroll 16
        for (int at = 0; at < area; ++at) {
          if (at / Size < at % Size) std::swap(a[at], a[at % Size * Size + at / Size]);
        }
      }
    } else if (is_single) {
#pragma GCC unroll 16
      for (int at = 0; at < area; ++at) a[at] = Batch<T>(problems.a.first(at / Size, at % Size));
    } else {
      load_group(staged, problems.a, first, count);
      move(a, staged, area);
    }
    if (Method::takes_sides && is_whole && is_dense_b) {
      simd::load_items<Size>(b, problems.b.first.data + first * Size);
    } else if (Method::takes_sides && is_single) {
#pragma GCC unroll 4
      for (int i = 0; i < Size; ++i) b[i] = Batch<T>(problems.b.first(i, 0));
    } else if (Method::takes_sides) {
      load_group(staged, problems.b, first, count);
      move(b, staged, Size);
    }
    Method::on_group(result, a, b, staged, sizes);
    if (is_single) {
#pragma GCC unroll 16
      for (int at = 0; at < length; ++at) problems.results[at] = first_lane(result[at]);
    } else if (!is_whole) {
      move(staged, result, length);
      store_group(problems.results + first * length, staged, length, count);
    } else if constexpr (length == 1) {
      result[0].store_unaligned(problems.results + first);
    } else {
      simd::store_items<length>(problems.results + first * length, result);
    }
  }
}

template <class Method, int Size = Method::most_unrolled, class T>
WEFT_INLINE void run_small(const Problems<T>& problems, Index begin, Index end) {
  const Sizes sizes = problems.sizes();
  if constexpr (Size >= 2) {
    if (sizes.rows == Size && sizes.columns == Size && sizes.sides <= 1)
      return run_unrolled<Method, Size>(problems, begin, end);
    run_small<Method, Size - 1>(problems, begin, end);
  } else {
    constexpr Index on_stack = 208;  // enough for any 8x8 problem
    const Index needed = sizes.rows * (sizes.columns + sizes.sides + 1) + Method::result_size(sizes);
    if (needed <= on_stack) {
      Batch<T> registers[on_stack];
      return run_groups<Method>(problems, begin, end, registers);
    }
    const Scratch scratch;
    run_groups<Method>(problems, begin, end, take_elements<Batch<T>>(scratch, needed));
  }
}

template <class Method, class T>
WEFT_INLINE void run_batch(const Problems<T>& problems) {
  const Sizes sizes = problems.sizes();
  const Index length = Method::result_size(sizes);
  if (problems.count == 0 || length == 0) return;
  const bool is_small = greater(sizes.most(), sizes.sides) <= Method::most_in_lanes;
  const Index together = is_small ? width_of<T> : 1;
  const Index work = together * sizes.rows * (sizes.columns + sizes.sides) * sizes.least();
  const Index pieces = is_small ? ceil_div(problems.count, width_of<T>) : problems.count;
  parallel_for(pieces, work, [&](Index begin, Index end) {
    if (is_small)
      return run_small<Method>(problems, begin * together, lesser(end * together, problems.count));
    for (Index i = begin; i < end; ++i)
      Method::on_one(problems.results + i * length, problems.a[i], problems.b[i], sizes);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::linalg
