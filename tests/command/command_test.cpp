#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <string>

#include <nlohmann/json.hpp>
#include <sys/wait.h>

#include "support/scratch.hpp"

namespace {

/// A directory with two small graphs, in which to run the command.
struct Shell : Scratch {
  std::string out;
  std::string err;

  Shell() {
    write("net.json", R"json({"nodes": [
      {"op": "null", "name": "data", "inputs": []},
      {"op": "null", "name": "conv_weight", "inputs": []},
      {"op": "Convolution", "name": "conv", "inputs": [[0, 0, 0], [1, 0, 0]],
       "attrs": {"kernel": "(3, 3)", "pad": "(1, 1)", "num_filter": "4", "no_bias": "True"}},
      {"op": "Flatten", "name": "flat", "inputs": [[2, 0, 0]]}],
      "heads": [[3, 0, 0]], "attrs": {"mxnet_version": ["int", 10901]}})json");
    write("dense.pb", R"(# A text graph, with its nodes out of order
      node { name: "y" op: "MatMul" input: ["x", "w"] attr { key: "T" value { type: DT_FLOAT } } }
      node { name: "x" op: "Placeholder" attr { key: "shape" value { shape { dim { size: -1 } dim { size: 256 } } } } }
      node { name: "w" op: "Const" attr { key: "value" value { tensor {
        dtype: DT_FLOAT tensor_shape { dim { size: 256 } dim { size: 10 } } } } } })");
  }

  int weft(const std::string& arguments) {
    const std::string line = "cd '" + root().string() + "' && " WEFT_EMULATOR " '" WEFT_COMMAND "' " +
                             arguments + " >stdout 2>stderr";
    const int status = std::system(line.c_str());  // NOLINT(cert-env33-c): running the command is the test
    out = contents(*this / "stdout");
    err = contents(*this / "stderr");
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  /// One member of what `weft info --json` prints.
  std::string info(const std::string& arguments, const char* key) {
    REQUIRE(weft("info --json " + arguments) == 0);
    return nlohmann::json::parse(out).at(key).dump();
  }
};

std::string bytes_of(auto value) { return {reinterpret_cast<const char*>(&value), sizeof value}; }

}  // namespace

TEST_CASE_METHOD(Shell, "arguments are taken as they are written") {
  CHECK(weft("ops --header --default-ops= net.json") == 0);
  CHECK(weft("info net.json --max-nesting 08") == 0);
  CHECK(weft("info net.json -- --version") == 2);
  for (const std::string name : {"-b", "[a,b]"}) {
    CHECK(weft("ops net.json -- '" + name + "'") == 1);
    CHECK_THAT(err, ContainsSubstring(name));
  }
}

TEST_CASE_METHOD(Shell, "help is everywhere, and bad usage exits with 2") {
  for (const std::string command : {"", "info", "convert", "board", "ops", "run"}) {
    CHECK(weft(command + " --help") == 0);
    CHECK(out.starts_with("Usage: weft " + command));
  }
  for (const char* arguments :
       {"", "draw", "info", "info a b", "info net.json --yaml", "info net.json --json=1",
        "info net.json --shape", "info net.json --shape data=a", "info net.json --shape absent=1",
        "info net.json --max-nesting 0", "convert net.json out.png", "ops net.json --default-ops NoOp",
        "info net.json --shape data=-5,3,8,8", "convert net.json out.json --mxboard",
        "convert dense.pb out.pb --mxboard", "run net.json",
        "run net.json --fetch conv=a.npy --fetch flat=./a.npy"}) {
    CAPTURE(arguments);
    CHECK(weft(arguments) == 2);
    CHECK(out.empty());
    CHECK_THAT(err, ContainsSubstring("--help"));
  }
}

