#include <string>
#include <vector>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <weft/tensorflow.hpp>

namespace {

using Catch::Matchers::ContainsSubstring;
using weft::DataType;
using weft::GraphDef;
using weft::NodeDef;
using weft::Tensor;
using weft::Value;
using Floats = std::vector<float>;

NodeDef op(std::string name, std::string kind, std::vector<std::string> inputs = {}) {
  return {std::move(name), std::move(kind), std::move(inputs)};
}

NodeDef source(std::string name, std::string kind, const weft::Shape& shape,
               DataType type = DataType::DT_FLOAT) {
  return {std::move(name),
          std::move(kind),
          {},
          "/cpu:0",
          {{"dtype", {.type = type}}, {"shape", {.shape = weft::detail::to_shape_proto(shape)}}}};
}

NodeDef constant(std::string name, const Tensor& value) {
  return {std::move(name), "Const", {}, {}, {{"value", {.tensor = to_tensor_proto(value)}}}};
}

Floats floats(const Tensor& tensor) { return {tensor.data<float>(), tensor.data<float>() + tensor.size()}; }

GraphDef doubling() {
  return {{op("y", "Mul", {"x", "two"}), source("x", "Placeholder", {-1}), constant("two", Tensor(2.0F))}};
}

}  // namespace

TEST_CASE("a file can be imported twice, and joined through input_map") {
  weft::Graph graph;
  const Value first =
      import_graph_def(graph, doubling(), {.scope = "a", .return_elements = {"y:0"}}).elements[0];
  CHECK(graph.node(first).op == "Mul");
  CHECK(graph.node(first).shape == weft::Shape{-1});
  import_graph_def(graph, doubling(), {.scope = "b", .input_map = {{"x:0", first + 1}}});
  weft::Session session(graph);
  CHECK(floats(session.run({{"a/x:0", Floats{1, 2}}}, {"b/y"})[0]) == Floats{6, 10});
  CHECK(floats(session.run({{"a/y", Floats{1}}, {"b/two", 5}}, {"b/y:0"})[0]) == Floats{10});
  CHECK_THROWS_WITH(session.run({}, {"b/y"}), ContainsSubstring(R"(a feed for "a/x" (float32 (-1,)))"));
  CHECK_THROWS_WITH(session.run({{"a/y", 1}}, {"b/y"}),
                    ContainsSubstring(R"("a/y" is fed shape (), but takes (-1,))"));
}

TEST_CASE("a bad import names the cause, and leaves the graph as it was") {
  weft::Graph graph;
  const Value count = graph.variable("count", weft::DType::int32);
  const auto refuses = [&](const GraphDef& def, const weft::GraphDefImportOptions& options,
                           const std::string& why) {
    CHECK_THROWS_WITH(import_graph_def(graph, def, options), ContainsSubstring(why));
    CHECK(graph.size() == 1);
  };
  refuses({{op("a", "Neg", {"b"}), op("b", "Neg", {"a"})}}, {}, "depends on itself");
  refuses({{op("a", "NoOp"), op("a", "NoOp")}}, {}, "two nodes are named");
  refuses({{op("a", "Neg", {"gone"})}}, {}, "names 'gone', which is not in the graph");
  refuses({{op("a", "NoOp"), op("count", "NoOp")}}, {}, "import under another scope");
  refuses(doubling(), {.input_map = {{"x", count}}}, "gives int32 for 'x', which is float32");
  refuses(doubling(), {.input_map = {{"z", count}}}, "input_map names 'z'");
  refuses(doubling(), {.return_elements = {"y:1"}}, "return_elements names 'y:1'");
  refuses({{source("v", "VariableV2", {2})}}, {.variables = {{"v", Tensor(1.0F)}}},
          "but its value is float32 ()");
}

