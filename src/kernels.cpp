#include <weft/session/kernels.hpp>

namespace weft::detail::inline WEFT_ISA {

const KernelRow* find_compiled_kernels(Hash op) { return find_among<ListedOps, Floats{}>(op); }

// For import.cpp.
template bool enrol_once<FloorMod>();
template bool enrol_once<RoundNarrow>();
template bool enrol_once<Tan>();

}  // namespace weft::detail::inline WEFT_ISA