TEST_CASE_METHOD(Shell, "bad input exits with 1, names the file and leaves the output alone") {
  write("empty.pb", "");
  write("cut.json", "{\"nodes\": [");
  write("cut.pbtxt", "node {");
  write("cut.pb", "\n\x7f\n\1a\x12");
  write("out.pb", "precious");
  for (const std::string name : {"absent.pb", "empty.pb", "cut.json", "cut.pbtxt", "cut.pb"}) {
    CHECK(weft("convert " + name + " out.pb") == 1);
    CHECK(err.starts_with("weft convert: " + name + ": "));
    CHECK(contents(*this / "out.pb") == "precious");
    CHECK(weft("board " + name + " logs") == 1);
    CHECK_FALSE(exists(*this / "logs"));
  }
  CHECK(weft("convert dense.pb out.json") == 1);
  CHECK(weft("convert dense.pb absent/out.pb") == 1);
  CHECK(weft("info dense.pb --max-nesting=3") == 1);
}

TEST_CASE_METHOD(Shell, "info counts what the shapes allow") {
  CHECK(info("net.json", "nodes") == "4");
  CHECK(info("net.json", "op_counts") == R"({"Convolution":1,"Flatten":1,"null":2})");
  CHECK(info("net.json", "flops") == "null");
  CHECK(info("net.json --shape data=1,3,8,8", "flops") == "13824");
  CHECK(info("net.json --shape data=1,3,8,8", "parameters") == "108");
  CHECK(info("net.json --shape data=1,3,8,8", "outputs") ==
        R"([{"dtype":"float32","name":"flat","op":"Flatten","shape":[1,256]}])");
  CHECK(info("dense.pb", "outputs") == R"([{"dtype":"float32","name":"y","op":"MatMul","shape":[-1,10]}])");
  CHECK(info("dense.pb", "flops_uncounted_nodes") == "1");
  CHECK(info("dense.pb --shape x:0=1,256", "flops") == "5120");
  CHECK(weft("info dense.pb") == 0);
  CHECK_THAT(out, ContainsSubstring("Inputs:\n  x  Placeholder  (-1, 256)") && ContainsSubstring("2,560"));
}

TEST_CASE_METHOD(Shell, "a shape that does not fit the file gives no counts") {
  REQUIRE(weft("convert net.json shaped.pb --shape data=1,3,8,8") == 0);
  CHECK(info("shaped.pb --shape data=1,3,8,8", "flops") == "13824");
  CHECK(weft("info shaped.pb --shape data=2,3,8,8") == 2);
  CHECK_THAT(err, ContainsSubstring("(1, 3, 8, 8), not (2, 3, 8, 8)"));

  write("conv.pbtxt", R"(node { name: "x" op: "Placeholder" } node { name: "w" op: "Placeholder" }
    node { name: "y" op: "Conv2D" input: ["x", "w"] attr { key: "strides" value { list { i: [1, 1, 1, 1] } } } })");
  CHECK(info("conv.pbtxt --shape w=1,1,3,4 --shape x=1,2,2,3", "flops") == "96");
  CHECK(info("conv.pbtxt --shape w=1,1,3,4 --shape x=1,2,2,5", "flops") == "null");
}

TEST_CASE_METHOD(Shell, "info goes on past an unknown op, and follows computed shapes") {
  write("odd.pbtxt", R"(
    node { name: "x" op: "Placeholder" }
    node { name: "silent" op: "Mystery" input: "x" }
    node { name: "unknown" op: "Relu" input: "silent" }
    node { name: "stated" op: "Mystery" input: "x"
           attr { key: "_output_shapes" value { list { shape { dim { size: 6 } } } } } }
    node { name: "shape" op: "Shape" input: "x" }
    node { name: "known" op: "Reshape" input: ["stated", "shape"] })");
  const auto outputs = nlohmann::json::parse(info("odd.pbtxt --shape x=2,3", "outputs"));
  CHECK(outputs.at(0).at("shape").dump() == "null");
  CHECK(outputs.at(1).at("shape").dump() == "[2,3]");
}

