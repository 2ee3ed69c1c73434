#pragma once

#include <iomanip>

#include <weft/nn/parameter_loading.hpp>
#include <weft/nn/sequential.hpp>

namespace weft::inline WEFT_ISA {

WEFT_SHARED void Sequential::add_layer(Layer layer) {
  const std::string& name = layer.name;
  if (name.empty() || (name + '.').starts_with(detail::optimizer_prefix) ||
      std::ranges::count(layers_, name, &Layer::name) > 0)
    detail::fail<ValueError>("Sequential: a layer cannot be named \"", name, "\": it is empty or taken");
  layers_.push_back(std::move(layer));
  built_.clear();
  ++state_.revision;
}

WEFT_SHARED Sequential& Sequential::to(Device device) {
  if (device == state_.device) return *this;
  for (Parameter& parameter : state_.parameters) {
    keep_on_host(*parameter.value);
    keep_on_host(*parameter.gradient);
    parameter.device = device;
  }
  state_.device = device;
  built_.clear();
  ++state_.revision;
  return *this;
}

WEFT_SHARED Tensor& Sequential::parameter(const std::string& name) {
  const auto found = std::ranges::find(state_.parameters, name, &Parameter::name);
  if (found == state_.parameters.end())
    detail::fail<ValueError>("the model has no parameter \"", name, "\", or has not been used yet");
  return *found->value;
}

WEFT_SHARED Value Sequential::operator()(Value x) { return add_to_graph(x, Mode::inference).output; }

WEFT_SHARED Graph Sequential::reflect() const {
  const bool needs_shape =
      input_shape_ && !survey(input_type_, std::nullopt, Purpose::blind_survey).open.empty();
  return reflected(needs_shape ? input_shape_ : std::nullopt).first;
}

WEFT_SHARED Graph Sequential::reflect(const Shape& input) const { return reflected(input).first; }

WEFT_SHARED std::string Sequential::summary(const Shape& input) const {
  const auto [graph, forward] = reflected(input);
  const auto row = [](const auto& name, const auto& kind, const std::string& shape, const auto& count) {
    return detail::text(&std::left, std::setw(11), name, ' ', std::setw(11), kind, ' ', std::setw(22), shape,
                        &std::right, std::setw(11), count, '\n');
  };
  std::string table = row("layer", "kind", "output", "parameters");
  Index total = 0;
  for (std::size_t use = 0; const auto& layer : forward.layers) {
    Index count = 0;
    for (; use < layer.uses; ++use) {
      if (forward.uses[use].learns)
        count += detail::greater(detail::element_count(*graph.node(forward.uses[use].value).shape), 0);
    }
    const auto shape = graph.node(layer.output).shape;
    table += row(layer.name, layer.kind, shape ? detail::text(*shape) : "?", count);
    total += count;
  }
  return table + row("total", "", "", total);
}

WEFT_SHARED detail::Forward Sequential::add_to_graph(Value x, Mode mode) {
  detail::ModelState& state = state_;
  const std::optional<Shape> shape = x.shape();
  const std::size_t known = state.parameters.size();
  std::optional<detail::Survey> found;
  std::vector<std::pair<std::size_t, Tensor>> other_precision;
  if (!state.unsettled.empty() || !state.unchecked.empty()) {
    found = survey(x.dtype(), shape, Purpose::survey);
    check_open_layers(state, *found);
    other_precision = in_wanted_precision(state, *found);
  }
  const auto swap_precision = [&] {
    for (auto& [position, values] : other_precision) std::swap(*state.parameters[position].value, values);
  };
  swap_precision();
  try {
    detail::Forward made = forward(x, mode, state, Purpose::run);
    if (found) settle(state, *found);
    for (Parameter& parameter : state.parameters) parameter.device = state.device;
    input_type_ = x.dtype();
    input_shape_ = shape;
    return made;
  } catch (...) {
    // An input that a later layer refuses must not fix the sizes or the precision of earlier ones.
    state.parameters.resize(known);
    swap_precision();
    throw;
  }
}

WEFT_SHARED void Sequential::save_to(detail::Checkpoint& saved) const {
  for (const Parameter& parameter : parameters()) saved.tensors[parameter.name] = *parameter.value;
  saved.metadata["weft.model.seed"] = detail::spell(state_.seed);
  saved.metadata["weft.model.random"] = detail::spell(state_.random.state());
}

WEFT_SHARED std::function<void()> Sequential::stage_from(detail::Checkpoint& saved) {
  const bool is_ours = saved.metadata.contains("weft.model.seed");
  const auto seed = is_ours ? detail::saved_number<std::uint64_t>(saved, "weft.model.seed") : state_.seed;
  const Random random =
      is_ours ? Random(detail::saved_number<std::uint64_t>(saved, "weft.model.random")) : state_.random;
  // A model that was saved before its first use makes its parameters anew, from the seed.
  std::optional<detail::StagedParameters> staged;
  if (!is_ours || !saved.tensors.empty()) {
    const Purpose purpose = input_shape_ ? Purpose::survey : Purpose::blind_survey;
    staged.emplace(state_, survey(input_type_, input_shape_, purpose), saved);
  } else if (!parameters().empty()) {
    detail::fail<FileError>(
        "the checkpoint has no parameters, since it was saved before its model was used, and this model "
        "has ",
        parameters().size());
  }
  return [this, &saved, staged = std::move(staged), seed, random]() mutable {
    if (staged) staged->commit(state_, saved);
    state_.seed = seed;
    state_.random = random;
  };
}

WEFT_SHARED detail::Forward Sequential::forward(Value x, Mode mode, detail::ModelState& state,
                                                Purpose purpose) const {
  if (layers_.empty()) detail::fail<ValueError>("Sequential: there are no layers");
  const std::lock_guard lock(x.builder().mutex);
  LayerContext context(x.builder(), state, mode, purpose);
  for (const Layer& layer : layers_) x = layer.apply(x, context);
  return finished(std::move(context));
}

WEFT_SHARED const Tensor& Sequential::run(const detail::Resident& input, Mode mode, Kernels kernels) {
  const auto matches = [&](const Built& built) {
    return built.mode == mode && detail::has_form(built.input, input);
  };
  Built& built = detail::find_or_build(built_, matches, [&] {
    Graph graph;
    const Value data = graph.variable("data", input.dtype, input.shape);
    return Built{mode, data, add_to_graph(data, mode), Session(graph, {.device = state_.device}, kernels)};
  });
  const auto output = [&]() -> const Tensor& {
    const Tensor& result =
        built.session.run({{built.input, input}}, {built.forward.output}, built.forward.updates)[0];
    if (mode == Mode::training) built.training.expect_finite_statistics("Sequential");
    return result;
  };
  return mode == Mode::training ? built.training.attempt(state_, output) : output();
}

WEFT_SHARED std::pair<Graph, detail::Forward> Sequential::reflected(const std::optional<Shape>& input) const {
  Graph graph;
  detail::ModelState state = state_;
  if (!state.unsettled.empty()) {
    const Purpose purpose = input ? Purpose::survey : Purpose::blind_survey;
    for (auto& [position, values] : in_wanted_precision(state, survey(input_type_, input, purpose)))
      state.parameters[position].value = std::make_shared<Tensor>(std::move(values));
  }
  detail::Forward made =
      forward(add_data(graph, input_type_, input), Mode::inference, state, Purpose::picture);
  graph.add_output(made.output);
  return {std::move(graph), std::move(made)};
}

WEFT_SHARED detail::Survey Sequential::survey(DType dtype, const std::optional<Shape>& shape,
                                              Purpose purpose) const {
  detail::Survey found;
  for (const Mode mode : {Mode::inference, Mode::training}) {
    Graph graph;
    detail::ModelState no_parameters;
    found.add(forward(add_data(graph, dtype, shape), mode, no_parameters, purpose));
  }
  return found;
}

}  // namespace weft::inline WEFT_ISA
