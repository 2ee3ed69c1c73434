#pragma once

// What the tools with a tape need of an eval. Its `Scalar` struct has:
//   Input and Gradient;
//   variables(input) and parts(gradient), which tie the arrays that correspond;
//   objective(input, x), on any type of number, with those arrays end to end in x.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

namespace gradbench {

template <class Problem>
std::vector<double> joined_variables(const typename Problem::Input& in) {
  std::vector<double> all;
  std::apply(
      [&](const auto&... array) { (all.insert(all.end(), array.data(), array.data() + array.size()), ...); },
      Problem::variables(in));
  return all;
}

template <class Problem>
void split_gradient(const double* all, const typename Problem::Input& in, typename Problem::Gradient& out) {
  const auto take = [&](const auto& variable, auto& part) {
    part.resize(variable.shape());
    std::copy_n(all, part.size(), part.data());
    all += part.size();
  };
  const auto variables = Problem::variables(in);
  [&]<std::size_t... i>(std::index_sequence<i...>) {
    (take(std::get<i>(variables), std::get<i>(Problem::parts(out))), ...);
  }(std::make_index_sequence<std::tuple_size_v<decltype(variables)>>());
}

template <class T>
T log_sum_exp(std::span<const T> x) {
  const T& greatest = *std::max_element(x.begin(), x.end());
  T total = 0.0;
  for (const T& element : x) total += exp(element - greatest);
  return greatest + log(total);
}

}  // namespace gradbench
