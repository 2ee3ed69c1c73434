#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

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
  Device device;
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
  WEFT_SHARED Value one_op(Value op, std::string_view suffix = "_fwd") const;

  /// Puts several ops in that scope.
  Value ops(auto build) const {
    const NameScope scope(graph, graph.names.depth());
    graph.names.open_path(label + "_fwd");
    return build();
  }
};

}  // namespace detail

/// What a layer asks for its parameters, the mode and random seeds, while it adds its ops to a graph.
class LayerContext {
 public:
  WEFT_SHARED LayerContext(detail::GraphBuilder& graph, detail::ModelState& model, Mode mode,
                           detail::Purpose purpose)
      : graph_(graph),
        model_(model),
        mode_(mode),
        purpose_(purpose),
        prefix_(graph.names.next("hybridsequential") + '_') {}

  Mode mode() const { return mode_; }

  /// The layer's parameter of this name, made on first use. Asking again gives the same one, which ties
  /// weights; a statistic then has its latest value.
  WEFT_SHARED Value parameter(const std::string& name, DType dtype, const Shape& shape,
                              const ParameterOptions& options = {});

  /// Stores a statistic's next value at the end of each run.
  WEFT_SHARED void update(Value statistic, Value next);

  /// An integer that differs from call to call, and from one training run to the next.
  WEFT_SHARED Value seed();

  /// Applies a layer inside this one. Its parameters' names start with `name` and a dot.
  template <class L>
  Value apply(const std::string& name, const L& layer, Value x) {
    if constexpr (requires { L::kind; }) {
      return enter(name, L::kind, true, x, [&] { return layer(x, *this); });
    } else if constexpr (std::is_invocable_v<L, Value, LayerContext&>) {
      return enter(name, "lambda", false, x, [&] { return layer(x, *this); });
    } else {
      return enter(name, "lambda", false, x, [&] { return layer(x); });
    }
  }

  friend detail::LayerNaming naming(const LayerContext& context) { return {context.graph_, context.label_}; }
  WEFT_SHARED friend detail::Forward finished(LayerContext&& context) {
    for (const Use& use : context.forward_.uses) {
      if (use.latest.node() != use.value.node()) context.forward_.updates.push_back({use.value, use.latest});
    }
    return std::move(context.forward_);
  }

 private:
  using Use = detail::Forward::Use;

  /// Not a `std::exception`, which the layer might catch.
  struct UnknownShape {};

  WEFT_SHARED Value enter(const std::string& name, std::string_view kind, bool is_built_in, Value x,
                          const std::function<Value()>& layer);

  /// A layer that cannot finish is left open, and a variable stands for its output. weft's own layers need no
  /// shapes. A user's may go on where only the batch size is unknown, but might then have asked for more.
  WEFT_SHARED Value survey(bool is_built_in, Value x, const std::function<Value()>& call_layer);

  // Each parameter has a generator of its own, so its values do not depend on when it is first used.
  WEFT_SHARED std::shared_ptr<Tensor> create(const std::string& key, DType dtype, const Shape& shape,
                                             const ParameterOptions& options);

  WEFT_SHARED void describe(detail::NodeRecord& node, const ParameterOptions& options) const;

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

#ifndef WEFT_COMPILED
#include <weft/nn/layer_context_impl.hpp>
#endif
