#pragma once

#include <optional>
#include <type_traits>
#include <utility>

#include <weft/core/arena.hpp>
#include <weft/expr/expression.hpp>
#include <weft/expr/storage.hpp>

// What can be an operand, and the leaf of an expression that each kind becomes.
namespace weft {

template <auto Value>
struct Constant {
  static constexpr auto value = Value;
};

/// A scalar that is known at compile time, so that subexpressions which hold it can be merged.
template <auto Value>
inline constexpr Constant<Value> constant;

namespace detail {

template <class T>
inline constexpr bool is_constant = false;
template <auto Value>
inline constexpr bool is_constant<Constant<Value>> = true;

/// A number that takes its type from the arrays beside it.
template <class T>
concept Scalar = Element<std::remove_cvref_t<T>> || is_constant<std::remove_cvref_t<T>>;

/// What makes a call weft's own.
template <class T>
concept Symbolic = AnyExpression<T> || Handle<T> || DeviceArray<T>;

template <class T>
concept ArrayOperand = Symbolic<T> || Array<T> || LazyArray<T>;

template <class T>
concept Operand = ArrayOperand<T> || Scalar<T>;

constexpr auto scalar_value(Element auto scalar) { return scalar; }
template <auto Value>
constexpr auto scalar_value(Constant<Value> /*constant*/) {
  return Value;
}

/// An operand's element type.
template <class A>
struct ElementOfHelper {
  using type = std::conditional_t<Element<typename A::value_type>, typename A::value_type, float>;
  static_assert(!is_tuple<typename A::value_type>,
                "weft: an expression with several results cannot be an operand; pick one with weft::get<I>");
};
template <Scalar A>
struct ElementOfHelper<A> {
  using type = decltype(scalar_value(std::declval<A>()));
};
template <Array A>
struct ElementOfHelper<A> {
  using type = typename ViewOf<A>::value_type;
};

template <class A>
using ElementOf = Canonical<typename ElementOfHelper<std::remove_cvref_t<A>>::type>;

template <class A>
inline constexpr OperandType operand_type_of{dtype_of<ElementOf<A>>, Scalar<A>};
template <AttributeArgument A>
inline constexpr OperandType operand_type_of<A>{DType::boolean, true};

template <Name Label, class T>
struct NamedLeaf : Leaf {
  using Types = T;
  static constexpr std::string_view label = Label.view();

  template <Name Wanted>
  static constexpr int named_type = Wanted.view() == Label.view() ? static_cast<int>(dtype_of<T>) : -1;
};

/// Extents that the user wrote out, and that each call checks.
template <class Known>
struct Stated : Known {};

template <class Known>
inline constexpr bool is_stated = false;
template <class Known>
inline constexpr bool is_stated<Stated<Known>> = true;

template <class Known>
concept HasStaticExtent = Known::has_static;

template <class Known>
concept HasStaticShape = is_known(Known::shape());

/// `Known` are its Extents, or void if those would tell nothing.
template <Name Label, class T, int Rank, class Held, class Known = void>
struct InputLeaf : NamedLeaf<Label, T> {
  static constexpr TreeFacts facts{
      .has_extents = HasStaticExtent<Known>,
      .states_extents = is_stated<Known>,
      .is_all_static = Rank == 0 || HasStaticShape<Known>,
      .holds_unnamed = Label.view().empty(),
      .is_unnamed_number = Label.view().empty() && Rank == 0,
      .reads_host = !is_held_on_device<Held> && !std::is_same_v<Held, HeldScalar<T>>,
      .reads_device = is_held_on_device<Held>,
      .input_count = 1};

  Held held;
  // A whole word, since GCC does not see through copies of a struct with padding.
  [[no_unique_address]] std::conditional_t<std::is_same_v<Held, HeldScalar<T>>, std::false_type, Index>
      is_writable{};

  template <class Builder>
  static constexpr HandleOf<Builder, T> replay(Builder& builder, [[maybe_unused]] const InputLeaf* self) {
    if constexpr (Builder::typed) {
      const int node = builder.input(Label.view(), dtype_of<T>, Rank);
      if constexpr (!std::is_void_v<Known>) builder.note_extents(node, Known::outer_axes, Known::shape());
      return {builder, node};
    } else if constexpr (is_held_on_device<Held>) {
      static_assert(!is_held_on_device<Held>,
                    "weft: a Graph cannot hold a device array; use weft::variable in its place, and feed it");
      return {};
    } else {
      return {builder, builder.array(Label.view(), self->elements())};
    }
  }

