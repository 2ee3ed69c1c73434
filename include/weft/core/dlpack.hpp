#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>

#include <weft/core/strided.hpp>

// Reads and checks the caller's DLPack structs.
namespace weft::detail::dlpack {

// The values of dlpack.h's constants.
enum Device : std::uint8_t { cpu = 1, cuda = 2, cuda_host = 3, rocm_host = 11, cuda_managed = 13 };
enum Code : std::uint8_t { signed_integer = 0, unsigned_integer = 1, floating = 2, bfloat = 4, boolean = 6 };
inline constexpr unsigned major_version = 1;
inline constexpr unsigned read_only_flag = 1;

/// A `DLTensor`.
template <class D>
concept Plain = requires(const D& tensor) { tensor.byte_offset; };

/// A `DLManagedTensor` or a `DLManagedTensorVersioned`.
template <class D>
concept Managed = Plain<decltype(D::dl_tensor)>;

template <class D>
concept Versioned = Managed<D> && requires(const D& tensor) { tensor.version; };

constexpr Code code_of(DType dtype) {
  if (dtype == DType::boolean) return boolean;
  if (dtype == DType::bfloat16) return bfloat;
  if (!is_integer(dtype)) return floating;
  return dtype < DType::uint8 ? signed_integer : unsigned_integer;
}

constexpr int bits_of(DType dtype) { return 8 * static_cast<int>(size_of(dtype)); }

inline std::string type_name(int code, int bits) {
  for (std::size_t index = 0; index < dtype_facts.size(); ++index) {
    const auto dtype = static_cast<DType>(index);
    if (code_of(dtype) == code && bits_of(dtype) == bits) return text(dtype);
  }
  return text(bits, "-bit elements of type code ", code);
}

inline void expect_device(int device, bool wants_gpu) {
  if (device == cuda_managed ||
      (wants_gpu ? device == cuda : device == cpu || device == cuda_host || device == rocm_host))
    return;
  fail<ValueError>("from_dlpack: the tensor is on a device of type ", device,
                   wants_gpu        ? "; copy it to a CUDA device first, or view it with weft::from_dlpack"
                   : device == cuda ? "; copy it to the CPU first, or view it with weft::cuda::from_dlpack"
                                    : "; copy it to the CPU first");
}

void expect_elements(const Plain auto& tensor, DType dtype) {
  if (tensor.dtype.lanes != 1)
    fail<TypeError>("from_dlpack: the tensor's elements have ", int{tensor.dtype.lanes}, " lanes, not 1");
  if (tensor.dtype.code != code_of(dtype) || tensor.dtype.bits != bits_of(dtype)) {
    fail<TypeError>("from_dlpack: the tensor holds ", type_name(tensor.dtype.code, tensor.dtype.bits),
                    ", not ", dtype);
  }
}

Shape shape_of(const Plain auto& tensor, int rank) {
  if (tensor.ndim < 0 || tensor.ndim > max_rank)
    fail<ShapeError>("from_dlpack: the tensor has ", tensor.ndim, " axes; weft handles 0 to ", int{max_rank});
  if (tensor.ndim > 0 && tensor.shape == nullptr) fail<ValueError>("from_dlpack: the tensor's shape is null");
  Shape shape;
  for (int axis = 0; axis < tensor.ndim; ++axis) shape.push_back(tensor.shape[axis]);
  if (!is_known(shape)) fail<ShapeError>("from_dlpack: shape ", shape, " has a negative extent");
  if (rank != dynamic && rank != shape.size())
    fail<ShapeError>("from_dlpack: a tensor of shape ", shape, " does not have rank ", rank);
  return shape;
}

template <class D>
concept Readable = Plain<std::remove_pointer_t<D>> || Managed<std::remove_pointer_t<D>>;

template <class T, int Rank, class D>
View<T, Rank> view_of(const D& tensor, bool wants_gpu) {
  if constexpr (Versioned<D>) {
    if (tensor.version.major != major_version) {
      fail<ValueError>("from_dlpack: the tensor is of DLPack version ", tensor.version.major, ", not ",
                       major_version);
    }
    if (!std::is_const_v<T> && (tensor.flags & read_only_flag) != 0)
      fail<ValueError>("from_dlpack: the tensor is read-only; ask for const elements");
  }
  if constexpr (Managed<D>) {
    return view_of<T, Rank>(tensor.dl_tensor, wants_gpu);
  } else {
    expect_device(static_cast<int>(tensor.device.device_type), wants_gpu);
    expect_elements(tensor, dtype_of<T>);
    const Shape shape = shape_of(tensor, Rank);
    const bool is_empty = element_count(shape) == 0;
    Dims strides = row_major_strides(shape);
    if (is_empty) return {nullptr, shape, strides};
    if (tensor.data == nullptr) fail<ValueError>("from_dlpack: the tensor's data is null");
    std::byte* first = static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
    if (address_of(first) % Index{alignof(T)} != 0)
      fail<ValueError>("from_dlpack: the tensor's elements are not aligned to ", alignof(T), " bytes");
    for (int axis = 0; tensor.strides != nullptr && axis < shape.size(); ++axis)
      strides[axis] = tensor.strides[axis];
    return {reinterpret_cast<T*>(first), shape, strides};
  }
}

template <class T, int Rank, class D>
View<T, Rank> view_of(D* tensor, bool wants_gpu) {
  if (tensor == nullptr) fail<ValueError>("from_dlpack: the tensor is null");
  return view_of<T, Rank>(*tensor, wants_gpu);
}

}  // namespace weft::detail::dlpack
