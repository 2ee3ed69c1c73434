#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <weft/eval/destination.hpp>
#include <weft/nn/checkpoint.hpp>
#include <weft/nn/layers.hpp>
#include <weft/nn/training_run.hpp>
#include <weft/session/session.hpp>

namespace weft {
namespace detail {
class Survey;
}  // namespace detail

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
    return Kernels::of<std::conditional_t<std::is_same_v<ElementOf<A>, double>, double, float>>();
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
      add_layer({name, [name, layer = std::make_shared<const L>(std::move(layer))](
                           Value x, LayerContext& context) { return context.apply(name, *layer, x); }});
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

  /// Where it runs and trains from now on. Its parameters, and an optimizer's state for them, go there when
  /// they are next used.
  WEFT_SHARED Sequential& to(Device device);

  /// Those made or loaded so far, in order. Their tensors may be changed between runs.
  const std::vector<Parameter>& parameters() const { return state_.parameters; }

  WEFT_SHARED Tensor& parameter(const std::string& name);

  /// The output for a batch. In training it also updates statistics.
  template <detail::ArrayAnywhere A>
  Tensor operator()(const A& batch, Mode mode = Mode::inference) {
    return run(detail::resident_of(batch), mode, detail::kernels_for<A>());
  }

  /// The same in inference, into the caller's array or Tensor, which is treated as `assign` treats it. It
  /// allocates nothing after the first batch of a shape.
  template <class Out, detail::ArrayAnywhere A>
    requires detail::Array<Out> || std::is_same_v<Out, Tensor&>
  void predict_into(Out&& out, const A& batch) {
    detail::copy_result(
        "predict_into", out,
        detail::strided_of(run(detail::resident_of(batch), Mode::inference, detail::kernels_for<A>())));
  }

  /// The same into a `cuda::Array`, which is replaced.
  template <detail::DeviceArray Out, detail::ArrayAnywhere A>
    requires Out::owns_elements
  void predict_into(Out& out, const A& batch) {
    out = Out(run(detail::resident_of(batch), Mode::inference, detail::kernels_for<A>()), out.device());
  }

  /// Adds the model, in inference mode, to the graph of `x`.
  WEFT_SHARED Value operator()(Value x);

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
  WEFT_SHARED Graph reflect() const;

  WEFT_SHARED Graph reflect(const Shape& input) const;

  /// A table of the layers, with their outputs' shapes and their numbers of parameters. The batch size may be
  /// `dynamic`.
  WEFT_SHARED std::string summary(const Shape& input) const;

  WEFT_SHARED friend detail::Forward add_layers(Sequential& model, Value x, Mode mode) {
    return model.add_to_graph(x, mode);
  }
  friend detail::ModelState& state_of(Sequential& model) { return model.state_; }
  WEFT_SHARED friend void add_state(const Sequential& model, detail::Checkpoint& saved) {
    model.save_to(saved);
  }
  WEFT_SHARED friend std::function<void()> stage_state(Sequential& model, detail::Checkpoint& saved) {
    return model.stage_from(saved);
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

  WEFT_SHARED detail::Forward add_to_graph(Value x, Mode mode);

  WEFT_SHARED void save_to(detail::Checkpoint& saved) const;

  WEFT_SHARED std::function<void()> stage_from(detail::Checkpoint& saved);

  WEFT_SHARED void add_layer(Layer layer);
  WEFT_SHARED detail::Forward forward(Value x, Mode mode, detail::ModelState& state, Purpose purpose) const;

  /// The result is the Session's, and lasts until the next run.
  WEFT_SHARED const Tensor& run(const detail::Resident& input, Mode mode, Kernels kernels);

  static Value add_data(Graph& graph, DType dtype, const std::optional<Shape>& shape) {
    return shape ? graph.variable("data", dtype, *shape) : graph.variable("data", dtype);
  }

  WEFT_SHARED std::pair<Graph, detail::Forward> reflected(const std::optional<Shape>& input) const;

  WEFT_SHARED detail::Survey survey(DType dtype, const std::optional<Shape>& shape, Purpose purpose) const;

  std::vector<Layer> layers_;
  detail::ModelState state_;
  DType input_type_ = DType::float32;  // of the last input
  std::optional<Shape> input_shape_;
  std::list<Built> built_;
};

}  // namespace WEFT_ISA
}  // namespace weft

#ifndef WEFT_COMPILED
#include <weft/nn/sequential_impl.hpp>
#endif
