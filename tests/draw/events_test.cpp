#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include <weft/draw/events.hpp>
#include <weft/interchange/tensorflow/format/event_reader.hpp>
#include <weft/interchange/tensorflow/format/event_tables.hpp>
#include <weft/interchange/tensorflow/format/graph_def_io.hpp>
#include <weft/interchange/tensorflow/format/records.hpp>
#include <weft/interchange/tensorflow/format/tensor_proto.hpp>
#include <weft/io/checksums.hpp>
#include <weft/io/open_file.hpp>
#include <weft/io/protobuf/decode.hpp>
#include <weft/io/protobuf/encode.hpp>

#include "support/file_size_limit.hpp"
#include "support/scratch.hpp"

using namespace weft;
using detail::EventWriter;
using detail::proto::Event;

namespace {

GraphDef graph_named(const std::string& name) { return {.node = {{.name = name, .op = "NoOp"}}}; }

std::filesystem::path write_events(const Scratch& scratch, const std::vector<Event>& events) {
  detail::File file(scratch / "log", scratch.root());
  for (const Event& event : events) detail::write_record(file, detail::proto::encode(event));
  return file.path();
}

Event last_event(const EventWriter& writer) {
  Event event;
  for (detail::RecordReader records(writer.path()); records.next();)
    event = detail::proto::decode<Event>(records.payload());
  return event;
}

}  // namespace

TEST_CASE("the record checksum is masked CRC-32C") {
  CHECK(detail::crc32c("123456789") == 0xE3069283);
  CHECK(detail::masked_crc32c("123456789") == 0xC78AB0E5);
}

TEST_CASE("threads can share a writer") {
  const Scratch scratch;
  {
    EventWriter writer(scratch / "new/run");
    std::vector<std::jthread> threads;
    for (const char* tag : {"a", "b", "c", "d"}) {
      threads.emplace_back([&writer, tag] {
        for (int step = 0; step < 200; ++step) writer.add_scalar(tag, step * 0.5, step);
      });
    }
  }
  std::map<std::string, std::int64_t> counts;
  for (const ScalarEvent& scalar : read_scalars(scratch.root())) {
    REQUIRE(scalar.step == counts[scalar.tag]++);
    REQUIRE(scalar.value == static_cast<double>(scalar.step) * 0.5);
  }
  CHECK(counts == std::map<std::string, std::int64_t>{{"a", 200}, {"b", 200}, {"c", 200}, {"d", 200}});
}

TEST_CASE("a log gives its last graph, without large attributes") {
  const Scratch scratch;
  EventWriter first(scratch.root());
  CHECK_THROWS_WITH(read_graph_def(scratch.root()), ContainsSubstring("holds no graph"));
  first.add_graph(graph_named("old"));
  GraphDef graph = graph_named("new");
  graph.node[0].attr = {{"small", {.i = 1}},
                        {"value", {.tensor = to_tensor_proto(Tensor(DType::float32, {300}))}}};
  EventWriter(scratch.root()).add_graph(graph);
  graph.node[0].attr = {{"small", {.i = 1}}, {"_too_large_attrs", {.list = ListValue{.s = {"value"}}}}};
  CHECK(read_graph_def(scratch.root()) == graph);
  CHECK(read_graph_def(first.path()) == graph_named("old"));
}

TEST_CASE("a meta graph stands in for a missing graph") {
  const Scratch scratch;
  const Event meta{.meta_graph_def = serialize(MetaGraphDef{.graph_def = graph_named("meta")})};
  const Event plain{.graph_def = serialize(graph_named("plain"))};
  CHECK(read_graph_def(write_events(scratch, {meta})) == graph_named("meta"));
  CHECK(read_graph_def(write_events(scratch, {plain, meta})) == graph_named("plain"));
  CHECK(read_meta_graph_def(write_events(scratch, {plain, meta})).graph_def == graph_named("meta"));
}

TEST_CASE("a directory of several runs is not guessed at") {
  const Scratch scratch;
  CHECK_THROWS_WITH(read_graph_def(scratch.root()), ContainsSubstring("no event file"));
  EventWriter(scratch / "train").add_graph(graph_named("train"));
  EventWriter validation(scratch / "validation");
  CHECK(read_graph_def(scratch.root()) == graph_named("train"));
  CHECK_THROWS_WITH(read_scalars(scratch.root()), ContainsSubstring("several runs"));
  validation.add_graph(graph_named("validation"));
  CHECK_THROWS_WITH(read_graph_def(scratch.root()), ContainsSubstring("several runs"));
}

