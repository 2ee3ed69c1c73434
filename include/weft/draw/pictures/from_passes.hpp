#pragma once

#include <string>
#include <vector>

#include <weft/draw/pictures/sketch.hpp>

namespace weft::detail::pictures {

/// Gives each pass a scope, and sets that of each of its ops in `scopes`.
WEFT_SHARED inline void add_passes(const std::vector<Pass>& passes, const std::string& outer_scope,
                                   const std::string& outer_number, Sketch& sketch,
                                   std::vector<std::string>& scopes) {
  for (int position = 0; const Pass& pass : passes) {
    const std::string number = text(outer_number, ++position);
    const std::string path = text(outer_scope, "pass ", number);
    SketchScope& scope = sketch.scopes[path] = {.look = pass.body.empty() ? Look::pass : Look::loop,
                                                .lines = {pass.method, traffic_text(pass)},
                                                .seconds = pass.duration,
                                                .is_pass = true};
    scope.details = {{"formula", pass.formula}, {"temporaries", temporaries_text(pass)}};
    if (!pass.nodes.empty()) {
      scope.lines.insert(scope.lines.begin(), nodes_text(pass.nodes));
      scope.details["nodes"] = joined_text(pass.nodes, ", ", std::identity{});
    }
    constexpr std::size_t most_statements = 4;
    for (std::string_view rest = pass.formula; !rest.empty() && scope.summary.size() <= most_statements;)
      scope.summary.emplace_back(scope.summary.size() < most_statements ? take_until(rest, "; ") : "...");
    std::fill_n(scopes.begin() + pass.ops.first, pass.ops.count, path + '/');
    for (int part = 0; const Range ops : pass.loop_ops) {
      const std::string inner = text(path, "/loop ", ++part);
      sketch.scopes[inner].look = Look::group;
      std::fill_n(scopes.begin() + ops.first, ops.count, inner + '/');
    }
    add_passes(pass.body, path + '/', number + '.', sketch, scopes);
  }
}

WEFT_SHARED inline Sketch sketch_of(const Explanation& explanation) {
  Sketch sketch;
  std::vector<std::string> scopes(explanation.ops.size());
  add_passes(explanation.passes, "", "", sketch, scopes);
  std::vector<int> results;
  for (const ExplainedOp& op : explanation.ops) {
    if (op.is_result) results.push_back(sketch.size());
    SketchNode node{.path = text(scopes.begin()[sketch.size()], op.op, sketch.size()),
                    .op = op.op,
                    .look = op.op == "Const"   ? Look::number
                            : op.op != "Input" ? Look::op
                            : op.is_weight     ? Look::weight
                                               : Look::input,
                    .dtype = std::string(name_of(op.dtype)),
                    .shapes = {extents_text(op.shape)},
                    .value = op.is_result ? "" : op.name,
                    .told = telling_attributes(op.op, op.attributes),
                    .details = op.attributes,
                    .is_backward = op.is_backward};
    for (const int operand : op.operands) node.inputs.push_back({operand});
    if (op.mapped_axes > 0) node.told.emplace_back("for each item");
    if (op.next >= 0) node.inputs.push_back({op.next, 0, Carries::next_turn});
    if (!op.node.empty()) node.details["node"] = op.node;
    if (op.flops > 0) node.details["flops"] = spell(op.flops);
    sketch.add(std::move(node));
  }
  for (const int op : results)
    sketch.add_result({op}, results.size() > most_loose_ends ? "results/" : "",
                      explanation.ops.begin()[op].name);
  return sketch;
}

/// Shares the time of each pass among the nodes that it computes, by their flops. A node is found by its
/// name, which may also be that of a scope.
WEFT_SHARED inline void share_out_times(const Explanation& profile, Sketch& sketch) {
  if (!profile.has_times) return;
  std::map<std::string_view, double> seconds;
  const auto work_of = [](const ExplainedOp& op) {
    return op.node.empty() ? 0 : 1 + static_cast<double>(op.flops);
  };
  for (const Pass& pass : profile.passes) {
    const std::span ops(profile.ops.begin() + pass.ops.first, profile.ops.begin() + pass.ops.end());
    double work = 0;
    for (const ExplainedOp& op : ops) work += work_of(op);
    for (const ExplainedOp& op : ops) {
      if (work_of(op) > 0) seconds[op.node] += pass.duration * work_of(op) / work;
    }
  }
  for (SketchNode& node : sketch.nodes) {
    auto found = seconds.find(node.path);
    // The picture of a symbol has each op in a scope of its own name.
    if (found == seconds.end() && node.scope().size() == node.own_name().size() + 1 &&
        node.path.starts_with(node.own_name()))
      found = seconds.find(node.own_name());
    // An ONNX node is imported under the name of its output.
    if (const auto output = node.details.find("output"); output != node.details.end())
      found = seconds.find(output->second);
    if (found == seconds.end()) continue;
    // All that an imported loop expands to has the name of its exit.
    if (node.op == "Exit" && !node.scope().empty()) continue;
    node.seconds = found->second;
    seconds.erase(found);
  }
  for (const auto& [name, time] : seconds) sketch.scopes[std::string(name)].seconds += time;
}

}  // namespace weft::detail::pictures
