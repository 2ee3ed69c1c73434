// Shapes and flops of an ONNX model that may not run as a whole, by a probe (probe.hpp) for each node.
#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <weft/interchange/onnx/format/elements.hpp>
#include <weft/interchange/onnx/format/model_io.hpp>
#include <weft/interchange/onnx/format/traversal.hpp>
#include <weft/interchange/onnx/import/import.hpp>

#include "onnx_survey.hpp"
#include "probe.hpp"

namespace weft::command {
namespace {

namespace onnx = detail::onnx;

class OnnxSurvey {
 public:
  OnnxFlops flops;

  explicit OnnxSurvey(OnnxModel& model) : model_(model) {
    for (const OnnxFunction& function : model.functions) functions_[onnx::callee_name(function)] = &function;
    Values values;
    visit_graph(model.graph, values, true);
  }

 private:
  struct Known {
    OnnxType type{};
    std::optional<OnnxTensor> value{};
  };

  struct Values {
    const Values* outer = nullptr;
    std::map<std::string, Known> own{};

    const Known* find(const std::string& name) const {
      const auto found = own.find(name);
      return found != own.end() ? &found->second : outer != nullptr ? outer->find(name) : nullptr;
    }
  };

  /// Only a small one keeps its elements, which an op may need to tell its shape.
  static Known constant(const OnnxTensor& tensor, const std::vector<std::int64_t>& dims) {
    constexpr std::uint64_t most_bytes = 1 << 14;
    Known known{{.tensor_type = OnnxType::OfTensor{tensor.data_type, OnnxShape{}}}};
    for (const std::int64_t extent : dims) known.type.tensor_type->shape->dim.push_back({extent});
    if (!onnx::is_external(tensor) && dims == tensor.dims &&
        onnx::declared_bytes(tensor).value_or(most_bytes + 1) <= most_bytes)
      known.value = tensor;
    return known;
  }

  void visit_graph(OnnxGraph& graph, Values& values, bool is_main) {
    for (const auto* infos : {&graph.value_info, &graph.output, &graph.input}) {
      for (const OnnxValueInfo& info : *infos) {
        if (infos != &graph.output || values.find(info.name) == nullptr)
          values.own[info.name].type = info.type;
      }
    }
    for (const OnnxTensor& tensor : graph.initializer)
      values.own[tensor.name] = constant(tensor, tensor.dims);
    for (const OnnxSparseTensor& sparse : graph.sparse_initializer)
      values.own[sparse.values.name] = {constant(sparse.values, sparse.dims).type};
    for (OnnxNode& node : graph.node) visit_node(node, values, is_main);
    for (OnnxValueInfo& output : graph.output) {
      if (const Known* known = values.find(output.name)) output.type = known->type;
    }
    graph.value_info.clear();
    for (const auto& [name, known] : values.own) graph.value_info.push_back({name, known.type});
  }

  void visit_node(OnnxNode& node, Values& values, bool is_main) {
    if (const auto spelled = onnx::spelled_constant(node); spelled || onnx::constant_in(node) != nullptr) {
      const OnnxTensor& tensor = spelled ? *spelled : *onnx::constant_in(node);
      values.own[node.output[0]] = constant(tensor, tensor.dims);
      return;
    }
    try {
      probe(node, values, is_main);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the node keeps what the file states
    }
    onnx::for_each_subgraph(node, [&](const OnnxAttribute& /*attribute*/, OnnxGraph& graph) {
      Values inner{&values};
      visit_graph(graph, inner, false);
    });
  }

  /// Gives the probe the functions that its node calls, and returns the names that it reads.
  std::set<std::string> gather_needs(OnnxModel& probe, const Values& values) const {
    const OnnxNode& node = probe.graph.node[0];
    std::set<std::string> read(node.input.begin(), node.input.end());
    std::set<const OnnxFunction*> called;
    std::vector<const OnnxFunction*> pending;
    const auto note_call = [&](const OnnxNode& each) {
      const auto function = functions_.find(onnx::callee_name(each));
      if (function != functions_.end() && called.insert(function->second).second)
        pending.push_back(function->second);
    };
    const auto note_read = [&](const std::string& name) {
      if (values.find(name) != nullptr) read.insert(name);
    };
    onnx::for_each_node(probe.graph.node, [&](const OnnxNode& each) {
      note_call(each);
      std::ranges::for_each(each.input, note_read);
      onnx::for_each_subgraph(each, [&](const OnnxAttribute& /*attribute*/, const OnnxGraph& graph) {
        std::ranges::for_each(graph.output, note_read, &OnnxValueInfo::name);
      });
    });
    for (std::size_t next = 0; next < pending.size(); ++next) {
      probe.functions.push_back(*pending[next]);
      onnx::for_each_node(pending[next]->node, note_call);
    }
    read.erase("");
    return read;
  }

