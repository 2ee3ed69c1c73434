// Seeded programs of nested loops, maps and derivatives. Forward mode, reverse mode and finite differences
// must agree with each other, and with the same program when C++ unrolls its loops.

#include <functional>

#include <weft/session.hpp>

#include "support/sessions.hpp"

using namespace support;
using weft::axis;
using weft::Value;

namespace {

constexpr int width = 3;

/// A function of two vectors that gives a third.
struct Program {
  std::uint64_t seed;
  int depth;
  bool is_unrolled;

  Value operator()(Value a, Value b) const;
};

// Steps may capture nothing, so they find their program here.
std::vector<Program> open_programs;
Value inner(Value a, Value b) { return Program(open_programs.back())(a, b); }

constexpr auto step = [](Value state, Value parameter) { return inner(state, parameter); };
constexpr auto swapping_step = [](std::tuple<Value, Value> state) {
  return std::tuple{std::get<1>(state), inner(std::get<0>(state), std::get<1>(state))};
};
constexpr auto scanning_step = [](Value state, Value item, Value parameter) {
  return std::tuple{inner(state, item), state * parameter};
};
constexpr auto counting_step = [](std::tuple<Value, Value> state, Value parameter) {
  return std::tuple{std::get<0>(state) + 1, inner(std::get<1>(state), parameter)};
};
constexpr auto is_early = [](std::tuple<Value, Value> state, Value /*parameter*/) {
  return std::get<0>(state) < 2;
};

Value rows_of(Value a, Value b) { return weft::stack(axis<0>, a, b, a * b); }

Value iterated(const Program& body, int count, bool saves_memory, Value a, Value b) {
  if (!body.is_unrolled)
    return saves_memory ? weft::iterate<weft::Tape::square_root>(step, count, a, b)
                        : weft::iterate(step, count, a, b);
  for (int turn = 0; turn < count; ++turn) a = body(a, b);
  return a;
}

Value swapped(const Program& body, Value a, Value b) {
  if (!body.is_unrolled) return std::get<0>(weft::iterate(swapping_step, 3, std::tuple{a, b}));
  for (int turn = 0; turn < 3; ++turn) a = std::exchange(b, body(a, b));
  return a;
}

Value scanned(const Program& body, bool saves_memory, Value a, Value b) {
  const Value rows = weft::concat(axis<0>, rows_of(a, b), weft::stack(axis<0>, -a, -b));
  if (!body.is_unrolled) {
    const auto [last, outputs] = saves_memory ? weft::scan<weft::Tape::square_root>(scanning_step, a, rows, b)
                                              : weft::scan(scanning_step, a, rows, b);
    return last + mean(outputs, axis<0>);
  }
  Value total = a * 0;
  for (int row = 0; row < 5; ++row) total = total + std::exchange(a, body(a, slice(rows, row))) * b;
  return a + total / 5;
}

/// It takes one step or two, as the data decides.
Value stopped_early(const Program& body, Value a, Value b) {
  const Value start = weft::cast<double>(sum(a) > 0);
  if (!body.is_unrolled)
    return std::get<1>(weft::while_loop(is_early, counting_step, 5, std::tuple{start, a}, b));
  const Value once = body(a, b);
  return where(start > 0, once, body(once, b));
}

Value mapped(const Program& body, bool shares, Value a, Value b) {
  const Value rows = rows_of(a, b);
  const Value others = shares ? weft::stack(axis<0>, b, b, b) : rows_of(b, -a);
  if (!body.is_unrolled)
    return mean(shares ? weft::vmap<weft::shared<1>>(step)(rows, b) : weft::vmap(step)(rows, others),
                axis<0>);
  Value total = a * 0;
  for (int row = 0; row < 3; ++row) total = total + body(slice(rows, row), slice(others, row));
  return total / 3;
}

/// The Jacobian times a vector, or else the gradient.
Value derived(const Program& body, int how, Value a, Value b) {
  if (how == 0) return weft::grad<1>(step)(a, b);
  return body.is_unrolled ? weft::jvp(step)(a, b, b) : matmul(weft::jacobian(step)(a, b), b);
}

Value nested(const Program& body, weft::Random& random, Value a, Value b) {
  const weft::detail::Restored<std::vector<Program>> outer(open_programs);
  open_programs.push_back(body);
  const bool variant = random.below(2) == 0;
  switch (random.below(6)) {
    case 0: return iterated(body, static_cast<int>(random.below(4)), variant, a, b);
    case 1: return swapped(body, a, b);
    case 2: return scanned(body, variant, a, b);
    case 3: return stopped_early(body, a, b);
    case 4: return mapped(body, variant, a, b);
    default: return derived(body, variant ? 0 : 1, a, b);
  }
}

Value Program::operator()(Value a, Value b) const {
  weft::Random random(seed);
  std::vector<Value> made{a, b};
  const std::int64_t nested_at = depth > 0 ? random.below(3) : -1;
  for (std::int64_t next = 0; next < 3; ++next) {
    const Value x = made.back();
    const Value y = made.begin()[random.below(std::ssize(made) - 1)];
    switch (next == nested_at ? -1 : random.below(7)) {
      case -1: made.push_back(nested({random(), depth - 1, is_unrolled}, random, x, y)); break;
      case 0: made.push_back(sin(x) + y / 2); break;
      case 1: made.push_back(x / (y * y + 1)); break;
      case 2: made.push_back(softmax(x) - y / 2); break;
      case 3: made.push_back(tanh(matmul(rows_of(x, y), y))); break;
      case 4:
        made.push_back(weft::concat(axis<0>, slice(x, weft::range(1, {})), slice(y, weft::range(0, 1))));
        break;
      case 5: made.push_back(cos(cumsum(x * y, axis<0>))); break;
      default: made.push_back(x * mean(y) + weft::roll(y, 1, axis<0>) / 2); break;
    }
  }
  return made.back() * 0.7 + a * 0.3;
}

/// Of one program at one point.
struct Outcome {
  Numbers value;
  Numbers forward;  // the derivative along a direction, weighed
  Numbers reverse;
  Numbers by_jacobian;
  Numbers by_differences;

