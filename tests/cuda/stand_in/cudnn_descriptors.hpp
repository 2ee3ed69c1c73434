#pragma once

#include <cstddef>

#include "devices.hpp"

namespace stand_in::cudnn {

constexpr int not_initialized = 1001;
constexpr int bad_parameter = 2000;
constexpr int not_supported = 3000;

constexpr int float32 = 0;
constexpr int float64 = 1;

constexpr int default_math = 0;
constexpr int tensor_op_math = 1;
constexpr int fma_math = 3;

/// The type of a descriptor that has not been set.
constexpr int unset = -1;

struct Handle : LibraryHandle {};

/// Packed, in NCHW order.
struct Layout {
  int type = unset;
  int count = 0, channels = 0, height = 0, width = 0;

  std::size_t offset(int n, int c, int y, int x) const {
    return ((static_cast<std::size_t>(n) * channels + c) * height + y) * width + x;
  }
  std::size_t size() const { return offset(count, 0, 0, 0); }
};

struct Tensor : Layout {};
struct Filter : Layout {};

struct Axis {
  int padding = 0, stride = 1, dilation = 1;

  /// The input that an output's tap reads.
  int input_of(int output, int tap) const { return output * stride - padding + tap * dilation; }

  int output_extent(int input, int taps) const {
    const int room = input + 2 * padding - (taps - 1) * dilation - 1;
    return room < 0 ? 0 : room / stride + 1;
  }
};

struct Convolution {
  int type = unset;
  Axis vertical, horizontal;
  int groups = 1;
  int math_type = default_math;
};

}  // namespace stand_in::cudnn
