#pragma once

#include <utility>

#include <weft/cpu/schedule/explain.hpp>
#include <weft/eval/assign.hpp>
#include <weft/eval/expression_sources.hpp>
#include <weft/explain/report.hpp>
#include <weft/explain/stopwatch.hpp>

namespace weft {
namespace detail::inline WEFT_ISA {

template <class Node, std::size_t... I>
Explanation explain_formula(const Node& node, [[maybe_unused]] bool times,
                            std::index_sequence<I...> /*results*/) {
  const Scratch scratch;
  if constexpr (SmallAndStatic<Node>) {
    const PlanCode code{plan_of<Node>, nullptr, nullptr};
    return explain_program(Bindings(node, code, *scratch).arguments(), code, nullptr, {}, sources_of<Node>());
  } else {
    const PlanCode code = code_of<Node, likely_order_of<Node, I, typename NewResult<Node, I>::type>...>();
    return explain_plan(Bindings(node, code, *scratch).arguments(), code, sources_of<Node>(), times);
  }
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
