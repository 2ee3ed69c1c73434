#include <algorithm>
#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include <weft/interchange/tensorflow/format/graph_index.hpp>
#include <weft/io/strings.hpp>

#include "shapes.hpp"

namespace weft::command {
namespace {

class MxnetShapeRule {
 public:
  explicit MxnetShapeRule(ShapeQuery& query) : query_(query), data_(query.input(0)) {}

  MaybeShape apply() {
    using detail::is_one_of;
    const std::string_view op = query_.node.op;
    if (op == "null") return declared("__shape__");
    if (is_one_of(op, "_zeros _ones")) return declared("shape");
    if (is_one_of(op, "Convolution Deconvolution")) return convolution(op == "Deconvolution");
    if (op == "FullyConnected") return fully_connected();
    if (op == "Pooling") return pooling();
    if (is_one_of(op, "BatchNorm InstanceNorm LeakyReLU")) return with_weights_along(number("axis", 1));
    if (op == "LayerNorm") return with_weights_along(number("axis", -1));
    if (op == "Embedding") return embedding();
    if (op == "Concat") return concatenated(query_.inputs, number("dim", 1));
    if (op == "expand_dims") return expanded(data_, number("axis", 0));
    if (op == "batch_dot")
      return matrix_product(data_, query_.input(1), flag("transpose_a"), flag("transpose_b"));
    if (is_one_of(
            op,
            "broadcast_add broadcast_sub broadcast_mul broadcast_div broadcast_maximum broadcast_minimum")) {
      return broadcast(query_.inputs);
    }
    if (op.starts_with("elemwise_") || is_one_of(op, "add_n _maximum _minimum"))
      return data_ ? broadcast({data_, query_.input(1).value_or(*data_)}) : query_.input(1);
    if (op.ends_with("_scalar") || op.ends_with("RegressionOutput") ||
        is_one_of(
            op,
            "Activation Dropout LRN L2Normalization SoftmaxOutput SoftmaxActivation softmax log_softmax "
            "BlockGrad MakeLoss Cast _copy relu sigmoid tanh exp log sqrt rsqrt square abs negative clip")) {
      return data_;
    }
    if (!data_ || data_->empty()) return std::nullopt;
    if (op == "Flatten") return Shape{(*data_)[0], product(*data_, 1)};
    if (op == "Reshape") return reshape();
    if (op == "SliceChannel") return split();
    if (op == "slice_axis") return slice_axis();
    if (op == "transpose") return transpose();
    if (is_one_of(op, "sum mean max min prod") && !flag("exclude") && !tuple("axis").empty()) {
      return reduced(data_, tuple("axis"), flag("keepdims"));
    }
    return std::nullopt;
  }

 private:
  std::string_view text(std::string_view key) const { return detail::param_of(query_.node, key); }

  bool flag(std::string_view key, bool fallback = false) const {
    return text(key).empty() ? fallback : detail::is_one_of(text(key), "True true 1");
  }

  /// Empty if the attribute is absent or `None`.
  Dims tuple(std::string_view key) const {
    Dims values = detail::parse_tuple(text(key)).value_or(Dims{});
    for (Index& value : values) value = value < -largest_extent || value > largest_extent ? dynamic : value;
    return values;
  }

  Index number(std::string_view key, Index fallback, int position = 0) const {
    const Dims values = tuple(key);
    return position < values.size() ? values[position] : fallback;
  }

  void set_weight(std::size_t slot, const Shape& shape) {
    if (slot < query_.inputs.size()) query_.inputs[slot] = shape;
  }

  /// Outside NumPy mode, 0 marks an unknown extent.
  MaybeShape declared(std::string_view key) const {
    Shape shape = tuple(key);
    std::ranges::replace(shape, 0, dynamic);
    return shape.empty() ? std::nullopt : MaybeShape(shape);
  }

  MaybeShape convolution(bool is_transposed) {
    const Dims kernel = tuple("kernel");
    const Index filters = number("num_filter", dynamic);
    const Index groups = number("num_group", 1);
    if (kernel.empty() || kernel.size() > 3 || groups < 1 || filters < 0 || text("layout").ends_with('C'))
      return std::nullopt;
    Shape result = data_.value_or(Dims::filled(kernel.size() + 2, dynamic));
    if (result.size() != kernel.size() + 2) return std::nullopt;
    const Index channels = result[1];
    Shape weight = is_transposed ? Shape{channels, filters / groups}
                                 : Shape{filters, channels < 0 ? dynamic : channels / groups};
    result[1] = filters;
    for (int i = 0; i < kernel.size(); ++i) {
      weight.push_back(kernel[i]);
      const Index span = number("dilate", 1, i) * (kernel[i] - 1) + 1;
      const Index padding = 2 * number("pad", 0, i);
      const Index stride = number("stride", 1, i);
      Index& extent = result[i + 2];
      if (!is_transposed) {
        extent = window_count(extent, padding, span, stride, false);
      } else if (const Index target = number("target_shape", 0, i); target > 0) {
        extent = target;
      } else {
        const bool is_plain = extent > 0 && span > 0 && span <= largest_extent;
        extent = is_plain ? (extent - 1) * stride + span - padding + number("adj", 0, i) : dynamic;
      }
    }
    set_weight(1, weight);
    set_weight(2, {filters});
    return result;
  }

