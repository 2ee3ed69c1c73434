#include <string>
#include <vector>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <weft/tensorflow.hpp>

#include "../../fuzz/recipes/tensorflow_graph.hpp"
#include "../../fuzz/recipes/tensorflow_recipes.hpp"

namespace {

using Catch::Matchers::ContainsSubstring;

/// Imports a recipe, and fetches its last statement.
weft::Tensor run(const std::string& recipe, const weft::Limits& limits = {}) {
  const fuzz::TensorFlowGraph made(recipe);
  weft::Graph graph;
  import_graph_def(graph, made.def, {.variables = made.variables, .limits = limits});
  std::vector<weft::Feed> feeds;
  for (const auto& [name, tensor] : made.feeds) feeds.emplace_back(name, tensor);
  return weft::Session(graph).run(feeds, {made.def.node.back().name})[0];
}

void check_refused(const std::string& recipe, const std::string& why, const weft::Limits& limits = {}) {
  CAPTURE(recipe);
  CHECK_THROWS_WITH(run(recipe, limits), ContainsSubstring(why));
}

/// Functions f0 to f`depth`, each of which calls the one before twice.
std::string doubling_calls(int depth) {
  std::string recipe = "def f0 1; return $1;";
  for (int level = 1; level <= depth; ++level) {
    const std::string call = weft::detail::text(" f", level - 1, " $1;");
    recipe += weft::detail::text("def f", level, " 1;", call, call, " return $1;");
  }
  return recipe + weft::detail::text("Neg F(2); f", depth, " $1");
}

}  // namespace

TEST_CASE("a graph cannot declare or compute a huge tensor") {
  for (const char* recipe : {"Neg f(100000,100000)", "Range 0 2000000000 1"})
    check_refused(recipe, "(Limits::max_tensor_bytes)");
  for (const char* recipe :
       {"Fill [100000,100000] 0.5; Sum $1 [0,1]", "Tile F(2,3) [100000,100000]",
        "Pad F(2,3) [0,99999|0,99999]", "OneHot I(2,3) 2000000000 1.5 0.5",
        "BroadcastTo F(1) [100000,100000]", "RandomUniform [100000,100000] dtype=:f",
        "Fill [100000,1] 0.5; Fill [100000] 0.5; Add $1 $2", "ResizeBilinear F(1,3,4,2) [100000,100000]",
        "Fill [0,2000000000,1000] 0.5", "Cumsum F(2000000000,0) 1",
        "Conv2D F(1,2,2,1) f(2,2,1,1) strides=[1,1,1,1] padding=SAME dilations=[1,1000000,1000000,1]",
        ("Conv2DBackpropInput [1,2,2,1] f(2,2,1,1) F(1,2,2,1) strides=[1,1,1,1] padding=SAME "
         "dilations=[1,1000000,1000000,1]")})
    check_refused(recipe, "(Limits::max_total_bytes)");
}

TEST_CASE("counts that a graph decides do not overflow") {
  check_refused("Fill [70000] 549755813888; SplitV F(2) $1 0", "too many results");
  CHECK_THROWS_AS(run("Fill [1000000] 1; Mean $1 [0,0,0,0]"), weft::ShapeError);
  check_refused("MaxPool F(1,9,9,9) ksize=[1,500000000,500000000,1] strides=[1,1,1,1] padding=SAME",
                "too many elements");
}

