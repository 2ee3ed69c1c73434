// Products on packed weights, and attention, below a Session: so on each target, and on any number of
// threads.

#include <weft/cpu/gemm/bytes.hpp>
#include <weft/cpu/ops/attention.hpp>

#include "cpu/cases.hpp"

using namespace cases;
namespace detail = weft::detail;

namespace {

std::vector<float> product_by_panels(std::vector<float>& a, std::vector<float>& b, Index depth) {
  const Index rows = std::ssize(a) / depth, columns = std::ssize(b) / depth;
  const detail::PanelLayout<detail::FloatTerms<float>> layout{depth, columns};
  std::vector<float> panels(static_cast<std::size_t>(layout.size())),
      c(static_cast<std::size_t>(rows * columns));
  detail::pack_layers<float>(panels.data(), layout, {b.data(), columns}, 0, columns);
  detail::gemm_by_panels<float>(
      {rows, columns, depth, {a.data(), depth}, {panels.data()}, {c.data(), columns}}, {}, 0);
  return c;
}

template <class T>
std::vector<T> drawn(Dice& dice, Index count, Index low, Index high, T unit = 1) {
  std::vector<T> numbers(static_cast<std::size_t>(count));
  for (T& number : numbers) number = static_cast<T>(static_cast<T>(dice.between(low, high)) * unit);
  return numbers;
}

/// What VNNI's instruction computes, so that its layout is tested on any processor.
struct SpelledQuads {
  using Sum = std::int32_t;
  using Weight = std::int8_t;
  using Factor = std::uint8_t;
  using Batch = detail::simd::Batch<Sum>;
  static constexpr int per_step = 4;

  static Batch load(const Weight* weights) {
    return detail::simd::reinterpret<Sum>(detail::simd::Batch<Weight>::load_unaligned(weights));
  }
  static Batch add(Batch sums, Batch left, Batch right) {
    for (int byte = 0; byte < per_step;
         ++byte, left = detail::simd::shift_right<8>(left), right = detail::simd::shift_right<8>(right))
      sums += detail::simd::mul(detail::simd::wrap<Factor>(left), detail::simd::wrap<Weight>(right));
    return sums;
  }
};

}  // namespace

TEST_CASE("products by panels match plain loops") {
  for (int seed = 0; seed < 60; ++seed) {
    Dice dice(seed);
    const Index rows = dice.among({1, dice.between(2, 14), 80}), columns = dice.between(1, 140);
    const Index depth = dice.among({dice.between(1, 20), rows < 80 ? 771 : 40});
    CAPTURE(rows, depth, columns);
    auto a = drawn<float>(dice, rows * depth, -4, 4), b = drawn<float>(dice, depth * columns, -4, 4);
    std::vector<float> expected;
    for (Index i = 0; i < rows * columns; ++i) {
      float& sum = expected.emplace_back();
      for (Index k = 0; k < depth; ++k)
        sum += a.begin()[i / columns * depth + k] * b.begin()[k * columns + i % columns];
    }
    CHECK((product_by_panels(a, b, depth) == expected));
  }
}

TEST_CASE("products by panels have the same bits on any number of threads") {
  Dice dice(0);
  for (const Index rows : {1, 9, 131}) {
    auto a = drawn<float>(dice, rows * 500, -99, 99, 0.013F),
         b = drawn<float>(dice, Index{500} * 603, -99, 99, 0.017F);
    check_same_bits_on_any_threads([&] { return product_by_panels(a, b, 500); });
  }
}

