#include <algorithm>
#include <chrono>
#include <filesystem>
#include <iostream>
#include <list>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <weft/core/convert.hpp>
#include <weft/draw/summary_writer.hpp>
#include <weft/io/atomic_file.hpp>
#include <weft/io/naming_file.hpp>
#include <weft/io/npy.hpp>
#include <weft/io/strings.hpp>
#include <weft/io/tensor_bytes.hpp>
#include <weft/session/session.hpp>

#ifdef _OPENMP
#include <omp.h>
#endif

#include "command.hpp"
#include "device.hpp"
#include "graph_file.hpp"
#include "model_file.hpp"
#include "picture.hpp"

namespace weft::command {
namespace {

constexpr Option feed_option{"--feed", "NAME=IN.npy", "Give a tensor's value; may repeat"};
constexpr Option fetch_option{"--fetch", "NAME=OUT.npy", "Write a tensor's value; may repeat"};
constexpr Option profile_option{"--profile", "LOGDIR",
                                "Write the graph and each node's time for TensorBoard"};

constexpr Option repeat_option{"--repeat", "N", "Run N times, and print the best time", 1, INT64_MAX};
constexpr Option threads_option{"--threads", "N",
                                "Use up to N threads (default: OMP_NUM_THREADS, or all cores)", 1, 1024};

constexpr Option explain_option{"--explain", "", "Print the passes of the run, with their times"};
constexpr Option trace_option{"--trace", "OUT.json", "Write the passes' times for Perfetto"};
constexpr Option picture_option{"--picture", "OUT",
                                "Draw the graph in the colours of its times: .dot, .mmd, .svg or .html"};

struct NamedFile {
  std::string name;
  std::string path;
};

std::vector<NamedFile> named_files(const Arguments& arguments, const Option& option) {
  std::vector<NamedFile> files;
  for (const std::string& value : arguments.values(option)) {
    const std::size_t equals = value.find('=');
    if (equals == 0 || equals == std::string::npos || equals + 1 == value.size())
      throw UsageError(detail::text(option.name, " takes ", option.value, ", not ", detail::excerpt(value)));
    files.push_back({value.substr(0, equals), value.substr(equals + 1)});
  }
  return files;
}

/// The file's array, in the type of the node that it feeds.
Tensor read_feed(const Graph& graph, const NamedFile& input) {
  const DType wanted = graph[input.name].dtype();
  Tensor given = read_npy(input.path);
  return detail::naming_file(input.path, [&] {
    return detail::converted(std::move(given), wanted, "the feed for \"" + input.name + '"');
  });
}

void choose_threads(const Arguments& arguments) {
  if (!arguments.has(threads_option)) return;
  const int threads = static_cast<int>(arguments.numbers.at(threads_option.name));
#ifdef _OPENMP
  omp_set_num_threads(threads);
#else
  if (threads > 1) throw UsageError("this program was built without OpenMP, so --threads must be 1");
#endif
}

double milliseconds_for(const auto& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

/// `profile` is of the run as it is without these options.
void report_passes(const Explanation& profile, const Arguments& arguments) {
  if (arguments.has(explain_option)) std::cout << profile;
  if (arguments.has(trace_option)) write_trace(arguments.values(trace_option).back(), profile);
  if (!arguments.has(picture_option)) return;
  const std::string out = arguments.values(picture_option).back();
  if (arguments.has(passes_option) && !out.ends_with(".html"))
    return write_picture(out, profile, picture_options(arguments));
  draw_file(read_graph_file(arguments.operands[0], arguments), out, {.passes = &profile}, arguments);
}

void run_graph(const Arguments& arguments) {
  const std::vector<NamedFile> inputs = named_files(arguments, feed_option);
  const std::vector<NamedFile> outputs = named_files(arguments, fetch_option);
  if (outputs.empty()) throw UsageError("--fetch is missing");
  std::vector<std::string> written = arguments.values(trace_option);
  for (const std::string& path : arguments.values(picture_option)) written.push_back(path);
  for (const NamedFile& output : outputs) written.push_back(output.path);
  for (std::set<std::filesystem::path> paths; const std::string& path : written) {
    if (!paths.insert(std::filesystem::absolute(path).lexically_normal()).second)
      throw UsageError("the options write " + detail::excerpt(path) + " twice");
  }
  const bool times_passes =
      arguments.has(explain_option) || arguments.has(trace_option) || arguments.has(picture_option);
  if (times_passes && arguments.has(profile_option))
    throw UsageError(
        "--profile runs each node by itself, so it goes with none of --explain, --trace and --picture");
  if (arguments.has(picture_option) && !names_picture(arguments.values(picture_option).back()))
    throw UsageError("--picture must end in .dot, .mmd, .svg or .html");
  for (const Option& option : {depth_option, passes_option, every_repeat_option}) {
    if (arguments.has(option) && !arguments.has(picture_option))
      throw UsageError(std::string(option.name) + " needs --picture");
  }
  choose_threads(arguments);
  const Device device = chosen_device(arguments);
  Graph graph;
  import_model(graph, read_graph_file(arguments.operands[0], arguments), arguments);

  std::vector<Tensor> tensors;
  for (const NamedFile& input : inputs) tensors.push_back(read_feed(graph, input));
  std::vector<Feed> feeds;
  for (std::size_t i = 0; i < inputs.size(); ++i) feeds.emplace_back(inputs[i].name, tensors[i]);
  std::vector<NodeRef> fetches;
  for (const NamedFile& output : outputs) fetches.emplace_back(output.name);

  Session session(graph, {.profile = arguments.has(profile_option), .device = device});
  const Tensor* results = nullptr;
  const auto run = [&] { results = session.run(feeds, fetches).data(); };
  const double first_time = milliseconds_for(run);
  std::list<detail::AtomicFile> files;  // none replaces an old one until all else has succeeded
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    detail::AtomicFile& file = files.emplace_back(outputs[i].path);
    file.write(detail::npy::preamble(results[i]));
    file.write(detail::bytes_of(results[i]));
    file.sync();
  }
  if (arguments.has(repeat_option)) {
    const std::int64_t count = arguments.numbers.at(repeat_option.name);
    double best = first_time;
    for (std::int64_t done = 1; done < count; ++done) best = std::min(best, milliseconds_for(run));
    std::cout << "best of " << count << ": " << best << " ms (the first, with preparing: " << first_time
              << " ms)\n";
  }
  if (arguments.has(profile_option)) {
    session.run(feeds, fetches);  // the first run's times include touching its memory
    SummaryWriter writer(arguments.values(profile_option).back());
    writer.add_graph(graph);
    writer.add_timings("run", session.timings());
  }
  if (times_passes) {
    Arguments with_shapes = arguments;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (graph.node(graph[inputs[i].name]).inputs.empty())
        with_shapes.options[shape_option.name].push_back(
            detail::text(inputs[i].name, '=', tensors[i].shape()));
    }
    report_passes(profile(session, feeds, fetches), with_shapes);
  }
  for (detail::AtomicFile& file : files) file.commit();
}

}  // namespace

Command run_command() {
  return {.name = "run",
          .operands = {"FILE"},
          .summary = "Run a graph on arrays from .npy files",
          .details =
              "Any tensor may be fed or fetched, as NAME or NAME:1. Only the nodes between them run.\n"
              "A feed takes its tensor's type where NumPy's same_kind rule allows it and the values fit.",
          .options = {params_option, feed_option, fetch_option, device_option, threads_option, repeat_option,
                      explain_option, trace_option, picture_option, depth_option, passes_option,
                      every_repeat_option, profile_option, max_iterations_option, max_nesting_option,
                      max_nodes_option, max_tensor_bytes_option, max_total_bytes_option},
          .run = run_graph};
}

}  // namespace weft::command
