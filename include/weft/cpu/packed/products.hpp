#pragma once

#include <weft/cpu/packed/packing.hpp>
#include <weft/ops/linalg/matmul.hpp>
#include <weft/ops/nn/convolution.hpp>
#include <weft/ops/nn/fully_connected.hpp>

// The WeightPacking of each product of floats.
namespace weft::detail::inline WEFT_ISA {

/// For MatMul and FullyConnected.
template <class Op, class T>
struct PackedMatrix {
  static PackedForm form(const ProductCall& call, bool is_second_copy);
  static void pack(const ProductCall& call, PackedWeights to);
  static void unpack(const ProductCall& call, const PackedForm& form, const std::byte* packed);
  static void run(const ProductCall& call, PackedWeights weights, const Epilogue& done);
};

template <class T>
struct PackedFilters {
  static PackedForm form(const ProductCall& call, bool is_second_copy);
  static void pack(const ProductCall& call, PackedWeights to);
  static void unpack(const ProductCall& call, const PackedForm& form, const std::byte* packed);
  static void run(const ProductCall& call, PackedWeights weights, const Epilogue& done);
};

/// Only floats have one, which halves the code.
template <class Op, class T>
consteval const WeightPacking* packing_of() {
  if constexpr (!std::is_same_v<T, float>) {
    return nullptr;
  } else if constexpr (std::is_same_v<Op, MatMul> || std::is_same_v<Op, FullyConnected>) {
    return &packing_by<PackedMatrix<Op, T>>;
  } else if constexpr (std::is_same_v<Op, Convolution>) {
    return &packing_by<PackedFilters<T>>;
  } else {
    return nullptr;
  }
}

}  // namespace weft::detail::inline WEFT_ISA

#ifndef WEFT_COMPILED
#include <weft/cpu/packed/products_impl.hpp>
#endif
