#include <cstdint>
#include <cstring>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include <weft/eval.hpp>

TEST_CASE("functions keep their accuracy under -ffast-math") {
  const std::vector<float> xs{45, 0.60455F, -100, 90};
  const auto x = weft::input<"x">(xs);
  const auto [tanhs, logs, sigmoids, sines] = weft::eval(tanh(x), log(x), sigmoid(x), sin(x));
  CHECK(tanhs(0) == 1);
  CHECK(std::abs(logs(1) - -0.50327090F) < 2e-7F);
  CHECK((sigmoids(2) >= 0 && sigmoids(2) < 1e-37F));
  CHECK(std::abs(sines(3) - 0.89399666F) < 2e-7F);
}

TEST_CASE("ops that use infinity or NaN inside still work under -ffast-math") {
  const xt::xtensor<float, 2> xs{{-3, -1, -2}, {500, 0, 500}};
  const auto [greatest, least, shares] =
      weft::eval(weft::max(xs, weft::axis<1>), weft::min(xs, weft::axis<0>), weft::softmax(xs));
  CHECK(greatest == xt::xtensor<float, 1>{-1, 500});
  CHECK(least == xt::xtensor<float, 1>{-3, -1, -2});
  CHECK(std::abs(shares(0, 1) - 0.66524096F) < 2e-7F);
  CHECK(std::abs(shares(1, 2) - 0.5F) < 2e-7F);
}

TEST_CASE("the tests for finite numbers still see infinity and NaN under -ffast-math") {
  const std::vector<std::uint64_t> bits{0x7FF0ULL << 48, 0xFFF8ULL << 48, 0x7FE0ULL << 48};
  std::vector<double> values(bits.size());
  std::memcpy(values.data(), bits.data(), bits.size() * sizeof(double));
  CHECK_FALSE(weft::detail::is_finite(values[0]));
  CHECK_FALSE(weft::detail::is_finite(values[1]));
  CHECK(weft::detail::is_finite(values[2]));
  const auto [infinite, finite] = weft::eval(weft::isinf(values), weft::isfinite(values));
  CHECK(infinite == xt::xtensor<bool, 1>{true, false, false});
  CHECK(finite == xt::xtensor<bool, 1>{false, false, true});
}
