#pragma once

#include <array>
#include <string_view>

#include <weft/interchange/onnx/import/node_use.hpp>

namespace weft::detail::inline WEFT_ISA::from_onnx {

/// The windows of a convolution or a pooling op, from its attributes. The image's extents may be `dynamic`.
struct Windows {
  Shape image;
  Dims kernel;
  Dims stride;
  Dims dilation;
  Dims before;
  Dims after;
  std::string_view auto_pad;
  bool ceil_mode = false;

  Windows(const NodeUse& op, const Shape& image_extents, const Dims& kernel_extents)
      : image(image_extents),
        kernel(kernel_extents),
        stride(per_axis(op, "strides", 1)),
        dilation(per_axis(op, "dilations", 1)),
        auto_pad(op.choice("auto_pad", "NOTSET SAME_UPPER SAME_LOWER VALID")) {
    op.expect(!image.empty() && kernel.size() == size() && is_moderate(kernel, 1), "the kernel ", kernel,
              " does not suit an image of ", image);
    std::vector<Index> pads = op.long_list("pads");
    if (pads.empty() || auto_pad != "NOTSET") pads.assign(2 * static_cast<std::size_t>(size()), 0);
    op.expect(std::ssize(pads) == 2 * Index{size()}, "pads must be two numbers for each of ", size(),
              " axes");
    for (const Index width : pads) (before.size() < size() ? before : after).push_back(width);
    op.expect(is_moderate(before, 0) && is_moderate(after, 0), "pads must be neither negative nor huge");
  }

  /// The extents after the batch's and the channels'.
  static Shape spatial(const Shape& shape) { return extents_between(shape, 2, shape.size()); }

  int size() const { return image.size(); }
  bool is_same() const { return auto_pad.starts_with("SAME"); }
  bool is_dilated() const { return dilation != Dims::filled(size(), 1); }
  Sliding along(int axis) const {
    return {kernel[axis], stride[axis], dilation[axis], before[axis], after[axis]};
  }

  Dims per_axis(const NodeUse& op, const char* key, Index usual) const {
    const Dims given = op.list(key);
    op.expect(given.empty() || (given.size() == size() && is_moderate(given, usual)), key, ' ', given,
              " must be ", size(), " numbers, at least ", usual);
    return given.empty() ? Dims::filled(size(), usual) : given;
  }

  Index extent(int axis) const {
    if (image[axis] == dynamic) fail<ShapeError>("an extent is unknown");
    return image[axis];
  }

  /// Shares padding between the ends of an axis, as `auto_pad` says.
  void share_padding(int axis, Index total) {
    before[axis] = greater(auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2, 0);
    after[axis] = total - before[axis];
  }

  /// For windows that slide over the image, rather than spread it.
  Windows& with_auto_pad() {
    for (int axis = 0; is_same() && axis < size(); ++axis)
      share_padding(axis, greater(along(axis).reach(ceil_div(extent(axis), stride[axis])) - extent(axis), 0));
    return *this;
  }

  /// How many windows there are along each axis. None starts in the padding after the image.
  Shape counts() const {
    Shape counted;
    for (int axis = 0; axis < size(); ++axis) {
      const Index room =
          extent(axis) + before[axis] + after[axis] - along(axis).span() + (ceil_mode ? stride[axis] - 1 : 0);
      if (room < 0) fail<ShapeError>("the kernel ", kernel, " does not fit an image of ", image);
      const Index last = room / stride[axis];
      counted.push_back(ceil_mode && along(axis).start(last) >= extent(axis) ? last : last + 1);
    }
    return counted;
  }

  /// For each tap and then each window: its row-major position in the image, or the image's size if it is
  /// outside.
  Value places(const NodeUse& op) const {
    const Shape counted = counts();
    const Index windows = element_count(counted);
    const Dims strides = row_major_strides(image);
    const Index outside = element_count(image);
    return op.table(DType::int64, {element_count(kernel), windows}, [&](Index at) {
      Index tap = at / windows;
      Index window = at % windows;
      Index place = 0;
      for (int axis = size(); axis-- > 0; tap /= kernel[axis], window /= counted[axis]) {
        const Index coordinate =
            along(axis).start(window % counted[axis]) + tap % kernel[axis] * dilation[axis];
        if (coordinate < 0 || coordinate >= image[axis]) return outside;
        place += coordinate * strides[axis];
      }
      return place;
    });
  }

 private:
  static bool is_moderate(const Dims& numbers, Index least) {
    return std::ranges::all_of(numbers, [&](Index each) { return each >= least && each <= Index{1} << 30; });
  }
};

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
