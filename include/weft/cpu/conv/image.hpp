#pragma once

#include <weft/core/strided.hpp>
#include <weft/cpu/gemm/matrix.hpp>
#include <weft/ops/nn/window.hpp>

// What convolution and pooling work on: batches of images, and of filters, at any strides. A *pixel* is all
// the channels at one row and column. A *window* is the part of the input that one pixel of the result is
// made from, and a *tap* is one weight of a filter, or the place in a window that it multiplies.
namespace weft::detail::inline WEFT_ISA {

/// Steps are in elements. Data with one spatial axis has a height of 1.
template <class T>
struct Images {
  T* data;
  Index count, height, width, channels;
  Index image_step, row_step, column_step, channel_step;

  Index pixels() const { return height * width; }
  Index image_size() const { return pixels() * channels; }
  T* at(Index image, Index row, Index column) const {
    return data + image * image_step + row * row_step + column * column_step;
  }

  Images part(Index first, Index images) const {
    Images some = *this;
    some.data += first * image_step;
    some.count = images;
    return some;
  }

  bool has_channels_last() const { return channel_step == 1 || channels == 1; }
  /// Whether the pixels of an image are evenly spaced, from the end of one row to the next row too.
  bool has_even_pixels() const { return height == 1 || row_step == width * column_step; }
  /// Whether it is a matrix with a contiguous row for each pixel of each image.
  bool is_matrix() const {
    return has_channels_last() && has_even_pixels() && (count == 1 || image_step == pixels() * column_step);
  }
};

template <class T>
Images<T> images_of(const ImageAxes& axes, const Strided& array) {
  const int last = axes.first_spatial + axes.spatial_count - 1;
  const Index height = axes.spatial_count == 2 ? array.shape[axes.first_spatial] : 1;
  return {array.as<T>(),
          array.shape[0],
          height,
          array.shape[last],
          array.shape[axes.channel],
          array.strides[0],
          array.strides[axes.first_spatial],
          array.strides[last],
          array.strides[axes.channel]};
}

template <class T>
Images<T> scratch_images(const Scratch& scratch, Index count, Index height, Index width, Index channels,
                         bool channels_last = true) {
  T* data = take_elements<T>(scratch, element_count({count, height, width, channels}));
  const Index size = height * width * channels;
  if (channels_last) return {data, count, height, width, channels, size, width * channels, channels, 1};
  return {data, count, height, width, channels, size, width, 1, height * width};
}

/// Room for `count` images of the same size as those of `like`, dense and with their channels last.
template <class T>
Images<T> scratch_like(const Scratch& scratch, const Images<T>& like, Index count) {
  return scratch_images<T>(scratch, count, like.height, like.width, like.channels);
}

/// Copies as much as `from` holds.
template <class T>
void copy_images(const Images<T>& to, const Images<T>& from) {
  const bool at_once = to.width == from.width && to.has_even_pixels() && from.has_even_pixels();
  const Index rows = at_once ? 1 : from.height;
  const Index pixels = at_once ? from.pixels() : from.width;
  const auto has_dense_rows = [&](const Images<T>& images) {
    return images.channel_step == 1 && images.column_step == from.channels;
  };
  const bool dense = has_dense_rows(to) && has_dense_rows(from);
  for (Index image = 0; image < from.count; ++image) {
    if (dense) {
      copy_matrix<T>({to.at(image, 0, 0), to.row_step}, {from.at(image, 0, 0), from.row_step}, rows,
                     pixels * from.channels);
      continue;
    }
    for (Index row = 0; row < rows; ++row) {
      copy_matrix<T>({to.at(image, row, 0), to.column_step, to.channel_step},
                     {from.at(image, row, 0), from.column_step, from.channel_step}, pixels, from.channels);
    }
  }
}

/// Gives up to `most` images of a batch at a time as a matrix, a contiguous row for each pixel. Images in
/// another layout go through a copy.
template <class T>
class StagedImages {
 public:
  StagedImages(const Scratch& scratch, const Images<T>& all, Index most)
      : all_(all),
        in_place_(all.part(0, most).is_matrix()),
        copy_(scratch_like(scratch, all, in_place_ ? 0 : most)) {}

  bool in_place() const { return in_place_; }

  Images<T> read(Index first, Index count = 1) const {
    if (!in_place_) copy_images(copy_, all_.part(first, count));
    return target(first, count);
  }

  /// Where to write the images before calling `commit`.
  Images<T> target(Index first, Index count = 1) const {
    return in_place_ ? all_.part(first, count) : copy_.part(0, count);
  }

  void commit(Index first, Index count = 1) const {
    if (!in_place_) copy_images(all_.part(first, count), copy_.part(0, count));
  }

 private:
  Images<T> all_;
  bool in_place_;
  Images<T> copy_;
};

/// A convolution's weights: `groups` groups of `count` filters, each of `channels` x `height` x `width` taps.
template <class T>
struct Filters {
  T* data;
  Index groups, count, channels, height, width;
  Index group_step, filter_step, channel_step, row_step, column_step;

  Index depth() const { return channels * height * width; }
  T* at(Index channel, Index row, Index column) const {
    return data + channel * channel_step + row * row_step + column * column_step;
  }
};

/// `y` is `x` correlated with `w`. Any one of the three is computed from the other two.
template <class T>
struct Correlation {
  Images<T> y;
  Images<T> x;
  Filters<T> w;
  Window window;

  Index products() const { return y.count * y.image_size() * w.depth(); }
};

}  // namespace weft::detail::inline WEFT_ISA
