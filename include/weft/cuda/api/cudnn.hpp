#pragma once

#include <array>
#include <cstddef>
#include <string>

#include <weft/cuda/api/library.hpp>

namespace weft::detail::gpu {

/// `cudnnConvolutionFwdAlgoPerf_t`, and its like for the two gradients.
struct AlgorithmRating {
  int algorithm;
  int status;
  float time;
  std::size_t memory;
  int determinism;
  int math_type;
  int unused[3];
};

/// What weft uses of cudnn.h.
struct Cudnn final : Library {
  static constexpr int nchw = 0;
  static constexpr int float32 = 0;
  static constexpr int float64 = 1;
  static constexpr int cross_correlation = 1;
  static constexpr int default_math = 0;
  static constexpr int fma_math = 3;  ///< Rules out TF32.
  static constexpr int deterministic = 1;
  // The algorithms that go through Fourier's or Winograd's transforms.
  static constexpr std::array transforming_forward{4, 5, 6, 7};
  static constexpr std::array transforming_by_data{2, 3, 4, 5};
  static constexpr std::array transforming_by_filter{2, 6, 4, 5};

  /// Each takes the handle, the two operands' descriptors, the convolution's and the result's.
  using Rate = int(void*, void*, void*, void*, void*, int, int*, AlgorithmRating*);
  using Measure = int(void*, void*, void*, void*, void*, int, std::size_t*);
  using Convolve = int(void*, const void*, void*, const void*, void*, const void*, void*, int, void*,
                       std::size_t, const void*, void*, void*);

  Cudnn() : Library("cuDNN", {"libcudnn.so.9"}) {}

  std::string explain(int status) const override { return error_string.unchecked(status); }

  Function<"cudnnGetErrorString", const char*(int)> error_string{this};
  Function<"cudnnCreate", int(void**)> create{this};
  Function<"cudnnDestroy", int(void*)> destroy{this};
  Function<"cudnnSetStream", int(void*, void*)> set_stream{this};
  Function<"cudnnCreateTensorDescriptor", int(void**)> create_tensor{this};
  Function<"cudnnDestroyTensorDescriptor", int(void*)> destroy_tensor{this};
  Function<"cudnnSetTensor4dDescriptor", int(void*, int, int, int, int, int, int)> set_tensor{this};
  Function<"cudnnCreateFilterDescriptor", int(void**)> create_filter{this};
  Function<"cudnnDestroyFilterDescriptor", int(void*)> destroy_filter{this};
  Function<"cudnnSetFilter4dDescriptor", int(void*, int, int, int, int, int, int)> set_filter{this};
  Function<"cudnnCreateConvolutionDescriptor", int(void**)> create_convolution{this};
  Function<"cudnnDestroyConvolutionDescriptor", int(void*)> destroy_convolution{this};
  Function<"cudnnSetConvolution2dDescriptor", int(void*, int, int, int, int, int, int, int, int)>
      set_convolution{this};
  Function<"cudnnSetConvolutionGroupCount", int(void*, int)> set_groups{this};
  Function<"cudnnSetConvolutionMathType", int(void*, int)> set_math_type{this};
  Function<"cudnnGetConvolutionForwardAlgorithm_v7", Rate> rate_forward{this};
  Function<"cudnnGetConvolutionBackwardDataAlgorithm_v7", Rate> rate_by_data{this};
  Function<"cudnnGetConvolutionBackwardFilterAlgorithm_v7", Rate> rate_by_filter{this};
  Function<"cudnnGetConvolutionForwardWorkspaceSize", Measure> measure_forward{this};
  Function<"cudnnGetConvolutionBackwardDataWorkspaceSize", Measure> measure_by_data{this};
  Function<"cudnnGetConvolutionBackwardFilterWorkspaceSize", Measure> measure_by_filter{this};
  Function<"cudnnConvolutionForward", Convolve> forward{this};
  Function<"cudnnConvolutionBackwardData", Convolve> by_data{this};
  Function<"cudnnConvolutionBackwardFilter", Convolve> by_filter{this};
};

}  // namespace weft::detail::gpu
