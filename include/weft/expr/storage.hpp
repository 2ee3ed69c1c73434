#pragma once

#include <cstring>
#include <memory>
#include <ranges>
#include <type_traits>
#include <utility>

#include <weft/core/device.hpp>
#include <weft/core/strided.hpp>
#include <weft/core/view.hpp>

namespace xt {
template <class CT, class S, layout_type L, class FST>
class xstrided_view;
}  // namespace xt

// Who owns a leaf's elements. A container that has a name is referred to, so it may be refilled or resized
// between evaluations. A temporary one is moved to the heap and shared by all copies of the expression,
// unless it is small and of a fixed size. A view is copied. The leaf's type never mentions the array's, which
// keeps xtensor's functions out of argument-dependent lookup.
namespace weft::detail {

/// One of Eigen's maps, blocks, `Ref`s and wrappers.
template <class A>
concept EigenView = EigenArray<A> && !EigenContainer<A>;

/// Any matrix converts to a `Ref<const T>`, since that may keep a copy.
template <class A>
concept EigenRef = requires { typename A::PointerType; } && std::is_convertible_v<typename A::PlainObject, A>;

template <class A>
concept EigenBorrower = EigenView<A> && std::is_trivially_destructible_v<A> && !EigenRef<A>;

/// False if `A` is known never to own them.
template <class A>
struct OwnsElements : std::bool_constant<!std::ranges::enable_borrowed_range<A> && !is_view<A> &&
                                         !Mdspan<A> && !EigenBorrower<A>> {};

template <class Closure>
using ClosureOwns = std::conjunction<std::negation<std::is_lvalue_reference<Closure>>,
                                     OwnsElements<std::remove_cvref_t<Closure>>>;

template <class Closure, class... Slices>
struct OwnsElements<xt::xview<Closure, Slices...>> : ClosureOwns<Closure> {};
template <class Closure, class S, xt::layout_type L, class Storage>
struct OwnsElements<xt::xstrided_view<Closure, S, L, Storage>> : ClosureOwns<Closure> {};
template <class Closure, xt::layout_type L, class S, class Tag>
struct OwnsElements<xt::xarray_adaptor<Closure, L, S, Tag>> : ClosureOwns<Closure> {};
template <class Closure, std::size_t N, xt::layout_type L, class Tag>
struct OwnsElements<xt::xtensor_adaptor<Closure, N, L, Tag>> : ClosureOwns<Closure> {};
template <class Closure, std::size_t N, xt::layout_type L, class Tag>
struct OwnsElements<xt::xtensor_view<Closure, N, L, Tag>> : ClosureOwns<Closure> {};
template <class Closure, class S, xt::layout_type L, bool Sharable, class Tag>
struct OwnsElements<xt::xfixed_adaptor<Closure, S, L, Sharable, Tag>> : ClosureOwns<Closure> {};
template <class Pointer, class Allocator>
struct OwnsElements<xt::xbuffer_adaptor<Pointer, xt::no_ownership, Allocator>> : std::false_type {};

/// A view that may own what it shows, but never moves it. If it has a name, it is copied like any other.
template <class A>
concept FixedView =
    EigenView<A> || std::ranges::enable_view<A> || requires(const A& array) { array.expression(); };

/// A range with no destructor has no memory to free. Either its elements lie inside it, or it only points at
/// them, and the type does not tell which.
template <class A>
concept InlineOrView = RangeArray<A> && std::is_class_v<A> && std::is_trivially_destructible_v<A> &&
                       !requires { std::tuple_size<A>::value; };

/// An expression of xtensor's or Eigen's with no memory of its own, such as `a + b`. It is evaluated when it
/// becomes an operand.
template <class A>
concept LazyArray =
    !Array<A> && (xt::is_xexpression<std::remove_cvref_t<A>>::value || EigenDense<std::remove_cvref_t<A>>);

template <class A>
auto evaluate_lazy(A& array) {
  if constexpr (EigenDense<A>) {
    return typename A::PlainObject(array);
  } else {
    return xt::temporary_type_t<std::remove_const_t<A>>(array);
  }
}

// Each way to hold an array has `elements()`, and an `==` that is true only if both surely show the same
// ones.

template <class Pointer, int Rank>
struct HeldContainer {
  Pointer container;
  CompactFor<Rank> (*describe)(const void*);

