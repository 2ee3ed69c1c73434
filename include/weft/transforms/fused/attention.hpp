#pragma once

#include <weft/ops/linalg/matmul.hpp>

namespace weft::detail {

/// What lies between the two products. Each operand after the first three is found by its position, or is -1.
struct AttentionSteps {
  bool transposes_keys{};
  Dims factors{};   ///< Numbers that multiply the scores,
  Dims divisors{};  ///< and that divide them.
  int condition = -1;
  int fill = -1;       ///< The number that takes a score's place,
  bool fills_if{};     ///< where the condition is this.
  int bias = -1;       ///< Added after that.
  bool zeroes_nan{};   ///< Weights that are NaN, as in a row that is masked whole, become 0.
  bool swaps_heads{};  ///< The result is (batch, queries, heads, depth).

  static constexpr void fields(auto& self, auto&& field) {
    field("transposes_keys", self.transposes_keys);
    field("factors", self.factors);
    field("divisors", self.divisors);
    field("condition", self.condition);
    field("fill", self.fill);
    field("fills_if", self.fills_if);
    field("bias", self.bias);
    field("zeroes_nan", self.zeroes_nan);
    field("swaps_heads", self.swaps_heads);
  }
};

/// `matmul(softmax(steps(matmul(queries, keys))), values)`. No function makes it: a Session finds it in a
/// graph whose shapes have been checked (passes/attention_fusion.hpp), so it has no gradient.
struct Attention : ArrayOp {
  static constexpr std::string_view name = "Attention";
  using Attributes = AttentionSteps;
  static constexpr int arity = variadic;
  static constexpr Types types = Types::floats;
  static constexpr Role role(int operand) { return operand < 3 ? Role::data : Role::opaque; }

  static constexpr int rank(const Attributes& /*steps*/, Ranks in) {
    return static_cast<int>(greater(in[0], in[1]));
  }

  static constexpr Shape shape(const Attributes& steps, Shapes in) {
    Shape result = scores(steps, in);
    result[result.size() - 1] = in[2].back();
    if (steps.swaps_heads) std::swap(result[1], result[2]);
    return result;
  }

  static Index flops(const Attributes& steps, Shapes in, const Shape& /*result*/) {
    constexpr Index of_softmax = 5;
    return element_count(scores(steps, in)) * (2 * in[0].back() + of_softmax + 2 * in[2].back());
  }

 private:
  static constexpr Shape scores(const Attributes& steps, Shapes in) {
    return MatMul::shape({.transpose_b = steps.transposes_keys}, in);
  }
};

}  // namespace weft::detail
