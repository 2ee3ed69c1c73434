// write_seeds DIR: a folder of first inputs and a dictionary for each target. weft's own writers make them,
// and what they never write is put together here.
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>
#include <string>

#include <cereal/archives/binary.hpp>
#include <cereal/archives/portable_binary.hpp>

#include <weft/cereal.hpp>
#include <weft/draw/events.hpp>
#include <weft/files.hpp>
#include <weft/interchange/tensorflow/format/checkpoint_slices.hpp>
#include <weft/interchange/tensorflow/format/event_tables.hpp>
#include <weft/interchange/tensorflow/format/meta_graph_def_tables.hpp>
#include <weft/interchange/tensorflow/format/records.hpp>
#include <weft/interchange/tensorflow/format/saved_model.hpp>
#include <weft/interchange/tensorflow/format/tensor_bundle.hpp>
#include <weft/io/file.hpp>
#include <weft/io/protobuf/encode.hpp>

#include "../../support/onnx_models.hpp"
#include "../recipes/mxnet_model.hpp"
#include "../recipes/mxnet_recipes.hpp"
#include "../recipes/tensorflow_graph.hpp"
#include "../recipes/tensorflow_recipes.hpp"
#include "../support/containers.hpp"
#include "../support/harness.hpp"
#include "../support/trainee.hpp"

namespace fuzz::seeds {

namespace proto = weft::detail::proto;
using weft::detail::read_file;

class Target {
 public:
  explicit Target(const std::filesystem::path& folder) : folder_(folder), words_(folder.string() + ".dict") {
    std::filesystem::create_directories(folder);
    add_words(separator);
  }

  void add(std::string_view bytes) {
    std::ofstream(folder_ / std::to_string(count_++), std::ios::binary) << bytes;
  }
  void add(auto format, const std::string& bytes) { add(static_cast<char>(format) + bytes); }

  /// They are parted by spaces.
  void add_words(std::string_view words) {
    for (const std::string_view word : split(words, " ")) {
      std::string escaped;
      for (const char c : word) weft::detail::append_hex(escaped += "\\x", static_cast<unsigned char>(c), 2);
      words_ << '"' << escaped << "\"\n";
    }
  }

