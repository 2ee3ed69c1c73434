#pragma once

#include <cstddef>
#include <utility>

#include <weft/cpu/forms.hpp>
#include <weft/cpu/fused/in_step.hpp>
#include <weft/cpu/fused/likely_walks.hpp>
#include <weft/cpu/fused/load_order.hpp>
#include <weft/cpu/kernel.hpp>
#include <weft/cpu/loops/cursor.hpp>
#include <weft/plan/plan.hpp>

// Turns one stage of a constant plan into straight-line SIMD code. Each line gets a variable that holds a few
// packs, which the compiler keeps in registers. A *turn* of the inner loop loads them, computes every line
// and drains the sinks.
//
// What is done for one line is a function that all stages share, called from a fold expression. A member
// template per line would be instantiated, and its long name mangled, anew for every stage.
namespace weft::detail::inline WEFT_ISA {

template <int I, class T>
struct Register {
  using Held = T;
  T value;
};

template <class... Each>
struct Registers : Each... {};

template <int I, DType D, int Unroll>
using PackRegister = Register<I, simd::Pack<TypeOf<D>>[std::size_t{Unroll}]>;

// A line is done for all packs before the next, so that the processor always has independent work in sight.
template <PackFunction Function, int Packs>
WEFT_INLINE void call(auto* result, const auto* a, const auto* b, const auto* c, const auto* d) {
#pragma GCC unroll 4
  for (int pack = 0; pack < Packs; ++pack) Function(result + pack, a + pack, b + pack, c + pack, d + pack);
}

template <Form F, DType D, int Packs, InStep Function = InStep::no>
consteval PackFunction function_of(const Kernel* kernel) {
  if constexpr (Function != InStep::no) {
    return compute_in_step<Function, TypeOf<D>, Packs>;
  } else if constexpr (F == Form::op) {
    return kernel->compute;
  } else if constexpr (F == Form::quotient) {
    return compute_quotients<TypeOf<D>, Packs>;
  } else {
    return compute_form<F, TypeOf<D>>;
  }
}

/// Quotients too are computed together, and share one check.
consteval int calls_for(const Instruction& line, int packs) {
  return line.form == Form::quotient || in_step_as(line, packs) != InStep::no ? 1 : packs;
}

/// How many packs a stage computes together: as many as the registers hold.
consteval int unroll_of(const Step& step, const Instruction* lines) {
  if (step.cost >= 400) return 1;  // counted loads then cost nothing worth compiling the body twice for
  for (int line = 0; line < step.instructions.count; ++line) {
    if (in_step_as(lines[line], 4) == InStep::random_bits) return 4;  // its rounds are worth some spills
  }
  const bool holds_little = step.count_of(Section::array_loads) + step.sinks.count <= 2;
  const int most_cost = simd::lanes > 8 ? 64 : holds_little ? 32 : 16;
  return step.cost <= most_cost && !step.has_wide_lanes ? 4 : 2;
}

template <int Count>
using UpTo = std::make_integer_sequence<int, Count>;

template <const auto& Tables, const auto& Traced, int At,
          class Lines = UpTo<Tables.steps[At].instructions.count>,
          class Scalars = UpTo<Tables.steps[At].count_of(Section::scalar_loads)>,
          class Arrays = UpTo<Tables.steps[At].count_of(Section::array_loads)>,
          class Constants = UpTo<Tables.steps[At].count_of(Section::constants)>,
          class Sinks = UpTo<Tables.steps[At].sinks.count>>
struct FusedStage;

/// One stage of a constant plan, unrolled into a StageKernel. `Traced` has the `kernels` of the plan's trace.
template <const auto& Tables, const auto& Traced, int StepIndex, int... Line, int... Scalar, int... Array,
          int... Constant, int... Out>
struct FusedStage<Tables, Traced, StepIndex, std::integer_sequence<int, Line...>,
                  std::integer_sequence<int, Scalar...>, std::integer_sequence<int, Array...>,
                  std::integer_sequence<int, Constant...>, std::integer_sequence<int, Out...>> {
  static constexpr Step step = Tables.steps[StepIndex];
  static constexpr const Sink* sinks = Tables.sinks.begin() + step.sinks.first;
  static constexpr bool is_cheap = step.cost <= 40;
  static constexpr int unroll = unroll_of(step, Tables.instructions.begin() + step.instructions.first);
  static constexpr LikelyWalks<sizeof...(Array)> likely{refer_to(Tables), step,
                                                        likely_shapes<Tables, Traced>.of};
  // Memory would lie idle while a stage computes at length, or takes its turn at rows that others read too.
  static constexpr bool is_one_of_several = Tables.steps.size() > 1 && likely.whole_count <= 2 &&
                                            (likely.any_stays || (sinks[Out].reduces || ...)) &&
                                            (likely.any_stays || !likely.goes_down);
  static constexpr bool fetches_ahead = unroll > 1 &&
                                        (is_one_of_several ||
                                         step.cost >= 6 * (likely.whole_count + int{sizeof...(Out)}));

  /// A cheap body would feel the branches that serve all layouts, so it is also compiled for the likeliest.
  static void run(const void* /*context*/, const Port* ports, Index rows, Index columns, int width) {
    if (is_cheap && (width == 0 || (likely.goes_down && width == simd::lanes)) &&
        (Reader<Array>::Held::template expects<expected>(ports[arrays + Array]) && ...) &&
        (Writer<Out>::Held::template expects<expected>(ports[constants + Out]) && ...))
      return loops<expected>(ports, rows, columns, width);
    loops<Suited::any>(ports, rows, columns, width);
  }

  /// One row of ports that all walk along, or fold.
  WEFT_INLINE static void run_dense(const Port* ports, Index count) {
    loops<likely.any_stays ? Suited::any : expected>(ports, 1, count, 0);
  }

 private:
  static constexpr Suited expected = !is_cheap          ? Suited::any
                                     : likely.goes_down ? Suited::strips
                                                        : Suited::rows;

  template <Suited For>
  WEFT_NOINLINE static void loops(const Port* ports, Index rows, Index columns, int width) {
    Values values;
    (splat_into(static_cast<Value<Scalar>&>(values).value,
                *reinterpret_cast<const Type<Scalar>*>(ports[Scalar].data)),
     ...);
    (splat_into(static_cast<Value<constants + Constant>&>(values).value,
                lines[constants + Constant].literal.template as<Type<constants + Constant>>()),
     ...);
    compute<unroll, hoisted>(values, UpTo<step.count_of(Section::hoisted)>{});
    Staying<sizeof...(Array)> staying;
    if constexpr (For == Suited::any) (staying.note(Array, ports[arrays + Array]), ...);
    const RowPieces pieces = cut_row<unroll, is_cheap>(columns, For == Suited::rows ? 0 : width);
    Cursors cursors;
    (static_cast<Reader<Array>&>(cursors).value.start(ports[arrays + Array]), ...);
    (static_cast<Writer<Out>&>(cursors).value.start(ports[constants + Out]), ...);
    volatile Index to_next_row[sizeof...(Array) + sizeof...(Out)];  // so that it takes no registers
    for (std::size_t i = 0; rows > 1 && i < std::size(to_next_row); ++i)
      to_next_row[i] = (ports + arrays)[i].row_step - pieces.packs * (ports + arrays)[i].pack_step;
    while (true) {
      (static_cast<Writer<Out>&>(cursors).value.start_row(), ...);
      if constexpr (unroll > 1) {
        for (Index left = pieces.turns; left > 0; --left)
          advance<For, unroll>(values, cursors, staying, Full{});
      }
      if (For != Suited::strips || pieces.wholes + pieces.singles > 0) {  // strips seldom have any
        if constexpr (is_cheap) {
          for (Index left = pieces.wholes; left > 0; --left)
            advance<For, 1>(values, cursors, staying, Full{});
        }
        for (Index left = pieces.singles; left > 0; --left)
          advance<For, 1>(values, cursors, staying,
                          is_cheap || left == 1 ? pieces.last_count : pieces.first_count);
      }
      (static_cast<Writer<Out>&>(cursors).value.template finish_row<For>(), ...);
      if (--rows <= 0) return;
      ((static_cast<Reader<Array>&>(cursors).value.at += to_next_row[Array]), ...);
      ((static_cast<Writer<Out>&>(cursors).value.at += to_next_row[sizeof...(Array) + Out]), ...);
    }
  }

  static constexpr const Instruction* lines = Tables.instructions.begin() + step.instructions.first;
  static constexpr int arrays = step.start_of(Section::array_loads);
  static constexpr int constants = step.start_of(Section::constants);
  static constexpr int hoisted = step.start_of(Section::hoisted);
  static constexpr auto loads = schedule_loads<sizeof...(Array)>(step, lines);

  template <int I>
  static constexpr Kernel reduction = sinks[I].reduces ? *Traced.kernels[sinks[I].node] : Kernel{};
  // Where passes take turns at a block, a slow loop is not hidden by the wait for memory.
  template <int I>
  static constexpr bool streams = is_one_of_several && Tables.stored[sinks[I].stored].output >= 0;
  template <int I>
  using Type = TypeOf<lines[I].dtype>;
  template <int I>
  using Value = PackRegister<I, lines[I].dtype, unroll>;
  template <int I>
  using Reader = Register<I, Intake<Type<arrays + I>, likely.stays[I], fetches_ahead && likely.is_whole[I]>>;
  template <int I>
  using Writer =
      Register<I,
               Drain<Type<sinks[I].instruction>, unroll, streams<I>, sinks[I].reduces, reduction<I>.compute,
                     reduction<I>.identity.template as<Type<sinks[I].instruction>>()>>;

  using Values = Registers<Value<Line>...>;
  using Cursors = Registers<Reader<Array>..., Writer<Out>...>;

  template <int Packs, int First, int... I>
  WEFT_INLINE static void compute([[maybe_unused]] Values& values,
                                  std::integer_sequence<int, I...> /*lines*/) {
    (call<function_of<lines[First + I].form, lines[First + I].dtype, Packs,
                      in_step_as(lines[First + I], Packs)>(Traced.kernels[lines[First + I].node]),
          calls_for(lines[First + I], Packs)>(
         static_cast<Value<First + I>&>(values).value,
         static_cast<Value<lines[First + I].operands[0]>&>(values).value,
         static_cast<Value<lines[First + I].operands[1]>&>(values).value,
         static_cast<Value<lines[First + I].operands[2]>&>(values).value,
         static_cast<Value<lines[First + I].operands[3]>&>(values).value),
     ...);
  }

  template <Suited For, int Packs, class Count>
  WEFT_INLINE static void advance(Values& values, Cursors& cursors,
                                  [[maybe_unused]] Staying<sizeof...(Array)>& staying, Count count) {
    ((static_cast<Reader<loads[Array].array>&>(cursors).value.template load<For, Packs>(
          static_cast<Value<arrays + loads[Array].array>&>(values).value, count, staying, loads[Array].array),
      compute<Packs, loads[Array].lines.first>(values, UpTo<loads[Array].lines.count>{})),
     ...);
    (static_cast<Reader<Array>&>(cursors).value.template move_on<For, Packs>(), ...);
    (static_cast<Writer<Out>&>(cursors).value.template drain<For>(
         static_cast<Value<sinks[Out].instruction>&>(values).value, count, UpTo<Packs>{}),
     ...);
  }
};

}  // namespace weft::detail::inline WEFT_ISA
