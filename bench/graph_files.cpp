// Times decoding a meta graph in full and encoding it again. graph_files.py runs this beside TensorFlow.
// For each line on standard input it does one round, and prints the best seconds to read and to write.

#include <algorithm>
#include <chrono>
#include <iostream>
#include <limits>
#include <string>

#include <weft/interchange/tensorflow/format/graph_def_io.hpp>
#include <weft/io/file.hpp>

namespace {

constexpr int repeats = 5;

/// Includes freeing the result, as the peer's time does.
template <class Work>
double best_seconds(Work work) {
  double best = std::numeric_limits<double>::infinity();
  for (int i = 0; i < repeats; ++i) {
    const auto start = std::chrono::steady_clock::now();
    work();
    best = std::min(best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return best;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::cerr << "usage: graph_files META_GRAPH COPY\n";
    return 2;
  }
  const std::string bytes = weft::detail::read_file(argv[1]);
  const weft::MetaGraphDef meta_graph = weft::parse_meta_graph_def(bytes);
  weft::write_meta_graph_def(argv[2], meta_graph);
  for (std::string line; std::getline(std::cin, line);) {
    const double read = best_seconds([&] { return weft::parse_meta_graph_def(bytes); });
    const double write = best_seconds([&] { return weft::serialize(meta_graph); });
    std::cout << read << ' ' << write << '\n' << std::flush;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
