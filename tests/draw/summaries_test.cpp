#include <cstdint>
#include <filesystem>
#include <limits>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include <weft/draw.hpp>
#include <weft/interchange/tensorflow/format/event_reader.hpp>
#include <weft/interchange/tensorflow/format/event_tables.hpp>
#include <weft/interchange/tensorflow/format/records.hpp>
#include <weft/io/checksums.hpp>
#include <weft/io/protobuf/decode.hpp>

#include "support/file_size_limit.hpp"
#include "support/scratch.hpp"

using namespace weft;

namespace {

detail::proto::Event newest_event(const SummaryWriter& writer) {
  detail::proto::Event event;
  for (detail::RecordReader records(writer.path()); records.next();)
    event = detail::proto::decode<detail::proto::Event>(records.payload());
  return event;
}

/// Every file and folder below `root`, with the contents of the files.
std::map<std::string, std::string> tree_of(const std::filesystem::path& root) {
  std::map<std::string, std::string> tree;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(root))
    tree[entry.path().lexically_relative(root).string()] = entry.is_directory() ? "" : contents(entry.path());
  return tree;
}

/// The contents of the one file of that name below `root`.
std::string only_file(const std::filesystem::path& root, const std::string& name) {
  auto tree = tree_of(root);
  std::erase_if(tree, [&](const auto& file) { return !file.first.ends_with(name); });
  REQUIRE(tree.size() == 1);
  return tree.begin()->second;
}

int count_in(const std::string& whole, const std::string& part) {
  int count = 0;
  for (auto at = whole.find(part); at != std::string::npos; at = whole.find(part, at + 1)) ++count;
  return count;
}

Tensor blank(const Shape& shape) { return {DType::float32, shape}; }

/// What TensorBoard shows for a scope: its last end minus its first start.
std::int64_t scope_micros(const SummaryWriter& writer, const std::string& scope) {
  std::int64_t first = std::numeric_limits<std::int64_t>::max();
  std::int64_t last = 0;
  const detail::proto::Event event = newest_event(writer);
  for (const auto& node : event.tagged_run_metadata->run_metadata.step_stats.dev_stats[0].node_stats) {
    if (!(node.node_name + '/').starts_with(scope + '/')) continue;
    first = std::min(first, node.all_start_micros);
    last = std::max(last, node.all_start_micros + node.all_end_rel_micros);
  }
  return last - first;
}

}  // namespace

