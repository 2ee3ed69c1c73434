#pragma once

#include <limits>
#include <string>

#include <weft/interchange/tensorflow/import/image_ops.hpp>
#include <weft/interchange/tensorflow/import/node_def_use.hpp>

// Products, convolutions, pooling, normalisation and quantization.
namespace weft::detail::inline WEFT_ISA::tensorflow {

/// A window's attributes, which TensorFlow gives for all four axes.
struct WindowAttrs {
  const NodeDefUse& op;
  Layout layout = has_channels_first(op) ? Layout::nchw : Layout::nhwc;
  std::string padding = op.required("padding").s ? op.choice("padding", "VALID SAME EXPLICIT") : "VALID";
  int height = layout == Layout::nchw ? 2 : 1;
  int channel = layout == Layout::nchw ? 1 : 3;

  Dims spatial(const char* key, const Dims& given) const {
    NodeDefUse::expect(given.size() == 4 && given[0] == 1 && given[channel] == 1, key, " is ", given,
                       ", but must be four numbers with 1 for the batch and the channels");
    return {given[height], given[height + 1]};
  }

  Dims pad() const {
    if (padding != "EXPLICIT") return {};
    const Dims given = op.list("explicit_paddings");
    NodeDefUse::expect(given.size() == 8 && given[0] == 0 && given[1] == 0 && given[2 * channel] == 0 &&
                           given[2 * channel + 1] == 0,
                       "explicit_paddings is ", given,
                       ", but must be four pairs with none for the batch and the channels");
    return {given[2 * height], given[2 * height + 2], given[2 * height + 1], given[2 * height + 3]};
  }

  ConvolutionOptions convolution(Index groups) const {
    const Dims dilations = op.list("dilations");
    return {.stride = spatial("strides", op.list("strides")),
            .dilate = dilations.empty() ? Dims{} : spatial("dilations", dilations),
            .pad = pad(),
            .num_group = groups,
            .layout = layout,
            .same_padding = padding == "SAME"};
  }

  PoolingOptions pooling(const Dims& sizes, const Dims& strides) const {
    return {.kernel = spatial("ksize", sizes),
            .stride = spatial("strides", strides),
            .pad = pad(),
            .layout = layout,
            .count_include_pad = false,
            .same_padding = padding == "SAME"};
  }

  /// A view of a filter of (height, width, in, out).
  Value weight(auto filter) const {
    return transpose(filter, layout == Layout::nchw ? Dims{3, 2, 0, 1} : Dims{3, 0, 1, 2});
  }

