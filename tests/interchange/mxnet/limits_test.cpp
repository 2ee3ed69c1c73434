#include <cstdint>
#include <string>
#include <vector>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <weft/mxnet.hpp>

#include "../../fuzz/recipes/mxnet_model.hpp"
#include "../../fuzz/recipes/mxnet_recipes.hpp"

namespace {

weft::Tensor run(const std::string& recipe, const weft::Limits& limits = {}) {
  const fuzz::MxnetModel made(recipe);
  weft::Graph graph;
  const auto model = import_symbol(graph, made.symbol, made.params, {.limits = limits});
  std::vector<weft::Feed> feeds;
  for (const auto& [name, tensor] : made.feeds) feeds.emplace_back(name, tensor);
  return weft::Session(graph).run(feeds, {model.outputs[0]})[0];
}

void check_refused(const std::string& recipe, const std::string& why, const weft::Limits& limits = {}) {
  CAPTURE(recipe);
  CHECK_THROWS_WITH(run(recipe, limits), Catch::Matchers::ContainsSubstring(why));
}

}  // namespace

TEST_CASE("a symbol cannot declare or compute a huge tensor") {
  for (const char* recipe : {"_zeros shape=(100000,100000)", "_arange start=2e9",
                             "Pad F(2,3) pad_width=(0,0,0,2000000000) mode=edge",
                             "_contrib_BilinearResize2D F(1,1,2,2) height=2000000000 width=2"})
    check_refused(recipe, "(Limits::max_tensor_bytes)");
  for (const char* recipe : {"tile F(2,3) reps=(100000,100000)", "broadcast_to F(1,1) shape=(100000,100000)",
                             "one_hot F(2,3) depth=2000000000", "UpSampling F(1,1,2,2) scale=100000",
                             ("Convolution F(1,1,2,2) f(1,1,1,1) f(1) kernel=(1,1) num_filter=1 "
                              "pad=(999999,999999) stride=(999999,999999)")})
    check_refused(recipe, "(Limits::max_total_bytes)");
}

TEST_CASE("the caller sets the limits on a symbol") {
  const std::string three = "_ones shape=(1000,); _ones shape=(1000,); _ones shape=(1000,); add_n $1 $2 $3";
  check_refused(three, "(Limits::max_total_bytes)", {.max_total_bytes = 10'000});
  CHECK(run(three, {.max_total_bytes = 30'000}).size() == 1000);
  const std::string steps = "RNN F(100,1,1) f(4) f(1,1,1) mode=rnn_tanh state_size=1 num_layers=1";
  check_refused(steps, "(Limits::max_nodes)", {.max_nodes = 20});
  CHECK(run(steps, {.max_nodes = 100}).size() == 100);  // as a loop
  check_refused("SliceChannel F(2,3) num_outputs=60000", "(Limits::max_nodes)", {.max_nodes = 300});
}

TEST_CASE("a number that an integer type cannot hold is refused") {
  for (const char* recipe : {"_full shape=(1,) value=256 dtype=uint8", "_plus_scalar u(2) scalar=-1",
                             "_full shape=(1,) value=nan dtype=int32", "clip l(2) a_min=0 a_max=1e19"})
    check_refused(recipe, "does not fit the array's type");
  CHECK(run("_full shape=(1,) value=-128.5 dtype=int8").data<std::int8_t>()[0] == -128);
}

TEST_CASE("an attribute that a converter does not read is refused") {
  check_refused("_minus_scalar F(2) scalar=1 scalar_on_left=True",
                "does not support the attribute 'scalar_on_left'");
  check_refused("_arange start=1 infer_range=True", "weft does not infer it");
  CHECK(run("relu F(2) __note__=1 lr_mult=2 axis=None").size() == 2);
}

TEST_CASE("the recipes that fuzzing starts from run") {
  for (const std::string& recipe : fuzz::mxnet_recipes) {
    CAPTURE(recipe);
    CHECK_NOTHROW(run(recipe));
  }
}
