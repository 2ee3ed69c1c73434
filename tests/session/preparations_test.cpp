// What a Session's preparations share, preparing ahead, and runs into the caller's arrays.

#include <array>
#include <span>
#include <thread>

#include "support/sessions.hpp"

using namespace support;
using weft::DType;
using weft::dynamic;
using weft::Index;
using weft::Tensor;
using weft::Value;

namespace {

/// `y = tanh(x w) w + x`, for any number of rows.
struct Network {
  static constexpr Index width = 96;

  weft::Graph graph;
  Value x = graph.variable("x", DType::float32, {dynamic, width});
  Value w = graph.constant(Tensor(random_array<float>({width, width}, 1, -0.1, 0.1)));
  Value y = identity(matmul(tanh(matmul(x, w)), w) + x, "y");

  static Tensor batch(Index rows) { return Tensor(random_array<float>({rows, width}, 2)); }
  Numbers expected(const Tensor& input) const {
    auto plain = make_session(graph, no_passes);
    return numbers(plain.run({{x, input}}, {y})[0]);
  }
};

template <class Work>
std::size_t allocations_of(const Work& work) {
  const std::size_t before = allocation_count();
  work();
  return allocation_count() - before;
}

}  // namespace

TEST_CASE("preparations share the memory of their results") {
  weft::Graph graph;
  const Value x = graph.variable("x", DType::float32, {dynamic, 1});
  const Value y = x + graph.constant(Tensor(DType::float32, {1024}));
  auto session = make_session(graph);
  const std::size_t before = allocated_bytes();
  for (Index rows = 1024; rows > 1016; --rows) {
    const Tensor input(random_array<float>({rows, 1}, 1));
    const Tensor& result = session.run({{x, input}}, {y})[0];
    CHECK(result.data<float>()[rows * 1024 - 1] == input.data<float>()[rows - 1]);
  }
  CHECK(allocated_bytes() - before < 2 * (std::size_t{4} << 20));
}

TEST_CASE("a result may be fed to a run whose results need more memory") {
  weft::Graph graph;
  const Value x = graph.variable("x", DType::float32, {dynamic});
  const Value y = concat(weft::axis<0>, x + 1, x);
  auto session = make_session(graph);
  const Tensor first(DType::float32, {100});
  const Tensor* last = &first;
  for (int turn = 0; turn < 10; ++turn) last = session.run({{x, *last}}, {y}).data();
  REQUIRE(last->size() == 100 * 1024);
  for (unsigned part = 0; part < 1024; ++part)
    CHECK(last->data<float>()[part * 100 + 99] == static_cast<float>(10 - std::popcount(part)));
}

TEST_CASE("a Session keeps as many preparations as its options say") {
  const Network net;
  std::vector<Tensor> batches;
  for (Index rows = 1; rows <= 12; ++rows) batches.push_back(Network::batch(rows));
  const auto third_round = [&](const weft::SessionOptions& options) {
    auto session = make_session(net.graph, options);
    const auto round = [&] {
      for (const Tensor& batch : batches) session.run({{net.x, batch}}, {net.y});
    };
    round();
    round();
    return allocations_of(round);
  };
  CHECK(third_round({}) == 0);
  CHECK(third_round({.kept_preparations = 12}) == 0);
  CHECK(third_round({.kept_preparations = 11}) > 0);
  CHECK_THROWS_WITH(make_session(net.graph, {.kept_preparations = 0}),
                    ContainsSubstring("kept_preparations"));

  auto session = make_session(net.graph, {.kept_preparations = 1});
  const Tensor& result = session.run({{net.x, batches[0]}}, {net.y})[0];
  for (const Tensor& batch : batches) explain(session, {{net.x, batch}}, {net.y});
  check_close(numbers(result), net.expected(batches[0]), 1e-5);
}

TEST_CASE("runs that were prepared ahead allocate nothing, in any order and on any thread") {
  const Network net;
  std::vector<Tensor> batches, outputs;
  for (const Index rows : {3, 1, 40, 17, 50}) batches.push_back(Network::batch(rows));
  outputs = batches;
  auto session = make_session(net.graph, {.kept_preparations = 1});
  for (const Tensor& batch : batches) session.prepare({{"x", batch}}, {"y"});
  for (const Index rows : {5, 6, 7}) session.run({{"x", Network::batch(rows)}}, {"y"});
  weft::release_scratch();
  std::size_t allocations = 1;
  std::thread([&] {
    allocations = allocations_of([&] {
      for (const std::size_t i : {4U, 0U, 2U, 1U, 3U, 4U, 1U}) {
        const Tensor& result = session.run({{"x", batches[i]}}, {"y"})[0];
        session.run({{"x", result}}, {"y"});
        session.run_into({{"x", batches[i]}}, {{"y", outputs[i]}});
      }
    });
  }).join();
  CHECK(allocations == 0);
  for (std::size_t i = 0; i < batches.size(); ++i)
    check_close(numbers(outputs[i]), net.expected(batches[i]), 1e-5);
}

TEST_CASE("preparing ahead stores no updates") {
  weft::Graph graph;
  const auto count = shared_tensor(std::vector<float>{1, 2});
  const Value p = graph.parameter("p", count);
  const Value next = p * 2;
  auto session = make_session(graph);
  session.prepare({}, {p}, {{p, next}});
  CHECK(numbers(*count) == Numbers{1, 2});
  CHECK(allocations_of([&] { session.run({}, {p}, {{p, next}}); }) == 0);
  CHECK(numbers(*count) == Numbers{2, 4});
}

TEST_CASE("a run writes into the caller's arrays") {
  const Network net;
  auto session = make_session(net.graph);
  const Tensor input = Network::batch(20);
  const Numbers expected = net.expected(input);
  for (int repeat = 0; repeat < 2; ++repeat) {
    std::vector<float> room(2 * expected.size() + 1);
    const auto misaligned = weft::view(room.data() + 1, {20, Network::width});
    session.run_into({{net.x, input}}, {{net.y, misaligned}});
    check_close(values(misaligned), expected, 1e-5);

    const auto strided = weft::view(room.data(), {20, Network::width}, {2, 40});
    session.run_into({{net.x, input}}, {{net.y, strided}});
    check_close(values(strided), expected, 1e-5);

    Tensor state = input;
    session.run_into({{net.x, state}}, {{net.y, state}});
    check_close(numbers(state), expected, 1e-5);

    const Tensor untouched = state;
    const Tensor other(random_array<float>({20, Network::width}, 9));
    check_close(numbers(session.run({{net.x, other}}, {net.y})[0]), net.expected(other), 1e-5);
    CHECK(state == untouched);

    Tensor wrong_shape(DType::float32, {21, Network::width}),
        wrong_type(DType::float64, {20, Network::width});
    CHECK_THROWS_WITH(session.run_into({{net.x, input}}, {{net.y, wrong_shape}}),
                      ContainsSubstring("\"y\" has shape (20, 96), but its output has (21, 96)"));
    CHECK_THROWS_AS(session.run_into({{net.x, input}}, {{net.y, wrong_type}}), weft::TypeError);
  }
}

TEST_CASE("an output may be a parameter that the run reads") {
  weft::Graph graph;
  const auto tensor = shared_tensor(std::vector<float>{1, 2, 3});
  const Value p = graph.parameter("p", tensor);
  const Value running = cumsum(flip(p)), total = sum(p * running);
  auto session = make_session(graph);
  float number = 0;
  session.run_into({}, {{running, *tensor}, {total, weft::view(&number, weft::Shape{})}});
  CHECK(numbers(*tensor) == Numbers{3, 5, 6});
  CHECK(number == 31);
}
