// mpi_probe FOLDER: the ranks share each batch of 16 from FOLDER/x.npy and y.npy, and each saves its model
// there.

#include <filesystem>
#include <string>

#include <weft/io/npy.hpp>
#include <weft/mpi.hpp>
#include <weft/nn/trainer.hpp>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int ranks = 1;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const std::filesystem::path folder = argv[1];
  const weft::Tensor x = weft::read_npy(folder / "x.npy");
  const weft::Tensor y = weft::read_npy(folder / "y.npy");

  weft::Sequential model(weft::Dense{8, weft::Activation::tanh}, weft::Dense{3});
  weft::Sgd optimizer({.learning_rate = 0.1, .momentum = 0.9});
  weft::Trainer trainer(model, optimizer, weft::loss::cross_entropy);
  trainer.on_gradients = weft::average_gradients(MPI_COMM_WORLD);
  const weft::Index share = 16 / ranks;
  const weft::Index features = x.size() / y.size();
  for (weft::Index first = rank * share; first < y.size(); first += 16) {
    trainer.step(weft::view(x.data<float>() + first * features, {share, features}),
                 weft::view(y.data<weft::Index>() + first, {share}));
  }
  weft::save(folder / (std::to_string(rank) + "-of-" + std::to_string(ranks) + ".safetensors"), model);
  MPI_Finalize();
}
