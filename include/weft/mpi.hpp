#pragma once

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

#include <weft/nn/parameter.hpp>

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
