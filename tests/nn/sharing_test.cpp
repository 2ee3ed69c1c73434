#include "support/models.hpp"

using namespace support;
using weft::LayerContext;
using weft::Value;

TEST_CASE("a layer that is applied twice under one name has one weight, with the gradient of both uses") {
  const weft::Dense cell{.units = 1, .use_bias = false, .init = weft::init::ones()};
  const auto twice = [&](Value x, LayerContext& context) {
    return context.apply("cell", cell, context.apply("cell", cell, x));
  };
  weft::Sequential model(twice);
  weft::Sgd optimizer({.learning_rate = 0.125});
  weft::Trainer trainer(model, optimizer, [](Value output, Value /*labels*/) { return output; });
  const xt::xtensor<float, 2> x{{3}};
  trainer.step(x, x);  // the loss is 3 w w
  REQUIRE(model.parameters().size() == 1);
  check_values(model.parameter("0.cell.weight"), {1, 1}, {1 - 0.125 * 6});

  weft::Sequential loaded(twice);
  load_bytes(saved_bytes(trainer), loaded);
  check_values(loaded(x), {1, 1}, {3 * 0.25 * 0.25});
}

TEST_CASE("a batch norm that is applied twice takes both batches into its averages") {
  weft::Sequential model([](Value x, LayerContext& context) {
    const weft::BatchNorm norm{.momentum = 0.5};
    const Value first = context.apply("norm", norm, x);
    return first + context.apply("norm", norm, 2 * x);
  });
  model(xt::xtensor<float, 2>{{1}, {5}}, weft::Mode::training);
  check_values(model.parameter("0.norm.running_mean"), {1}, {(1.5 + 6) / 2});
  check_values(model.parameter("0.norm.num_batches_tracked"), {}, {2});
}

TEST_CASE("a model inside another trains as its layers would by themselves") {
  weft::Sequential nested;
  nested.add("body", xor_model());
  weft::Sequential flat;
  flat.add("body.0", weft::Dense{8, weft::Activation::sigmoid});
  flat.add("body.1", weft::Dense{1, weft::Activation::sigmoid});
  weft::Random random(1);
  const Samples batch = xor_samples(8, random);
  for (weft::Sequential* model : {&nested, &flat}) {
    weft::Sgd optimizer({.learning_rate = 1});
    weft::Trainer(*model, optimizer, weft::loss::binary_cross_entropy).step(batch.inputs, batch.labels);
  }
  CHECK(nested.parameters().size() == 4);
  CHECK(saved_bytes(nested) == saved_bytes(flat));

  weft::Sequential outer(std::move(flat), weft::Flatten{});
  CHECK_THROWS_WITH(outer(batch.inputs), ContainsSubstring("has parameters of its own"));
}
