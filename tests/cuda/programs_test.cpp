#include "cuda/support.hpp"
#include "support/random_formula.hpp"

// Seeded programs, and shapes that reach each way of laying a kernel over threads.
namespace {

using namespace support;
using weft::axis;
using weft::Index;
using weft::keepdims;
using weft::range;
using weft::Shape;
using weft::Value;
using weft::detail::text;

/// An array of that shape: dense, transposed, reversed, or cut from a larger one at an odd address.
Value laid_out(weft::Graph& graph, const Shape& shape, weft::Random& random) {
  const auto any = [&](const Shape& given) { return random_parameter(graph, given, -1, 1); };
  switch (random.below(6)) {
    case 0: return transpose(any({shape[2], shape[1], shape[0]}));
    case 1: return flip(any(shape), axis<0, 2>);
    case 2: return slice(any({shape[0], shape[1], shape[2] + 2}), range(), range(), range(1, -1));
    default: return any(shape);
  }
}

}  // namespace

TEST_CASE("random programs and their gradients agree with the CPU") {
  weft::Graph graph;
  Fetches fetches;
  for (std::uint64_t seed = 0; seed < (counts() ? 12 : 60); ++seed) {
    weft::Random random(seed);
    const Shape whole{1 + random.below(3), 1 + random.below(seed % 3 == 0 ? 70 : 6),
                      seed % 2 == 0 ? 4 + 4 * random.below(40) : 1 + random.below(40)};
    std::vector<Value> inputs;
    for (int i = 0; i < 3; ++i) {
      Shape shape = whole;
      for (Index& extent : shape) extent = random.below(4) == 0 ? 1 : extent;
      inputs.push_back(laid_out(graph, shape, random));
    }
    fetches.add_with_gradients(graph, random_formula(seed, inputs[0], inputs[1], inputs[2]), inputs,
                               text("program ", seed));
  }
  fetches.check(graph, 1e-10);
}

TEST_CASE("reductions agree with the CPU for rows of any length, in either direction") {
  weft::Graph graph;
  Fetches fetches;
  for (const Shape& shape : {Shape{70, 3}, Shape{5, 100}, Shape{3, 1030}, Shape{2, 4096}, Shape{2, 16383},
                             Shape{3, 20000}, Shape{1, 40001}, Shape{520, 260}, Shape{44000, 3}}) {
    const Value x = random_parameter<float>(graph, shape);
    for (const int along : {0, 1}) {
      const std::string label = text(shape, " along ", along);
      const auto axes = weft::axes(along);
      fetches.add(layer_norm(x, axes) + softmax(x, axes), "two normalisations of " + label);
      fetches.add(mean(x, axes) + weft::max(x, axes), "two reductions of " + label);
      fetches.add(argmin(round(x * 50), axes), "argmin of " + label);
    }
  }
  const Value images = random_parameter<float>(graph, {6, 3, 50, 60});
  fetches.add(images - mean(images, axis<0, 2, 3>, keepdims), "centred channels");
  fetches.add(sum(weft::cast<std::uint8_t>(images > 0), axis<1, 2>), "a count of bytes");
  fetches.add(any(images > 1.999, axis<2, 3>), "any");
  fetches.check(graph, 2e-5);
}

TEST_CASE("maps agree with the CPU at any alignment, width and order of axes") {
  weft::Graph graph;
  Fetches fetches;
  const Value x = random_parameter<float>(graph, {1003});
  fetches.add(x * 2, "a last pack that is not full");
  fetches.add(slice(x, range(1, {})) - slice(x, range({}, -1)), "neighbours");
  fetches.add(weft::cast<double>(x) + 1, "two widths");
  const Value bytes =
      graph.parameter("bytes", shared_tensor(random_array<std::uint8_t>({5, 203}, 1, 0, 255)));
  fetches.add(bytes + bytes, "sixteen lanes");
  const Value square = random_parameter<float>(graph, {2, 72, 72});
  fetches.add(square + matrix_transpose(square), "a transposed operand");
  fetches.check(graph, 1e-6);
}

TEST_CASE("sorts, scans, scatters and products of long lines agree with the CPU") {
  weft::Graph graph;
  Fetches fetches;
  for (const Shape& shape : {Shape{1, 5000}, Shape{3, 1025}, Shape{40, 70}}) {
    const Value x = random_parameter(graph, shape);
    const Value tied = where(x > 1.9, not_a_number, round(x * 20));
    for (const int along : {0, 1}) {
      const auto axes = weft::axes(along);
      const std::string label = text(shape, " along ", along);
      fetches.add(argsort(tied, axes, {.descending = along == 0}), "argsort of " + label);
      fetches.add(sort(tied, axes), "sort of " + label);
      fetches.add(std::get<1>(top_k(weft::cast<float>(tied), std::min<Index>(shape[along], 4), axes)),
                  "the top of " + label);
      fetches.add(cumsum(x, axes, {.exclusive = along == 0, .reverse = shape[0] == 3}), "cumsum of " + label);
      fetches.add_with_gradients(graph, prod(exp2(x / 16), axes), {x}, "prod of " + label);
    }
    const Value bins = weft::cast<int>(abs(x) * 3.4);
    fetches.add(bincount(bins, 7), "counts");
    fetches.add_with_gradients(graph, gather(x, slice(bins, 0, range(0, 9)) / 7), {x}, "rows");
    fetches.add(bincount(bins, 7, x), "weighted counts");
    fetches.add(bincount(bins * 100, 700, x), "sparse counts");
    fetches.add(scatter(slice(x, 0), ravel(bins), ravel(x)), "the last of many updates");
  }
  fetches.check(graph, 1e-10);
}