  WEFT_INLINE decltype(auto) elements() const {
    if constexpr (is_stated<Known> && is_held_on_device<Held>) {
      Resident given = held.elements();
      if (!Known::admits(given.shape)) refuse(held);
      return given;
    } else if constexpr (is_stated<Known>) {
      const auto& given = held.elements();
      if (!Known::admits(given.shape)) refuse(held);
      return Compact<Rank>{given.data, dtype_of<T>, per_axis<Rank>(given.shape),
                           per_axis<Rank>(given.strides)};
    } else {
      return held.elements();
    }
  }

  void bind(auto& bindings) const { bindings.add_input(elements()); }
  template <int Slot>
  WEFT_INLINE void visit_inputs(const auto& visit) const {
    visit(std::integral_constant<int, Slot>{}, elements());
  }
  bool equals(const InputLeaf& other) const { return held == other.held; }

 private:
  [[noreturn, gnu::cold, gnu::noinline]] static void refuse(Held given) {
    fail<ShapeError>("input \"", Label.view(), "\": shape ", Strided(given.elements()).shape,
                     " does not have the stated extents ", Known::shape());
  }
};

template <Name Label, class T>
struct VariableLeaf : NamedLeaf<Label, T> {
  static constexpr TreeFacts facts{.has_data = false};
  std::optional<Shape> shape;

  template <class Builder>
  static HandleOf<Builder, T> replay(Builder& builder, const VariableLeaf* self) {
    return {builder, builder.variable(Label.view(), dtype_of<T>, self->shape)};
  }
};

template <class T, auto Value>
struct ConstantLeaf : Leaf {
  using Types = T;

  template <class Builder>
  static constexpr HandleOf<Builder, T> replay(Builder& builder, const ConstantLeaf* /*self*/) {
    return {builder, builder.constant(dtype_of<T>, Literal::of(convert_scalar<T>(Value)))};
  }
};

/// Attributes that are known at compile time.
template <class Tag>
struct TagLeaf : Leaf {
  using Argument = Tag;

  static constexpr Tag replay(auto& /*builder*/, const TagLeaf* /*self*/) { return {}; }
  static constexpr auto value() { return Tag::value(); }
};

template <class A, class StandIn>
struct AttributeLeaf : Leaf {
  using Argument = Recorded<A>;
  static constexpr TreeFacts facts{.holds_attributes = true};

  Given<A, StandIn> attributes;

  template <class Builder>
  static constexpr Recorded<A> replay(Builder& builder, [[maybe_unused]] const AttributeLeaf* self) {
    if constexpr (Builder::typed) {
      return {{record(builder, StandIn{}).words, builder.attribute_slots++}};
    } else {
      return {record(builder, self->attributes)};
    }
  }

  const A& value() const { return attributes.given; }
  void bind(auto& bindings) const { bindings.add_attributes(attributes.given); }

