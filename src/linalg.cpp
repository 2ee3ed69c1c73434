// The kernels of linear algebra.

#include <weft/cpu/linalg/kernels.hpp>

namespace weft::detail::inline WEFT_ISA {

WEFT_COMPILED_LINALG(, float);
WEFT_COMPILED_LINALG(, double);

}  // namespace weft::detail::inline WEFT_ISA
