#pragma once

#include <functional>

#include <weft/interchange/onnx/export/arrays.hpp>

// ONNX's Loop and Scan, with a body that a function writes. It may read any outer term.
namespace weft::detail::onnx_export {

/// What a body gives.
struct Turn {
  Terms states;     ///< For the next turn. Each keeps its shape.
  Terms stacked{};  ///< Values to collect along a new first axis.
  Term goes_on{};   ///< A bool scalar, if a Loop may end early.
};

inline Term body_input(Draft& draft, const char* role, DType dtype, const Shape& shape,
                       const Term& twin = {}) {
  return draft.body().inputs.emplace_back(
      draft.term(dtype, {.name = draft.scope + '/' + role, .shape = shape, .twin = twin}));
}

inline Terms state_inputs(Draft& draft, const Terms& starts) {
  Terms states;
  for (const Term& start : starts)
    states.push_back(body_input(draft, "state", start.dtype, start.shape(), start));
  return states;
}

/// Ends the open body and adds its step. Returns the last states, and then the stacks.
WEFT_SHARED inline Terms close_loop(Draft& draft, Step step, const Terms& starts, const Turn& turn,
                                    Index count) {
  Body& body = draft.body();
  for (const Term& given :
       joined({turn.goes_on.exists() ? Terms{turn.goes_on} : Terms{}, turn.states, turn.stacked})) {
    const auto makes_it = [&](const Step& each) { return each.outputs[0].id == given.id; };
    const bool serves = std::ranges::any_of(body.steps, makes_it) &&
                        std::ranges::count(body.outputs, given.id, &Term::id) == 0;
    body.outputs.push_back(serves ? given : draft.copy(given, draft.scope + "/next"));
  }
  step.body = draft.close_body();
  std::vector<ResultType> results;
  for (const Term& start : starts) results.push_back({start.dtype, start.shape()});
  for (const Term& value : turn.stacked)
    results.emplace_back(ResultType{value.dtype, value.shape()}).shape.insert(0, count);
  return draft.add(std::move(step), results);
}

/// `count` is a size. `body` gets the turn's number, as a scalar, and the states. `goes_on` holds before the
/// first turn, for a loop that may end early.
WEFT_SHARED inline Terms repeat(const Term& count, const Terms& starts,
                                const std::function<Turn(const Term&, const Terms&)>& body,
                                const Term& goes_on = {}) {
  Draft& draft = *count.draft;
  Step step{"Loop", joined({{as_scalar(count), goes_on}, starts})};
  draft.open_body();
  const Term number = body_input(draft, "turn", DType::int64, {});
  const Term holds = body_input(draft, "goes_on", DType::boolean, {});
  Turn turn = body(number, state_inputs(draft, starts));
  if (!turn.goes_on.exists()) turn.goes_on = holds;
  return close_loop(draft, std::move(step), starts, turn,
                    goes_on.exists() ? dynamic : shape_with({count})[0]);
}

/// Along the first axes of `sequences`. `body` gets the states and the items. The stacks are in the order of
/// the sequences, even if the turns are `reversed`.
WEFT_SHARED inline Terms scan(const Terms& starts, const Terms& sequences, bool reversed,
                              const std::function<Turn(const Terms&, const Terms&)>& body) {
  Draft& draft = *sequences[0].draft;
  draft.open_body();
  const Terms states = state_inputs(draft, starts);
  Terms items;
  for (const Term& sequence : sequences) {
    Shape shape = sequence.shape();
    shape.erase(0);
    items.push_back(body_input(draft, "item", sequence.dtype, shape));
  }
  const Turn turn = body(states, items);
  Step step{"Scan", joined({starts, sequences}), {{"num_scan_inputs", std::ssize(sequences)}}};
  if (reversed) step.attributes.emplace_back("scan_input_directions", Integers(sequences.size(), 1));
  if (reversed && !turn.stacked.empty())
    step.attributes.emplace_back("scan_output_directions", Integers(turn.stacked.size(), 1));
  return close_loop(draft, std::move(step), starts, turn, sequences[0].shape()[0]);
}

}  // namespace weft::detail::onnx_export
