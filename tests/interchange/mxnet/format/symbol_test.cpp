#include <map>
#include <string>
#include <vector>

#include <weft/draw/node_defs.hpp>
#include <weft/interchange/mxnet/format/symbol_reader.hpp>
#include <weft/interchange/mxnet/format/symbol_writer.hpp>

#include "support/scratch.hpp"

using namespace weft;
using Attrs = std::map<std::string, std::string>;
using Names = std::vector<std::string>;

namespace {

Symbol::Node variable(const std::string& name) { return {.op = "null", .name = name}; }

Names def_names(const Symbol& symbol, const NodeDefOptions& options = {}) {
  Names names;
  for (const NodeDef& node : to_node_defs(symbol, options)) names.push_back(node.name);
  return names;
}

Symbol parse_nodes(const std::string& nodes) {
  return parse_symbol(R"({"nodes": [)" + nodes + R"(], "heads": []})");
}

}  // namespace

TEST_CASE("heads, outputs, control edges and subgraphs survive symbol JSON") {
  const Symbol body{.nodes = {variable("x"), {.op = "exp", .name = "e", .inputs = {{0}}}}, .heads = {{1}}};
  const Symbol symbol{
      .nodes = {variable("d\u00e9 \"\\\n"),
                {.op = "SliceChannel", .name = "s", .attrs = {{"num_outputs", "3"}}, .inputs = {{0, 0, 1}}},
                {.op = "_foreach",
                 .name = "f",
                 .inputs = {{1, 1}},
                 .control_deps = {0},
                 .subgraphs = {body},
                 .outputs = 4}},
      .heads = {{2, 1}, {1, 0}},
      .attrs = {{"is_np_shape", R"(["int",1])"}}};
  const Scratch scratch;
  write_symbol(scratch / "a.json", symbol);
  CHECK(read_symbol(scratch / "a.json") == symbol);
  const nlohmann::json json = to_symbol_json(symbol);
  CHECK(json["arg_nodes"].dump() == "[0]");
  CHECK(json["node_row_ptr"].dump() == "[0,1,4,8]");
  CHECK(json["attrs"].dump() == R"({"is_np_shape":["int",1],"mxnet_version":["int",10901]})");
  CHECK_FALSE(json["nodes"][2]["subgraphs"][0].contains("attrs"));
  CHECK_THROWS_WITH(to_text(Symbol{.nodes = {variable("\xff")}}), ContainsSubstring("not UTF-8"));
  CHECK_THROWS_AS(to_text(Symbol{.heads = {{0}}}), ValueError);
}

TEST_CASE("a symbol from before 0.9 is upgraded") {
  const Symbol symbol = parse_symbol(
      "\xEF\xBB\xBF"
      R"({"nodes": [  // no version
    {"op": "null", "param": {}, "name": "data", "inputs": [], "backward_source_id": -1},
    {"op": "null", "name": "g", "inputs": [], "attr": {"gamma_lr_mult": "9"}},
    {"op": "null", "name": "b", "inputs": []},
    {"op": "BatchNorm", "name": "bn", "inputs": [[0, 0], [1, 0], [2, 0]], "param": {"eps": "1"},
     "attr": {"eps": "2", "gamma_lr_mult": "3", "wd_mult": "4"}},
    {"op": "_Plus", "name": "sum", "inputs": [[3, 0], [0, 0]]},
    {"op": "argmax", "name": "top", "inputs": [[4, 0]], "param": {"axis": "-1"}}],
    "arg_nodes": [0, 1, 2], "heads": [[5, 0]]})");
  REQUIRE(symbol.nodes.size() == 8);
  CHECK(symbol.nodes[1].attrs == Attrs{{"__lr_mult__", "3"}, {"gamma_lr_mult", "9"}});
  CHECK(symbol.nodes[3].name == "bn_moving_mean");
  CHECK(symbol.nodes[4].attrs == Attrs{{"__init__", R"(["one", {}])"}, {"__wd_mult__", "4"}, {"eps", "2"}});
  CHECK(symbol.nodes[5].attrs == Attrs{{"__wd_mult__", "4"}, {"eps", "2"}});
  CHECK(symbol.nodes[5].inputs.at(4).node == 4);
  CHECK(symbol.nodes[6].op == "elemwise_add");
  CHECK(symbol.nodes[6].inputs[0].node == 5);
  CHECK(symbol.nodes[7].attrs.empty());
  CHECK(symbol.heads[0].node == 7);
  CHECK(parse_symbol(to_text(symbol)) == symbol);
}

