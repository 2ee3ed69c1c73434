#pragma once

#include <weft/core/tensor.hpp>
#include <weft/expr/apply.hpp>

// What `assign` may write to, beside arrays: a number, and a view of an input such as `slice(x, 0)`.
namespace weft::detail {

template <class Node>
struct ViewOfInput {
  static constexpr bool is_one = false;
};

template <Name Label, class T, int Rank, class Held, class Known>
struct ViewOfInput<InputLeaf<Label, T, Rank, Held, Known>> {
  static constexpr bool is_one = !std::is_same_v<Held, HeldScalar<T>>;

  static Resident elements(const InputLeaf<Label, T, Rank, Held, Known>& leaf) {
    if (!leaf.is_writable)
      fail<ValueError>("assign: the destination is a view of a const or temporary array");
    return resident_of<std::conditional_t<is_held_on_device<Held>, Resident, Strided>>(leaf.elements());
  }
};

template <class Op, class Attributes, class Operand>
  requires(Op::kind == Kind::view)
struct ViewOfInput<Application<AppendOp<Op>, Attributes, Operand>> {
  static constexpr bool is_one = ViewOfInput<Operand>::is_one;

  static Resident elements(const Application<AppendOp<Op>, Attributes, Operand>& node) {
    const Resident whole = ViewOfInput<Operand>::elements(static_cast<const Child<1, Operand>&>(node).node);
    const auto attributes = static_cast<const Child<0, Attributes>&>(node).node.value();
    const Shape shape = Op::shape(attributes, {&whole.shape, 1});
    const std::optional<Placement> placement = Op::place(attributes, {&whole.shape, 1}, whole.strides, shape);
    if (!placement)
      fail<ShapeError>("assign: the destination's ", Op::name, " to ", shape,
                       " would need a copy of its operand");
    return {{whole.data + placement->offset * whole.element_size(), whole.dtype, shape, placement->strides},
            whole.device};
  }
};

template <class A>
concept NumberTarget = std::is_lvalue_reference_v<A> && Element<std::remove_reference_t<A>>;

/// Whether a destination is a device array, or a view of one.
template <class A>
inline constexpr bool is_device_target = DeviceArray<A>;
template <class Node>
inline constexpr bool is_device_target<Expression<Node>> = Node::facts.reads_device;

/// Runs a formula on a GPU. It is defined in <weft/cuda.hpp>, which device arrays come with.
template <class Node>
struct DeviceCall;

/// An array or a Tensor stays as it is, and anything else becomes a View.
template <class A>
WEFT_INLINE decltype(auto) as_target(A& out) {
  if constexpr (Element<A>) {
    return View<A, 0>{&out, {}, {}};
  } else if constexpr (AnyExpression<A>) {
    using Node = decltype(out.node);
    report_assigned_formula<ViewOfInput<Node>::is_one>();
    if constexpr (ViewOfInput<Node>::is_one) {
      const Strided seen = ViewOfInput<Node>::elements(out.node);
      return View<typename Node::Types, rank_of_node<Node>()>{seen.as<typename Node::Types>(), seen.shape,
                                                              seen.strides};
    } else {
      return View<typename Node::Types>{};
    }
  } else {
    return (out);
  }
}

}  // namespace weft::detail
