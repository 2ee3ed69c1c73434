#include <cstdlib>
#include <random>
#include <regex>
#include <set>
#include <string>

#include <weft/mxnet.hpp>
#include <weft/weft.hpp>

#include "support/arrays.hpp"
#include "support/scratch.hpp"

using weft::GraphDef;
using weft::Value;

namespace {

/// What a picture shows, read back from its Mermaid.
struct Shown {
  using Texts = std::multiset<std::string>;

  Texts boxes;   // their lines, with `|` between them
  Texts frames;  // of the open boxes
  Texts arrows;  // as `first line > first line`, with any label after `:`

  explicit Shown(const weft::detail::Drawable& source, const weft::PictureOptions& options = {}) {
    static const std::regex box(R"re(  (subgraph )?(n\d+) ?[\[(]+"(.*)"[\])]+)re");
    static const std::regex arrow(R"re(  (n\d+) (-->|-\.->|==>)(?:\|"(.*)"\|)? (n\d+))re");
    std::map<std::string, std::string> headings;
    std::istringstream lines(weft::to_mermaid(source, options));
    std::smatch parts;
    for (std::string line; std::getline(lines, line);) {
      if (std::regex_match(line, parts, box)) {
        const std::string words = plain(parts[3]);
        (parts[1].matched ? frames : boxes).insert(words);
        headings[parts[2]] = words.substr(0, words.find('|'));
      } else if (std::regex_match(line, parts, arrow)) {
        arrows.insert(headings.at(parts[1]) + (parts[2] == "-.->" ? " ^ " : " > ") + headings.at(parts[4]) +
                      (parts[3].matched ? ": " + plain(parts[3]) : ""));
      }
    }
  }

  static std::string plain(std::string words) {
    for (std::size_t at = 0; (at = words.find("<br>")) != std::string::npos;) words.replace(at, 4, "|");
    for (std::size_t at = 0; (at = words.find('#', at)) != std::string::npos; ++at)
      words.replace(at, words.find(';', at) + 1 - at, 1, static_cast<char>(std::stoi(words.substr(at + 1))));
    return words;
  }
};

using Texts = Shown::Texts;

Value weight(weft::Graph& graph, const weft::Shape& shape, const std::string& name = "weight") {
  return graph.parameter(name, std::make_shared<weft::Tensor>(weft::DType::float32, shape));
}

/// Residual layers of these widths, each in a scope if `is_scoped`.
weft::Graph residual_layers(const std::vector<int>& widths, bool is_scoped) {
  weft::Graph graph;
  Value x = graph.variable("x", weft::DType::float32, {2, 8});
  for (int layer = 0; const int width : widths) {
    const std::string name = "layer" + std::to_string(layer++);
    std::optional<weft::Graph::Scope> scope;
    if (is_scoped) scope.emplace(graph, name);
    const Value up = weft::relu(weft::matmul(x, weight(graph, {8, width}, is_scoped ? "up" : name + "up")));
    x = x + weft::matmul(up, weight(graph, {width, 8}, is_scoped ? "down" : name + "down"));
  }
  return graph;
}

}  // namespace

TEST_CASE("a formula is drawn in its own signs, with its numbers inside and its result marked") {
  const auto x = weft::variable<"x">({4, 3});
  const auto y = weft::softmax(x * weft::variable<"w">({3}) + 1);
  const Shown shown(y);
  CHECK(shown.boxes ==
        Texts{"x|float32 4×3", "w|float32 3", "x * w", "□ + 1", "softmax|axis=-1", "result|float32 4×3"});
  CHECK(shown.arrows ==
        Texts{"x > x * w", "w > x * w", "x * w > □ + 1", "□ + 1 > softmax", "softmax > result"});

  const Shown opened(y, {.depth = 2});
  CHECK(opened.frames == Texts{"softmax"});
  CHECK(opened.arrows.contains("max > ① - ②: ② 4×1"));
  CHECK(opened.arrows.contains("□ + 1 > ① - ②: ①"));
  CHECK(Shown(weft::to_graph_def(weft::reflect(y), {.add_shapes = true})).arrows.contains("x * w > □ + 1"));
  CHECK_THROWS_AS(weft::to_dot(y, {.depth = -1}), weft::ValueError);
}

