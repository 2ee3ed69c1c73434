#pragma once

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

#include <weft/core/dlpack.hpp>
#include <weft/core/tensor.hpp>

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
