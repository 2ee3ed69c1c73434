// The importers share a file because they instantiate the same ops.

#include <weft/session/kernels.hpp>

// This file is not optimised, so kernels.cpp builds the kernels of the unlisted ops that the importers use.
namespace weft::detail::inline WEFT_ISA {
extern template bool enrol_once<FloorMod>();
extern template bool enrol_once<RoundNarrow>();
extern template bool enrol_once<Tan>();
}  // namespace weft::detail::inline WEFT_ISA

#include <weft/interchange/mxnet/import/import_impl.hpp>
#include <weft/interchange/tensorflow/import/import_impl.hpp>
