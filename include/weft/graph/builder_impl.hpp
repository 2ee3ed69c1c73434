#pragma once

#include <algorithm>

#include <weft/core/seal.hpp>
#include <weft/graph/builder.hpp>

namespace weft::detail {

[[noreturn]] inline void fail_two_arrays(std::string_view name) {
  fail<ValueError>("the name \"", name, "\" is given to two different arrays");
}

WEFT_SHARED Tensor copy_to_tensor(const Strided& array) {
  Tensor tensor(array.dtype, array.shape);
  const Index size = array.element_size();
  for_each_offset(array.shape, array.strides, [&, to = tensor.bytes().data()](Index offset) mutable {
    to = std::copy_n(array.data + offset * size, size, to);
  });
  return tensor;
}

WEFT_SHARED int GraphBuilder::open_scope(std::string_view stem) {
  const int outer = names.depth();
  if (!stem.empty()) names.open_numbered(stem);
  return outer;
}

WEFT_SHARED int GraphBuilder::open_gradient_scope(int forward) {
  names.open_path("gradients/" + (*this)[forward].name);
  return names.depth() - 1;
}

WEFT_SHARED int GraphBuilder::input(std::string name, DType dtype, const std::optional<Shape>& shape,
                                    std::shared_ptr<Tensor> value) {
  if (shape && std::ranges::any_of(*shape, [](Index extent) { return extent < dynamic; })) {
    fail<ShapeError>('"', name, "\": shape ", *shape, " has a negative extent");
  }
  NodeRecord node{{std::move(name), input_info.name, dtype, shape}, &input_info};
  node.value = std::move(value);
  return add(std::move(node));
}

WEFT_SHARED int GraphBuilder::frozen_input(std::string name, Tensor value) {
  const auto shared = std::make_shared<Tensor>(std::move(value));
  NodeRecord node{{std::move(name), constant_info.name, shared->dtype(), shared->shape()}, &input_info};
  Seal::put_on(*shared);
  node.value = shared;
  node.frozen = true;
  return add(std::move(node));
}

WEFT_SHARED int GraphBuilder::constant(DType dtype, Literal literal) {
  if (const auto known = constants_.find({dtype, literal.bits}); known != constants_.end())
    return known->second;
  NodeRecord node{{names.next(constant_info.name), constant_info.name, dtype, Shape{}}, &constant_info};
  node.literal = literal;
  node.attributes["value"] = visit_dtype(dtype, [&]<class T>(T) { return spell(literal.as<T>()); });
  return constants_[{dtype, literal.bits}] = add(std::move(node));
}

WEFT_SHARED int GraphBuilder::scalar(DType given, Literal number, DType wanted) {
  return constant(wanted, visit_dtype(wanted, [&]<class T>(T) {
                    if (is_floating(given)) return Literal::of(convert_scalar<T>(number.as<double>()));
                    if (given == DType::uint64)
                      return Literal::of(convert_scalar<T>(number.as<std::uint64_t>()));
                    return Literal::of(convert_scalar<T>(number.as<std::int64_t>()));
                  }));
}

WEFT_SHARED DType GraphBuilder::data_type(std::string_view op, Types accepted, Role (*role)(int),
                                          std::span<const OperandType> operands) {
  const Signature signature = find_signature(accepted, role, operands);
  if (signature.mistake == Mistake::none) return signature.data;
  std::string given;
  for (const OperandType& operand : operands) given += text(given.empty() ? "" : ", ", operand.dtype);
  fail<TypeError>(op, ": ", sentence_for(signature.mistake), ", but they are ", given,
                  "; convert with weft::cast");
}

WEFT_SHARED int GraphBuilder::repeat_on(int node, std::span<const int> operands) {
  NodeRecord repeated = (*this)[node];
  repeated.inputs.assign(operands.begin(), operands.end());
  repeated.name = names.next(repeated.op);
  return add(std::move(repeated));
}

WEFT_SHARED int GraphBuilder::add(NodeRecord node) {
  const std::lock_guard lock(mutex);
  names.bind(node.name, size());
  return add_unlisted(std::move(node));
}

WEFT_SHARED int GraphBuilder::add_unlisted(NodeRecord node) {
  if (budget && !node.inputs.empty()) budget->count_nodes(1, node.inputs.size());
  node.shape_twin = size();
  node.fits_within = -1;
  relate_shape(nodes, node);
  nodes.push_back(std::move(node));
  return size() - 1;
}

WEFT_SHARED std::vector<int> GraphBuilder::add_batch(const std::function<std::vector<int>()>& build) {
  const std::lock_guard lock(mutex);
  const int first = size();

  std::vector<int> wanted;
  merged_.emplace();
  try {
    wanted = build();
  } catch (...) {
    finish_batch(first, wanted, false);
    throw;
  }
  finish_batch(first, wanted, true);
  return wanted;
}

WEFT_SHARED int GraphBuilder::variable(std::string_view name, DType dtype,
                                       const std::optional<Shape>& shape) {
  const int known = find_input(name);
  if (known < 0 || op(known).kind != Kind::input) return input(std::string(name), dtype, shape);
  if ((*this)[known].dtype != dtype || (*this)[known].shape != shape) fail_two_arrays(name);
  return known;
}

WEFT_SHARED int GraphBuilder::array(std::string_view name, const Strided& elements) {
  if (name.empty() && elements.shape.empty()) {
    return constant(elements.dtype,
                    visit_dtype(elements.dtype, [&]<class T>(T) { return Literal::of(*elements.as<T>()); }));
  }
  for (const auto& [seen, node] : arrays_) {
    const bool alike = seen.dtype == elements.dtype && same_array(seen, elements);
    if (name.empty() ? alike && (*this)[node].frozen : (*this)[node].name == name) {
      if (!alike) fail_two_arrays(name);
      return node;
    }
  }
  const int node = name.empty() ? frozen_input(names.next("array"), copy_to_tensor(elements))
                                : variable(name, elements.dtype, elements.shape);
  arrays_.emplace_back(elements, node);
  return node;
}

WEFT_SHARED int GraphBuilder::find_equal(const NodeRecord& node) const {
  if (!merged_) return -1;
  const auto found = merged_->find(merge_key(node));
  return found == merged_->end() ? -1 : found->second;
}

WEFT_SHARED std::string GraphBuilder::take_name(NodeRecord& node) {
  const auto given = node.attributes.extract("name");
  return given ? given.mapped() : names.next(node.op);
}

WEFT_SHARED int GraphBuilder::add_op(NodeRecord node) {
  node.name = take_name(node);
  const int added = add(std::move(node));
  if (merged_) (*merged_)[merge_key((*this)[added])] = added;
  return added;
}

WEFT_SHARED void GraphBuilder::finish_batch(int first, std::vector<int>& wanted, bool keep_inputs) {
  merged_.reset();
  arrays_.clear();
  identities_.clear();
  List<int> moved_to(size() - first, -1);
  const auto keep = [&](int node) {
    if (node >= first) moved_to[node - first] = 0;
  };
  std::ranges::for_each(wanted, keep);
  for (int node = size() - 1; node >= first; --node) {
    if (keep_inputs && op(node).kind == Kind::input) keep(node);
    if (moved_to[node - first] == 0) std::ranges::for_each(operands(node), keep);
    // A composite's results stay together.
    if (const NodeRecord& record = (*this)[node]; record.parts && moved_to[node - first] == 0) {
      for (std::size_t i = 0; i < record.parts->outputs.size(); ++i)
        keep(node + static_cast<int>(i - record.result));
    }
    names.forget((*this)[node].name);
    if (op(node).kind == Kind::constant) constants_.erase({dtype(node), (*this)[node].literal.bits});
  }
  NodeRecords batch(std::make_move_iterator(nodes.begin() + first), std::make_move_iterator(nodes.end()));
  nodes.resize(static_cast<std::size_t>(first));
  const auto renumber = [&](int& node) { node = node < first ? node : moved_to[node - first]; };
  for (int index = 0; NodeRecord & node : batch) {
    int& position = moved_to[index++];
    if (position < 0) continue;
    std::ranges::for_each(node.inputs, renumber);
    if (node.info->kind == Kind::constant) constants_[{node.dtype, node.literal.bits}] = size();
    position = add(std::move(node));
  }
  std::ranges::for_each(wanted, renumber);
}

WEFT_SHARED GraphBuilder::MergeKey GraphBuilder::merge_key(const NodeRecord& node) const {
  MergeKey key{node.info, {node.inputs.begin(), node.inputs.end()}};
  key.second.push_back(-1);
  key.second.insert(key.second.end(), words.begin() + node.words.words.first,
                    words.begin() + node.words.words.end());
  return key;
}

WEFT_SHARED int GraphBuilder::append(const GraphOp& op, DType dtype, AttributeRef ref,
                                     std::span<const int> operands) {
  NodeRecord node{{{}, op.info->name, op.result_type(dtype), {}, {operands.begin(), operands.end()}},
                  op.info,
                  op.gradient,
                  dtype,
                  ref};
  if (const int known = find_equal(node); known >= 0) return known;
  node.composite = composite;
  node.rules = &op;
  node.shape = infer_shape(nodes, node, words.begin() + ref.words.first);
  describe(node);
  return add_op(std::move(node));
}

WEFT_SHARED void GraphBuilder::describe(NodeRecord& node) const {
  const GraphOp& op = *node.rules;
  const Index* attributes = words.begin() + node.words.words.first;
  if (op.describe != nullptr && (spells_attributes || op.is_checked_by_describe)) {
    std::vector<std::optional<Shape>> shapes;
    for (const int operand : node.inputs) shapes.push_back((*this)[operand].shape);
    op.describe(node.words.words.count == 0 ? nullptr : attributes, shapes, node);
  }
  if (budget && node.shape) budget->expect_fits(node.dtype, *node.shape);
  if (const auto in = operand_shapes(nodes, node); in && node.shape && std::ranges::all_of(*in, is_known)) {
    if (budget && op.scratch_shape != nullptr)
      budget->expect_fits(node.operand_type, op.scratch_shape(attributes, *in));
    const Index elementwise = op.info->cost > 0 ? element_count(*node.shape) : 0;
    node.flops = op.flops == nullptr ? elementwise : op.flops(attributes, *in, *node.shape);
  }
}

WEFT_SHARED int GraphBuilder::cast(int node, DType wanted) {
  if (dtype(node) == wanted) return node;
  return append(*visit_dtype(wanted, []<class T>(T) { return &graph_op<Cast<T>>(); }), dtype(node), {},
                std::array{node});
}

WEFT_SHARED std::shared_ptr<GraphBuilder> GraphBuilder::begin_composite(const OpInfo& op) {
  if (keeps_whole == nullptr || !keeps_whole(op.name)) {
    open_scope(op.name);
    return nullptr;
  }
  auto parts = std::make_shared<GraphBuilder>();
  parts->budget = budget;
  parts->composite = composite;
  parts->merged_.emplace();
  return parts;
}

WEFT_SHARED int GraphBuilder::finish_composite(NodeRecord whole, GraphBuilder& parts) {
  const std::lock_guard lock(mutex);
  if (const int known = find_equal(whole); known >= 0) return known;
  for (int& output : parts.outputs) {
    // Each result needs a part, to carry its name once the composite is opened.
    if (output < std::ssize(whole.inputs))
      output = parts.append<Identity>(parts.dtype(output), {}, std::array{output});
  }
  parts.finish_batch(static_cast<int>(whole.inputs.size()), parts.outputs, false);
  parts.names = {};
  whole.flops = 0;
  for (const NodeRecord& part : parts.nodes) {
    if (!part.inputs.empty())
      whole.flops = part.flops && whole.flops ? std::optional(*whole.flops + *part.flops) : std::nullopt;
  }
  const int first = size();
  const std::string name = take_name(whole);
  if (merged_) (*merged_)[merge_key(whole)] = first;
  for (const int output : parts.outputs) {
    whole.name = whole.result == 0 ? name : text(name, ':', whole.result);
    whole.dtype = parts.dtype(output);
    whole.shape = parts[output].shape;
    add(whole);
    ++whole.result;
    if (whole.flops) whole.flops = 0;
  }
  return first;
}

WEFT_SHARED std::vector<int> GraphBuilder::add_parts(int composite_node, std::span<const int> operands) {
  const NodeRecord whole = (*this)[composite_node];
  return copy_parts(*whole.parts, {operands.begin(), operands.end()}, [&](NodeRecord part) {
    return part.info->kind == Kind::constant ? constant(part.dtype, part.literal) : add_op(std::move(part));
  });
}

WEFT_SHARED int GraphBuilder::stand_in(const NodeRecord& node, const std::optional<Shape>& shape,
                                       std::shared_ptr<Tensor> value) {
  NodeRecord input{{node.name, input_info.name, node.dtype, shape}, &input_info};
  input.value = std::move(value);
  input.origin = node.origin;
  return add_unlisted(std::move(input));
}

WEFT_SHARED AttributeRef GraphBuilder::copy_words(const GraphBuilder& from, AttributeRef ref) {
  const int first = words.size();
  for (int word = ref.words.first; word < ref.words.end(); ++word) words.push(from.words[word]);
  return {{first, ref.words.count}};
}

WEFT_SHARED std::shared_ptr<GraphBuilder> make_users_graph() {
  auto graph = std::make_shared<GraphBuilder>();
  graph->keeps_whole = [](std::string_view /*composite*/) { return true; };
  return graph;
}

}  // namespace weft::detail
