#pragma once

#include <functional>
#include <iomanip>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <weft/eval/destination.hpp>
#include <weft/nn/checkpoint.hpp>
#include <weft/nn/layers.hpp>
#include <weft/nn/parameter_loading.hpp>
#include <weft/nn/training_run.hpp>
#include <weft/session/session.hpp>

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

  /// The output for a batch. In training it also updates statistics.
  template <detail::AnyArray A>
  Tensor operator()(const A& batch, Mode mode = Mode::inference) {
    return run(batch, mode);
  }

  /// The same in inference, into the caller's array or Tensor, which is treated as `assign` treats it. It
  /// allocates nothing after the first batch of a shape.
  template <class Out, detail::AnyArray A>
    requires detail::Array<Out> || std::is_same_v<Out, Tensor&>
  void predict_into(Out&& out, const A& batch) {
    detail::copy_result("predict_into", out, detail::strided_of(run(batch, Mode::inference)));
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

  /// The model on a variable `data`. It makes no parameters. Unless the shape is given it is unknown, or that
  /// of the last input if a layer needs one.
  Graph reflect() const {
    const bool needs_shape =
        input_shape_ && !survey(input_type_, std::nullopt, Purpose::blind_survey).open.empty();
    return reflected(needs_shape ? input_shape_ : std::nullopt).first;
  }

  Graph reflect(const Shape& input) const { return reflected(input).first; }

  /// A table of the layers, with their outputs' shapes and their numbers of parameters. The batch size may be
  /// `dynamic`.
  std::string summary(const Shape& input) const {
    const auto [graph, forward] = reflected(input);
    const auto row = [](const auto& name, const auto& kind, const std::string& shape, const auto& count) {
      return detail::text(&std::left, std::setw(11), name, ' ', std::setw(11), kind, ' ', std::setw(22),
                          shape, &std::right, std::setw(11), count, '\n');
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

  friend detail::Forward add_layers(Sequential& model, Value x, Mode mode) {
    detail::ModelState& state = model.state_;
    const std::optional<Shape> shape = x.shape();
    const std::size_t known = state.parameters.size();
    std::optional<detail::Survey> survey;
    std::vector<std::pair<std::size_t, Tensor>> other_precision;
    if (!state.unsettled.empty() || !state.unchecked.empty()) {
      survey = model.survey(x.dtype(), shape, Purpose::survey);
      check_open_layers(state, *survey);
      other_precision = in_wanted_precision(state, *survey);
    }
    const auto swap_precision = [&] {
      for (auto& [position, values] : other_precision) std::swap(*state.parameters[position].value, values);
    };
    swap_precision();
    try {
      detail::Forward forward = model.forward(x, mode, state, Purpose::run);
      if (survey) settle(state, *survey);
      model.input_type_ = x.dtype();
      model.input_shape_ = shape;
      return forward;
    } catch (...) {
      // An input that a later layer refuses must not fix the sizes or the precision of earlier ones.
      state.parameters.resize(known);
      swap_precision();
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
    const bool is_ours = saved.metadata.contains("weft.model.seed");
    const auto seed =
        is_ours ? detail::saved_number<std::uint64_t>(saved, "weft.model.seed") : model.state_.seed;
    const Random random = is_ours ? Random(detail::saved_number<std::uint64_t>(saved, "weft.model.random"))
                                  : model.state_.random;
    // A model that was saved before its first use makes its parameters anew, from the seed.
    std::optional<detail::StagedParameters> staged;
    if (!is_ours || !saved.tensors.empty()) {
      const Purpose purpose = model.input_shape_ ? Purpose::survey : Purpose::blind_survey;
      staged.emplace(model.state_, model.survey(model.input_type_, model.input_shape_, purpose), saved);
    } else if (!model.parameters().empty()) {
      detail::fail<FileError>(
          "the checkpoint has no parameters, since it was saved before its model was used, and this model "
          "has ",
          model.parameters().size());
    }
    return [&model, &saved, staged = std::move(staged), seed, random]() mutable {
      if (staged) staged->commit(model.state_, saved);
      model.state_.seed = seed;
      model.state_.random = random;
    };
  }

 private:
  using Purpose = detail::Purpose;

  struct Layer {
    std::string name;
    std::function<Value(Value, LayerContext&)> apply;
  };

  struct Built {
    Mode mode;
    Value input;
    detail::Forward forward;
    Session session;
    detail::TrainingRun training{forward};
  };

  void forget_graphs() {
    built_.clear();
    ++state_.revision;
  }

  detail::Forward forward(Value x, Mode mode, detail::ModelState& state, Purpose purpose) const {
    if (layers_.empty()) detail::fail<ValueError>("Sequential: there are no layers");
    const std::lock_guard lock(x.builder().mutex);
    LayerContext context(x.builder(), state, mode, purpose);
    for (const Layer& layer : layers_) x = layer.apply(x, context);
    return finished(std::move(context));
  }

  /// The result is the Session's, and lasts until the next run.
  template <class A>
  const Tensor& run(const A& batch, Mode mode) {
    const detail::Strided input = detail::strided_of(batch);
    const auto matches = [&](const Built& built) {
      return built.mode == mode && detail::has_form(built.input, input);
    };
    Built& built = detail::find_or_build(built_, matches, [&] {
      Graph graph;
      const Value data = graph.variable("data", input.dtype, input.shape);
      return Built{mode, data, add_layers(*this, data, mode), Session(graph, {}, detail::kernels_for<A>())};
    });
    const auto output = [&]() -> const Tensor& {
      const Tensor& result =
          built.session.run({{built.input, input}}, {built.forward.output}, built.forward.updates)[0];
      if (mode == Mode::training) built.training.expect_finite_statistics("Sequential");
      return result;
    };
    return mode == Mode::training ? built.training.attempt(state_, output) : output();
  }

  static Value add_data(Graph& graph, DType dtype, const std::optional<Shape>& shape) {
    return shape ? graph.variable("data", dtype, *shape) : graph.variable("data", dtype);
  }

  std::pair<Graph, detail::Forward> reflected(const std::optional<Shape>& input) const {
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

  detail::Survey survey(DType dtype, const std::optional<Shape>& shape, Purpose purpose) const {
    detail::Survey found;
    for (const Mode mode : {Mode::inference, Mode::training}) {
      Graph graph;
      detail::ModelState no_parameters;
      found.add(forward(add_data(graph, dtype, shape), mode, no_parameters, purpose));
    }
    return found;
  }

  std::vector<Layer> layers_;
  detail::ModelState state_;
  DType input_type_ = DType::float32;  // of the last input
  std::optional<Shape> input_shape_;
  std::list<Built> built_;
};

}  // namespace WEFT_ISA
}  // namespace weft
