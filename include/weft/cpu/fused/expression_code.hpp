#pragma once

#include <array>
#include <utility>
#include <vector>

#include <weft/cpu/components/static_overlay.hpp>
#include <weft/cpu/fused/expression_plan.hpp>
#include <weft/cpu/fused/fused_stage.hpp>
#include <weft/cpu/interpreter/interpreter.hpp>
#include <weft/cpu/nested/interpreted_pieces.hpp>

// An expression's kernels, as constants.
namespace weft::detail::inline WEFT_ISA {

template <class Node, int StepIndex>
using StageOf = FusedStage<tables_of<Node>, first_attempt<Node>, StepIndex>;

template <class Node, int StepIndex>
consteval StageCode stage_code() {
  if constexpr (tables_of<Node>.steps[StepIndex].kind == Kind::elementwise &&
                tables_of<Node>.mistake == Mistake::none) {
    return {StageOf<Node, StepIndex>::run, nullptr, StageOf<Node, StepIndex>::unroll, false,
            StageOf<Node, StepIndex>::fetches_ahead};
  } else {
    return {};
  }
}

template <class Node>
inline constexpr auto stages_of = []<int... I>(std::integer_sequence<int, I...>) {
  return std::array<StageCode, sizeof...(I)>{stage_code<Node, I>()...};
}(std::make_integer_sequence<int, tables_of<Node>.steps.size()>{});

/// Defined in cpu/nested/static_loop.hpp.
template <class Body>
struct StaticLoop;

/// Gives each loop of a piece its kernel. `kernels` are by node.
template <class Node>
constexpr void add_loop_kernels(const Kernel** kernels) {
  using Whole = typename PlaceOfPiece<Node>::Whole;
  constexpr auto loops = frozen_pieces<Whole>.loops_in(PlaceOfPiece<Node>::position);
  [&]<int... Body>(std::integer_sequence<int, Body...>) {
    const auto add = [&]<int Position>(std::integral_constant<int, Position>) {
      if constexpr (loops.node_of[Position] >= 0)
        kernels[loops.node_of[Position]] = &StaticLoop<PieceOf<Whole, Position>>::kernel;
    };
    (add(std::integral_constant<int, Body>{}), ...);
  }(UpTo<frozen_pieces<Whole>.pieces.size()>{});
}

/// For a piece that is too large to unroll. Its loops need not be.
template <class Node>
PlanCode plan_piece_for_good() {
  constexpr int position = PlaceOfPiece<Node>::position;
  const auto& frozen = tiled_pieces<typename PlaceOfPiece<Node>::Whole>;
  Trace trace;
  const List<int> outputs = frozen.thaw(position, trace);
  const Kernel* const* first = frozen.kernels.begin() + frozen.pieces[position].nodes.first;
  std::vector<const Kernel*> kernels(first, first + trace.size());
  add_loop_kernels<Node>(kernels.data());
  return plan_for_good(trace, outputs, std::move(kernels));
}

/// Only those of array ops and reductions. The others are inlined in the stages, and need no address.
template <class Node>
inline constexpr auto kernels_of = [] {
  std::array<const Kernel*, std::size_t{first_attempt<Node>.nodes}> kernels{};
  const auto keep = [&](int node) { kernels.begin()[node] = first_attempt<Node>.kernels[node]; };
  for (const Step& step : plan_of<Node>.steps) {
    if (step.kind == Kind::array) keep(step.node);
  }
  for (const Sink& sink : plan_of<Node>.sinks) {
    if (sink.reduces) keep(sink.node);
  }
  if constexpr (HasFrozenPieces<Node>) add_loop_kernels<Node>(kernels.data());
  return kernels;
}();

/// Whether a plan does what is slow on short axes, should it turn out to have any.
constexpr bool may_gain_from_components(const Plan& plan) {
  for (const Step& step : plan.steps) {
    if (step.kind == Kind::elementwise) continue;
    const OpInfo& op = *step.op;
    const auto has_rows = [&](int stored) {
      return stored >= 0 && (plan.stored[stored].rank > 1 || plan.stored[stored].rank == dynamic);
    };
    const bool may_pair = step.kind == Kind::view && op.keeps_axes && plan.stored[step.result].rank > 2;
    const bool places_parts = step.kind == Kind::array && op.has_cut_axes;  // a join, or a slice's gradient
    if ((places_parts || op.has_contraction || may_pair) &&
        (has_rows(step.result) || has_rows(plan.read(step, 0))))
      return true;
  }
  return false;
}

template <PackFunction Function, int Unroll, DType Result, DType... Operand>
inline constexpr Kernel tile_kernel{.compute_tile =
                                        compute_tile<Function, Unroll, TypeOf<Result>, TypeOf<Operand>...>};

template <const auto& Tables, const auto& Traced, int First, int Line, int... I>
constexpr bool add_tile_kernel([[maybe_unused]] const Kernel** kernels,
                               std::integer_sequence<int, I...> /*operands*/) {
  constexpr Instruction line = Tables.instructions[First + Line];
  if constexpr (line.form == Form::op && !LineBuilder::replaces(line)) {
    kernels[line.node] = &tile_kernel<Traced.kernels[line.node]->compute, (line.op->cost <= 4 ? 4 : 1),
                                      line.dtype, Tables.instructions[First + line.operands[I]].dtype...>;
  }
  return true;
}

/// Adds the kernels with which a component stage interprets the lines of a fused stage.
template <const auto& Tables, const auto& Traced, int First, int... Line>
constexpr void add_tile_kernels([[maybe_unused]] const Kernel** kernels,
                                std::integer_sequence<int, Line...> /*lines*/) {
  [[maybe_unused]] const bool each[]{
      true, add_tile_kernel<Tables, Traced, First, Line>(
                kernels, UpTo<Tables.instructions[First + Line].operand_count>{})...};
}

template <class Node>
inline constexpr auto kernels_with_tiles_of = []<int... I>(std::integer_sequence<int, I...>) {
  auto kernels = kernels_of<Node>;
  (add_tile_kernels<tables_of<Node>, first_attempt<Node>, tables_of<Node>.steps[I].instructions.first>(
       kernels.data(), UpTo<tables_of<Node>.steps[I].instructions.count>{}),
   ...);
  return kernels;
}(UpTo<tables_of<Node>.steps.size()>{});

template <class Node, int... ResultOrder>
concept HasStaticOverlay = Node::facts.has_extents && (sizeof...(ResultOrder) > 0) &&
                           StaticOverlay<Node, ResultOrder...>::has_stages;

/// An expression that is too large to unroll is planned once, at run time. `ResultOrder` is as in
/// StaticOverlay.
template <class Node, int... ResultOrder>
PlanCode code_of() {
  if constexpr (tables_of<Node>.is_deferred && HasFrozenPieces<Node>) {
    static const PlanCode code = plan_piece_for_good<Node>();
    return code;
  } else if constexpr (tables_of<Node>.is_deferred && InPieces<Node>) {
    if constexpr (tables_of<Node>.mistake == Mistake::none) warn_of_size<Node>();
    // It is never destroyed, so that it serves at exit too.
    static const auto* const formula = [] {
      TraceFor<Node, MappingBackEnd<true>> whole;
      const List<int> outputs = replay_and_lower<Node>(whole, false);
      return new InterpretedPiece(Pieces(whole, outputs), 0, true,
                                  [](const auto& trace, int node) { return trace.code(node); });
    }();
    return formula->plan()->code();
  } else if constexpr (tables_of<Node>.is_deferred) {
    static const PlanCode code = [] {
      TraceFor<Node, CpuBackEnd<true>> trace;
      List<int> outputs;
      for_each_result(Node::replay(trace, nullptr), [&](int node) { outputs.push(node); });
      std::vector<const Kernel*> kernels;
      for (int node = 0; node < trace.size(); ++node) kernels.push_back(trace.code(node));
      return plan_for_good(trace, outputs, std::move(kernels));
    }();
    return code;
  } else if constexpr (tables_of<Node>.mistake != Mistake::none) {
    return {plan_of<Node>, nullptr, nullptr};
  } else {
    PlanCode code{plan_of<Node>, stages_of<Node>.data(), kernels_of<Node>.data()};
    if constexpr (adds_views(plan_of<Node>)) code.view_sums = ViewSums::find;
    if constexpr (HasStaticOverlay<Node, ResultOrder...>) {
      code.overlay = StaticOverlay<Node, ResultOrder...>::find;
    } else if constexpr (may_gain_from_components(plan_of<Node>)) {
      code.kernels = kernels_with_tiles_of<Node>.data();
      code.overlay = overlay_for_tiles;
      code.uses_twins = true;
    }
    return code;
  }
}

}  // namespace weft::detail::inline WEFT_ISA
