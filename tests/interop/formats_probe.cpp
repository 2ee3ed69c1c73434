// Exercises, for test_formats*.py and test_summaries.py, the parts of formats/ that the weft command does not
// reach.

#include <filesystem>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include <weft/draw/events.hpp>
#include <weft/draw/summaries/timeline.hpp>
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

/// Logs the arrays of the .npy files in `inputs`.
void write_summaries(const std::filesystem::path& inputs, const std::filesystem::path& directory) {
  const auto input = [&](const std::string& name) { return weft::read_npy(inputs / (name + ".npy")); };
  weft::detail::EventWriter writer(directory);
  for (const char* tag : {"hw", "chw", "large", "batch"}) writer.add_image(tag, input(tag), 3);
  writer.add_image("hwc", input("hwc"), 3, {.channels_last = true});
  writer.add_images("nhw", input("nhw"), 3, {.columns = 2});
  writer.add_images("nhwc", input("nhwc"), 3, {.channels_last = true});

  writer.add_audio("mono", input("mono"), 3);
  writer.add_audio("stereo", input("stereo"), 3, {.sample_rate = 8000});
  writer.add_audio("pcm", input("pcm"), 3, {.sample_rate = 16000, .channels_last = true});

  writer.add_pr_curve("plain", input("truths"), input("scores"), 3);
  writer.add_pr_curve("weighted", input("truths"), input("scores"), 3,
                      {.thresholds = 11, .weights = input("weights")});

  writer.add_embedding("../a\t\"b\"\n#&+%41 \u4E2D", input("points"), 3,
                       {.labels = {"a\tb", "", "c\nd", "\u3000", "\"\u00E9\""}});
  weft::detail::EventWriter(directory).add_embedding("digits", input("points"), 4,
                                                     {.labels = std::vector{7, 8, 9, 7, 8},
                                                      .columns = {{"word", {"v", "w", "x", "y", "z"}}},
                                                      .images = input("thumbnails")});

  writer.add_hparams({{"rate", 0.5}, {"layers", 0}, {"bias", false}, {"optimizer", "adam"}},
                     {{"accuracy", 0.75}});
  writer.add_hparams({{"rate", 0.25F}, {"bias", true}, {"note", std::string()}}, {{"loss", 2}}, 9,
                     {.run_name = "second"});
}

/// Logs a node for each of `words`, which are pairs of a name and microseconds.
void write_timings(const std::string& directory, const std::vector<std::string>& words) {
  weft::GraphDef graph;
  std::map<std::string, double> seconds;
  for (std::size_t i = 0; i < words.size(); i += 2) {
    graph.node.push_back({.name = words[i], .op = "Exp"});
    if (i > 0) graph.node.back().input = {words[i - 2]};
    seconds[words[i]] = std::stod(words.at(i + 1)) / 1e6;
  }
  weft::detail::EventWriter writer(directory);
  writer.add_graph(graph);
  writer.add_run_metadata("timed", weft::detail::end_to_end(seconds));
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
  } else if (job == "summaries") {
    write_summaries(words.at(1), words.at(2));
  } else if (job == "timings") {
    write_timings(words.at(1), {words.begin() + 2, words.end()});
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
