#pragma once

#include <cstdlib>

#include <weft/interchange/mxnet/import/shape_ops.hpp>
#include <weft/interchange/mxnet/import/slicing_ops.hpp>

// Ops that pad, crop and resample NCHW images.
namespace weft::detail::inline WEFT_ISA::from_mxnet {

/// The new extent of a spatial axis, in each of BilinearResize2D's modes.
inline Index resized_extent(const SymbolOpUse& op, int axis) {
  const std::string_view mode =
      op.choice("mode", "size odd_scale like to_even_down to_even_up to_odd_down to_odd_up");
  op.attributes.pass_over("height width scale_height scale_width");  // each mode reads only its own
  const Index old = op.extent(0, axis);
  if (mode == "like") return op.extent(1, axis);
  if (mode.starts_with("to_")) {
    const bool is_right = (old % 2 == 0) == mode.starts_with("to_even");
    return is_right ? old : old + (mode.ends_with("up") ? 1 : -1);
  }
  const std::string side = axis == 2 ? "height" : "width";
  if (mode == "size" && !op.has("scale_" + side)) return op.positive(side, 1);
  const bool keeps_odd = mode == "odd_scale" && old % 2 == 1;
  const float scaled =
      static_cast<float>(op.number("scale_" + side)) * static_cast<float>(keeps_odd ? old - 1 : old);
  if (!(scaled >= 0 && scaled < 0x1p31F)) op.refuse("scale_" + side, "a positive factor");
  return static_cast<Index>(scaled) + (keeps_odd ? 1 : 0);
}

/// The averages of `count` windows that cover an axis, and differ in length by one at most. Each is gathered
/// to the greater length, and its surplus is masked.
auto averaged_along(const auto& op, auto x, int axis, Index count) {
  const Index extent = op.extent(0, axis);
  op.expect(extent > 0, "axis ", axis, " is empty");
  const auto first = [&](Index window) { return window * extent / count; };
  const auto length = [&](Index window) { return ceil_div((window + 1) * extent, count) - first(window); };
  const Index longest = extent / count + (extent % count == 0 ? 0 : 2);
  const auto places = op.table(DType::int64, {count, longest}, [&](Index at) {
    return lesser(first(at / longest) + at % longest, extent - 1);
  });
  const auto is_inside =
      op.table(DType::boolean, axis == 2 ? Shape{count, longest, 1} : Shape{count, longest},
               [&](Index at) { return at % longest < length(at / longest); });
  const auto totals = sum(where(is_inside, gather(x, places, axes(axis)), 0), axes(axis + 1));
  return totals / apply_with<AlongAxis>(axes(axis), op.table(x.dtype(), {count}, length), totals);
}

WEFT_SHARED inline void add_image_ops(Converters& table) {
  add<"Pad">(table, [](auto& op) {
    const std::vector<Index> widths = op.integers("pad_width");
    if (std::ssize(widths) != 2 * op.rank() ||
        std::ranges::any_of(widths, [](Index width) { return width < 0; }))
      op.refuse("pad_width", "two numbers for each axis, none negative");
    PadOptions padding{.value = op.number("constant_value", 0)};
    for (std::size_t at = 0; at < widths.size(); ++at)
      (at % 2 == 0 ? padding.before : padding.after).push_back(widths[at]);
    const std::string_view mode = op.choice("mode", "constant edge reflect");
    auto x = op[0];
    if (mode == "constant") return pad(x, padding);
    for (int axis = 0; axis < op.rank(); ++axis) {
      const Index before = padding.before[axis];
      if (before + padding.after[axis] == 0) continue;
      const Index last = op.extent(0, axis) - 1;
      op.expect(last >= (mode == "edge" ? 0 : greater(before, padding.after[axis])), "axis ", axis,
                " is too short for its padding");
      const auto source = [&](Index at) {
        return mode == "edge" ? std::clamp<Index>(at - before, 0, last)
                              : last - std::abs(last - std::abs(at - before));
      };
      x = gather(x, op.table(DType::int64, {before + last + 1 + padding.after[axis]}, source), axes(axis));
    }
    return x;
  });
  add<"Crop">(table, [](auto& op) {
    op.attributes.pass_over("h_w offset");  // a second input and center_crop overrule them
    auto x = op.data(4, 4);
    for (int axis = 2; axis < 4; ++axis) {
      const Index size = op.size() > 1 ? op.extent(1, axis) : op.per_axis("h_w", 2, 0)[axis - 2];
      const Index first =
          op.flag("center_crop") ? (op.extent(0, axis) - size) / 2 : op.per_axis("offset", 2, 0)[axis - 2];
      x = part_of(x, axis, first, first + size);
    }
    return x;
  });
  // Later inputs of the nearest kind are scaled to the size of the first.
  add<"UpSampling">(table, [](auto& op) {
    const Index scale = op.positive("scale");
    const auto x = op.data(4, 4);
    op.attributes.pass_over(
        "num_filter multi_input_mode");  // each is for one kind; the weight tells the first
    if (op.choice("sample_type", "nearest bilinear") == "bilinear") {
      return deconvolution(x, op[1],
                           {.kernel = Dims::filled(2, 2 * scale - scale % 2),
                            .stride = {scale, scale},
                            .pad = Dims::filled(2, scale / 2),
                            .num_group = op.extent(0, 1)});
    }
    std::vector<decltype(op[0])> parts;
    for (int input = 0; input < op.size(); ++input) {
      op.expect(op.rank(input) == 4 && op.extent(input, 2) > 0, "input ", input, " is not a batch of images");
      const Index factor = op.extent(0, 2) * scale / op.extent(input, 2);
      parts.push_back(repeated(repeated(op[input], 3, factor), 2, factor));
    }
    if (op.choice("multi_input_mode", "concat sum") == "concat") return concat(axes(1), parts);
    return sum(stack(axes(0), parts), axes(0));
  });
  add<"_contrib_BilinearResize2D">(table, [](auto& op) {
    auto x = op.data(4, 4);
    const bool aligns = op.flag("align_corners", true);
    if (resized_extent(op, 2) == op.extent(0, 2) && resized_extent(op, 3) == op.extent(0, 3)) return x;
    for (int axis = 2; axis < 4; ++axis) {
      const Index from = op.extent(0, axis);
      const Index to = resized_extent(op, axis);
      op.expect(from > 0 && to > 0, "it cannot resize an extent of ", from, " to ", to);
      const Index lost = aligns ? 1 : 0;
      const float scale = to > 1 ? static_cast<float>(from - lost) / static_cast<float>(to - lost) : 0;
      const auto point = [&](Index at) {
        const auto place = static_cast<float>(at);
        return aligns ? scale * place : (std::max)(scale * (place + 0.5F) - 0.5F, 0.0F);
      };
      const auto neighbour = [&](Index offset) {
        const auto source = [&](Index at) {
          return lesser(static_cast<Index>(point(at)) + offset, from - 1);
        };
        return gather(x, op.table(DType::int64, {to}, source), axes(axis));
      };
      const auto low = neighbour(0);
      const auto share =
          op.table(x.dtype(), {to}, [&](Index at) { return point(at) - std::floor(point(at)); });
      const auto high_share = apply_with<AlongAxis>(axes(axis), share, low);
      x = low * (1 - high_share) + neighbour(1) * high_share;
    }
    return x;
  });
  add<"_contrib_AdaptiveAvgPooling2D">(table, [](auto& op) {
    const auto x = op.data(4, 4);
    Dims size = op.dims("output_size");
    while (size.size() < 2) size.push_back(size.empty() ? 1 : size[0]);
    if (size.size() > 2 || element_count(size) < 1) op.refuse("output_size", "one or two positive numbers");
    return averaged_along(op, averaged_along(op, x, 2, size[0]), 3, size[1]);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