  Outcome(const Program& program, const weft::SessionOptions& options) {
    weft::Graph graph;
    const Value point = graph.variable("point", weft::DType::float64, {2, width});
    const Value direction = graph.constant(weft::Tensor(random_array({2, width}, program.seed + 1)));
    const Value weights = graph.constant(weft::Tensor(random_array({width}, program.seed + 2)));
    const Value y = program(slice(point, 0), slice(point, 1));
    const Value weighed = sum(y * weights);
    const Value along = weft::jvp(graph, {weighed}, {point}, {direction})[0];
    const Value back = sum(weft::gradients(graph, {weighed}, {point})[0] * direction);
    const Value whole = sum(sum(weft::jacobian(graph, y, point) * direction, axis<1, 2>) * weights);

    const xt::xarray<double> at = random_array({2, width}, program.seed, -1, 1);
    weft::Session session = make_session(graph, options);
    const auto results = session.run({{point, at}}, {y, along, back, whole});
    value = numbers(results[0]);
    forward = numbers(results[1]);
    reverse = numbers(results[2]);
    by_jacobian = numbers(results[3]);
    const auto moved_by = [&](double distance) {
      const xt::xarray<double> moved = at + distance * random_array({2, width}, program.seed + 1);
      return numbers(session.run({{point, moved}}, {weighed})[0])[0];
    };
    by_differences = {(moved_by(1e-6) - moved_by(-1e-6)) / 2e-6};
  }
};

}  // namespace

TEST_CASE(
    "random programs of loops, maps and derivatives agree in every mode, and with their unrolled forms") {
  for (std::uint64_t seed = 0; seed < 90; ++seed) {
    CAPTURE(seed);
    const int depth = 1 + static_cast<int>(seed % 3);
    const Outcome rolled({seed, depth, false}, seed % 5 == 0 ? no_passes : weft::SessionOptions{});
    const Outcome unrolled({seed, depth, true}, {});
    check_close(rolled.value, unrolled.value, 1e-10);
    check_close(rolled.reverse, unrolled.reverse, 1e-9);
    check_close(rolled.forward, rolled.reverse, 1e-9);
    check_close(rolled.by_jacobian, rolled.reverse, 1e-9);
    check_close(rolled.by_differences, rolled.reverse, 1e-5);
  }
}
