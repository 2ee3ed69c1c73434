#pragma once

#include <vector>

#include <weft/interchange/onnx/export/writer.hpp>

// ONNX's spelling of convolutions and their gradients. A window slides over *fine* images, and its places
// make *coarse* ones. ONNX has the channels first.
namespace weft::detail::onnx_export {

inline Term channels_first(const Term& images, Layout layout) {
  return layout == Layout::nchw ? images : move_axis(images, -1, 1);
}
inline Term in_layout(const Term& images, Layout layout) {
  return layout == Layout::nchw ? images : move_axis(images, 1, -1);
}

/// A window, by spatial axis. Its margins are constants unless they follow from open extents.
struct Slides {
  Sizes kernel{};
  Integers strides{};
  Integers dilations{};
  Sizes before{};
  Sizes after{};
  Index groups = 1;

  /// `size` is the kernel's, and `fine` the axis's.
  WEFT_SHARED void add(const Sliding& window, const Term& size, bool same_padding, const Term& fine) {
    kernel.push_back(size);
    strides.push_back(window.stride);
    dilations.push_back(window.dilation);
    const Term last_start = (fine - 1) / window.stride * window.stride;
    const Term covered = span(kernel.size() - 1);
    const Term total = window.stride == 1 ? covered - 1 : maximum(last_start + covered - fine, 0);
    before.push_back(same_padding ? total / 2 : size_like(fine, window.pad_before));
    after.push_back(same_padding ? total - total / 2 : size_like(fine, window.pad_after));
  }

  Term span(std::size_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }

  std::optional<Integers> known_margins() const { return known_integers(joined({before, after})); }

  /// Without the values that ONNX assumes anyway.
  WEFT_SHARED Attributes attributes(const Integers& margins) const {
    Attributes all;
    const auto add = [&](const char* name, const Integers& values, Index usual) {
      if (values != Integers(values.size(), usual)) all.emplace_back(name, values);
    };
    add("kernel_shape", known_integers(kernel).value_or(Integers{}), dynamic);
    add("strides", strides, 1);
    add("dilations", dilations, 1);
    add("pads", margins, 0);
    if (groups != 1) all.emplace_back("group", groups);
    return all;
  }
};

/// The shape of a result that has the batch of `images`.
inline Shape same_batch(const Term& images) {
  Shape shape = Shape::filled(images.rank(), dynamic);
  shape[0] = images.shape()[0];
  return shape;
}

inline Term pad_images(const Term& images, const Sizes& before, const Sizes& after, double value = 0) {
  const Sizes none(2, size_like(images, 0));
  return pad(images, joined({none, before}), joined({none, after}), value);
}

/// The operands are images, weight and any bias.
WEFT_SHARED inline Term convolve(Terms operands, const Slides& slides) {
  const auto margins = slides.known_margins();
  if (!margins) operands[0] = pad_images(operands[0], slides.before, slides.after);
  return call("Conv", operands, same_batch(operands[0]), slides.attributes(margins.value_or(Integers{})));
}

/// The transpose. Here a negative margin after an axis adds zeros.
WEFT_SHARED inline Term deconvolve(const Terms& operands, const Slides& slides) {
  const Shape shape = same_batch(operands[0]);
  Integers margins = slides.known_margins().value_or(Integers{});
  Integers longer;
  bool fits = !margins.empty();
  for (std::size_t axis = 0; fits && axis < slides.after.size(); ++axis) {
    Index& after = margins[slides.after.size() + axis];
    after += longer.emplace_back(greater(-after, 0));
    fits = longer.back() < slides.strides[axis];  // as ONNX Runtime demands
  }
  if (fits) {
    Attributes attributes = slides.attributes(margins);
    if (longer != Integers(longer.size(), 0)) attributes.emplace_back("output_padding", longer);
    return call("ConvTranspose", operands, shape, std::move(attributes));
  }
  Sizes before, after;
  for (const Term& margin : slides.before) before.push_back(-margin);
  for (const Term& margin : slides.after) after.push_back(-margin);
  const Term fine = pad_images(
      call("ConvTranspose", {operands[0], operands[1]}, shape, slides.attributes({})), before, after);
  return operands.size() > 2 ? fine + laid_along(operands[2], 1, fine.rank()) : fine;
}

/// The transpose, to the sizes of `fine`.
WEFT_SHARED inline Term deconvolve_to(const Term& fine, const Term& coarse, const Term& weight,
                                      Slides slides) {
  for (std::size_t at = 0; at < slides.after.size(); ++at) {
    const auto axis = static_cast<Index>(at) + 2;
    const Term reach = (extent(coarse, axis) - 1) * slides.strides[at] + slides.span(at);
    slides.after[at] = reach - slides.before[at] - extent(fine, axis);
  }
  return deconvolve({coarse, weight}, slides);
}

/// Without what lies beyond the spatial sizes of `like`.
inline Term cropped_like(Term images, const Term& like) {
  for (int axis = 2; axis < images.rank(); ++axis) images = cut(images, axis, 0, extent(like, axis));
  return images;
}

/// A node's options, and its operands with their channels first.
struct ConvolutionExport {
  const Writer& w;
  ConvolutionOptions options = w.attributes<ConvolutionOptions>();

