// CppAD: a tape of operations, which can be replayed, and gives second derivatives.

#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#if __has_include(<cppad/cppad.hpp>)
#include <cppad/cppad.hpp>

#include "../solutions.hpp"
#include "scalar_kmeans.hpp"
#include "scalar_llsq.hpp"

namespace gradbench::with_cppad {

using Number = CppAD::AD<double>;

/// The tape is recorded and optimised once, untimed.
template <class Problem>
std::function<void(typename Problem::Gradient&)> gradient(const typename Problem::Input& in) {
  CppAD::thread_alloc::hold_memory(true);
  const auto numbers = joined_variables<Problem>(in);
  std::vector<Number> x(numbers.begin(), numbers.end());
  CppAD::Independent(x, 0, /*record_compare=*/false);
  const auto tape = std::make_shared<CppAD::ADFun<double>>();
  tape->Dependent(x, std::vector{Problem::template objective<Number>(in, x)});
  tape->optimize("no_compare_op no_conditional_skip");
  return [&in, tape, numbers](auto& out) {
    tape->Forward(0, numbers);
    split_gradient<Problem>(tape->Reverse(1, std::vector{1.0}).data(), in, out);
  };
}

/// Each call records anew, since the nearest centroids change. Reverse over forward gives both derivatives.
void newton_step(const kmeans::Input& in, Matrix& out) {
  CppAD::thread_alloc::hold_memory(true);
  std::vector<Number> x(in.centroids.begin(), in.centroids.end());
  CppAD::Independent(x, 0, /*record_compare=*/false);
  CppAD::ADFun<double> tape(x, std::vector{kmeans::objective(in, x.data())});
  tape.Forward(1, std::vector(x.size(), 1.0));
  const auto slopes_and_curvatures = tape.Reverse(2, std::vector{1.0});
  out.resize(in.centroids.shape());
  for (std::size_t i = 0; i < x.size(); ++i)
    out.flat(i) = slopes_and_curvatures[2 * i] / slopes_and_curvatures[2 * i + 1];
}

const Registration registrations[]{{"cppad", "llsq", "gradient", gradient<llsq::Scalar>},
                                   {"cppad", "kmeans", "dir", newton_step}};

}  // namespace gradbench::with_cppad
#endif
