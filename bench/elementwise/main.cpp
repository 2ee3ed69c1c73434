// Elementwise functions on arrays that stay in cache, beside Eigen and a loop that calls libm.

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "../harness.hpp"
#include "kernels.hpp"

int main() {
  using Range = std::pair<double, double>;
  const std::map<std::string, Range> ranges{{"tan", {-9, 9}},
                                            {"asin", {-1, 1}},
                                            {"acos", {-1, 1}},
                                            {"atanh", {-0.99, 0.99}},
                                            {"acosh", {1, 9}},
                                            {"log2", {0.1, 9}},
                                            {"log10", {0.1, 9}},
                                            {"erfc", {-4, 4}},
                                            {"erfinv", {-1, 1}},
                                            {"lgamma", {0, 20}},
                                            {"digamma", {0, 20}},
                                            {"ndtr", {-4, 4}},
                                            {"log_ndtr", {-4, 4}},
                                            {"ndtri", {0, 1}},
                                            {"xlogy", {0.1, 9}},
                                            {"left_shift", {0, 20}},
                                            {"integer_remainder", {1, 99}}};
  const std::vector<std::pair<std::string, bench::Kernels>> libraries{
      {"weft", bench::weft_kernels()}, {"Eigen", bench::eigen_kernels()}, {"libm", bench::libm_kernels()}};

  for (const auto& [name, unused] : libraries.front().second) {
    const auto [low, high] = ranges.contains(name) ? ranges.at(name) : Range{-5, 5};
    const bench::Buffer x(bench::length, 1, low, high);
    const bench::Buffer y(bench::length, 2, low, high);
    const bench::Buffer out(bench::length, 3);
    std::vector<bench::Contender> contenders;
    for (const auto& [library, kernels] : libraries) {
      if (const auto found = kernels.find(name); found != kernels.end())
        contenders.push_back(
            {library, [&, kernel = found->second] { kernel(x.data(), y.data(), out.data()); }});
    }
    bench::compare({"elementwise", name, {out.span()}}, contenders);
  }
}