 private:
  std::filesystem::path folder_;
  std::ofstream words_;
  int count_ = 0;
};

std::string joined(const std::vector<std::string>& parts) {
  std::string all;
  for (const std::string& part : parts) (all += part) += separator;
  return all;
}

std::map<std::string, weft::Tensor> tensors() {
  std::map<std::string, weft::Tensor> all;
  for (const std::string_view word : split("f(2,3) d() c(0,2) l(2,1,2) b(3) h(2)", " "))
    all[std::string(word)] = tensor_in(word)->sample();
  return all;
}

std::string zip_of(const std::string& member) {
  const std::string name = "a.npy";
  const auto size = static_cast<std::uint32_t>(member.size());
  const std::string sizes = packed(0, size, size, static_cast<std::uint32_t>(name.size()));
  const std::string local = "PK\3\4" + std::string(10, '\0') + sizes + name + member;
  const std::string entry = "PK\1\2" + std::string(12, '\0') + sizes + std::string(14, '\0') + name;
  return local + entry + "PK\5\6" + std::string(8, '\0') +
         packed(static_cast<int>(entry.size()), static_cast<int>(local.size()), '\0', '\0');
}

/// A .params file of one 2x2 array with one stored row, or one stored element.
std::string sparse_params(bool by_rows) {
  constexpr Index one = 1;
  constexpr Index two = 2;
  constexpr Index zero = 0;
  constexpr std::uint32_t v2_magic = 0xF993FAC9;
  const std::string start = packed(Index{0x112}, zero, one, v2_magic);
  const std::string dense = packed(2, two, two, 1, 0, 0);
  return by_rows ? start + packed(1, 2, one, two) + dense + packed(6, 1, one, 1.0F, 2.0F, one, zero)
                 : start + packed(2, 1, one) + dense +
                       packed(6, 1, Index{3}, 6, 1, one, 1.0F, zero, one, one, one, zero);
}

template <class Archive>
std::string archived(const weft::Tensor& tensor) {
  std::ostringstream stream;
  Archive{stream}(tensor);
  return stream.str();
}

void arrays(Target target) {
  const auto path = scratch_path("seed");
  for (const auto& [name, tensor] : tensors()) {
    weft::write_npy(path, tensor);
    target.add(ArrayFormat::npy, read_file(path));
    target.add(ArrayFormat::zip, zip_of(read_file(path)));
    weft::write_params(path, {{name, tensor}, {"undefined", {}}});
    target.add(ArrayFormat::params, read_file(path));
    target.add(ArrayFormat::cereal, archived<cereal::BinaryOutputArchive>(tensor));
    target.add(ArrayFormat::portable_cereal, archived<cereal::PortableBinaryOutputArchive>(tensor));
  }
  for (const bool by_rows : {false, true}) target.add(ArrayFormat::params, sparse_params(by_rows));
  target.add_words("True, >f8 |b1 L, PK\6\6 PK\6\7 \xFF\xFF\xFF\xFF \xC8\xFA\x93\xF9 9223372036854775807");
}

void add_checkpoint(Target& target) {
  const auto row = [](std::uint64_t offset) {
    return proto::encode(
        proto::BundleEntryProto{.dtype = weft::DataType::DT_FLOAT,
                                .shape = weft::detail::to_shape_proto({1, 2}),
                                .offset = offset,
                                .size = 8,
                                .crc32c = weft::detail::masked_crc32c(std::string(8, '\1'))});
  };
  const proto::BundleEntryProto whole{.dtype = weft::DataType::DT_FLOAT,
                                      .shape = weft::detail::to_shape_proto({2, 2}),
                                      .slices = {{.extent = {{0, 1}, {}}}, {.extent = {{1, 1}, {}}}}};
  const auto key = [&](std::size_t slice) {
    return weft::detail::checkpoint::slice_key("w", whole.slices[slice]);
  };
  const std::string rows = joined({"", proto::encode(proto::BundleHeaderProto{.num_shards = 1}), key(0),
                                   row(0), key(1), row(8), "a", row(32), "w", proto::encode(whole)});
  target.add(RecordFormat::checkpoint, rows);
  target.add(RecordFormat::checkpoint, table_block(rows));
  target.add(RecordFormat::checkpoint_index, table_file(table_block(rows)));
}

void records(Target target) {
  const weft::GraphDef graph = TensorFlowGraph("Neg F(2)").def;
  weft::detail::EventWriter writer(scratch_path("log"));
  writer.add_graph(graph);
  writer.add_scalar("loss", 0.5, 1);
  writer.add_text("note", "text", 1);
  writer.add_histogram("weights", weft::Tensor(1.0F), 1);
  writer.add_run_metadata("run", {{"n0", 1, 2}});
  std::vector<std::string> payloads;
  for (weft::detail::RecordReader reader(writer.path()); reader.next();)
    payloads.emplace_back(reader.payload());
  proto::Event scalar;
  scalar.summary.emplace().value.push_back({.tag = "rate",
                                            .tensor = weft::to_tensor_proto(weft::Tensor(0.5)),
                                            .metadata = {.plugin_data = {.plugin_name = "scalars"}}});
  payloads.push_back(proto::encode(scalar));
  payloads.push_back(
      proto::encode(proto::Event{.meta_graph_def = serialize(weft::MetaGraphDef{.graph_def = graph})}));
  for (const std::string& payload : payloads) target.add(RecordFormat::events, payload);
  target.add(RecordFormat::events, joined(payloads));
  target.add(RecordFormat::cut_events, read_file(writer.path()).erase(8, 4));
  add_checkpoint(target);
}

void add_field_names(Target& target, const proto::Schema& schema, std::set<const proto::Schema*>& seen) {
  if (!seen.insert(&schema).second) return;
  for (const proto::Field& field : schema.fields) {
    target.add_words(std::string(field.name) + (field.schema != nullptr ? "{}" : ":1"));
    if (field.schema != nullptr) add_field_names(target, field.schema(), seen);
  }
}

void protobuf(Target target) {
  for (std::size_t i = 0; i < tensorflow_recipes.size(); ++i) {
    const weft::GraphDef graph = TensorFlowGraph(tensorflow_recipes[i]).def;
    target.add(i % 2 == 0 ? serialize(graph) : to_text(graph));
  }
  weft::MetaGraphDef meta{
      .meta_info_def = {.tags = {"serve"}},
      .graph_def = quantize_training(TensorFlowGraph("Tanh F(1); MatMul $1 f(1) T=:f").def, 8),
      .saver_def = {"name", "save", "restore"}};
  meta.collection_def["variables"].bytes_list = {{"\x0a\x03v:0"}};
  meta.collection_def["rates"].float_list = {{0.5F}};
  target.add(serialize(meta));
  meta.graph_def.node.resize(1);
  target.add(to_text(meta));
  target.add("saved_model_schema_version: 1 meta_graphs {" + to_text(meta) + '}');
  target.add("\x08\x01\x12" + varints(serialize(meta).size()) + serialize(meta));
  std::set<const proto::Schema*> seen;
  add_field_names(target, proto::schema_of<proto::SavedModel>(), seen);
  target.add_words(
      R"(\ud83d\ude00 \U0010ffff \x7f \377 0x10 1e999 -inf nan [1,2] <> # DT_STRING _output_shapes)");
}

void onnx(Target target) {
  using namespace onnx_models;
  for (const weft::OnnxModel& model : {dense(), nested()}) target.add(serialize(model));
  weft::write_onnx(scratch_path("m"), dense(300), {.external_data = true});
  target.add(read_file(scratch_path("m")) + std::string(separator) + read_file(scratch_path("m.data")));
  target.add_words(
      "location offset length ../ axis axes perm to value kernel_shape strides pads group num_scan_inputs "
      "Scan Conv Gemm Slice Gather Concat Reshape Shape Expand Tile Pad Resize TopK Split Range LSTM Einsum");
}

void symbol_json(Target target) {
  for (const std::string& recipe : mxnet_recipes) target.add(to_text(MxnetModel(recipe).symbol));
  weft::Symbol old = MxnetModel("BatchNorm F(2) gamma_lr_mult=2; argmax $1 axis=-1; _foreach $1").symbol;
  old.mxnet_version = 800;
  old.nodes.back().control_deps = {0};
  old.nodes.back().subgraphs = {MxnetModel("numpy; _Plus F(2) F(2)").symbol};
  target.add(to_text(old));
  target.add_words(
      R"("param":{}, "attr":{}, "backward_source_id":-1, \u0000 /**/ 2147483647 1048575 lr_mult)");
}

void safetensors(Target target) {
  const auto add = [&](const std::string& file) {
    std::uint64_t size = 0;
    std::memcpy(&size, file.data(), sizeof size);
    target.add(file);
    target.add(file.substr(sizeof size).insert(size, separator));
  };
  for (const auto& [name, tensor] : tensors()) {
    std::ostringstream stream;
    weft::write_safetensors(stream, {{{name, tensor}, {"undefined", {}}}, {{"key", "value"}}});
    add(stream.str());
  }
  Trainee trainee;
  trainee.trainer.fit(tensor_in("f(4,2)")->sample().as<float>(), tensor_in("f(4)")->sample().as<float>(),
                      {.progress_bar = nullptr});
  const auto add_saved = [&](const auto& object) {
    std::ostringstream stream;
    weft::save(stream, object);
    add(stream.str());
  };
  add_saved(trainee.trainer);
  add_saved(trainee.model);
  target.add_words(
      R"("BOOL" "BF16" null \u0000 weft.undefined: __metadata__ 9223372036854775807 -1 nan 1e999)");
}

void recipes(Target target, const std::vector<std::string>& all) {
  for (const std::string& recipe : all) target.add(recipe);
  target.add_words("True False None 1L +1 [] ()");
}

}  // namespace fuzz::seeds

int main(int argc, char** argv) {
  namespace seeds = fuzz::seeds;
  fuzz::require(argc == 2, "usage: write_seeds DIR");
  const std::filesystem::path folder = argv[1];
  seeds::arrays(seeds::Target(folder / "arrays"));
  seeds::records(seeds::Target(folder / "records"));
  seeds::protobuf(seeds::Target(folder / "protobuf"));
  seeds::onnx(seeds::Target(folder / "onnx"));
  seeds::symbol_json(seeds::Target(folder / "symbol_json"));
  seeds::safetensors(seeds::Target(folder / "safetensors"));
  seeds::recipes(seeds::Target(folder / "tensorflow"), fuzz::tensorflow_recipes);
  seeds::recipes(seeds::Target(folder / "mxnet"), fuzz::mxnet_recipes);
}
