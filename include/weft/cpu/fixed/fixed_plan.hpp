#pragma once

#include <weft/cpu/fixed/fixed_stage.hpp>

// A small formula whose shapes are all static runs as straight-line code: its plan's steps one after another,
// each with constant loops, on local arrays that the compiler keeps in registers where it can. There is no
// Program, and nothing outlives the call.
namespace weft::detail::inline WEFT_ISA {

/// A copy between two constant layouts of one shape.
struct FixedMove {
  Shape shape;
  Dims strides[2];  // the target's, then the source's
  Index target_offset = 0;
  bool adds = false;
};

template <const FixedMove& Move>
inline constexpr FixedNest<2> nest_of_move{Move.shape, Move.strides, 4 * Index{simd::lanes}, true};

template <const FixedMove& Move, class T>
WEFT_INLINE void move_fixed(T* target, const T* source) {
  for_each_turn<nest_of_move<Move>, 8>([&](auto turn) WEFT_INLINE_LAMBDA {
    for_each_index<decltype(turn)::template batches<T>>([&](auto batch) WEFT_INLINE_LAMBDA {
      auto values = turn.template load<1, batch>(source);
      if constexpr (Move.adds)
        values = simd::add(turn.template load<0, batch>(target + Move.target_offset), values);
      turn.template store<0, batch>(target + Move.target_offset, values);
    });
  });
}

template <class Node, int... ResultOrder>
class FixedPlan {
 public:
  using Layout = FixedLayout<Node, ResultOrder...>;
  static constexpr const Plan& plan = Layout::plan;

  /// How a caller's array must lie.
  static constexpr Dims strides_of_result(int output) {
    constexpr int orders[]{ResultOrder...};
    const Shape& shape = Layout::shape_of(plan.results[output].stored);
    return strides_in_order(shape, orders[output] == dynamic ? shape.size() : orders[output]);
  }

  /// `inputs` are by slot. Every input is read before any output is written.
  WEFT_INLINE static void run(const std::byte* const* inputs, std::byte* const* outputs) {
    Arrays arrays;
    arrays.inputs = inputs;
    for_each_index<plan.steps.size()>([&](auto index) WEFT_INLINE_LAMBDA { run_step<index>(arrays); });
    for_each_index<plan.results.size()>([&](auto output) WEFT_INLINE_LAMBDA {
      constexpr int stored = plan.results[output].stored;
      move_fixed<to_caller<output>>(reinterpret_cast<Type<stored>*>(outputs[output]),
                                    arrays.template at<stored>());
    });
  }

  WEFT_NOINLINE static void run_apart(const std::byte* const* inputs, std::byte* const* outputs) {
    run(inputs, outputs);
  }

 private:
  template <int Stored>
  using Type = TypeOf<plan.stored[Stored].dtype>;

  static constexpr bool is_local(int stored) {
    return Layout::place(stored).home == stored && plan.stored[stored].slot < 0;
  }

  template <int Stored>
  using Local =
      Register<Stored,
               Type<Stored>[is_local(Stored) ? std::size_t{element_count(Layout::shape_of(Stored))} : 1]>;

  struct Arrays {
    template <int Stored>
    WEFT_INLINE Type<Stored>* at() {
      constexpr FixedPlace place = Layout::place(Stored);
      if constexpr (constexpr int slot = plan.stored[place.home].slot; slot >= 0) {
        return reinterpret_cast<Type<Stored>*>(const_cast<std::byte*>(inputs[slot])) + place.offset;
      } else {
        return static_cast<Local<place.home>&>(locals).value + place.offset;
      }
    }

    template <int... Stored>
    static Registers<Local<Stored>...> all_locals(std::integer_sequence<int, Stored...>);

    const std::byte* const* inputs;
    decltype(all_locals(UpTo<plan.stored.size()>{})) locals;
  };

  template <int Output, int Stored = plan.results[Output].stored>
  static constexpr FixedMove to_caller{Layout::shape_of(Stored),
                                       {strides_of_result(Output), Layout::place(Stored).strides}};

  template <int From, int To>
  static constexpr FixedMove whole_copy{Layout::shape_of(To),
                                        {Layout::place(To).strides, Layout::place(From).strides}};

  template <int From>
  static constexpr FixedMove row_major_copy{
      Layout::shape_of(From), {row_major_strides(Layout::shape_of(From)), Layout::place(From).strides}};

