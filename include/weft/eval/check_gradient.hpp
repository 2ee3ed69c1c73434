#pragma once

#include <cmath>
#include <ostream>
#include <string>

#include <weft/core/random.hpp>
#include <weft/eval/assign.hpp>
#include <weft/transforms/gradient.hpp>

namespace weft {

/// Zero picks a value that suits the element type.
struct GradientCheckOptions {
  double step{};
  double tolerance{};
  Index max_elements = 1000;  ///< Of a larger input, this many are sampled.
};

/// The worst disagreement that a check found. True if that is within the tolerance.
struct GradientCheck {
  bool passed = true;
  double error = 0;  ///< The difference, over the larger of 1 and the two magnitudes.
  std::string input{};
  Index element = 0;  ///< In row-major order.
  double analytic = 0;
  double numeric = 0;

  explicit operator bool() const { return passed; }

  friend std::ostream& operator<<(std::ostream& stream, const GradientCheck& check) {
    return stream << "the gradient by element " << check.element << " of \"" << check.input << "\" is "
                  << check.analytic << ", and finite differences give " << check.numeric;
  }
};

namespace detail::inline WEFT_ISA {

template <class Node, Name Label>
inline constexpr int slot_named = [] {
  TraceFor<Node, CpuBackEnd<false>> trace;
  Node::replay(trace, nullptr);
  return trace.nodes[trace.find_input(Label.view())].slot;
}();

/// Compares a gradient with central differences of the weighted result. It disturbs a copy of the input.
template <class T, class Input>
void compare_with_differences(Bindings& formula, int slot, const Tensor& weights, const Tensor& gradient,
                              const GradientCheckOptions& options, std::string_view name,
                              GradientCheck& worst) {
  const Scratch scratch;
  const Strided original = formula.input(slot);
  formula.input(slot) = scratch_array(*scratch, original.dtype, original.shape);
  copy_array(formula.input(slot), original);
  const Strided result = scratch_array(*scratch, dtype_of<T>, weights.shape());
  const auto weighted = [&] {
    const Scratch per_run;
    formula.run(&result);
    double total = 0;
    for (Index i = 0; i < weights.size(); ++i)
      total += double{weights.data<T>()[i]} * double{result.as<T>()[i]};
    return total;
  };
  const bool coarse = sizeof(T) == 4 || sizeof(Input) == 4;
  const Index samples = lesser(gradient.size(), options.max_elements);
  for (Index sample = 0; sample < samples; ++sample) {
    const Index element = sample * gradient.size() / samples;
    Input& value = formula.input(slot).template as<Input>()[element];
    const Input centre = value;
    const double step =
        options.step != 0 ? options.step : (coarse ? 4e-3 : 1e-6) * std::fmax(1.0, std::fabs(centre));
    const double high = value = static_cast<Input>(centre + step);
    const double above = weighted();
    const double low = value = static_cast<Input>(centre - step);
    const double numeric = (above - weighted()) / (high - low);
    value = centre;
    const double analytic = gradient.data<Input>()[element];
    const double error =
        std::fabs(analytic - numeric) / std::fmax(1.0, std::fmax(std::fabs(analytic), std::fabs(numeric)));
    worst.passed = worst.passed && error <= (options.tolerance != 0 ? options.tolerance
                                             : coarse               ? 1e-2
                                                                    : 1e-6);
    if (!(error <= worst.error) && worst.error >= 0)  // the first NaN stays
      worst = {worst.passed, error, std::string(name), element, analytic, numeric};
  }
  formula.input(slot) = original;
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Compares the gradients by the named inputs with finite differences. A result that is not a scalar is
/// weighed by random numbers. Use double where you can, and keep the inputs away from kinks.
template <detail::Name... By, class Node>
  requires(sizeof...(By) > 0)
GradientCheck check_gradient(const Expression<Node>& formula, const GradientCheckOptions& options = {}) {
  using T = typename Node::Types;
  const detail::Scratch scratch;
  detail::Bindings bindings(formula.node, *scratch);
  Tensor weights(dtype_of<T>, bindings.result_shape(0));
  Random random;
  for (Index i = 0; i < weights.size(); ++i) weights.data<T>()[i] = static_cast<T>(random.uniform(0.5, 1.5));

  std::array<Tensor, sizeof...(By)> gradients;
  const auto analytic = weft::grad<By...>(formula, weft::view(weights.data<T>(), weights.shape()));
  std::apply([&](auto&... each) { detail::assign_all(analytic, each...); }, gradients);
  GradientCheck worst;
  std::size_t next = 0;
  (detail::compare_with_differences<T, typename detail::NamedType<Node, By>::type>(
       bindings, detail::slot_named<Node, By>, weights, gradients[next++], options, By.view(), worst),
   ...);
  return worst;
}

}  // namespace WEFT_ISA
}  // namespace weft
