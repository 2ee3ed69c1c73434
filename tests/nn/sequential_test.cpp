#include <weft/draw/to_graph_def.hpp>

#include "support/models.hpp"

using namespace support;
using weft::Activation;
using weft::Dense;
using weft::Mode;

TEST_CASE("a dense layer reflects as Gluon's does, before and after its first run") {
  weft::Sequential model(Dense{128, Activation::relu});
  const std::string p = "hybridsequential0_dense0";
  for (int run = 0; run < 2; ++run) {
    const auto nodes = weft::to_node_defs(weft::reflect(model));
    REQUIRE(nodes.size() == 5);
    const auto check_node = [&](std::size_t i, const std::string& name, const char* op, const char* param) {
      CHECK(nodes[i].name == name);
      CHECK(nodes[i].op == op);
      CHECK(nodes[i].attr.size() == 1);
      CHECK(nodes[i].attr.at("param").s == param);
    };
    CHECK((nodes[0].name == "data" && nodes[0].op == "null" && nodes[0].attr.empty()));
    check_node(1, p + "_fwd/" + p + "_weight", "null",
               "{ __dtype__ : 0 , __lr_mult__ : 1.0 , __shape__ : (128, 0) , __wd_mult__ : 1.0 }");
    check_node(
        2, p + "_fwd/" + p + "_bias", "null",
        "{ __dtype__ : 0 , __init__ : zeros , __lr_mult__ : 1.0 , __shape__ : (128,) , __wd_mult__ : 1.0 }");
    check_node(3, p + "_fwd/" + p + "_fwd", "FullyConnected",
               "{ flatten : True , no_bias : False , num_hidden : 128 }");
    check_node(4, p + "_relu_fwd/" + p + "_relu_fwd", "Activation", "{ act_type : relu }");
    CHECK(nodes[3].input == std::vector{nodes[0].name, nodes[1].name, nodes[2].name});
    CHECK(nodes[4].input == std::vector{nodes[3].name});
    model(random_array<float>({2, 5}, 1));
  }
}

TEST_CASE("a model infers its sizes, names its parameters and follows its seed") {
  const auto make = [](std::uint64_t seed) {
    weft::Sequential model(Dense{3}, [](weft::Value x) { return x * 2; });
    model
        .add("block", [](weft::Value x,
                         weft::LayerContext& context) { return x + context.apply("inner", Dense{3}, x); })
        .seed(seed);
    return model;
  };
  const auto x = random_array<float>({4, 5}, 1);
  auto model = make(1);
  const weft::Tensor y = model(x);
  const auto of = [&](const char* name) { return model.parameter(name).as<float>(); };
  const auto hidden = weft::fully_connected(x, of("0.weight"), of("0.bias")) * 2;
  check_values(y, {4, 3},
               values(hidden + fully_connected(hidden, of("block.inner.weight"), of("block.inner.bias"))),
               1e-6);
  CHECK(make(1)(x) == y);
  CHECK(make(2)(x) != y);
  CHECK_THROWS_WITH(
      model(random_array<float>({4, 6}, 1)),
      ContainsSubstring(R"("0.weight" is float32 (3, 5), but this input needs float32 (3, 6))"));
  CHECK_THROWS_WITH(model.add("block", Dense{1}), ContainsSubstring("taken"));
}

TEST_CASE("a prediction is the caller's own") {
  weft::Sequential model(Dense{.units = 1, .init = weft::init::ones()});
  const xt::xtensor<float, 2> a{{1, 2}}, b{{5, 7}};
  CHECK((model(a).as<float>() - model(b).as<float>())(0, 0) == -9);
  const weft::Tensor& first = model(a);
  model(b);
  check_values(first, {1, 1}, {3});
}

