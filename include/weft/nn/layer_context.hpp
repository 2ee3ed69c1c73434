#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <weft/interchange/mxnet/symbol_node.hpp>
#include <weft/nn/initializers.hpp>
#include <weft/nn/parameter.hpp>
#include <weft/session/feed.hpp>

namespace weft {

enum class Mode : std::uint8_t { inference, training };

struct ParameterOptions {
  Initializer init = init::xavier_uniform();
  bool learns = true;           ///< False for a statistic.
  int inferred_axis = dynamic;  ///< The axis whose extent follows from the input, which pictures show as 0.
  bool optional = false;        ///< Whether a checkpoint may lack it.
};

namespace detail {

/// What a model holds between runs.
struct ModelState {
  std::vector<Parameter> parameters;   // in the order of first use
  std::set<std::string> unsettled;     // loaded, and not used since; see parameter_loading.hpp
  std::vector<std::string> unchecked;  // paths of the layers that the last load left open
  int revision = 0;                    // changes when graphs that were built from the model go stale
  std::uint64_t seed = 0;
  Random random;
  std::shared_ptr<Tensor> run_seed = std::make_shared<Tensor>(Index{0});

  void draw_run_seed() { *run_seed->data<Index>() = static_cast<Index>(random() >> 1); }
};

/// What adding a model's layers to a graph leaves to know.
struct Forward {
  struct Use {
    std::string name;
    Value value;
    Value latest;  // of a statistic that was updated
    bool learns;
    bool optional;
  };

  struct LayerOutput {
    std::string name;
    std::string kind;
    Value output;
    std::size_t uses;  // so far
  };

  Value output;
  std::vector<Use> uses;
  std::vector<Update> updates;
  std::vector<LayerOutput> layers;
  std::vector<std::string> open;  // in a survey, the paths of layers that may not have asked for everything
};

/// Why a model's layers are applied. Only a run makes parameters: otherwise one that the model lacks becomes
/// a variable with no value. A survey steps over a layer that throws, and a blind one, whose input has no
/// shape, also over a user's layer that reads a shape which is not known.
enum class Purpose : std::uint8_t { run, picture, survey, blind_survey };

/// Names a layer's nodes as Gluon does.
struct LayerNaming {
  GraphBuilder& graph;
  std::string label;

  /// The layer's label, then `suffix`, in a scope of the same name.
  Value one_op(Value op, std::string_view suffix = "_fwd") const {
    NodeRecord& node = graph[op.node()];
    graph.names.forget(node.name);
    node.group = node.name = text(label, suffix);
    graph.names.bind(node.name, op.node());
    return op;
  }

  /// Puts several ops in that scope.
  Value ops(auto build) const {
    const NameScope scope(graph, graph.names.depth());
    graph.names.open_path(label + "_fwd");
    return build();
  }
};

inline Tensor initial_value(DType dtype, const Shape& shape, const Initializer& initializer, Random random) {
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

}  // namespace detail

/// What a layer asks for its parameters, the mode and random seeds, while it adds its ops to a graph.
class LayerContext {
 public:
  LayerContext(detail::GraphBuilder& graph, detail::ModelState& model, Mode mode, detail::Purpose purpose)
      : graph_(graph),
        model_(model),
        mode_(mode),
        purpose_(purpose),
        prefix_(graph.names.next("hybridsequential") + '_') {}

  Mode mode() const { return mode_; }

  /// The layer's parameter of this name, made on first use. Asking again gives the same one, which ties
  /// weights; a statistic then has its latest value.
  Value parameter(const std::string& name, DType dtype, const Shape& shape,
                  const ParameterOptions& options = {}) {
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

  /// Stores a statistic's next value at the end of each run.
  void update(Value statistic, Value next) {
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

  /// An integer that differs from call to call, and from one training run to the next.
  template <class V = Value>
  V seed() {
    if (seed_.node() < 0)
      seed_ = {graph_, graph_.input(prefix_ + "seed", DType::int64, Shape{}, model_.run_seed)};
    return V(seed_) + seeds_given_++;
  }

  /// Applies a layer inside this one. Its parameters' names start with `name` and a dot.
  template <class L>
  Value apply(const std::string& name, const L& layer, Value x) {
    std::string kind = "lambda";
    if constexpr (requires { L::kind; }) kind = L::kind;
    const std::string outer_path = std::exchange(path_, path_ + name + '.');
    const std::string outer_label = std::exchange(label_, detail::text(prefix_, kind, counts_[kind]++));
    x = purpose_ < detail::Purpose::survey ? call(layer, x)
                                           : survey(requires { L::kind; }, x, [&] { return call(layer, x); });
    if (outer_path.empty()) forward_.layers.push_back({name, kind, x, forward_.uses.size()});
    path_ = outer_path;
    label_ = outer_label;
    return forward_.output = x;
  }

  friend detail::LayerNaming naming(const LayerContext& context) { return {context.graph_, context.label_}; }
  friend detail::Forward finished(LayerContext&& context) {
    for (const Use& use : context.forward_.uses) {
      if (use.latest.node() != use.value.node()) context.forward_.updates.push_back({use.value, use.latest});
    }
    return std::move(context.forward_);
  }

 private:
  using Use = detail::Forward::Use;

  /// Not a `std::exception`, which the layer might catch.
  struct UnknownShape {};

  template <class L>
  Value call(const L& layer, Value x) {
    if constexpr (requires { L::kind; }) {
      return layer(x, *this);
    } else {
      return naming(*this).ops([&] {
        if constexpr (std::is_invocable_v<L, Value, LayerContext&>) {
          return layer(x, *this);
        } else {
          return layer(x);
        }
      });
    }
  }

  /// A layer that cannot finish is left open, and a variable stands for its output. weft's own layers need no
  /// shapes. A user's may go on where only the batch size is unknown, but might then have asked for more.
  Value survey(bool is_built_in, Value x, const std::function<Value()>& call_layer) {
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

  // Each parameter has a generator of its own, so its values do not depend on when it is first used.
  std::shared_ptr<Tensor> create(const std::string& key, DType dtype, const Shape& shape,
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

  void describe(detail::NodeRecord& node, const ParameterOptions& options) const {
    Shape declared = *node.shape;
    if (options.inferred_axis != dynamic) declared[options.inferred_axis] = dynamic;
    node.group = label_ + "_fwd";
    node.attributes = {{"__dtype__", detail::spell(detail::mxnet_type_code(node.dtype))},
                       {"__lr_mult__", "1.0"},
                       {"__shape__", detail::mxnet_shape(declared)},
                       {"__wd_mult__", "1.0"}};
    if (!options.init.name.empty()) node.attributes["__init__"] = options.init.name;
  }

  detail::GraphBuilder& graph_;
  detail::ModelState& model_;
  Mode mode_;
  detail::Purpose purpose_;
  std::string prefix_;
  std::string path_;   // of parameters' names
  std::string label_;  // of the layer's nodes
  std::map<std::string, int> counts_;
  Value seed_;
  int seeds_given_ = 0;
  detail::Forward forward_;
};

}  // namespace weft
