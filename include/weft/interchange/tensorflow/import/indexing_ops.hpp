#pragma once

#include <weft/interchange/tensorflow/import/slicing_ops.hpp>

// Ops that scatter, search, roll, and take or make diagonals.
namespace weft::detail::inline WEFT_ISA::tensorflow {

/// Of an op that could take a band of them. Their alignment matters only in a band.
Index one_diagonal(const auto& op) {
  const Dims band = op.dims(1);
  op.expect(band.size() == 1 || (band.size() == 2 && band[0] == band[1]), "weft supports one diagonal, not ",
            band);
  op.attributes.pass_over("align");
  return op.bounded(band[0]);
}

WEFT_SHARED inline void add_indexing_ops(Converters& table) {
  add<"Roll">(table, [](auto& op) {
    const std::vector<Index> shifts = op.integers(1), along = op.integers(2);
    op.expect(shifts.size() == along.size(), "shift and axis must be equally long");
    auto x = op[0];
    for (std::size_t i = 0; i < along.size(); ++i) x = roll(x, shifts[i], axes(along[i]));
    return x;
  });
  add<"MatrixDiagPartV2 MatrixDiagPartV3">(table, [](auto& op) { return diagonal(op[0], one_diagonal(op)); });
  add<"MatrixDiagV2 MatrixDiagV3">(table, [](auto& op) {
    const Index offset = one_diagonal(op), size = op.extent(0, -1) + std::abs(offset);
    for (const int given : {2, 3})
      op.expect(op.scalar(given) == -1 || op.scalar(given) == size,
                "weft supports only square matrices here");
    PadOptions margin{.after = Dims::filled(op.rank(0), 0)};
    margin.after[op.rank(0) - 1] = std::abs(offset);
    const auto square = spread(op, op.done(), {size, size});
    return where(diagonal_numbers(square) == offset,
                 expand_dims(pad(op[0], margin), axes(offset < 0 ? -2 : -1)), op.of_rank(4, 0));
  });
  add<"TensorScatterUpdate TensorScatterAdd">(table, [](auto& op) {
    const std::string policy = op.attr("bad_indices_policy").s.value_or("");
    if (!policy.empty()) op.choice("bad_indices_policy", "DEFAULT ERROR");
    const auto [rows, flat] = as_rows_and_indices(op);
    const Shape wanted = op.partial_shape(gather(rows, flat));
    op.expect(may_equal(op.partial_shape(op[2]), wanted), "the updates must have shape ", wanted);
    return reshape(
        op.node.op == "TensorScatterAdd" ? scatter_add(rows, flat, op[2]) : scatter(rows, flat, op[2]),
        op.shape(0));
  });
  add<"Cumprod">(table, [](auto& op) {
    const auto along = axes(op.scalar(1));
    const auto turned = [&](auto x) { return op.flag("reverse") ? flip(x, along) : x; };
    const auto products = as_type(cumprod(turned(op[0]), along), op[0].dtype());
    return turned(op.flag("exclusive") ? previous(products, axes_of(products, along), 1) : products);
  });
  add<"LowerBound UpperBound">(table, [](auto& op) {
    const Index rows = op.extent(0, 0);
    op.expect(rows == op.extent(1, 0) && rows <= most_results,
              "the inputs need the same number of rows, at most ", most_results);
    Values found{as_type(sliced_along(op.of_rank(1, 2), 0, weft::range(0, 0)), DType::int64)};
    for (Index row = 0; row < rows; ++row) {
      found.push_back(searchsorted(slice(op.of_rank(0, 2), row),
                                   sliced_along(op[1], 0, weft::range(row, row + 1)),
                                   op.node.op == "LowerBound" ? Side::left : Side::right));
    }
    return as_type(concat(axis<0>, found), op.type("out_type", DataType::DT_INT32));
  });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
