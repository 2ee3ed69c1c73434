// Trains a CNN on Fashion-MNIST: fashion_mnist DATA LOGS [--device cuda].
// DATA holds the four IDX files, unzipped. LOGS gets TensorBoard's events and a checkpoint: kill the program
// at any time, and the same command carries on.

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>
#include <string>
#include <vector>

#include <weft/weft.hpp>
#ifdef __linux__
#include <weft/cuda.hpp>
#endif

namespace {

constexpr weft::Index side = 28;
constexpr weft::Index epochs = 5;

std::vector<std::uint8_t> read_idx(const std::filesystem::path& path, std::streamsize header_bytes) {
  std::ifstream file(path, std::ios::binary);
  if (!file.ignore(header_bytes)) throw weft::FileError("cannot read " + path.string());
  return {std::istreambuf_iterator<char>(file), {}};
}

struct Samples {
  xt::xtensor<float, 4> images;
  std::vector<std::uint8_t> labels;
};

Samples read_samples(const std::filesystem::path& folder, const std::string& part) {
  constexpr double pixel_mean = 72.9;
  constexpr double pixel_deviation = 90.0;
  const auto pixels = weft::cast<float>(read_idx(folder / (part + "-images-idx3-ubyte"), 16));
  return {weft::eval(reshape((pixels - pixel_mean) / pixel_deviation, {-1, 1, side, side})),
          read_idx(folder / (part + "-labels-idx1-ubyte"), 8)};
}

double accuracy(weft::Sequential& model, const Samples& samples) {
  constexpr weft::Index batch = 250;
  const weft::Index count = std::ssize(samples.labels);
  weft::Index right = 0;
  for (weft::Index first = 0; first < count; first += batch) {
    const weft::Index size = std::min(batch, count - first);
    const weft::Tensor& logits = model(weft::view(&samples.images(first, 0, 0, 0), {size, 1, side, side}));
    const auto labels = weft::cast<weft::Index>(weft::view(samples.labels.data() + first, {size}));
    right += weft::eval(sum(weft::argmax(logits.as<float>(), weft::axis<1>) == labels))();
  }
  return static_cast<double>(right) / static_cast<double>(count);
}

void train(const std::filesystem::path& data, const std::filesystem::path& logs, weft::Device device) {
  using weft::Activation;
  weft::Sequential model(
      weft::Conv2D{.filters = 16, .kernel = {3, 3}, .pad = {1, 1}, .activation = Activation::relu},
      weft::MaxPool2D{},
      weft::Conv2D{.filters = 32, .kernel = {3, 3}, .pad = {1, 1}, .activation = Activation::relu},
      weft::MaxPool2D{}, weft::Flatten{}, weft::Dense{128, Activation::relu}, weft::Dense{10});
  model.to(device);
  weft::Adam optimizer({.learning_rate = 2e-3});
  weft::Trainer trainer(model, optimizer, weft::loss::cross_entropy);
  const auto checkpoint = logs / "checkpoint.safetensors";
  if (std::filesystem::exists(checkpoint)) weft::load(checkpoint, trainer);
  std::cout << model.summary({weft::dynamic, 1, side, side});

  const Samples training = read_samples(data, "train");
  const Samples test = read_samples(data, "t10k");
  weft::SummaryWriter writer(logs);
  writer.add_graph(model);
  const auto on_step = [&](const weft::TrainingProgress& progress) {
    if (progress.steps % 10 == 0) writer.add_scalar("loss", progress.loss, progress.steps);
    if (progress.epochs == epochs - 1) optimizer.options.learning_rate = 4e-4;
    if (progress.steps % 200 == 0 || progress.position == 0) weft::save(checkpoint, trainer);
  };
  const auto on_epoch = [&](const weft::TrainingProgress& progress) {
    writer.add_scalar("test accuracy", accuracy(model, test), progress.steps);
    for (const weft::Parameter& parameter : model.parameters())
      writer.add_histogram(parameter.name, *parameter.value, progress.steps);
  };
  trainer.fit(training.images, training.labels,
              {.epochs = epochs, .batch_size = 128, .on_step = on_step, .on_epoch = on_epoch});
  std::cout << "test accuracy " << 100 * accuracy(model, test) << "%\n";
}

weft::Device device_named(const std::string& name) {
#ifdef __linux__
  if (name == "cuda") return weft::cuda::Device(0);
#endif
  if (name != "cpu") throw weft::DeviceError("there is no device named " + name);
  return weft::Device::cpu();
}

}  // namespace

int main(int argc, char** argv) try {
  const bool names_device = argc == 5 && std::string(argv[3]) == "--device";
  if (argc != 3 && !names_device) {
    std::cerr << "usage: fashion_mnist DATA LOGS [--device cpu|cuda]\n";
    return 2;
  }
  train(argv[1], argv[2], device_named(names_device ? argv[4] : "cpu"));
} catch (const weft::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
