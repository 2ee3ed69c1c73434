#include <weft/session/kernels.hpp>

template weft::Kernels weft::Kernels::of<>();
template weft::Kernels weft::Kernels::of<float>();
template weft::Kernels weft::Kernels::of<double>();
