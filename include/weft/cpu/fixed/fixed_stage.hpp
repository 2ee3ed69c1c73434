#pragma once

#include <weft/cpu/fixed/fixed_layout.hpp>

namespace weft::detail::inline WEFT_ISA {

/// One pass of a fused stage, for the sinks that have the shape of sink `Leader`. A sink that reduces stores
/// its terms first. `Arrays` has `at<stored>()`.
template <class Layout, const auto& Traced, int StepIndex, int Leader,
          class Lines = UpTo<Layout::plan.steps[StepIndex].instructions.count>,
          class Reads = UpTo<Layout::plan.steps[StepIndex].reads.count>,
          class Sinks = UpTo<Layout::plan.steps[StepIndex].sinks.count>>
class FixedStage;

template <class Layout, const auto& Traced, int StepIndex, int Leader, int... Line, int... Read, int... Out>
class FixedStage<Layout, Traced, StepIndex, Leader, std::integer_sequence<int, Line...>,
                 std::integer_sequence<int, Read...>, std::integer_sequence<int, Out...>> {
  static constexpr Step step = Layout::plan.steps[StepIndex];
  static constexpr const Instruction* lines = Layout::plan.instructions.begin() + step.instructions.first;
  static constexpr const Sink* sinks = Layout::plan.sinks.begin() + step.sinks.first;
  static constexpr Shape domain = Layout::shapes[sinks[Leader].domain];

  static constexpr bool is_active(int sink) { return Layout::shapes[sinks[sink].domain] == domain; }

  static constexpr Dims strides_of(int sink) {
    if (is_active(sink) && !sinks[sink].reduces) return Layout::place(sinks[sink].stored).strides;
    return strides_in_order(domain, Layout::order_for(step, domain.size(), Layout::places.data()));
  }

  // The streams are the leader again, which orders the loops, then the sinks and then the reads.
  static constexpr int first_read = 1 + sizeof...(Out);
  static constexpr Dims all_strides[]{strides_of(Leader), strides_of(is_active(Out) ? Out : Leader)...,
                                      Layout::strides_at(Layout::plan.read(step, Read), domain)...};
  static constexpr int most_packs = step.cost > 100 ? 1 : step.has_wide_lanes ? 2 : 4;
  static constexpr FixedNest<first_read + sizeof...(Read)> nest{domain, all_strides,
                                                                most_packs* Index{simd::lanes}, true};

  template <int I>
  using Source = TypeOf<lines[sinks[I].instruction].dtype>;
  template <int I>
  using Terms = Register<I, Source<I>[sinks[I].reduces && is_active(I) ? std::size_t{nest.size()} : 1]>;

  template <int I>
  static constexpr FixedSummation summation = [] {
    const Sink& sink = sinks[I];
    const AxisSet reduced = Layout::with_shapes(sink.shapes, [&](Shapes in) {
      return sink.op->reduced_axes(Layout::attributes(sink.attributes), in);
    });
    return FixedSummation{
        .loops = Summation::of_reduction(reduced, domain, Layout::shape_of(sink.stored).size()),
        .result = Layout::place(sink.stored).strides,
        .operands = {strides_of(I), {}},
        .addend = {},
        .averages = sink.op->meaning == Meaning::averages,
        .identity = Traced.kernels[sink.node]->identity};
  }();

  template <int I, int Packs>
  using Value = PackRegister<I, lines[I].dtype, Packs>;

  template <int I, int Count, int Packs = Turn<nest, Count>::packs>
  WEFT_INLINE static void compute(auto& values, Turn<nest, Count> turn, auto& arrays) {
    constexpr Instruction line = lines[I];
    auto& result = static_cast<Value<I, Packs>&>(values).value;
    if constexpr (line.form == Form::load) {
      for_each_index<Packs>([&](auto pack) WEFT_INLINE_LAMBDA {
        result[pack] =
            turn.template load_pack<first_read + I, pack>(arrays.template at<Layout::plan.read(step, I)>());
      });
    } else if constexpr (line.form == Form::constant) {
      splat_into(result, line.literal.as<TypeOf<line.dtype>>());
    } else {
      constexpr Form form = line.form == Form::quotient ? Form::divide : line.form;
      call<function_of<form, line.dtype, Packs>(Traced.kernels[line.node]), Packs>(
          result, static_cast<Value<line.operands[0], Packs>&>(values).value,
          static_cast<Value<line.operands[1], Packs>&>(values).value,
          static_cast<Value<line.operands[2], Packs>&>(values).value,
          static_cast<Value<line.operands[3], Packs>&>(values).value);
    }
  }

  template <int I, int Count, int Packs = Turn<nest, Count>::packs>
  WEFT_INLINE static void drain(auto& values, Turn<nest, Count> turn, auto& arrays, auto& terms) {
    if constexpr (is_active(I)) {
      auto* target = sinks[I].reduces ? static_cast<Terms<I>&>(terms).value
                                      : reinterpret_cast<Source<I>*>(arrays.template at<sinks[I].stored>());
      for_each_index<Packs>([&](auto pack) WEFT_INLINE_LAMBDA {
        turn.template store_pack<1 + I, pack>(
            target, static_cast<Value<sinks[I].instruction, Packs>&>(values).value[pack]);
      });
    }
  }

  template <int I>
  WEFT_INLINE static void reduce(auto& arrays, auto& terms) {
    if constexpr (is_active(I) && sinks[I].reduces) {
      const Source<I>* all = static_cast<Terms<I>&>(terms).value;
      FixedSum<summation<I>, Source<I>, Traced.kernels[sinks[I].node]>::run(
          reinterpret_cast<Source<I>*>(arrays.template at<sinks[I].stored>()), all, all, all);
    }
  }

 public:
  static constexpr bool is_first_of_its_shape = ((Out >= Leader || !is_active(Out)) && ...);

  WEFT_INLINE static void run(auto& arrays) {
    Registers<Terms<Out>...> terms;
    for_each_turn<nest, (step.cost <= 16 ? 4 : 1)>([&]<int Count>(Turn<nest, Count> turn) WEFT_INLINE_LAMBDA {
      Registers<Value<Line, Turn<nest, Count>::packs>...> values;
      [[maybe_unused]] const bool each[]{(compute<Line>(values, turn, arrays), true)...};
      (drain<Out>(values, turn, arrays, terms), ...);
    });
    (reduce<Out>(arrays, terms), ...);
  }
};

}  // namespace weft::detail::inline WEFT_ISA
