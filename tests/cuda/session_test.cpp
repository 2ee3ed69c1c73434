#include <weft/nn.hpp>

#include "../../examples/softsign.hpp"
#include "cuda/support.hpp"
#include "support/models.hpp"

namespace {

using namespace support;
using weft::Activation;
using weft::DType;
using weft::Value;

double loss_of(weft::Sequential& model, const Samples& samples) {
  return weft::eval(mean(weft::binary_cross_entropy(model(samples.inputs).as<float>(), samples.labels)))();
}

/// The layers of examples/fashion_mnist.cpp, and those that keep state.
weft::Sequential image_model() {
  return weft::Sequential(
      weft::Conv2D{.filters = 4, .kernel = {3, 3}, .pad = {1, 1}, .activation = Activation::relu},
      weft::BatchNorm{}, weft::MaxPool2D{}, weft::Flatten{}, weft::Dense{8, Activation::relu},
      weft::Dropout{0.25}, weft::Dense{3});
}

template <class Optimizer>
void check_training(Optimizer optimizer) {
  const xt::xarray<double> images = random_array({6, 1, 8, 8}, 1);
  const std::vector<std::uint8_t> labels{0, 1, 2, 2, 1, 0};
  weft::Sequential model = image_model();
  weft::Sequential twin = image_model();
  Optimizer twins = optimizer;
  weft::Trainer trainer(model, optimizer, weft::loss::cross_entropy);
  weft::Trainer on_cpu(twin, twins, weft::loss::cross_entropy);
  for (const bool is_on_device : {false, true, true, false, true}) {
    model.to(is_on_device ? weft::Device(cuda::Device()) : weft::Device::cpu());
    check_close({trainer.step(images, labels)}, {on_cpu.step(images, labels)}, 1e-8);
  }
  for (const weft::Parameter& parameter : model.parameters())
    check_same(*parameter.value, twin.parameter(parameter.name), 1e-8);
  cuda::Array<double, 2> predicted;
  check_count(&StandInCounts::downloaded_bytes, 0,
              [&] { model.predict_into(predicted, cuda::Array(images)); });
  check_same(weft::Tensor(predicted.to_host()), twin(images), 1e-8);
}

}  // namespace

TEST_CASE("a Session keeps parameters on the device, and sees the host change them") {
  weft::Graph graph;
  const auto weights = shared_tensor(std::vector{1.0F, 2.0F});
  const Value w = graph.parameter("w", weights);
  const Value x = graph.variable("x", DType::float32, {2});
  const Value rate = graph.variable("rate", DType::float32, {});
  const Value y = sum(softsign(w * x));
  const std::vector<weft::Update> updates{{w, w + rate * x}};
  weft::Session session(graph, {.device = cuda::Device()});
  const cuda::Array fed(std::vector{1.0F, -2.0F});
  const weft::Tensor* result = nullptr;
  const auto run = [&] { result = session.run({{x, fed}, {rate, 0.5}}, {y}, updates).data(); };
  run();
  check_close(numbers(*result), {0.5 - 0.8}, 1e-6);
  run();
  const std::size_t before = allocation_count();
  run();
  CHECK(allocation_count() == before);
  for (const auto count :
       {&StandInCounts::allocations, &StandInCounts::uploaded_bytes, &StandInCounts::downloaded_bytes})
    check_count(count, 0, run);
  check_count(&StandInCounts::downloaded_bytes, 0, [&] { cuda::Array<float, 0>{*result}; });
  CHECK(numbers(*weights) == Numbers{4, -4});

  weights->data<float>()[0] = 10;
  session.run({{x, std::vector{2.0F, 2.0F}}, {rate, 1}}, {}, updates);
  weft::Session(graph).run({{x, std::vector{1.0F, 1.0F}}, {rate, 1}}, {}, updates);
  run();
  CHECK(numbers(*weights) == Numbers{13.5, -2});
  CHECK_THROWS_WITH(weft::Session(graph).run({{x, fed}}, {y}), ContainsSubstring("is fed a device array"));
}

