#pragma once

#include <cstddef>
#include <cstdint>

#include <weft/cpu/loops/cursor.hpp>
#include <weft/ops/nn/normalize.hpp>
#include <weft/ops/sources/random.hpp>
#include <weft/plan/plan.hpp>

// An elementary function is one long chain of instructions that wait for each other. A processor looks too
// short a way ahead to overlap two such chains, so the packs of a turn go through these functions *in step*,
// and share one test for rare arguments. The bits are those of a pack on its own.
namespace weft::detail::inline WEFT_ISA {

enum class InStep : std::uint8_t { no, random_bits, exp, tanh, sin, cos };

consteval InStep in_step_as(const Instruction& line, int packs) {
  if (packs == 1 || line.form != Form::op) return InStep::no;
  // Not by `id`, since a user's op may have the same name.
  const auto is = [&](const OpInfo& op) { return same_address(line.op, &op); };
  if (is(op_info<RandomBits>)) return InStep::random_bits;
  if (line.dtype != DType::float32 || WEFT_AVX512) return InStep::no;
  if (is(op_info<Exp>) || is(op_info<Weight>)) return InStep::exp;
  if (is(op_info<Tanh>)) return InStep::tanh;
  return is(op_info<Sin>) ? InStep::sin : is(op_info<Cos>) ? InStep::cos : InStep::no;
}

template <InStep Function, class T, std::size_t Packs>
WEFT_INLINE void compute_in_step(void* results, const void* arguments, [[maybe_unused]] const void* second,
                                 const void* /*third*/, const void* /*fourth*/) {
  using Pack = simd::Pack<T>;
  if constexpr (Function == InStep::random_bits) {
    simd::random_bits_of_each<Packs>(static_cast<Pack*>(results), static_cast<const Pack*>(arguments),
                                     static_cast<const Pack*>(second));
  } else {
    simd::Batch<T> x[Packs];
    WEFT_FOR_EACH(i, Packs) x[i] = static_cast<const Pack*>(arguments)[i].part[0];
    if constexpr (Function == InStep::exp) simd::exp_of_each(x);
    if constexpr (Function == InStep::tanh) simd::tanh_of_each(x);
    if constexpr (Function >= InStep::sin) simd::sin_or_cos_of_each<Function == InStep::cos>(x);
    WEFT_FOR_EACH(i, Packs) static_cast<Pack*>(results)[i].part[0] = x[i];
  }
}

}  // namespace weft::detail::inline WEFT_ISA
