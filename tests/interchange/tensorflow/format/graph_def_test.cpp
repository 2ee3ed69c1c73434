#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include <weft/interchange/tensorflow/format/graph_def_io.hpp>
#include <weft/interchange/tensorflow/format/tensor_proto.hpp>
#include <weft/io/protobuf/wire.hpp>

#include "support/scratch.hpp"

using namespace std::string_literals;
using namespace weft;

namespace {

const std::string every_kind = R"(
node {
  name: "a" op: "Op" input: "b:1" input: "^c" device: "/cpu:0"
  attr { key: "s" value { s: "\000\377\n\"" } }
  attr { key: "i" value { i: 0 } }
  attr { key: "f" value { f: 0.1 } }
  attr { key: "b" value { b: false } }
  attr { key: "type" value { type: DT_HALF_REF } }
  attr { key: "shape" value { shape { dim { size: -1 name: "n" } dim {} } } }
  attr { key: "tensor" value { tensor { dtype: DT_INT32 tensor_shape {} int_val: -7 scomplex_val: 1 } } }
  attr { key: "placeholder" value { placeholder: "T" } }
  attr { key: "func" value { func { name: "f" attr { key: "n" value { i: -9223372036854775808 } } } } }
  attr { key: "empty" value { list {} } }
  attr { key: "list" value { list { s: "" i: [1, -2] f: -inf b: [t, 0] type: 1 shape {} tensor {} func { name: "g" } } } }
  experimental_type { type_id: TFT_PRODUCT args { type_id: TFT_TENSOR } }
}
library { function { signature { name: "f" is_stateful: true } ret { key: "y" value: "x" } } }
versions { producer: 27 bad_consumers: 3 }
)";

AttrValue parse_value(const std::string& value) {
  return parse_graph_def("node { attr { key: 'k' value { " + value + " } } }").node[0].attr.at("k");
}

std::string delimited(int number, const std::string& payload) {
  std::string out(1, static_cast<char>(number << 3 | 2));
  detail::proto::append_varint(out, payload.size());
  return out + payload;
}

std::string graph_with_value(const std::string& value) {
  return delimited(1, delimited(2, "Op") + delimited(5, delimited(2, value) + delimited(1, "k")));
}

}  // namespace

TEST_CASE("a GraphDef has the bytes that protobuf defines") {
  const GraphDef graph{.node = {{.name = "a", .op = "B", .attr = {{"z", {.b = false}}, {"n", {.i = 300}}}}},
                       .versions = {.producer = 100}};
  CHECK(serialize(graph) ==
        "\x0a\x19\x0a\1a\x12\1B\x2a\x08\x0a\1n\x12\3\x18\xac\2\x2a\7\x0a\1z\x12\2\x28\0\x22\2\x08\x64"s);
  CHECK(to_text(GraphDef{.node = {{.name = "a\"\xC3"}}}) == "node {\n  name: \"a\\\"\\303\"\n}\n");
}

TEST_CASE("every kind of attribute survives binary and text") {
  const GraphDef graph = parse_graph_def(every_kind);
  const auto& attr = graph.node.at(0).attr;
  CHECK(attr.at("s").s == "\0\377\n\""s);
  CHECK(attr.at("i").i == 0);
  CHECK(attr.at("f").f == 0.1F);
  CHECK(attr.at("b").b == false);
  CHECK(attr.at("type").type == DataType{119});
  CHECK(attr.at("shape").shape->dim.at(0).size == -1);
  CHECK(to_tensor(*attr.at("tensor").tensor) == Tensor(-7));
  CHECK(*attr.at("placeholder").placeholder == "T");
  CHECK(attr.at("func").func->attr.at("n").i == std::numeric_limits<std::int64_t>::min());
  CHECK(attr.at("empty").list.has_value());
  CHECK(attr.at("list").list->b == std::vector<std::uint8_t>{1, 0});
  CHECK(graph.library.function.at(0).ret.at("y") == "x");
  CHECK(parse_graph_def(serialize(graph)) == graph);
  CHECK(serialize(parse_graph_def(to_text(graph))) == serialize(graph));
  CHECK_THAT(to_text(graph), ContainsSubstring("type_id: TFT_TENSOR") && ContainsSubstring("tensor_shape {"));
}

TEST_CASE("unknown fields are kept in binary, and shown as comments in text") {
  const std::string unknown = "\xf8\x06\x05\xf3\x06\x08\x01\xf4\x06";  // field 111, then the group 110
  const std::string bytes = delimited(1, delimited(1, "a") + delimited(2, "Op") + unknown) + unknown;
  CHECK(serialize(parse_graph_def(bytes)) == bytes);
  CHECK_THAT(to_text(parse_graph_def(bytes)),
             ContainsSubstring(R"(# unknown field 111, encoded: "\370\006\005")"));
}

