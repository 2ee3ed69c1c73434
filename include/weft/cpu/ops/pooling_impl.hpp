#pragma once

#include <weft/cpu/conv/pooling.hpp>
#include <weft/cpu/ops/pooling.hpp>

// Lays a pooling's arrays out as the images that cpu/conv slides over.
namespace weft::detail::inline WEFT_ISA {

template <class T, bool Max>
void Pools<T, Max>::forward(const PoolingAttributes& options, Operands in, const Strided& result) {
  const ImageAxes axes(Pooling<Max>::name, result.shape, options.layout);
  if constexpr (Max) {
    pool_maxima(PoolingOp::window(options, axes, in[0].shape), images_of<T>(axes, in[0]),
                images_of<T>(axes, result));
  } else {
    pool_averages<false>(PoolingOp::window(options, axes, in[0].shape), options.count_include_pad,
                         images_of<T>(axes, in[0]), images_of<T>(axes, result));
  }
}

template <class T, bool Max>
void Pools<T, Max>::route(const PoolingAttributes& options, Operands in, const Strided& result, bool back) {
  const ImageAxes axes(Pooling<Max>::name, result.shape, options.layout);
  const Images<T> fine = images_of<T>(axes, back ? result : in[0]);
  const Images<T> coarse = images_of<T>(axes, back ? in[0] : result);
  if constexpr (Max) {
    (back ? route_by_maxima<true, T>
          : route_by_maxima<false, T>)(PoolingOp::window(options, axes, in[1].shape),
                                       images_of<T>(axes, in[1]), fine, coarse);
  } else {
    pool_averages<true>(PoolingOp::window(options, axes, in[1].shape), options.count_include_pad, fine,
                        coarse);
  }
}

}  // namespace weft::detail::inline WEFT_ISA
