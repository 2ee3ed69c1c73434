#pragma once

#include <cmath>

#include <weft/interchange/mxnet/import/symbol_op_use.hpp>

// Ops that make an array of some shape.
namespace weft::detail::inline WEFT_ISA::from_mxnet {

inline Value arange(const SymbolOpUse& op) {
  if (op.flag("infer_range") && !op.has("stop"))
    op.refuse("stop", "given: weft does not infer it from later ops");
  const DType dtype = op.type("dtype", DType::float32);
  const double start = op.has("stop") ? op.number("start") : 0;
  const double step = op.number("step", 1);
  const Index repeats = op.positive("repeat", 1);
  const double count = std::ceil((op.number(op.has("stop") ? "stop" : "start") - start) / step);
  op.expect(count >= 0 && count < 0x1p31, "start, stop and step give ", count, " elements");
  const auto in_type = [&](double number) { return is_floating(dtype) ? number : std::trunc(number); };
  return op.table(dtype, {static_cast<Index>(count) * repeats}, [&](Index at) {
    const Index steps = at / repeats;
    return in_type(start) + static_cast<double>(steps) * in_type(step);
  });
}

template <class...>
void add_source_ops(Converters& table) {
  add<"_zeros _ones _full">(table, [](const auto& op) {
    const Shape shape = op.dims("shape");
    if (!op.has_scalars && element_count(shape) == 0)
      op.refuse("shape", "known: weft does not infer a 0 from later ops");
    return op.filled(op.type("dtype", DType::float32), shape,
                     op.node.op == "_full"   ? op.number("value", 0)
                     : op.node.op == "_ones" ? 1
                                             : 0);
  });
  add<"zeros_like ones_like">(table, [](const auto& op) {
    return weft::apply<BroadcastLike>(op.filled(op[0].dtype(), {}, op.node.op == "ones_like" ? 1 : 0), op[0]);
  });
  add<"_arange">(table, [](const auto& op) { return arange(op); });
  add<"shape_array">(table, [](const auto& op) {
    return op.table(DType::int64, {op.rank()}, [&](Index axis) { return op.extent(0, axis); });
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
