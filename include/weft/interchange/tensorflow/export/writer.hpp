#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include <weft/cpu/simd/target.hpp>
#include <weft/interchange/exporting.hpp>
#include <weft/interchange/tensorflow/format/tensor_proto.hpp>

namespace weft::detail::inline WEFT_ISA::tensorflow {

/// A tensor of the GraphDef that is being written.
struct Written {
  std::string name;
  DType dtype = DType::float32;
};

inline AttrValue type_attr(DType dtype) { return {.type = to_data_type(dtype)}; }
inline AttrValue list_attr(const Dims& numbers) {
  return {.list = ListValue{.i = {numbers.begin(), numbers.end()}}};
}

/// Writes the TensorFlow nodes that stand for one of weft's.
struct Writer : exporting::NodeExport<Written> {
  using Attrs = std::map<std::string, AttrValue>;

  std::vector<NodeDef>& nodes;
  std::string name;  // the node's, made legal

  /// With exactly these attributes.
  Written bare(std::string_view op, const std::vector<Written>& inputs, Attrs attrs, DType result) const {
    NodeDef def{claim((name + '/').append(op), "_"), std::string(op)};
    for (const Written& input : inputs) def.input.push_back(input.name);
    def.attr = std::move(attrs);
    nodes.push_back(std::move(def));
    return {nodes.back().name, result};
  }

  /// `T`, and the result's type unless it is given, are the first input's.
  Written op(std::string_view kind, const std::vector<Written>& inputs, Attrs attrs = {},
             std::optional<DType> result = {}) const {
    attrs.try_emplace("T", type_attr(inputs[0].dtype));
    return bare(kind, inputs, std::move(attrs), result.value_or(inputs[0].dtype));
  }

  Written constant(const Tensor& value) const {
    return bare("Const", {},
                {{"dtype", type_attr(value.dtype())}, {"value", {.tensor = to_tensor_proto(value)}}},
                value.dtype());
  }

  Written number(DType dtype, auto value) const {
    return constant(visit_dtype(dtype, [&]<class T>(T) { return Tensor(static_cast<T>(value)); }));
  }

  /// Bounds that stand for an open end are cut down to fit.
  Written integers(const auto& values, const Shape& shape) const {
    Tensor tensor(DType::int32, shape);
    for (std::int32_t* next = tensor.data<std::int32_t>(); const Index value : values)
      *next++ = static_cast<std::int32_t>(std::clamp<Index>(value, -0x7FFFFFFF, 0x7FFFFFFF));
    return constant(tensor);
  }

  Written integers(const Dims& values) const { return integers(values, {values.size()}); }
  Written integer(Index value) const { return number(DType::int32, value); }

  Written times(const Written& x, double factor) const { return op("Mul", {x, number(x.dtype, factor)}); }

  Written cast(const Written& x, DType to) const {
    return x.dtype == to ? x : bare("Cast", {x}, {{"SrcT", type_attr(x.dtype)}, {"DstT", type_attr(to)}}, to);
  }

  Written shape_of(const Written& x) const { return op("Shape", {x}, {}, DType::int32); }
  /// A scalar.
  Written extent(const Written& x, Index axis) const { return slice(shape_of(x), {{axis}, {axis + 1}, {0}}); }
  Written reshape(const Written& x, const Dims& shape) const { return op("Reshape", {x, integers(shape)}); }
  Written transpose(const Written& x, const Dims& order) const {
    return op("Transpose", {x, integers(order)});
  }
  Written expand(const Written& x, Index axis) const { return op("ExpandDims", {x, integer(axis)}); }
  Written squeeze(const Written& x, const Dims& axes) const {
    return axes.empty() ? x : op("Squeeze", {x}, {{"squeeze_dims", list_attr(axes)}});
  }

  Written concat(std::vector<Written> parts, Index axis) const {
    if (parts.size() == 1) return parts[0];
    const auto count = std::ssize(parts);
    parts.push_back(integer(axis));
    return op("ConcatV2", parts, {{"N", {.i = count}}});
  }

  /// An empty side means zeros.
  Written pad(const Written& x, const Dims& before, const Dims& after, double value) const {
    std::vector<Index> pairs;
    for (int axis = 0; axis < greater(before.size(), after.size()); ++axis)
      pairs.insert(pairs.end(), {before.empty() ? 0 : before[axis], after.empty() ? 0 : after[axis]});
    if (std::ranges::count(pairs, 0) == std::ssize(pairs)) return x;
    return op("PadV2", {x, integers(pairs, {pairs.size() / 2, 2}), number(x.dtype, value)});
  }

  Written slice(const Written& x, Slicing by) const {
    Index shrunk = 0;
    for (int axis = 0; axis < by.step.size(); ++axis) {
      if (by.step[axis] != 0) continue;
      shrunk |= Index{1} << axis;
      by.step[axis] = 1;
    }
    if (by.step.empty()) return x;
    return op("StridedSlice", {x, integers(by.begin), integers(by.end), integers(by.step)},
              {{"Index", type_attr(DType::int32)}, {"shrink_axis_mask", {.i = shrunk}}});
  }

  Written gather(const Written& x, const Written& indices, Index axis, Index batch_dims = 0) const {
    return bare("GatherV2", {x, indices, integer(axis)},
                {{"Tparams", type_attr(x.dtype)},
                 {"Tindices", type_attr(indices.dtype)},
                 {"Taxis", type_attr(DType::int32)},
                 {"batch_dims", {.i = batch_dims}}},
                x.dtype);
  }

  /// One of the results of the node that `first` comes from.
  static Written result(const Written& first, Index which, DType dtype) {
    return {text(first.name, ':', which), dtype};
  }
};

using Exporters = exporting::Table<Writer>;

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