TEST_CASE("one error lists the unsupported ops that the fetches need") {
  weft::Graph graph;
  import_graph_def(graph,
                   {{op("wav", "DecodeWav"), op("mfcc", "Mfcc", {"wav", "wav:1"}), op("y", "Neg", {"mfcc"}),
                     op("unused", "Fft", {"y"}), op("short", "Add", {"y"})}});
  weft::Session session(graph);
  CHECK_THROWS_WITH(session.run({}, {"y"}),
                    Catch::Matchers::EndsWith(R"(not support: DecodeWav (node "wav"), Mfcc (node "mfcc"))"));
  CHECK(floats(session.run({{"mfcc:0", Floats{3}}}, {"y"})[0]) == Floats{-3});
  CHECK_THROWS_WITH(session.run({{"y", 1}}, {"short"}),
                    ContainsSubstring("node 'short' (Add): it has too few inputs"));
}

TEST_CASE("a run is prepared again when a value that it depends on changes") {
  weft::Graph graph;
  import_graph_def(graph, {{source("x", "Placeholder", {}), source("p", "Placeholder", {}, DataType::DT_BOOL),
                            op("switch", "Switch", {"x", "p"}), op("no", "Neg", {"switch"}),
                            op("yes", "Square", {"switch:1"}), op("y", "Merge", {"no", "yes"})}});
  const Value slope = gradients(graph, {graph["y"]}, {graph["x"]})[0];
  weft::Session session(graph);
  for (const bool taken : {true, false, true}) {
    const auto& results = session.run({{"x", 3}, {"p", taken}}, {"y", "y:1", slope});
    CHECK(floats(results[0]) == Floats{taken ? 9.0F : -3.0F});
    CHECK(results[1] == Tensor(taken ? 1 : 0));
    CHECK(floats(results[2]) == Floats{taken ? 6.0F : -1.0F});
  }
  CHECK_THROWS_WITH(session.run({{"x", 3}, {"p", true}}, {"no"}),
                    ContainsSubstring("a branch that is not taken"));
}

TEST_CASE("a meta graph's variables and collections come back, and assignments last") {
  weft::MetaGraphDef meta{
      .graph_def = {{source("v", "VariableV2", {}), source("r", "VarHandleOp", {}),
                     constant("one", Tensor(1.0F)), op("set", "AssignVariableOp", {"r", "one"}),
                     op("read", "ReadVariableOp", {"r"}), op("step", "AssignAdd", {"v", "read"})}}};
  meta.graph_def.node[5].device = "/gpu:0";
  meta.collection_def["variables"].bytes_list = {{"\x0a\x03v:0"}};
  meta.collection_def["train_op"].node_list = {{"step"}};
  meta.collection_def["unbound_inputs"].bytes_list = {{"x"}};
  weft::Graph graph;
  const auto model = import_meta_graph(graph, meta, {.scope = "m", .variables = {{"v", Tensor(5.0F)}}});
  import_meta_graph(graph, meta, {.scope = "n", .clear_devices = true});
  CHECK(graph.node(graph["m/step"]).attributes.at("device") == "/gpu:0");
  CHECK(graph.node(graph["n/step"]).attributes.empty());
  CHECK(model.collections.size() == 2);
  CHECK(model.collections.at("variables").node_list->value == std::vector<std::string>{"m/v:0"});

  weft::Session session(graph);
  const std::string step = model.collections.at("train_op").node_list->value[0];
  CHECK_THROWS_WITH(session.run({}, {step}), ContainsSubstring(R"(the variable "m/r" has no value)"));
  session.run({}, {"m/set"});
  for (int run = 0; run < 3; ++run) session.run({}, {step});
  CHECK(*model.variables.at("v") == Tensor(8.0F));
  session.run({}, {}, {{"m/v", "m/one"}});
  CHECK(*model.variables.at("v") == Tensor(1.0F));
}