TEST_CASE("the binary reader follows protobuf's merging rules") {
  const auto value = [](const std::string& bytes) {
    return parse_graph_def(graph_with_value(bytes)).node[0].attr.at("k");
  };
  CHECK(value(delimited(1, "\x18\1" + delimited(3, "\2\3")) + delimited(1, "\x18\4")).list->i ==
        std::vector<std::int64_t>{1, 2, 3, 4});
  CHECK(value(delimited(2, "first") + "\x18\5") == AttrValue{.i = 5});
  CHECK(parse_graph_def("node { attr { key: 'k' value { s: 'x' } } attr { key: 'k' value { i: 1 } } }")
            .node[0]
            .attr.at("k") == AttrValue{.i = 1});
}

TEST_CASE("the text reader takes every spelling") {
  CHECK(parse_graph_def("\xEF\xBB\xBF# {'\r\nnode : [<name: 'a' \"b\"; input: ['x', 'y'],>, {op:'O'}]\r\n") ==
        GraphDef{.node = {{.name = "ab", .input = {"x", "y"}}, {.op = "O"}}});
  CHECK(parse_value(R"(s: "\x41\101\u00e9\U0001F600\ud83d\ude00\t\?#")").s ==
        "AA\u00e9\U0001F600\U0001F600\t?#");
  CHECK(parse_value("list { i: [0x10, 010, - 3, 0] }").list->i == std::vector<std::int64_t>{16, 8, -3, 0});
  const float infinity = std::numeric_limits<float>::infinity();
  CHECK(parse_value("list { f: [1.5f, .5, 5., 1e+2, Infinity, -inf, 1e999, 1e-999] }").list->f ==
        std::vector<float>{1.5F, 0.5F, 5, 100, infinity, -infinity, infinity, 0});
  CHECK(std::isnan(*parse_value("f: nan").f));
}

TEST_CASE("floats keep their bits in text") {
  for (const float value : {7.038531e-26F, -0.0F, 1e-45F, std::numeric_limits<float>::max()}) {
    const GraphDef graph{.node = {{.attr = {{"f", {.f = value}}}}}};
    CHECK(serialize(parse_graph_def(to_text(graph))) == serialize(graph));
  }
}

TEST_CASE("bad text gives the line, the column and the cause") {
  CHECK_THROWS_WITH(parse_graph_def("node {\n  nmae: 'a' }"),
                    "line 2, column 3: NodeDef has no field 'nmae'");
  CHECK_THROWS_WITH(parse_graph_def("node { op: 'a' op: 'b' }"), ContainsSubstring("'op' twice"));
  CHECK_THROWS_WITH(parse_graph_def("node {\n op: 'a'\n"),
                    ContainsSubstring("line 3") && ContainsSubstring("cut short"));
  CHECK_THROWS_WITH(parse_graph_def("node { op: 'a\n' }"), ContainsSubstring("closing quote"));
  CHECK_THROWS_WITH(parse_graph_def("node {} // no"), ContainsSubstring("found '// no'"));
  CHECK_THROWS_WITH(parse_graph_def("versions { producer: 2147483648 }"), ContainsSubstring("out of range"));
  CHECK_THROWS_WITH(parse_value("i: 1 s: ''"), ContainsSubstring("both 'i' and 's'"));
  CHECK_THROWS_WITH(parse_value("i: 1.5"), ContainsSubstring("expected an integer"));
  CHECK_THROWS_WITH(parse_value("f: 1,5"), ContainsSubstring("no field '5'"));
  CHECK_THROWS_WITH(parse_value("type: DT_REAL"), ContainsSubstring("'DT_REAL' is not a value"));
  CHECK_THROWS_WITH(parse_value(R"(s: "\q")"), ContainsSubstring("unknown escape"));
}

TEST_CASE("a cut or corrupt binary file gives its name and an offset") {
  const Scratch scratch;
  const std::string bytes = serialize(GraphDef{.node = parse_graph_def(every_kind).node});
  for (std::size_t size = 6; size < bytes.size(); size += 7) {
    CHECK_THROWS_WITH(read_graph_def(scratch.write("cut.pb", bytes.substr(0, size))),
                      ContainsSubstring("cut.pb: offset"));
  }
  CHECK_THROWS_WITH(parse_graph_def(delimited(1, "\x08\1")),
                    ContainsSubstring("offset 3: the field 'name' of NodeDef"));
  CHECK_THROWS_WITH(read_graph_def(scratch.write("none.pbtxt", "# nothing\n")),
                    ContainsSubstring("without a graph"));
  CHECK_THROWS_WITH(read_graph_def(scratch.write("a.json", "{}")), ContainsSubstring("read_symbol"));
}

TEST_CASE("nesting is limited, and a caller can raise the limit") {
  const std::string text =
      "node { op: 'A' " + repeated("attr { key: 'f' value { func { ", 60) + repeated("}}}", 60) + "}";
  const Limits raised{.max_nesting = 122};
  const std::string bytes = serialize(parse_graph_def(text, raised));
  CHECK_THROWS_WITH(parse_graph_def(text, {.max_nesting = 121}),
                    ContainsSubstring("line 1") && ContainsSubstring("max_nesting"));
  CHECK_THROWS_WITH(parse_graph_def(bytes), ContainsSubstring("more than 100 deep"));
  CHECK(serialize(parse_graph_def(bytes, raised)) == bytes);
}

TEST_CASE("a message past 2 GiB is an error") {
  GraphDef graph{.node = {{.name = "weights"}}};
  graph.node[0].attr["value"].tensor.emplace().tensor_content.resize(std::size_t{1} << 31);
  CHECK_THROWS_WITH(serialize(graph), ContainsSubstring("2 GiB"));
}

TEST_CASE("a file's content tells its format, whatever its name") {
  const Scratch scratch;
  const GraphDef graph = parse_graph_def(every_kind);
  MetaGraphDef meta{.meta_info_def = {.tags = {"serve"}}, .graph_def = graph};
  meta.collection_def["train_op"].node_list.emplace().value = {"a"};
  meta.collection_def["sizes"].int64_list.emplace().value = {-1, 2};
  meta.collection_def["empty"].float_list.emplace();
  for (const std::string& bytes : {to_text(graph), serialize(graph), to_text(meta), serialize(meta)}) {
    CHECK(read_graph_def(scratch.write("graph.pb", bytes)) == graph);
  }
  for (const char* name : {"model.meta", "model.pbtxt"}) {
    write_meta_graph_def(scratch / name, meta);
    CHECK(read_meta_graph_def(scratch / name) == meta);
  }
  scratch.write("saved_model.pb", "\x08\1" + delimited(2, serialize(meta)));
  CHECK(read_meta_graph_def(scratch.root()) == meta);
  CHECK_THROWS_WITH(parse_meta_graph_def(serialize(graph)), ContainsSubstring("read_graph_def"));
}

TEST_CASE("a file that is often taken for a graph is called what it is") {
  CHECK_THROWS_WITH(parse_graph_def("PK\3\4\x14"), ContainsSubstring("a zip archive"));
  CHECK_THROWS_WITH(parse_graph_def("\x89HDF\r\n\x1A\n"), ContainsSubstring("an HDF5 file"));
  CHECK_THROWS_WITH(parse_graph_def("\x93NUMPY\1"), ContainsSubstring("a .npy file"));
  CHECK_THROWS_WITH(parse_graph_def("\x12\1\0\0\0\0\0\0"s), ContainsSubstring(".params file"));
  CHECK_THROWS_WITH(parse_graph_def("\2\0\0\0\0\0\0\0{}"s), ContainsSubstring("a safetensors file"));
  CHECK_THROWS_WITH(parse_graph_def("\x08\7" + delimited(2, "pytorch") + delimited(7, delimited(2, "main"))),
                    ContainsSubstring("an ONNX model"));
  CHECK_THROWS_WITH(parse_graph_def("\x1C\0\0\0TFL3\0"s), ContainsSubstring("a TensorFlow Lite model"));
  CHECK_THROWS_WITH(parse_graph_def("GGUF\3"), ContainsSubstring("a GGUF file"));
}

TEST_CASE("a TensorProto's lists fill its shape") {
  const auto tensor = [](const std::string& fields) {
    return to_tensor(*parse_value("tensor {" + fields + "}").tensor);
  };
  const std::string four = " tensor_shape { dim { size: 4 } } ";
  CHECK(tensor("dtype: DT_FLOAT float_val: [1, 2]" + four) == Tensor(std::vector<float>{1, 2, 2, 2}));
  CHECK(tensor("dtype: DT_INT64" + four) == Tensor(DType::int64, {4}));
  CHECK(tensor("dtype: DT_QINT8 int_val: [-3, 9]") == Tensor(std::int8_t{-3}));
  CHECK(tensor("dtype: DT_UINT8 int_val: 1 tensor_content: 'abcd'" + four) ==
        Tensor(std::vector<std::uint8_t>{97, 98, 99, 100}));
  CHECK(detail::bytes_of(tensor("dtype: DT_HALF half_val: 15360")) == "\0\x3c"s);
  CHECK_THROWS_WITH(tensor("dtype: DT_FLOAT tensor_content: 'abcd'" + four),
                    ContainsSubstring("takes 16 bytes"));
  CHECK_THROWS_WITH(tensor("dtype: DT_STRING"), ContainsSubstring("DT_STRING"));
  CHECK_THROWS_WITH(tensor("dtype: DT_FLOAT tensor_shape { dim { size: 1000000000000 } }"),
                    ContainsSubstring("max_tensor_bytes"));
  const Tensor values(std::vector<double>{1.5, -2});
  CHECK(to_tensor(to_tensor_proto(values), {.max_tensor_bytes = 0}) == values);
}
