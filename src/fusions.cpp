// The kernels of the ops that a Session finds by itself.

#include <weft/cpu/ops/attention_impl.hpp>
#include <weft/cpu/ops/byte_matmul_impl.hpp>

namespace weft::detail::inline WEFT_ISA {

template void attend<float>(const AttentionSteps&, Operands, const Strided&);
template struct ByteProducts<simd::ByteTerms>;

}  // namespace weft::detail::inline WEFT_ISA
