#pragma once

#include <weft/interchange/onnx/export/writer.hpp>

// ONNX's spelling of weft's reductions, running totals and normalizations.
namespace weft::detail::onnx_export {

inline Term reduced(const Writer& w, std::string_view op, const Term& x) {
  return reduce(op, x, w.axes_in(), w.result_shape().size() == x.rank());
}

/// Several axes are first joined into a last one.
WEFT_SHARED inline Term write_arg_extreme(const Writer& w) {
  const Term& x = w.in[0];
  const Integers axes = w.axes_in();
  const bool keeps = w.result_shape().size() == x.rank();
  if (axes.size() == 1) return place_of(w.node.op, x, axes[0], keeps);
  const Term moved = transpose(x, GroupAxes<Moving::to_end>::order({axes}, x.rank()).axes);
  const int kept = x.rank() - static_cast<int>(axes.size());
  const Term lines =
      reshape(moved, joined({sizes_of(moved, 0, kept), {product(w.draft, sizes_of(moved, kept))}}));
  return unsqueeze(place_of(w.node.op, lines, -1, false), keeps ? Dims(axes) : Dims{});
}

/// `step(state, items)` gives the next state and the result's item, along the node's axis of all operands.
WEFT_SHARED inline Term running(const Writer& w, double start, bool reversed,
                                Turn (*step)(const Term&, const Terms&)) {
  Terms sequences;
  for (const Term& operand : w.in) sequences.push_back(move_axis(expand_like(operand, w.in[0]), w.axis(), 0));
  const Term first = filled(number_like(w.in[0], start), sizes_of(sequences[0], 1));
  const Terms results = scan({first}, sequences, reversed,
                             [&](const Terms& states, const Terms& items) { return step(states[0], items); });
  return move_axis(results[1], 0, w.axis());
}

/// A total of 0 adds nothing to the next, even if its factor is NaN.
inline Term carried(const Term& total, const Term& factor) {
  return where(equal(total, 0), 0, total * factor);
}

/// Whether a layer norm is over the last axes, whose extents are known, and has a literal epsilon.
inline bool takes_layer_norm(const GraphBuilder& graph, int node, const List<int>& readers) {
  const auto& shape = graph[node].shape;
  if (!shape || !keeps_floats(graph, node, readers) || !exporting::has_literal_slope(graph, node, readers))
    return false;
  const Integers axes = listed(attributes_of<Axes>(graph, node).resolve("layer_norm", shape->size()));
  return !axes.empty() && axes[0] + std::ssize(axes) == shape->size() &&
         extent_product(*shape, static_cast<int>(axes[0]), shape->size()) > 0;
}

inline bool takes_batch_norm(const GraphBuilder& graph, int node, const List<int>& /*readers*/) {
  const auto& shape = graph[node].shape;
  return shape && shape->size() >= 2 && exporting::is_plain_batch_norm(graph, node);
}

/// Of a matrix of logits and a vector of labels.
inline bool takes_cross_entropy(const GraphBuilder& graph, int node, const List<int>& readers) {
  const auto rank_of = [&](std::size_t operand) {
    return graph[graph[node].inputs[operand]].shape.value_or(Shape{}).size();
  };
  return keeps_floats(graph, node, readers) && rank_of(0) == 2 && rank_of(1) == 1;
}

WEFT_SHARED inline void add_normalization_exporters(Exporters& table) {
  table.add(
      "softmax log_softmax",
      [](const Writer& w) {
        return w.as(w.node.op == "softmax" ? "Softmax" : "LogSoftmax", w.in, {{"axis", w.axis()}});
      },
      [](const GraphBuilder& graph, int node, const List<int>& /*readers*/) {
        return exporting::only_axis(graph, node).has_value();
      });
  table.add(
      "logsumexp", [](const Writer& w) { return reduced(w, "ReduceLogSumExp", w.in[0]); }, keeps_floats);
  table.add(
      "layer_norm",
      [](const Writer& w) {
        const auto first = static_cast<int>(w.axes_in()[0]);
        Tensor ones(DType::float32, shape_with(sizes_of(w.in[0], first)));
        std::fill_n(ones.data<float>(), ones.size(), 1.0F);
        return w.as("LayerNormalization", {w.in[0], w.draft.constant(std::move(ones))},
                    {{"axis", first - w.in[0].rank()},
                     {"epsilon", static_cast<float>(*exporting::number_in(w.operand(1)))}});
      },
      takes_layer_norm);
  table.add(
      "batch_norm",
      [](const Writer& w) {
        const Term x = move_axis(w.in[0], w.axis(), 1);
        const Term y = call("BatchNormalization", {x, w.in[1], w.in[2], w.in[3], w.in[4]}, x.shape(),
                            {{"epsilon", static_cast<float>(*exporting::number_in(w.operand(5)))}});
        return move_axis(y, 1, w.axis());
      },
      takes_batch_norm);
  table.add(
      "sparse_softmax_cross_entropy",
      [](const Writer& w) {
        return w.as("SoftmaxCrossEntropyLoss", {w.in[0], cast(w.in[1], DType::int64)},
                    {{"reduction", "none"}});
      },
      takes_cross_entropy);
}

WEFT_SHARED inline void add_reduction_exporters(Exporters& table) {
  table.add("Sum Mean Prod", [](const Writer& w) {
    return cast(reduced(w, text("Reduce", w.node.op), widened(w.in[0])), w.node.dtype);
  });
  table.add("Max Min", [](const Writer& w) {
    return unordered(reduced(w, text("Reduce", w.node.op), ordered(w.in[0])), w.node.dtype);
  });
  table.add("Any", [](const Writer& w) { return reduced(w, "ReduceSum", cast(w.in[0], DType::int64)) > 0; });
  table.add("All", [](const Writer& w) {
    return equal(reduced(w, "ReduceSum", cast(equal(w.in[0], 0), DType::int64)), 0);
  });
  table.add("ArgMax ArgMin", write_arg_extreme);
  table.add("SumLike", [](const Writer& w) { return sum_like(w.in[0], w.in[1]); });
  table.add("Count", [](const Writer& w) {
    Sizes sizes;
    for (const Index axis : w.axes_in()) sizes.push_back(extent(w.in[0], axis));
    const Term count = product(w.draft, sizes);
    const auto known = known_integer(count);
    return known && is_floating(w.node.dtype) ? w.draft.number(w.node.dtype, static_cast<double>(*known))
                                              : cast(as_scalar(count), w.node.dtype);
  });
  table.add("ProdGradient", [](const Writer& w) {
    const Term is_zero = cast(equal(w.in[0], 0), w.node.dtype);
    const Term nonzero = w.in[0] + is_zero;
    return where(equal(sum(is_zero, w.axes_in()), is_zero),
                 reduce("ReduceProd", nonzero, w.axes_in(), true) / nonzero, 0);
  });
  table.add("Cumsum CumsumGradient", [](const Writer& w) {
    const auto how = w.attributes<Scanning>();
    const Term totals =
        call("CumSum", {widened(w.in[0]), w.draft.constant(Tensor(how.axis[0]))}, w.result_shape(),
             {{"exclusive", how.exclusive}, {"reverse", how.reverse == (w.node.op == "Cumsum")}});
    return cast(totals, w.node.dtype);
  });
  table.add("Cumprod", [](const Writer& w) {
    return running(w, 1, false,
                   [](const Term& total, const Terms& x) { return Turn{{total * x[0]}, {total * x[0]}}; });
  });
  table.add("CumprodGradient", [](const Writer& w) {
    return running(w, 0, true, [](const Term& later, const Terms& in) {
      return Turn{{carried(later + in[1], in[0])}, {later + in[1]}};
    });
  });
  table.add("CumprodSecondGradient", [](const Writer& w) {
    return running(w, 0, false, [](const Term& earlier, const Terms& in) {
      const Term total = carried(earlier, in[0]) + in[1];
      return Turn{{total}, {total}};
    });
  });
}

}  // namespace weft::detail::onnx_export
