// Adept: reverse mode, on a tape of partial derivatives that each call records anew, in memory that is kept.

#include <functional>
#include <memory>
#include <vector>

#if __has_include(<adept.h>)
#include <adept.h>

#include "../solutions.hpp"
#include "scalar_gmm.hpp"
#include "scalar_lse.hpp"
#include "scalar_lstm.hpp"
#include "scalar_ode.hpp"

namespace gradbench::with_adept {

template <class Problem>
std::function<void(typename Problem::Gradient&)> gradient(const typename Problem::Input& in) {
  const auto tape = std::make_shared<adept::Stack>();
  return [&in, tape, numbers = joined_variables<Problem>(in),
          slopes = joined_variables<Problem>(in)](auto& out) mutable {
    const std::vector<adept::adouble> x(numbers.begin(), numbers.end());
    tape->new_recording();
    adept::adouble y = Problem::template objective<adept::adouble>(in, x);
    y.set_gradient(1.0);
    tape->reverse();
    adept::get_gradients(x.data(), static_cast<adept::Index>(x.size()), slopes.data());
    split_gradient<Problem>(slopes.data(), in, out);
  };
}

const Registration registrations[]{{"adept", "lse", "gradient", gradient<lse::Scalar>},
                                   {"adept", "gmm", "jacobian", gradient<gmm::Scalar>},
                                   {"adept", "lstm", "jacobian", gradient<lstm::Scalar>},
                                   {"adept", "ode", "gradient", gradient<ode::Scalar>}};

}  // namespace gradbench::with_adept
#endif
