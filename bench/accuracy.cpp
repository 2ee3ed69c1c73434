// Prints the largest error of each elementary function, in ULPs: accuracy [arguments per function]

#include <cstddef>
#include <cstdio>
#include <cstdlib>

#include "../tests/cpu/simd/measure.hpp"

int main(int argc, char** argv) {
  const std::size_t requested = argc > 1 ? std::strtoull(argv[1], nullptr, 10) : 1'000'000;
  if (requested == 0) {
    std::fputs("usage: accuracy [arguments per function]\n", stderr);
    return 2;
  }
  constexpr std::size_t lanes = measure::simd::lanes;
  const std::size_t count = (requested + lanes - 1) / lanes * lanes;
  const auto print = [count](const auto& function) {
    const auto worst = measure::worst_error(function, measure::arguments(function, count));
    std::printf(" %.2f | %.9g", worst.ulps, static_cast<double>(worst.x));
    if (function.binary) std::printf(", %.9g", static_cast<double>(worst.y));
    std::printf(" |");
  };

  std::printf("%s, %zu arguments per function\n\n", measure::simd::Arch::name(), count);
  std::puts("| function | float | at | double | at |\n|---|---|---|---|---|");
  const auto floats = measure::functions<float>();
  const auto doubles = measure::functions<double>();
  for (std::size_t i = 0; i < floats.size(); ++i) {
    std::printf("| `%s` |", floats[i].name.data());
    print(floats[i]);
    print(doubles[i]);
    std::puts("");
  }
}
