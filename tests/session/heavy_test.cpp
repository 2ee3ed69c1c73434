#include <map>
#include <string>

#include <weft/graph/gradients.hpp>
#include <weft/graph/reflect.hpp>

#include "support/arrays.hpp"

using weft::DType;
using weft::dynamic;
using weft::Shape;
using Spelled = std::map<std::string, std::string>;

TEST_CASE("heavy ops spell out what MXNet needs") {
  weft::Graph graph;
  const auto spelled = [&](weft::Value value) { return graph.node(value).attributes; };
  const auto x = graph.variable("x", DType::float32, {dynamic, 3, 8, 8});
  const auto w = graph.variable("w", DType::float32, {3, 3, 1, 2});
  CHECK(spelled(fully_connected(x, graph.variable("dense", DType::float32, {128, dynamic}),
                                graph.variable("b"))) ==
        Spelled{{"flatten", "True"}, {"no_bias", "False"}, {"num_hidden", "128"}});
  CHECK(spelled(convolution(x, w)) ==
        Spelled{{"kernel", "(1, 2)"}, {"no_bias", "True"}, {"num_filter", "3"}});
  CHECK(spelled(deconvolution(x, {.kernel = {2, 2}, .num_filter = 5})) ==
        Spelled{{"kernel", "(2, 2)"}, {"no_bias", "False"}, {"num_filter", "5"}});
  CHECK(spelled(max_pool(x, {.kernel = {2, 2}, .ceil_mode = true})) == Spelled{{"kernel", "(2, 2)"},
                                                                               {"pool_type", "max"},
                                                                               {"pooling_convention", "full"},
                                                                               {"stride", "(2, 2)"}});
  CHECK(spelled(global_average_pool(x)) == Spelled{{"global_pool", "True"}, {"pool_type", "avg"}});
}

TEST_CASE("a network of named layers has shapes, flops and second derivatives at an unknown size") {
  weft::Graph graph;
  const auto x = graph.variable("x", DType::float32, {dynamic, dynamic, 9, 3});
  const auto image = convolution(x, {.kernel = {3, 3},
                                     .stride = {2, 2},
                                     .num_filter = 4,
                                     .layout = weft::Layout::nhwc,
                                     .name = "c",
                                     .same_padding = true});
  const auto y = fully_connected(max_pool(image, {.kernel = {2, 2}, .layout = weft::Layout::nhwc}),
                                 {.num_hidden = 7, .name = "d"});
  CHECK(graph.node(image).shape == Shape{dynamic, dynamic, 5, 4});
  CHECK(graph.node(graph["d_weight"]).shape == Shape{7, dynamic});
  CHECK(graph.node(y).shape == Shape{dynamic, 7});
  const auto first = weft::gradients(graph, {square(y)}, {x, graph["c_bias"]});
  CHECK(graph.node(weft::gradients(graph, first, {graph["c_weight"]})[0]).shape == Shape{4, 3, 3, 3});

  const auto a = graph.variable("a", DType::float32, {5, 2, 3});
  CHECK(graph.node(matmul(a, a, {.transpose_a = true})).flops == 2 * 5 * 3 * 3 * 2);
}