TEST_CASE("a PNG's stream is checked by Adler-32") {
  CHECK(detail::zlib_adler32("Wikipedia") == 0x11E60398);
  CHECK(detail::zlib_adler32(std::string(100'000, '\xFF')) == 0x149A302C);
}

TEST_CASE("an image is the same from any layout, type or kind of array") {
  const Scratch scratch;
  SummaryWriter writer(scratch.root());
  const auto png = [&] { return newest_event(writer).summary->value[0].image->encoded_image_string; };
  const std::vector<std::uint8_t> levels{0, 51, 102, 153, 204, 255};
  writer.add_image("i", View<const std::uint8_t>{levels.data(), {1, 2, 3}, {6, 3, 1}}, 0,
                   {.channels_last = true});
  const std::string expected = png();
  CHECK(expected.find(std::string(levels.begin(), levels.end())) != std::string::npos);
  writer.add_image("i", View<const std::uint8_t>{levels.data(), {3, 1, 2}, {1, 6, 3}}, 1);
  CHECK(png() == expected);
  writer.add_image("i", xt::xarray<double>{{{-3, 0.6}}, {{0.2, 0.8}}, {{0.4, 7}}}, 2);
  CHECK(png() == expected);
  writer.add_images("i", xt::xarray<int>{{{{0, 153}}, {{51, 204}}, {{102, 255}}}}, 3);
  CHECK(png() == expected);
}

TEST_CASE("audio is clipped, and a lone row or column is mono") {
  const Scratch scratch;
  SummaryWriter writer(scratch.root());
  const std::vector<float> samples{-2, 0.25F, 2};
  for (const Shape& shape : {Shape{3}, Shape{1, 3}, Shape{3, 1}}) {
    writer.add_audio("a", View<const float>{samples.data(), shape, Dims::filled(shape.size(), 1)}, 0);
    const auto audio = *newest_event(writer).summary->value[0].audio;
    CHECK(audio.sample_rate == 44100);
    CHECK(audio.num_channels == 1);
    CHECK(audio.length_frames == 3);
    CHECK(audio.encoded_audio_string.substr(44) == std::string("\x01\x80\x00\x20\xFF\x7F", 6));
  }
}

TEST_CASE("a PR curve counts the predictions at or above each threshold") {
  const Scratch scratch;
  SummaryWriter writer(scratch.root());
  writer.add_pr_curve("p", std::vector{1, 0, 1, 0}, xt::xarray<float>{{0.9F, 0.5F, 0.2F, 0.1F}}, 0,
                      {.thresholds = 3, .weights = Tensor(2)});
  const xt::xarray<float> expected{{4, 2, 0}, {4, 2, 0}, {0, 2, 4}, {0, 2, 4}, {0.5F, 0.5F, 0}, {1, 0.5F, 0}};
  CHECK(newest_event(writer).summary->value[0].tensor->tensor_content == detail::bytes_of(Tensor(expected)));
}

TEST_CASE("bad input to a summary is named, and writes nothing") {
  const Scratch scratch;
  SummaryWriter writer(scratch / "log");
  const auto before = tree_of(scratch.root());
  const double nan = std::numeric_limits<double>::quiet_NaN();
  const xt::xarray<double> with_nan{{0, nan}};
  const Tensor two = blank({2});
  const Tensor points = blank({2, 3});
#define REFUSES(call, cause) CHECK_THROWS_WITH(writer.call, ContainsSubstring(cause))
  REFUSES(add_image("t", with_nan, 0), "add_image('t'): element 1 of the pixels is nan");
  REFUSES(add_image("t", Tensor(), 0), "undefined");
  REFUSES(add_image("t", blank({3, 0, 4}), 0), "empty");
  REFUSES(add_image("t", two, 0), "an image is HW, CHW or HWC");
  REFUSES(add_image("t", blank({8, 8, 3}), 0), "8 channels, not 1, 3 or 4, as channels_last is false");
  REFUSES(add_image("t", xt::xarray<int>{{0, 256}}, 0), "is 256, outside [0, 255]");
  REFUSES(add_image("\xFF", points, 0), "the tag '\\xff' is not UTF-8");
  REFUSES(add_images("t", points, 0), "a batch is NHW, NCHW or NHWC");
  REFUSES(add_images("t", blank({2, 2, 2}), 0, {.columns = 0}), "columns is 0");
  REFUSES(add_audio("t", with_nan, 0), "add_audio('t'): element 1 of the samples is nan");
  REFUSES(add_audio("t", blank({2, 2, 2}), 0), "must have one axis, or two");
  REFUSES(add_audio("t", blank({100, 2}), 0), "100 channels");
  REFUSES(add_audio("t", std::vector{1}, 0), "must be floats or int16");
  REFUSES(add_audio("t", two, 0, {.sample_rate = 0}), "sample_rate is 0");
  REFUSES(add_pr_curve("t", two, with_nan, 0), "element 1 of the predictions is nan");
  REFUSES(add_pr_curve("t", blank({3, 2}), points, 0), "the labels have shape");
  REFUSES(add_pr_curve("t", std::vector{0, 2}, two, 0), "the labels is 2, outside [0, 1]");
  REFUSES(add_pr_curve("t", two, std::vector{-0.5, 1.0}, 0), "the predictions is -0.5, outside [0, 1]");
  REFUSES(add_pr_curve("t", two, two, 0, {.thresholds = 1}), "thresholds is 1");
  REFUSES(add_pr_curve("t", two, two, 0, {.weights = blank({3})}), "the weights have shape");
  REFUSES(add_pr_curve("t", two, two, 0, {.weights = std::vector{1, -1}}), "the weights is -1");
  REFUSES(add_embedding("t", with_nan, 0), "add_embedding('t'): element 1 of the points is nan");
  REFUSES(add_embedding("t", xt::xarray<double>{{0.0, 1e300}}, 0), "is 1e+300, outside");
  REFUSES(add_embedding("t", two, 0), "must be a matrix");
  REFUSES(add_embedding("t", points, 0, {.labels = {"a"}}), "column 'label' has 1 values for 2 points");
  REFUSES(add_embedding("t", points, 0, {.labels = std::vector<std::string>()}), "has 0 values");
  REFUSES(add_embedding("t", points, 0, {.labels = two, .columns = {{"label", two}}}), "given twice");
  REFUSES(add_embedding("t", points, 0, {.images = blank({3, 4, 4})}), "3 images for 2 points");
  REFUSES(add_embedding("t", points, 0, {.images = blank({2, 1, 4097})}), "at most 8192");
  REFUSES(add_hparams({}, {{"m", 1}}), "add_hparams: there are no hyperparameters");
  REFUSES(add_hparams({{"rate", nan}}, {}), "'rate' is nan");
  REFUSES(add_hparams({{"name", "\xFF"}}, {}), "not UTF-8");
  for (const std::string& name : {std::string("a/../../b"), (scratch / "elsewhere").string()})
    REFUSES(add_hparams({{"a", 1}}, {}, 0, {.run_name = name}), "not a path within the log directory");
#undef REFUSES
  CHECK(tree_of(scratch.root()) == before);
}

TEST_CASE("an embedding's tag and labels stay text") {
  const Scratch scratch;
  SummaryWriter writer(scratch / "a/log");
  writer.add_embedding("../../\"x\"\n", xt::xarray<float>{{0.1F, -2}, {3e20F, 0}}, 7,
                       {.columns = {{"a\tb", {"\r\n", " "}}, {"c", {"\xFF", ""}}}});
  for (const auto& [path, bytes] : tree_of(scratch.root())) CHECK((path == "a" || path.starts_with("a/log")));
  CHECK(only_file(scratch.root(), "tensors.tsv") == "0.1\t-2\n3e+20\t0\n");
  CHECK(only_file(scratch.root(), "metadata.tsv") == "a\\x09b\tc\n\\x0d\\x0a\t\\xff\n\" \"\t\n");
  CHECK_THAT(only_file(scratch.root(), ".pbtxt"), ContainsSubstring(R"(name: "../../\"x\"\\x0a:00007")"));
}

TEST_CASE("the projector's config keeps other entries, and has one for a tag and step") {
  const Scratch scratch;
  const auto config = scratch.write("projector_config.pbtxt", R"(model_checkpoint_path: "model"
      embeddings { tensor_name: "theirs" tensor_shape: [2, 3] bookmarks_path: "marks" })");
  SummaryWriter(scratch.root()).add_embedding("ours", blank({1, 2}), 0, {.labels = {"old"}});
  SummaryWriter(scratch.root()).add_embedding("ours", blank({1, 3}), 0);
  for (const char* part : {"\"model\"", "\"theirs\"", "\"marks\"", "tensor_shape: 3", "\"ours:00000\""})
    CHECK(count_in(contents(config), part) == 1);
  CHECK(count_in(contents(config), "metadata") == 0);
  CHECK(only_file(scratch.root(), "tensors.tsv") == "0\t0\t0\n");
}

TEST_CASE("an embedding that cannot be written leaves the directory as it was") {
  const Scratch scratch;
  SummaryWriter writer(scratch.root());
  scratch.write("projector_config.pbtxt", "");
  writer.add_embedding("e", blank({1, 2}), 0);
  auto before = tree_of(scratch.root());
  for (const int step : {0, 1}) {
    for (const Index width : {3, 100}) {  // the config does not fit, or the points do not
      CHECK_THAT(error_with_files_up_to(50, [&] { writer.add_embedding("e", blank({1, width}), step); }),
                 ContainsSubstring("File too large"));
      CHECK(tree_of(scratch.root()) == before);
    }
  }
  scratch.write("projector_config.pbtxt", "embeddings {");
  before = tree_of(scratch.root());
  CHECK_THROWS_WITH(writer.add_embedding("e", blank({1, 2}), 1),
                    ContainsSubstring("projector_config.pbtxt: line 1"));
  CHECK(tree_of(scratch.root()) == before);
}

TEST_CASE("threads and writers lose none of each other's embeddings and trials") {
  const Scratch scratch;
  SummaryWriter writers[] = {SummaryWriter(scratch.root()), SummaryWriter(scratch.root())};
  {
    std::vector<std::jthread> threads;
    for (int thread = 0; thread < 4; ++thread) {
      threads.emplace_back([&writer = writers[thread % 2], thread] {
        for (int step = 0; step < 3; ++step) {
          writer.add_embedding(std::to_string(thread), blank({2, 2}), step);
          writer.add_hparams({{"thread", thread}}, {});
        }
      });
    }
  }
  CHECK(count_in(contents(scratch / "projector_config.pbtxt"), "tensor_name") == 12);
  CHECK(scratch.file_count() == 2 + 1 + 12 + 12);
}

TEST_CASE("a hyperparameter keeps its kind") {
  const char* pointer = "sgd";
  CHECK(HParam("adam").text == "adam");
  CHECK(HParam(pointer).text == "sgd");
  CHECK(HParam(true).flag == true);
  CHECK(HParam(std::size_t{0}).number == 0);
}

TEST_CASE("a trial goes to the run that it names") {
  const Scratch scratch;
  SummaryWriter writer(scratch.root());
  writer.add_hparams({{"a", 1}}, {{"own", 0.5}}, 4, {.run_name = "."});
  CHECK(scratch.file_count() == 1);
  CHECK(read_scalars(writer.path()).at(0).tag == "own");
  writer.add_hparams({{"a", 2}}, {{"other", 0.25}}, 5, {.run_name = "sweep/two"});
  CHECK(read_scalars(scratch / "sweep/two").at(0).step == 5);
}

TEST_CASE("a scope's time is the sum of its nodes' durations") {
  const Scratch scratch;
  SummaryWriter writer(scratch.root());
  Graph graph;
  std::vector<Timing> timings;
  const auto run = [&](const Value& node, double micros) {
    timings.push_back({node, static_cast<double>(timings.size()), micros / 1e6});
  };
  const Value twice = graph.variable("a/b/c");
  run(twice, 3);
  for (const char* name : {"a.x", "a", "a_1", "a/b.x", "a-1/z", "a/b/d"}) run(graph.variable(name), 100);
  run(twice, 5);
  for (int i = 0; i < 1000; ++i)
    run(graph.variable((i % 2 == 0 ? "even/n" : "odd/n") + std::to_string(i)), i % 2 == 0 ? 0.1 : 1.4);
  writer.add_timings("run", timings);
  CHECK(scope_micros(writer, "a/b/c") == 8);
  CHECK(scope_micros(writer, "a/b") == 108);
  CHECK(scope_micros(writer, "a") == 308);
  CHECK(scope_micros(writer, "a_1") == 100);
  CHECK(scope_micros(writer, "even") == 51);  // the last node shows 1, so as not to look as if it never ran
  CHECK(scope_micros(writer, "odd") == 700);
}
