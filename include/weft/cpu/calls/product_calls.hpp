#pragma once

#include <array>
#include <optional>

#include <weft/cpu/calls/call_list.hpp>
#include <weft/cpu/ops/products_impl.hpp>
#include <weft/cpu/schedule/program.hpp>
#include <weft/cpu/simd/fold_together.hpp>

// Small matrix products as calls, one for each row of the result. A call's operands are a vector, a matrix
// and perhaps a bias. Its `steps` are the depth, the vector's step, and the matrix's step that is not 1.
namespace weft::detail::inline WEFT_ISA {

template <class T>
class ProductCalls {
 public:
  /// Declines unless the task is a small product whose operands it can read in place.
  static bool add(CallList& calls, const Program& program, const Task& task) {
    std::optional<Product<T>> product = task.op->id == id_of<MatMul>           ? of_matmul(task)
                                        : task.op->id == id_of<FullyConnected> ? of_fully_connected(task)
                                                                               : std::nullopt;
    if (!product) return false;
    const auto place = [&](int use) { return Place{program.origin_of(task.uses[use])}; };
    const bool has_bias = task.uses.size() > 3;
    std::array operands{place(0), place(1), has_bias ? place(2) : Place{}};
    if (product->columns == 1 && !has_bias) {
      product = product->transposed();
      std::swap(operands[0], operands[1]);
    }
    const auto [rows, columns, depth, a, b, c, addend, a_rows, a_columns] = *product;
    const bool has_dots = a.column_step == 1 && b.row_step == 1 && depth > 1;
    if (!is_small(*product, has_dots) || !(has_dots || b.column_step == 1 || columns == 1)) return false;
    const BoundCall call{!has_dots                  ? add_scaled_rows
                         : depth % width_of<T> == 0 ? take_dots<false>
                                                    : take_dots<true>,
                         columns,
                         {depth, a.column_step, has_dots ? b.column_step : b.row_step}};
    for (Index row = 0; row < rows; ++row, operands[0] = operands[0].after(a.row_step * Index{sizeof(T)}))
      calls.add(call, place(task.uses.size() - 1).after(row * columns * Index{sizeof(T)}), operands);
    return true;
  }

 private:
  using Batch = simd::Batch<T>;
  static constexpr int width = Batch::size;
  static constexpr int dots_together = width < 8 ? 8 : width;

  /// Beyond these, gemm's register patches and its order of reading make up for setting them up.
  static bool is_small(const Product<T>& product, bool has_dots) {
    constexpr Index most_depth = 256, most_columns = 512, most_rows = 8;
    const Index rows = product.rows, columns = product.columns, depth = product.depth;
    if (depth == 0 || depth > most_depth || columns > most_columns || rows > most_rows) return false;
    // A few columns have too few sums to hide the latency of long ones.
    if (columns < dots_together && rows * depth > most_depth) return false;
    // So have the narrow passes that end a wide result, which gemm takes a whole row at a time.
    if (!has_dots && depth > 64 && columns >= 2 * patch_width<T> && columns % (4 * width) != 0) return false;
    // Adding up a dot product's lanes costs about as much as one more register of it.
    const Index work = rows * columns * (has_dots ? round_up(depth, width) + width : depth);
    return work * Index{sizeof(T)} <= (rows <= 3 ? 56 : 24) * Index{1024};
  }

  static std::optional<Product<T>> of_matmul(const Task& task) {
    const auto [c, a, b] = matrices_of<T>(decode<MatmulOptions>(task.attributes),
                                          {task.arrays[2], task.arrays[0], task.arrays[1]});
    if (c.rows * c.columns != element_count(task.arrays[2].shape)) return {};
    return Product<T>{c.rows, c.columns, a.columns, a.first, b.first, c.first};
  }

  static std::optional<Product<T>> of_fully_connected(const Task& task) {
    const Strided &x = task.arrays[0], &w = task.arrays[1], &bias = task.arrays[2];
    const Index hidden = w.shape[0], inputs = w.shape[1];
    const Index samples = element_count(task.arrays.back().shape) / hidden;
    const bool is_matrix = x.shape.size() == 2 && x.shape[0] == samples;
    if (!(is_matrix || is_row_major(x.shape, x.strides)) || !is_row_major(bias.shape, bias.strides))
      return {};
    return Product<T>{samples,
                      hidden,
                      inputs,
                      {nullptr, is_matrix ? x.strides[0] : inputs, is_matrix ? x.strides[1] : 1},
                      {nullptr, w.strides[1], w.strides[0]},
                      {}};
  }

  struct Arrays {
    T* result;
    const T* vector;
    const T* matrix;
    const T* bias;
    Index columns, depth, vector_step, matrix_step;

