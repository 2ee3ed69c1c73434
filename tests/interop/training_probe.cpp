// training_probe FOLDER OPTIMIZER STEPS: trains a small CNN on FOLDER/x.npy and y.npy until it has taken
// STEPS. It starts from FOLDER/run.safetensors if that exists, or else from start.safetensors, and prints
// each loss.

#include <filesystem>
#include <iomanip>
#include <iostream>
#include <string>

#include <weft/weft.hpp>

namespace {

template <class Optimizer>
void train(Optimizer optimizer, const std::filesystem::path& folder, weft::Index steps) {
  weft::Sequential model(weft::Conv2D{.filters = 4, .kernel = {3, 3}, .pad = {1, 1}, .use_bias = false},
                         weft::BatchNorm{}, weft::Activation::relu, weft::MaxPool2D{}, weft::Flatten{},
                         weft::Dense{16}, weft::Activation::tanh, weft::Dense{3});
  weft::Trainer trainer(model, optimizer, weft::loss::cross_entropy);
  const auto run = folder / "run.safetensors";
  std::filesystem::exists(run) ? weft::load(run, trainer) : weft::load(folder / "start.safetensors", model);
  const weft::Tensor images = weft::read_npy(folder / "x.npy");
  const auto print = [](const weft::TrainingProgress& progress) {
    std::cout << std::setprecision(9) << progress.loss << '\n';
  };
  trainer.fit(images, weft::read_npy(folder / "y.npy"),
              {.epochs = steps,
               .batch_size = 16,
               .shuffle = false,
               .max_steps = steps,
               .progress_bar = nullptr,
               .on_step = print});
  weft::save(run, trainer);
  weft::save(folder / "model.safetensors", model);
  weft::write_npy(folder / "output.npy", model(images));

  const weft::Graph graph = weft::reflect(model);
  weft::Session session(graph, {.profile = true});
  session.run({{"data", images}}, {graph.outputs()[0]});
  weft::SummaryWriter writer(folder / "logs");
  writer.add_graph(model);
  writer.add_timings("inference", session.timings());
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const std::string kind = argv[2];
  const weft::Index steps = std::stoi(argv[3]);
  if (kind == "sgd")
    train(weft::Sgd({.learning_rate = 0.02, .momentum = 0.9, .nesterov = true, .weight_decay = 0.01}),
          argv[1], steps);
  if (kind == "adam") train(weft::Adam({.weight_decay = 0.01}), argv[1], steps);
  if (kind == "adamw") train(weft::AdamW(), argv[1], steps);
}