TEST_CASE("a run on the device that throws stores no update") {
  weft::Graph graph;
  const auto weights = shared_tensor(std::vector{1.0F, 2.0F});
  const Value w = graph.parameter("w", weights);
  const Value at = graph.variable("at", DType::int64, {});
  weft::Session session(graph, {.device = cuda::Device()});
  const std::vector<weft::Update> updates{{w, w * 2}};
  const Value picked = gather(exp(w), at);
  session.run({{at, 1}}, {picked}, updates);
  CHECK_THROWS_WITH(session.run({{at, 2}}, {picked}, updates), ContainsSubstring("index 2 is out of range"));
  CHECK(numbers(*weights) == Numbers{2, 4});
}

TEST_CASE("a Session on the device names the node that made a NaN, and times each node") {
  weft::Graph graph;
  const Value x = graph.variable("x", DType::float32, {2});
  const Value y = sum(log(x - 1));
  weft::Session session(graph, {.check_nan = true, .profile = true, .device = cuda::Device()});
  check_close(numbers(session.run({{x, std::vector{2.0F, 2.0F}}}, {y})[0]), {0}, 0);
  CHECK(session.timings().size() == 3);
  CHECK_THROWS_WITH(session.run({{x, std::vector{2.0F, 0.0F}}}, {y}), ContainsSubstring("(Log) made a NaN"));
  CHECK_THROWS_WITH(session.run({{x, std::vector{2.0F, not_a_number}}}, {y}),
                    ContainsSubstring("holds a NaN"));

  const auto kept = shared_tensor(std::vector{0.0F, 0.0F});
  const std::vector<weft::Update> updates{{graph.parameter("kept", kept), sqrt(x)}};
  session.run({{x, std::vector{4.0F, 9.0F}}}, {}, updates);
  CHECK_THROWS_AS(session.run({{x, std::vector{1.0F, -1.0F}}}, {}, updates), weft::ValueError);
  CHECK(numbers(*kept) == Numbers{2, 3});
}

TEST_CASE("a XOR model that is trained on the CPU, moved to the device and saved there loads anywhere",
          "[table]") {
  weft::Random random(1);
  const Samples samples = xor_samples(64, random);
  weft::Sequential model = xor_model();
  weft::Adam optimizer({.learning_rate = 0.1});
  weft::Trainer trainer(model, optimizer, weft::loss::binary_cross_entropy);
  for (int step = 0; step < 200; ++step) trainer.step(samples.inputs, samples.labels);
  const std::string on_cpu = saved_bytes(trainer);
  const double loss = loss_of(model, samples);
  model.to(cuda::Device(0));
  check_close({loss_of(model, samples)}, {loss}, 1e-6);
  CHECK(saved_bytes(trainer) == on_cpu);

  for (int step = 0; step < 10; ++step) trainer.step(samples.inputs, samples.labels);
  const std::size_t before = allocation_count();
  trainer.step(samples.inputs, samples.labels);
  CHECK(allocation_count() == before);
  check_count(&StandInCounts::uploaded_bytes, 64 * 3 * sizeof(float),
              [&] { trainer.step(samples.inputs, samples.labels); });
  weft::Sequential loaded = xor_model();
  load_bytes(saved_bytes(model), loaded);
  CHECK(loss_of(loaded, samples) < std::min(loss, 0.1));

  load_bytes(on_cpu, trainer);
  check_close({trainer.step(samples.inputs, samples.labels)}, {loss}, 1e-6);
  const std::string sound = saved_bytes(trainer);
  trainer.on_gradients = [](std::span<const weft::Parameter> all) {
    all.back().gradient->data<float>()[0] = not_a_number;
  };
  CHECK_THROWS_WITH(trainer.step(samples.inputs, samples.labels), ContainsSubstring("is not finite"));
  CHECK(saved_bytes(trainer) == sound);
}

TEST_CASE("training takes the same steps on either side, with the optimizer's state following the model",
          "[table]") {
  check_training(weft::AdamW({.learning_rate = 0.01, .epsilon = 1e-4}));
  check_training(weft::Sgd({.learning_rate = 0.1, .momentum = 0.9, .nesterov = true}));
  check_training(weft::Sgd({.learning_rate = 0.1}));
}