TEST_CASE_METHOD(Shell, "info gives a layer's outputs for data of unknown rank") {
  write("open.pbtxt", R"(
    node { name: "x" op: "Placeholder" }
    node { name: "weight" op: "Placeholder" }
    node { name: "filter" op: "Placeholder" }
    node { name: "product" op: "MatMul" input: ["x", "weight"] }
    node { name: "maps" op: "Conv2D" input: ["x", "filter"]
           attr { key: "strides" value { list { i: [1, 1, 1, 1] } } } })");
  const auto outputs =
      nlohmann::json::parse(info("open.pbtxt --shape weight=3,7 --shape filter=1,1,3,5", "outputs"));
  CHECK(outputs.at(0).at("shape").dump() == "[-1,7]");
  CHECK(outputs.at(1).at("shape").dump() == "[-1,-1,-1,5]");
}

TEST_CASE_METHOD(Shell, "info says that a call is not counted, but not that a branch is not") {
  write("flow.pbtxt", R"(
    node { name: "x" op: "Placeholder" }
    node { name: "test" op: "Less" input: ["x", "x"] }
    node { name: "branch" op: "Switch" input: ["x", "test"] }
    node { name: "call" op: "mine" input: "x" }
    library { function { signature { name: "mine" } } })");
  CHECK(info("flow.pbtxt --shape x=1", "flops") == "1");
  CHECK(info("flow.pbtxt --shape x=1", "flops_uncounted_nodes") == "1");
}

TEST_CASE_METHOD(Shell, "info counts the flops of every op that it imports, and others by formula") {
  const auto flops = [&](const std::string& op, const std::string& options = " --shape x=2,3") {
    write("one.pbtxt",
          R"(node { name: "x" op: "Placeholder" } node { name: "y" input: "x" op: ")" + op + "\" }");
    return info("one.pbtxt" + options, "flops") + " lacking " +
           info("one.pbtxt" + options, "flops_uncounted_nodes");
  };
  CHECK(flops("Tanh") == "6 lacking 0");
  CHECK(flops("Softsign") == "18 lacking 0");
  CHECK(flops("Softsign", "") == "null lacking 1");
  CHECK(flops("StopGradient") == "null lacking 0");
  CHECK(flops("L2Loss") == "17 lacking 0");
  CHECK(flops("Mystery") == "null lacking 0");
}

TEST_CASE_METHOD(Shell, "info finds a symbol's weights while extents are open") {
  write("deep.json", R"json({"heads": [[5, 0]], "attrs": {"mxnet_version": ["int", 10901]}, "nodes": [
    {"op": "null", "name": "data", "inputs": []},
    {"op": "null", "name": "a_weight", "inputs": []},
    {"op": "Convolution", "name": "a", "inputs": [[0, 0], [1, 0]],
     "attrs": {"kernel": "(1, 1)", "num_filter": "4", "no_bias": "True"}},
    {"op": "Pooling", "name": "pool", "inputs": [[2, 0]], "attrs": {"kernel": "(2, 2)"}},
    {"op": "null", "name": "b_weight", "inputs": []},
    {"op": "Convolution", "name": "b", "inputs": [[3, 0], [4, 0]],
     "attrs": {"kernel": "(1, 1)", "num_filter": "5", "no_bias": "True"}}]})json");
  CHECK(info("deep.json", "parameters") == "20");
  CHECK(info("deep.json --shape data=-1,3,8,8", "parameters") == "32");
  CHECK_THAT(info("deep.json --shape data=-1,3,8,8", "outputs"), ContainsSubstring("[-1,5,7,7]"));
}

TEST_CASE_METHOD(Shell, "convert writes each format") {
  for (const char* step : {"net.json copy.json", "copy.json a.pb", "a.pb a.pbtxt", "a.pbtxt b.pb",
                           "net.json mx.pbtxt --mxboard", "dense.pb a.dot"}) {
    CHECK(weft(std::string("convert ") + step) == 0);
  }
  CHECK(contents(*this / "a.pb") == contents(*this / "b.pb"));
  CHECK_THAT(contents(*this / "a.pbtxt"), ContainsSubstring("{ kernel : (3, 3) , no_bias"));
  CHECK_THAT(contents(*this / "mx.pbtxt"), ContainsSubstring("{ kernel :  (3, 3) ,  no_bias"));
  CHECK_THAT(contents(*this / "a.dot"),
             ContainsSubstring("w: 256\u00d710") && ContainsSubstring("?\u00d710"));
}

