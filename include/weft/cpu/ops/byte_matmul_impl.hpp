#pragma once

#include <weft/cpu/gemm/bytes.hpp>
#include <weft/cpu/ops/byte_matmul.hpp>

namespace weft::detail::inline WEFT_ISA {

/// The sizes of a ByteMatMul. With one matrix of weights, all the rows make one product.
template <class Terms>
struct ByteBatch {
  Index columns, depth, count, rows, bytes_each;

  explicit ByteBatch(const ProductCall& call)
      : columns(call.result.shape.back()),
        depth(call.in[0].shape.back()),
        count(element_count(call.in[1].shape) / (depth * columns)),
        rows(element_count(call.result.shape) / (count * columns)),
        bytes_each(round_up(BytePanels<Terms>(nullptr, depth, columns).bytes(), alignment)) {}

  BytePanels<Terms> panels(std::byte* all, Index matrix) const {
    return {all + matrix * bytes_each, depth, columns};
  }

  static ByteMatrix matrix_of(const Strided& dense, Index matrix, Index height, Index width) {
    return {dense.data + matrix * height * width, dense.dtype == DType::int8, height, width};
  }
};

template <class Terms>
PackedForm ByteProducts<Terms>::form(const ProductCall& call, bool /*is_second_copy*/) {
  const ByteBatch<Terms> batch(call);
  return {PackedOrder::byte_panels, batch.count * batch.bytes_each, 0,
          is_row_major(call.in[1].shape, call.in[1].strides)};
}

template <class Terms>
void ByteProducts<Terms>::pack(const ProductCall& call, PackedWeights to) {
  const Scratch scratch;
  const ByteBatch<Terms> batch(call);
  const Strided b = contiguous(call.in[1], *scratch);
  for (Index i = 0; i < batch.count; ++i)
    batch.panels(to.data, i).pack(batch.matrix_of(b, i, batch.depth, batch.columns));
}

template <class Terms>
void ByteProducts<Terms>::unpack(const ProductCall& call, const PackedForm& /*form*/,
                                 const std::byte* packed) {
  const ByteBatch<Terms> batch(call);
  const Strided& b = call.in[1];
  for (Index i = 0; i < batch.count; ++i) {
    batch.panels(const_cast<std::byte*>(packed), i)
        .unpack(b.data + i * batch.depth * batch.columns, batch.depth, b.dtype == DType::int8);
  }
}

template <class Terms>
void ByteProducts<Terms>::run(const ProductCall& call, PackedWeights weights, const Epilogue& done) {
  const Scratch scratch;
  const ByteBatch<Terms> batch(call);
  if (weights.data == nullptr) {
    weights.data = scratch->take_bytes(batch.count * batch.bytes_each);
    pack(call, weights);
  }
  const auto zeros = [&](int position) -> std::span<const std::int32_t> {
    static constexpr std::int32_t none[]{0};
    if (position < 0) return none;
    const Strided dense = contiguous(call.in.begin()[position], *scratch);
    return {dense.as<std::int32_t>(), static_cast<std::size_t>(element_count(dense.shape))};
  };
  const auto positions = decode<ZeroPoints>(call.attributes);
  const auto a_zeros = zeros(positions.of_a), b_zeros = zeros(positions.of_b);
  const Strided a = contiguous(call.in[0], *scratch);
  const Index work = element_count(call.result.shape) * batch.depth / products_per_operation;
  parallel_ranges(outer_threads(work, batch.count), batch.count, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      ByteProduct<Terms>{batch.matrix_of(a, i, batch.rows, batch.depth),
                         batch.panels(weights.data, i),
                         call.in[1].dtype == DType::int8,
                         batch.columns,
                         a_zeros,
                         b_zeros,
                         i * batch.rows,
                         call.result.as<std::int32_t>() + i * batch.rows * batch.columns}
          .run(done);
    }
  });
}

}  // namespace weft::detail::inline WEFT_ISA
