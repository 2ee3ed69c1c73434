#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <weft/interchange/onnx/import/attention_ops.hpp>
#include <weft/interchange/onnx/import/control_ops.hpp>
#include <weft/interchange/onnx/import/convolution_ops.hpp>
#include <weft/interchange/onnx/import/import.hpp>
#include <weft/interchange/onnx/import/imported_op.hpp>
#include <weft/interchange/onnx/import/indexing_ops.hpp>
#include <weft/interchange/onnx/import/layer_ops.hpp>
#include <weft/interchange/onnx/import/math_ops.hpp>
#include <weft/interchange/onnx/import/pooling_ops.hpp>
#include <weft/interchange/onnx/import/program_reader.hpp>
#include <weft/interchange/onnx/import/quantized_ops.hpp>
#include <weft/interchange/onnx/import/recurrent_ops.hpp>
#include <weft/interchange/onnx/import/reduction_ops.hpp>
#include <weft/interchange/onnx/import/resize_ops.hpp>
#include <weft/interchange/onnx/import/runtime_ops.hpp>
#include <weft/interchange/onnx/import/sampling_ops.hpp>
#include <weft/interchange/onnx/import/selection_ops.hpp>
#include <weft/interchange/onnx/import/sequence_ops.hpp>
#include <weft/interchange/onnx/import/shape_ops.hpp>
#include <weft/interchange/onnx/import/signal_ops.hpp>
#include <weft/interchange/onnx/import/source_ops.hpp>