TEST_CASE_METHOD(Shell, "convert and run draw passes, and say what they lack") {
  CHECK(weft("convert net.json a.mmd --passes") == 1);
  CHECK_THAT(err, ContainsSubstring("--shape"));
  for (const std::string usage : {"a.pb --depth 1", "a.mmd --depth x", "a.pb --passes", "a.dot --output y"})
    CHECK(weft("convert dense.pb " + usage) == 2);
  write("typed.pbtxt", R"(node { name: "y" op: "Exp" input: "x" }
    node { name: "x" op: "Const" attr { key: "value" value { tensor {
      dtype: DT_FLOAT tensor_shape { dim { size: 7 } } float_val: 1 } } } })");
  REQUIRE(weft("convert typed.pbtxt a.mmd --passes --shape x=7") == 0);
  CHECK_THAT(contents(*this / "a.mmd"), ContainsSubstring("pass 1") && ContainsSubstring("exp"));

  REQUIRE(weft("run typed.pbtxt --fetch x=x.npy") == 0);
  const std::string run = "run typed.pbtxt --feed x=x.npy --fetch y=y.npy ";
  REQUIRE(weft(run + "--explain --trace trace.json --picture times.dot") == 0);
  CHECK_THAT(out, ContainsSubstring("y = exp(x)") && ContainsSubstring("(100%)"));
  CHECK_THAT(contents(*this / "trace.json"), ContainsSubstring("y = exp(x)"));
  CHECK_THAT(contents(*this / "times.dot"), ContainsSubstring("red: time"));
  REQUIRE(weft(run + "--repeat 3 --threads 1") == 0);
  CHECK_THAT(out, ContainsSubstring("best of 3: ") && ContainsSubstring(" ms"));
  for (const std::string usage : {"--repeat 0", "--threads 0", "--picture times.png",
                                  "--explain --profile logs", "--depth 1", "--trace y.npy"})
    CHECK(weft(run + usage) == 2);
}

TEST_CASE_METHOD(Shell, "convert translates ops, given the weights and the inputs' shapes") {
  CHECK(weft("convert dense.pb dense-symbol.json --shape x=1,256 --output y") == 2);
  CHECK(weft("convert dense.pb dense.dot --translate") == 2);
  CHECK(weft("convert net.json net.pb --translate --shape data=1,3,8,8") == 1);
  CHECK_THAT(err, ContainsSubstring("conv_weight") && ContainsSubstring("--params"));

  write("typed.pbtxt", R"(
    node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
    node { name: "w" op: "Const" attr { key: "value" value { tensor {
      dtype: DT_FLOAT tensor_shape { dim { size: 4 } dim { size: 3 } } } } } }
    node { name: "y" op: "MatMul" input: ["x", "w"] })");
  CHECK(weft("convert typed.pbtxt typed-symbol.json --translate --shape x=1,5") == 1);
  CHECK_FALSE(exists(*this / "typed.params"));
  CHECK(weft("convert typed.pbtxt typed-symbol.json --translate --shape x=1,4") == 0);
  CHECK(info("typed-symbol.json", "op_counts") == R"({"_copy":1,"dot":1,"null":2})");
  CHECK(weft("convert typed-symbol.json back.pb --translate --params typed.params --shape x=2,4") == 0);
  CHECK_THAT(info("back.pb", "op_counts"), ContainsSubstring("MatMul"));

  CHECK(weft("convert typed-symbol.json typed.json --translate --params ./typed.params --shape x=2,4") == 2);
  CHECK_FALSE(exists(*this / "typed.json"));
  create_directory(*this / "folder.json");
  CHECK(weft("convert typed.pbtxt folder.json --translate --shape x=1,4") == 1);
  CHECK_FALSE(exists(*this / "folder.params"));
}