  Term operand(std::size_t input) const { return channels_first(w.in[input], options.layout); }

  /// Only the extents of an operand, which may be one that is never computed.
  Term outline(std::size_t input) const {
    Sizes sizes = sizes_of(w.in[input]);
    if (options.layout == Layout::nhwc) std::rotate(sizes.begin() + 1, sizes.end() - 1, sizes.end());
    return filled(number_like(w.in[input], 0), sizes);
  }

  Terms forward_operands() const {
    Terms operands{operand(0), operand(1)};
    if (w.in.size() > 2 && !w.node.op.ends_with("Gradient")) operands.push_back(w.in[2]);
    return operands;
  }

  WEFT_SHARED Slides slides(const Term& weight, const Sizes& fine) const {
    const ImageAxes axes(w.node.op, weight.shape(), Layout::nchw, 3);
    Slides all{.groups = options.num_group};
    for (int axis = 0; axis < axes.spatial_count; ++axis) {
      const Sliding window = ConvolvingOp::sliding(options, axes, axis, weight.shape(), dynamic);
      all.add(window, extent(weight, axis + 2), options.same_padding, fine.begin()[axis]);
    }
    return all;
  }
};

WEFT_SHARED inline Term write_convolution(const Writer& w) {
  const ConvolutionExport node{w};
  const Terms operands = node.forward_operands();
  const Term coarse = convolve(operands, node.slides(operands[1], sizes_of(node.outline(0), 2)));
  return in_layout(node.options.adj.empty() ? coarse : cropped_like(coarse, node.outline(2)),
                   node.options.layout);
}

WEFT_SHARED inline Term write_deconvolution(const Writer& w) {
  const ConvolutionExport node{w};
  const Terms operands = node.forward_operands();
  Slides slides = node.slides(operands[1], sizes_of(operands[0], 2));
  for (std::size_t axis = 0; axis < slides.after.size(); ++axis) {
    if (!node.options.adj.empty()) slides.after[axis] = slides.after[axis] - node.options.adj.begin()[axis];
    if (!node.options.same_padding) continue;
    const Term excess = slides.span(axis) - slides.strides[axis];
    slides.before[axis] = maximum(excess, 0) / 2;
    slides.after[axis] = excess - slides.before[axis];
  }
  return in_layout(deconvolve(operands, slides), node.options.layout);
}

/// A convolution too: the batch is its channels, the coarse gradient its kernel, and strides and dilations
/// change places.
WEFT_SHARED inline Term write_weight_gradient(const Writer& w) {
  const ConvolutionExport node{w};
  const Term weight = node.outline(2);
  const Term fine = node.operand(1);
  const Sizes image = sizes_of(node.outline(1), 2);
  Slides slides = node.slides(weight, image);
  std::swap(slides.strides, slides.dilations);
  slides.kernel.clear();
  const Term batch = extent(w.in[1], 0);
  const Term channels = extent(weight, 1);
  Term regrouped = move_axis(fine, 0, 1);
  if (slides.groups > 1) {
    const Term parted =
        reshape(regrouped, joined({{size_like(fine, slides.groups), channels, batch}, image}));
    regrouped = reshape(move_axis(parted, 0, 1), joined({{channels, batch * slides.groups}, image}));
  }
  const Term sums = convolve({regrouped, move_axis(node.operand(0), 0, 1)}, slides);
  return in_layout(move_axis(cropped_like(sums, weight), 0, 1), node.options.layout);
}

WEFT_SHARED inline void add_convolution_exporters(Exporters& table) {
  table.add("Convolution ConvolutionOutputGradient", write_convolution);
  table.add("convolution_3d", write_convolution,
            [](const GraphBuilder& graph, int node, const List<int>& /*readers*/) {
              return std::ranges::all_of(graph.operands(node),
                                         [&](int each) { return graph.dtype(each) == graph.dtype(node); });
            });
  table.add("Deconvolution", write_deconvolution);
  table.add("ConvolutionWeightGradient", write_weight_gradient);
  table.add("ConvolutionDataGradient", [](const Writer& w) {
    const ConvolutionExport node{w};
    const Term fine = node.outline(2);
    const Term weight = node.operand(0);
    return in_layout(deconvolve_to(fine, node.operand(1), weight, node.slides(weight, sizes_of(fine, 2))),
                     node.options.layout);
  });
}

}  // namespace weft::detail::onnx_export
