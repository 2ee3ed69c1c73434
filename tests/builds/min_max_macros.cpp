// The public headers after the macros of <windows.h>, which they must leave as they were. It is only
// compiled.
// `./dev lint layers` checks that each header would hold by itself.
#include <cstddef>  // libstdc++ may undefine the two when it is first included

#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))

#include <weft/draw.hpp>
#include <weft/eval.hpp>
#include <weft/mxnet.hpp>
#include <weft/onnx.hpp>
#include <weft/tensorflow.hpp>
#include <weft/weft.hpp>
#if __has_include(<cereal/cereal.hpp>)
#include <weft/cereal.hpp>
#endif
#if __has_include(<mpi.h>)
#include <weft/mpi.hpp>
#endif
#if __has_include(<zlib.h>)
#include <weft/zlib.hpp>
#endif

static_assert(min(1, 2) == 1 && max(1, 2) == 2);

auto range_of(const std::vector<float>& xs) { return (weft::max)(xs) - (weft::min)(xs); }