  WEFT_INLINE CompactFor<Rank> elements() const { return describe(std::to_address(container)); }
  bool operator==(const HeldContainer&) const = default;
};

template <class A>
inline auto describe_container(const void* container) {
  return compact(*static_cast<const A*>(container));
}

/// The same with the function in its type, where it can be inlined.
template <auto Describe>
struct HeldKnownContainer {
  const void* container;

  WEFT_INLINE auto elements() const { return Describe(container); }
  bool operator==(const HeldKnownContainer&) const = default;
};

/// A named array whose type tells all but where it is.
template <class T, auto Shape, auto Strides>
struct HeldInline {
  static constexpr int rank = Shape.size();
  std::byte* data;

  WEFT_INLINE Compact<rank> elements() const {
    return {data, dtype_of<T>, per_axis<rank>(Shape), per_axis<rank>(Strides)};
  }
  bool operator==(const HeldInline&) const = default;
};

/// A copy of a small temporary one. With no name, nothing needs the copies to be one array.
template <class T, auto Shape, auto Strides, std::size_t Count>
struct HeldCopy {
  T values[Count];

  WEFT_INLINE auto elements() const {
    return HeldInline<T, Shape, Strides>{reinterpret_cast<std::byte*>(const_cast<T*>(values))}.elements();
  }
  bool operator==(const HeldCopy& other) const {
    return std::memcmp(values, other.values, sizeof(values)) == 0;
  }
};

/// Copied word by word. An expression is copied at every op, and a copy in wide blocks has to wait for the
/// narrow stores before it.
template <int Rank>
struct HeldView {
  Compact<Rank> viewed;

  [[gnu::always_inline]] explicit HeldView(const Compact<Rank>& array) {
    viewed.data = array.data;
    viewed.dtype = array.dtype;
#pragma GCC unroll 8
    for (std::size_t axis = 0; axis < array.shape.size(); ++axis) {
      viewed.shape[axis] = array.shape[axis];
      viewed.strides[axis] = array.strides[axis];
    }
  }
  [[gnu::always_inline]] HeldView(const HeldView& other) : HeldView(other.viewed) {}
  HeldView& operator=(const HeldView&) = default;
  ~HeldView() = default;

  WEFT_INLINE const Compact<Rank>& elements() const { return viewed; }

  WEFT_INLINE bool operator==(const HeldView& other) const {
    bool same = viewed.data == other.viewed.data && viewed.dtype == other.viewed.dtype;
#pragma GCC unroll 8
    for (std::size_t axis = 0; axis < viewed.shape.size(); ++axis)
      same &= viewed.shape[axis] == other.viewed.shape[axis] &&
              viewed.strides[axis] == other.viewed.strides[axis];
    return same;
  }
};

template <>
struct HeldView<dynamic> {
  Strided viewed;

  const Strided& elements() const { return viewed; }

  bool operator==(const HeldView& other) const {
    return viewed.dtype == other.viewed.dtype && same_elements(viewed, other.viewed);
  }
};

/// A named `InlineOrView`: a container if its elements lie inside it, and otherwise a view.
template <int Rank>
struct HeldRange {
  HeldView<Rank> view;
  HeldContainer<const void*, Rank> owner{};

  template <InlineOrView A>
  explicit HeldRange(const A& range) : view(compact(range)) {
    const Index offset =
        address_of(view.viewed.data) - address_of(reinterpret_cast<const std::byte*>(std::addressof(range)));
    if (offset >= 0 && offset < Index{sizeof(A)}) owner = {std::addressof(range), describe_container<A>};
  }

  Compact<Rank> elements() const { return owner.container != nullptr ? owner.elements() : view.elements(); }

