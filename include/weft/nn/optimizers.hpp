#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <map>
#include <span>
#include <string>

#include <weft/core/convert.hpp>
#include <weft/eval/assign.hpp>
#include <weft/nn/checkpoint.hpp>
#include <weft/nn/device_step.hpp>
#include <weft/nn/finite.hpp>
#include <weft/nn/parameter.hpp>
#include <weft/ops/ops.hpp>

// The formulas and defaults are PyTorch's.
namespace weft {

struct SgdOptions {
  double learning_rate = 1e-3;
  double momentum = 0;
  bool nesterov = false;
  double weight_decay = 0;

  static constexpr void fields(auto& self, auto&& field) {
    field("learning_rate", self.learning_rate);
    field("momentum", self.momentum);
    field("nesterov", self.nesterov);
    field("weight_decay", self.weight_decay);
  }
};

struct AdamOptions {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0;

  static constexpr void fields(auto& self, auto&& field) {
    field("learning_rate", self.learning_rate);
    field("beta1", self.beta1);
    field("beta2", self.beta2);
    field("epsilon", self.epsilon);
    field("weight_decay", self.weight_decay);
  }
};

struct AdamWOptions {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 1e-2;

  static constexpr void fields(auto& self, auto&& field) { AdamOptions::fields(self, field); }
};

namespace detail::inline WEFT_ISA {

// A rule's `step` calls `apply(slots, update, numbers...)`. From the weight, its gradient, those slots of its
// state and the numbers, the fused function `update` gives the new weight and slots.

struct SgdRule {
  using Options = SgdOptions;
  static constexpr std::string_view name = "SGD";
  static constexpr std::array slots{"momentum_buffer"};

  static void check(const Options& /*options*/) {}

  /// It leaves room for the velocity and the weight to gather many such steps.
  static double greatest_gradient(const Options& o, double greatest_number) {
    return greatest_number / 1024 / (std::max)(o.learning_rate, 1.0);
  }

  template <class T>
  static void step(const Options& o, Index /*steps*/, auto apply) {
    constexpr auto update =
        fuse([](auto w, auto g, auto velocity, auto rate, auto momentum, auto nesterov, auto decay) {
          g = g + decay * w;
          velocity = momentum * velocity + g;
          return std::tuple(w - rate * where(nesterov, g + momentum * velocity, velocity), velocity);
        });
    constexpr auto plain =
        fuse([](auto w, auto g, auto rate, auto decay) { return std::tuple(w - rate * (g + decay * w)); });
    if (o.momentum == 0) return apply(std::index_sequence<>{}, plain, o.learning_rate, o.weight_decay);
    apply(std::index_sequence<0>{}, update, o.learning_rate, o.momentum, o.nesterov, o.weight_decay);
  }
};

struct AdamUpdate {
  constexpr auto operator()(auto w, auto g, auto m, auto v, auto rate1, auto rate2, auto step_size,
                            auto correction, auto epsilon, auto decay, auto kept) const {
    g = g + decay * w;
    m = m + rate1 * (g - m);
    v = v + rate2 * (square(g) - v);
    return std::tuple(kept * w - step_size * m / (sqrt(v) * correction + epsilon), m, v);
  }
};

/// Adam adds the weight decay to the gradient, and AdamW shrinks the weight itself.
template <class AdamLike>
struct AdamRule {
  using Options = AdamLike;
  static constexpr bool decoupled = std::is_same_v<Options, AdamWOptions>;
  static constexpr std::string_view name = decoupled ? "AdamW" : "Adam";
  static constexpr std::array slots{"exp_avg", "exp_avg_sq"};

  static double greatest_gradient(const Options& /*options*/, double greatest_number) {
    return std::sqrt(greatest_number) / 2;
  }

  static void check(const Options& o) {
    if (o.beta1 >= 1 || o.beta2 >= 1)
      fail<ValueError>(name, ": the betas ", o.beta1, " and ", o.beta2, " must be below 1");
  }

