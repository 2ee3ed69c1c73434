#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <new>
#include <span>
#include <utility>

#include <weft/core/device.hpp>
#include <weft/core/dims.hpp>
#include <weft/core/dtype.hpp>
#include <weft/core/strided.hpp>
#include <weft/core/view.hpp>

namespace weft {
namespace detail {

inline constexpr std::size_t alignment = 64;

struct AlignedDelete {
  bool owns = true;

  void operator()(std::byte* bytes) const {
    if (owns) ::operator delete(bytes, std::align_val_t{alignment});
  }
};

using AlignedBytes = std::unique_ptr<std::byte, AlignedDelete>;

inline AlignedBytes allocate_aligned(std::size_t size) {
  return AlignedBytes(static_cast<std::byte*>(::operator new(size, std::align_val_t{alignment})));
}

}  // namespace detail

/// An owning, row-major, 64-byte-aligned array whose element type is chosen at run time. Copies are deep.
/// What a GPU has written to it is fetched when its elements are next asked for.
class Tensor {
 public:
  /// An undefined tensor: no type, shape or elements.
  Tensor() = default;

  /// Zeros.
  Tensor(DType dtype, const Shape& shape) : dtype_(dtype), shape_(shape) {
    if (!detail::is_known(shape)) detail::fail<ShapeError>("Tensor: shape ", shape, " has a negative extent");
    storage_ =
        detail::allocate_aligned(static_cast<std::size_t>(detail::element_count(shape)) * size_of(dtype));
    std::memset(storage_.get(), 0, byte_count());
  }

  /// A copy of an array.
  template <detail::Array A>
  explicit Tensor(const A& array) {
    const auto source = view(array);
    using T = typename decltype(source)::value_type;
    *this = Tensor(dtype_of<T>, source.shape);
    T* next = data<T>();
    detail::for_each_offset(source.shape, source.strides,
                            [&](Index offset) { *next++ = source.data[offset]; });
  }

  /// A scalar.
  template <Element T>
  explicit Tensor(T value) : Tensor(dtype_of<T>, {}) {
    *data<T>() = value;
  }

  Tensor(const Tensor& other) : dtype_(other.dtype_), shape_(other.shape_) {
    if (!other.defined()) return;
    storage_ = detail::allocate_aligned(other.byte_count());
    std::memcpy(storage_.get(), other.to_read(), other.byte_count());
  }

  Tensor& operator=(const Tensor& other) { return *this = Tensor(other); }
  Tensor(Tensor&&) noexcept = default;
  Tensor& operator=(Tensor&&) noexcept = default;
  ~Tensor() = default;

  bool defined() const { return storage_ != nullptr; }
  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  Index size() const { return defined() ? detail::element_count(shape_) : 0; }

  std::span<std::byte> bytes() { return {to_change(), byte_count()}; }
  std::span<const std::byte> bytes() const { return {to_read(), byte_count()}; }

  /// The first element. Throws TypeError unless `T` is the tensor's type.
  template <Element T>
  T* data() {
    expect(dtype_of<T>);
    return reinterpret_cast<T*>(to_change());
  }

  template <Element T>
  const T* data() const {
    expect(dtype_of<T>);
    return reinterpret_cast<const T*>(to_read());
  }

  /// The elements as an xtensor adaptor, which is also an operand and a destination for expressions.
  template <Element T>
  auto as() & {
    return adapt(data<T>());
  }

  template <Element T>
  auto as() const& {
    return adapt(data<T>());
  }

  /// A temporary gives an owning array, since an adaptor would dangle.
  template <Element T>
  xt::xarray<T> as() && {
    return adapt(data<T>());
  }

  /// `bytes().data()`, without counting the elements.
  friend std::byte* first_byte(const Tensor& tensor) { return tensor.to_change(); }

  /// Has it show row-major elements that another owns. A copy of it has its own.
  friend void borrow_elements(Tensor& tensor, const detail::Strided& elements) {
    tensor = {};
    tensor.dtype_ = elements.dtype;
    tensor.shape_ = elements.shape;
    tensor.storage_ = detail::AlignedBytes(elements.data, {.owns = false});
  }

  friend const detail::MirrorSlot& mirror_of(const Tensor& tensor) { return tensor.mirror_; }

  /// See seal.hpp.
  friend const detail::MirrorSlot& seal_of(const Tensor& tensor) { return tensor.seal_; }

  /// Only an address: the elements need not be there.
  friend std::byte* place_of_elements(const Tensor& tensor) { return tensor.storage_.get(); }

  /// Frees the copies that devices hold.
  friend void keep_on_host(Tensor& tensor) {
    tensor.to_read();
    tensor.mirror_ = {};
  }

  /// Equal type, shape and bits.
  friend bool operator==(const Tensor& a, const Tensor& b) {
    if (!a.defined() || !b.defined()) return a.defined() == b.defined();
    return a.dtype_ == b.dtype_ && a.shape_ == b.shape_ &&
           std::memcmp(a.to_read(), b.to_read(), a.byte_count()) == 0;
  }

 private:
  std::size_t byte_count() const { return static_cast<std::size_t>(size()) * size_of(dtype_); }

  std::byte* on_host(bool may_change) const {
    if (detail::Mirror* seal = seal_.get(); seal != nullptr) [[unlikely]]
      seal->yield_to_host(storage_.get(), may_change);
    if (detail::Mirror* mirror = mirror_.get(); mirror != nullptr) [[unlikely]]
      mirror->yield_to_host(storage_.get(), may_change);
    return storage_.get();
  }
  const std::byte* to_read() const { return on_host(false); }
  std::byte* to_change() const { return on_host(true); }

  void expect(DType wanted) const {
    if (!defined()) detail::fail<ValueError>("the tensor is undefined");
    if (wanted != dtype_) detail::fail<TypeError>("the tensor holds ", dtype_, ", not ", wanted);
  }

  template <class T>
  auto adapt(T* first) const {
    const xt::svector<std::size_t, max_rank> extents(shape_.begin(), shape_.end());
    return xt::adapt(std::move(first), static_cast<std::size_t>(size()), xt::no_ownership(), extents);
  }

  DType dtype_ = DType::float32;
  Shape shape_;
  detail::AlignedBytes storage_;
  detail::MirrorSlot mirror_;
  detail::MirrorSlot seal_;
};

namespace detail {

template <class A>
concept AnyArray = Array<A> || std::is_same_v<A, Tensor> || std::is_same_v<A, Strided>;

inline const Strided& strided_of(const Strided& array) { return array; }

inline Strided strided_of(const Tensor& tensor) {
  if (!tensor.defined()) fail<ValueError>("the tensor is undefined");
  return row_major(first_byte(tensor), tensor.dtype(), tensor.shape());
}

template <Array A>
Strided strided_of(const A& array) {
  return compact(array);
}

template <class A>
concept ArrayAnywhere = AnyArray<A> || DeviceArray<A> || std::is_same_v<A, Resident>;

template <ArrayAnywhere A>
Resident resident_of(const A& array) {
  if constexpr (std::is_same_v<A, Resident>) {
    return array;
  } else if constexpr (DeviceArray<A>) {
    return resident(array);
  } else {
    return {strided_of(array)};
  }
}

}  // namespace detail
}  // namespace weft
