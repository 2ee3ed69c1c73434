#pragma once

#include <weft/cpu/ops/array_kernel.hpp>

// A product's second operand is its *weights*. If they never change, they can be *packed* once: copied into
// the order in which the kernel reads them. Which order that is may depend on the other operands' shapes.
namespace weft::detail::inline WEFT_ISA {

enum class PackedOrder : std::uint8_t {
  none,
  panels,        ///< See gemm/panels.hpp.
  byte_panels,   ///< See gemm/bytes.hpp.
  filters_last,  ///< As (group, row, column, channel, filter).
  filter_panels,
  side_by_side,  ///< See conv/depthwise.hpp.
  winograd_points,
};

/// With the weights' address, shape and strides, it determines the packed bytes.
struct PackedForm {
  PackedOrder order = PackedOrder::none;
  Index bytes = 0;
  Index reading = 0;  ///< The attributes that say which of the weights' axes is which.
  bool is_reversible = true;
};

struct PackedWeights {
  PackedOrder order = PackedOrder::none;
  std::byte* data = nullptr;
};

/// One call of an array op.
struct ProductCall {
  const Index* attributes;
  Operands in;
  const Strided& result;
};

/// How an op runs on packed weights.
struct WeightPacking {
  /// Of the order `none` if packing would not pay. It must gain more if the weights are large and their
  /// original will stay in memory, which makes the packed ones a second copy.
  PackedForm (*form)(const ProductCall& call, bool is_second_copy);
  void (*pack)(const ProductCall& call, PackedWeights to);
  /// Writes the call's weights, which are all the elements of one piece of memory.
  void (*unpack)(const ProductCall& call, const PackedForm& form, const std::byte* packed);
  void (*run)(const ProductCall& call, PackedWeights weights, const Epilogue& done);
};

template <class Code>
inline constexpr WeightPacking packing_by{Code::form, Code::pack, Code::unpack, Code::run};

}  // namespace weft::detail::inline WEFT_ISA
