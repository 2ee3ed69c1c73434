#pragma once

#include <functional>
#include <iomanip>
#include <list>
#include <memory>
#include <string>
#include <vector>

#include <weft/graph/session.hpp>
#include <weft/nn/checkpoint.hpp>
#include <weft/nn/layers.hpp>

namespace weft {
namespace detail::inline WEFT_ISA {

template <class L>
concept AnyLayer = std::is_same_v<L, Activation> || requires {
  L::kind;
} || std::is_invocable_r_v<Value, L, Value, LayerContext&> || std::is_invocable_r_v<Value, L, Value>;

/// Models compute in double for arrays of doubles, and otherwise in float. A Tensor may hold either.
template <class A>
Kernels kernels_for() {
  if constexpr (std::is_same_v<A, Tensor>) {
    return Kernels::of<>();
  } else {
    return Kernels::of<std::conditional_t<std::is_same_v<typename A::value_type, double>, double, float>>();
  }
}

/// Keeps what was built for the last few shapes.
template <class Built, class Matches, class Build>
Built& find_or_build(std::list<Built>& recent, Matches matches, Build build) {
  const auto found = std::ranges::find_if(recent, matches);
  found == recent.end() ? recent.push_front(build()) : recent.splice(recent.begin(), recent, found);
  if (recent.size() > 4) recent.pop_back();
  return recent.front();
}

inline bool has_form(Value variable, const Strided& array) {
  return variable.dtype() == array.dtype && variable.shape() == array.shape;
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Layers, one after another, and their parameters, which are made when the first input shows their sizes. A
/// layer is one of those in layers.hpp, an Activation, another Sequential, or any function of a Value and
/// perhaps a LayerContext.
class Sequential {
 public:
  static constexpr std::string_view kind = "sequential";

  Sequential() = default;

  template <detail::AnyLayer... Layers>
  explicit Sequential(Layers... layers) {
    (add(std::move(layers)), ...);
  }

  Sequential(Sequential&&) = default;
  Sequential& operator=(Sequential&&) = default;
  Sequential(const Sequential&) = delete;
  Sequential& operator=(const Sequential&) = delete;
  ~Sequential() = default;

  /// The layer is named by its position: its weight is "0.weight".
  template <detail::AnyLayer L>
  Sequential& add(L layer) {
    return add(std::to_string(layers_.size()), std::move(layer));
  }

  template <detail::AnyLayer L>
  Sequential& add(const std::string& name, L layer) {
    if constexpr (std::is_same_v<L, Activation>) {
      return add(name, detail::ActivationLayer{layer});
    } else {
      if (name.empty() || (name + '.').starts_with(detail::optimizer_prefix) ||
          std::ranges::count(layers_, name, &Layer::name) > 0) {
        detail::fail<ValueError>("Sequential: a layer cannot be named \"", name, "\": it is empty or taken");
      }
      layers_.push_back(
          {name, [name, layer = std::make_shared<const L>(std::move(layer))](Value x, LayerContext& context) {
             return context.apply(name, *layer, x);
           }});
      forget_graphs();
      return *this;
    }
  }

  std::size_t size() const { return layers_.size(); }

  /// Decides the parameters that are still to be made, and dropout. It is 0 at first.
  Sequential& seed(std::uint64_t seed) {
    state_.seed = seed;
    state_.random = Random(seed);
    return *this;
  }

  /// Those made or loaded so far, in order. Their tensors may be changed between runs.
  const std::vector<Parameter>& parameters() const { return state_.parameters; }

  Tensor& parameter(const std::string& name) {
    const auto found = std::ranges::find(state_.parameters, name, &Parameter::name);
    if (found == state_.parameters.end())
      detail::fail<ValueError>("the model has no parameter \"", name, "\", or has not been used yet");
    return *found->value;
  }

  /// The output for a batch, valid until the next call. In training it also updates statistics.
  template <detail::AnyArray A>
  const Tensor& operator()(const A& batch, Mode mode = Mode::inference) {
    const detail::Strided input = detail::strided_of(batch);
    const auto matches = [&](const Built& built) {
      return built.mode == mode && detail::has_form(built.input, input);
    };
    Built& built = detail::find_or_build(built_, matches, [&] {
      Graph graph;
      const Value data = graph.variable("data", input.dtype, input.shape);
      return Built{mode, data, add_layers(*this, data, mode), Session(graph, {}, detail::kernels_for<A>())};
    });
    if (mode == Mode::training) state_.draw_run_seed();
    return built.session.run({{built.input, input}}, {built.forward.output}, built.forward.updates)[0];
  }

  /// Adds the model, in inference mode, to the graph of `x`.
  Value operator()(Value x) { return add_layers(*this, x, Mode::inference).output; }

  /// As a layer of another model, which then owns the parameters.
  Value operator()(Value x, LayerContext& context) const {
    if (!state_.parameters.empty())
      detail::fail<ValueError>(
          "Sequential: a model that has parameters of its own cannot be a layer; call it in a lambda to use "
          "it frozen");
    for (const Layer& layer : layers_) x = layer.apply(x, context);
    return x;
  }

  /// The model on a variable `data`, whose shape is unknown unless given. It makes no parameters.
  Graph reflect() const { return reflected(std::nullopt).first; }
  Graph reflect(const Shape& input) const { return reflected(input).first; }

  /// A table of the layers, with their outputs' shapes and their numbers of parameters. The batch size may be
  /// `dynamic`.
  std::string summary(const Shape& input) const {
    const auto [graph, forward] = reflected(input);
    const auto row = [](const auto& name, const auto& kind, const std::string& shape, const auto& count) {
      return detail::text(std::left, std::setw(11), name, ' ', std::setw(11), kind, ' ', std::setw(22), shape,
                          std::right, std::setw(11), count, '\n');
    };
    std::string table = row("layer", "kind", "output", "parameters");
    Index total = 0;
    for (std::size_t use = 0; const auto& step : forward.steps) {
      Index count = 0;
      for (; use < step.uses; ++use) {
        if (forward.uses[use].learns)
          count += detail::greater(detail::element_count(*graph.node(forward.uses[use].value).shape), 0);
      }
      const auto shape = graph.node(step.output).shape;
      table += row(step.name, step.kind, shape ? detail::text(*shape) : "?", count);
      total += count;
    }
    return table + row("total", "", "", total);
  }

  friend detail::Forward add_layers(Sequential& model, Value x, Mode mode) {
    const std::size_t known = model.state_.parameters.size();
    try {
      detail::Forward forward = model.forward(x, mode, model.state_, true);
      model.input_type_ = x.dtype();
      return forward;
    } catch (...) {
      // An input that a later layer refuses must not fix the sizes of earlier ones.
      model.state_.parameters.resize(known);
      throw;
    }
  }

  friend detail::ModelState& state_of(Sequential& model) { return model.state_; }

  friend void add_state(const Sequential& model, detail::Checkpoint& saved) {
    for (const Parameter& parameter : model.parameters()) saved.tensors[parameter.name] = *parameter.value;
    saved.metadata["weft.model.seed"] = detail::spell(model.state_.seed);
    saved.metadata["weft.model.random"] = detail::spell(model.state_.random.state());
  }

  friend std::function<void()> stage_state(Sequential& model, detail::Checkpoint& saved) {
    std::vector<Parameter> parameters = model.matching(saved);
    const bool is_ours = saved.metadata.contains("weft.model.seed");
    const auto seed =
        is_ours ? detail::saved_number<std::uint64_t>(saved, "weft.model.seed") : model.state_.seed;
    const Random random = is_ours ? Random(detail::saved_number<std::uint64_t>(saved, "weft.model.random"))
                                  : model.state_.random;
    return [&model, &saved, parameters, seed, random]() mutable {
      for (const Parameter& parameter : parameters)
        *parameter.value = std::move(saved.tensors.at(parameter.name));
      if (parameters.empty()) model.forget_graphs();
      model.state_.parameters = std::move(parameters);
      model.state_.seed = seed;
      model.state_.random = random;
    };
  }

 private:
  struct Layer {
    std::string name;
    std::function<Value(Value, LayerContext&)> apply;
  };

  struct Built {
    Mode mode;
    Value input;
    detail::Forward forward;
    Session session;
  };

  void forget_graphs() {
    built_.clear();
    ++state_.revision;
  }

  detail::Forward forward(Value x, Mode mode, detail::ModelState& state, bool creates) const {
    if (layers_.empty()) detail::fail<ValueError>("Sequential: there are no layers");
    const std::lock_guard lock(x.builder().mutex);
    LayerContext context(x.builder(), state, mode, creates);
    for (const Layer& layer : layers_) x = layer.apply(x, context);
    return finished(std::move(context));
  }

  std::pair<Graph, detail::Forward> reflected(const std::optional<Shape>& input) const {
    Graph graph;
    detail::ModelState state = state_;
    detail::Forward made =
        forward(input ? graph.variable("data", input_type_, *input) : graph.variable("data", input_type_),
                Mode::inference, state, false);
    graph.add_output(made.output);
    return {std::move(graph), std::move(made)};
  }

  /// The parameters that the layers use, after checking that the checkpoint has just those.
  std::vector<Parameter> matching(const SafeTensors& saved) const {
    const auto [graph, forward] = reflected(std::nullopt);
    std::vector<Parameter> parameters;
    // A model that was saved before its first use makes its parameters anew, from the seed.
    if (saved.tensors.empty() && saved.metadata.contains("weft.model.seed")) return parameters;
    for (const auto& use : forward.uses) {
      const auto found = saved.tensors.find(use.name);
      if (found == saved.tensors.end()) detail::fail<FileError>("the checkpoint has no \"", use.name, '"');
      const auto known = std::ranges::find(state_.parameters, use.name, &Parameter::name);
      const bool is_new = known == state_.parameters.end();
      const DType stored = found->second.dtype();
      const DType wanted = !is_new ? known->value->dtype()
                           : detail::is_floating(use.value.dtype()) && detail::is_floating(stored)
                               ? stored
                               : use.value.dtype();
      detail::expect_saved(use.name, found->second, wanted, *graph.node(use.value).shape);
      parameters.push_back(is_new ? Parameter{use.name} : *known);
    }
    for (const auto& [key, tensor] : saved.tensors) {
      if (!key.starts_with(detail::optimizer_prefix) &&
          std::ranges::count(parameters, key, &Parameter::name) == 0) {
        detail::fail<FileError>("the checkpoint has \"", key, "\", which the model lacks");
      }
    }
    return parameters;
  }

  std::vector<Layer> layers_;
  detail::ModelState state_;
  DType input_type_ = DType::float32;
  std::list<Built> built_;
};

}  // namespace WEFT_ISA
}  // namespace weft
