// Products with constant weights.

#include <weft/cpu/packed/products_impl.hpp>

namespace weft::detail::inline WEFT_ISA {

template struct PackedMatrix<MatMul, float>;
template struct PackedMatrix<FullyConnected, float>;
template struct PackedFilters<float>;

}  // namespace weft::detail::inline WEFT_ISA
