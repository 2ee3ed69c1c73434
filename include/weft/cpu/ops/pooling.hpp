#pragma once

#include <weft/cpu/ops/array_kernel.hpp>
#include <weft/ops/nn/pooling.hpp>

// The kernels of pooling and of its gradients.
namespace weft::detail::inline WEFT_ISA {

template <class T, bool Max>
struct Pools {
  static void forward(const PoolingAttributes& options, Operands in, const Strided& result);
  /// From the windows back to the images or, for a maximum, also the other way.
  static void route(const PoolingAttributes& options, Operands in, const Strided& result, bool back);
};

template <bool Max>
struct ArrayKernel<Pooling<Max>> {
  template <class T>
  static constexpr auto run = Pools<T, Max>::forward;
};

template <bool Max, bool Back>
struct ArrayKernel<PoolingGradient<Max, Back>> {
  template <class T>
  static void run(const PoolingAttributes& options, Operands in, const Strided& result) {
    Pools<T, Max>::route(options, in, result, Back);
  }
};

}  // namespace weft::detail::inline WEFT_ISA

#ifndef WEFT_COMPILED
#include <weft/cpu/ops/pooling_impl.hpp>
#endif