  template <class T>
  static void step(const Options& o, Index steps, auto apply) {
    const auto warmed = [&](double beta) { return 1 - std::pow(beta, static_cast<double>(steps)); };
    // Below this the square of a gradient vanishes, and nothing would be left to divide by.
    const double epsilon = (std::max)(o.epsilon, std::sqrt(double{(std::numeric_limits<T>::min)()}));
    apply(std::index_sequence<0, 1>{}, fuse(AdamUpdate{}), 1 - o.beta1, 1 - o.beta2,
          o.learning_rate / warmed(o.beta1), 1 / std::sqrt(warmed(o.beta2)), epsilon,
          decoupled ? 0 : o.weight_decay, decoupled ? 1 - o.learning_rate * o.weight_decay : 1);
  }
};

template <class Rule>
class Optimizer {
 public:
  /// May be changed between steps, as a schedule does.
  typename Rule::Options options;

  explicit Optimizer(const typename Rule::Options& given = {}) : options(given) { check(options); }

  Index steps() const { return steps_; }

  /// Moves each parameter that has a gradient. State is kept by name. A gradient that is not finite, or that
  /// might overflow, is a ValueError, and then nothing moves.
  void step(std::span<const Parameter> parameters);

  friend void add_state(const Optimizer& optimizer, Checkpoint& saved) {
    saved.metadata["weft.optimizer"] = Rule::name;
    saved.metadata["weft.optimizer.steps"] = spell(optimizer.steps_);
    Rule::Options::fields(optimizer.options, [&](const char* name, auto value) {
      saved.metadata[text("weft.optimizer.", name)] = spell(value);
    });
    for (const auto& [name, state] : optimizer.state_) {
      for (std::size_t slot = 0; slot < state.size(); ++slot) saved.tensors[key_of(name, slot)] = state[slot];
    }
  }

  friend std::function<void()> stage_state(Optimizer& optimizer, Checkpoint& saved) {
    if (const std::string kind = saved_text(saved, "weft.optimizer"); kind != Rule::name) {
      fail<FileError>("the checkpoint's optimizer is ", kind, ", not ", Rule::name);
    }
    Optimizer loaded;
    loaded.steps_ = saved_number<Index>(saved, "weft.optimizer.steps");
    Rule::Options::fields(loaded.options, [&]<class T>(const char* name, T& value) {
      value = saved_number<T>(saved, text("weft.optimizer.", name));
    });
    check(loaded.options);
    for (const auto& [key, tensor] : saved.tensors) {
      if (!key.starts_with(optimizer_prefix)) continue;
      const std::string name = key.substr(optimizer_prefix.size(), key.rfind('.') - optimizer_prefix.size());
      const auto parameter = saved.tensors.find(name);
      const auto known = optimizer.state_.find(name);
      const Tensor& like = parameter != saved.tensors.end()  ? parameter->second
                           : known != optimizer.state_.end() ? known->second[0]
                                                             : tensor;
      if (!loaded.state_.contains(name)) loaded.state_[name] = saved_slots(saved, name, like);
    }
    return [&optimizer, loaded = std::move(loaded)]() mutable { optimizer = std::move(loaded); };
  }

 private:
  using State = std::array<Tensor, Rule::slots.size()>;

  static std::string key_of(const std::string& name, std::size_t slot) {
    return text(optimizer_prefix, name, '.', Rule::slots[slot]);
  }

  static State saved_slots(const SafeTensors& saved, const std::string& name, const Tensor& like) {
    State state;
    for (std::size_t slot = 0; slot < state.size(); ++slot) {
      const auto found = saved.tensors.find(key_of(name, slot));
      if (found == saved.tensors.end()) fail<FileError>("the checkpoint has no \"", key_of(name, slot), '"');
      expect_saved(found->first, found->second, like.dtype(), like.shape());
      state[slot] = found->second;
    }
    return state;
  }

  static void check(const typename Rule::Options& given) {
    Rule::Options::fields(given, [](const char* name, double value) {
      if (!(value >= 0)) fail<ValueError>(Rule::name, ": ", name, " cannot be ", value);
    });
    Rule::check(given);
  }

  template <class T>
  T greatest_gradient() const {
    return static_cast<T>(Rule::greatest_gradient(options, (std::numeric_limits<T>::max)()));
  }

  /// Calls `visit(parameter, T{})` for each parameter that has a floating gradient.
  static void for_each_learning(std::span<const Parameter> parameters, auto visit) {
    for (const Parameter& parameter : parameters) {
      if (!parameter.gradient->defined()) continue;
      if (parameter.gradient->dtype() == DType::float32) visit(parameter, float{});
      if (parameter.gradient->dtype() == DType::float64) visit(parameter, double{});
    }
  }