TEST_CASE("tensors that each fit are counted together, and the caller sets the limits") {
  const char* list =
      "Range 1999 -1 -1; TensorArrayV3 2000 dtype=:f; TensorArrayScatterV3 $1 $2 F(2000,1) $1; "
      "TensorArraySizeV3 $1 $1";
  for (const char* recipe : {"AddN f(9000) f(9000) f(9000)",                               // constants
                             "Tile f(2) [4500]; Tile f(2) [4500]; ConcatV2 $1 $2 0",       // folded ones
                             "Tile F(2) [4500]; Cumsum $1 0; Cumsum $1 0; AddN $1 $2 $3",  // temporaries
                             "Fill [9000] 0.5; Where $1",  // values that a converter reads
                             list}) {
    check_refused(recipe, "(Limits::max_total_bytes)", {.max_total_bytes = 100'000});
    CHECK(run(recipe, {.max_total_bytes = 400'000}).defined());
  }
  check_refused("Neg f(9000)", "(Limits::max_tensor_bytes)", {.max_tensor_bytes = 35'999});
  CHECK(run("Neg f(9000)", {.max_tensor_bytes = 36'000}).size() == 9000);
}

TEST_CASE("the default limit on memory grows with the feeds, and one that is set does not") {
  const std::vector<float> batch(25'000'000);
  const auto count_products = [&](const std::string& factors, const weft::Limits& limits) {
    const fuzz::TensorFlowGraph made("Fill [" + factors + ",1] 0.5; Mul F(-1) $1; Size $1 out_type=:l");
    weft::Graph graph;
    import_graph_def(graph, made.def, {.limits = limits});
    return weft::Session(graph).run({{made.feeds.begin()->first, batch}}, {made.def.node.back().name})[0];
  };
  CHECK(count_products("60", {}) == weft::Tensor(weft::Index{1'500'000'000}));
  CHECK_THROWS_WITH(count_products("70", {}), ContainsSubstring("(Limits::max_total_bytes)"));
  CHECK_THROWS_WITH(count_products("60", {.max_total_bytes = 5'000'000'000}),
                    ContainsSubstring("(Limits::max_total_bytes)"));
}

TEST_CASE("calls, loops and lists cannot expand without end") {
  const weft::Limits few{.max_nodes = 5000};
  const std::string forever = "def yes 1; return b(1); def same 1; return $1;";
  const std::string counting = "def c 1; Less $1 30.5; return $1; def b 1; Add $1 1.0; return $1;";
  check_refused(doubling_calls(50), "(Limits::max_nodes)", few);
  CHECK(run(doubling_calls(8), few).size() == 2);
  check_refused(forever + "While F(2) cond=@yes body=@same", "(Limits::max_iterations)");
  const std::string nested = forever + counting + "def inner 1; While 0.0 cond=@c body=@b; return $1;";
  check_refused(nested + "While 0.5 cond=@yes body=@inner", "(Limits::max_iterations)", few);
  const std::string unrolled = forever + "def checked 1; Add $1 1.0; CheckNumerics $1; return $1;";
  check_refused(unrolled + "While F(2) cond=@yes body=@checked", "(Limits::max_nodes)", few);
  check_refused("TensorListReserve [2] 100000; TensorListStack $1 [2] element_dtype=:f",
                "(Limits::max_nodes)", few);
  check_refused("Split 0 F(2) num_split=60000", "(Limits::max_nodes)", few);
}

TEST_CASE("calls and loops nest as deep as the caller allows") {
  check_refused("def f 1; f $1; return $1; f F(2)", "more than 100 deep (Limits::max_nesting)");
  check_refused(doubling_calls(3), "more than 3 deep (Limits::max_nesting)", {.max_nesting = 3});
  CHECK(run(doubling_calls(3), {.max_nesting = 4}).size() == 2);
  check_refused("Enter F(2) frame_name=a; Enter $1 frame_name=b", "more than 1 loops (Limits::max_nesting)",
                {.max_nesting = 1});
}

TEST_CASE("hundreds of constants that build on each other are folded") {
  std::string recipe = "Identity 0.0; Neg F()";
  for (int i = 0; i < 600; ++i) recipe += "; Add $2 1.0; Add $2 $1";
  CHECK(run(recipe) == weft::Tensor(2.0F + 300 * 601));
}

TEST_CASE("an attribute that a converter does not read is refused") {
  check_refused("Softmax F(2,3) axis=0", "weft does not support the attribute 'axis'");
  check_refused("Sum F(2,3) [0] keep_dims=1", "keep_dims must be a bool");
  CHECK(run("Softmax F(2,3) _note=0").size() == 6);
}

TEST_CASE("the recipes that fuzzing starts from run") {
  for (const std::string& recipe : fuzz::tensorflow_recipes) {
    CAPTURE(recipe);
    CHECK_NOTHROW(run(recipe));
  }
}
