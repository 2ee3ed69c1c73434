// inference GRAPH.pb IN.npy OUT.npy: runs a frozen graph from "x" to "Identity" on one thread. For each line
// that it reads, it prints the best seconds of a few runs and its peak memory in bytes. See inference.py.

#include <chrono>
#include <iostream>
#include <string>

#include <weft/tensorflow.hpp>

#include "harness.hpp"

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  omp_set_num_threads(1);
  weft::Graph graph;
  import_graph_def(graph, weft::read_graph_def(argv[1]));
  weft::Session session(graph, {}, weft::Kernels::of<float>());
  const weft::Tensor x = weft::read_npy(argv[2]);
  weft::write_npy(argv[3], session.run({{"x", x}}, {"Identity"})[0]);
  for (std::string line; std::getline(std::cin, line);) {
    double best = 1e9;
    for (int run = 0; run < 3; ++run) {
      const auto start = std::chrono::steady_clock::now();
      session.run({{"x", x}}, {"Identity"});
      best = std::min(best, bench::seconds_since(start));
    }
    std::cout << best << ' ' << bench::peak_bytes() << std::endl;
  }
}
