// Times Black-Scholes prices with and without their five derivatives: black_scholes FOLDER.
// It leaves the inputs and results in FOLDER, where black_scholes.py compares them with PyTorch's and JAX's.

#include <filesystem>
#include <iostream>
#include <numbers>
#include <tuple>

#include <weft/eval.hpp>
#include <weft/io/npy.hpp>

#include "harness.hpp"

namespace {

constexpr auto call_price = weft::fuse([](auto spot, auto strike, auto time, auto rate, auto volatility) {
  const auto normal_cdf = [](auto x) { return 0.5 + 0.5 * weft::erf(x * (std::numbers::sqrt2 / 2)); };
  const auto spread = volatility * weft::sqrt(time);
  const auto d1 = (weft::log(spot / strike) + (rate + 0.5 * volatility * volatility) * time) / spread;
  return spot * normal_cdf(d1) - strike * weft::exp(-rate * time) * normal_cdf(d1 - spread);
});

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: black_scholes FOLDER\n";
    return 2;
  }
  constexpr bench::Index options = 32'768;
  const bench::Buffer inputs(5 * options, 1, 0, 1);
  const bench::Buffer results(6 * options, 2);
  const auto row = [](const bench::Buffer<>& buffer, bench::Index i) {
    return buffer.first((i + 1) * options).last(options);
  };
  const auto between = [&](bench::Index i, double low, double high) {
    for (bench::Real& x : row(inputs, i)) x = static_cast<bench::Real>(low + (high - low) * x);
    return row(inputs, i);
  };
  const auto price =
      call_price(weft::input<"spot">(between(0, 50, 150)), weft::input<"strike">(between(1, 50, 150)),
                 weft::input<"time">(between(2, 0.1, 2)), weft::input<"rate">(between(3, 0.01, 0.08)),
                 weft::input<"volatility">(between(4, 0.1, 0.6)));
  const std::tuple outputs(row(results, 0), row(results, 1), row(results, 2), row(results, 3),
                           row(results, 4), row(results, 5));
  const auto value = [&] { weft::assign(row(results, 0), price); };
  const auto both = [&] {
    weft::assign(outputs, weft::value_and_grad<"spot", "strike", "time", "rate", "volatility">(price));
  };
  bench::compare({"gradient cost", "Black-Scholes 32768", {row(results, 0)}},
                 {{"weft", both}, {"value alone", value}});

  const std::filesystem::path folder = argv[1];
  weft::write_npy(folder / "inputs.npy", weft::view(inputs.data(), {5, options}));
  weft::write_npy(folder / "results.npy", weft::view(results.data(), {6, options}));
}
