#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string>

#include <weft/interchange/tensorflow/import/node_def_use.hpp>

// Ops that make a tensor of some shape.
namespace weft::detail::inline WEFT_ISA::tensorflow {

/// Each string's bytes along a new last axis, with zeros after the shorter ones.
inline Tensor string_bytes(const TensorProto& proto, Budget& budget) {
  std::optional<Shape> shape = to_shape(proto.tensor_shape);
  if (!shape || !is_known(*shape)) fail<ShapeError>("the shape must be fully known");
  const auto count = static_cast<std::size_t>(element_count(*shape));
  NodeDefUse::expect(proto.tensor_content.empty(), "weft does not support strings in tensor_content");
  std::size_t longest = 0;
  for (const std::string& each : proto.string_val) longest = (std::max)(longest, each.size());
  shape->push_back(static_cast<Index>(longest));
  budget.take_declared(DType::uint8, *shape);
  Tensor bytes(DType::uint8, *shape);
  for (std::size_t i = 0; longest > 0 && i < count; ++i)
    std::ranges::copy(proto.string_val[(std::min)(i, proto.string_val.size() - 1)],
                      bytes.data<std::uint8_t>() + i * longest);
  return bytes;
}

template <class T>
Value counted(const auto& op) {
  const T start = op.template scalar<T>(0);
  const T delta = op.template scalar<T>(2);
  const long double span = static_cast<long double>(op.template scalar<T>(1)) - start;
  op.expect(delta != 0 && (span == 0 || (span > 0) == (delta > 0)), "steps of ", delta, " do not lead from ",
            start, " to ", op.template scalar<T>(1));
  using Quotient = std::conditional_t<std::is_integral_v<T>, long double, T>;
  const long double count = std::ceil(static_cast<Quotient>(span) / static_cast<Quotient>(delta));
  op.expect(count <= 0x1p40L, "the range is too long");
  op.expansion.budget().expect_declarable(op[0].dtype(), {static_cast<Index>(count)});
  auto numbers = op.template buffer<T>(static_cast<Index>(count));
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    if constexpr (std::is_integral_v<T>) {
      numbers[i] = i == 0 ? start : numbers[i - 1] + delta;  // a product might overflow
    } else {
      const volatile T offset = static_cast<T>(i) * delta;  // rounded before the sum, as in TensorFlow
      numbers[i] = start + offset;
    }
  }
  return op.constant(op[0].dtype(), {numbers.size()}, numbers);
}

/// Random numbers are weft's own, and differ between runs and between nodes.
Value uniform(const auto& op, Index stream) {
  op.expect_no_open_loop();  // so that each turn draws others
  const Hash given = mix(op.attr("seed").i.value_or(0), op.attr("seed2").i.value_or(0));
  const Index seed = static_cast<Index>(mix(mix(given, op.expansion.graph->size()), stream) >> 2);
  const auto like = spread(op, op.number(op.type("dtype"), 0), op.extents(0));
  return weft::apply<RandomUniform>(like, op.expansion.run_number() + seed);
}

WEFT_SHARED inline void add_source_ops(Converters& table) {
  add<"Const">(table, [](auto& op) {
    if (op.statement.constant) return op.expansion.constant(op.statement.constant);
    const auto& value = op.required("value").tensor;
    op.expect(static_cast<bool>(value), "its value must be a tensor");
    const auto read = value->dtype == DataType::DT_STRING ? string_bytes : read_constant;
    return op.expansion.constant(read(*value, op.expansion.budget()));
  });
  add<"Fill">(table, [](auto& op) { return spread(op, op.of_rank(1, 0), op.extents(0)); });
  add<"ZerosLike OnesLike">(table, [](auto& op) {
    return weft::apply<BroadcastLike>(op.number(op[0].dtype(), op.node.op == "OnesLike" ? 1 : 0), op[0]);
  });
  add<"Range">(table, [](auto& op) {
    const DType dtype = op[0].dtype();
    return dtype == DType::float32   ? counted<float>(op)
           : dtype == DType::float64 ? counted<double>(op)
                                     : counted<Index>(op);
  });
  add<"RandomUniform">(table, [](auto& op) { return uniform(op, 0); });
  add<"RandomStandardNormal">(table, [](auto& op) {
    return sqrt(-2 * log(1 - uniform(op, 0))) * cos(2 * std::numbers::pi * uniform(op, 1));
  });
  add<"OneHot">(table, [](auto& op) {
    const OneHotOptions options{.depth = op.bounded(op.scalar(1)),
                                .axis = resolve_axis("OneHot", op.integer("axis", -1), op.rank(0) + 1)};
    return where(one_hot<bool>(op[0], options), op.of_rank(2, 0), op.of_rank(3, 0));
  });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
