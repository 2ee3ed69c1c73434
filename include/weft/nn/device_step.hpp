#pragma once

#include <array>
#include <memory>
#include <tuple>
#include <vector>

#include <weft/nn/parameter.hpp>
#include <weft/session/session.hpp>

namespace weft::detail::inline WEFT_ISA {

/// An optimizer's work on one parameter that is on a device, as two small Graphs.
class DeviceStep {
 public:
  DeviceStep() = default;
  /// A copy starts anew, since the Graphs refer to the first optimizer's state.
  DeviceStep(const DeviceStep& /*other*/) {}
  DeviceStep& operator=(const DeviceStep& other) {
    if (this != &other) check_ = move_ = nullptr;
    return *this;
  }
  ~DeviceStep() = default;

  /// Starts finding out whether no element of the gradient is NaN or greater in size than `limit`.
  template <class T>
  void start_check(const Parameter& parameter, T limit) {
    if (const std::array tensors{parameter.gradient.get()};
        !check_ || !check_->is_for(parameter.device, tensors)) {
      auto made = std::make_shared<Built>(parameter.device, tensors);
      made->numbers = {made->graph.variable("limit", dtype_of<T>, {})};
      made->fetches = {weft::all(weft::abs(made->operands[0]) <= made->numbers[0])};
      check_ = std::move(made);
    }
    verdict_ = check_->session.run({{check_->numbers[0], limit}}, check_->fetches).data();
  }

  /// Waits for the device.
  bool passed_check() const { return *verdict_->data<bool>(); }

  /// A rehearsal changes nothing. It compiles and allocates what the move needs, so that only it can fail.
  template <std::size_t Slots, class Function, class... Numbers>
  void move(bool is_rehearsal, const Parameter& parameter, const std::array<Tensor*, Slots>& state,
            Function update, Numbers... numbers) {
    std::array<Tensor*, 2 + Slots> tensors{parameter.value.get(), parameter.gradient.get()};
    std::ranges::copy(state, tensors.begin() + 2);
    if (!move_ || !move_->is_for(parameter.device, tensors)) {
      auto made = std::make_shared<Built>(parameter.device, tensors);
      std::array<Value, 2 + Slots + sizeof...(Numbers)> arguments;
      auto next = std::ranges::copy(made->operands, arguments.begin()).out;
      for (const bool is_flag : {std::is_same_v<Numbers, bool>...}) {
        const DType dtype = is_flag ? DType::boolean : parameter.value->dtype();
        made->numbers.push_back(*next++ =
                                    made->graph.variable(text("number", made->numbers.size()), dtype, {}));
      }
      made->is_real = made->graph.variable("is_real", DType::boolean, {});
      const auto update_of = [&](std::size_t i, Value moved) {
        return Update{made->operands[i], where(made->is_real, moved, made->operands[i])};
      };
      std::apply(
          [&](Value weight, auto... slots) {
            [[maybe_unused]] std::size_t slot = 2;
            made->updates = {update_of(0, weight), update_of(slot++, slots)...};
          },
          std::apply(update, arguments));
      move_ = std::move(made);
    }
    if (is_rehearsal && move_->has_run) return;
    auto next = move_->numbers.begin();
    move_->session.run({Feed(*next++, numbers)..., {move_->is_real, !is_rehearsal}}, {}, move_->updates);
    move_->has_run = true;
  }

 private:
  /// It does not own the tensors, so it runs only after `is_for` has found them again.
  struct Built {
    Device device;
    std::vector<Tensor*> tensors;
    Graph graph;
    Session session{graph, {.fold_constants = false, .device = device}, Kernels::none()};
    std::vector<Value> operands;
    std::vector<Value> numbers;
    std::vector<NodeRef> fetches;
    std::vector<Update> updates;
    Value is_real;
    bool has_run = false;

    Built(Device where, std::span<Tensor* const> given) : device(where), tensors(given.begin(), given.end()) {
      for (Tensor* tensor : tensors)
        operands.push_back(
            graph.parameter(text("tensor", operands.size()), {std::shared_ptr<void>(), tensor}));
    }

    bool is_for(Device where, std::span<Tensor* const> given) const {
      return where == device && std::ranges::equal(tensors, given) &&
             operands[0].dtype() == given[0]->dtype() && operands[0].shape() == given[0]->shape();
    }
  };

  std::shared_ptr<Built> check_;
  std::shared_ptr<Built> move_;
  const Tensor* verdict_ = nullptr;
};

}  // namespace weft::detail::inline WEFT_ISA
