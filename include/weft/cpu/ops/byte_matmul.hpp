#pragma once

#include <weft/cpu/packed/packing.hpp>
#include <weft/cpu/simd/byte_terms.hpp>
#include <weft/transforms/fused/byte_matmul.hpp>

namespace weft::detail::inline WEFT_ISA {

/// The WeightPacking of ByteMatMul. Its `run` packs the weights itself if it is given none.
template <class Terms>
struct ByteProducts {
  static PackedForm form(const ProductCall& call, bool is_second_copy);
  static void pack(const ProductCall& call, PackedWeights to);
  static void unpack(const ProductCall& call, const PackedForm& form, const std::byte* packed);
  static void run(const ProductCall& call, PackedWeights weights, const Epilogue& done);
};

}  // namespace weft::detail::inline WEFT_ISA

#ifndef WEFT_COMPILED
#include <weft/cpu/ops/byte_matmul_impl.hpp>
#endif
