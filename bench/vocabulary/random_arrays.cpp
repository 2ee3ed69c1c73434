#include <algorithm>
#include <cmath>
#include <random>

#include <weft/eval.hpp>

#include "../harness.hpp"
#include "topics.hpp"

namespace bench {

// The contenders draw different numbers, so only the price can agree, to its sampling error.
void compare_random_arrays() {
  constexpr Index count = 32'768, paths = 1'000'000;
  const Buffer drawn(count, 1), price(1, 2);
  std::conditional_t<sizeof(Real) == 4, std::mt19937, std::mt19937_64> engine(1);
  std::normal_distribution<Real> normal;
  std::uniform_real_distribution<Real> uniform;
  int key = 0;
  compare({"random", "normal 32768", {}},
          {{"weft", [&] { weft::assign(drawn.span(), weft::random_normal<Real>(++key, {count})); }},
           {"std", [&] { std::ranges::generate(drawn.span(), [&] { return normal(engine); }); }}});
  compare({"random", "uniform 32768", {}},
          {{"weft", [&] { weft::assign(drawn.span(), weft::random_uniform<Real>(++key, {count})); }},
           {"std", [&] { std::ranges::generate(drawn.span(), [&] { return uniform(engine); }); }}});
  constexpr Real spot = 100, strike = 100, drift = 0.03F, volatility = 0.2F;
  compare({"random", "Monte Carlo call 1000000", {price.span()}, 0.02},
          {{"weft",
            [&] {
              const auto z = weft::random_normal<Real>(++key, {paths});
              weft::assign(price.data()[0], mean(maximum(spot * exp(drift + volatility * z) - strike, 0)));
            }},
           {"std", [&] {
              double total = 0;
              for (Index path = 0; path < paths; ++path)
                total += std::max<Real>(spot * std::exp(drift + volatility * normal(engine)) - strike, 0);
              price.data()[0] = static_cast<Real>(total / paths);
            }}});
}

}  // namespace bench
