// Times formulas on a GPU, and prints a line of JSON for each. peers.py runs it, and times the others.

#include <algorithm>
#include <array>
#include <chrono>
#include <iostream>

#include "formulas.hpp"

namespace {

using weft::Index;
namespace cuda = weft::cuda;

/// The median time of a call, in seconds. With `waits`, that includes the device's work.
double seconds_of(const auto& call, int calls, bool waits = true) {
  std::array<double, 9> times{};
  call();
  for (double& time : times) {
    cuda::Device().synchronize();
    const auto start = std::chrono::steady_clock::now();
    for (int left = calls; left > 0; --left) call();
    if (waits) cuda::Device().synchronize();
    time = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

/// The numbers of peers.py: they lie in [0.5, 1.5), and each array has its own step.
template <int Rank>
cuda::Array<float, Rank> numbers(const weft::Shape& shape, Index step) {
  cuda::Array<float, 1> flat;
  weft::assign(
      flat, weft::cast<float>(weft::arange(weft::detail::element_count(shape)) * step % 8191) / 8191 + 0.5);
  auto shaped = cuda::Array<float, Rank>::uninitialized(shape);
  weft::assign(shaped, cuda::view(flat.data(), shape));
  return shaped;
}

bench::DeviceOperands operands(Index rows, Index columns) {
  const auto matrix = [&](Index step) { return numbers<2>({rows, columns}, step); };
  return {matrix(1237),
          matrix(2341),
          matrix(3457),
          matrix(4561),
          matrix(5683),
          numbers<2>({rows, 1}, 677),
          numbers<1>({columns}, 787),
          numbers<1>({columns}, 907)};
}

template <class Results>
auto as_tuple(Results results) {
  if constexpr (weft::detail::is_tuple<Results>) {
    return results;
  } else {
    return std::tuple(std::move(results));
  }
}

void time_formulas(Index rows, Index columns, bool only_host) {
  bench::DeviceOperands given = operands(rows, columns);
  bench::for_each_formula(
      given, [&](std::string_view name, int matrices, const auto& formula, auto&... updated) {
        auto results = as_tuple(weft::eval(formula));
        const double checksum = std::apply(
            [](const auto&... each) {
              return (weft::eval(sum(abs(weft::cast<double>(each)))).to_host()() + ...);
            },
            results);
        const auto call = [&] {
          if constexpr (sizeof...(updated) > 0) {
            weft::assign(std::tie(updated...), formula);
          } else {
            std::apply([&](auto&... each) { weft::assign(std::tie(each...), formula); }, results);
          }
        };
        std::cout.precision(9);
        std::cout << R"({"name": ")" << name << R"(", "rows": )" << rows << R"(, "columns": )" << columns
                  << R"(, "matrices": )" << matrices << R"(, "launches": )"
                  << cuda::kernels_of(formula).launches << R"(, "checksum": )" << checksum
                  << R"(, "seconds": )" << seconds_of(call, only_host ? 200 : 40, !only_host) << "}\n";
      });
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) {
    std::cerr << "usage: bench_cuda ROWS COLUMNS device|host\n";
    return 2;
  }
  time_formulas(std::stoll(argv[1]), std::stoll(argv[2]), std::string_view(argv[3]) == "host");
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
