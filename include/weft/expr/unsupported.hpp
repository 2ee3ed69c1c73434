#pragma once

#include <ranges>
#include <type_traits>

#include <weft/core/tensor.hpp>
#include <weft/expr/leaves.hpp>

// What a newcomer may take for an operand. A function that has an overload for `Unsupported` says in one
// sentence why it is none. Any overload that needs no conversion wins over that one.
namespace weft {
namespace detail {

template <class A>
concept WouldBeArray = std::is_same_v<A, Tensor> || (std::ranges::range<const A> && !Operand<const A&>);

template <class A>
constexpr auto report_unsupported() {
  static_assert(!std::is_same_v<A, Tensor>,
                "weft: a Tensor's type is known only at run time; write tensor.as<float>(), or in a Graph "
                "graph.constant(tensor)");
  static_assert(std::is_same_v<A, Tensor>,
                "weft: this container does not hold numbers in one block of memory; copy them into a "
                "std::vector or an xt::xtensor, or use weft::view(pointer, shape)");
  return true;
}

struct Unsupported {
  template <WouldBeArray A>
  Unsupported(const A& /*container*/) noexcept(report_unsupported<A>()) {}  // NOLINT(*-explicit-constructor)
};

/// What such an overload gives, so that no more errors follow.
template <Name Label = "">
using StandIn = Expression<InputLeaf<Label, float, dynamic, HeldView<dynamic>>>;

}  // namespace detail

template <detail::Name Label = "", Index... Extents>
detail::StandIn<Label> input(detail::Unsupported container);

}  // namespace weft
