#include "support/arrays.hpp"

using namespace support;
using weft::axis;
using weft::input;
using weft::keepdims;
using Floats = std::vector<float>;

TEST_CASE("reductions take any set of axes") {
  const xt::xtensor<float, 3> cube{{{1, 2, 3}, {4, 5, 6}}, {{-1, 8, 0}, {2, 9, -3}}};
  const auto x = input<"x">(cube);
  check_values(sum(x), {}, {36});
  check_values(sum(x, keepdims), {1, 1, 1}, {36});
  check_values(sum(x, axis<0, -1>), {2}, {13, 23});
  check_values(mean(x, axis<1>, keepdims), {2, 1, 3}, {2.5, 3.5, 4.5, 0.5, 8.5, -1.5});
  check_values(prod(x, weft::axes(2)), {2, 2}, {6, 120, 0, -54});
  check_values(weft::max(x, weft::axes({0, 1})), {3}, {4, 9, 6});
  check_values(weft::min(x, axis<0>), {2, 3}, {-1, 2, 0, 2, 5, -3});
  check_values(argmax(x), {}, {10});
  check_values(argmax(x, axis<0, 2>, keepdims), {1, 2, 1}, {4, 4});
  check_values(argmin(x, axis<1>), {2, 3}, {0, 0, 0, 0, 0, 1});
  check_values(any(x < 0, axis<2>), {2, 2}, {0, 0, 1, 1});
  check_values(all(x, axis<1, 2>), {2}, {1, 0});
  CHECK_THROWS_WITH(weft::eval(sum(x, weft::axes(3))), "Sum: axis 3 is out of range for rank 3");
  CHECK_THROWS_WITH(weft::eval(sum(x, weft::axes(2, -1))), ContainsSubstring("twice"));
}

TEST_CASE("a NaN anywhere is the maximum, and the first extreme wins a tie") {
  for (const std::size_t length : {3U, 16U, 37U, 100U}) {
    for (std::size_t at = 0; at < length; ++at) {
      Floats xs(length, 1);
      xs[at] = xs.back() = 2;
      const auto x = input<"x">(xs);
      const auto found = [&] { return weft::eval(weft::max(x), weft::min(x), argmax(x), argmin(-x)); };
      CHECK(std::get<2>(found())() == std::int64_t(at));
      CHECK(std::get<3>(found())() == std::int64_t(at));
      xs[at] = not_a_number;
      const auto [greatest, least, first, last] = found();
      CHECK((std::isnan(greatest()) && std::isnan(least()) && first() == std::int64_t(at) &&
             last() == first()));
    }
  }
  check_values(
      weft::argmax(xt::xtensor<float, 2>{{1, not_a_number, 3}, {not_a_number, not_a_number, 3}}, axis<0>),
      {3}, {1, 0, 0});
}

TEST_CASE("each of many rows gives its own first extreme, or its first NaN") {
  for (const weft::Index length : {1, 3, 17, 96, 97}) {
    xt::xarray<float> rows = xt::round(random_array<float>({37, length}, 1));
    rows(5, length / 2) = rows(5, length - 1) = not_a_number;
    Numbers expected;
    for (const float* row = rows.data(); row != rows.data() + rows.size(); row += length)
      expected.push_back(static_cast<double>(std::max_element(row, row + length) - row));
    expected[5] = static_cast<double>(
        std::find_if(&rows(5, 0), &rows(6, 0), [](float x) { return std::isnan(x); }) - &rows(5, 0));
    check_values(weft::argmax(rows, axis<1>), {37}, expected);
  }
}

TEST_CASE("max has no identity to leak") {
  check_values(weft::max(Floats{-10}), {}, {-10});
  check_values(weft::max(Floats{-inf, -inf}), {}, {-inf});
  CHECK_THROWS_WITH(weft::eval(weft::max(Floats{})), "Max: axis 0 of shape (0,) is empty");
  CHECK_THROWS_AS(weft::eval(weft::argmin(Floats{})), weft::ShapeError);
}

TEST_CASE("empty arrays reduce as in NumPy") {
  const auto x = input(xt::xtensor<float, 2>::from_shape({0, 2}));
  check_values(sum(x, axis<0>), {2}, {0, 0});
  check_values(prod(x, axis<0>), {2}, {1, 1});
  check_values(mean(x, axis<0>), {2}, {not_a_number, not_a_number});
  check_values(mean(x, axis<1>), {0}, {});
  check_values(all(x), {}, {1});
  check_values(softmax(x), {0, 2}, {});
}

TEST_CASE("composites") {
  check_values(weft::variance(Floats{1e4F, 1e4F + 1, 1e4F + 2}), {}, {2.0 / 3}, 1e-6);
  const xt::xtensor<double, 2> xs{{0, std::log(3.0)}, {1000, 1000}};
  check_values(weft::softmax(xs), {2, 2}, {0.25, 0.75, 0.5, 0.5}, 1e-15);
  check_values(weft::log_softmax(xs), {2, 2}, {std::log(0.25), std::log(0.75), std::log(0.5), std::log(0.5)},
               1e-15);
  check_values(weft::logsumexp(xs, axis<1>), {2}, {std::log(4.0), 1000 + std::log(2.0)}, 1e-15);
  check_values(weft::logsumexp(Floats{-inf, -inf}), {}, {-inf});
  check_values(weft::logsumexp(Floats{1, inf}), {}, {inf});
  check_values(weft::layer_norm(Floats{1, 3}), {2}, {-1 / std::sqrt(1.00001), 1 / std::sqrt(1.00001)}, 1e-6);
  check_values(weft::layer_norm(Floats{1, 3}, weft::axes(0), 3), {2}, {-0.5, 0.5}, 1e-6);
}

TEST_CASE("accumulate_n takes a pack or a list") {
  check_values(weft::accumulate_n(40, 2), {}, {42});
  check_values(weft::accumulate_n(std::vector{input(40), input(2)}), {}, {42});
  const auto xs = random_array({1, 2, 3, 4, 5}, 9);
  const auto x = input<"x">(xs);
  const Numbers five_times = values(xt::xarray<double>(5 * xs));
  check_values(weft::accumulate_n(x, x, x, x, x), xs.shape(), five_times, 1e-15);
  check_values(weft::accumulate_n(std::vector(5, x)), xs.shape(), five_times, 1e-15);
  check_values(weft::grad<"x">(weft::accumulate_n(std::vector(5, x))), xs.shape(), Numbers(120, 5));
  const auto [dx, dy] = weft::eval(weft::grad<"x", "y">(weft::accumulate_n(x, x, input<"y">(xs), x, x, x)));
  check_values(dx, xs.shape(), Numbers(120, 5));
  check_values(dy, xs.shape(), Numbers(120, 1));

  std::vector<xt::xarray<double>> terms;
  for (std::uint64_t seed = 0; seed < 5; ++seed) terms.push_back(random_array({1, 2, 3, 4, 5}, seed));
  const Numbers in_order = values(xt::xarray<double>(terms[0] + terms[1] + terms[2] + terms[3] + terms[4]));
  check_values(weft::accumulate_n(terms), xs.shape(), in_order);
  check_values(weft::accumulate_n(std::move(terms)), xs.shape(), in_order);
  CHECK_THROWS_AS(weft::accumulate_n(std::vector<Floats>{}), weft::ValueError);
}
