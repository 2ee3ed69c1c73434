#pragma once

#include <weft/cpu/ops/array_kernel.hpp>
#include <weft/transforms/fused/attention.hpp>

namespace weft::detail::inline WEFT_ISA {

template <class T>
void attend(const AttentionSteps& steps, Operands in, const Strided& result);

template <>
struct ArrayKernel<Attention> {
  template <class T>
  static void run(const AttentionSteps& steps, Operands in, const Strided& result) {
    attend<T>(steps, in, result);
  }
};

}  // namespace weft::detail::inline WEFT_ISA

#ifndef WEFT_COMPILED
#include <weft/cpu/ops/attention_impl.hpp>
#endif
