#pragma once

#include <cstdint>
#include <string>

#include <weft/cuda/api/library.hpp>

namespace weft::detail::gpu {

/// What weft uses of cublas_v2.h. A new handle computes in the operands' full precision.
struct Cublas final : Library {
  static constexpr int plain = 0;
  static constexpr int transposed = 1;

  using Extent = std::int64_t;
  using Step = long long;  // NOLINT(google-runtime-int)
  template <class T>
  using Gemm = int(void*, int, int, Extent, Extent, Extent, const T*, const T*, Extent, Step, const T*,
                   Extent, Step, const T*, T*, Extent, Step, Extent);

  Cublas() : Library("cuBLAS", {"libcublas.so.13", "libcublas.so.12"}) {}

  std::string explain(int status) const override { return error_string.unchecked(status); }

  Function<"cublasGetStatusString", const char*(int)> error_string{this};
  Function<"cublasCreate_v2", int(void**)> create{this};
  Function<"cublasDestroy_v2", int(void*)> destroy{this};
  Function<"cublasSetStream_v2", int(void*, void*)> set_stream{this};
  Function<"cublasSgemmStridedBatched_64", Gemm<float>> multiply_floats{this};
  Function<"cublasDgemmStridedBatched_64", Gemm<double>> multiply_doubles{this};
};

}  // namespace weft::detail::gpu
