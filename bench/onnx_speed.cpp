// onnx_speed MODEL.onnx THREADS FOLDER: runs a model on FOLDER/in0.npy and so on, and writes FOLDER/out0.npy
// and so on. For each line that it reads, it prints the best seconds of a turn and its peak memory in bytes.
// See onnx_speed.py.

#include <iostream>
#include <string>
#include <vector>

#include <weft/files.hpp>
#include <weft/onnx.hpp>

#include "harness.hpp"

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  omp_set_num_threads(std::stoi(argv[2]));
  const auto file = [&](const char* stem, std::size_t number) {
    return std::string(argv[3]) + '/' + stem + std::to_string(number) + ".npy";
  };
  weft::Graph graph;
  const weft::ImportedOnnx model = weft::import_onnx(graph, weft::read_onnx(argv[1]));
  std::vector<weft::Tensor> inputs;
  for (std::size_t i = 0; i < model.inputs.size(); ++i) inputs.push_back(weft::read_npy(file("in", i)));
  std::vector<weft::Feed> feeds;
  for (std::size_t i = 0; i < inputs.size(); ++i) feeds.emplace_back(model.inputs[i], inputs[i]);
  const std::vector<weft::NodeRef> fetches(model.outputs.begin(), model.outputs.end());

  weft::Session session(graph, {}, weft::Kernels::of<float>());
  for (std::size_t i = 0; const weft::Tensor& result : session.run(feeds, fetches))
    weft::write_npy(file("out", i++), result);
  const bench::Contender contender{"weft", [&] { session.run(feeds, fetches); }};
  for (std::string line; std::getline(std::cin, line);) {
    double best = bench::time_turn(contender);
    for (int turn = 1; turn < 3; ++turn) best = std::min(best, bench::time_turn(contender));
    std::cout << best << ' ' << bench::peak_bytes() << std::endl;
  }
}
