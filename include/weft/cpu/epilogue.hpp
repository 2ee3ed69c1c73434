#pragma once

#include <weft/core/dims.hpp>

namespace weft::detail {

/// The elementwise work that follows a heavy op. The op calls it on each part of its result as soon as that
/// is final, from the thread that made it, so that the part is still in cache. Parts are ranges of row-major
/// positions, whose ends are multiples of the op's `grain`, and each element lies in exactly one.
struct Epilogue {
  void (*function)(const void* context, Index begin, Index end) = nullptr;
  const void* context = nullptr;

  void operator()(Index begin, Index end) const {
    if (function != nullptr && begin < end) function(context, begin, end);
  }
};

}  // namespace weft::detail