  MaybeShape fully_connected() {
    const Index hidden = number("num_hidden", dynamic);
    MaybeShape result = data_ && !data_->empty() ? data_ : std::nullopt;
    if (flag("flatten", true))
      result = result ? Shape{(*result)[0], product(*result, 1)} : Shape{dynamic, dynamic};
    set_weight(1, {hidden, result ? result->back() : dynamic});
    set_weight(2, {hidden});
    if (result) (*result)[result->size() - 1] = hidden;
    return result;
  }

  MaybeShape pooling() const {
    if (!data_ || text("layout").ends_with('C') || text("pooling_convention") == "same") return std::nullopt;
    Shape result = *data_;
    for (int i = 0; i + 2 < result.size(); ++i) {
      result[i + 2] = flag("global_pool")
                          ? 1
                          : window_count(result[i + 2], 2 * number("pad", 0, i), number("kernel", 0, i),
                                         number("stride", 1, i), text("pooling_convention") == "full");
    }
    return result;
  }

  MaybeShape with_weights_along(Index axis) {
    const auto along = data_ ? axis_in(axis, data_->size()) : std::nullopt;
    for (std::size_t slot = 1; along && slot < query_.inputs.size(); ++slot)
      set_weight(slot, {(*data_)[*along]});
    return data_;
  }

  MaybeShape embedding() {
    const Index width = number("output_dim", dynamic);
    set_weight(1, {number("input_dim", dynamic), width});
    MaybeShape result = expanded(data_, -1);
    if (result) (*result)[result->size() - 1] = width;
    return result;
  }

  /// 0 copies an extent, -2 copies the rest, -3 merges two, and -4 splits one into the next two numbers.
  MaybeShape reshape() const {
    const Dims codes = tuple("shape");
    if (codes.empty() || flag("reverse")) return std::nullopt;
    const Shape& data = *data_;
    std::vector<Index> target;
    for (int i = 0, from = 0; i < codes.size(); ++i, ++from) {
      const Index code = codes[i];
      if (code > 0 || code == -1) {
        target.push_back(code);
      } else if (code == -2) {
        for (; from < data.size(); ++from) target.push_back(data[from]);
      } else if (code == 0 && from < data.size()) {
        target.push_back(data[from]);
      } else if (code == -3 && ++from < data.size()) {
        target.push_back(product(data, from - 1, from + 1));
      } else if (code == -4 && from < data.size() && (i += 2) < codes.size()) {
        for (const Index part : reshaped(Shape{data[from]}, {codes[i - 1], codes[i]})) target.push_back(part);
      } else {
        return std::nullopt;
      }
    }
    return target.size() > std::size_t{max_rank} ? std::nullopt : MaybeShape(reshaped(data_, target));
  }

  MaybeShape split() {
    const Index parts = number("num_outputs", 0);
    const auto along = axis_in(number("axis", 1), data_->size());
    if (!along || parts < 1 || parts > 256) return std::nullopt;  // a few bytes must not ask for many shapes
    query_.output_count = static_cast<std::size_t>(parts);
    Shape result = *data_;
    if (result[*along] > 0) result[*along] /= parts;
    if (flag("squeeze_axis")) result.erase(*along);
    return result;
  }

  MaybeShape slice_axis() const {
    const auto along = axis_in(number("axis", 0), data_->size());
    if (!along) return std::nullopt;
    Shape result = *data_;
    const Index extent = result[*along];
    const auto place = [&](Index index) { return index < 0 ? index + extent : index; };
    result[*along] = extent < 0 ? dynamic : place(number("end", extent)) - place(number("begin", 0));
    return result;
  }

  MaybeShape transpose() const {
    if (const Dims order = tuple("axes"); !order.empty()) return transposed(data_, order);
    Shape result = *data_;
    std::ranges::reverse(result);
    return result;
  }

  ShapeQuery& query_;
  MaybeShape data_;
};

}  // namespace

MaybeShape mxnet_shape(ShapeQuery& query) { return MxnetShapeRule(query).apply(); }

}  // namespace weft::command
