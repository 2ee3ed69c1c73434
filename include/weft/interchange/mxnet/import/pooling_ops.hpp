#pragma once

#include <limits>
#include <utility>

#include <weft/interchange/mxnet/import/math_ops.hpp>

namespace weft::detail::inline WEFT_ISA::from_mxnet {

inline bool has_channels_last(const SymbolOpUse& op) {
  return op.choice("layout", "NCHW NCW NCDHW NWC NHWC NDHWC").ends_with('C');
}

/// The maximum or the sum of `count` windows along one axis. They may lie wholly outside the array.
Value pool_along(auto x, int axis, const Sliding& window, Index count, bool takes_maximum) {
  Shape shape = SymbolOpUse::shape_of(x);
  const AroundAxis size(shape, axis);
  const double lowest = x.dtype() == DType::float32 ? std::numeric_limits<float>::lowest()
                                                    : std::numeric_limits<double>::lowest();
  const Index after = greater(window.reach(count) - window.pad_before - size.length, 0);
  x = pad(reshape(x, Shape{size.outer, size.length, size.inner}),
          {{0, window.pad_before, 0}, {0, after, 0}, takes_maximum ? lowest : 0});
  const PoolingOptions options{.kernel = {window.size}, .stride = {window.stride}, .layout = Layout::nhwc};
  x = takes_maximum ? max_pool(x, options) : average_pool(x, options) * window.size;
  shape[axis] = count;
  return reshape(sliced_along(x, 1, range(0, count)), shape);
}

/// The windows of a Pooling op.
struct Pools {
  int first_axis;
  bool is_v1;  // it pads with zeros for a maximum too, and always divides an average by the whole kernel
  PoolingOptions options;
  Dims counts;

  explicit Pools(const SymbolOpUse& op)
      : first_axis(has_channels_last(op) ? 1 : 2), is_v1(op.node.op == "Pooling_v1") {
    const int spatial = op.rank() - 2;
    const std::string_view convention = op.choice("pooling_convention", "valid full same");
    if (op.dims("kernel").empty()) op.refuse("kernel", "given");
    if (convention == "same" && op.dims("pad") != Dims::filled(op.dims("pad").size(), 0))
      op.refuse("pad", "0 with the convention same");
    options = {op.per_axis("kernel", spatial, 1),
               op.per_axis("stride", spatial, 1),
               convention == "same" ? Dims::filled(spatial, 0) : op.per_axis("pad", spatial, 0),
               has_channels_last(op) ? Layout::nhwc : Layout::nchw,
               convention != "valid",
               op.flag("count_include_pad", true)};
    for (int axis = 0; axis < spatial; ++axis) {
      const Index padded = op.extent(0, first_axis + axis) + 2 * options.pad[axis];
      const Index room = padded - options.kernel[axis];
      const Index stride = options.stride[axis];
      op.expect(convention == "same" || room > (options.ceil_mode ? -stride : -1), "kernel ", options.kernel,
                " does not fit data ", op.partial_shape(op[0]));
      counts.push_back(convention == "same" ? ceil_div(padded, stride)
                                            : (room + (options.ceil_mode ? stride - 1 : 0)) / stride + 1);
    }
  }

  /// Whether weft's pooling has the same windows: it keeps none that start beyond the image.
  bool suit_weft(const SymbolOpUse& op) const {
    for (int axis = 0; axis < counts.size(); ++axis) {
      const Index last_start = (counts[axis] - 1) * options.stride[axis] - options.pad[axis];
      if (options.pad[axis] >= options.kernel[axis] || last_start >= op.extent(0, first_axis + axis))
        return false;
    }
    return !is_v1 && counts.size() <= 2 && op.choice("pooling_convention", "valid full same") != "same";
  }

  /// What an average divides by at each place of an axis. MXNet's average of no elements is 0, but NaN in a
  /// volume.
  Value divisors(const SymbolOpUse& op, int axis) const {
    const Index counted = options.count_include_pad ? options.pad[axis] : 0;
    const Index extent = op.extent(0, first_axis + axis);
    return op.table(op[0].dtype(), {counts[axis]}, [&](Index place) {
      if (is_v1) return options.kernel[axis];
      const Index start = place * options.stride[axis] - options.pad[axis];
      const Index size = lesser(start + options.kernel[axis], extent + counted) - greater(start, -counted);
      return counts.size() == 3 ? size : greater(size, 1);
    });
  }
};

auto pool_globally(const auto& op, auto x, std::string_view kind) {
  op.attributes.pass_over("kernel stride pad pooling_convention count_include_pad");
  const int first = has_channels_last(op) ? 1 : 2;
  const Layout layout = first == 1 ? Layout::nhwc : Layout::nchw;
  const auto spatial = axes(axes_between(first, first + op.rank() - 2));
  if (kind == "max") return (weft::max)(x, spatial, keepdims);
  if (kind == "avg") return op.rank() < 5 ? global_average_pool(x, layout) : mean(x, spatial, keepdims);
  return sum(x, spatial, keepdims);
}

auto pool_windows(const auto& op, auto x, std::string_view kind) {
  if (op.flag("global_pool")) return pool_globally(op, x, kind);
  const Pools pools(op);
  const PoolingOptions& options = pools.options;
  if (is_one_of(kind, "max avg") && pools.suit_weft(op))
    return kind == "max" ? max_pool(x, options) : average_pool(x, options);
  for (int spatial = 0; spatial < pools.counts.size(); ++spatial) {
    const int axis = pools.first_axis + spatial;
    Sliding window{options.kernel[spatial], options.stride[spatial], 1, options.pad[spatial]};
    if (pools.is_v1) {
      Dims zeros = Dims::filled(op.rank(), 0);
      zeros[axis] = std::exchange(window.pad_before, 0);
      x = pad(x, {zeros, zeros});
    }
    x = pool_along(x, axis, window, pools.counts[spatial], kind == "max");
    if (kind == "avg") x = x / apply_with<AlongAxis>(axes(axis), pools.divisors(op, spatial), x);
  }
  return x;
}

WEFT_SHARED inline void add_pooling(Converters& table) {
  add<"Pooling Pooling_v1">(table, [](auto& op) {
    const auto x = op.data(3, 5);
    const std::string_view kind = op.choice("pool_type", "max avg sum lp");
    if (kind != "lp") op.attributes.pass_over("p_value");
    const Index power = kind == "lp" ? op.positive("p_value") : 1;
    if (power > 3) op.refuse("p_value", "1, 2 or 3");
    const auto pooled = pool_windows(op, power == 1 ? x : power == 2 ? square(x) : square(x) * x, kind);
    return power == 1 ? pooled : power == 2 ? sqrt(pooled) : cbrt(pooled);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
