#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <utility>

#include <weft/interchange/tensorflow/import/call.hpp>

// Matrix products, and Einsum in terms of them.
namespace weft::detail::inline WEFT_ISA::tensorflow {

/// weft multiplies only floats as matrices, so integers take the long way.
template <class V>
V product(V a, V b, bool transpose_a, bool transpose_b) {
  if (is_floating(a.dtype())) return matmul(a, b, {transpose_a, transpose_b});
  MatMul::shape({transpose_a, transpose_b}, std::array{Call::shape_of(a), Call::shape_of(b)});
  const auto as_rows = [&](V x, bool is_transposed) {
    Dims order;
    while (order.size() < Call::shape_of(x).size()) order.push_back(order.size());
    if (is_transposed) std::swap(order[order.size() - 1], order[order.size() - 2]);
    return transpose(x, order);
  };
  const auto terms =
      expand_dims(as_rows(a, transpose_a), axis<-2>) * expand_dims(as_rows(b, !transpose_b), axis<-3>);
  return as_type(sum(terms, axis<-1>), a.dtype());
}

/// A letter for each axis. Those that an ellipsis stands for are digits, which count back from its last.
inline std::string einsum_labels(std::string_view term, int rank) {
  std::string labels(term);
  if (const std::size_t dots = labels.find("..."); dots != std::string::npos) {
    labels.erase(dots, 3);
    for (char digit = '0'; std::ssize(labels) < rank; ++digit) labels.insert(dots, 1, digit);
  }
  Call::expect(std::ssize(labels) == rank, excerpt(term), " does not label ", rank, " axes");
  for (const char label : labels)
    Call::expect(std::ranges::count(labels, label) == 1, "weft does not support the diagonal in ",
                 excerpt(term));
  return labels;
}

/// Those of `labels` that `others` has, or else those that it lacks.
inline std::string labels_among(std::string labels, std::string_view others, bool present = true) {
  std::erase_if(labels,
                [&](char label) { return (others.find(label) != std::string_view::npos) != present; });
  return labels;
}

template <class V>
struct EinsumTerm {
  V x;
  std::string labels;

  Dims positions(std::string_view wanted) const {
    Dims found;
    for (const char label : wanted) {
      Call::expect(labels.find(label) != std::string::npos, "no input has the label ", excerpt({&label, 1}));
      found.push_back(static_cast<Index>(labels.find(label)));
    }
    return found;
  }

  Shape extents(std::string_view wanted) const {
    Shape found = positions(wanted);
    for (Index& each : found) each = Call::shape_of(x)[static_cast<int>(each)];
    return found;
  }

  /// With every other axis summed away.
  EinsumTerm keeping(std::string_view kept) const {
    const Dims summed = positions(labels_among(labels, kept, false));
    return {summed.empty() ? x : as_type(sum(x, axes(summed)), x.dtype()), labels_among(labels, kept)};
  }

  V as_matrices(const std::string& batch, const std::string& rows, const std::string& columns) const {
    Shape shape = extents(batch);
    shape.push_back(element_count(extents(rows)));
    shape.push_back(element_count(extents(columns)));
    return reshape(transpose(x, positions(batch + rows + columns)), shape);
  }

  /// The product, summed over the labels that both have and `output` lacks.
  EinsumTerm times(const EinsumTerm& other, std::string_view output) const {
    const std::string shared = labels_among(labels, other.labels);
    const std::string batch = labels_among(shared, output);
    const std::string depth = labels_among(shared, output, false);
    const std::string rows = labels_among(labels, shared, false);
    const std::string columns = labels_among(other.labels, shared, false);
    if (extents(depth) != other.extents(depth))
      fail<ShapeError>("the axes to sum over are ", extents(depth), " and ", other.extents(depth));
    Shape shape = broadcast_shapes("Einsum", extents(batch), other.extents(batch));
    for (const Shape& part : {extents(rows), other.extents(columns)})
      std::ranges::for_each(part, [&](Index extent) { shape.push_back(extent); });
    const V matrices =
        product(as_matrices(batch, rows, depth), other.as_matrices(batch, depth, columns), false, false);
    return {reshape(matrices, shape), batch + rows + columns};
  }
};

Value einsum(const auto& op) {
  const std::string equation = op.required("equation").s.value_or("");
  std::string_view output = equation;
  std::string_view inputs = take_until(output, "->");
  op.expect(equation.find("->") != std::string::npos && op.size() <= 2 &&
                std::ranges::count(inputs, ',') == op.size() - 1,
            "the equation ", excerpt(equation), " does not fit ", op.size(), " inputs");
  using Term = EinsumTerm<decltype(op[0])>;
  const auto next_term = [&](int input) {
    return Term{op[input], einsum_labels(take_until(inputs, ","), op.rank(input))};
  };
  const Term a = next_term(0);
  const Term b = op.size() == 2 ? next_term(1) : Term{};
  const bool has_ellipsis = output.find("...") != std::string_view::npos;
  const auto unnamed = [](const Term& term) { return std::ssize(labels_among(term.labels, "01234567")); };
  const Index rank = std::ssize(output) + (has_ellipsis ? greater(unnamed(a), unnamed(b)) - 3 : 0);
  const std::string wanted = einsum_labels(output, static_cast<int>(lesser(rank, max_rank)));
  const Term result = op.size() == 1
                          ? a.keeping(wanted)
                          : a.keeping(wanted + b.labels).times(b.keeping(wanted + a.labels), wanted);
  return transpose(result.x, result.positions(wanted));
}

template <class...>
void add_product_ops(Converters& table) {
  add<"MatMul">(table, [](auto& op) {
    return product(op.of_rank(0, 2), op.of_rank(1, 2), op.flag("transpose_a"), op.flag("transpose_b"));
  });
  add<"BatchMatMul BatchMatMulV2 BatchMatMulV3">(table, [](auto& op) {
    op.expect(op.rank(0) >= 2 && op.rank(1) >= 2, "each input needs at least two axes");
    const auto factor = [&](int input) {  // V3 may name a wider type to compute in
      return op.attr("Tout").type ? as_type(op[input], op.type("Tout")) : op[input];
    };
    const auto a = factor(0);
    return product(a, factor(1), op.flag("adj_x"), op.flag("adj_y"));
  });
  add<"Einsum">(table, [](auto& op) { return einsum(op); });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
