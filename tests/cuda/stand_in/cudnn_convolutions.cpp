// cuDNN's functions that rate, measure and run a convolution and its two gradients.

#include <algorithm>
#include <cstring>
#include <iterator>
#include <span>
#include <vector>

#include "cudnn_descriptors.hpp"
#include "memory.hpp"

namespace stand_in::cudnn {

/// `cudnnConvolutionFwdAlgoPerf_t`, and its like for the two gradients.
struct Rating {
  int algorithm;
  int status;
  float time;
  std::size_t memory;
  int deterministic;
  int math_type;
  int unused[3];
};

namespace {

constexpr int acceptable_algorithm = 1;

/// The handles in a call, by their place in `y = convolve(x, w)`.
struct Descriptors {
  void* handle;
  void* x;
  void* w;
  void* convolution;
  void* y;
};

/// Which of the three arrays a call computes from the other two.
enum class Unknown { x, w, y };

struct Operands {
  Unknown unknown;
  const void* x;
  const void* w;
  const void* y;
  const void* alpha;
  const void* beta;
};

/// Descriptors that agree.
struct Problem {
  Tensor x;
  Filter w;
  Convolution convolution;
  Tensor y;

  explicit Problem(const Descriptors& handles)
      : x(object_of<Tensor>(handles.x, bad_parameter)),
        w(object_of<Filter>(handles.w, bad_parameter)),
        convolution(object_of<Convolution>(handles.convolution, bad_parameter)),
        y(object_of<Tensor>(handles.y, bad_parameter)) {
    object_of<Handle>(handles.handle, bad_parameter).require_usable(bad_parameter);
    require(x.type != unset && w.type == x.type && y.type == x.type && convolution.type == x.type,
            bad_parameter, "a descriptor is unset, or the types differ");
    require(x.type != float32 || convolution.math_type == fma_math, bad_parameter,
            "without CUDNN_FMA_MATH, floats may be rounded to TF32");
    require(x.channels == w.channels * convolution.groups && w.count % convolution.groups == 0, bad_parameter,
            "the channels do not fit the filter and the groups");
    require(y.count == x.count && y.channels == w.count &&
                y.height == convolution.vertical.output_extent(x.height, w.height) &&
                y.width == convolution.horizontal.output_extent(x.width, w.width),
            bad_parameter, "the output's extents are wrong");
  }

  std::size_t workspace_size() const { return 256 + 4 * w.size(); }

  /// Calls `visit` with the offsets in x, w and y of every term of the convolution.
  template <class Visit>
  void for_each_term(const Visit& visit) const {
    for (int n = 0; n < y.count; ++n) {
      for (int k = 0; k < y.channels; ++k) {
        const int first_channel = k / (w.count / convolution.groups) * w.channels;
        for (int c = 0; c < w.channels; ++c) {
          for_each_in_plane(x.offset(n, first_channel + c, 0, 0), w.offset(k, c, 0, 0), y.offset(n, k, 0, 0),
                            visit);
        }
      }
    }
  }