TEST_CASE("a current symbol changes only where every version does") {
  const Symbol symbol = parse_symbol(R"({"nodes": [
    {"op": "_sg_mkldnn_conv", "name": "c", "inputs": [], "attrs": {"with_relu": "true", "lr_mult": "2"}},
    {"op": "argmax", "name": "top", "inputs": [[0, 0, 0]], "attrs": {"axis": "-1"}}],
    "heads": [[1, 0, 0]], "attrs": {"mxnet_version": ["int", 20000]}})");
  CHECK(symbol.nodes[0].attrs == Attrs{{"lr_mult", "2"}, {"with_act", "true"}});
  CHECK(symbol.nodes[1].attrs.at("axis") == "-1");
  CHECK(symbol.mxnet_version == 20000);
}

TEST_CASE("a bad symbol names the line or the node") {
  const Scratch scratch;
  CHECK_THROWS_WITH(read_symbol(scratch.write("cut.json", "{\n\"nodes\": [")),
                    ContainsSubstring("cut.json: line 2"));
  CHECK_THROWS_WITH(parse_symbol("[1]"), ContainsSubstring("not an MXNet symbol"));
  CHECK_THROWS_WITH(parse_nodes(R"({"op": "a", "inputs": []})"), "node 0: 'name' is missing");
  CHECK_THROWS_WITH(parse_nodes(R"({"op": "a", "name": "n", "inputs": [[0, 0]]})"),
                    ContainsSubstring("node 0 ('n')"));
  CHECK_THROWS_WITH(parse_nodes(R"({"op": "a", "name": "n", "inputs": [[-1, 0]]})"),
                    ContainsSubstring("not '-1'"));
  CHECK_THROWS_WITH(parse_nodes(R"({"op": "a", "name": "n", "inputs": [], "attrs": {"k": 3}})"),
                    ContainsSubstring("'k' must be a string"));
  CHECK_THROWS_WITH(parse_nodes(R"({"op": "a", "name": "n", "inputs": [], "extra": 1})"),
                    ContainsSubstring("'extra'"));
  CHECK_THROWS_AS(parse_symbol(repeated("[", 100'000) + repeated("]", 100'000)), FileError);

  const std::string nested =
      repeated(R"({"heads": [], "nodes": [{"op": "a", "name": "n", "inputs": [], "subgraphs": [)", 3) +
      repeated("]}]}", 3);
  CHECK_THROWS_WITH(parse_symbol(nested, {.max_nesting = 2}), ContainsSubstring("max_nesting"));
  CHECK(parse_symbol(nested, {.max_nesting = 3}).nodes[0].subgraphs.size() == 1);
}

TEST_CASE("a variable is scoped under the one op that reads it") {
  const Symbol symbol{.nodes = {variable("data"),
                                variable("w"),
                                variable("shared"),
                                variable("kept"),
                                {.op = "C", .name = "c", .inputs = {{0}, {1}, {2}, {2}}},
                                {.op = "exp", .name = "softmax0/exp0", .inputs = {{4}, {3}}}}};
  CHECK(def_names(symbol) == Names{"data", "c/w", "shared", "kept", "c/c", "softmax0/exp0"});
  CHECK(def_names(symbol, {.mxboard = true}).back() == "softmax0/exp0/softmax0/exp0");
  CHECK(to_graph_def(symbol).versions.producer == 100);
}

TEST_CASE("names become legal and unique, except for MXBoard") {
  const Symbol symbol{.nodes = {variable("in put:0"),
                                variable("\u4e2d"),
                                {.op = "S", .name = "_split", .inputs = {{0}}},
                                {.op = "S", .name = "_split", .inputs = {{2, 1}}, .control_deps = {1}},
                                {.op = "S", .name = "split_1"}}};
  CHECK(def_names(symbol) ==
        Names{"in_put_0", "node", "split/split", "split_1/split_1", "split_1_1/split_1_1"});
  CHECK(to_node_defs(symbol)[1].attr.at("original_name").s == "\u4e2d");
  CHECK(to_node_defs(symbol)[3].input == Names{"split/split:1", "^node"});
  const NodeDef plain = to_node_defs(symbol, {.mxboard = true})[3];
  CHECK(plain == NodeDef{.name = "_split/_split", .op = "S", .input = {"_split/_split"}});
}

TEST_CASE("param has single spaces, or MXBoard's spelling") {
  const auto param = [](const Attrs& attrs, bool mxboard) {
    return *to_node_defs({.nodes = {{.op = "C", .attrs = attrs}}}, {.mxboard = mxboard})[0]
                .attr.at("param")
                .s;
  };
  const Attrs convolution{{"kernel", "(2, 2)"}, {"num_filter", "2"}};
  CHECK(param(convolution, false) == "{ kernel : (2, 2) , num_filter : 2 }");
  CHECK(param(convolution, true) == "{ kernel :  (2, 2) ,  num_filter :  2 }");
  CHECK(param({{"k", "[\"a\"]\n\u00e9\U0001F600"}}, true) == R"({ k :  [\ a\ ]\n\u00e9\ud83d\ude00 })");
}