TEST_CASE("a loop passes a reference variable on, and the first TopK has its count as an attribute") {
  const auto with = [](NodeDef node, const std::string& key, const weft::AttrValue& value) {
    node.attr[key] = value;
    return node;
  };
  weft::Graph graph;
  const auto model = import_graph_def(
      graph,
      {{source("v", "VariableV2", {}), constant("one", Tensor(1.0F)), constant("three", Tensor(3.0F)),
        op("enter", "RefEnter", {"v"}), with(op("step", "Enter", {"one"}), "is_constant", {.b = true}),
        with(op("end", "Enter", {"three"}), "is_constant", {.b = true}),
        op("merge", "RefMerge", {"enter", "next"}), op("less", "Less", {"merge", "end"}),
        op("switch", "RefSwitch", {"merge", "less"}), op("add", "AssignAdd", {"switch:1", "step"}),
        op("same", "RefIdentity", {"switch:1", "^add"}), op("next", "RefNextIteration", {"same"}),
        op("exit", "RefExit", {"switch"}), op("last", "Identity", {"exit"}),
        constant("scores", Tensor(Floats{2, 7, 5})), with(op("top", "TopK", {"scores"}), "k", {.i = 2})}},
      {.variables = {{"v", Tensor(0.0F)}}});
  weft::Session session(graph);
  const auto& results = session.run({}, {"last", "top", "top:1"});
  CHECK(results[0] == Tensor(3.0F));
  CHECK(*model.variables.at("v") == Tensor(3.0F));
  CHECK(floats(results[1]) == Floats{7, 5});
  CHECK(results[2] == Tensor(std::vector<int>{1, 2}));
}

TEST_CASE("variables are found under the keys that a SavedModel restores them from") {
  const auto strings = [](std::string name, std::vector<std::string> values) {
    const weft::TensorProto tensor{.dtype = DataType::DT_STRING, .string_val = std::move(values)};
    return NodeDef{std::move(name), "Const", {}, {}, {{"value", {.tensor = tensor}}}};
  };
  GraphDef def{{source("a", "VarHandleOp", {}), source("b", "VarHandleOp", {}),
                source("part", "VarHandleOp", {1}), strings("file", {""}),
                op("restore", "StatefulPartitionedCall", {"file", "b", "a", "part"})}};
  def.node.back().attr["f"].func = weft::NameAttrList{"f"};
  def.library.function = {
      {{"f", {{"prefix"}, {"x"}, {"y"}, {"z"}}},
       {strings("keys", {"v/0", "v/1", "v/2"}), strings("slices", {"", "", "2 1,1"}),
        op("read", "RestoreV2", {"prefix", "keys:output:0", "slices:output:0"}),
        op("first", "Identity", {"read:tensors:0"}), op("set_x", "AssignVariableOp", {"x", "first:output:0"}),
        op("set_y", "AssignVariableOp", {"y", "read:tensors:1"}),
        op("set_z", "AssignVariableOp", {"z", "read:tensors:2"})}}};
  weft::Graph graph;
  const auto model = import_graph_def(
      graph, def,
      {.variables = {{"v/0", Tensor(1.0F)}, {"v/1", Tensor(2.0F)}, {"v/2", Tensor(Floats{3, 4})}}});
  CHECK(*model.variables.at("a") == Tensor(2.0F));
  CHECK(*model.variables.at("b") == Tensor(1.0F));
  CHECK(floats(*model.variables.at("part")) == Floats{4});
  CHECK_THROWS_WITH(
      import_graph_def(graph, def, {.scope = "short", .variables = {{"v/2", Tensor(Floats{3})}}}),
      ContainsSubstring("is the slice '2 1,1' of 'v/2', which has shape (1,)"));
}

