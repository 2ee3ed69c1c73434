// cuDNN's functions for handles and descriptors.

#include "cudnn_descriptors.hpp"

namespace stand_in::cudnn {
namespace {

template <class Descriptor>
int create(const char* function, void** handle) {
  return locked_status_of(function, [&] { create_handle(handle, Descriptor{}, bad_parameter); });
}

template <class Descriptor>
int destroy(const char* function, void* handle) {
  return locked_status_of(function, [&] { destroy_handle<Descriptor>(handle, bad_parameter); });
}

void require_real(int type) {
  require(type == float32 || type == float64, not_supported, "the stand-in has only float and double");
}

template <class Descriptor>
int set_layout(const char* function, void* handle, int format, const Layout& layout) {
  return locked_status_of(function, [&] {
    require(format == 0, not_supported, "the stand-in has only NCHW");
    require_real(layout.type);
    require(layout.count > 0 && layout.channels > 0 && layout.height > 0 && layout.width > 0, bad_parameter,
            "an extent is not positive");
    require(1.0 * layout.count * layout.channels * layout.height * layout.width < 0x1p31, not_supported,
            "there are 2^31 elements or more");
    object_of<Descriptor>(handle, bad_parameter) = {layout};
  });
}

}  // namespace

extern "C" {

const char* cudnnGetErrorString(int status) {
  switch (status) {
    case 0: return "CUDNN_STATUS_SUCCESS";
    case not_initialized: return "CUDNN_STATUS_NOT_INITIALIZED";
    case bad_parameter: return "CUDNN_STATUS_BAD_PARAM";
    case not_supported: return "CUDNN_STATUS_NOT_SUPPORTED";
    default: return "an unknown status";
  }
}

int cudnnCreate(void** handle) {
  return locked_status_of(
      __func__, [&] { create_handle(handle, Handle{{current_device(not_initialized)}}, bad_parameter); });
}

int cudnnDestroy(void* handle) { return destroy<Handle>(__func__, handle); }

int cudnnSetStream(void* handle, void* stream) {
  return locked_status_of(
      __func__, [&] { object_of<Handle>(handle, bad_parameter).set_stream(stream, bad_parameter); });
}

int cudnnCreateTensorDescriptor(void** handle) { return create<Tensor>(__func__, handle); }
int cudnnCreateFilterDescriptor(void** handle) { return create<Filter>(__func__, handle); }
int cudnnCreateConvolutionDescriptor(void** handle) { return create<Convolution>(__func__, handle); }

int cudnnDestroyTensorDescriptor(void* handle) { return destroy<Tensor>(__func__, handle); }
int cudnnDestroyFilterDescriptor(void* handle) { return destroy<Filter>(__func__, handle); }
int cudnnDestroyConvolutionDescriptor(void* handle) { return destroy<Convolution>(__func__, handle); }

int cudnnSetTensor4dDescriptor(void* handle, int format, int type, int n, int c, int h, int w) {
  return set_layout<Tensor>(__func__, handle, format, {type, n, c, h, w});
}

/// The type and the format come in the other order here.
int cudnnSetFilter4dDescriptor(void* handle, int type, int format, int k, int c, int h, int w) {
  return set_layout<Filter>(__func__, handle, format, {type, k, c, h, w});
}

int cudnnSetConvolution2dDescriptor(void* handle, int padding_y, int padding_x, int stride_y, int stride_x,
                                    int dilation_y, int dilation_x, int mode, int type) {
  return locked_status_of(__func__, [&] {
    Convolution& convolution = object_of<Convolution>(handle, bad_parameter);
    require(padding_y >= 0 && padding_x >= 0, bad_parameter, "a padding is negative");
    require(stride_y > 0 && stride_x > 0 && dilation_y > 0 && dilation_x > 0, bad_parameter,
            "a stride or a dilation is not positive");
    require(mode == 1, not_supported, "the stand-in has only cross-correlation");
    require_real(type);
    convolution.type = type;
    convolution.vertical = {padding_y, stride_y, dilation_y};
    convolution.horizontal = {padding_x, stride_x, dilation_x};
  });
}

int cudnnSetConvolutionGroupCount(void* handle, int groups) {
  return locked_status_of(__func__, [&] {
    require(groups > 0, bad_parameter, "the number of groups is not positive");
    object_of<Convolution>(handle, bad_parameter).groups = groups;
  });
}

int cudnnSetConvolutionMathType(void* handle, int math_type) {
  return locked_status_of(__func__, [&] {
    require(math_type >= default_math && math_type <= fma_math, bad_parameter, "there is no such math type");
    object_of<Convolution>(handle, bad_parameter).math_type = math_type;
  });
}
}

}  // namespace stand_in::cudnn
