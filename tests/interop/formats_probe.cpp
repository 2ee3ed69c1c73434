// Exercises, for test_formats*.py, the parts of formats/ that the weft command does not reach.

#include <iostream>
#include <string>
#include <vector>

#include <weft/draw/events.hpp>
#include <weft/files.hpp>

namespace {

void write_log(const std::string& directory) {
  weft::detail::EventWriter writer(directory);
  writer.add_graph(
      {.node = {{.name = "a", .op = "Placeholder"}, {.name = "b", .op = "Exp", .input = {"a"}}}});
  for (int step = 0; step < 3; ++step) writer.add_scalar("train/loss", 1.0 / (1 << step), step);
  std::vector<int> values;
  for (int value = -100; value < 900; ++value) values.push_back(value);
  writer.add_histogram("weights", values, 7);
  writer.add_histogram("constant", std::vector<float>{2, 2, 2}, 7);
  writer.add_text("note", "**bold** caf\xC3\xA9", 2);
  writer.add_run_metadata("step 1", {{"a", 0, 0}, {"b", 5, 40}});
}

void print_scalars(const std::string& path) {
  for (const auto& scalar : weft::read_scalars(path))
    std::cout << scalar.tag << ' ' << scalar.step << ' ' << scalar.value << '\n';
}

void print_flops(const std::string& path) {
  const weft::GraphDef graph = weft::read_graph_def(path);
  const auto flops = weft::StatisticRegistry().compute(graph, "flops");
  for (std::size_t i = 0; i < flops.size(); ++i) {
    if (flops[i]) std::cout << graph.node[i].name << ' ' << *flops[i] << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const std::string& job = words.at(0);
  if (job == "log") {
    write_log(words.at(1));
  } else if (job == "scalars") {
    print_scalars(words.at(1));
  } else if (job == "flops") {
    print_flops(words.at(1));
  } else if (job == "copy-npy") {
    weft::write_npy(words.at(2), weft::read_npy(words.at(1)));
  } else if (job == "copy-meta") {
    weft::write_meta_graph_def(words.at(2), weft::read_meta_graph_def(words.at(1)));
  } else {
    throw weft::ValueError("unknown job " + job);
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