  bool operator==(const HeldRange& other) const {
    return owner == other.owner && (owner.container != nullptr || view == other.view);
  }
};

template <class T>
struct HeldScalar {
  T value;

  WEFT_INLINE Compact<0> elements() const {
    return {reinterpret_cast<std::byte*>(const_cast<T*>(&value)), dtype_of<T>, {}, {}};
  }

  bool operator==(const HeldScalar& other) const { return std::memcmp(&value, &other.value, sizeof(T)) == 0; }
};

/// A device array. `Source` points at a container, or is a view's elements.
template <class Source>
struct HeldOnDevice {
  Source source;
  Resident (*describe)(const Source&);

  Resident elements() const { return describe(source); }
  bool operator==(const HeldOnDevice& other) const { return same_elements(elements(), other.elements()); }
};

template <class Held>
inline constexpr bool is_held_on_device = false;
template <class Source>
inline constexpr bool is_held_on_device<HeldOnDevice<Source>> = true;

template <DeviceArray A>
auto hold_on_device(A&& array) {
  using Plain = std::remove_cvref_t<A>;
  constexpr auto describe = [](const auto& pointer) {
    return resident(*static_cast<const Plain*>(std::to_address(pointer)));
  };
  if constexpr (!Plain::owns_elements) {
    return HeldOnDevice<Resident>{resident(array), [](const Resident& elements) { return elements; }};
  } else if constexpr (std::is_lvalue_reference_v<A>) {
    return HeldOnDevice<const void*>{std::addressof(array), describe};
  } else {
    return HeldOnDevice<std::shared_ptr<const void>>{std::make_shared<const Plain>(std::forward<A>(array)),
                                                     describe};
  }
}

/// How many elements reach from an array's first to its last, where no stride is negative.
constexpr Index span_of(const Shape& shape, const Dims& strides) {
  Index last = 0;
  for (int axis = 0; axis < shape.size(); ++axis) last += (shape[axis] - 1) * strides[axis];
  return element_count(shape) == 0 ? 0 : last + 1;
}

/// Unless its extents are `Stated`, containers of a run-time size share one type, so that a list of inputs
/// may mix them.
template <bool Stated = false, bool HasLabel = true, Array A>
[[gnu::always_inline]] inline auto hold(A&& array) {
  using Plain = std::remove_cvref_t<A>;
  constexpr int rank = ViewOf<const Plain>::rank;
  constexpr bool is_named = std::is_lvalue_reference_v<A>;
  if constexpr (!OwnsElements<Plain>::value || (is_named && FixedView<Plain>)) {
    return HeldView<rank>{compact(std::as_const(array))};
  } else if constexpr (is_inline<Plain> && (is_named || (!HasLabel && sizeof(Plain) <= 512))) {
    using T = Canonical<typename ViewOf<Plain>::value_type>;
    constexpr auto shape = per_axis<rank>(ExtentsOf<Plain>::shape());
    constexpr auto strides = per_axis<rank>(strides_of_type<Plain, T, ExtentsOf<Plain>>());
    if constexpr (is_named) {
      return HeldInline<T, shape, strides>{compact(array).data};
    } else {
      constexpr Index count = span_of(shape, strides);
      HeldCopy<T, shape, strides, std::size_t{greater(count, 1)}> copy{};
      if constexpr (count > 0) std::memcpy(copy.values, compact(array).data, sizeof(copy.values));
      return copy;
    }
  } else if constexpr (is_named && InlineOrView<Plain>) {
    return HeldRange<rank>(array);
  } else if constexpr (is_named && Stated) {
    return HeldKnownContainer<describe_container<Plain>>{std::addressof(array)};
  } else if constexpr (is_named) {
    return HeldContainer<const void*, rank>{std::addressof(array), describe_container<Plain>};
  } else {
    return HeldContainer<std::shared_ptr<const void>, rank>{
        std::make_shared<const Plain>(std::forward<A>(array)), describe_container<Plain>};
  }
}

}  // namespace weft::detail