TEST_CASE("a log is read as far as a record that is unfinished or damaged") {
  const Scratch scratch;
  EventWriter writer(scratch.root());
  writer.add_scalar("a", 1, 1);
  const std::size_t last_record = contents(writer.path()).size();
  writer.add_scalar("a", 2, 2);
  writer.flush();
  const std::string bytes = contents(writer.path());
  for (std::size_t at = last_record; at < bytes.size(); ++at) {
    CHECK(read_scalars(scratch.write("cut", bytes.substr(0, at))).size() == 1);
    std::string corrupt = bytes;
    corrupt[at] ^= 1;
    CHECK(read_scalars(scratch.write("bad", corrupt)).size() == 1);
    CHECK_THROWS_WITH(read_graph_def(scratch / "bad"),
                      ContainsSubstring("bad: the record at offset " + std::to_string(last_record)));
  }
  CHECK_THROWS_WITH(read_scalars(scratch.write("other", "not a log at all")),
                    ContainsSubstring("other: the record at offset 0 is corrupt"));
}

TEST_CASE("damage to one file of a log hides nothing of the others") {
  const Scratch scratch;
  EventWriter first(scratch.root());
  first.add_graph(graph_named("early"));
  first.add_scalar("a", 1, 1);
  std::ofstream(first.path(), std::ios::app) << std::string(100, '\0');
  scratch.write("events.out.tfevents.0", "damaged from the start");
  EventWriter(scratch.root()).add_scalar("a", 2, 2);
  CHECK(read_scalars(scratch.root()).size() == 2);
  CHECK(read_graph_def(scratch.root()) == graph_named("early"));
}

TEST_CASE("a write that finds the disk full leaves the log whole") {
  const Scratch scratch;
  EventWriter writer(scratch.root());
  std::int64_t steps = 0;
  for (const std::size_t room : {0U, 5U, 20U, 9000U}) {
    const std::string before = contents(writer.path());
    CHECK_THAT(error_with_files_up_to(before.size() + room,
                                      [&] { writer.add_text("long", std::string(10'000, 'x'), 0); }),
               ContainsSubstring("cannot write: File too large"));
    CHECK(contents(writer.path()) == before);
    writer.add_scalar("a", 1, steps++);
    CHECK(std::ssize(read_scalars(writer.path())) == steps);
  }
}

TEST_CASE("scalars that TensorFlow 2 stores as tensors are read") {
  const Scratch scratch;
  const auto path = write_events(
      scratch, {{.summary = detail::proto::Summary{
                     {{.tag = "loss", .tensor = to_tensor_proto(Tensor(0.5F)), .metadata = {{"scalars"}}},
                      {.tag = "other", .tensor = to_tensor_proto(Tensor(9.0F))},
                      {.tag = "loss", .tensor = to_tensor_proto(Tensor(0.25))}}}}});
  const auto scalars = read_scalars(path);
  REQUIRE(scalars.size() == 2);
  CHECK(scalars[1].value == 0.25);
}

TEST_CASE("a histogram counts every value once") {
  const Scratch scratch;
  EventWriter writer(scratch.root());
  writer.add_histogram("h", std::vector<int>{-32, 0, 0, 32}, 1);
  const auto spread = *last_event(writer).summary->value[0].histo;
  CHECK(std::vector{spread.min, spread.max, spread.num, spread.sum_squares} ==
        std::vector<double>{-32, 32, 4, 2048});
  CHECK(std::vector{spread.bucket[0], spread.bucket[32], spread.bucket[63]} == std::vector<double>{1, 2, 1});
  CHECK(spread.bucket_limit.back() == 32);
  writer.add_histogram("h", std::vector<float>{7, 7}, 2);
  CHECK(last_event(writer).summary->value[0].histo->bucket == std::vector<double>{2});
  CHECK_THROWS_WITH(writer.add_histogram("h", Tensor(std::numeric_limits<float>::infinity()), 3),
                    ContainsSubstring("element 0 of 'h' is inf"));
}

TEST_CASE("a node that took no time still shows in run metadata") {
  const Scratch scratch;
  EventWriter writer(scratch.root());
  writer.add_run_metadata("step 1", {{.name = "a"}});
  CHECK(last_event(writer)
            .tagged_run_metadata->run_metadata.step_stats.dev_stats[0]
            .node_stats[0]
            .all_end_rel_micros == 1);
}
