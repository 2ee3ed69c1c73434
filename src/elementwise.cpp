#include <weft/session/kernels.hpp>

namespace weft::detail::inline WEFT_ISA {

const KernelRow* find_compiled_elementwise_kernels(Hash op) {
  return find_among<UnlistedElementwiseOps, Floats{}>(op);
}

}  // namespace weft::detail::inline WEFT_ISA
