#pragma once

#include <weft/interchange/tensorflow/import/node_def_use.hpp>

namespace weft::detail::inline WEFT_ISA::tensorflow {

template <class...>
void add_product_ops(Converters& table) {
  add<"MatMul">(table, [](auto& op) {
    return matmul(op.of_rank(0, 2), op.of_rank(1, 2), {op.flag("transpose_a"), op.flag("transpose_b")});
  });
  add<"BatchMatMul BatchMatMulV2 BatchMatMulV3">(table, [](auto& op) {
    op.expect(op.rank(0) >= 2 && op.rank(1) >= 2, "each input needs at least two axes");
    const auto factor = [&](int input) {  // V3 may name a wider type to compute in
      return op.attr("Tout").type ? as_type(op[input], op.type("Tout")) : op[input];
    };
    const auto a = factor(0);
    return matmul(a, factor(1), {op.flag("adj_x"), op.flag("adj_y")});
  });
  add<"Einsum">(table, [](auto& op) {
    const std::string equation = op.required("equation").s.value_or("");
    op.expect(op.size() <= 2, "it has too many inputs: ", op.size());
    return op.size() == 2 ? einsum(equation, op[0], op[1]) : einsum(equation, op[0]);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
