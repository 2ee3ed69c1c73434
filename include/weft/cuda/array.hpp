#pragma once

#include <utility>

#include <weft/cuda/runtime/tensor_copies.hpp>
#include <weft/cuda/view.hpp>

namespace weft::cuda {

/// An owning, row-major array in a GPU's memory. Copies are deep.
template <Element T, int Rank = dynamic>
class Array : public OnDevice<T, Rank, true> {
 public:
  /// It has no elements and no device until it is assigned to.
  Array() = default;

  /// A copy of an array on the host.
  template <detail::Array A>
  explicit Array(const A& array, Device device = Device()) {
    static_assert(
        dtype_of<typename detail::ViewOf<const A>::value_type> == dtype_of<T>,
        "weft: the host's array and the device's have different element types; convert with weft::cast<T>");
    const detail::Strided given = detail::strided_of(array);
    *this = uninitialized(given.shape, device);
    if (detail::is_row_major(given.shape, given.strides)) {
      detail::gpu::upload(memory_, given.data);
    } else {
      detail::gpu::upload(memory_, Tensor(array).bytes().data());
    }
  }

  /// The result of a Session on that device is copied there, and not through the host.
  explicit Array(const Tensor& tensor, Device device = Device())
      : Array(uninitialized(tensor.shape(), device)) {
    const bool may_be_there = mirror_of(tensor).get() != nullptr && tensor.dtype() == dtype_of<T>;
    const std::byte* there =
        may_be_there ? detail::gpu::TensorCopies::of(tensor).current_on(context_of(device)) : nullptr;
    there != nullptr ? copy_from(there) : detail::gpu::upload(memory_, tensor.data<T>());
  }

  static Array uninitialized(const Shape& shape, Device device = Device()) {
    if (!detail::is_known(shape))
      detail::fail<ShapeError>("cuda::Array: shape ", shape, " has a negative extent");
    if (Rank != dynamic && shape.size() != Rank)
      detail::fail<ShapeError>("cuda::Array: shape ", shape, " does not have rank ", Rank);
    Array array;
    array.memory_ = {context_of(device), detail::element_count(shape) * Index{sizeof(T)}};
    array.shape_ = shape;
    return array;
  }

  static Array zeros(const Shape& shape, Device device = Device()) {
    Array array = uninitialized(shape, device);
    const detail::gpu::Context::Current current(context_of(device));
    if (array.size() > 0)
      detail::gpu::driver().fill_bytes(detail::gpu::as_address(array.data()), 0, array.byte_count(),
                                       detail::gpu::current_stream());
    return array;
  }

  Array(const Array& other) {
    if (!other.has_device()) return;
    *this = uninitialized(other.shape_, other.device());
    copy_from(other.memory_.use());
  }
  Array(Array&& other) noexcept
      : memory_(std::move(other.memory_)), shape_(std::exchange(other.shape_, empty_shape)) {}
  Array& operator=(Array other) noexcept {
    memory_ = std::move(other.memory_);
    shape_ = other.shape_;
    return *this;
  }
  ~Array() = default;

  /// A device pointer.
  T* data() { return reinterpret_cast<T*>(elements()); }
  const T* data() const { return reinterpret_cast<const T*>(elements()); }
  const Shape& shape() const { return shape_; }
  Index size() const { return memory_.bytes() / Index{sizeof(T)}; }
  bool has_device() const { return memory_.context() != nullptr; }
  Device device() const { return Device(has_device() ? memory_.context()->index : 0); }

  View<T, Rank> view() { return {{data(), shape_, detail::row_major_strides(shape_)}, device()}; }
  View<const T, Rank> view() const { return {{data(), shape_, detail::row_major_strides(shape_)}, device()}; }

  /// An `xt::xtensor`, or an `xt::xarray` if the rank is dynamic. It waits for the current stream.
  auto to_host() const { return view().to_host(); }

  friend detail::Resident resident(const Array& array) {
    return {detail::row_major(array.elements(), dtype_of<T>, array.shape_),
            array.has_device() ? array.memory_.context()->index : 0};
  }
  friend std::ostream& operator<<(std::ostream& stream, const Array& array) { return stream << array.view(); }

 private:
  static constexpr Shape empty_shape = Shape::filled(Rank == dynamic ? 1 : Rank, 0);

  std::size_t byte_count() const { return static_cast<std::size_t>(memory_.bytes()); }

  std::byte* elements() const {
    if (Rank == 0 && !has_device())
      detail::fail<ValueError>("cuda::Array: a scalar is read before it is assigned to");
    return memory_.use();
  }

  void copy_from(const std::byte* source) {
    namespace gpu = detail::gpu;
    const gpu::Context::Current current(*memory_.context());
    if (size() > 0)
      gpu::driver().copy(gpu::as_address(data()), gpu::as_address(source), byte_count(),
                         gpu::current_stream());
  }

  detail::gpu::Memory memory_;
  Shape shape_ = empty_shape;
};

template <detail::Array A>
Array(const A&, Device = Device())
    -> Array<typename detail::ViewOf<const A>::value_type, detail::ViewOf<const A>::rank>;

}  // namespace weft::cuda