  template <class Visit>
  void for_each_in_plane(std::size_t x_plane, std::size_t w_plane, std::size_t y_plane,
                         const Visit& visit) const {
    for (int p = 0; p < y.height; ++p) {
      for (int r = 0; r < w.height; ++r) {
        const int row = convolution.vertical.input_of(p, r);
        if (row < 0 || row >= x.height) continue;
        for (int q = 0; q < y.width; ++q) {
          for (int s = 0; s < w.width; ++s) {
            const int column = convolution.horizontal.input_of(q, s);
            if (column < 0 || column >= x.width) continue;
            visit(x_plane + row * x.width + column, w_plane + r * w.width + s, y_plane + p * y.width + q);
          }
        }
      }
    }
  }
};

void require_acceptable(int algorithm) {
  require(algorithm == acceptable_algorithm, not_supported,
          "the algorithm was not offered, or is failed, non-deterministic or of reduced precision");
}

/// The quickest three are ones that a caller must refuse.
int rate(const char* function, const Descriptors& handles, int capacity, int* count, Rating* ratings) {
  return locked_status_of(function, [&] {
    const Problem problem(handles);
    require(capacity > 0 && count != nullptr && ratings != nullptr, bad_parameter,
            "there is no place for ratings");
    const int math_type = problem.convolution.math_type;
    const Rating offers[] = {{4, not_supported, -1, 0, 1, math_type, {}},
                             {0, 0, -1, 0, 0, math_type, {}},
                             {2, 0, -1, 0, 1, tensor_op_math, {}},
                             {acceptable_algorithm, 0, -1, problem.workspace_size(), 1, math_type, {}}};
    *count = std::min(capacity, static_cast<int>(std::size(offers)));
    std::copy_n(offers, *count, ratings);
  });
}

int measure(const char* function, const Descriptors& handles, int algorithm, std::size_t* size) {
  return locked_status_of(function, [&] {
    const Problem problem(handles);
    require(size != nullptr, bad_parameter, "there is no place for the size");
    require_acceptable(algorithm);
    *size = problem.workspace_size();
  });
}

template <class T>
void compute(const Problem& problem, const Operands& operands, std::span<std::byte> workspace) {
  const auto x = elements_at<T>(operands.x, problem.x.size(), bad_parameter);
  const auto w = elements_at<T>(operands.w, problem.w.size(), bad_parameter);
  const auto y = elements_at<T>(operands.y, problem.y.size(), bad_parameter);
  const Unknown unknown = operands.unknown;
  const auto result = unknown == Unknown::x ? x : unknown == Unknown::w ? w : y;
  require(overlap(result, x) + overlap(result, w) + overlap(result, y) == 1, bad_parameter,
          "the result overlaps an operand");
  for (const auto array : {x, w, y}) {
    require(!overlap(workspace, std::as_writable_bytes(array)), bad_parameter,
            "the workspace overlaps an array");
  }
  std::memset(workspace.data(), 0xFF, workspace.size());

  std::vector<double, Malloc<double>> sums(result.size());
  problem.for_each_term([&](std::size_t in_x, std::size_t in_w, std::size_t in_y) {
    switch (unknown) {
      case Unknown::x: sums[in_x] += double{w[in_w]} * y[in_y]; break;
      case Unknown::w: sums[in_w] += double{x[in_x]} * y[in_y]; break;
      case Unknown::y: sums[in_y] += double{x[in_x]} * w[in_w]; break;
    }
  });
  const T alpha = *static_cast<const T*>(operands.alpha);
  const T beta = *static_cast<const T*>(operands.beta);
  for (std::size_t index = 0; index < result.size(); ++index) {
    result[index] = static_cast<T>(alpha * sums[index] + (beta == 0 ? 0 : beta * result[index]));
  }
}

int convolve(const char* function, const Descriptors& handles, const Operands& operands, int algorithm,
             void* workspace, std::size_t workspace_size) {
  return locked_status_of(function, [&] {
    const Problem problem(handles);
    require_acceptable(algorithm);
    require(is_on_host(operands.alpha) && is_on_host(operands.beta), bad_parameter,
            "alpha or beta is not on the host");
    require(workspace_size >= problem.workspace_size(), bad_parameter, "the workspace is too small");
    const auto scratch = elements_at<std::byte>(workspace, workspace_size, bad_parameter);
    (problem.x.type == float32 ? compute<float> : compute<double>)(problem, operands, scratch);
    ++counts.library_calls;
  });
}

}  // namespace

extern "C" {

int cudnnGetConvolutionForwardAlgorithm_v7(void* handle, void* x, void* w, void* convolution, void* y,
                                           int capacity, int* count, Rating* ratings) {
  return rate(__func__, {handle, x, w, convolution, y}, capacity, count, ratings);
}

int cudnnGetConvolutionBackwardDataAlgorithm_v7(void* handle, void* w, void* y, void* convolution, void* x,
                                                int capacity, int* count, Rating* ratings) {
  return rate(__func__, {handle, x, w, convolution, y}, capacity, count, ratings);
}

int cudnnGetConvolutionBackwardFilterAlgorithm_v7(void* handle, void* x, void* y, void* convolution, void* w,
                                                  int capacity, int* count, Rating* ratings) {
  return rate(__func__, {handle, x, w, convolution, y}, capacity, count, ratings);
}

int cudnnGetConvolutionForwardWorkspaceSize(void* handle, void* x, void* w, void* convolution, void* y,
                                            int algorithm, std::size_t* size) {
  return measure(__func__, {handle, x, w, convolution, y}, algorithm, size);
}

int cudnnGetConvolutionBackwardDataWorkspaceSize(void* handle, void* w, void* y, void* convolution, void* x,
                                                 int algorithm, std::size_t* size) {
  return measure(__func__, {handle, x, w, convolution, y}, algorithm, size);
}

int cudnnGetConvolutionBackwardFilterWorkspaceSize(void* handle, void* x, void* y, void* convolution, void* w,
                                                   int algorithm, std::size_t* size) {
  return measure(__func__, {handle, x, w, convolution, y}, algorithm, size);
}

int cudnnConvolutionForward(void* handle, const void* alpha, void* x, const void* x_data, void* w,
                            const void* w_data, void* convolution, int algorithm, void* workspace,
                            std::size_t workspace_size, const void* beta, void* y, void* y_data) {
  return convolve(__func__, {handle, x, w, convolution, y}, {Unknown::y, x_data, w_data, y_data, alpha, beta},
                  algorithm, workspace, workspace_size);
}

int cudnnConvolutionBackwardData(void* handle, const void* alpha, void* w, const void* w_data, void* y,
                                 const void* y_data, void* convolution, int algorithm, void* workspace,
                                 std::size_t workspace_size, const void* beta, void* x, void* x_data) {
  return convolve(__func__, {handle, x, w, convolution, y}, {Unknown::x, x_data, w_data, y_data, alpha, beta},
                  algorithm, workspace, workspace_size);
}

int cudnnConvolutionBackwardFilter(void* handle, const void* alpha, void* x, const void* x_data, void* y,
                                   const void* y_data, void* convolution, int algorithm, void* workspace,
                                   std::size_t workspace_size, const void* beta, void* w, void* w_data) {
  return convolve(__func__, {handle, x, w, convolution, y}, {Unknown::w, x_data, w_data, y_data, alpha, beta},
                  algorithm, workspace, workspace_size);
}
}

}  // namespace stand_in::cudnn