TEST_CASE("a layer holds its weights and the attributes that matter") {
  const auto image = weft::variable<"image">({1, 3, 8, 8});
  const Shown shown(weft::convolution(image, {.kernel = {3, 3}, .stride = {2, 2}, .num_filter = 4}));
  CHECK(shown.boxes == Texts{"image|float32 1×3×8×8",
                             "convolution|kernel=(3, 3), stride=(2, 2)|weight: 4×3×3×3|bias: 4",
                             "result|float32 1×4×3×3"});
}

TEST_CASE("the backward half has a colour, and no arrows that carry only a shape") {
  const auto gradient = weft::grad<"w">(weft::sum(weft::variable<"x">({4, 3}) * weft::variable<"w">({3})));
  const Shown shown(gradient);
  CHECK(shown.arrows == Texts{"x > sum_like", "sum_like > gradient by w"});
  CHECK_THAT(weft::to_dot(gradient),
             ContainsSubstring("purple: the backward half") && ContainsSubstring("#e7d6f5"));
}

TEST_CASE("equal blocks in a row are drawn once, with their count") {
  const weft::Graph scoped = residual_layers({16, 16, 16, 32, 16, 16}, true);
  CHECK(Shown(scoped).frames == Texts{"layer0 … layer2  ×3", "layer3", "layer4 … layer5  ×2"});
  CHECK(Shown(scoped, {.fold_repeats = false}).frames.size() == 6);
  const Shown shut(scoped, {.depth = 1});
  CHECK(shut.frames.empty());
  CHECK(shut.arrows.contains("layer0 … layer2  ×3 > layer3: 2×8"));

  const Shown flat(residual_layers({32, 16, 16, 16, 16}, false));
  CHECK(flat.frames == Texts{"matmul2 … add4  ×4"});
  CHECK(flat.boxes.size() == 2 + 2 * 4);
}

TEST_CASE("blocks that differ in their wiring, or lie side by side, are no run") {
  weft::Graph graph;
  const Value x = graph.variable("x");
  Value y = x;
  for (const std::string name : {"first", "second"}) {
    const weft::Graph::Scope scope(graph, name);
    const Value a = weft::exp(y), b = weft::sin(a), c = weft::cos(b);
    y = c - (name == "first" ? a : b);
  }
  for (const std::string name : {"left", "right"}) {
    const weft::Graph::Scope scope(graph, name);
    weft::tanh(weft::cos(weft::sin(weft::exp(y))));
  }
  CHECK(Shown(graph).frames == Texts{"first", "second", "left", "right"});
}

TEST_CASE("a run needs equal operands and equal attributes") {
  const auto folds = [](const auto& step) {
    weft::Graph graph;
    const Value x = graph.variable("x");
    Value h = weft::exp(x);
    for (int turn = 0; turn < 5; ++turn) h = step(graph, h, x, turn);
    return weft::to_dot(graph).find("equal blocks") != std::string::npos;
  };
  CHECK(folds([](auto&, Value h, Value x, int) { return h - x; }));
  CHECK_FALSE(folds([](auto&, Value h, Value x, int turn) { return turn % 2 == 0 ? h - x : x - h; }));
  CHECK_FALSE(folds([](auto&, Value h, Value x, int turn) { return h + (turn % 2 == 0 ? x : h); }));
  CHECK_FALSE(folds(
      [](auto& graph, Value h, Value, int turn) { return h * graph.variable("in" + std::to_string(turn)); }));

  weft::Symbol clips{.nodes = {{"null", "x"}}, .heads = {{6}, {2}}};
  for (std::size_t at = 0; at < 6; ++at) clips.nodes.push_back({"clip", "clip", {{"a_max", "9"}}, {{at}}});
  CHECK(Shown(clips).arrows ==
        Texts{"x > clip  ×6", "clip  ×6 > result", "clip  ×6 > result: from an earlier block"});
  clips.nodes[3].attrs["a_max"] = "8";
  CHECK(Shown(clips).boxes.size() == 9);
}