TEST_CASE("matrix products and their gradients agree with the CPU for any batch and strides") {
  weft::Graph graph;
  Fetches fetches;
  const auto any = [&](const Shape& shape) { return random_parameter(graph, shape); };
  for (const auto& [left, right] : std::vector<std::pair<Shape, Shape>>{{{5, 7}, {7, 6}},
                                                                        {{7}, {7}},
                                                                        {{5, 7}, {7}},
                                                                        {{7}, {2, 7, 6}},
                                                                        {{2, 5, 7}, {7, 6}},
                                                                        {{5, 7}, {3, 7, 6}},
                                                                        {{2, 1, 5, 7}, {3, 7, 6}},
                                                                        {{1, 7}, {7, 1}},
                                                                        {{5, 1}, {1, 6}},
                                                                        {{5, 0}, {0, 6}},
                                                                        {{70, 3, 3}, {70, 3, 2}}}) {
    const Value a = any(left);
    const Value b = any(right);
    fetches.add_with_gradients(graph, matmul(a, b), {a, b}, text(left, " times ", right));
  }
  const Value x = any({2, 6, 3, 6});
  const Value heads = transpose(x, {0, 2, 1, 3});
  fetches.add_with_gradients(graph,
                             matmul(heads, flip(heads, axis<-1>), {.transpose_a = true, .transpose_b = true}),
                             {x}, "strided");
  const Value w = any({6, 6});
  fetches.add_with_gradients(graph, matmul(tanh(matmul(tanh(matmul(x, w)), w)), w), {w}, "a shared weight");
  fetches.check(graph, 1e-10);
}

TEST_CASE("convolutions, pooling and their gradients agree with the CPU") {
  weft::Graph graph;
  Fetches fetches;
  const auto any = [&](const Shape& shape) { return random_parameter(graph, shape); };
  for (const weft::Layout layout : {weft::Layout::nchw, weft::Layout::nhwc}) {
    const auto images = [&](Index n, Index c, Index h, Index w) {
      return any(layout == weft::Layout::nchw ? Shape{n, c, h, w} : Shape{n, h, w, c});
    };
    const Value x = images(2, 4, 8, 7);
    for (int i = 0; weft::ConvolutionOptions options : std::vector<weft::ConvolutionOptions>{
                        {.pad = {1, 1}},
                        {.stride = {2, 3}, .dilate = {2, 1}, .pad = {0, 2, 3, 0}},
                        {.stride = {2, 2}, .num_group = 2, .same_padding = true}}) {
      options.layout = layout;
      const Value w = images(4, 4 / options.num_group, 3, 2);
      const Value bias = any({4});
      fetches.add_with_gradients(graph, convolution(x, w, bias, options), {x, w, bias},
                                 text("convolution ", ++i));
      fetches.add_with_gradients(graph, deconvolution(x, w, bias, options), {x, w},
                                 text("deconvolution ", i));
    }
    const Value kernel = images(4, 2, 2, 2);
    fetches.add_with_gradients(graph,
                               deconvolution(x, kernel, {.dilate = {2, 3}, .layout = layout, .adj = {1, 2}}),
                               {x, kernel}, "a deconvolution that is longer than its windows reach");
    const weft::PoolingOptions window{.kernel = {3, 2},
                                      .stride = {2, 1},
                                      .pad = {1, 1},
                                      .layout = layout,
                                      .ceil_mode = true,
                                      .count_include_pad = layout == weft::Layout::nchw};
    const Value slope = weft::gradients(graph, {square(max_pool(round(x) + x / 1e9, window))}, {x})[0];
    fetches.add_with_gradients(graph, slope, {x}, "max pooling's gradient");
    fetches.add_with_gradients(graph, average_pool(x, window), {x}, "average pooling");
    fetches.add_with_gradients(graph, global_max_pool(x, layout) * global_average_pool(x, layout), {x},
                               "global pooling");
  }
  fetches.check(graph, 1e-10);
}

TEST_CASE("factors of matrices that a whole block shares agree with the CPU") {
  weft::Graph graph;
  Fetches fetches;
  for (const Index size : {7, 34}) {
    const Value a = random_parameter(graph, {size == 7 ? 2 : 1, size, size});
    const Value tall = slice(a, range(), range(), range(0, 6));
    const Value definite = matmul(a, a, {.transpose_b = true}) + weft::eye<double>(size);
    for (int i = 0; const Value each :
                    {solve(a, tall), inv(a), std::get<1>(slogdet(a)), cholesky(definite),
                     std::get<0>(qr(tall)), std::get<0>(svd(tall)), std::get<2>(svd(matrix_transpose(tall))),
                     std::get<1>(eigh(size == 7 ? a : slice(a, range(), range(0, 12), range(0, 12)))),
                     weft::gradients(graph, {det(a / 3)}, {a})[0]})
      fetches.add(each, text("factor ", i++, " at size ", size));
  }
  fetches.check(graph, 1e-9);
}

TEST_CASE("a sum of thousands of arrays, and a long chain of ops, are cut into kernels that compile") {
  weft::Graph graph;
  Fetches fetches;
  Value total = random_parameter(graph, {3});
  for (int left = 4500; left > 0; --left) total += random_parameter(graph, {3});
  for (int left = 2000; left > 0; --left) total = total * 0.999 + 0.5;
  fetches.add(total, "the total");
  fetches.check(graph, 1e-10);
}
