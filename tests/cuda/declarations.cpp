// Holds weft's declarations of NVIDIA's functions, structs and constants against the toolkit's headers. It
// passes by compiling.

#include <cstddef>
#include <string_view>
#include <type_traits>

#include <cublas_v2.h>
#include <cuda.h>
#include <cudnn.h>
#include <nvrtc.h>

#include <weft/cuda/api/cublas.hpp>
#include <weft/cuda/api/cudnn.hpp>
#include <weft/cuda/api/driver.hpp>
#include <weft/cuda/api/nvrtc.hpp>

namespace {

using namespace weft::detail::gpu;

template <class T, class... Options>
constexpr bool is_one_of = (std::is_same_v<T, Options> || ...);

/// weft's spelling of a type of NVIDIA's.
template <class T>
struct Spelling : std::type_identity<T> {};

template <class T>
using Spelt = typename Spelling<T>::type;

template <class T>
struct Spelling<const T> : std::type_identity<const Spelt<T>> {};

template <class T>
struct Spelling<T*> : std::type_identity<Spelt<T>*> {};

template <class Result, class... Parameters>
struct Spelling<Result(Parameters...)> : std::type_identity<Spelt<Result>(Spelt<Parameters>...)> {};

template <class T>
  requires(std::is_enum_v<T> && !std::is_const_v<T> && sizeof(T) == sizeof(int))
struct Spelling<T> : std::type_identity<int> {};

template <class T>
  requires is_one_of<T*, CUcontext, CUstream, CUmemoryPool, CUmodule, CUfunction, nvrtcProgram,
                     cublasHandle_t, cudnnHandle_t, cudnnTensorDescriptor_t, cudnnFilterDescriptor_t,
                     cudnnConvolutionDescriptor_t>
struct Spelling<T*> : std::type_identity<void*> {};

template <>
struct Spelling<CUmemPoolProps> : std::type_identity<PoolProperties> {};

template <class T>
  requires is_one_of<T, cudnnConvolutionFwdAlgoPerf_t, cudnnConvolutionBwdDataAlgoPerf_t,
                     cudnnConvolutionBwdFilterAlgoPerf_t>
struct Spelling<T> : std::type_identity<AlgorithmRating> {};

/// Stands for a member that has been checked.
template <class Member, class Real, weft::detail::Name Symbol>
struct Checked : std::type_identity<Member> {
  static_assert(Member::symbol == Symbol.view(), "the header gives this function another symbol");
  static_assert(std::is_same_v<decltype(Member::unchecked), Spelt<Real>* const>, "the signatures differ");
};

/// Whether the checks account for all of `Api`. Naming one twice is a duplicate base, and does not compile.
template <class Api, class... Checks>
constexpr bool covers() {
  struct Members : Library, Checks::type... {};
  return sizeof(Members) == sizeof(Api);
}

// The second macro sees the name after the header's own macros have changed it.
#define FUNCTION(member, name) EXPANDED_FUNCTION(member, name)
#define EXPANDED_FUNCTION(member, symbol) Checked<decltype(member), decltype(symbol), #symbol>

#define SAME_FIELD(Ours, ours, Theirs, theirs)         \
  (offsetof(Ours, ours) == offsetof(Theirs, theirs) && \
   std::is_same_v<decltype(Ours::ours), Spelt<decltype(Theirs{}.theirs)>>)

static_assert(
    covers<Driver, FUNCTION(Driver::error_string, cuGetErrorString), FUNCTION(Driver::start, cuInit),
           FUNCTION(Driver::count_devices, cuDeviceGetCount), FUNCTION(Driver::get_device, cuDeviceGet),
           FUNCTION(Driver::get_name, cuDeviceGetName), FUNCTION(Driver::get_attribute, cuDeviceGetAttribute),
           FUNCTION(Driver::retain_context, cuDevicePrimaryCtxRetain),
           FUNCTION(Driver::get_context, cuCtxGetCurrent), FUNCTION(Driver::push_context, cuCtxPushCurrent),
           FUNCTION(Driver::pop_context, cuCtxPopCurrent),
           FUNCTION(Driver::wait_for_context, cuCtxSynchronize),
           FUNCTION(Driver::wait_for_stream, cuStreamSynchronize),
           FUNCTION(Driver::get_free_memory, cuMemGetInfo), FUNCTION(Driver::create_pool, cuMemPoolCreate),
           FUNCTION(Driver::set_pool_attribute, cuMemPoolSetAttribute),
           FUNCTION(Driver::trim_pool, cuMemPoolTrimTo), FUNCTION(Driver::allocate, cuMemAllocFromPoolAsync),
           FUNCTION(Driver::release, cuMemFreeAsync), FUNCTION(Driver::fill_bytes, cuMemsetD8Async),
           FUNCTION(Driver::upload, cuMemcpyHtoDAsync), FUNCTION(Driver::download, cuMemcpyDtoHAsync),
           FUNCTION(Driver::copy, cuMemcpyDtoDAsync),
           FUNCTION(Driver::get_pointer_attribute, cuPointerGetAttribute),
           FUNCTION(Driver::load_module, cuModuleLoadData),
           FUNCTION(Driver::get_function, cuModuleGetFunction), FUNCTION(Driver::launch, cuLaunchKernel)>());

static_assert(
    covers<Nvrtc, FUNCTION(Nvrtc::error_string, nvrtcGetErrorString),
           FUNCTION(Nvrtc::get_version, nvrtcVersion), FUNCTION(Nvrtc::create, nvrtcCreateProgram),
           FUNCTION(Nvrtc::destroy, nvrtcDestroyProgram), FUNCTION(Nvrtc::compile, nvrtcCompileProgram),
           FUNCTION(Nvrtc::get_log_size, nvrtcGetProgramLogSize),
           FUNCTION(Nvrtc::get_log, nvrtcGetProgramLog), FUNCTION(Nvrtc::get_binary_size, nvrtcGetCUBINSize),
           FUNCTION(Nvrtc::get_binary, nvrtcGetCUBIN)>());

static_assert(covers<Cublas, FUNCTION(Cublas::error_string, cublasGetStatusString),
                     FUNCTION(Cublas::create, cublasCreate), FUNCTION(Cublas::destroy, cublasDestroy),
                     FUNCTION(Cublas::set_stream, cublasSetStream),
                     FUNCTION(Cublas::multiply_floats, cublasSgemmStridedBatched_64),
                     FUNCTION(Cublas::multiply_doubles, cublasDgemmStridedBatched_64)>());

static_assert(
    covers<Cudnn, FUNCTION(Cudnn::error_string, cudnnGetErrorString), FUNCTION(Cudnn::create, cudnnCreate),
           FUNCTION(Cudnn::destroy, cudnnDestroy), FUNCTION(Cudnn::set_stream, cudnnSetStream),
           FUNCTION(Cudnn::create_tensor, cudnnCreateTensorDescriptor),
           FUNCTION(Cudnn::destroy_tensor, cudnnDestroyTensorDescriptor),
           FUNCTION(Cudnn::set_tensor, cudnnSetTensor4dDescriptor),
           FUNCTION(Cudnn::create_filter, cudnnCreateFilterDescriptor),
           FUNCTION(Cudnn::destroy_filter, cudnnDestroyFilterDescriptor),
           FUNCTION(Cudnn::set_filter, cudnnSetFilter4dDescriptor),
           FUNCTION(Cudnn::create_convolution, cudnnCreateConvolutionDescriptor),
           FUNCTION(Cudnn::destroy_convolution, cudnnDestroyConvolutionDescriptor),
           FUNCTION(Cudnn::set_convolution, cudnnSetConvolution2dDescriptor),
           FUNCTION(Cudnn::set_groups, cudnnSetConvolutionGroupCount),
           FUNCTION(Cudnn::set_math_type, cudnnSetConvolutionMathType),
           FUNCTION(Cudnn::rate_forward, cudnnGetConvolutionForwardAlgorithm_v7),
           FUNCTION(Cudnn::rate_by_data, cudnnGetConvolutionBackwardDataAlgorithm_v7),
           FUNCTION(Cudnn::rate_by_filter, cudnnGetConvolutionBackwardFilterAlgorithm_v7),
           FUNCTION(Cudnn::measure_forward, cudnnGetConvolutionForwardWorkspaceSize),
           FUNCTION(Cudnn::measure_by_data, cudnnGetConvolutionBackwardDataWorkspaceSize),
           FUNCTION(Cudnn::measure_by_filter, cudnnGetConvolutionBackwardFilterWorkspaceSize),
           FUNCTION(Cudnn::forward, cudnnConvolutionForward),
           FUNCTION(Cudnn::by_data, cudnnConvolutionBackwardData),
           FUNCTION(Cudnn::by_filter, cudnnConvolutionBackwardFilter)>());

static_assert(std::is_same_v<Address, CUdeviceptr>);

static_assert(Driver::out_of_memory == CUDA_ERROR_OUT_OF_MEMORY);
static_assert(Driver::stub_library == CUDA_ERROR_STUB_LIBRARY);
static_assert(Driver::no_device == CUDA_ERROR_NO_DEVICE);
static_assert(Driver::capability_major == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
static_assert(Driver::capability_minor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
static_assert(Driver::pointer_device_ordinal == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
static_assert(Driver::pool_release_threshold == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);

static_assert(Cublas::plain == CUBLAS_OP_N);
static_assert(Cublas::transposed == CUBLAS_OP_T);

static_assert(Cudnn::nchw == CUDNN_TENSOR_NCHW);
static_assert(Cudnn::float32 == CUDNN_DATA_FLOAT);
static_assert(Cudnn::float64 == CUDNN_DATA_DOUBLE);
static_assert(Cudnn::cross_correlation == CUDNN_CROSS_CORRELATION);
static_assert(Cudnn::transforming_forward ==
              std::array<int, 4>{CUDNN_CONVOLUTION_FWD_ALGO_FFT, CUDNN_CONVOLUTION_FWD_ALGO_FFT_TILING,
                                 CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD,
                                 CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD_NONFUSED});
static_assert(Cudnn::transforming_by_data ==
              std::array<int, 4>{CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT,
                                 CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT_TILING,
                                 CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD,
                                 CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD_NONFUSED});
static_assert(Cudnn::transforming_by_filter ==
              std::array<int, 4>{CUDNN_CONVOLUTION_BWD_FILTER_ALGO_FFT,
                                 CUDNN_CONVOLUTION_BWD_FILTER_ALGO_FFT_TILING,
                                 CUDNN_CONVOLUTION_BWD_FILTER_ALGO_WINOGRAD,
                                 CUDNN_CONVOLUTION_BWD_FILTER_ALGO_WINOGRAD_NONFUSED});
static_assert(Cudnn::default_math == CUDNN_DEFAULT_MATH);
static_assert(Cudnn::fma_math == CUDNN_FMA_MATH);
static_assert(Cudnn::deterministic == CUDNN_DETERMINISTIC);

// Function::check takes 0 for success.
static_assert(CUDA_SUCCESS == 0 && NVRTC_SUCCESS == 0 && CUBLAS_STATUS_SUCCESS == 0 &&
              CUDNN_STATUS_SUCCESS == 0);

static_assert(sizeof(PoolProperties) == sizeof(CUmemPoolProps));
static_assert(alignof(PoolProperties) == alignof(CUmemPoolProps));
static_assert(SAME_FIELD(PoolProperties, allocation_type, CUmemPoolProps, allocType));
static_assert(SAME_FIELD(PoolProperties, handle_types, CUmemPoolProps, handleTypes));
static_assert(SAME_FIELD(PoolProperties, location_type, CUmemPoolProps, location.type));
static_assert(SAME_FIELD(PoolProperties, device, CUmemPoolProps, location.id));
static_assert(PoolProperties{}.allocation_type == CU_MEM_ALLOCATION_TYPE_PINNED);
static_assert(PoolProperties{}.handle_types == CU_MEM_HANDLE_TYPE_NONE);
static_assert(PoolProperties{}.location_type == CU_MEM_LOCATION_TYPE_DEVICE);

template <class Real>
constexpr bool is_laid_out_as_rating() {
  static_assert(SAME_FIELD(AlgorithmRating, algorithm, Real, algo));
  static_assert(SAME_FIELD(AlgorithmRating, status, Real, status));
  static_assert(SAME_FIELD(AlgorithmRating, time, Real, time));
  static_assert(SAME_FIELD(AlgorithmRating, memory, Real, memory));
  static_assert(SAME_FIELD(AlgorithmRating, determinism, Real, determinism));
  static_assert(SAME_FIELD(AlgorithmRating, math_type, Real, mathType));
  return sizeof(AlgorithmRating) == sizeof(Real) && alignof(AlgorithmRating) == alignof(Real);
}

static_assert(is_laid_out_as_rating<cudnnConvolutionFwdAlgoPerf_t>());
static_assert(is_laid_out_as_rating<cudnnConvolutionBwdDataAlgoPerf_t>());
static_assert(is_laid_out_as_rating<cudnnConvolutionBwdFilterAlgoPerf_t>());

}  // namespace

int main() {}