TEST_CASE_METHOD(Shell, "an ONNX model is known by its content") {
  write("relu.pbtxt", R"(node { name: "y" op: "Relu" input: "x" }
    node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } })");
  CHECK(weft("convert relu.pbtxt relu.onnx") == 1);
  CHECK_THAT(err, ContainsSubstring("cannot become an ONNX model without --translate"));
  REQUIRE(weft("convert relu.pbtxt relu.onnx --translate --shape x=2,3") == 0);
  write("misnamed.pb", contents(*this / "relu.onnx"));
  CHECK(info("misnamed.pb", "format") == R"("ONNX model")");
  CHECK(info("misnamed.pb", "flops") == "6");
  CHECK(weft("ops --header relu.onnx") == 0);
  CHECK_THAT(out, ContainsSubstring(R"((op, "Relu"))"));
  CHECK(weft("board relu.onnx logs") == 0);
  CHECK(info("logs", "op_counts") == R"({"Identity":1,"Placeholder":1,"Relu":1})");
  for (const char* arguments :
       {"info relu.onnx --shape x=5,3", "info relu.onnx --shape y=2,3",
        "convert relu.onnx copy.onnx --shape x=2,3", "convert relu.onnx a.pb --external-data"}) {
    CAPTURE(arguments);
    CHECK(weft(arguments) == 2);
  }
  write("cut.onnx", contents(*this / "relu.onnx").substr(0, 20));
  CHECK(weft("info cut.onnx") == 1);
  CHECK_THAT(err, ContainsSubstring("cut.onnx: offset"));
}

