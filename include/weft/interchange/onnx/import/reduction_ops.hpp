#pragma once

#include <limits>

#include <weft/interchange/onnx/import/node_use.hpp>

// Ops that reduce, normalise, accumulate or rank along axes.
namespace weft::detail::inline WEFT_ISA::from_onnx {

/// `reduce(x, axes)` keeps the axes.
auto reduced(const auto& op, const auto& reduce) {
  Dims along = op.listed("axes", 1);
  if (!op.flag("noop_with_empty_axes") && along.empty()) along = axes_between(0, op.rank());
  const bool keeps_axes = op.flag("keepdims", true);
  // Over no axes, each element is reduced by itself.
  if (along.empty()) return squeeze(reduce(expand_dims(op[0], axes(Dims{0})), axes(Dims{0})), axes(Dims{0}));
  const auto result = reduce(op[0], axes(along));
  return keeps_axes ? result : squeeze(result, axes(along));
}

/// Whether a reduction has nothing to reduce.
bool is_over_nothing(auto x, const auto& along) {
  const Shape shape = NodeUse::partial_shape(x);
  return std::ranges::any_of(
      along.value().axis, [&](Index axis) { return shape[resolve_axis("axes", axis, shape.size())] == 0; });
}

/// Of no elements, it is the opposite end of the type's range.
template <bool Greatest>
auto extreme(const auto& op, auto x, const auto& along) {
  if (is_over_nothing(x, along)) {
    const Shape shape = op.shape_of(sum(x, along, keepdims));
    return visit_dtype(x.dtype(), [&]<class T>(T) {
      using Range = std::numeric_limits<T>;
      const T greatest = Range::has_infinity ? Range::infinity() : (Range::max)();
      const T least = Range::has_infinity ? static_cast<T>(-Range::infinity()) : Range::lowest();
      return op.filled(x.dtype(), shape, Greatest ? least : greatest);
    });
  }
  if (x.dtype() == DType::boolean) x = as_type(x, DType::uint8);
  if constexpr (Greatest) {
    return (weft::max)(x, along, keepdims);
  } else {
    return (weft::min)(x, along, keepdims);
  }
}

auto position_of(const auto& op, const auto& find) {
  const Dims along{op.axis(0)};
  const auto found = op.flag("select_last_index")
                         ? op.extent(0, along[0]) - 1 - find(flip(op[0], axes(along)), axes(along))
                         : find(op[0], axes(along));
  return op.flag("keepdims", true) ? found : squeeze(found, axes(along));
}

/// Before opset 13 they are all those from `axis` on.
inline Dims softmax_axes(const NodeUse& op) {
  if (op.node.opset >= 13) return {op.integer("axis", -1)};
  return op.integer("axis", 1) == -1 ? Dims{-1} : axes_between(op.axis(1), op.rank());
}

WEFT_SHARED inline void add_reductions(Converters& table) {
  add<"ReduceSum">(table, [](auto& op) {
    return reduced(op, [](auto x, auto along) { return sum(x, along, keepdims); });
  });
  add<"ReduceMean">(table, [](auto& op) {
    return reduced(op, [](auto x, auto along) { return mean(as_real(x), along, keepdims); });
  });
  add<"ReduceProd">(table, [](auto& op) {
    return reduced(op, [](auto x, auto along) { return prod(x, along, keepdims); });
  });
  add<"ReduceMax">(table, [](auto& op) {
    return reduced(op, [&](auto x, auto along) { return extreme<true>(op, x, along); });
  });
  add<"ReduceMin">(table, [](auto& op) {
    return reduced(op, [&](auto x, auto along) { return extreme<false>(op, x, along); });
  });
  add<"ReduceL1">(table, [](auto& op) {
    return reduced(op, [](auto x, auto along) { return sum(abs(x), along, keepdims); });
  });
  add<"ReduceL2">(table, [](auto& op) {
    return reduced(op, [](auto x, auto along) { return sqrt(sum(square(as_real(x)), along, keepdims)); });
  });
  add<"ReduceSumSquare">(table, [](auto& op) {
    return reduced(op, [](auto x, auto along) { return sum(square(x), along, keepdims); });
  });
  add<"ReduceLogSum">(table, [](auto& op) {
    return reduced(op, [](auto x, auto along) { return log(sum(as_real(x), along, keepdims)); });
  });
  add<"ReduceLogSumExp">(table, [](auto& op) {
    return reduced(op, [&](auto x, auto along) {
      return is_over_nothing(x, along) ? extreme<true>(op, x, along) : logsumexp(as_real(x), along, keepdims);
    });
  });
  add<"ArgMax">(table, [](auto& op) {
    return position_of(op, [](auto x, auto along) { return argmax(x, along, keepdims); });
  });
  add<"ArgMin">(table, [](auto& op) {
    return position_of(op, [](auto x, auto along) { return argmin(x, along, keepdims); });
  });

  add<"Softmax">(table, [](auto& op) {
    const auto along = axes(softmax_axes(op));
    return element_count(op.partial_shape(op[0])) == 0 ? op[0] : softmax(op[0], along);
  });
  add<"LogSoftmax">(table, [](auto& op) {
    const auto along = axes(softmax_axes(op));
    return element_count(op.partial_shape(op[0])) == 0 ? op[0] : log_softmax(op[0], along);
  });
  add<"Hardmax">(table, [](auto& op) {
    const AxisSet along = resolve_axes(op.node.op, softmax_axes(op), op.rank());
    Shape places = op.shape();
    for (int axis = 0; axis < places.size(); ++axis) places[axis] = along.has(axis) ? places[axis] : 1;
    return argmax(op[0], axes(softmax_axes(op)), keepdims) == op.counting(places);
  });

  add<"CumSum">(table, [](auto& op) {
    return cumsum(op[0], axes(op.scalar(1)),
                  {.exclusive = op.flag("exclusive"), .reverse = op.flag("reverse")});
  });
  add<"CumProd">(table, [](auto& op) {
    const int axis = resolve_axis(op.node.op, op.scalar(1), op.rank());
    const auto turned = [&](auto x) { return op.flag("reverse") ? flip(x, axes(Dims{axis})) : x; };
    const auto products = cumprod(turned(op[0]), axes(axis));
    if (!op.flag("exclusive")) return turned(products);
    PadOptions one_first{.before = Dims::filled(op.rank(), 0), .value = 1};
    one_first.before[axis] = 1;
    return turned(sliced_along(pad(products, one_first), axis, range(0, -1)));
  });
  add<"TopK">(table, [](auto& op) {
    const int axis = op.axis(-1);
    const Index count = op.has("k") ? op.integer("k") : op.scalar(1);
    op.attributes.pass_over("sorted");  // they always are
    op.expect(count >= 0 && count <= op.extent(0, axis), "it cannot take ", count, " of ",
              op.extent(0, axis));
    if (op.flag("largest", true) && count > 0) {
      const auto [values, places] = top_k(op[0], count, axes(axis));
      return Values{values, places};
    }
    const auto places = sliced_along(argsort(op[0], axes(axis)), axis, range(0, count));
    return Values{take_along_axis(op[0], places, axes(axis)), places};
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