namespace weft {
namespace detail::inline WEFT_ISA::from_onnx {

WEFT_SHARED inline const Converters& converters() {
  static const Converters& all =
      make_table<NodeUse>({add_math_ops, add_reductions, add_shape_ops, add_indexing_ops, add_selection_ops,
                           add_source_ops, add_layer_ops, add_convolutions, add_pooling, add_resize_ops,
                           add_sampling_ops, add_recurrent_ops, add_attention_ops, add_quantized_ops,
                           add_signal_ops, add_control_ops, add_sequence_ops, add_runtime_ops});
  return all;
}

/// Adds a node to a Graph for each value of a model.
WEFT_SHARED class Importer : ImporterBase {
 public:
  ImportedOnnx imported;

  Importer(GraphBuilder& graph, OnnxModel model, const OnnxImportOptions& options)
      : ImporterBase(graph, options),
        options_(options),
        trial_(budget_),
        context_(new Context{converters(), options.limits, prefix_, conform<Value>, {std::move(model)}}) {
    const ProgramReader read(context_->program, *budget_,
                             [](const std::string& op) { return converters().contains(op); });
    const Body& main = context_->program.main;
    made_.resize(context_->program.slots.size());
    for (const int input : main.inputs) add_input(input);
    for (const Statement& statement : main.statements)
      statement.constant ? add_constant(statement) : add_op(statement);
    for (const auto& entry : options.input_map) {
      if (!mapped_.contains(entry.first))
        fail<ValueError>("input_map names ", excerpt(entry.first), ", which is not in the model");
    }
    for (const int output : main.outputs) imported.outputs.emplace_back(graph, made(output).node);
  }

 private:
  /// What stands for a slot in the Graph, and in the trial.
  struct Made {
    int node = -1;
    Value on_trial{};
  };

  /// Narrow floats are computed as float32, and rounded where they leave the model.
  template <class V>
  static V conform(V result, const Slot& slot) {
    const V typed = as_type(result, computed_type(slot.type).value_or(result.dtype()));
    const bool is_narrow = slot.type == OnnxDataType::float16 || slot.type == OnnxDataType::bfloat16;
    return slot.is_output && is_narrow ? round_to(typed, *to_dtype(slot.type)) : typed;
  }

  static DType dtype_in(const Slot& slot) { return computed_type(slot.type).value_or(DType::uint8); }

  static std::optional<Shape> declared_shape(const Slot& slot) {
    if (slot.declared == nullptr || !slot.declared->tensor_type) return std::nullopt;
    const std::optional<OnnxShape>& declared = slot.declared->tensor_type->shape;
    if (!declared || std::ssize(declared->dim) > max_rank) return std::nullopt;
    Shape shape;
    for (const OnnxShape::Dim& dim : declared->dim)
      shape.push_back(greater(dim.dim_value.value_or(dynamic), dynamic));
    return shape;
  }

  /// Exporters often state the extents of their example, so only the rank of a result is taken on trust.
  static std::optional<Shape> declared_rank(const Slot& slot) {
    const std::optional<Shape> shape = declared_shape(slot);
    return shape && !shape->empty() ? std::optional(Shape::filled(shape->size(), dynamic)) : std::nullopt;
  }

  Made& made(int slot) { return made_[static_cast<std::size_t>(slot)]; }

  /// Whether `input_map` gives the slot's value.
  bool replace(int position) {
    const Slot& slot = context_->program[position];
    const auto found = options_.input_map.find(slot.name);
    if (found == options_.input_map.end()) return false;
    const NodeRecord& given = graph_[found->second.node()];
    if (given.dtype != dtype_in(slot))
      fail<TypeError>("input_map gives ", given.dtype, " for ", excerpt(slot.name), ", which is ",
                      dtype_in(slot));
    made(position) = {found->second.node(), trial_.unknown({given.dtype, given.shape})};
    mapped_.insert(slot.name);
    return true;
  }

  void add_input(int position) {
    if (replace(position)) return;
    const Slot& slot = context_->program[position];
    const TensorType type{dtype_in(slot), declared_shape(slot)};
    made(position) = {graph_.input(claim(slot.name), type.dtype, type.shape), trial_.unknown(type)};
    imported.inputs.emplace_back(graph_, made(position).node);
  }

  void add_constant(const Statement& statement) {
    const int position = statement.outputs[0];
    if (replace(position)) return;
    const Slot& slot = context_->program[position];
    const std::shared_ptr<Tensor>& tensor = statement.constant;
    const int added = graph_.input(claim(slot.name), tensor->dtype(), tensor->shape(), tensor);
    if (options_.trainable && statement.is_initializer && is_floating(tensor->dtype())) {
      imported.variables[slot.name] = tensor;
      made(position) = {added, trial_.unknown({tensor->dtype(), tensor->shape()})};
      return;
    }
    graph_[added].frozen = true;
    graph_[added].op = constant_info.name;
    made(position) = {added, trial_.constant(tensor)};
  }

  void add_op(const Statement& statement) {
    std::vector<int> inputs;
    Values operands;
    for (const int slot : statement.reads) {
      inputs.push_back(made(slot).node);
      operands.push_back(made(slot).on_trial);
    }
    const auto op = std::make_shared<ImportedOp>(context_, statement);
    count_results(*op, inputs.size(), statement.name.size());
    Values results;
    if (statement.bodies.empty()) {
      trial_.attempt(operands, [&] {
        results = Interpreter(*context_, trial_).run(statement, operands);
        return Values{};
      });
    }
    for (std::size_t result = 0; result < statement.outputs.size(); ++result) {
      const int position = statement.outputs[result];
      if (position == omitted) continue;
      const Slot& slot = context_->program[position];
      const Value on_trial =
          results.empty() ? trial_.unknown({dtype_in(slot), declared_rank(slot)}) : results[result];
      const auto shape =
          trial_.lists.contains(on_trial.node()) ? std::nullopt : (*trial_.graph)[on_trial.node()].shape;
      made(position) = {
          add_deferred(graph_, {claim(slot.name), {}, dtype_in(slot), shape, inputs}, op, result), on_trial};
      replace(position);
    }
  }

  const OnnxImportOptions& options_;
  Trial trial_;
  std::shared_ptr<Context> context_;
  std::vector<Made> made_;  // by slot
  std::set<std::string> mapped_;
};

}  // namespace detail::inline WEFT_ISA::from_onnx

inline namespace WEFT_ISA {

WEFT_SHARED ImportedOnnx import_onnx(Graph& graph, OnnxModel model, const OnnxImportOptions& options) {
  detail::GraphBuilder& builder = builder_of(graph);
  ImportedOnnx imported;
  detail::importing::add_all_or_none(builder, "import_onnx", [&] {
    imported = detail::from_onnx::Importer(builder, std::move(model), options).imported;
  });
  return imported;
}

}  // namespace WEFT_ISA
}  // namespace weft
