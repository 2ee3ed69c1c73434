// Products whose weights a Session packs once, in floats and in bytes.

#include <sstream>

#include <catch2/generators/catch_generators.hpp>

#include <weft/core/seal.hpp>

#include "support/sessions.hpp"

using namespace support;
using weft::DType;
using weft::dynamic;
using weft::Index;
using weft::Shape;
using weft::Tensor;
using weft::Value;

namespace {

Tensor floats(const Shape& shape, std::uint64_t seed) {
  return Tensor(random_array<float>(shape, seed, -1, 1));
}

/// Both matrices are row-major, and so is the result.
Numbers product_of(const Numbers& a, const Numbers& b, Index inner) {
  const auto depth = static_cast<std::size_t>(inner);
  const std::size_t columns = b.size() / depth;
  Numbers c(a.size() / depth * columns);
  for (std::size_t i = 0; i < c.size(); ++i) {
    for (std::size_t k = 0; k < depth; ++k) c[i] += a[i / columns * depth + k] * b[k * columns + i % columns];
  }
  return c;
}

bool has_op(const weft::Session& session, std::string_view op) {
  std::ostringstream text;
  text << explain(session);
  return text.str().find(op) != std::string::npos;
}

}  // namespace

TEST_CASE("products with constant weights agree with a scalar reference") {
  const auto [depth, columns] = GENERATE(std::pair<Index, Index>{130, 128}, std::pair<Index, Index>{401, 61},
                                         std::pair<Index, Index>{16, 1027});
  const auto matrix = random_array<float>({depth, columns}, 1, -1, 1);
  const Tensor bias = floats({columns}, 2);
  weft::Graph graph;
  const Value x = graph.variable("x", DType::float32, {dynamic, depth});
  const Value w = graph.constant(Tensor(matrix)), b = graph.constant(bias);
  const Value turned = graph.constant(computed(weft::transpose(weft::input<"w">(matrix))));
  const std::vector<weft::NodeRef> ways{matmul(x, w) + b,
                                        matmul(x, transpose(turned)) + b,
                                        matmul(x, turned, {.transpose_b = true}) + b,
                                        matmul(transpose(x), w, {.transpose_a = true}) + b,
                                        fully_connected(x, turned, b),
                                        matmul(expand_dims(x, weft::axis<1>), w) + b};
  auto session = make_session(graph);
  const Numbers weights = values(matrix), offsets = numbers(bias);
  for (const Index rows : {1, 2, 3, 4, 5, 6, 7, 13, 73}) {
    CAPTURE(rows, depth, columns);
    const Tensor input = floats({rows, depth}, 3);
    Numbers expected = product_of(numbers(input), weights, depth);
    for (std::size_t i = 0; i < expected.size(); ++i) expected[i] += offsets[i % offsets.size()];
    for (const Tensor& result : session.run({{x, input}}, ways)) check_close(numbers(result), expected, 2e-5);
  }
  session.run({{x, floats({5, depth}, 3)}}, {ways[0]});
  CHECK(has_op(session, "fully_connected"));  // which takes the bias
}

TEST_CASE("weights are packed once for all shapes, and parameters never") {
  constexpr Index width = 512;
  constexpr std::size_t bytes = width * width * sizeof(float);
  weft::Graph graph;
  const Value x = graph.variable("x", DType::float32, {dynamic, width});
  const auto tensor = shared_tensor(floats({width, width}, 1));
  const Value frozen = matmul(x, graph.constant(*tensor)), changing = matmul(x, graph.parameter("w", tensor));
  auto session = make_session(graph, {.kept_preparations = 1});
  const auto bytes_for = [&](Index rows) {
    const Tensor input = floats({rows, width}, 2);
    const std::size_t before = allocated_bytes();
    session.run({{x, input}}, {frozen});
    return allocated_bytes() - before;
  };
  CHECK(bytes_for(8) >= bytes);
  for (const Index rows : {4, 9, 16}) CHECK(bytes_for(rows) < bytes / 2);

  const Tensor input = floats({8, width}, 2);
  session.run({{x, input}}, {changing});
  std::ranges::fill(tensor->bytes(), std::byte{});
  CHECK(numbers(session.run({{x, input}}, {changing})[0]) == Numbers(8 * width));
}

TEST_CASE("convolutions with constant filters agree with those with parameters") {
  struct Case {
    Shape image, filters;
    Index stride, groups;
  };
  const Case task =
      GENERATE(Case{{1, 32, 10, 9}, {80, 32, 3, 3}, 1, 1}, Case{{2, 80, 8, 8}, {16, 80, 3, 3}, 1, 1},
               Case{{1, 5, 9, 9}, {64, 5, 3, 3}, 2, 1}, Case{{1, 100, 5, 5}, {122, 50, 3, 3}, 2, 2},
               Case{{2, 24, 7, 7}, {24, 1, 3, 3}, 1, 24}, Case{{1, 40, 6, 6}, {20, 40, 1, 1}, 1, 1},
               Case{{1, 129, 4}, {128, 129, 3}, 1, 1});
  CAPTURE(task.image, task.filters);
  const auto filters = shared_tensor(floats(task.filters, 1));
  weft::Graph graph;
  const Value x = graph.variable("x", DType::float32, task.image);
  const Value bias = graph.constant(floats({task.filters[0]}, 2));
  const int axes = task.image.size() - 2;
  const weft::ConvolutionOptions options{.stride = weft::Dims::filled(axes, task.stride),
                                         .pad = weft::Dims::filled(axes, 1),
                                         .num_group = task.groups};
  const auto network = [&](Value w) {
    const Value y = relu(convolution(x, w, bias, options));
    // A second window keeps the channels last between the two.
    return axes == 2 ? max_pool(y, {.kernel = {1, 1}}) : y;
  };
  const Value frozen = network(graph.constant(*filters)), changing = network(graph.parameter("w", filters));
  auto session = make_session(graph);
  Tensor image = floats(task.image, 3);
  for (const float last : {0.5F, inf}) {
    image.data<float>()[image.size() - 1] = last;
    const auto& results = session.run({{x, image}}, {frozen, changing});
    check_close(numbers(results[0]), numbers(results[1]), 5e-5);
  }
}

