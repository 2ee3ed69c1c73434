#pragma once

#include <weft/cpu/gemm/blocked.hpp>
#include <weft/cpu/gemm/thin.hpp>

// The matrix product C = A B, for A of rows x depth and B of depth x columns. This file picks a method and
// shares the work among threads: thin.hpp for tiny products and those of up to three rows or columns, and
// blocked.hpp for the rest. `done` is the Epilogue: the elementwise work that follows, run on rows as they
// are finished.
namespace weft::detail::inline WEFT_ISA {

/// Multiply-adds that count as one of `work_per_thread`'s simple operations.
inline constexpr Index products_per_operation = 4;

/// Runs `multiply` on a range of columns per thread.
template <class T>
void share_columns(const Product<T>& product, int threads, void (*multiply)(const Product<T>&)) {
  if (threads == 1) return multiply(product);
  parallel_ranges(threads, ceil_div(product.columns, patch_width<T>), [&](Index begin, Index end) {
    if (begin < end)
      multiply(product.column_range(begin * patch_width<T>, lesser(end * patch_width<T>, product.columns)));
  });
}

template <class T>
void multiply_large(const Product<T>& product, const Epilogue& done, Index first) {
  constexpr Index thin = 3;
  const auto& [rows, columns, depth, a, b, c, addend, a_rows, a_columns] = product;
  const bool plain = a_rows == nullptr;
  const bool dots = plain && a.column_step == 1 && b.row_step == 1 && depth >= 2 * width_of<T>;
  const Index work = greater(rows, thin + 1) * greater(columns, thin + 1) * depth / products_per_operation;
  const int threads = useful_threads(work, greater(rows / patch_height, columns / patch_width<T>));

  if (dots && rows <= thin) {
    share_columns(product, threads, multiply_by_dots<T>);
  } else if (dots && columns <= thin) {
    share_columns(product.transposed(), threads, multiply_by_dots<T>);
  } else if (plain && rows <= thin && b.column_step == 1 && columns >= 2 * patch_width<T>) {
    share_columns(product, threads, multiply_by_rows<T>);
  } else if (plain && columns == 1 && a.row_step == 1 && c.row_step == 1 &&
             (addend.data == nullptr || addend.row_step == 1)) {
    share_columns(product.transposed(), threads, multiply_by_rows<T>);
  } else if (threads > 1 && rows < columns && rows < 128 * threads) {
    // Threads that shared so few rows would each spend too long packing all of B.
    share_columns<T>(product, threads,
                     [](const Product<T>& part) { BlockedProduct<T>(part, 0, part.rows, {}, 0).run(); });
  } else {
    return parallel_ranges(threads, ceil_div(rows, patch_height), [&](Index begin, Index end) {
      if (begin < end)
        BlockedProduct<T>(product, begin * patch_height, lesser(end * patch_height, product.rows), done,
                          first)
            .run();
    });
  }
  if (done.function == nullptr) return;
  parallel_for(rows, columns, [&](Index begin, Index end) {
    done(first + begin * product.columns, first + end * product.columns);
  });
}

/// Computes a product, with the same bits on any number of threads, and calls `done` on whole rows of it,
/// numbering its elements from `first`.
template <class T>
WEFT_INLINE void gemm(const Product<T>& product, const Epilogue& done = {}, Index first = 0) {
  const Index count = product.rows * product.columns;
  if (count == 0) return;
  if (product.a_rows != nullptr || count * product.depth > tiny_product)
    return multiply_large(product, done, first);
  multiply_tiny(product);
  done(first, first + count);
}

/// The threads for a loop over `pieces` whose body can use threads itself. If there are too few pieces to
/// keep all busy, the loop gets one thread and leaves the others to its body.
inline int outer_threads(Index work, Index pieces) {
  const int threads = useful_threads(work, work);
  return threads <= pieces ? threads : 1;
}

}  // namespace weft::detail::inline WEFT_ISA
