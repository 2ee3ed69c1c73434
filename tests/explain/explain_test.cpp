#include <array>
#include <memory>
#include <sstream>
#include <vector>

#include <weft/weft.hpp>

#include "support/arrays.hpp"
#include "support/scratch.hpp"

using namespace support;
using weft::Explanation;
using weft::Index;
using weft::Pass;

namespace {

xt::xtensor<float, 2> matrix(std::size_t rows, std::size_t columns) {
  return xt::ones<float>({rows, columns});
}

std::vector<std::string> formulas(const std::vector<Pass>& passes) {
  std::vector<std::string> all;
  for (const Pass& pass : passes) all.push_back(pass.formula);
  return all;
}

using Lines = std::vector<std::string>;

/// A dense layer of 64 units, a softmax, and a step that halves the bias.
struct Layer {
  weft::Graph graph;
  std::shared_ptr<weft::Tensor> bias = std::make_shared<weft::Tensor>(std::vector<float>(64, 1));
  weft::Value x = graph.variable("x", weft::DType::float32, {weft::dynamic, 32});
  weft::Value b = graph.parameter("bias", bias);
  weft::Value y = weft::identity(
      weft::relu(weft::matmul(x, graph.constant(weft::Tensor(matrix(32, 64)), "weight")) + b), "y");
  weft::Value halved = b * 0.5F;
  xt::xtensor<float, 2> batch = matrix(256, 32);
};

}  // namespace

TEST_CASE("a formula is one pass, with its bytes and flops") {
  const auto xs = matrix(100, 30);
  const std::vector<float> ws(30, 2);
  const auto x = weft::input<"x">(xs);
  const Explanation found = weft::explain((x - (weft::input<"w">(ws) - 3)) / -x);
  REQUIRE(formulas(found.passes) == Lines{"result = (x - (w - 3)) / -x"});
  const Pass& pass = found.passes[0];
  CHECK(pass.loops == weft::Shape{100, 30});
  CHECK(pass.bytes_read == 4 * (3000 + 30));
  CHECK(pass.bytes_written == 4 * 3000);
  CHECK(pass.flops == 3 * 3000 + 30);
  CHECK(pass.temporary_bytes + pass.block_bytes + found.temporary_bytes == 0);
  CHECK_FALSE(found.has_times);
  CHECK_THAT((std::ostringstream() << found).str(),
             ContainsSubstring("1 pass: reads 12.1 kB, writes 12 kB, 9.03 kflop\n") &&
                 ContainsSubstring("  one fused loop over 100×30\n"));
}

TEST_CASE("the loops of a softmax are one pass on many rows, and three on few") {
  const auto passes = [](const auto& xs) {
    return weft::explain(weft::softmax(weft::input<"x">(xs))).passes;
  };
  const std::vector<Pass> large = passes(matrix(512, 256));
  REQUIRE(formulas(large) ==
          Lines{"t1 = max(x, axis=-1); t2 = exp(x - t1); t3 = sum(t2, axis=-1); result = t2 / t3"});
  CHECK(large[0].bytes_read == 4 * 512 * 256);
  CHECK(large[0].bytes_written == 4 * 512 * 256);
  CHECK((large[0].block_bytes > 0 && large[0].block_bytes < 64 * 1024));
  const std::vector<Pass> small = passes(matrix(4, 50));
  REQUIRE(small.size() == 3);
  CHECK(small[1].temporary_bytes == 4 * (200 + 4));
}

TEST_CASE("views, gradients and several results are told as they are written") {
  const std::vector<float> values(1000, 1);
  const auto u = weft::input<"u">(values);
  const auto step = weft::slice(u, weft::range(1, {})) - weft::slice(u, weft::range(0, -1));
  const Explanation stencil = weft::explain(step);
  CHECK(formulas(stencil.passes) == Lines{"result = u[1:] - u[:-1]"});
  CHECK(stencil.passes[0].bytes_read == 4000);
  CHECK(formulas(weft::explain(weft::value_and_grad<"u">(weft::sum(weft::sin(u)))).passes) ==
        Lines{"d_u = cos(u); result0 = sum(sin(u))"});
}

TEST_CASE("small static shapes are straight-line code, and a loop holds its body") {
  const std::array<float, 3> point{1, 2, 3};
  const auto p = weft::input<"p">(point);
  const Explanation fixed = weft::profile(weft::sum(p * p));
  REQUIRE(formulas(fixed.passes) == Lines{"result = sum(p * p)"});
  CHECK_THAT(fixed.passes[0].method, ContainsSubstring("straight-line"));
  CHECK(fixed.has_times);

  const std::vector<float> values(500, 1);
  const auto step = weft::fuse([](auto state, auto a) { return state * a + 1; });
  const Pass loop =
      weft::explain(weft::iterate(step, 7, weft::input<"s">(values), weft::input<"a">(values))).passes.back();
  CHECK(loop.loops == weft::Shape{7});
  CHECK(formulas(loop.body) == Lines{"state1' = state1 * a + 1"});
  CHECK(loop.flops == 7 * 2 * 500);
}