TEMPLATE_TEST_CASE("products of bytes match plain loops", "", detail::simd::ByteTerms, SpelledQuads) {
  for (int seed = 0; seed < 40; ++seed) {
    Dice dice(seed);
    const Index rows = dice.between(1, 14), columns = dice.between(1, 140),
                depth = dice.among({dice.between(1, 40), 1601});
    const bool is_a_signed = dice.flip(), is_b_signed = dice.flip();
    CAPTURE(seed);
    const auto a = drawn<std::uint8_t>(dice, rows * depth, 0, 255),
               b = drawn<std::uint8_t>(dice, depth * columns, 0, 255);
    const auto a_zeros = drawn<std::int32_t>(dice, rows, -128, 255),
               b_zeros = drawn<std::int32_t>(dice, columns, -128, 255);
    const auto value = [](std::uint8_t byte, bool is_signed) {
      return is_signed && byte > 127 ? byte - 256 : byte;
    };
    std::vector<std::int32_t> expected;
    for (Index i = 0; i < rows * columns; ++i) {
      std::int32_t& sum = expected.emplace_back();
      for (Index k = 0; k < depth; ++k) {
        sum += (value(a.begin()[i / columns * depth + k], is_a_signed) - a_zeros.begin()[i / columns]) *
               (value(b.begin()[k * columns + i % columns], is_b_signed) - b_zeros.begin()[i % columns]);
      }
    }
    const detail::Scratch scratch;
    using Panels = detail::BytePanels<TestType>;
    const Panels panels(scratch->take_bytes(Panels(nullptr, depth, columns).bytes()), depth, columns);
    panels.pack({std::as_bytes(std::span(b)).data(), is_b_signed, depth, columns});
    std::vector<std::int32_t> c(expected.size());
    const detail::ByteMatrix left{std::as_bytes(std::span(a)).data(), is_a_signed, rows, depth};
    detail::ByteProduct<TestType>{left, panels, is_b_signed, columns, a_zeros, b_zeros, 0, c.data()}.run({});
    CHECK((c == expected));
  }
}

TEST_CASE("attention matches plain loops, with the same bits on any number of threads") {
  constexpr Index heads = 3, depth = 24, value_depth = 19;
  Dice dice(0);
  for (const auto& sizes : {std::pair<Index, Index>{2, 35}, std::pair<Index, Index>{61, 270}}) {
    const Index queries = sizes.first, keys = sizes.second;
    auto q = drawn<float>(dice, heads * queries * depth, -50, 50, 0.013F),
         k = drawn<float>(dice, heads * keys * depth, -50, 50, 0.017F);
    auto v = drawn<float>(dice, heads * keys * value_depth, -50, 50, 0.019F),
         bias = drawn<float>(dice, keys, -2, 2);
    const auto array = [](std::vector<float>& numbers, const Shape& shape) {
      return detail::row_major(numbers.data(), weft::DType::float32, shape);
    };
    const detail::Strided in[]{array(q, {heads, queries, depth}), array(k, {heads, keys, depth}),
                               array(v, {heads, keys, value_depth}), array(bias, {keys})};
    const auto attend = [&] {
      std::vector<float> result(static_cast<std::size_t>(heads * queries * value_depth));
      detail::attend<float>({.transposes_keys = true, .bias = 3}, in,
                            array(result, {heads, queries, value_depth}));
      return result;
    };
    check_same_bits_on_any_threads(attend);
    const std::vector<float> result = attend();
    double worst = 0;
    for (Index row = 0; row < heads * queries; ++row) {
      double total = 0, sums[value_depth]{};
      for (Index key = row / queries * keys, j = 0; j < keys; ++j, ++key) {
        double score = bias.begin()[j];
        for (Index d = 0; d < depth; ++d) score += q.begin()[row * depth + d] * k.begin()[key * depth + d];
        total += std::exp(score);
        for (Index d = 0; d < value_depth; ++d) sums[d] += std::exp(score) * v.begin()[key * value_depth + d];
      }
      for (Index d = 0; d < value_depth; ++d) {
        const double error = std::abs(result.begin()[row * value_depth + d] - sums[d] / total);
        if (!(error <= worst) && !std::isnan(worst)) worst = error;
      }
    }
    CHECK(worst < 2e-6);
  }
}