  template <class T>
  void expect_usable(const Parameter& parameter) {
    const Tensor& gradient = *parameter.gradient;
    if (parameter.device == Device::cpu()
            ? all_within(gradient.data<T>(), gradient.size(), greatest_gradient<T>())
            : on_devices_[parameter.name].passed_check())
      return;
    fail<ValueError>(Rule::name, ": step ", steps_ + 1, ": the gradient of \"", parameter.name, "\" is ",
                     all_finite(gradient) ? "so large that the step might overflow" : "not finite",
                     "; nothing was changed");
  }

  void expect_fits(const Parameter& parameter) {
    const Tensor& value = *parameter.value;
    const auto expect_alike = [&](const char* what, const Tensor& other) {
      if (!value.defined() || !is_floating(value.dtype()) || other.dtype() != value.dtype() ||
          other.shape() != value.shape()) {
        fail<ShapeError>(Rule::name, ": \"", parameter.name, "\" is ", describe(value), ", and its ", what,
                         " is ", describe(other));
      }
    };
    expect_alike("gradient", *parameter.gradient);
    for (Tensor& slot : state_[parameter.name]) {
      if (!slot.defined()) slot = Tensor(value.dtype(), value.shape());
      if (is_floating(slot.dtype()) && slot.dtype() != value.dtype())  // loaded in the other precision
        slot = converted(slot, value.dtype(), text("the state of \"", parameter.name, '"'));
      expect_alike("state", slot);
    }
  }

  template <class T>
  void move(const Parameter& parameter, bool is_rehearsal) {
    State& state = state_[parameter.name];
    const auto apply = [&]<std::size_t... Slot>(std::index_sequence<Slot...> /*slots*/, auto update,
                                                auto... numbers) {
      if (parameter.device != Device::cpu())
        return on_devices_[parameter.name].move(is_rehearsal, parameter,
                                                std::array<Tensor*, sizeof...(Slot)>{&state[Slot]...}, update,
                                                numbers...);
      const auto count = static_cast<std::size_t>(parameter.value->size());
      const auto elements = [count](Tensor& tensor) { return std::span<T>(tensor.data<T>(), count); };
      const std::span<T> weight = elements(*parameter.value);
      assign(std::tuple(weight, elements(state[Slot])...),
             update(weight, elements(*parameter.gradient), elements(state[Slot])..., numbers...));
    };
    if (parameter.device == Device::cpu() && on_devices_.erase(parameter.name) > 0) {
      for (Tensor& slot : state) keep_on_host(slot);
    }
    Rule::template step<T>(options, steps_ + 1, apply);
  }

  std::map<std::string, State> state_;
  std::map<std::string, DeviceStep> on_devices_;
  Index steps_ = 0;
};

template <class Rule>
void Optimizer<Rule>::step(std::span<const Parameter> parameters) {
  check(options);
  for_each_learning(parameters, [&]<class T>(const Parameter& parameter, T) {
    if (parameter.device != Device::cpu())
      on_devices_[parameter.name].start_check(parameter, greatest_gradient<T>());
  });
  for_each_learning(parameters, [&]<class T>(const Parameter& parameter, T) { expect_usable<T>(parameter); });
  for (const Parameter& parameter : parameters) {
    if (parameter.gradient->defined()) expect_fits(parameter);
  }
  for_each_learning(parameters, [&]<class T>(const Parameter& parameter, T) {
    if (parameter.device != Device::cpu()) move<T>(parameter, true);
  });
  for_each_learning(parameters, [&]<class T>(const Parameter& parameter, T) { move<T>(parameter, false); });
  ++steps_;
}

#ifdef WEFT_COMPILED
extern template class Optimizer<SgdRule>;
extern template class Optimizer<AdamRule<AdamOptions>>;
extern template class Optimizer<AdamRule<AdamWOptions>>;
#endif

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Each has `options`, `step(parameters)` and `steps()`.
using Sgd = detail::Optimizer<detail::SgdRule>;
using Adam = detail::Optimizer<detail::AdamRule<AdamOptions>>;
using AdamW = detail::Optimizer<detail::AdamRule<AdamWOptions>>;

}  // namespace WEFT_ISA
}  // namespace weft
