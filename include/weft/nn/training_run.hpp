#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include <weft/nn/finite.hpp>
#include <weft/nn/layer_context.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Runs a model so that its statistics and its random state change only if all goes well.
class TrainingRun {
 public:
  WEFT_SHARED explicit TrainingRun(const Forward& forward) {
    for (const Forward::Use& use : forward.uses) {
      if (use.latest.node() != use.value.node())
        statistics_.push_back({use.name, use.value.builder()[use.value.node()].value});
    }
  }

  /// Draws the run's seed and calls `work`.
  template <class Work>
  decltype(auto) attempt(ModelState& model, Work work) {
    const Random random = model.random;
    for (Statistic& each : statistics_) {
      const std::span<const std::byte> bytes = std::as_const(*each.tensor).bytes();
      each.before.assign(bytes.begin(), bytes.end());
    }
    model.draw_run_seed();
    try {
      return work();
    } catch (...) {
      model.random = random;
      for (const Statistic& each : statistics_) std::ranges::copy(each.before, each.tensor->bytes().begin());
      throw;
    }
  }

  /// `where` starts the message.
  void expect_finite_statistics(const auto&... where) const {
    for (const Statistic& each : statistics_) {
      if (!all_finite(*each.tensor))
        fail<ValueError>(where..., ": the batch would leave \"", each.name,
                         "\" not finite; nothing was changed");
    }
  }

 private:
  struct Statistic {
    std::string name;
    std::shared_ptr<Tensor> tensor;
    std::vector<std::byte> before{};
  };

  std::vector<Statistic> statistics_;
};

}  // namespace weft::detail::inline WEFT_ISA