TEST_CASE("a prediction into the caller's array allocates nothing after the first") {
  weft::Sequential model(Dense{.units = 1, .init = weft::init::ones()});
  const xt::xtensor<float, 2> a{{1, 2}, {3, 4}}, b{{5, 7}, {0, 1}};
  xt::xtensor<float, 2> matrix;
  weft::Tensor tensor;
  std::vector<float> spaced(4, -1);
  model.predict_into(matrix, a);
  model.predict_into(tensor, a);
  const std::size_t before = allocation_count();
  model.predict_into(matrix, b);
  model.predict_into(tensor, b);
  model.predict_into(weft::view(spaced.data(), {2, 1}, {2, 1}), a);
  CHECK(allocation_count() == before);
  check_values(matrix, {2, 1}, {12, 1});
  check_values(tensor, {2, 1}, {12, 1});
  CHECK_THROWS_WITH(model.predict_into(spaced, a),
                    ContainsSubstring("predict_into: a result of shape (2, 1)"));
  CHECK(spaced == std::vector<float>{3, -1, 7, -1});
  CHECK_THROWS_AS(model.predict_into(std::vector<double>(2), a), weft::TypeError);
}

TEST_CASE("a summary lists shapes and counts") {
  const weft::Sequential model(weft::Conv2D{.filters = 4, .kernel = {3, 3}}, weft::BatchNorm{},
                               weft::MaxPool2D{}, weft::Flatten{}, Dense{10});
  CHECK(model.summary({weft::dynamic, 1, 8, 8}) ==
        "layer       kind        output                 parameters\n"
        "0           conv        (-1, 4, 6, 6)                  40\n"
        "1           batchnorm   (-1, 4, 6, 6)                   8\n"
        "2           pool        (-1, 4, 3, 3)                   0\n"
        "3           flatten     (-1, 36)                        0\n"
        "4           dense       (-1, 10)                      370\n"
        "total                                                 418\n");
}

TEST_CASE("dropout and batch norm depend on the mode") {
  const std::vector<float> ones(64, 1);
  weft::Sequential dropping(weft::Dropout{0.5});
  CHECK(values(dropping(ones)) == Numbers(64, 1));
  const weft::Tensor first = dropping(ones, Mode::training);
  CHECK(first != dropping(ones, Mode::training));

  weft::Sequential normalising(weft::BatchNorm{.momentum = 0.5, .epsilon = 0});
  const xt::xtensor<float, 2> x{{1}, {5}};
  check_values(normalising(x), {2, 1}, {1, 5}, 1e-6);
  check_values(normalising(x, Mode::training), {2, 1}, {-1, 1}, 1e-6);
  check_values(normalising.parameter("0.running_mean"), {1}, {1.5});
  check_values(normalising.parameter("0.running_var"), {1}, {4.5});
}

TEST_CASE("an embedding takes integers") {
  weft::Sequential model(weft::Embedding{5, 2});
  const Numbers rows = values(model(std::vector{4, 0}));
  const Numbers table = values(model.parameter("0.weight"));
  CHECK(rows == Numbers{table[8], table[9], table[0], table[1]});
}

TEST_CASE("pooling layers take the greatest and the mean of each window") {
  const xt::xtensor<float, 4> image{{{{1, 2, 3, 4}, {5, 6, 7, 8}}}};
  const auto pooled = [&](auto layer) { return weft::Tensor(weft::Sequential(layer)(image)); };
  check_values(pooled(weft::MaxPool2D{}).as<float>(), {1, 1, 1, 2}, {6, 8});
  check_values(pooled(weft::AveragePool2D{}).as<float>(), {1, 1, 1, 2}, {3.5, 5.5});
  check_values(pooled(weft::GlobalAveragePool2D{}).as<float>(), {1, 1, 1, 1}, {4.5});
}

TEST_CASE("He's weights have a variance of two over the number of inputs") {
  weft::Sequential model(Dense{.units = 200, .init = weft::init::he_normal()});
  model(xt::xtensor<float, 2>(xt::zeros<float>({1, 50})));
  CHECK(std::abs(xt::mean(xt::square(model.parameter("0.weight").as<float>()))() - 2.0 / 50) < 0.002);
}

TEST_CASE("a value tells as much of its shape as is known") {
  weft::Graph graph;
  weft::Sequential model(Dense{5});
  CHECK(model(graph.variable("x", weft::DType::float32, {weft::dynamic, 3})).shape() ==
        weft::Shape{weft::dynamic, 5});
  CHECK(!graph.variable("any").shape());
}
