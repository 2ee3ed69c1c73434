#pragma once

#include <weft/cpu/fixed/fixed_plan.hpp>
#include <weft/cpu/fused/expression_code.hpp>
#include <weft/cpu/nested/item_kernel.hpp>
#include <weft/cpu/nested/loop_task.hpp>

// The code of a loop in an expression. Its body is compiled as a formula of its own would be.
namespace weft::detail::inline WEFT_ISA {

/// A body of small static shapes, inlined in a plain loop, with its states in registers.
template <class Body, LoopLayout Layout, int... Output>
class FixedLoop {
  static constexpr const Plan& plan = plan_of<Body>;
  static constexpr int inputs = plan.input_slots;

  template <int I, int Stored = plan.results[I].stored>
  using Carried = Register<
      I, TypeOf<plan.stored[Stored].dtype>[std::size_t{
             I < Layout.carried() ? element_count(static_shapes_of<Body>[plan.stored[Stored].shape]) : 1}]>;

 public:
  static Index run(const BodyArrays& arrays, Index count) {
    Registers<Carried<Output>...> carried;
    const auto local = [&](auto i)
                           WEFT_INLINE_LAMBDA -> auto& { return static_cast<Carried<i>&>(carried).value; };
    std::byte* at[std::size_t{inputs} + sizeof...(Output)];
    Index steps[std::size_t{inputs} + sizeof...(Output)];
    for_each_index<inputs + int{sizeof...(Output)}>([&](auto i) WEFT_INLINE_LAMBDA {
      at[i] = arrays.at[i];
      steps[i] = arrays.steps[i];
    });
    for_each_index<Layout.carried()>([&](auto i) WEFT_INLINE_LAMBDA {
      std::memcpy(local(i), at[i], sizeof(local(i)));
      at[i] = at[inputs + i] = reinterpret_cast<std::byte*>(local(i));
    });
    Index turn = 0;
    for (; turn < count; ++turn) {
      if constexpr (Layout.goes_on >= 0) {
        if (std::ranges::none_of(local(std::integral_constant<int, Layout.goes_on>{}), std::identity{}))
          break;
      }
      std::byte* now[std::size_t{inputs} + sizeof...(Output)];
      for_each_index<inputs + int{sizeof...(Output)}>(
          [&](auto i) WEFT_INLINE_LAMBDA { now[i] = moves(i) ? at[i] + turn * steps[i] : at[i]; });
      FixedPlan<Body, (void(Output), dynamic)...>::run(now, now + inputs);
    }
    for_each_index<Layout.carried()>(
        [&](auto i) WEFT_INLINE_LAMBDA { std::memcpy(arrays.at[i], local(i), sizeof(local(i))); });
    return turn;
  }

 private:
  static constexpr bool moves(int array) {
    if (array >= inputs) return array - inputs >= Layout.carried();
    return Layout.is_item(array);
  }
};

template <class Body>
struct StaticLoop {
  static constexpr FrozenPiece piece = frozen_pieces<typename Body::Whole>.pieces[Body::position];

  static constexpr NestedCode nested = []<int... Output>(std::integer_sequence<int, Output...>) {
    if constexpr (piece.layout.has_item_kernel && !HasItemKernel<Body>) warn_of_size<Body>();
    [[maybe_unused]] const auto shapes_only = [](const void*) {
      return PlanCode{plan_of<Body>, nullptr, nullptr};
    };
    if constexpr (HasItemKernel<Body>) {
      return NestedCode{ItemKernel<Body>::prepare, nullptr, shapes_only};
    } else if constexpr (sizeof...(Output) > 0 &&
                         is_small_and_static(plan_of<Body>, static_shapes_of<Body>)) {
      return NestedCode{prepare_loop, nullptr, shapes_only, nullptr,
                        FixedLoop<Body, piece.layout, Output...>::run};
    } else {
      return NestedCode{prepare_loop, nullptr,
                        [](const void*) { return code_of<Body, (void(Output), dynamic)...>(); }};
    }
  }(UpTo<piece.outputs.count>{});

  static constexpr Kernel kernel{.nested = &nested};
};

}  // namespace weft::detail::inline WEFT_ISA
