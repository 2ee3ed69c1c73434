#include <functional>
#include <sstream>

#include <catch2/generators/catch_generators.hpp>

#include "support/sessions.hpp"

using namespace support;
using weft::Index;
using weft::Shape;
using weft::Tensor;
using weft::Value;

namespace {

struct Heads {
  Index queries, keys, depth, value_depth;
  weft::Graph graph{};
  int made = 0;
  // As exports have them: the heads are a transposed view, and the keys are shared by the batch.
  Value q = transpose(parameter({2, queries, 3, depth}), {0, 2, 1, 3});
  Value k = parameter({3, keys, depth});
  Value v = parameter({2, 1, keys, value_depth});
  Value bias = parameter({2, 1, 1, keys});
  Value allowed = parameter({queries, keys}) > -1;

  Value parameter(const Shape& shape) {
    ++made;
    return graph.parameter("p" + std::to_string(made),
                           shared_tensor(random_array<float>(shape, static_cast<std::uint64_t>(made))));
  }

  Value scores() const { return matmul(q, transpose(k, {0, 2, 1})); }

  /// Checks the fetches against a run of one op at a time, and returns whether they were fused.
  bool fuses(const std::vector<weft::NodeRef>& fetches) const {
    auto session = make_session(graph);
    auto plain = make_session(graph, no_passes);
    const auto &results = session.run({}, fetches), &expected = plain.run({}, fetches);
    for (std::size_t i = 0; i < results.size(); ++i) {
      CHECK(results[i].shape() == expected[i].shape());
      check_close(numbers(results[i]), numbers(expected[i]), 2e-5);
    }
    std::ostringstream text;
    text << explain(session);
    return text.str().find("attention(") != std::string::npos;
  }
};

}  // namespace

TEST_CASE("attention is found as exporters spell it") {
  const auto sizes = GENERATE(std::array<Index, 4>{1, 37, 16, 40}, std::array<Index, 4>{4, 4, 32, 32},
                              std::array<Index, 4>{53, 67, 9, 5}, std::array<Index, 4>{3, 2, 8, 8});
  CAPTURE(sizes);
  const Heads h{sizes[0], sizes[1], sizes[2], sizes[3]};
  CHECK(h.fuses({matmul(softmax(h.scores()), h.v)}));
  CHECK(h.fuses({transpose(matmul(softmax(h.scores() / 4 + h.bias), h.v), {0, 2, 1, 3})}));
  CHECK(h.fuses({matmul(softmax(h.bias + where(h.allowed, 0.3 * h.scores(), -1e30)), h.v)}));
  CHECK(h.fuses({matmul(softmax(where(h.allowed, -inf, matmul(h.q, h.k, {.transpose_b = true}))), h.v)}));
  const Value weights =
      softmax(matmul(h.q * 0.5, transpose(h.k, {0, 2, 1}) * 0.5) + where(h.allowed, -inf, h.bias));
  CHECK(h.fuses({matmul(where(isnan(weights), 0, weights), h.v)}));
}

TEST_CASE("what only resembles attention is left alone") {
  const Heads h{6, 6, 16, 8};
  const Value weights = softmax(h.scores());
  CHECK_FALSE(h.fuses({matmul(weights, h.v), weights}));
  CHECK_FALSE(h.fuses({matmul(softmax(h.scores(), weft::axis<2>), h.v)}));
  CHECK_FALSE(h.fuses({matmul(softmax(h.scores() * h.bias), h.v)}));
  CHECK_FALSE(h.fuses({matmul(where(isnan(weights), 1, weights), h.v)}));
  CHECK_FALSE(h.fuses({matmul(weights, h.v, {.transpose_a = true})}));
}
