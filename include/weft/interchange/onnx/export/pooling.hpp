#pragma once

#include <weft/interchange/onnx/export/convolution.hpp>

// ONNX's spelling of pooling and its gradients. Runtimes differ on `ceil_mode`, so the last window's
// *overhang* is written as more padding.
namespace weft::detail::onnx_export {

class PoolingExport {
 public:
  const PoolingAttributes options;
  const Term fine;  ///< With its channels first.

  WEFT_SHARED PoolingExport(const Writer& w, const Term& images)
      : options(w.attributes<PoolingAttributes>()), fine(channels_first(images, options.layout)) {
    const ImageAxes axes(w.node.op, fine.shape(), Layout::nchw);
    for (int axis = 0; !options.global && axis < axes.spatial_count; ++axis) {
      const Sliding window = PoolingOp::sliding(options, axes, axis, fine.shape());
      slides_.add(window, size_like(fine, window.size), options.same_padding, extent(fine, axis + 2));
      Term& after = slides_.after.back();
      overhang_.push_back(options.ceil_mode ? minimum(window.stride, window.size - after) - 1
                                            : size_like(fine, 0));
      after = after + overhang_.back();
    }
    if (options.ceil_mode && !slides_.known_margins()) w.refuse("needs the size of its images to be known");
  }

  Term maxima() const {
    return options.global ? call("GlobalMaxPool", {fine}, same_batch(fine))
                          : call("MaxPool", {fine}, same_batch(fine), window());
  }

  /// Of each maximum, among all elements.
  WEFT_SHARED Term places() const {
    Draft& draft = *fine.draft;
    if (!options.global)
      return draft.add({"MaxPool", {fine}, window(true)},
                       {{fine.dtype, same_batch(fine)}, {DType::int64, same_batch(fine)}})[1];
    const Sizes planes = sizes_of(fine, 0, 2);
    const Term area = product(draft, sizes_of(fine, 2));
    const Term within = place_of("ArgMax", reshape(fine, joined({planes, {area}})), -1, false);
    return unsqueeze(within + positions_in(draft, planes) * area, fine.rank() == 3 ? Dims{2} : Dims{2, 3});
  }

  /// Of images of the same extents.
  WEFT_SHARED Term averages(const Term& x) const {
    if (options.global) return call("GlobalAveragePool", {x}, same_batch(x));
    Attributes attributes = window();
    attributes.emplace_back("count_include_pad", options.count_include_pad);
    const Term plain = call("AveragePool", {x}, same_batch(x), attributes);
    if (!options.count_include_pad || known_integers(overhang_) == Integers(overhang_.size(), 0))
      return plain;
    // The padding counts, but not the overhang.
    Slides beyond = slides_;
    beyond.before.assign(overhang_.size(), size_like(x, 0));
    beyond.after = overhang_;
    Sizes padded = plane_sizes();
    for (std::size_t axis = 0; axis < overhang_.size(); ++axis)
      padded[axis + 2] = padded[axis + 2] + slides_.before[axis] + slides_.after[axis] - overhang_[axis];
    return plain * (cast(count_of(unit_kernel()), x.dtype) / convolve({ones(padded), unit_kernel()}, beyond));
  }

  /// Shares each window's gradient among its elements.
  WEFT_SHARED Term spread(const Term& coarse) const {
    if (options.global)
      return expand_like(coarse / cast(product(*fine.draft, sizes_of(fine, 2)), coarse.dtype), fine);
    const Term plane = ones(plane_sizes());
    const Term shares = coarse * (averages(plane) / convolve({plane, unit_kernel()}, slides_));
    const Term planes =
        reshape(shares, joined({{size_like(fine, -1), size_like(fine, 1)}, sizes_of(coarse, 2)}));
    return reshape_like(deconvolve_to(fine, planes, unit_kernel(), slides_), fine);
  }

 private:
  /// `has_places` keeps a step with two results apart from that with one.
  Attributes window(bool has_places = false) const {
    const auto margins = slides_.known_margins();
    Attributes attributes = slides_.attributes(margins.value_or(Integers{}));
    if (!margins) attributes.emplace_back("auto_pad", "SAME_UPPER");
    if (has_places) attributes.emplace_back("storage_order", 0);
    return attributes;
  }

  Term ones(const Sizes& sizes) const { return filled(number_like(fine, 1), sizes); }
  Sizes plane_sizes() const { return joined({Sizes(2, size_like(fine, 1)), sizes_of(fine, 2)}); }

  Term unit_kernel() const { return ones(joined({Sizes(2, size_like(fine, 1)), slides_.kernel})); }

  Slides slides_;
  Sizes overhang_;
};

WEFT_SHARED inline void add_pooling_exporters(Exporters& table) {
  table.add("Pooling", [](const Writer& w) {
    const PoolingExport pool(w, w.in[0]);
    return in_layout(w.node.info->id == id_of<Pooling<true>> ? pool.maxima() : pool.averages(pool.fine),
                     pool.options.layout);
  });
  table.add("MaxPoolGradient MaxPoolOutputGradient AveragePoolGradient", [](const Writer& w) {
    const PoolingExport pool(w, w.in[1]);
    const Term given = channels_first(w.in[0], pool.options.layout);
    const Term result = w.node.op == "AveragePoolGradient" ? pool.spread(given)
                        : w.node.op == "MaxPoolGradient" ? added_at(given, pool.places(), sizes_of(pool.fine))
                                                         : gather(flat(given), pool.places(), 0);
    return in_layout(result, pool.options.layout);
  });
}

}  // namespace weft::detail::onnx_export
