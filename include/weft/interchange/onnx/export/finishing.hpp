#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <weft/interchange/onnx/export/draft.hpp>
#include <weft/interchange/onnx/format/model_io.hpp>
#include <weft/interchange/tensorflow/format/node_names.hpp>

namespace weft::detail::onnx_export {

/// Makes ONNX's messages of the steps that the outputs need.
class Finisher {
 public:
  WEFT_SHARED static OnnxGraph graph_of(Draft& draft) {
    Finisher finisher(draft);
    Body& main = draft.body();
    finisher.drop_unused(main);
    for (const Terms* ends : {&main.inputs, &main.outputs}) {
      for (const Term& end : *ends) finisher.name_of(end);
    }
    OnnxGraph graph = finisher.convert(main, "weft");
    for (OnnxValueInfo& input : graph.input) name_open_extents(input);
    for (int id = 0; id < draft.size(); ++id) {
      if (finisher.is_used_[id] && draft.facts(id).value)
        graph.initializer.push_back(to_onnx_tensor(*draft.facts(id).value, finisher.name_of({&draft, id})));
    }
    return graph;
  }

 private:
  explicit Finisher(const Draft& draft)
      : is_used_(draft.size(), false), names_(static_cast<std::size_t>(draft.size())) {}

  WEFT_SHARED void drop_unused(Body& body) {
    const auto is_needed = [&](const Step& step) {
      return std::ranges::any_of(step.outputs, [&](const Term& output) { return is_used_[output.id]; });
    };
    for (const Term& output : body.outputs) is_used_[output.id] = true;
    for (auto step = body.steps.rbegin(); step != body.steps.rend(); ++step) {
      if (!is_needed(*step)) continue;
      if (step->body) drop_unused(*step->body);
      for (const Term& input : step->inputs) {
        if (input.exists()) is_used_[input.id] = true;
      }
    }
    std::erase_if(body.steps, [&](const Step& step) { return !is_needed(step); });
  }

  std::string name_of(const Term& term) {
    if (!term.exists()) return "";
    std::string& name = names_[static_cast<std::size_t>(term.id)];
    if (name.empty()) name = unique_.claim(term.facts().name);
    return name;
  }

  WEFT_SHARED OnnxValueInfo info_of(const Term& term) {
    OnnxShape shape;
    for (const Index extent : term.shape())
      shape.dim.push_back(extent == dynamic ? OnnxShape::Dim{} : OnnxShape::Dim{extent});
    return {name_of(term), {OnnxType::OfTensor{to_onnx_type(term.dtype), std::move(shape)}}};
  }

  static void name_open_extents(OnnxValueInfo& input) {
    for (int axis = 0; OnnxShape::Dim & dim : input.type.tensor_type->shape->dim) {
      if (!dim.dim_value) dim.dim_param = text(input.name, "_axis", axis);
      ++axis;
    }
  }

  WEFT_SHARED OnnxGraph convert(const Body& body, std::string name) {
    OnnxGraph graph{.name = std::move(name)};
    for (const Term& input : body.inputs) graph.input.push_back(info_of(input));
    for (const Term& output : body.outputs) graph.output.push_back(info_of(output));
    for (const Step& step : body.steps) {
      OnnxNode node{.op_type = step.op, .attribute = {step.attributes.begin(), step.attributes.end()}};
      for (const Term& input : step.inputs) node.input.push_back(name_of(input));
      for (const Term& output : step.outputs) {
        node.output.push_back(name_of(output));
        if (std::ranges::count(body.outputs, output.id, &Term::id) == 0)
          graph.value_info.push_back(info_of(output));
      }
      node.name = node.output[0];
      if (step.body)
        node.attribute.push_back(
            {.name = "body", .g = convert(*step.body, node.name), .type = OnnxAttributeType::g});
      graph.node.push_back(std::move(node));
    }
    return graph;
  }

  List<bool> is_used_;              // by term
  std::vector<std::string> names_;  // by term
  UniqueNodeNames unique_;
};

}  // namespace weft::detail::onnx_export
