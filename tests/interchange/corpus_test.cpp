#include <cstdlib>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include <weft/files.hpp>
#include <weft/interchange/tensorflow/format/node_names.hpp>
#include <weft/io/checksums.hpp>

#include "support/scratch.hpp"

using namespace weft;
using nlohmann::json;
using std::filesystem::path;

namespace {

/// The corpus files under `folder` whose names end in `ending`. Skips the test without a corpus.
std::set<std::string> corpus_files(const char* folder, const char* ending) {
  const char* corpus = std::getenv("WEFT_CORPUS");
  if (corpus == nullptr || *corpus == '\0') SKIP("WEFT_CORPUS is not set");
  std::set<std::string> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(path(corpus) / folder)) {
    if (entry.path().string().ends_with(ending)) files.insert(entry.path().string());
  }
  REQUIRE_FALSE(files.empty());
  return files;
}

json read_json(const path& file) { return json::parse(contents(file)); }

Symbol symbol_beside(const std::string& file, const std::string& ending) {
  return read_symbol(file.substr(0, file.size() - ending.size()) + "-symbol.json");
}

json count_parts(const GraphDef& graph) {
  std::map<std::string, int> ops;
  int edges[2] = {};
  for (const NodeDef& node : graph.node) {
    ++ops[node.op];
    for (const std::string& input : node.input) ++edges[input.starts_with('^') ? 1 : 0];
  }
  json functions = json::object();
  for (const FunctionDef& function : graph.library.function)
    functions[function.signature.name] = function.node_def.size();
  return {{"nodes", graph.node.size()},          {"data_edges", edges[0]}, {"control_edges", edges[1]},
          {"producer", graph.versions.producer}, {"op_counts", ops},       {"functions", functions}};
}

}  // namespace

TEST_CASE("corpus: MXBoard mode gives MXBoard's NodeDefs") {
  for (const std::string& file : corpus_files("mxnet", ".nodes.json")) {
    CAPTURE(file);
    std::vector<NodeDef> expected;
    for (const json& node : read_json(file)) {
      expected.push_back({.name = node["name"], .op = node["op"], .input = node["input"]});
      if (node.contains("param") && !node["param"].is_null())
        expected.back().attr["param"].s = node["param"].get<std::string>();
    }
    CHECK((to_node_defs(symbol_beside(file, ".nodes.json"), {.mxboard = true}) == expected));
  }
}

TEST_CASE("corpus: old symbols are upgraded") {
  for (const std::string& file : corpus_files("mxnet", ".counts.json")) {
    CAPTURE(file);
    const json counts = read_json(file);
    const Symbol symbol = symbol_beside(file, ".counts.json");
    CHECK(symbol.nodes.size() == counts["nodes_after_upgrade"].get<std::size_t>());
    CHECK(symbol.heads.size() == counts["heads"].get<std::size_t>());
    std::map<std::string, int> ops;
    for (const Symbol::Node& node : symbol.nodes) ++ops[node.op];
    for (const auto& [op, count] : counts["ops"].items())
      CHECK(ops[counts["ops_renamed_by_upgrade"].value(op, op)] == count.get<int>());
  }
}

TEST_CASE("corpus: symbols survive a round trip, and their names become unique") {
  for (const std::string& file : corpus_files("mxnet", "-symbol.json")) {
    CAPTURE(file);
    const Symbol symbol = read_symbol(file);
    CHECK(parse_symbol(to_text(symbol)) == symbol);
    const json original = read_json(file);
    const json written = to_symbol_json(symbol);
    for (const char* key : {"arg_nodes", "node_row_ptr", "heads"}) {
      if (original.contains("node_row_ptr")) CHECK(written[key].dump() == original[key].dump());
    }
    std::set<std::string> names;
    for (const NodeDef& node : to_node_defs(symbol)) names.insert(detail::legal_node_name(node.name));
    CHECK(names.size() == symbol.nodes.size());
  }
}

TEST_CASE("corpus: graphs, meta graphs and logs read as TensorFlow reads them") {
  for (const std::string& file : corpus_files("tensorflow", "expected.json")) {
    CAPTURE(file);
    const json expected = read_json(file);
    const path source = path(file).replace_filename(expected["file"].get<std::string>());
    const GraphDef graph = read_graph_def(source);
    CHECK(count_parts(graph).dump() == expected["graph"].dump());
    if (const path binary = path(file).replace_extension(".pb"); exists(binary))
      CHECK(read_graph_def(binary) == graph);
    if (!expected.contains("collections")) continue;
    const MetaGraphDef meta = read_meta_graph_def(source);
    CHECK(meta.meta_info_def.tensorflow_version == expected["written_by"].get<std::string>());
    CHECK(meta.collection_def.size() == expected["collections"].size());
    for (const auto& [name, facts] : expected["collections"].items()) {
      const CollectionDef& collection = meta.collection_def.at(name);
      const auto& list = facts["kind"] == "node_list" ? collection.node_list : collection.bytes_list;
      CHECK(list.value().value.size() == facts["count"].get<std::size_t>());
    }
    CHECK(serialize(meta).size() == file_size(source));
  }
}

TEST_CASE("corpus: graphs survive binary and text") {
  for (const std::string& file : corpus_files("tensorflow", "graph.pb")) {
    CAPTURE(file);
    const GraphDef graph = read_graph_def(file);
    const std::string text = to_text(graph);
    CHECK((serialize(parse_graph_def(serialize(graph))) == serialize(graph)));
    CHECK((to_text(parse_graph_def(text)) == text));
  }
}

TEST_CASE("corpus: scalars are read back") {
  const path file = *corpus_files("tensorflow/events/scalars_histograms", "expected.json").begin();
  json scalars;
  for (const ScalarEvent& scalar : read_scalars(file.parent_path())) {
    scalars[scalar.tag].push_back({{"step", scalar.step}, {"value", scalar.value}});
  }
  CHECK(scalars.dump() == read_json(file)["scalars"].dump());
}

TEST_CASE("corpus .params files hold the arrays that an independent reader found") {
  for (const std::string& file : corpus_files("mxnet", ".params")) {
    CAPTURE(file);
    const auto tensors = read_params(file);
    const json expected = read_json(path(file).replace_extension(".tensors.json"));
    REQUIRE(tensors.size() == expected.size());
    for (std::size_t i = 0; i < expected.size(); ++i) {
      const json& facts = expected[i];
      const Tensor& tensor =
          tensors.at(facts["name"].is_null() ? std::to_string(i) : facts["name"].get<std::string>());
      CHECK(name_of(tensor.dtype()) == facts["dtype"].get<std::string>());
      CHECK(tensor.shape() == Shape(facts["shape"].get<std::vector<Index>>()));
      CHECK(detail::zip_crc32(detail::bytes_of(tensor)) ==
            std::stoul(facts["crc32"].get<std::string>(), nullptr, 16));
    }
  }
}

TEST_CASE("corpus checkpoints hold the values that TensorFlow reads") {
  for (const std::string& file : corpus_files("tensorflow", ".index")) {
    const path index = file;
    const path folder = index.parent_path();
    const json files = read_json(folder / "expected.json")["checkpoint"];
    std::map<std::string, Tensor> expected;
    for (const auto& entry : files.items())
      expected[entry.key()] = read_npy(folder / entry.value().get<std::string>());
    CHECK(read_tensorflow_checkpoint(folder / index.stem()).tensors == expected);
  }
}
