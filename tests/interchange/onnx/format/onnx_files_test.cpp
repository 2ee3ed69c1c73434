#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include <weft/draw/picture.hpp>
#include <weft/interchange/onnx/format/model_io.hpp>
#include <weft/interchange/op_list.hpp>

#include "support/onnx_models.hpp"
#include "support/scratch.hpp"

using namespace std::string_literals;
using namespace weft;

namespace {

template <class T>
std::vector<T> onnx_elements(const auto& stored) {
  const Tensor tensor = to_tensor(stored);
  return {tensor.data<T>(), tensor.data<T>() + tensor.size()};
}

/// A model whose weight, of 24 bytes, is said to be in another file.
std::string with_weight_at(const std::vector<OnnxEntry>& place) {
  OnnxModel model = onnx_models::dense();
  model.graph.initializer[0] = {.dims = {2, 3},
                                .data_type = OnnxDataType::float32,
                                .name = "w",
                                .external_data = place,
                                .data_location = 1};
  return serialize(model);
}

}  // namespace

TEST_CASE("an ONNX tensor's elements come from any field that may hold them") {
  using enum OnnxDataType;
  CHECK(onnx_elements<std::int8_t>(OnnxTensor{.dims = {2}, .data_type = int8, .int32_data = {-3, 4}}) ==
        std::vector<std::int8_t>{-3, 4});
  CHECK(onnx_elements<std::uint32_t>(OnnxTensor{.data_type = uint32, .uint64_data = {4'000'000'000}}) ==
        std::vector{4'000'000'000U});
  CHECK(onnx_elements<std::int8_t>(OnnxTensor{.dims = {3}, .data_type = int4, .raw_data = "\x8F\x07"}) ==
        std::vector<std::int8_t>{-1, -8, 7});
  CHECK(onnx_elements<float>(OnnxTensor{.dims = {2}, .data_type = float8e4m3fn, .raw_data = "\x7E\x81"}) ==
        std::vector{448.0F, -0x1p-9F});
  const OnnxSparseTensor sparse{{.dims = {1}, .data_type = float32, .float_data = {5}},
                                {.dims = {1, 2}, .data_type = int64, .int64_data = {1, 0}},
                                {2, 2}};
  CHECK(onnx_elements<float>(sparse) == std::vector{0.0F, 0.0F, 5.0F, 0.0F});

  CHECK_THROWS_WITH(to_tensor(OnnxTensor{.dims = {3}, .data_type = float32, .float_data = {1}, .name = "w"}),
                    ContainsSubstring("'w' has 4 bytes"));
  CHECK_THROWS_WITH(to_tensor(OnnxTensor{.dims = {-1}, .data_type = float32}), ContainsSubstring("negative"));
  CHECK_THROWS_WITH(to_tensor(OnnxTensor{.data_type = string}), ContainsSubstring("holds string"));
  CHECK_THROWS_WITH(to_tensor(OnnxSparseTensor{sparse.values, sparse.indices, {1, 2}}),
                    ContainsSubstring("the index 1"));
  CHECK_THROWS_WITH(to_tensor(OnnxSparseTensor{sparse.values, sparse.indices, {1 << 20, 1 << 20}}),
                    ContainsSubstring("max_tensor_bytes"));
}

TEST_CASE_METHOD(Scratch, "an ONNX model comes back whole, with the fields that weft does not know") {
  const std::string doc_string = "\x32\x02hi";
  const OnnxModel model = parse_onnx(serialize(onnx_models::nested()) + doc_string);
  CHECK(model.graph == onnx_models::nested().graph);
  CHECK_THAT(serialize(model), ContainsSubstring(doc_string));
  write_onnx(*this / "nested.onnx", model);
  CHECK(read_onnx(*this / "nested.onnx") == model);
  write_onnx(*this / "wide.onnx", onnx_models::dense(3000));
  CHECK(read_onnx(*this / "wide.onnx") == onnx_models::dense(3000));
  CHECK_THROWS_WITH(parse_onnx(serialize(model), {.max_nesting = 4}), ContainsSubstring("max_nesting"));
}

TEST_CASE_METHOD(Scratch, "what is no whole ONNX model is refused, by name where it has one") {
  const std::string bytes = serialize(onnx_models::dense());
  for (std::size_t size = 0; size < bytes.size(); ++size)
    CHECK_THROWS_AS(parse_onnx(bytes.substr(0, size)), FileError);
  for (const auto& [content, named] : {std::pair("PK\3\4"s, "torch.onnx.export"),
                                       {"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
                                       {"\x14\0\0\0ORTM\0\0"s, ".ort format"},
                                       {"{\"nodes\": []}", "read_symbol"}}) {
    CHECK_THROWS_WITH(read_onnx(write("other.onnx", content)),
                      ContainsSubstring("other.onnx") && ContainsSubstring(named));
  }
}

TEST_CASE_METHOD(Scratch, "external data is written beside a model and read back") {
  write_onnx(*this / "m.onnx", onnx_models::dense(3000), {.external_data = true});
  CHECK(contents(*this / "m.onnx").size() < 300);
  CHECK(contents(*this / "m.onnx.data").size() == 24'000);
  CHECK(to_tensor(read_onnx(*this / "m.onnx").graph.initializer[0]) ==
        to_tensor(onnx_models::dense(3000).graph.initializer[0]));
  CHECK_THROWS_WITH(write_onnx(*this / "n.onnx", parse_onnx(contents(*this / "m.onnx"))),
                    ContainsSubstring("in another file"));
}

TEST_CASE_METHOD(Scratch, "external data stays inside the model's folder, and has the right length") {
  namespace fs = std::filesystem;
  fs::create_directories(*this / "model");
  fs::create_directories(*this / "blobs");
  const auto outside = write("blobs/weights", std::string(24, '\0'));
  write("model/inside", std::string(30, '\0'));
  fs::create_symlink("../blobs/weights", *this / "model/link");
  const auto read = [&](const std::vector<OnnxEntry>& place) {
    return read_onnx(write("model/m.onnx", with_weight_at(place)));
  };
  CHECK(read({{"location", "inside"}, {"offset", "6"}}).graph.initializer[0].raw_data.size() == 24);
  for (const std::string& location :
       {"../blobs/weights"s, "a/../../blobs/weights"s, outside.string(), "link"s})
    CHECK_THROWS_WITH(read({{"location", location}}), ContainsSubstring("outside the model's folder"));
  CHECK_THROWS_WITH(read({{"location", "absent"}}), ContainsSubstring("'absent', which cannot be opened"));
  CHECK_THROWS_WITH(read({{"location", "inside"}, {"offset", "7"}}), ContainsSubstring("cut short"));
  CHECK_THROWS_WITH(read({{"location", "inside"}, {"length", "30"}}), ContainsSubstring("take 24"));
  CHECK_THROWS_WITH(read({{"location", "inside"}, {"offset", "-1"}}), ContainsSubstring("not a count"));

  // As in Hugging Face's cache, where the model is a link into the same folder.
  write("blobs/graph", with_weight_at({{"location", "link"}}));
  fs::create_symlink("../blobs/graph", *this / "model/cached.onnx");
  CHECK(read_onnx(*this / "model/cached.onnx").graph.initializer[0].raw_data.size() == 24);
}

TEST_CASE("the ops and the picture of an ONNX model follow its subgraphs and calls") {
  const OnnxModel model = onnx_models::nested();
  CHECK(stripped_op_list(model) ==
        std::set<std::string>{"If", "Loop", "Mul", "Sigmoid", "com.example.Mystery"});
  std::map<std::string, std::vector<std::string>> inputs;
  for (const NodeDef& node : to_graph_def(model).node) inputs[node.name] = node.input;
  CHECK(inputs.at("if") == std::vector{"choice"s, "if/then_branch/call"s, "if/else_branch/loop"s});
  CHECK(inputs.at("if/else_branch/loop/state") == std::vector{"x"s, "if/else_branch/loop/Mystery"s});
  CHECK_THAT(to_dot(model), ContainsSubstring("sigmoid") && ContainsSubstring("com.example.Mystery"));
}
