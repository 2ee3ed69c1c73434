#include "support/models.hpp"

using namespace support;

namespace {

weft::Sequential stateful_model() {
  return weft::Sequential(weft::Dense{4}, weft::BatchNorm{}, weft::Dropout{0.25}, weft::Dense{2});
}

}  // namespace

TEST_CASE("a step that fails names itself, and changes nothing") {
  auto model = stateful_model();
  weft::Adam adam;
  weft::Trainer trainer(model, adam, weft::loss::cross_entropy);
  const xt::xarray<float> good = random_array<float>({4, 3}, 1);
  const std::vector<int> labels{0, 1, 1, 0};
  trainer.step(good, labels);
  const std::string before = saved_bytes(trainer);
  xt::xarray<float> bad = good;
  bad(3, 1) = not_a_number;
  const auto spoil_gradient = [&](float value) {
    trainer.on_gradients = [value](std::span<const weft::Parameter> all) {
      all.back().gradient->data<float>()[1] = value;
    };
  };

  SECTION("a NaN in a sample") {
    CHECK_THROWS_WITH(trainer.fit(bad, labels, {.progress_bar = nullptr}),
                      ContainsSubstring("step 2: the loss is"));
  }
  SECTION("a NaN in training mode, outside a Trainer") {
    CHECK_THROWS_WITH(model(bad, weft::Mode::training), ContainsSubstring("\"1.running_mean\" not finite"));
  }
  SECTION("a variance that overflows") {
    CHECK_THROWS_WITH(trainer.step(xt::xarray<float>(good * 1e25F), labels),
                      ContainsSubstring("\"1.running_var\" not finite"));
  }
  SECTION("a label out of range") {
    CHECK_THROWS_WITH(trainer.step(good, std::vector{0, 1, 2, 0}),
                      ContainsSubstring("label 2 is out of range"));
  }
  SECTION("a gradient that is not finite") {
    spoil_gradient(-inf);
    CHECK_THROWS_WITH(trainer.step(good, labels),
                      ContainsSubstring("step 2: the gradient of \"3.bias\" is not finite"));
  }
  SECTION("a gradient whose square is not") {
    spoil_gradient(1e30F);
    CHECK_THROWS_WITH(trainer.step(good, labels), ContainsSubstring("might overflow"));
  }
  CHECK(saved_bytes(trainer) == before);
}

TEST_CASE("a finite gradient leaves finite weights") {
  weft::Sequential model(weft::Dense{1});
  weft::Sgd sgd({.learning_rate = 10});
  const std::vector<float> label{0};
  model(xt::xarray<float>{{1, 1}});
  model.parameter("0.weight").data<float>()[0] = 1;
  CHECK_THROWS_WITH(
      weft::Trainer(model, sgd, weft::loss::mean_squared_error).step(xt::xarray<float>{{1e19F, 0}}, label),
      ContainsSubstring("might overflow"));
  const float unused = model.parameter("0.weight").data<float>()[1];
  weft::Adam adam({.epsilon = 0});
  weft::Trainer(model, adam, weft::loss::mean_squared_error).step(xt::xarray<float>{{1, 0}}, label);
  check_values(model.parameter("0.weight"), {1, 2}, {0.999, unused}, 1e-6);
}

TEST_CASE("labels may be a column, or bools") {
  const xt::xarray<float> inputs = random_array<float>({4, 3}, 1);
  const auto first_loss = [&](const auto& labels) {
    auto model = stateful_model();
    weft::Adam adam;
    return weft::Trainer(model, adam, weft::loss::cross_entropy).step(inputs, labels);
  };
  const double expected = first_loss(std::vector{0, 1, 1, 0});
  CHECK(first_loss(xt::xtensor<int, 2>{{0}, {1}, {1}, {0}}) == expected);
  CHECK(first_loss(std::vector{false, true, true, false}) == expected);
  check_close({first_loss(xt::xarray<bool>{{true, false}, {false, true}, {false, true}, {true, false}})},
              {expected}, 1e-6);
}

TEST_CASE("a fit with nothing left to do says so") {
  auto model = xor_model();
  weft::Adam adam;
  weft::Trainer trainer(model, adam, weft::loss::binary_cross_entropy);
  const xt::xarray<float> inputs{{0, 1}, {1, 1}};
  const std::vector<bool> labels{true, false};
  std::ostringstream said;
  trainer.fit(inputs, labels, {.epochs = 2, .progress_bar = &said});
  CHECK_THAT(said.str(), !ContainsSubstring("nothing to do"));
  trainer.fit(inputs, labels, {.epochs = 2, .progress_bar = &said});
  CHECK_THAT(said.str(), ContainsSubstring("nothing to do: epochs is 2"));
}