  static Index groups(Index channels, Index per_group) {
    if (per_group < 1 || channels < 1 || channels % per_group != 0)
      fail<ShapeError>("the filter's ", per_group, " input channels do not divide the input's ", channels);
    return channels / per_group;
  }
};

WEFT_SHARED inline void add_layer_ops(Converters& table) {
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

  add<"BiasAdd BiasAddV1">(
      table, [](auto& op) { return bias_add(op[0], op[1], axes(has_channels_first(op) ? 1 : -1)); });
  add<"Conv2D">(table, [](auto& op) {
    const WindowAttrs window{op};
    const Index groups = WindowAttrs::groups(op.extent(0, window.channel), op.extent(1, 2));
    return convolution(op.of_rank(0, 4), window.weight(op.of_rank(1, 4)), window.convolution(groups));
  });
  add<"DepthwiseConv2dNative">(table, [](auto& op) {
    const WindowAttrs window{op};
    const Shape filter = op.shape_of(op.of_rank(1, 4));
    const auto weight = window.weight(reshape(op[1], Shape{filter[0], filter[1], 1, filter[2] * filter[3]}));
    return convolution(op.of_rank(0, 4), weight, window.convolution(filter[2]));
  });
  // The gradient of a convolution by its data, which is how TensorFlow spells a transposed convolution.
  add<"Conv2DBackpropInput">(table, [](auto& op) {
    const WindowAttrs window{op};
    const auto weight = window.weight(op.of_rank(1, 4));
    Shape shape = op.extents(0);
    if (shape.size() == 2) {
      shape.insert(0, op.extent(2, 0));
      shape.insert(window.channel, op.extent(1, 2));
    }
    op.expect(shape.size() == 4, "input_sizes must be two or four numbers, not ", shape);
    const Given<ConvolutionOptions> options{
        window.convolution(WindowAttrs::groups(shape[window.channel], op.extent(1, 2)))};
    const Shape made = Convolution::shape(options.given, std::array{shape, op.shape_of(weight)});
    if (made != op.shape(2))
      fail<ShapeError>("input_sizes ", shape, " convolve to ", made, ", not to ", op.shape(2));
    op.expansion.budget().expect_fits(
        weight.dtype(), ConvolvingOp::padded_images(options.given, made, op.shape_of(weight), true));
    const auto like = apply_with<Stretch>(Given<Reshape::Attributes>{{shape}}, op.number(weight.dtype(), 0));
    return apply_with<Partial<ConvolvingOp, Factor::x>>(options, weight, op[2], like);
  });
  add<"MaxPool MaxPoolV2">(table, [](auto& op) {
    const WindowAttrs window{op};
    const Dims sizes = op.size() > 1 ? op.dims(1) : op.list("ksize");
    const Dims strides = op.size() > 1 ? op.dims(2) : op.list("strides");
    const auto x = op.of_rank(0, 4);
    if (window.layout == Layout::nhwc && sizes.size() == 4 && sizes[3] > 1) {
      op.expect(sizes == Dims{1, 1, 1, sizes[3]} && strides == sizes,
                "pooling over depth must have equal ksize and strides, and no other axis");
      const Shape in = op.shape(0);
      return (weft::max)(reshape(x, Shape{in[0], in[1], in[2], in[3] / sizes[3], sizes[3]}), axis<-1>);
    }
    const PoolingOptions options = window.pooling(sizes, strides);
    if (is_floating(x.dtype())) return max_pool(x, options);
    // Only floats are pooled, and a double holds every integer up to 2^53.
    op.expect(size_of(x.dtype()) < 8 || op.is_true(all(abs(as_type(x, DType::float64)) < 0x1p53)),
              "weft does not pool integers of more than 53 bits");
    return as_type(max_pool(as_type(x, DType::float64), options), x.dtype());
  });
  add<"AvgPool">(table, [](auto& op) {
    return average_pool(op.of_rank(0, 4), WindowAttrs{op}.pooling(op.list("ksize"), op.list("strides")));
  });
  add<"FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3">(table, [](auto& op) {
    const auto channel = axes(op.choice("data_format", "NHWC NCHW NDHWC NCDHW").starts_with("NC") ? 1 : -1);
    const float epsilon = op.real("epsilon", 1e-4F);
    const float rate = op.real("exponential_avg_factor", 1);
    if (!op.flag("is_training", true)) {
      const auto y = batch_norm(op[0], op[1], op[2], op[3], op[4], channel, epsilon);
      return Values{y, op[3], op[4], op[3], op[4], op.number(op[1].dtype(), 0)};
    }
    const auto [y, mean, variance] = batch_norm_training(op[0], op[1], op[2], channel, epsilon);
    const auto count = apply_with<Count>(AllAxes{}, op[0]) / apply_with<Count>(AllAxes{}, op[1]);
    const auto moved = [&](int input, auto value) {
      return rate == 1 ? value : op[input] * (1 - rate) + value * rate;
    };
    return Values{y,    moved(3, mean), moved(4, variance * (count / maximum(count - 1, 1))),
                  mean, variance,       op.number(op[1].dtype(), 0)};
  });
  add<"QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4">(table, [](auto& op) {
    const Index bits = op.size() > 3 ? op.scalar(3) : op.integer("num_bits", 8);
    const IntegerRange levels({static_cast<int>(std::clamp<Index>(bits, 0, 64)),
                               op.flag("signed_input", true), op.flag("narrow_range")});
    const bool is_given = op.flag("range_given", op.size() > 3);
    const Index per = op.integer("axis", -1);
    Dims others;
    for (int each = 0; !is_given && each < op.rank(0); ++each) {
      if (each != per) others.push_back(each);
    }
    const auto given = [&](int input) {
      return per == -1 ? op.of_rank(input, 0) : apply_with<AlongAxis>(axes(per), op[input], op[0]);
    };
    const auto low = is_given ? given(1) : (weft::min)(op[0], axes(others), keepdims);
    const auto high = is_given ? given(2) : (weft::max)(op[0], axes(others), keepdims);
    const auto with = [&](auto function) {
      return function(op[0], low, high, op.number(low.dtype(), levels.lowest),
                      op.number(low.dtype(), levels.highest));
    };
    if (op.choice("round_mode", "HALF_TO_EVEN HALF_UP") == "HALF_UP")
      return is_given ? with(FakeQuantize<true, true>{}) : with(FakeQuantize<false, true>{});
    return is_given ? with(FakeQuantize<true, false>{}) : with(FakeQuantize<false, false>{});
  });
  // The floats that integers stand for, given the floats at the two ends of their range. Each mode
  // keeps TensorFlow's order of operations, since MIN_FIRST rounds on the way.
  add<"Dequantize">(table, [](auto& op) {
    if (!is_integer(op[0].dtype())) fail<TypeError>("it needs quantized integers, not ", op[0].dtype());
    const auto [lowest, highest] = visit_dtype(op[0].dtype(), []<class T>(T) {
      return std::pair<double, double>(std::numeric_limits<T>::lowest(), (std::numeric_limits<T>::max)());
    });
    const Index per = op.integer("axis", -1);
    const auto end_of_range = [&](int input) {
      return per == -1 ? reshape(op[input], Shape{}) : apply_with<AlongAxis>(axes(per), op[input], op[0]);
    };
    const auto low = end_of_range(1);
    const auto high = end_of_range(2);
    const std::string mode = op.choice("mode", "MIN_COMBINED MIN_FIRST SCALED");
    const double lowest_used = op.flag("narrow_range") ? lowest + 1 : lowest;  // only SCALED heeds it
    auto x = as_type(op[0], DType::float32);
    if (mode == "SCALED") {
      x = x * (lowest == 0 ? high / highest : maximum(low / lowest_used, high / highest));
    } else if (const auto step = (high - low) / (highest - lowest); mode == "MIN_COMBINED") {
      x = (x - lowest) * step + low;
    } else {
      const auto steps = as_type(abs(low / step), DType::float64);
      const auto whole_steps = sign(low) * as_type(floor(steps + 0.5), DType::float32);
      x = (where(low == high, low, whole_steps * step) - lowest * step) + x * step;
    }
    const bool is_narrow = op.attr("dtype").type == DataType::DT_BFLOAT16;
    return is_narrow ? round_to(x, DType::bfloat16) : x;
  });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
