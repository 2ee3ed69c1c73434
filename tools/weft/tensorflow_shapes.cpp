#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include <weft/interchange/tensorflow/format/graph_index.hpp>
#include <weft/interchange/tensorflow/format/tensor_proto.hpp>
#include <weft/io/strings.hpp>

#include "shapes.hpp"

namespace weft::command {
namespace {

class TensorFlowShapeRule {
 public:
  explicit TensorFlowShapeRule(const ShapeQuery& query) : query_(query), data_(query.input(0)) {}

  MaybeShape apply() const {
    using detail::is_one_of;
    const std::string_view op = query_.node.op;
    if (is_one_of(
            op,
            "Identity BiasAdd Relu Relu6 LeakyRelu Elu Selu Sigmoid Tanh Softplus Softmax LogSoftmax Exp Log "
            "Sqrt Rsqrt Square Abs Neg Floor Erf Reciprocal Cast LRN StopGradient ZerosLike OnesLike AddN "
            "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 Dequantize")) {
      return data_;
    }
    if (is_one_of(op,
                  "Add AddV2 Sub Mul Div RealDiv FloorDiv FloorMod Maximum Minimum Pow SquaredDifference "
                  "Less LessEqual Greater GreaterEqual Equal NotEqual LogicalAnd LogicalOr SelectV2")) {
      return broadcast(query_.inputs);
    }
    if (is_one_of(op, "Placeholder PlaceholderWithDefault Variable VariableV2")) return declared(op);
    if (is_one_of(op, "MatMul BatchMatMul BatchMatMulV2 BatchMatMulV3")) return matmul(op == "MatMul");
    if (is_one_of(op, "Conv2D DepthwiseConv2dNative")) return convolution(op != "Conv2D");
    if (is_one_of(op, "MaxPool AvgPool"))
      return windows(list_item("ksize", height_axis(), 0), list_item("ksize", height_axis() + 1, 0));
    if (is_one_of(op, "Fill RandomUniform TruncatedNormal RandomStandardNormal Conv2DBackpropInput"))
      return constant_dims(0);
    if (is_one_of(op, "Pad PadV2 MirrorPad")) return padded();
    if (op == "Const" && attr("value").tensor) return detail::to_shape(attr("value").tensor->tensor_shape);
    if (op == "ReadVariableOp") return query_.variable_shape;
    if (op == "Squeeze") return squeezed();
    if (op == "ConcatV2") return concat();
    const auto operand = constant_dims(1);
    if (!operand) return std::nullopt;
    if (op == "Reshape") return reshaped(data_, *operand);
    if (op == "Transpose") return transposed(data_, *operand);
    if (op == "ExpandDims" && operand->size() == 1) return expanded(data_, operand->back());
    if (is_one_of(op, "Sum Mean Max Min Prod All Any ArgMax ArgMin"))
      return reduced(data_, *operand, flag("keep_dims"));
    return std::nullopt;
  }

 private:
  const AttrValue& attr(const char* key) const { return detail::attr_of(query_.node, key); }
  bool flag(const char* key) const { return attr(key).b.value_or(false); }
  int height_axis() const { return attr("data_format").s == "NCHW" ? 2 : 1; }

  static Index small(Index value) {
    return value < -largest_extent || value > largest_extent ? dynamic : value;
  }

  Index list_item(const char* key, int position, Index fallback) const {
    const auto& list = attr(key).list;
    const auto index = static_cast<std::size_t>(position);
    return list && index < list->i.size() ? small(list->i[index]) : fallback;
  }

  /// The elements of an input that is a small integer constant.
  std::optional<std::vector<Index>> constant(std::size_t slot) const {
    const TensorProto* proto = slot < query_.constants.size() ? query_.constants[slot] : nullptr;
    if (proto == nullptr || (proto->dtype != DataType::DT_INT32 && proto->dtype != DataType::DT_INT64))
      return std::nullopt;
    const MaybeShape shape = query_.input(slot);
    const Index count = shape ? product(*shape) : dynamic;
    if (count < 0 || count > Index{2} * max_rank || shape != detail::to_shape(proto->tensor_shape))
      return std::nullopt;
    const bool is_wide = proto->dtype == DataType::DT_INT64;
    const auto size = static_cast<Index>(proto->tensor_content.size());
    if (size != 0 && size != count * (is_wide ? 8 : 4)) return std::nullopt;
    const Tensor tensor = to_tensor(*proto);
    std::vector<Index> values;
    for (Index i = 0; i < count; ++i)
      values.push_back(small(is_wide ? tensor.data<std::int64_t>()[i] : tensor.data<std::int32_t>()[i]));
    return values;
  }

