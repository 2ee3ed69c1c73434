#pragma once

#include <type_traits>

#include <weft/core/dlpack.hpp>
#include <weft/core/printing.hpp>
#include <weft/cuda/device.hpp>
#include <weft/cuda/runtime/memory.hpp>

namespace weft {

/// The base of device arrays. It lies in this namespace so that unqualified calls find weft's functions.
template <class T, int Rank, bool Owns>
struct OnDevice {
  using element_type = T;
  using value_type = std::remove_const_t<T>;
  static constexpr int rank = Rank;
  static constexpr bool is_on_device = true;
  static constexpr bool owns_elements = Owns;
};

namespace cuda {

/// Elements in a GPU's memory that someone else owns. Strides count elements, and may be zero or negative.
template <Element T, int Rank = dynamic>
class View : public OnDevice<T, Rank, false> {
 public:
  using OnHost =
      std::conditional_t<Rank == dynamic, xt::xarray<std::remove_const_t<T>>,
                         xt::xtensor<std::remove_const_t<T>, std::size_t{detail::greater(Rank, 0)}>>;

  View(const weft::View<T, Rank>& elements, Device device)
      : elements_{detail::erase_type(elements), device.index()} {}

  /// A device pointer.
  T* data() const { return elements_.as<T>(); }
  const Shape& shape() const { return elements_.shape; }
  const Dims& strides() const { return elements_.strides; }
  Device device() const { return Device(elements_.device); }

  /// Waits for the current stream.
  OnHost to_host() const {
    auto extents = xtl::make_sequence<typename OnHost::shape_type>(static_cast<std::size_t>(shape().size()));
    for (int axis = 0; auto& extent : extents) extent = static_cast<std::size_t>(shape()[axis++]);
    auto copy = OnHost::from_shape(extents);
    detail::gpu::download(copy.data(), elements_);
    return copy;
  }

  friend const detail::Resident& resident(const View& view) { return view.elements_; }
  friend std::ostream& operator<<(std::ostream& stream, const View& view) { return stream << view.to_host(); }

 private:
  detail::Resident elements_;
};

}  // namespace cuda

namespace detail::gpu {

/// Asks the driver which device the elements are on.
template <class T, int Rank>
cuda::View<T, Rank> located_view(const View<T, Rank>& elements) {
  count_devices();
  int device = 0;
  if (element_count(elements.shape) > 0 &&
      driver().get_pointer_attribute.unchecked(&device, Driver::pointer_device_ordinal,
                                               as_address(elements.data)) != 0) {
    fail<ValueError>(
        "cuda::view: the pointer is not to a device's memory; copy host elements there with cuda::Array");
  }
  return {elements, cuda::Device(device)};
}

}  // namespace detail::gpu

namespace cuda {

// As `weft::view`, for a pointer to a device's memory.

template <Element T, std::size_t N>
View<T, int{N}> view(T* data, const detail::Integer (&shape)[N]) {
  return detail::gpu::located_view(weft::view(data, shape));
}

template <Element T, std::size_t N>
View<T, int{N}> view(T* data, const detail::Integer (&shape)[N], const detail::Integer (&strides)[N]) {
  return detail::gpu::located_view(weft::view(data, shape, strides));
}

template <Element T, std::convertible_to<Dims> Extents>
auto view(T* data, const Extents& shape) {
  return detail::gpu::located_view(weft::view(data, shape));
}

template <Element T, std::convertible_to<Dims> Extents>
auto view(T* data, const Extents& shape, const Dims& strides) {
  return detail::gpu::located_view(weft::view(data, shape, strides));
}

/// As `weft::from_dlpack`, for a tensor on a CUDA device.
template <Element T, int Rank = dynamic, detail::dlpack::Readable D>
View<T, Rank> from_dlpack(const D& tensor) {
  return detail::gpu::located_view(detail::dlpack::view_of<T, Rank>(tensor, true));
}

}  // namespace cuda
}  // namespace weft
