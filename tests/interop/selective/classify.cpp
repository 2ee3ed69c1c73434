// classify GRAPH INPUT IN.npy OUTPUT OUT.npy: the least program that runs a TensorFlow file.

#include <iostream>

#include <weft/io/npy.hpp>
#include <weft/tensorflow.hpp>

int main(int argc, char** argv) try {
  if (argc != 6) return 2;
  weft::Graph graph;
  import_graph_def(graph, weft::read_graph_def(argv[1]));
  weft::write_npy(argv[5], weft::Session(graph).run({{argv[2], weft::read_npy(argv[3])}}, {argv[4]})[0]);
} catch (const weft::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