  std::optional<Dims> constant_dims(std::size_t slot) const {
    const auto values = constant(slot);
    return values && values->size() <= std::size_t{max_rank} ? std::optional<Dims>(*values) : std::nullopt;
  }

  /// Up to producer 21, a Placeholder's empty shape means any shape.
  MaybeShape declared(std::string_view op) const {
    const auto& shape = attr("shape").shape;
    if (!shape || (op == "Placeholder" && shape->dim.empty() && query_.producer <= 21)) return std::nullopt;
    return detail::to_shape(*shape);
  }

  MaybeShape matmul(bool is_plain) const {
    if (!is_plain) return matrix_product(data_, query_.input(1), flag("adj_x"), flag("adj_y"));
    const Shape any_matrix{dynamic, dynamic};
    return matrix_product(data_.value_or(any_matrix), query_.input(1).value_or(any_matrix),
                          flag("transpose_a"), flag("transpose_b"));
  }

  MaybeShape windows(Index height, Index width) const {
    Shape result = data_.value_or(Dims::filled(4, dynamic));
    if (result.size() != 4) return std::nullopt;
    int axis = height_axis();
    for (const Index size : {height, width}) {
      const Index span = attr("padding").s == "SAME" ? 1
                         : size < 1                  ? 0
                                                     : (size - 1) * list_item("dilations", axis, 1) + 1;
      const Index padding =
          list_item("explicit_paddings", 2 * axis, 0) + list_item("explicit_paddings", 2 * axis + 1, 0);
      result[axis] = window_count(result[axis], padding, span, list_item("strides", axis, 0), false);
      ++axis;
    }
    return result;
  }

  MaybeShape convolution(bool is_depthwise) const {
    const Shape filter = query_.input(1).value_or(Dims::filled(4, dynamic));
    MaybeShape result = filter.size() == 4 ? windows(filter[0], filter[1]) : std::nullopt;
    if (!result) return result;
    Index& channels = (*result)[height_axis() == 2 ? 1 : 3];
    if (channels >= 0 && filter[2] > 0 && channels % filter[2] != 0) return std::nullopt;
    channels = product(filter, is_depthwise ? 2 : 3);
    return result;
  }

  MaybeShape padded() const {
    const auto paddings = constant(1);
    if (!data_ || !paddings || paddings->size() != 2 * static_cast<std::size_t>(data_->size()))
      return std::nullopt;
    Shape result = *data_;
    const Index* pair = paddings->data();
    for (Index& extent : result) {
      if (extent >= 0) extent += pair[0] + pair[1];
      pair += 2;
    }
    return result;
  }

  MaybeShape squeezed() const {
    const auto& axes = attr("squeeze_dims").list;
    if (axes && !axes->i.empty())
      return axes->i.size() > std::size_t{max_rank} ? std::nullopt : reduced(data_, axes->i, false);
    if (!data_ || !detail::is_known(*data_)) return std::nullopt;
    Shape result;
    for (const Index extent : *data_) {
      if (extent != 1) result.push_back(extent);
    }
    return result;
  }

  MaybeShape concat() const {
    const auto axis = constant_dims(query_.inputs.size() - 1);
    if (!axis || axis->size() != 1) return std::nullopt;
    return concatenated({query_.inputs.begin(), query_.inputs.end() - 1}, axis->back());
  }

  const ShapeQuery& query_;
  MaybeShape data_;
};

}  // namespace

MaybeShape tensorflow_shape(ShapeQuery& query) { return TensorFlowShapeRule(query).apply(); }

}  // namespace weft::command
