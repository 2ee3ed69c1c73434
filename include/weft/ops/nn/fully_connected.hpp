#pragma once

#include <optional>
#include <utility>
#include <vector>

#include <weft/expr/attribute_text.hpp>
#include <weft/ops/linalg/bilinear.hpp>
#include <weft/ops/nn/weights.hpp>
#include <weft/ops/reduce/broadcast.hpp>

namespace weft {

struct FullyConnectedOptions {
  Index num_hidden{};            ///< Where the weight is given, it may be left to that.
  bool no_bias{};                ///< Where the op makes its own weights.
  bool flatten = true;           ///< A sample is all axes after the first, rather than the last axis alone.
  detail::AttributeText name{};  ///< Any string: the node's name in a Graph.

  static constexpr void fields(auto& self, auto&& field) {
    field("num_hidden", self.num_hidden);
    field("no_bias", self.no_bias);
    field("flatten", self.flatten);
    field("name", self.name);
  }
};

namespace detail {

/// Operands: data, weight and perhaps bias.
struct FullyConnected : ArrayOp {
  static constexpr std::string_view name = "FullyConnected";
  static constexpr std::string_view gradient_names[]{
      "FullyConnectedOutputGradient", "FullyConnectedDataGradient", "FullyConnectedWeightGradient"};
  using Attributes = FullyConnectedOptions;
  static constexpr int arity = variadic;
  static constexpr Types types = Types::floats;

  /// Stands in for options whose `flatten` is not known at compile time.
  struct Unknown {
    using Attributes = FullyConnectedOptions;
    static constexpr Attributes value() { return {.num_hidden = dynamic}; }
  };

  static constexpr int rank(const Attributes& options, Ranks in) {
    if (options.num_hidden == dynamic) return in[0] == 1 || in[0] == 2 ? in[0] : dynamic;
    return options.flatten ? 2 : in[0];
  }

  static std::vector<WeightSpec> weights(const Attributes& options, const std::optional<Shape>& data) {
    if (options.num_hidden < 1)
      fail<ValueError>(name, ": making weights needs a positive num_hidden, not ", options.num_hidden);
    const Shape weight{options.num_hidden, data ? input_count(options, *data) : dynamic};
    if (options.no_bias) return {{"weight", weight}};
    return {{"weight", weight}, {"bias", Shape{options.num_hidden}}};
  }

  static constexpr Shape shape(const Attributes& options, Shapes in) {
    const Shape& data = in[0];
    const Shape& weight = in[1];
    const auto expect = [&](bool holds, const auto&... what) {
      if (!holds) fail<ShapeError>(name, ": data ", data, " and weight ", weight, ": ", what...);
    };
    expect(weight.size() == 2, "the weight must be (num_hidden, inputs)");
    expect(may_equal(input_count(options, data), weight[1]), "the numbers of inputs differ");
    expect(options.num_hidden == 0 || (options.num_hidden > 0 && may_equal(options.num_hidden, weight[0])),
           "num_hidden is ", options.num_hidden);
    if (in.size() > 2) expect(may_equal(in[2], Shape{weight[0]}), "the bias has shape ", in[2]);
    Shape result = options.flatten ? Shape{data[0], 0} : data;
    result[result.size() - 1] = options.num_hidden > 0 ? options.num_hidden : weight[0];
    return result;
  }

  static void describe(const Attributes& options, KnownShapes in, auto& spelled) {
    spelled["flatten"] = options.flatten ? "True" : "False";
    spelled["no_bias"] = in.size() < 3 ? "True" : "False";
    // MXNet writes an unknown extent as 0.
    if (options.num_hidden == 0)
      spelled["num_hidden"] = text(in[1] && !in[1]->empty() ? greater((*in[1])[0], 0) : 0);
  }

  static constexpr std::optional<Contraction> labels(const Attributes& options, int data_rank,
                                                     int /*weight_rank*/) {
    if (options.flatten && data_rank > 2) return std::nullopt;
    Contraction product{{1}, {0}, {1, 0}};
    for (int batch = 2; batch <= data_rank; ++batch) {
      product.result.insert(0, batch);
      product.left.insert(0, batch);
    }
    return product;
  }

  static constexpr std::optional<Contraction> contraction(const Attributes& options, Shapes in) {
    return labels(options, in[0].size(), 2);
  }

  static Index products(const Attributes& /*options*/, Factors<Shape> shapes) {
    return element_count(shapes.y) * shapes.w[1];
  }

  static Index flops(const Attributes& options, Shapes in, const Shape& result) {
    return 2 * products(options, {result, in[0], in[1]}) + (in.size() > 2 ? element_count(result) : 0);
  }

  template <class H>
  static constexpr H gradient(Recorded<Attributes> options, H g, H /*y*/, const List<H>& in, int which) {
    if (which == 0) return apply_with<Partial<FullyConnected, Factor::x>>(options, in[1], g, in[0]);
    if (which == 1) return apply_with<Partial<FullyConnected, Factor::w>>(options, g, in[0], in[1]);
    return weft::apply<SumLike>(g, in[2]);
  }

 private:
  static constexpr Index input_count(const Attributes& options, const Shape& data) {
    if (data.size() < (options.flatten ? 2 : 1))
      fail<ShapeError>(name, ": data ", data, " has no batch axis",
                       data.empty() ? "" : "; set flatten to false for one sample");
    return options.flatten ? extent_product(data, 1, data.size()) : data.back();
  }
};

using GivenFullyConnected = Given<FullyConnectedOptions, FullyConnected::Unknown>;

}  // namespace detail

/// Each sample of `x` times the transpose of `weight`, which is (num_hidden, inputs), plus any bias.
template <detail::ArrayOperand X, detail::ArrayOperand W, detail::ArrayOperand... Bias>
  requires(sizeof...(Bias) <= 1)
WEFT_INLINE constexpr auto fully_connected(X&& x, W&& weight, Bias&&... bias) {
  return weft::apply<detail::FullyConnected>(std::forward<X>(x), std::forward<W>(weight),
                                             std::forward<Bias>(bias)...);
}

/// With options, data of more than two axes gives a result of dynamic rank.
template <detail::ArrayOperand X, detail::ArrayOperand W>
WEFT_INLINE constexpr auto fully_connected(X&& x, W&& weight, const FullyConnectedOptions& options) {
  return detail::apply_with<detail::FullyConnected>(detail::GivenFullyConnected{options}, std::forward<X>(x),
                                                    std::forward<W>(weight));
}

template <detail::ArrayOperand X, detail::ArrayOperand W, detail::ArrayOperand Bias>
WEFT_INLINE constexpr auto fully_connected(X&& x, W&& weight, Bias&& bias,
                                           const FullyConnectedOptions& options) {
  return detail::apply_with<detail::FullyConnected>(detail::GivenFullyConnected{options}, std::forward<X>(x),
                                                    std::forward<W>(weight), std::forward<Bias>(bias));
}

/// Makes its own weight and bias, as variables.
template <detail::ArrayOperand X>
auto fully_connected(X&& x, const FullyConnectedOptions& options) {
  return detail::with_weights<detail::FullyConnected>(std::forward<X>(x), options);
}

}  // namespace weft
