// Generated from include/weft by `./dev single`. Do not edit.
//
// MIT License
//
// Copyright (c) 2026 The weft authors
//
// Permission is hereby granted, free of charge, to any person obtaining a copy
// of this software and associated documentation files (the "Software"), to deal
// in the Software without restriction, including without limitation the rights
// to use, copy, modify, merge, publish, distribute, sublicense, and/or sell
// copies of the Software, and to permit persons to whom the Software is
// furnished to do so, subject to the following conditions:
//
// The above copyright notice and this permission notice shall be included in all
// copies or substantial portions of the Software.
//
// THE SOFTWARE IS PROVIDED "AS IS", WITHOUT WARRANTY OF ANY KIND, EXPRESS OR
// IMPLIED, INCLUDING BUT NOT LIMITED TO THE WARRANTIES OF MERCHANTABILITY,
// FITNESS FOR A PARTICULAR PURPOSE AND NONINFRINGEMENT. IN NO EVENT SHALL THE
// AUTHORS OR COPYRIGHT HOLDERS BE LIABLE FOR ANY CLAIM, DAMAGES OR OTHER
// LIABILITY, WHETHER IN AN ACTION OF CONTRACT, TORT OR OTHERWISE, ARISING FROM,
// OUT OF OR IN CONNECTION WITH THE SOFTWARE OR THE USE OR OTHER DEALINGS IN THE
// SOFTWARE.

#pragma once

#include "weft.hpp"

// ---- weft/dlpack.hpp
#ifndef WEFT_DLPACK_HPP
#define WEFT_DLPACK_HPP

// DLPack tensors, in and out. The structs are the caller's, from any version of dlpack.h: weft declares none.

// <windows.h> defines these as macros.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

// ---- weft/core/dlpack.hpp
#ifndef WEFT_CORE_DLPACK_HPP
#define WEFT_CORE_DLPACK_HPP

#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>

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
#endif

namespace weft {
namespace detail::dlpack {

/// All that an exported tensor points at. `A` is a reference if the array is only lent.
template <class D, class A>
struct Exported {
  explicit Exported(A&& given) : array(std::forward<A>(given)) {}

  A array;
  Resident elements = resident_of(array);
  D managed{};
};

template <class A>
inline constexpr bool is_read_only = std::is_const_v<A>;
template <Array A>
inline constexpr bool is_read_only<A> = std::is_const_v<typename LocatedOf<A>::element_type>;
template <DeviceArray A>
inline constexpr bool is_read_only<A> =
    std::is_const_v<typename A::element_type> || (A::owns_elements && std::is_const_v<A>);

}  // namespace detail::dlpack

/// Views a `DLTensor`, a `DLManagedTensor` or a `DLManagedTensorVersioned`, which stays the caller's to
/// delete. `T` must be const if the tensor is read-only.
template <Element T, int Rank = dynamic, detail::dlpack::Readable D>
View<T, Rank> from_dlpack(const D& tensor) {
  return detail::dlpack::view_of<T, Rank>(tensor, false);
}

/// A new `DLManagedTensor` or `DLManagedTensorVersioned` that shows a Tensor's or an array's own elements.
/// It owns a temporary or moved container until its `deleter` is called. Any other elements must outlive it.
template <detail::dlpack::Managed D, class A>
  requires detail::Array<A> || detail::DeviceArray<A> || std::is_same_v<std::remove_cvref_t<A>, Tensor>
[[nodiscard]] D* to_dlpack(A&& array) {
  namespace dlpack = detail::dlpack;
  using Exported = dlpack::Exported<D, A>;
  constexpr bool is_read_only = dlpack::is_read_only<std::remove_reference_t<A>>;
  static_assert(
      dlpack::Versioned<D> || !is_read_only,
      "weft: a DLManagedTensor cannot be read-only; export const elements as a DLManagedTensorVersioned");

  auto* exported = new Exported(std::forward<A>(array));
  detail::Resident& elements = exported->elements;
  D& managed = exported->managed;
  managed.manager_ctx = exported;
  managed.deleter = [](D* self) { delete static_cast<Exported*>(self->manager_ctx); };
  if constexpr (dlpack::Versioned<D>) {
    managed.version.major = dlpack::major_version;
    managed.flags = is_read_only ? dlpack::read_only_flag : 0;
  }
  auto& tensor = managed.dl_tensor;
  tensor.data = elements.data;
  const bool is_on_host = elements.device == detail::Resident::host;
  tensor.device.device_type =
      static_cast<decltype(tensor.device.device_type)>(is_on_host ? dlpack::cpu : dlpack::cuda);
  tensor.device.device_id = is_on_host ? 0 : elements.device;
  tensor.ndim = elements.shape.size();
  tensor.dtype = {dlpack::code_of(elements.dtype), static_cast<std::uint8_t>(dlpack::bits_of(elements.dtype)),
                  1};
  tensor.shape = elements.shape.begin();
  tensor.strides = elements.strides.begin();
  return &managed;
}

}  // namespace weft

#pragma pop_macro("max")
#pragma pop_macro("min")
#endif