TEST_CASE("other frameworks' loops show their states") {
  const Shown counting(weft::parse_graph_def(R"(
    node { name: "start" op: "Placeholder" }
    node { name: "step" op: "Placeholder" }
    node { name: "loop" op: "While" input: ["start", "step"] attr { key: "body" value { func { name: "next" } } } }
    node { name: "Exp" op: "Exp" input: "loop" }
    library { function {
      signature { name: "next" input_arg { name: "i" } input_arg { name: "by" } output_arg { name: "z" } output_arg { name: "a" } }
      node_def { name: "Sub" op: "Sub" input: ["i", "by"] }
      ret { key: "z" value: "Sub:z:0" } ret { key: "a" value: "by" } } })"));
  CHECK(counting.arrows == Texts{"start > loop_state", "loop_state > □ - step", "step > □ - step",
                                 "□ - step > loop_state: next turn", "□ - step > exp", "exp > result"});

  const weft::Symbol body{
      .nodes = {{"null", "total"}, {"null", "item"}, {"elemwise_sub", "sub", {}, {{0}, {1}}}},
      .heads = {{2}}};
  const weft::Symbol each{
      .nodes =
          {{"null", "items"},
           {"null", "zero"},
           {"_foreach", "each", {{"in_data_locs", "[1]"}, {"in_state_locs", "[0]"}}, {{0}, {1}}, {}, {body}}},
      .heads = {{2}}};
  CHECK(Shown(each).arrows == Texts{"items > loop_item", "zero > loop_state", "loop_state > ① - ②: ①",
                                    "loop_item > ① - ②: ②", "① - ② > loop_state: next turn",
                                    "① - ② > _foreach", "_foreach > result"});
}

TEST_CASE("an imported graph keeps its attributes and numbers") {
  const weft::Symbol symbol{.nodes = {{"null", "x"},
                                      {"Activation", "activation", {{"act_type", "tanh"}}, {{0}}},
                                      {"_rminus_scalar", "rest", {{"scalar", "2.5"}}, {{1}}}},
                            .heads = {{2}}};
  weft::Graph graph;
  weft::import_symbol(graph, symbol, {});
  CHECK(Shown(graph).arrows.contains("tanh > 2.5 - □"));
}

TEST_CASE("a loop is a box around its body") {
  weft::Graph graph;
  const Value start = graph.variable("start", weft::DType::float32, {3}),
              a = graph.variable("a", weft::DType::float32, {3});
  weft::iterate(weft::fuse([](auto state, auto rate) { return tanh(state * exp(rate)); }), 10, start, a);
  const Shown shown(graph);
  CHECK(shown.frames == Texts{"iterate0", "loop, 10 turns"});
  CHECK(shown.arrows == Texts{"start > loop_state", "a > exp", "loop_state > □ * □", "exp > □ * □",
                              "□ * □ > tanh", "tanh > loop_state: next turn", "tanh > result"});
  CHECK(Shown(graph, {.depth = 2}).boxes.contains("loop|10 turns|3 ops: loop_state, tanh"));
}

TEST_CASE("a file shows its control edges, outputs, functions and missing names") {
  const Shown shown(weft::parse_graph_def(R"(
    node { name: "x" op: "Placeholder" }
    node { name: "split" op: "Split" input: "x" }
    node { name: "wait" op: "NoOp" }
    node { name: "size" op: "Shape" input: "x" }
    node { name: "call" op: "twice" input: "split:1" }
    node { name: "y" op: "Reshape" input: ["call", "size", "^wait", "^absent"] }
    library { function {
      signature { name: "twice" input_arg { name: "a" } output_arg { name: "b" } }
      node_def { name: "Exp" op: "Exp" input: "a" }
      node_def { name: "AddV2" op: "AddV2" input: ["Exp:y:0", "Exp:y:0"] }
      ret { key: "b" value: "AddV2:z:0" } } })"));
  CHECK(shown.frames == Texts{"call"});
  CHECK(shown.arrows == Texts{"x > split", "split > exp: output 1", "exp > □ + □", "□ + □ > reshape",
                              "no_op ^ reshape", "absent ^ reshape", "reshape > result"});
}

TEST_CASE("the upkeep of variables is one box, and a real update is not in it") {
  const Shown shown(weft::parse_graph_def(R"(
    node { name: "w" op: "VariableV2" }
    node { name: "noise" op: "RandomUniform" }
    node { name: "w/Assign" op: "Assign" input: ["w", "noise"] }
    node { name: "init" op: "NoOp" input: "^w/Assign" }
    node { name: "save" op: "SaveV2" input: "w" }
    node { name: "Square" op: "Square" input: "w" }
    node { name: "Assign" op: "Assign" input: ["w", "Square"] })"));
  CHECK(shown.boxes ==
        Texts{"upkeep of variables|initialising, saving and restoring", "square|w", "assign|w"});
}

TEST_CASE("any graph fits 80 boxes, and each op is in one of them") {
  std::mt19937 random(18);
  const auto below = [&](int limit) { return static_cast<int>(random() % static_cast<unsigned>(limit)); };
  for (int trial = 0; trial < 12; ++trial) {
    const int count = 1 + below(3000), scopes = 1 + below(trial % 2 == 0 ? 3 : 200),
              reach = 1 + below(trial % 3 == 0 ? 2 : 500);
    CAPTURE(trial, count, scopes, reach);
    GraphDef graph;
    for (int at = 0; at < count; ++at) {
      weft::NodeDef node{.op = below(2) == 0 ? "Exp" : "AddN"};
      for (int level = below(3); level > 0; --level) node.name += "s" + std::to_string(below(scopes)) + '/';
      node.name += "n" + std::to_string(at);
      for (int input = below(3); at > 0 && input > 0; --input)
        node.input.push_back(graph.node.end()[-1 - below(std::min(at, reach))].name);
      graph.node.push_back(std::move(node));
    }
    const Shown shown(graph, {.fold_repeats = false});
    CHECK(shown.boxes.size() + shown.frames.size() <= 80);
    int ops = 0;
    static const std::regex held(R"(\|(\d+) ops?\b)");
    for (const std::string& box : shown.boxes) {
      std::smatch parts;
      ops += std::regex_search(box, parts, held) ? std::stoi(parts[1])
                                                 : int{box.starts_with("exp") || box.starts_with("add_n")};
    }
    CHECK(ops == count);
  }
}

TEST_CASE("passes are boxes, and times colour them and the scopes") {
  const weft::Graph graph = residual_layers({16, 4096}, true);
  weft::Session session(graph);
  const xt::xtensor<float, 2> batch = xt::ones<float>({2, 8});
  weft::Explanation times = weft::explain(session, {{"x", batch}}, {graph.outputs()[0]});
  CHECK(Shown(times).frames.contains("pass 1"));
  CHECK(Shown(times, {.depth = 1}).boxes.size() == 2 + times.passes.size());

  times.has_times = true;
  for (weft::Pass& pass : times.passes) pass.duration = pass.nodes[0].starts_with("layer1") ? 3e-3 : 1e-6;
  const Scratch folder;
  weft::write_picture(folder / "times.mmd", graph, times, {.depth = 1});
  const std::string drawn = contents(folder / "times.mmd");
  std::smatch hottest;
  REQUIRE(std::regex_search(drawn, hottest, std::regex(R"(style (n\d+) fill:#f88c6e)")));
  CHECK_THAT(drawn, ContainsSubstring(hottest[1].str() + "[[\"layer1<br>") && ContainsSubstring("(100#37;)"));
}

TEST_CASE("names stay text") {
  const std::string name = "\"]\\N&lt;<b>\n\xff";
  const GraphDef graph{.node = {{.name = name, .op = "Placeholder"}}};
  CHECK_THAT(weft::to_dot(graph),
             ContainsSubstring(R"(<td>&#34;&#93;\\N&#38;lt;&#60;b&#62;\\x0a\\xff</td>)"));
  CHECK(Shown(graph).boxes == Texts{"\"]\\N&lt;<b>\\x0a\\xff"});
  CHECK_THROWS_WITH(weft::write_picture("graph.png", graph), ContainsSubstring(".svg or .html"));
}