  bool equals(const AttributeLeaf& other) const {
    const Scratch scratch;
    ScratchList<Index> words;
    encode(value(), [&](Index word) { words.push(word); });
    int next = 0;
    bool same = true;
    encode(other.value(), [&](Index word) { same = same && next < words.size() && words[next++] == word; });
    return same && next == words.size();
  }
};

/// What is known of an array from its type, and from the extents that are `Given`, if any are.
template <class A, Index... Given>
consteval auto known_extents() {
  using Own = ExtentsOf<A>;
  constexpr int rank = ViewOf<A>::rank;
  if constexpr (sizeof...(Given) == 0) {
    return std::type_identity<
        std::conditional_t<Own::has_static || Own::outer_axes != Own::rank, Own, void>>{};
  } else if constexpr (rank == dynamic) {
    return std::type_identity<Stated<Extents<sizeof...(Given), Given...>>>{};
  } else {
    constexpr bool fits = may_equal(Own::shape(), {Given...});
    static_assert(
        fits,
        "weft: the stated extents do not fit the array's type; give one for each axis, or show flat memory "
        "at a shape with weft::view(pointer, shape)");
    return []<int... Axis>(std::integer_sequence<int, Axis...>) {
      constexpr Shape given = fits ? Shape{Given...} : Own::shape();
      return std::type_identity<
          Stated<Extents<Own::outer_axes, greater(given[Axis], Own::shape()[Axis])...>>>{};
    }(std::make_integer_sequence<int, rank>{});
  }
}

template <Name Label, Index... Given, class A>
[[gnu::always_inline]] constexpr auto make_input(A&& array) {
  if constexpr (Element<std::remove_cvref_t<A>>) {
    static_assert(sizeof...(Given) == 0, "weft: a scalar has no extents to state");
    using T = ElementOf<A>;
    return InputLeaf<Label, T, 0, HeldScalar<T>>{{}, {static_cast<T>(array)}};
  } else if constexpr (DeviceArray<A>) {
    using Plain = std::remove_cvref_t<A>;
    constexpr int stated = sizeof...(Given);
    using Known = std::conditional_t<stated == 0, void, Stated<Extents<stated, Given...>>>;
    constexpr bool is_writable = !std::is_const_v<typename Plain::element_type> &&
                                 (!Plain::owns_elements || std::is_same_v<A, Plain&>);
    auto held = hold_on_device(std::forward<A>(array));
    return InputLeaf<Label, ElementOf<A>, stated == 0 ? Plain::rank : stated, decltype(held), Known>{
        {}, std::move(held), is_writable};
  } else if constexpr (LazyArray<A>) {
    return make_input<Label, Given...>(evaluate_lazy(array));
  } else {
    using Plain = std::remove_cvref_t<A>;
    using Known = typename decltype(known_extents<const Plain, Given...>())::type;
    constexpr int own_rank = ViewOf<const Plain>::rank;
    constexpr int rank = own_rank == dynamic && sizeof...(Given) > 0 ? int{sizeof...(Given)} : own_rank;
    constexpr bool is_writable = !std::is_const_v<typename LocatedOf<A>::element_type> &&
                                 (std::is_lvalue_reference_v<A> || !OwnsElements<Plain>::value);
    auto held = hold<(sizeof...(Given) > 0), !Label.view().empty()>(std::forward<A>(array));
    return InputLeaf<Label, ElementOf<A>, rank, decltype(held), Known>{{}, std::move(held), is_writable};
  }
}

template <class A, class StandIn>
constexpr AttributeLeaf<A, StandIn> make_attribute_leaf(const Given<A, StandIn>& given) {
  return {{}, given};
}

/// The node for any argument of an op. A plain scalar becomes a `T`.
template <class T, class A>
[[gnu::always_inline]] constexpr decltype(auto) to_node(A&& argument) {
  using Plain = std::remove_cvref_t<A>;
  if constexpr (is_expression<Plain>) {
    return (std::forward<A>(argument).node);
  } else if constexpr (is_constant<Plain>) {
    return ConstantLeaf<T, Plain::value>{};
  } else if constexpr (Scalar<A>) {
    return make_input<"">(convert_scalar<T>(argument));
  } else if constexpr (!AttributeArgument<A>) {
    return make_input<"">(std::forward<A>(argument));
  } else if constexpr (std::is_empty_v<Plain>) {
    return TagLeaf<Plain>{};
  } else {
    return make_attribute_leaf(argument);
  }
}

template <class Node>
WEFT_INLINE constexpr Expression<Node> as_expression(Node node) {
  return {std::move(node)};
}

template <class A>
WEFT_INLINE constexpr auto to_expression(A&& operand) {
  if constexpr (AnyExpression<A>) {
    return std::forward<A>(operand);
  } else {
    return as_expression(to_node<ElementOf<A>>(std::forward<A>(operand)));
  }
}

}  // namespace detail

/// An array or a scalar as an expression. Inputs of one name are one input, and gradients are taken by name.
/// Extents, if any are given, are known at compile time and checked at each call: `input<"p", dynamic,
/// 3>(points)`.
template <detail::Name Label = "", Index... Extents, class A>
  requires(detail::Array<A> || detail::DeviceArray<A> || detail::LazyArray<A> ||
           Element<std::remove_cvref_t<A>>)
[[gnu::always_inline]] inline auto input(A&& array) {
  static_assert(((Extents >= dynamic) && ...),
                "weft: an extent is a number that is not negative, or weft::dynamic");
  return detail::as_expression(detail::make_input<Label, Extents...>(std::forward<A>(array)));
}

/// An input with no data yet, for `reflect`. Extents may be `dynamic`; with no shape, so is the rank.
template <detail::Name Label, Element T = float>
Expression<detail::VariableLeaf<Label, detail::Canonical<T>>> variable() {
  return {};
}

template <detail::Name Label, Element T = float>
Expression<detail::VariableLeaf<Label, detail::Canonical<T>>> variable(const Shape& shape) {
  return {{{}, shape}};
}

}  // namespace weft
