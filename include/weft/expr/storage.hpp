#pragma once

#include <memory>
#include <ranges>
#include <type_traits>
#include <utility>

#include <weft/core/strided.hpp>
#include <weft/core/view.hpp>
#include <weft/core/xtensor.hpp>

namespace xt {
template <class CT, class S, layout_type L, class FST>
class xstrided_view;
}  // namespace xt

// Who owns a leaf's elements. A container that has a name is referred to, so it may be refilled or resized
// between evaluations. A temporary one is moved to the heap and shared by all copies of the expression. A
// view is copied. The leaf's type never mentions the array's, which keeps xtensor's functions out of
// argument-dependent lookup.
namespace weft::detail {

template <class A>
struct OwnsElements : std::bool_constant<!std::ranges::enable_borrowed_range<A> && !is_view<A>> {};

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
template <class Pointer, class Allocator>
struct OwnsElements<xt::xbuffer_adaptor<Pointer, xt::no_ownership, Allocator>> : std::false_type {};

/// An xtensor expression with no memory of its own, such as `a + b`. It is evaluated when it becomes an
/// operand.
template <class A>
concept LazyArray = !Array<A> && xt::is_xexpression<std::remove_cvref_t<A>>::value;

template <class Pointer, int Rank>
struct HeldContainer {
  Pointer container;
  CompactFor<Rank> (*describe)(const void*);

  CompactFor<Rank> elements() const { return describe(std::to_address(container)); }
};

template <class A>
auto describe_container(const void* container) {
  return compact(*static_cast<const A*>(container));
}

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

  const Compact<Rank>& elements() const { return viewed; }
};

template <>
struct HeldView<dynamic> {
  Strided viewed;

  const Strided& elements() const { return viewed; }
};

template <class T>
struct HeldScalar {
  T value;

  Compact<0> elements() const {
    return {reinterpret_cast<std::byte*>(const_cast<T*>(&value)), dtype_of<T>, {}, {}};
  }
};

template <Array A>
[[gnu::always_inline]] inline auto hold(A&& array) {
  using Plain = std::remove_cvref_t<A>;
  constexpr int rank = ViewOf<const Plain>::rank;
  if constexpr (!OwnsElements<Plain>::value) {
    return HeldView<rank>{compact(std::as_const(array))};
  } else if constexpr (std::is_lvalue_reference_v<A>) {
    return HeldContainer<const void*, rank>{std::addressof(array), describe_container<Plain>};
  } else {
    return HeldContainer<std::shared_ptr<const void>, rank>{
        std::make_shared<const Plain>(std::forward<A>(array)), describe_container<Plain>};
  }
}

}  // namespace weft::detail