TEST_CASE_METHOD(Layer, "a Session explains a run before it starts, and after") {
  weft::Session session(graph);
  CHECK_THROWS_WITH(weft::explain(session), ContainsSubstring("has not run"));
  const Explanation planned = weft::explain(session, {{x, batch}}, {y});
  REQUIRE(formulas(planned.passes) == Lines{"t1 = matmul(x, weight); y = relu(t1 + bias)"});
  CHECK(planned.passes[0].flops == 2 * 256 * 32 * 64 + 2 * 256 * 64);
  CHECK(planned.passes[0].bytes_read == 4 * (256 * 32 + 32 * 64 + 64));
  CHECK(planned.passes[0].nodes == Lines{"matmul0", "add0", "relu0"});
  CHECK(session.run({{x, batch}}, {y})[0].data<float>()[256 * 64 - 1] == 33);
  CHECK(formulas(weft::explain(session).passes) == formulas(planned.passes));

  weft::Session unfused(graph, {.fuse = false});
  CHECK(weft::profile(unfused, {{x, batch}}, {y}).passes.size() == 3);
}

TEST_CASE_METHOD(Layer, "a profile stores its updates once, and an explanation never") {
  weft::Session session(graph);
  CHECK(formulas(weft::explain(session, {}, {}, {{b, halved}}).passes) == Lines{"bias' = bias * 0.5"});
  CHECK(bias->data<float>()[0] == 1);
  weft::profile(session, {}, {}, {{b, halved}});
  CHECK(bias->data<float>()[0] == 0.5);
}

TEST_CASE_METHOD(Layer, "a profile's passes follow each other, in its trace too") {
  weft::Session session(graph);
  const Explanation times = weft::profile(session, {{x, batch}}, {y, halved});
  const Scratch folder;
  weft::write_trace(folder / "trace.json", times);
  const auto events = nlohmann::json::parse(contents(folder / "trace.json")).at("traceEvents");
  REQUIRE(times.passes.size() == 2);
  REQUIRE(events.size() == 4);
  CHECK(times.passes[0].start == 0);
  CHECK(times.passes[1].start == times.passes[0].duration);
  for (std::size_t i = 0; i < 2; ++i) {
    CHECK(events[2 + i]["args"]["formula"] == times.passes[i].formula);
    CHECK(std::abs(events[2 + i]["dur"].get<double>() - 1e6 * times.passes[i].duration) < 0.002);
  }
  CHECK_THROWS_WITH(weft::write_trace(folder / "none.json", weft::explain(session)),
                    ContainsSubstring("no times"));
}

TEST_CASE_METHOD(Layer, "explaining other runs leaves the last one and its results alone") {
  weft::Session session(graph);
  const std::vector<weft::Tensor>& results = session.run({}, {halved});
  for (std::size_t rows = 1; rows < 20; ++rows) weft::explain(session, {{x, matrix(rows, 32)}}, {y});
  CHECK(results[0].data<float>()[0] == 0.5);
  CHECK(formulas(weft::explain(session).passes) == Lines{"mul0 = bias * 0.5"});
  weft::Session checking(graph, {.check_nan = true});
  CHECK_THROWS_WITH(weft::profile(checking, {}, {halved}), ContainsSubstring("check_nan"));
}

TEST_CASE_METHOD(Layer, "weights of one name are told apart, and a fold leaves the time with its product") {
  const weft::Graph::Scope scope(graph, "next");
  const weft::Value other = graph.parameter("bias", std::make_shared<weft::Tensor>(*bias));
  const weft::Value scaled =
      weft::fully_connected(x, graph.constant(weft::Tensor(matrix(64, 32))), graph.constant(*bias)) * 2;
  weft::Session session(graph);
  CHECK(formulas(weft::explain(session, {}, {b - other}).passes) == Lines{"next/sub0 = bias - bias_1"});
  CHECK(weft::explain(session, {{x, batch}}, {scaled}).passes.at(0).nodes == Lines{"next/fullyconnected0"});
}

TEST_CASE_METHOD(Layer, "an update in place counts only what it touches, and vmap shows") {
  const weft::Value table = graph.parameter("table", std::make_shared<weft::Tensor>(matrix(5000, 32)));
  const weft::Value at = graph.constant(weft::Tensor(std::vector<Index>{7, 70}), "at");
  weft::Session session(graph);
  const Pass update =
      weft::explain(session, {{x, matrix(2, 32)}}, {}, {{table, weft::scatter_add(table, at, x)}})
          .passes.back();
  CHECK(update.bytes_written == 4 * 64);
  CHECK(update.flops == 64);

  const weft::Value totals = weft::vmap(weft::fuse([](auto row) { return sum(row); }))(x);
  CHECK_THAT(weft::explain(session, {{x, batch}}, {totals}).passes.at(0).formula,
             ContainsSubstring("vmap(sum)(x"));
}

TEST_CASE("an unnamed array that is used twice is read once") {
  const auto xs = matrix(100, 30);
  const auto x = weft::input(xs);
  const Pass pass = weft::explain(x * x).passes.at(0);
  CHECK(pass.formula == "result = array1 * array1");
  CHECK(pass.bytes_read == 4 * 3000);
}
