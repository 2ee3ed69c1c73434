#pragma once

#include <weft/interchange/mxnet/symbol_node.hpp>
#include <weft/nn/layer_context.hpp>

namespace weft {

namespace detail {

WEFT_SHARED inline Tensor initial_value(DType dtype, const Shape& shape, const Initializer& initializer,
                                        Random random) {
  Tensor tensor(dtype, shape);
  const auto count = static_cast<double>(tensor.size());
  const Fans fans = shape.size() < 2
                        ? Fans{count, count}
                        : Fans{count / static_cast<double>(shape[0]), count / static_cast<double>(shape[1])};
  visit_dtype(dtype, [&]<class T>(T) {
    std::generate_n(tensor.data<T>(), tensor.size(),
                    [&] { return static_cast<T>(initializer.draw(random, fans)); });
  });
  return tensor;
}

WEFT_SHARED Value LayerNaming::one_op(Value op, std::string_view suffix) const {
  NodeRecord& node = graph[op.node()];
  graph.names.forget(node.name);
  node.group = node.name = text(label, suffix);
  graph.names.bind(node.name, op.node());
  return op;
}

}  // namespace detail

WEFT_SHARED Value LayerContext::parameter(const std::string& name, DType dtype, const Shape& shape,
                                          const ParameterOptions& options) {
  const std::string key = path_ + name;
  const auto known = std::ranges::find(model_.parameters, key, &Parameter::name);
  std::shared_ptr<Tensor> tensor = known == model_.parameters.end() ? nullptr : known->value;
  const bool creates = purpose_ == detail::Purpose::run;
  if (tensor && creates && (tensor->dtype() != dtype || !detail::may_equal(tensor->shape(), shape))) {
    detail::fail<ShapeError>("parameter \"", key, "\" is ", tensor->dtype(), ' ', tensor->shape(),
                             ", but this input needs ", dtype, ' ', shape);
  }
  const auto used = std::ranges::find(forward_.uses, key, &Use::name);
  if (used != forward_.uses.end()) return used->latest;
  if (!tensor && creates) tensor = create(key, dtype, shape, options);
  const int node = graph_.input(label_ + '_' + name, dtype, tensor ? tensor->shape() : shape, tensor);
  describe(graph_[node], options);
  forward_.uses.push_back({key, {graph_, node}, {graph_, node}, options.learns, options.optional});
  return {graph_, node};
}

WEFT_SHARED void LayerContext::update(Value statistic, Value next) {
  graph_.expect_own(statistic);
  const auto find = [&](Value Use::* which) {
    return std::ranges::find(forward_.uses, statistic.node(),
                             [&](const Use& use) { return (use.*which).node(); });
  };
  const auto use = find(&Use::value) != forward_.uses.end() ? find(&Use::value) : find(&Use::latest);
  if (use == forward_.uses.end())
    detail::fail<ValueError>("update: \"", graph_[statistic.node()].name,
                             "\" is not one of the model's parameters");
  use->latest = next;
}

WEFT_SHARED Value LayerContext::enter(const std::string& name, std::string_view kind, bool is_built_in,
                                      Value x, const std::function<Value()>& layer) {
  const std::string outer_path = std::exchange(path_, path_ + name + '.');
  const std::string outer_label =
      std::exchange(label_, detail::text(prefix_, kind, counts_[std::string(kind)]++));
  const auto call = [&] { return is_built_in ? layer() : naming(*this).ops(layer); };
  x = purpose_ < detail::Purpose::survey ? call() : survey(is_built_in, x, call);
  if (outer_path.empty()) forward_.layers.push_back({name, std::string(kind), x, forward_.uses.size()});
  path_ = outer_path;
  label_ = outer_label;
  return forward_.output = x;
}

WEFT_SHARED Value LayerContext::survey(bool is_built_in, Value x, const std::function<Value()>& call_layer) {
  const auto outer_watcher = std::exchange(graph_.on_shape_read, nullptr);
  if (purpose_ == detail::Purpose::blind_survey && !is_built_in) {
    graph_.on_shape_read = [this, path = path_](const std::optional<Shape>& shape) {
      if (shape && detail::is_known(*shape)) return;
      forward_.open.push_back(path);
      if (!shape || std::find(shape->begin() + 1, shape->end(), Index{dynamic}) != shape->end())
        throw UnknownShape{};
    };
  }
  try {
    x = call_layer();
  } catch (...) {
    forward_.open.push_back(path_);
    const DType dtype = detail::is_floating(x.dtype()) ? x.dtype() : DType::float32;
    x = {graph_, graph_.input(label_ + "_output", dtype, std::nullopt)};
  }
  graph_.on_shape_read = outer_watcher;
  return x;
}

WEFT_SHARED std::shared_ptr<Tensor> LayerContext::create(const std::string& key, DType dtype,
                                                         const Shape& shape,
                                                         const ParameterOptions& options) {
  if (!detail::is_known(shape))
    detail::fail<ShapeError>("parameter \"", key, "\": the input leaves its shape ", shape, " unknown");
  detail::Hash hash = detail::mix(model_.seed, 0);
  for (const char letter : key) hash = detail::mix(hash, static_cast<unsigned char>(letter));
  return model_.parameters
      .emplace_back(Parameter{
          key, std::make_shared<Tensor>(detail::initial_value(dtype, shape, options.init, Random(hash)))})
      .value;
}

WEFT_SHARED void LayerContext::describe(detail::NodeRecord& node, const ParameterOptions& options) const {
  Shape declared = *node.shape;
  if (options.inferred_axis != dynamic) declared[options.inferred_axis] = dynamic;
  node.group = label_ + "_fwd";
  node.attributes = {{"__dtype__", detail::spell(detail::mxnet_type_code(node.dtype))},
                     {"__lr_mult__", "1.0"},
                     {"__shape__", detail::mxnet_shape(declared)},
                     {"__wd_mult__", "1.0"}};
  if (!options.init.name.empty()) node.attributes["__init__"] = options.init.name;
}

WEFT_SHARED Value LayerContext::seed() {
  if (seed_.node() < 0)
    seed_ = {graph_, graph_.input(prefix_ + "seed", DType::int64, Shape{}, model_.run_seed)};
  return seed_ + seeds_given_++;
}

}  // namespace weft