  void probe(const OnnxNode& node, Values& values, bool is_main) {
    OnnxModel alone{
        .ir_version = model_.ir_version, .graph = {.node = {node}}, .opset_import = model_.opset_import};
    bool has_shapes = true;
    bool has_types = true;
    OnnxDataType floats = OnnxDataType::float32;  // as the file has them, where the import widens them
    for (const std::string& name : gather_needs(alone, values)) {
      const Known* known = values.find(name);
      const bool is_typed = known != nullptr && known->type.tensor_type;
      const OnnxType type = is_typed ? known->type : OnnxType{OnnxType::OfTensor{OnnxDataType::float32}};
      has_types = has_types && is_typed;
      has_shapes = has_shapes && shape_in(type) && detail::is_known(*shape_in(type));
      const OnnxDataType element = type.tensor_type->elem_type;
      if (element == OnnxDataType::float16 || element == OnnxDataType::bfloat16) floats = element;
      if (is_typed && known->value) {
        alone.graph.initializer.emplace_back(*known->value).name = name;
      } else {
        alone.graph.input.push_back({name, type});
      }
    }
    // The results are renamed, since a probe's have no gaps.
    std::vector<std::string> results;
    for (std::string& name : alone.graph.node[0].output) {
      if (name.empty()) continue;
      results.push_back(std::exchange(name, ProbeReading::result_name(results.size(), result_stem)));
      alone.graph.output.push_back({name});
    }
    Graph graph;
    import_onnx(graph, std::move(alone), {.limits = probe_limits});
    if (results.empty() || !is_supported(graph, result_stem)) return;
    ProbeReading reading{.stem = result_stem};
    try {
      if (has_types) reading.read(graph, has_shapes, [](DType /*any*/) { return true; });
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): what the import has told still holds
    }
    if (is_main) flops[&node] = reading.flops;
    if (const OnnxAttribute* to = onnx::find_attribute(node, "to"); to != nullptr && to->i)
      floats = static_cast<OnnxDataType>(static_cast<std::uint8_t>(*to->i));
    for (std::size_t at = 0; at < std::min(results.size(), reading.results.size()); ++at)
      take(reading.results[at], floats, values.own[results[at]]);
  }

  static void take(const ProbedValue& found, OnnxDataType floats, Known& known) {
    if (known.type.sequence_type || known.type.optional_type) return;
    const OnnxDataType type = found.dtype == DType::float32 ? floats : to_onnx_type(found.dtype);
    if (!known.type.tensor_type) known.type.tensor_type = OnnxType::OfTensor{type};
    if (found.shape) state_shape(known.type, *found.shape);
    if (found.value.defined()) known.value = to_onnx_tensor(found.value);
  }

  static constexpr std::string_view result_stem = "result of the probe";

  const OnnxModel& model_;
  std::map<std::string, const OnnxFunction*> functions_;
};

}  // namespace

std::optional<Shape> shape_in(const OnnxType& type) {
  if (!type.tensor_type || !type.tensor_type->shape || type.tensor_type->shape->dim.size() > max_rank)
    return std::nullopt;
  Shape shape;
  for (const OnnxShape::Dim& dim : type.tensor_type->shape->dim)
    shape.push_back(detail::greater(dim.dim_value.value_or(dynamic), dynamic));
  return shape;
}

void state_shape(OnnxType& type, const Shape& shape) {
  std::optional<OnnxShape>& stated = type.tensor_type->shape;
  const auto rank = static_cast<std::size_t>(shape.size());
  if (!stated || stated->dim.size() != rank) stated = OnnxShape{std::vector<OnnxShape::Dim>(rank)};
  for (auto dim = stated->dim.begin(); const Index extent : shape) {
    if (extent >= 0) *dim = {extent};
    ++dim;
  }
}

OnnxFlops survey(OnnxModel& model) { return OnnxSurvey(model).flops; }

}  // namespace weft::command
