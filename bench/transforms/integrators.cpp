// 1,000 Runge-Kutta steps, and the gradient of the end's squared length by four rates.

#include <Eigen/Core>
#include <unsupported/Eigen/AutoDiff>

#include <weft/eval.hpp>

#include "../../examples/predator_prey.hpp"
#include "topics.hpp"

namespace bench {
namespace {

constexpr int steps = 1000;

constexpr auto step = [](auto state, auto... rates) { return predator_prey_step(state, rates...); };
constexpr auto loss = weft::fuse([](auto... rates) {
  const auto [x, y] = weft::iterate(step, steps, std::tuple{10, 5}, rates...);
  return x * x + y * y;
});
constexpr auto loss_of_vector =
    weft::fuse([](auto rates) { return std::apply(loss, weft::unstack<4>(rates, weft::axis<0>)); });
constexpr auto loss_and_slopes = weft::value_and_grad<0, 1, 2, 3>(loss);

[[gnu::flatten]] std::array<double, 5> with_eigen(double a, double b, double c, double d) {
  using Dual = Eigen::AutoDiffScalar<Eigen::Vector4d>;
  const Dual births(a, 4, 0), predation(b, 4, 1), deaths(c, 4, 2), growth(d, 4, 3);
  std::tuple state{Dual(10, Eigen::Vector4d::Zero()), Dual(5, Eigen::Vector4d::Zero())};
  for (int turn = 0; turn < steps; ++turn)
    state = predator_prey_step(state, births, predation, deaths, growth);
  const auto& [x, y] = state;
  const Dual total = x * x + y * y;
  const Eigen::Vector4d& slopes = total.derivatives();
  return {total.value(), slopes[0], slopes[1], slopes[2], slopes[3]};
}

void one_set() {
  const Buffer<double> rates(4, 1, 0.3, 0.6);
  const double* p = rates.data();
  Reported results(5);
  const auto with_weft = [&] {
    std::array<double, 5> all{};
    weft::assign(std::tie(all[0], all[1], all[2], all[3], all[4]), loss_and_slopes(p[0], p[1], p[2], p[3]));
    results.take(all);
  };
  const auto by_jacobian = [&] {
    std::array<double, 1> value{};
    std::array<double, 4> slopes{};
    weft::assign(std::tie(value[0], slopes),
                 weft::value_and_jacobian(loss_of_vector)(std::array{p[0], p[1], p[2], p[3]}));
    results.take(value);
    results.take(slopes, 1);
  };
  const Contender eigen{"eigen", [&] { results.take(with_eigen(p[0], p[1], p[2], p[3])); }};
  compare({"transforms", "ode gradient by jacobian", {results.numbers}, 1e-6},
          {{"weft", by_jacobian}, eigen});
  compare({"transforms", "ode gradient by grad", {results.numbers}, 1e-6}, {{"weft", with_weft}, eigen});
}

void many_sets() {
  constexpr Index sets = 4096;
  const Buffer<double> a(sets, 1, 1, 1.2), b(sets, 2, 0.3, 0.5), c(sets, 3, 0.3, 0.5), d(sets, 4, 0.1, 0.2);
  Reported results(5 * sets);
  std::array<std::vector<double>, 5> all;
  const auto with_weft = [&] {
    weft::assign(std::tie(all[0], all[1], all[2], all[3], all[4]),
                 weft::vmap(loss_and_slopes)(a.span(), b.span(), c.span(), d.span()));
    for (Index first = 0; const std::vector<double>& each : all)
      results.take(each, std::exchange(first, first + sets));
  };
  const auto one_by_one = [&] {
    for (Index set = 0; set < sets; ++set) {
      Real* result = results.numbers.data() + set;
      for (Index at = 0;
           const double number : with_eigen(a.data()[set], b.data()[set], c.data()[set], d.data()[set]))
        result[sets * at++] = static_cast<Real>(number);
    }
  };
  compare({"transforms", "ode gradient, 4096 sets", {results.numbers}, 1e-6},
          {{"weft", with_weft}, {"eigen", one_by_one}});
}

}  // namespace

void integrators() {
  one_set();
  many_sets();
}

}  // namespace bench
