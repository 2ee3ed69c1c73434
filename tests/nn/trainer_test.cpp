#include "support/models.hpp"

using namespace support;

TEST_CASE("XOR is learned, and survives a checkpoint") {
  for (std::uint64_t seed = 0; seed < 3; ++seed) {
    auto model = xor_model();
    model.seed(seed);
    weft::Sgd optimizer({.learning_rate = 0.1, .momentum = 0.9, .nesterov = true, .weight_decay = 1e-6});
    weft::Trainer trainer(model, optimizer, weft::loss::binary_cross_entropy);
    weft::Random random(seed);
    for (double running = 1; running >= 0.1;) {
      const Samples batch = xor_samples(4, random);
      running = 0.99 * running + 0.01 * trainer.step(batch.inputs, batch.labels);
      REQUIRE(trainer.progress().steps <= 3000);
    }
    auto second = xor_model();
    load_bytes(saved_bytes(model), second);
    const Samples fresh = xor_samples(100, random);
    CHECK(values(mean(weft::binary_cross_entropy(second(fresh.inputs).as<float>(), fresh.labels)))[0] < 0.1);
  }
}

TEST_CASE("fit visits every sample once an epoch, in a new order") {
  // With a weight of 1 that never moves, each batch's loss is the mean of its samples.
  weft::Sequential model(weft::Dense{.units = 1, .init = weft::init::ones()});
  weft::Sgd still({.learning_rate = 0});
  weft::Trainer trainer(model, still, [](weft::Value output, weft::Value /*labels*/) { return output; });
  const std::vector<float> column{0, 9, 1, 9, 2, 9, 3, 9, 4, 9, 5, 9, 6, 9};
  const auto samples = weft::view(column.data(), {7, 1}, {2, 1});
  Numbers seen;
  std::ostringstream bar;
  trainer.fit(samples, samples,
              {.epochs = 2, .batch_size = 1, .progress_bar = &bar, .on_step = [&](const auto& progress) {
                 seen.push_back(progress.loss);
               }});
  REQUIRE(seen.size() == 14);
  for (const auto epoch : {std::span(seen).first(7), std::span(seen).last(7)})
    CHECK(std::ranges::is_permutation(epoch, Numbers{0, 1, 2, 3, 4, 5, 6}));
  CHECK(!std::ranges::equal(std::span(seen).first(7), std::span(seen).last(7)));
  CHECK_THAT(bar.str(), ContainsSubstring("epoch 2/2 [========================] 7/7  loss 3.0000"));

  trainer.fit(samples, samples, {.epochs = 3, .batch_size = 5, .shuffle = false, .progress_bar = nullptr});
  CHECK(trainer.progress().steps == 16);
  CHECK(trainer.progress().loss == 5.5);
  CHECK_THROWS_WITH(trainer.fit(samples, column), ContainsSubstring("(7, 1) and labels (14,)"));
}

TEST_CASE("a training step allocates nothing after the first") {
  weft::Sequential model(weft::Conv2D{.filters = 2, .kernel = {3, 3}}, weft::BatchNorm{},
                         weft::Activation::relu, weft::MaxPool2D{}, weft::Dropout{}, weft::Dense{3});
  weft::AdamW optimizer;
  weft::Trainer trainer(model, optimizer, weft::loss::cross_entropy);
  const auto images = random_array<float>({4, 1, 6, 6}, 1);
  const std::vector<int> labels{0, 1, 2, 0};
  trainer.step(images, labels);
  const std::size_t before = allocation_count();
  trainer.step(images, labels);
  CHECK(allocation_count() == before);

  const std::string weights = saved_bytes(optimizer);
  CHECK_THROWS_WITH(trainer.step(images, std::vector{0, 1, 2, 3}),
                    ContainsSubstring("label 3 is out of range [0, 3)"));
  CHECK(saved_bytes(optimizer) == weights);
}

TEST_CASE("optimizers take the steps of their closed forms") {
  const auto after_two_steps = [](auto optimizer) {
    const std::vector<weft::Parameter> parameters{{"w", shared_tensor(1.0), shared_tensor(2.0)}};
    optimizer.step(parameters);
    optimizer.step(parameters);
    return *parameters[0].value;
  };
  check_values(after_two_steps(weft::Sgd({.learning_rate = 0.1, .weight_decay = 1})), {}, {0.43}, 1e-14);
  check_values(after_two_steps(weft::Sgd({.learning_rate = 0.1, .momentum = 0.5})), {}, {0.5}, 1e-14);
  check_values(after_two_steps(weft::Sgd({.learning_rate = 0.1, .momentum = 0.5, .nesterov = true})), {},
               {0.35}, 1e-14);
  check_values(after_two_steps(weft::Adam({.learning_rate = 0.1})), {}, {0.8}, 1e-8);
  check_values(after_two_steps(weft::AdamW({.learning_rate = 0.1, .weight_decay = 1})), {}, {0.62}, 1e-8);
  CHECK_THROWS_WITH(weft::Adam({.learning_rate = -1}), ContainsSubstring("learning_rate cannot be -1"));
}

TEST_CASE("a checkpoint from before the first step starts a fresh trainer, and leaves a trained one alone") {
  weft::Random random(1);
  const Samples batch = xor_samples(8, random);
  const auto train = [&](auto& trainer) {
    for (int step = 0; step < 3; ++step) trainer.step(batch.inputs, batch.labels);
    return saved_bytes(trainer);
  };
  auto model = xor_model();
  model.seed(5);
  weft::Adam optimizer({.learning_rate = 0.1});
  weft::Trainer trainer(model, optimizer, weft::loss::binary_cross_entropy);
  const std::string start = saved_bytes(trainer);
  const std::string trained = train(trainer);
  CHECK_THROWS_WITH(load_bytes(start, trainer), ContainsSubstring("has no parameters"));
  CHECK_THROWS_AS(load_bytes(start, model), weft::FileError);
  CHECK(saved_bytes(trainer) == trained);

  auto fresh_model = xor_model();
  weft::Adam fresh_optimizer;
  weft::Trainer fresh(fresh_model, fresh_optimizer, weft::loss::binary_cross_entropy);
  load_bytes(start, fresh);
  CHECK(train(fresh) == trained);
}

TEST_CASE("a step refuses an empty batch, and class numbers that are floats") {
  weft::Sequential model(weft::Dense{2}, weft::BatchNorm{});
  weft::Sgd optimizer;
  weft::Trainer trainer(model, optimizer, weft::loss::cross_entropy);
  const auto none = random_array<float>({0, 2}, 1);
  CHECK_THROWS_WITH(trainer.step(none, none), "Trainer: the batch (0, 2) has no samples");
  CHECK_THROWS_WITH(trainer.step(random_array<float>({3, 2}, 1), random_array<float>({3}, 1)),
                    ContainsSubstring("class numbers must be integers"));
}