    explicit Arrays(const BoundCall& call)
        : result(reinterpret_cast<T*>(call.result)),
          vector(reinterpret_cast<const T*>(call.operands[0])),
          matrix(reinterpret_cast<const T*>(call.operands[1])),
          bias(reinterpret_cast<const T*>(call.operands[2])),
          columns(call.count),
          depth(call.steps[0]),
          vector_step(call.steps[1]),
          matrix_step(call.steps[2]) {}

    WEFT_INLINE void finish(Index column, Batch sums, auto lanes) const {
      lanes.store(result + column, bias == nullptr ? sums : simd::add(sums, lanes.load(bias + column)));
    }
  };

  /// For a matrix whose rows are contiguous. It sums in the order of gemm's patches.
  static void add_scaled_rows(const BoundCall& call) {
    const Arrays arrays(call);
    Index column = 0;
    const auto has = [&](Index registers) { return column + registers * width <= arrays.columns; };
    while (has(8)) scale_registers<8>(arrays, column, AllLanes<T>{});
    if (has(4)) scale_registers<4>(arrays, column, AllLanes<T>{});
    if (has(2)) scale_registers<2>(arrays, column, AllLanes<T>{});
    if (has(1)) scale_registers<1>(arrays, column, AllLanes<T>{});
    if (column < arrays.columns)
      scale_registers<1>(arrays, column, FirstLanes<T>{static_cast<int>(arrays.columns - column)});
  }

  /// Computes `Count` registers of the result, and moves `column` past them.
  template <int Count>
  WEFT_INLINE static void scale_registers(const Arrays& arrays, Index& column, auto lanes) {
    const T* factor = arrays.vector;
    const T* row = arrays.matrix + column;
    Batch sums[Count];
#pragma GCC unroll 8
    for (Batch& sum : sums) sum = Batch(T{0});
    for (Index left = arrays.depth; left > 0;
         --left, factor += arrays.vector_step, row += arrays.matrix_step) {
      const Batch scale(*factor);
#pragma GCC unroll 8
      for (int i = 0; i < Count; ++i) sums[i] = simd::fma(scale, lanes.load(row + i * width), sums[i]);
    }
#pragma GCC unroll 8
    for (const Batch& sum : sums) arrays.finish(std::exchange(column, column + width), sum, lanes);
  }

  /// For a contiguous vector, and a matrix whose columns are contiguous. A last group of columns overlaps the
  /// one before it.
  template <bool IsRagged>
  static void take_dots(const BoundCall& call) {
    constexpr int together = dots_together;
    const auto add = [](Batch x, Batch y) WEFT_INLINE_LAMBDA { return simd::add(x, y); };
    const Arrays arrays(call);
    if (arrays.columns < together) {
      for (Index column = 0; column < arrays.columns; ++column) {
        Batch products[1];
        multiply_columns<IsRagged>(products, arrays, column);
        const T sum = simd::fold(products[0], add);
        arrays.result[column] = arrays.bias == nullptr ? sum : sum + arrays.bias[column];
      }
      return;
    }
    for (Index next = 0; next < arrays.columns; next += together) {
      const Index column = lesser(next, arrays.columns - together);
      Batch products[together];
      multiply_columns<IsRagged>(products, arrays, column);
#pragma GCC unroll 4
      for (int i = 0; i < together; i += width)
        arrays.finish(column + i, simd::fold_together<width, width, T>(products + i, add), AllLanes<T>{});
    }
  }

  /// Leaves each column's dot product spread over the lanes of a register.
  template <bool IsRagged, int Count>
  WEFT_INLINE static void multiply_columns(Batch (&sums)[Count], const Arrays& arrays, Index column) {
    const auto multiply = [&](Index k, auto lanes, bool adds) WEFT_INLINE_LAMBDA {
      const Batch factors = lanes.load(arrays.vector + k);
      const T* from = arrays.matrix + column * arrays.matrix_step + k;
#pragma GCC unroll 16
      for (int i = 0; i < Count; ++i) {
        const Batch elements = lanes.load(from);
        if (i + 1 < Count) from += arrays.matrix_step;
        asm("" : "+r"(from));  // or GCC keeps a pointer for each column, and spills them
        sums[i] = adds ? simd::fma(factors, elements, sums[i]) : simd::mul(factors, elements);
      }
    };
    const Index whole = (arrays.depth - 1) & -width;
    if constexpr (IsRagged) {
      multiply(whole, FirstLanes<T>{static_cast<int>(arrays.depth - whole)}, false);
    } else {
      multiply(whole, AllLanes<T>{}, false);
    }
    for (Index k = 0; k < whole; k += width) multiply(k, AllLanes<T>{}, true);
  }
};

}  // namespace weft::detail::inline WEFT_ISA