TEST_CASE("products of bytes are exact") {
  const bool is_a_signed = GENERATE(false, true), is_b_signed = GENERATE(false, true);
  const auto bytes = [](const Shape& shape, bool is_signed, std::uint64_t seed) {
    Tensor tensor(is_signed ? DType::int8 : DType::uint8, shape);
    weft::Random random(seed);
    // Half are extremes, whose pairs of products overflow 16 bits.
    for (std::byte& byte : tensor.bytes()) {
      const int pick = static_cast<int>(random.uniform(0, 512));
      byte = static_cast<std::byte>(pick < 256 ? pick : std::array{0, 127, 128, 255}.begin()[pick % 4]);
    }
    return tensor;
  };
  struct Case {
    Shape a, b;
    std::optional<Shape> a_zero, b_zero;
    bool is_constant;
  };
  for (const Case& task :
       {Case{{1, 37}, {37, 70}, {}, {}, true}, Case{{2, 40, 64}, {64, 32}, Shape{}, Shape{}, true},
        Case{{7, 1601}, {1601, 19}, Shape{7, 1}, Shape{19}, true},
        Case{{3, 5, 9}, {3, 9, 4}, Shape{3, 5, 1}, {}, false},
        Case{{3, 5, 3}, {3, 65}, Shape{5, 1}, Shape{1, 65}, false}}) {
    CAPTURE(is_a_signed, is_b_signed, task.a, task.b);
    const Tensor a = bytes(task.a, is_a_signed, 1), b = bytes(task.b, is_b_signed, 2);
    weft::Graph graph;
    const auto centred = [&](Value stored, const Tensor& tensor, const std::optional<Shape>& zero_shape,
                             Index run) {
      const Value wide = weft::cast<std::int32_t>(stored);
      Numbers elements = numbers(tensor);
      if (!zero_shape) return std::pair{wide, elements};
      const Tensor zero = bytes(*zero_shape, tensor.dtype() == DType::int8, 3);
      const Numbers zeros = numbers(zero);
      for (std::size_t i = 0; i < elements.size(); ++i)
        elements[i] -= zeros[i / static_cast<std::size_t>(run) % zeros.size()];
      return std::pair{wide - weft::cast<std::int32_t>(graph.constant(zero)), elements};
    };
    const Index depth = task.a.back();
    const auto [left, rows] = centred(graph.variable("a", a.dtype(), task.a), a, task.a_zero, depth);
    const auto [right, columns] = centred(
        task.is_constant ? graph.constant(b) : graph.parameter("b", shared_tensor(b)), b, task.b_zero, 1);
    const Index count = task.b.size() == 3 ? task.b[0] : 1;
    Numbers expected;
    for (Index i = 0; i < count; ++i) {
      const auto part = [&](const Numbers& all) {
        return Numbers(all.begin() + i * std::ssize(all) / count,
                       all.begin() + (i + 1) * std::ssize(all) / count);
      };
      for (const double sum : product_of(part(rows), part(columns), depth)) expected.push_back(sum + 1);
    }
    auto session = make_session(graph);
    CHECK(numbers(session.run({{"a", a}}, {matmul(left, right) + 1})[0]) == expected);
    CHECK(has_op(session, "byte_mat"));
  }
}

TEST_CASE("packed weights stand in for their originals, which come back when they are read") {
  weft::Graph graph;
  const Tensor matrix = floats({401, 125}, 1), filters = floats({125, 40, 2, 2}, 2);
  const Tensor bytes(random_array<std::uint8_t>({803, 99}, 3, 0, 255));
  const Value w = graph.constant(matrix), turned = graph.constant(matrix), f = graph.constant(filters),
              b = graph.constant(bytes);
  const auto input = [&](const char* name, Tensor tensor) {
    return graph.parameter(name, shared_tensor(tensor));
  };
  const Value quantized = input("q", Tensor(random_array<std::uint8_t>({9, 803}, 4, 0, 255)));
  const std::vector<weft::NodeRef> products{
      matmul(input("x", floats({9, 401}, 5)), w), matmul(input("y", floats({9, 125}, 6)), transpose(turned)),
      convolution(input("z", floats({1, 40, 4, 4}, 7)), f),
      matmul(weft::cast<std::int32_t>(quantized), weft::cast<std::int32_t>(b))};
  const std::vector<Tensor> first = make_session(graph).run({}, products);

  auto second = make_session(graph);
  CHECK(second.run({}, products) == first);
  if (weft::detail::can_release_pages) {
    for (const Value weights : {w, turned, f, b}) {
      // The system gives zeros for a page that it has taken back.
      const Tensor& original = *builder_of(graph)[weights.node()].value;
      const std::byte* middle =
          place_of_elements(original) + original.size() * static_cast<Index>(size_of(original.dtype())) / 2;
      CHECK(std::count(middle, middle + 64, std::byte{}) == 64);
    }
  }

  // By a product that wants another order, and by plain reads.
  const Value other_way = matmul(graph["y"], transpose(w));
  check_close(numbers(second.run({}, {other_way})[0]), numbers(first[1]), 2e-5);
  CHECK(second.run({}, {w, turned, f, b}) == std::vector{matrix, matrix, filters, bytes});
  CHECK(second.run({}, products) == first);
  CHECK(make_session(graph).run({}, products) == first);
}