  /// One operand of a concatenation, or the gradient of a view, to its place in the result.
  template <int StepIndex, int Operand>
  static constexpr FixedMove part_move = [] {
    const Step& step = plan.steps[StepIndex];
    const Dims& strides = Layout::place(step.result).strides;
    const int part = plan.read(step, Operand);
    Placement placement{strides};
    if (step.op->has_place) {
      placement = *Layout::with_shapes(step.shapes, [&](Shapes in) {
        return step.op->place(Layout::attributes(step.attributes), in.subspan(1), strides, in[0]);
      });
    } else {
      const int axis =
          std::countr_zero(step.op->cut_axes(Layout::attributes(step.attributes), strides.size()).bits);
      for (int earlier = 0; earlier < Operand; ++earlier)
        placement.offset += Layout::shape_of(plan.read(step, earlier))[axis] * strides[axis];
    }
    return FixedMove{Layout::shape_of(part),
                     {placement.strides, Layout::place(part).strides},
                     placement.offset,
                     step.adds};
  }();

  template <int StepIndex>
  static constexpr FixedSummation product = [] {
    const Step& step = plan.steps[StepIndex];
    const int addend = plan.addend_of(step);
    return FixedSummation{
        *Layout::summation(step),
        Layout::place(step.result).strides,
        {Layout::place(plan.read(step, 0)).strides, Layout::place(plan.read(step, 1)).strides},
        addend < 0 ? Dims{} : Layout::strides_at(addend, Layout::shape_of(step.result)),
        true,
        addend >= 0};
  }();

  template <int StepIndex>
  WEFT_INLINE static void run_step(Arrays& arrays) {
    constexpr Step step = plan.steps[StepIndex];
    if constexpr (step.kind == Kind::elementwise) {
      for_each_index<step.sinks.count>([&](auto sink) WEFT_INLINE_LAMBDA {
        using Stage = FixedStage<Layout, first_attempt<Node>, StepIndex, sink>;
        if constexpr (Stage::is_first_of_its_shape) Stage::run(arrays);
      });
    } else if constexpr (step.kind == Kind::array) {
      run_array_op<StepIndex, step.result>(arrays);
    } else if constexpr (is_local(step.result)) {
      move_fixed<row_major_copy<plan.read(step, 0)>>(arrays.template at<step.result>(),
                                                     arrays.template at<plan.read(step, 0)>());
    }
  }

  template <int StepIndex, int Result>
  WEFT_INLINE static void run_array_op(Arrays& arrays) {
    constexpr Step step = plan.steps[StepIndex];
    constexpr int addend = plan.addend_of(step);
    auto* result = arrays.template at<Result>();
    if constexpr (Layout::summation(step).has_value()) {
      FixedSum<product<StepIndex>, Type<Result>, nullptr>::run(
          result, arrays.template at<plan.read(step, 0)>(), arrays.template at<plan.read(step, 1)>(),
          arrays.template at<(addend < 0 ? Result : addend)>());
    } else {
      if constexpr (step.adds) move_fixed<whole_copy<addend, Result>>(result, arrays.template at<addend>());
      if constexpr (step.op->has_place && !step.adds)
        std::memset(result, 0, sizeof(typename Local<Result>::Held));
      if constexpr (Layout::is_spelled_out(step)) {
        for_each_index<(plan.steps[StepIndex].op->has_place ? 1 : plan.steps[StepIndex].reads.count)>(
            [&](auto part) WEFT_INLINE_LAMBDA {
              move_fixed<part_move<StepIndex, part>>(
                  result, arrays.template at<plan.read(plan.steps[StepIndex], part)>());
            });
      } else {
        call_kernel<StepIndex>(arrays, UpTo<step.shapes.count>{});
      }
    }
  }

  template <int Stored, int ShapeClass>
  WEFT_INLINE static Strided erased(Arrays& arrays) {
    if constexpr (Stored < 0) {
      return {nullptr, {}, Layout::shapes[ShapeClass], {}};
    } else {
      return {reinterpret_cast<std::byte*>(arrays.template at<Stored>()), plan.stored[Stored].dtype,
              Layout::shape_of(Stored), Layout::place(Stored).strides};
    }
  }

  template <int StepIndex, int... Operand>
  WEFT_INLINE static void call_kernel(Arrays& arrays, std::integer_sequence<int, Operand...> /*operands*/) {
    constexpr Step step = plan.steps[StepIndex];
    constexpr Kernel kernel = *first_attempt<Node>.kernels[step.node];
    const Strided operands[]{
        erased<plan.read(step, Operand), plan.links[step.shapes.first + Operand]>(arrays)...};
    constexpr ArrayFunction function = step.adds ? kernel.add_to : kernel.run;
    function(*step.op, Layout::attributes(step.attributes), Operands(operands, sizeof...(Operand)),
             erased<step.result, 0>(arrays), {});
  }
};

}  // namespace weft::detail::inline WEFT_ISA