TEST_CASE_METHOD(Shell, "convert replaces only weights that were named, or that belong to the old symbol") {
  const auto translate = [&](const std::string& weight, int columns, const std::string& arguments) {
    write("in.pbtxt", R"(node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
      node { name: "y" op: "MatMul" input: ["x", ")" +
                          weight + R"("] }
      node { name: ")" + weight +
                          R"(" op: "Const" attr { key: "value" value { tensor {
        dtype: DT_FLOAT tensor_shape { dim { size: 4 } dim { size: )" +
                          std::to_string(columns) + "}}}}}}");
    return weft("convert in.pbtxt --translate --shape x=1,4 " + arguments);
  };
  REQUIRE(translate("w", 3, "a-symbol.json") == 0);
  const std::string first = contents(*this / "a.params");
  CHECK(translate("w", 5, "a.json") == 2);
  CHECK_THAT(err, ContainsSubstring("'a.params', which does not belong to 'a.json'"));
  REQUIRE(translate("v", 3, "a.json --params-out b.params") == 0);
  CHECK(translate("w", 5, "a.json") == 2);
  CHECK(translate("w", 5, "a.json --params-out ./a.json") == 2);
  CHECK(contents(*this / "a.params") == first);

  CHECK(translate("u", 5, "a-symbol.json") == 0);
  CHECK(contents(*this / "a.params").ends_with("arg:u"));
  write("a.params", "precious");
  CHECK(translate("u", 5, "a-symbol.json") == 2);
  CHECK(contents(*this / "a.params") == "precious");
  CHECK(translate("w", 3, "a-symbol.json --params-out a.params") == 0);
  CHECK(contents(*this / "a.params") == first);
}

TEST_CASE_METHOD(Shell, "run converts a feed of the same kind or an earlier one, if its values fit") {
  const auto run = [&](const std::string& input_type, const std::string& descr, auto value) {
    write("copy.pbtxt", R"(node { name: "y" op: "Identity" input: "x" }
      node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: )" +
                            input_type + " } } }");
    const std::string header = "{'descr': '<" + descr + "', 'fortran_order': False, 'shape': (1,), }\n";
    write("x.npy", std::string("\x93NUMPY\1\0", 8) + bytes_of(static_cast<std::uint16_t>(header.size())) +
                       header + bytes_of(value));
    return weft("run copy.pbtxt --feed x:0=x.npy --fetch y=y.npy") == 0 ? contents(*this / "y.npy") : err;
  };
  CHECK(run("DT_FLOAT", "f8", 0.1).ends_with(bytes_of(0.1F)));
  CHECK(run("DT_FLOAT", "u1", std::uint8_t{200}).ends_with(bytes_of(200.0F)));
  CHECK(run("DT_DOUBLE", "f2", std::uint16_t{0x4000}).ends_with(bytes_of(2.0)));
  CHECK(run("DT_INT32", "i8", std::int64_t{-5}).ends_with('\n' + bytes_of(-5)));
  CHECK(run("DT_INT32", "b1", true).ends_with(bytes_of(1)));
  CHECK_THAT(
      run("DT_INT32", "i8", std::int64_t{1} << 31),
      ContainsSubstring(R"(x.npy: element 0 of the feed for "x:0" is 2147483648, which does not fit int32)"));
  CHECK_THAT(run("DT_INT8", "u1", std::uint8_t{200}), ContainsSubstring("200, which does not fit int8"));
  CHECK_THAT(run("DT_FLOAT", "f8", 1e39), ContainsSubstring("does not fit float32"));
  CHECK_THAT(run("DT_INT32", "f4", 1.0F), ContainsSubstring("is float32, which does not convert to int32"));
  CHECK_THAT(run("DT_UINT8", "i4", 1), ContainsSubstring("does not convert to uint8"));
}

TEST_CASE_METHOD(Shell, "the constants that a log leaves out count as parameters") {
  const std::string elements = repeated("1, ", 599) + '1';
  write("large.pbtxt", R"(node { name: "y" op: "Gather" input: ["w", "i"] }
    node { name: "i" op: "Const" attr { key: "value" value { tensor { dtype: DT_INT32 tensor_shape { dim { size: 2 } } } } } }
    node { name: "w" op: "Const" attr { key: "value" value { tensor {
      dtype: DT_FLOAT tensor_shape { dim { size: 600 } } float_val: [)" +
                           elements + "] } } } }");
  write("large.json", R"json({"heads": [[1, 0]], "nodes": [{"op": "null", "name": "table", "inputs": [],
    "attrs": {"__shape__": "(600,)", "__init__": "[\"constant\", {\"value\": [)json" +
                          elements + R"(]}]"}},
    {"op": "exp", "name": "y", "inputs": [[0, 0]]}]})");
  REQUIRE(weft("board large.pbtxt of_graph") == 0);
  REQUIRE(weft("board large.json of_symbol") == 0);
  REQUIRE(weft("run large.pbtxt --fetch y=y.npy --profile of_run") == 0);
  for (const std::string log : {"of_graph", "of_symbol", "of_run"}) {
    CAPTURE(log);
    CHECK(info(log, "parameters") == "600");
    CHECK(info(log, "inputs") == "[]");
  }
}

TEST_CASE_METHOD(Shell, "run writes all of its outputs or none") {
  write("ones.json", R"json({"nodes": [
    {"op": "_ones", "name": "x", "inputs": [], "attrs": {"shape": "(1,)"}},
    {"op": "negative", "name": "y", "inputs": [[0, 0]]}], "heads": [[1, 0]]})json");
  write("y.npy", "precious");
  for (const std::string bad : {"--fetch x=absent/x.npy", "--profile net.json"}) {
    CHECK(weft("run ones.json --fetch y=y.npy " + bad) == 1);
    CHECK(contents(*this / "y.npy") == "precious");
  }
  REQUIRE(weft("run ones.json --fetch y=y.npy --fetch x=x.npy --profile logs") == 0);
  CHECK(contents(*this / "x.npy").ends_with("\x80\x3f"));  // the high bytes of 1.0f
  CHECK(contents(*this / "y.npy").ends_with("\x80\xbf"));
}

#ifdef WEFT_HAS_STAND_IN
TEST_CASE_METHOD(Shell, "run takes a device") {
  write("sum.pbtxt", R"(node { name: "y" op: "Sum" input: ["x", "axis"] }
    node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
    node { name: "axis" op: "Const" attr { key: "value" value { tensor { dtype: DT_INT32 int_val: 0 } } } }
    node { name: "w" op: "Const" attr { key: "value" value { tensor {
      dtype: DT_FLOAT tensor_shape { dim { size: 3 } } float_val: [1, 2, 5] } } } })");
  REQUIRE(weft("run sum.pbtxt --fetch w=x.npy --device cpu") == 0);
  const std::string run = "run sum.pbtxt --feed x=x.npy --fetch y=y.npy --device ";
  for (const std::string device : {"cuda", "cuda:1 --profile logs"}) {
    REQUIRE(weft(run + device) == 0);
    CHECK(contents(*this / "y.npy").ends_with(std::string("\0\0\0\x41", 4)));  // 8.0f
  }
  CHECK(weft(run + "cuda:7") == 1);
  CHECK_THAT(err, ContainsSubstring("no device 7"));
  for (const std::string device : {"gpu", "cuda:", "cuda:1x"}) CHECK(weft(run + device) == 2);
}
#endif

TEST_CASE_METHOD(Shell, "board writes a log that reads back") {
  CHECK(weft("board net.json \"my logs\"") == 0);
  CHECK_THAT(out, ContainsSubstring("tensorboard --logdir 'my logs'"));
  CHECK(info("'my logs'", "nodes") == "4");
}

TEST_CASE_METHOD(Shell, "ops lists the ops of several files") {
  CHECK(weft("ops net.json dense.pb") == 0);
  CHECK(out == "Const\nConvolution\nFlatten\nMatMul\nPlaceholder\n");
  CHECK(weft("ops dense.pb --header") == 0);
  CHECK_THAT(out, ContainsSubstring("\"MatMulOp\"") && ContainsSubstring("\"SendOp\""));
  CHECK(weft("ops dense.pb --header --default-ops all") == 0);
  CHECK_THAT(out, ContainsSubstring("SHOULD_REGISTER_OP(op) true"));
  write("none.pbtxt", "versions { producer: 1 }");
  CHECK(weft("ops none.pbtxt --header") == 1);
}

TEST_CASE_METHOD(Shell, "a chain of a million nodes converts") {
  std::string chain = R"({"nodes": [{"op": "null", "name": "x", "inputs": []})";
  for (int i = 0; i < 999'999; ++i)
    chain += R"(,{"op": "exp", "name": "e", "inputs": [[)" + std::to_string(i) + ", 0]]}";
  write("chain.json", chain + R"(], "heads": [[999999, 0]]})");
  CHECK(weft("convert chain.json chain.pbtxt") == 0);
  CHECK(weft("convert chain.pbtxt chain.dot") == 0);
  CHECK_THAT(contents(*this / "chain.dot"), ContainsSubstring("\u00d7999999"));
}

TEST_CASE_METHOD(Shell, "the limits on a run can be set") {
  write("zeros.json", R"json({"nodes": [
    {"op": "_zeros", "name": "zeros", "inputs": [], "attrs": {"shape": "(1000,)"}},
    {"op": "exp", "name": "y", "inputs": [[0, 0]]}], "heads": [[1, 0]]})json");
  for (const std::string limit : {"nodes", "tensor-bytes", "total-bytes"}) {
    CHECK(weft("run zeros.json --fetch y=y.npy --max-" + limit + " 20000") == 0);
    CHECK(weft("run zeros.json --fetch y=y.npy --max-" + limit + " 1") == 1);
    CHECK_THAT(err, ContainsSubstring("(--max-" + limit + ")"));
    CHECK(weft("run zeros.json --fetch y=y.npy --max-" + limit + " 0") == 2);
  }
  write("wide.pb", R"(node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
    attr { key: "shape" value { shape { dim { size: 1000000000000 } } } } })");
  CHECK(weft("convert wide.pb wide.json --translate") == 1);
  CHECK_THAT(err, ContainsSubstring("(--max-tensor-bytes)"));
}
