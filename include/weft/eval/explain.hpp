#pragma once

#include <tuple>
#include <vector>

#include <weft/cpu/schedule/explain.hpp>
#include <weft/cpu/schedule/task_maker.hpp>
#include <weft/eval/assign.hpp>
#include <weft/eval/expression_sources.hpp>
#include <weft/explain/stopwatch.hpp>

namespace weft {
namespace detail::inline WEFT_ISA {

/// Schedules a formula for new row-major results, as `eval` does. If `times` is set, it also runs it.
template <class Node, std::size_t... I>
Explanation explain_formula(const Node& node, bool times, std::index_sequence<I...> /*results*/) {
  const Scratch scratch;
  const PlanCode code = [] {
    if constexpr (SmallAndStatic<Node>) {
      return PlanCode{plan_of<Node>, nullptr, nullptr};
    } else {
      return code_of<Node, likely_order_of<Node, I, typename NewResult<Node, I>::type>...>();
    }
  }();
  Bindings bindings(node, code, *scratch);
  Arguments& arguments = bindings.arguments();
  if (SmallAndStatic<Node>) return explain_program(arguments, code, nullptr, {}, sources_of<Node>());

  Arena arena;
  const auto result = [&](int index, DType dtype) {
    const Shape& shape = bindings.result_shape(index);
    return times ? scratch_array(arena, dtype, shape) : row_major(made_up_address(index), dtype, shape);
  };
  const Strided outputs[]{result(I, dtype_of<ResultType<Node, I>>)...};
  if (code.uses_twins) arguments.find_twins(arena);
  const Program program(TaskMaker(arguments, code, outputs, arena).tasks(), true, true, arena);
  const std::vector<int> starts = pass_starts(program);
  Explanation explanation = explain_program(arguments, code, &program, starts, sources_of<Node>());
  if (!times) return explanation;
  std::vector<std::byte*> bases(first_array_base);
  Program::add_own_bases(bases.data(), arena.take_bytes(program.temporary_bytes()));
  for (const Strided& input : arguments.inputs) bases.push_back(input.data);
  for (const Strided& output : outputs) bases.push_back(output.data);
  time_passes(explanation, true, [&](int pass) { program.run_group(starts.begin()[pass], bases.data()); });
  return explanation;
}

/// Takes the first guess that `run_best_form` would.
template <class Node, Sharing Guess = Sharing::any_part>
Explanation explain_best_form(const Node& node, bool times) {
  constexpr auto results = std::make_index_sequence<result_count<Node>>{};
  if constexpr (Guess == Sharing::nothing || SmallAndStatic<Node>) {
    return explain_formula(node, times, results);
  } else {
    if constexpr (is_worth_guessing<Node, Guess>()) {
      if (const Shared<Node, Guess> shared{node}; shared.is_right())
        return explain_formula(shared, times, results);
    }
    return explain_best_form<Node, static_cast<Sharing>(static_cast<int>(Guess) + 1)>(node, times);
  }
}

template <bool Times, class Node>
Explanation explain_expression(const Expression<Node>& expression) {
  static_assert(!Node::facts.reads_device,
                "weft: for a formula on device arrays, use weft::cuda::kernels_of");
  if constexpr (Node::facts.reads_device) {
    return {};
  } else if constexpr (can_run<Node>()) {
    Explanation explanation = explain_best_form(expression.node, Times);
    if constexpr (Times && SmallAndStatic<Node>) {
      auto results = evaluate(expression);
      time_passes(explanation, true, [&](int /*pass*/) {
        results = evaluate(expression);
        asm volatile("" : : "r"(&results) : "memory");  // or the compiler would drop the work
      });
    }
    return explanation;
  } else {
    return {};
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// The passes in which `eval` would compute these expressions, for the arrays that they hold now.
template <detail::AnyExpression... Formulas>
  requires(sizeof...(Formulas) > 0)
Explanation explain(const Formulas&... formulas) {
  return detail::explain_expression<false>(detail::one_expression(formulas...));
}

/// The same, with the time of each pass. It computes them several times, and takes the median run.
template <detail::AnyExpression... Formulas>
  requires(sizeof...(Formulas) > 0)
Explanation profile(const Formulas&... formulas) {
  return detail::explain_expression<true>(detail::one_expression(formulas...));
}

}  // namespace WEFT_ISA
}  // namespace weft
