// Generated from include/weft by `./dev single`. Do not edit.
//
// MIT License
//
// Copyright (c) 2026 The weft authors
//
// Permission is hereby granted, free of charge, to any person obtaining a copy
// of this software and associated documentation files (the "Software"), to deal
// in the Software without restriction, including without limitation the rights
// to use, copy, modify, merge, publish, distribute, sublicense, and/or sell
// copies of the Software, and to permit persons to whom the Software is
// furnished to do so, subject to the following conditions:
//
// The above copyright notice and this permission notice shall be included in all
// copies or substantial portions of the Software.
//
// THE SOFTWARE IS PROVIDED "AS IS", WITHOUT WARRANTY OF ANY KIND, EXPRESS OR
// IMPLIED, INCLUDING BUT NOT LIMITED TO THE WARRANTIES OF MERCHANTABILITY,
// FITNESS FOR A PARTICULAR PURPOSE AND NONINFRINGEMENT. IN NO EVENT SHALL THE
// AUTHORS OR COPYRIGHT HOLDERS BE LIABLE FOR ANY CLAIM, DAMAGES OR OTHER
// LIABILITY, WHETHER IN AN ACTION OF CONTRACT, TORT OR OTHERWISE, ARISING FROM,
// OUT OF OR IN CONNECTION WITH THE SOFTWARE OR THE USE OR OTHER DEALINGS IN THE
// SOFTWARE.

#pragma once

#include "weft.hpp"

// ---- weft/mpi.hpp
#ifndef WEFT_MPI_HPP
#define WEFT_MPI_HPP

// Data-parallel training. It is optional, and the only header that needs MPI.

// <windows.h> defines these as macros.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

#include <algorithm>
#include <limits>
#include <span>

#include <mpi.h>

namespace weft {

/// Replaces each gradient by its mean over the ranks, all of which must call this with the same model. With
/// equal seeds and batch sizes they then train as one rank would on all their samples. Give it to
/// `Trainer::on_gradients`.
inline auto average_gradients(MPI_Comm ranks) {
  return [ranks](std::span<const Parameter> parameters) {
    const auto expect = [](int status) {
      if (status != MPI_SUCCESS) detail::fail<Error>("average_gradients: MPI failed with code ", status);
    };
    int size = 1;
    expect(MPI_Comm_size(ranks, &size));
    const auto average = [&]<class T>(T* elements, Index count, MPI_Datatype type) {
      constexpr Index most = (std::numeric_limits<int>::max)();
      for (Index at = 0; at < count; at += most) {
        expect(MPI_Allreduce(MPI_IN_PLACE, elements + at, static_cast<int>((std::min)(most, count - at)),
                             type, MPI_SUM, ranks));
      }
      std::for_each_n(elements, count, [size](T& total) { total /= static_cast<T>(size); });
    };
    for (const Parameter& parameter : parameters) {
      Tensor& gradient = *parameter.gradient;
      if (!gradient.defined()) continue;
      gradient.dtype() == DType::float32 ? average(gradient.data<float>(), gradient.size(), MPI_FLOAT)
                                         : average(gradient.data<double>(), gradient.size(), MPI_DOUBLE);
    }
  };
}

}  // namespace weft

#pragma pop_macro("max")
#pragma pop_macro("min")
#endif
