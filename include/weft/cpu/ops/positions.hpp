#pragma once

#include <concepts>

#include <weft/cpu/loops/counting.hpp>
#include <weft/cpu/ops/array_kernel.hpp>
#include <weft/ops/sources/positions.hpp>

namespace weft::detail::inline WEFT_ISA {

template <std::derived_from<CountingOp> Op>
struct ArrayKernel<Op> {
  static void move(const typename Op::Attributes& /*attributes*/, Operands /*in*/, const Strided& result) {
    count_into(result.as<Index>(), element_count(result.shape), 0, 1);
  }
};

}  // namespace weft::detail::inline WEFT_ISA
