#pragma once

#include <weft/session/kernels.hpp>

// Compiled once, in tools/weft/runtime/kernels.cpp.
extern template weft::Kernels weft::Kernels::of<>();
extern template weft::Kernels weft::Kernels::of<float>();
extern template weft::Kernels weft::Kernels::of<double>();
