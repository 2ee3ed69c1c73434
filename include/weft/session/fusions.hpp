#pragma once

#include <span>

#include <weft/cpu/ops/attention.hpp>
#include <weft/cpu/ops/byte_matmul.hpp>
#include <weft/passes/attention_fusion.hpp>
#include <weft/passes/bias_fusion.hpp>
#include <weft/passes/byte_products.hpp>
#include <weft/session/graph_trace.hpp>

// The fusions that the CPU has kernels for. A program that selects its ops has only those that its ops can
// lead to.
namespace weft::detail::inline WEFT_ISA {

inline constexpr bool compiles_attention =
    is_selected_op("Softmax") || is_selected_op("softmax") || is_selected_op("Attention");
inline constexpr bool compiles_byte_products = is_selected_op("MatMulInteger") ||
                                               is_selected_op("QLinearMatMul") ||
                                               is_selected_op("com.microsoft.DynamicQuantizeLSTM") ||
                                               is_selected_op("com.microsoft.DynamicQuantizeMatMul") ||
                                               is_selected_op("com.microsoft.MatMulIntegerToFloat");

template <class Terms>
inline constexpr Kernel byte_matmul_kernel{
    .op = &op_info<ByteMatMul>,
    .result = DType::int32,
    .run = [](const OpInfo& /*op*/, const Index* attributes, Operands in, const Strided& result,
              const Epilogue& done) { ByteProducts<Terms>::run({attributes, in, result}, {}, done); },
    .grain = [](const Index* /*attributes*/, const Shape& result) { return result.back(); },
    .packing = &packing_by<ByteProducts<Terms>>};

template <const Kernel& Only>
void enrol_kernel() {
  static constexpr KernelRow row = [] {
    KernelRow kernels{};
    kernels[static_cast<std::size_t>(Only.result)] = &Only;
    return kernels;
  }();
  EnrolledKernels::of_program().add(*Only.op, row);
}

/// `graph` is a run's own copy.
template <bool HasAttention = compiles_attention, bool HasByteProducts = compiles_byte_products>
void apply_fusions(GraphBuilder& graph, std::span<const int> wanted, const SessionOptions& options) {
  if (!options.fuse || options.device != Device::cpu()) return;
  if constexpr (HasByteProducts) {
    enrol_kernel<byte_matmul_kernel<std::enable_if_t<HasByteProducts, simd::ByteTerms>>>();
    const ByteProductFusion done(graph, wanted);
  }
  if constexpr (HasAttention) {
    if (!fuses(options)) return;
    enrol_kernel<kernel_of<std::enable_if_t<HasAttention, Attention>, float>>();
    const AttentionFusion done(graph, wanted);
  }
  // It gains a few percent, which is not worth another kernel to a small program.
  if constexpr (HasAttention && !compiles_selected_ops) {
    const BiasFusion done(graph, wanted);
  }
}

}  // namespace weft::detail::inline WEFT_ISA
