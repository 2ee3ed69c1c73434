#pragma once

#include <functional>
#include <iostream>
#include <limits>
#include <list>
#include <vector>

#include <weft/core/floats.hpp>
#include <weft/graph/gradients.hpp>
#include <weft/nn/batches.hpp>
#include <weft/nn/losses.hpp>
#include <weft/nn/optimizers.hpp>
#include <weft/nn/progress_bar.hpp>
#include <weft/nn/sequential.hpp>

namespace weft {

/// How far training has come.
struct TrainingProgress {
  Index steps = 0;
  Index epochs = 0;    ///< Finished ones.
  Index position = 0;  ///< Samples of the current epoch that are done.
  double loss = 0;     ///< Of the last batch.
};

/// Limits count from the start of training, so that the same call goes on from a checkpoint.
struct FitOptions {
  Index epochs = 1;
  Index batch_size = 32;
  bool shuffle = true;
  Index max_steps = (std::numeric_limits<Index>::max)();
  std::ostream* progress_bar = &std::cerr;                 ///< Null for none.
  std::function<void(const TrainingProgress&)> on_step{};  ///< The place to log, and to save the Trainer.
  std::function<void(const TrainingProgress&)> on_epoch{};
};

inline namespace WEFT_ISA {

/// Trains a model. It refers to the model and the optimizer, and saving it saves them too, with its own
/// progress.
template <class Optimizer>
class Trainer {
 public:
  /// Called with the parameters once their gradients are known, before the optimizer's step: to clip them, or
  /// to average them across ranks.
  std::function<void(std::span<const Parameter>)> on_gradients;

  /// `seed` decides the order of the samples.
  Trainer(Sequential& model, Optimizer& optimizer, std::function<Value(Value output, Value labels)> loss,
          std::uint64_t seed = 0)
      : model_(model), optimizer_(optimizer), loss_(std::move(loss)), seed_(seed) {}

  const TrainingProgress& progress() const { return progress_; }

  /// One step on one batch. Returns the mean loss, from before the step. If that or a gradient is not finite,
  /// it throws a ValueError. A step that throws changes nothing.
  template <detail::ArrayAnywhere Inputs, detail::ArrayAnywhere Labels>
  double step(const Inputs& inputs, const Labels& labels) {
    return run(detail::resident_of(inputs), detail::resident_of(labels), detail::kernels_for<Inputs>());
  }

  template <detail::ArrayAnywhere Inputs>
  double step(const Inputs& inputs, const std::vector<bool>& labels) {
    return step(inputs, detail::unpacked(labels));
  }

  /// Goes through the samples, which lie along the first axis, in batches. An epoch's last batch may be
  /// smaller.
  template <detail::ArrayAnywhere Inputs, detail::ArrayAnywhere Labels>
  void fit(const Inputs& inputs, const Labels& labels, const FitOptions& options = {}) {
    static_assert(
        !detail::DeviceArray<Inputs> && !detail::DeviceArray<Labels>,
        "weft: fit takes its samples on the host, and moves each batch; give device arrays to step");
    const detail::Resident all_inputs = detail::resident_of(inputs);
    const detail::Resident all_labels = detail::resident_of(labels);
    if (all_inputs.shape.empty() || all_labels.shape.empty() || all_inputs.shape[0] != all_labels.shape[0] ||
        all_inputs.shape[0] == 0) {
      detail::fail<ShapeError>("fit: inputs ", all_inputs.shape, " and labels ", all_labels.shape,
                               " must hold the same number of samples, and at least one");
    }
    detail::expect_positive("fit: batch_size", options.batch_size);
    if (progress_.position >= all_inputs.shape[0]) {
      detail::fail<ValueError>("fit: training stands at sample ", progress_.position,
                               " of an epoch, but there are only ", all_inputs.shape[0]);
    }
    if (is_done(options) && options.progress_bar != nullptr) say_done(options);
    while (!is_done(options)) finish_epoch(all_inputs, all_labels, options, detail::kernels_for<Inputs>());
  }

  template <detail::AnyArray Inputs>
  void fit(const Inputs& inputs, const std::vector<bool>& labels, const FitOptions& options = {}) {
    fit(inputs, detail::unpacked(labels), options);
  }

  friend void add_state(const Trainer& trainer, detail::Checkpoint& saved) {
    add_state(trainer.model_, saved);
    add_state(trainer.optimizer_, saved);
    saved.metadata["weft.trainer.seed"] = detail::spell(trainer.seed_);
    saved.metadata["weft.trainer.steps"] = detail::spell(trainer.progress_.steps);
    saved.metadata["weft.trainer.epochs"] = detail::spell(trainer.progress_.epochs);
    saved.metadata["weft.trainer.position"] = detail::spell(trainer.progress_.position);
  }

  friend std::function<void()> stage_state(Trainer& trainer, detail::Checkpoint& saved) {
    const auto count = [&](const char* key) { return detail::saved_number<Index>(saved, key); };
    const TrainingProgress progress{count("weft.trainer.steps"), count("weft.trainer.epochs"),
                                    count("weft.trainer.position")};
    return [&trainer, progress, seed = detail::saved_number<std::uint64_t>(saved, "weft.trainer.seed"),
            set_model = stage_state(trainer.model_, saved),
            set_optimizer = stage_state(trainer.optimizer_, saved)] {
      set_model();
      set_optimizer();
      trainer.seed_ = seed;
      trainer.progress_ = progress;
    };
  }

 private:
  struct Built {
    Value inputs;
    Value labels;
    Value loss;
    std::vector<Update> updates;
    int revision;  // the model's
    Session session;
    detail::TrainingRun training;
  };

  bool is_done(const FitOptions& options) const {
    return progress_.epochs >= options.epochs || progress_.steps >= options.max_steps;
  }

  void say_done(const FitOptions& options) const {
    const bool by_epochs = progress_.epochs >= options.epochs;
    *options.progress_bar << detail::text("fit: nothing to do: ", by_epochs ? "epochs" : "max_steps", " is ",
                                          by_epochs ? options.epochs : options.max_steps,
                                          ", counted from the start of training, which has done ",
                                          by_epochs ? progress_.epochs : progress_.steps, '\n')
                          << std::flush;
  }

  void finish_epoch(const detail::Strided& inputs, const detail::Strided& labels, const FitOptions& options,
                    Kernels kernels);

  double run(const detail::Resident& inputs, const detail::Resident& labels, Kernels kernels);

  Built build(const detail::Strided& inputs, const detail::Strided& labels, Kernels kernels) {
    if (!inputs.shape.empty() && inputs.shape[0] == 0)
      detail::fail<ShapeError>("Trainer: the batch ", inputs.shape, " has no samples");
    Graph graph;
    const Value data = graph.variable("data", inputs.dtype, inputs.shape);
    const Value wanted = graph.variable("label", labels.dtype, labels.shape);
    detail::Forward forward = add_layers(model_, data, Mode::training);
    const Value loss = mean(loss_(forward.output, wanted));
    detail::TrainingRun training(forward);
    std::erase_if(forward.uses, [](const auto& use) { return !use.learns; });
    std::vector<Value> learned;
    for (const auto& use : forward.uses) learned.push_back(use.value);
    for (auto use = forward.uses.begin(); const Value gradient : gradients(graph, {loss}, learned)) {
      const Parameter& parameter = *std::ranges::find(model_.parameters(), (use++)->name, &Parameter::name);
      *parameter.gradient = Tensor(parameter.value->dtype(), parameter.value->shape());
      forward.updates.push_back(
          {graph.parameter("gradients/" + parameter.name, parameter.gradient), gradient});
    }
    return {data,
            wanted,
            loss,
            std::move(forward.updates),
            state_of(model_).revision,
            Session(graph, {.device = state_of(model_).device}, kernels),
            std::move(training)};
  }

  Sequential& model_;
  Optimizer& optimizer_;
  std::function<Value(Value, Value)> loss_;
  std::uint64_t seed_;
  TrainingProgress progress_;
  std::vector<Index> order_;
  std::list<Built> built_;
};

template <class Optimizer>
void Trainer<Optimizer>::finish_epoch(const detail::Strided& inputs, const detail::Strided& labels,
                                      const FitOptions& options, Kernels kernels) {
  const Index samples = inputs.shape[0];
  order_.resize(static_cast<std::size_t>(samples));
  detail::order_samples(order_, options.shuffle, seed_, progress_.epochs);
  detail::ProgressBar bar(options.progress_bar, progress_.epochs, options.epochs, samples);
  double total_loss = 0;
  const Index first = progress_.position;
  for (Index done = first; done < samples && progress_.steps < options.max_steps;) {
    const Index count = detail::lesser(options.batch_size, samples - done);
    const std::span<const Index> chosen(order_.data() + done, static_cast<std::size_t>(count));
    const detail::Scratch scratch;
    total_loss += static_cast<double>(count) * run({detail::take_samples(inputs, chosen, *scratch)},
                                                   {detail::take_samples(labels, chosen, *scratch)}, kernels);
    done += count;
    progress_.position = done % samples;
    progress_.epochs += done / samples;
    bar.show(done, total_loss / static_cast<double>(done - first),
             done == samples || progress_.steps == options.max_steps);
    if (options.on_step) options.on_step(progress_);
    if (options.on_epoch && done == samples) options.on_epoch(progress_);
  }
}

template <class Optimizer>
double Trainer<Optimizer>::run(const detail::Resident& inputs, const detail::Resident& labels,
                               Kernels kernels) {
  const auto matches = [&](const Built& each) {
    return each.revision == state_of(model_).revision && detail::has_form(each.inputs, inputs) &&
           detail::has_form(each.labels, labels);
  };
  Built& built = detail::find_or_build(built_, matches, [&] { return build(inputs, labels, kernels); });
  const double loss = built.training.attempt(state_of(model_), [&] {
    const Tensor& result =
        built.session.run({{built.inputs, inputs}, {built.labels, labels}}, {built.loss}, built.updates)[0];
    const double value = result.dtype() == DType::float32 ? *result.data<float>() : *result.data<double>();
    // Before the checks, so that ranks which average their gradients all fail together.
    if (on_gradients) on_gradients(model_.parameters());
    if (!detail::is_finite(value))
      detail::fail<ValueError>("Trainer: step ", progress_.steps + 1, ": the loss is ", value,
                               ", which is not finite; nothing was changed");
    built.training.expect_finite_statistics("Trainer: step ", progress_.steps + 1);
    optimizer_.step(model_.parameters());
    return value;
  });
  ++progress_.steps;
  return progress_.loss = loss;
}

#ifdef WEFT_COMPILED
extern template class Trainer<Sgd>;
extern template class Trainer<Adam>;
extern template class Trainer<AdamW>;
#endif

}  // namespace WEFT_ISA
}  // namespace weft