TEST_CASE("a SavedModel's initializer runs at import, on the variable that its nodes share") {
  weft::MetaGraphDef meta{
      .graph_def = {{source("v", "VariableV2", {}), source("alias", "VariableV2", {}),
                     constant("two", Tensor(2.0F)), op("once", "AssignAdd", {"alias", "two"}),
                     op("twice", "AssignAdd", {"once", "two"}), op("table", "HashTableV2"),
                     op("init", "NoOp", {"^twice", "^table"})}}};
  meta.graph_def.node[1].attr["shared_name"].s = "v";
  meta.collection_def["saved_model_main_op"].node_list = {{"init"}};
  const GraphDef def = weft::parse_graph_def("meta_graphs {" + to_text(meta) + '}');
  weft::Graph graph;
  CHECK_THROWS_WITH(import_graph_def(graph, def), ContainsSubstring("initializer 'init' fails"));
  CHECK(graph.size() == 0);
  const auto model = import_graph_def(graph, def, {.scope = "m", .variables = {{"v", Tensor(1.0F)}}});
  CHECK(*model.variables.at("v") == Tensor(5.0F));
  CHECK(model.variables.at("alias") == model.variables.at("v"));
}

TEST_CASE("a long chain, a recursive function and a string neither crash nor hang") {
  GraphDef def{{source("0", "Placeholder", {}), op("call", "again", {"0"})}};
  for (int i = 20000; i > 0; --i)
    def.node.push_back(op(std::to_string(i), "Identity", {std::to_string(i - 1)}));
  def.node.push_back(
      {"text",
       "Const",
       {},
       {},
       {{"value", {.tensor = weft::TensorProto{.dtype = DataType::DT_STRING, .string_val = {"hi"}}}}}});
  def.library.function = {{{"again", {{"x"}}, {{"y"}}}, {op("inner", "again", {"x"})}, {{"y", "inner:y:0"}}}};
  weft::Graph graph;
  import_graph_def(graph, def);
  weft::Session session(graph);
  CHECK(session.run({{"0", 2}}, {"20000"})[0] == Tensor(2.0F));
  CHECK(session.run({}, {"text"})[0] == Tensor(std::vector<std::uint8_t>{'h', 'i'}));
  CHECK_THROWS_WITH(session.run({{"0", 2}}, {"call"}), ContainsSubstring("nest more than 100 deep"));
}

TEST_CASE("a batch norm after constant weights is folded into them, unless its inside is fetched") {
  weft::Graph graph;
  const auto vector = [&](float a, float b) { return graph.constant(Tensor(Floats{a, b})); };
  const Value x = graph.variable("x", weft::DType::float32, {-1, 2, 1, 1});
  const Value convolved = convolution(x, reshape(graph.constant(Tensor(Floats{1, 2, 3, 4})), {2, 2, 1, 1}));
  const Value y =
      batch_norm(convolved, vector(2, 3), vector(1, 0), vector(1, 5), vector(1, 1), weft::axis<1>, 0);
  weft::Session session(graph, {.profile = true});
  const Floats ones{1, 1};
  const auto image = weft::view(ones.data(), {1, 2, 1, 1});
  CHECK(floats(session.run({{x, image}}, {y})[0]) == Floats{5, 6});
  CHECK(session.timings().size() == 1);
  const auto& both = session.run({{x, image}}, {y, convolved});
  CHECK(floats(both[0]) == Floats{5, 6});
  CHECK(floats(both[1]) == Floats{3, 7});
}

TEST_CASE("fake_quantize rounds, and passes the gradient straight through") {
  weft::Graph graph;
  const Value x = graph.variable("x");
  const Value y = fake_quantize(x, 0, 3, {.num_bits = 2, .signed_input = false});
  const Value slope = gradients(graph, {y * y}, {x})[0];
  weft::Session session(graph);
  const auto& results = session.run({{x, Floats{-1, 0.5, 1.5, 1.2F, 7}}}, {y, slope});
  CHECK(floats(results[0]) == Floats{0, 0, 2, 1, 3});
  CHECK(floats(results[1]) == Floats{0, 0, 4, 2, 6});
  CHECK_THROWS_WITH(fake_quantize(x, 0, 3, {.num_bits = 64}), ContainsSubstring("from 1 to 63, not 64"));
}
