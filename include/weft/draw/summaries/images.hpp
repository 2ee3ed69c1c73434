#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <weft/core/tensor.hpp>
#include <weft/draw/summaries/input.hpp>
#include <weft/draw/summaries/options.hpp>
#include <weft/interchange/tensorflow/format/event_tables.hpp>
#include <weft/io/png.hpp>

// Arrays as pictures.
namespace weft::detail {

/// One image or a batch, with a byte for each element, in the order that the array had.
struct ImageBatch {
  std::size_t count = 1;
  std::size_t channels = 1;
  std::size_t height = 0;
  std::size_t width = 0;
  bool channels_last = false;
  std::string levels{};
};

/// Integers are levels already. Floats and bools go from 0 to 1, and are clipped.
WEFT_SHARED inline std::string pixel_levels(const Tensor& pixels) {
  const std::vector<double> values = finite_values(pixels, "the pixels");
  const bool are_levels = is_integer(pixels.dtype());
  if (are_levels) expect_within(values, 0, 255, "the pixels");
  std::string levels(values.size(), '\0');
  for (std::size_t i = 0; i < values.size(); ++i)
    levels[i] =
        static_cast<char>(std::lround(are_levels ? values[i] : 255 * std::clamp(values[i], 0.0, 1.0)));
  return levels;
}

/// The axes are those of the batch, if `is_batch`, and then HW, CHW or HWC.
WEFT_SHARED inline ImageBatch image_batch(const Tensor& pixels, bool is_batch, bool channels_last) {
  ImageBatch batch{.channels_last = channels_last, .levels = pixel_levels(pixels)};
  const Shape& shape = pixels.shape();
  const int image_rank = shape.size() - (is_batch ? 1 : 0);
  if (image_rank != 2 && image_rank != 3) {
    fail<ShapeError>("the pixels have shape ", shape, ", but ",
                     is_batch ? "a batch is NHW, NCHW or NHWC" : "an image is HW, CHW or HWC");
  }
  auto next = [&shape, axis = 0]() mutable { return static_cast<std::size_t>(shape[axis++]); };
  if (is_batch) batch.count = next();
  if (image_rank == 3 && !channels_last) batch.channels = next();
  batch.height = next();
  batch.width = next();
  if (image_rank == 3 && channels_last) batch.channels = next();
  if (batch.channels == 2 || batch.channels > 4) {
    fail<ShapeError>("pixels of shape ", shape, " have ", batch.channels,
                     " channels, not 1, 3 or 4, as channels_last is ", channels_last ? "true" : "false");
  }
  return batch;
}

/// Fills a grid row by row. Spare cells are black, or transparent if there is alpha.
WEFT_SHARED inline Bitmap image_grid(const ImageBatch& batch, std::size_t rows, std::size_t columns) {
  Bitmap grid{rows * batch.height, columns * batch.width, batch.channels};
  grid.pixels.resize(grid.height * grid.width * grid.channels);
  const std::size_t area = batch.height * batch.width;
  for (std::size_t image = 0; image < batch.count; ++image) {
    const char* from = &batch.levels[image * area * batch.channels];
    for (std::size_t pixel = 0; pixel < area; ++pixel) {
      const std::size_t y = image / columns * batch.height + pixel / batch.width;
      const std::size_t x = image % columns * batch.width + pixel % batch.width;
      char* to = &grid.pixels[(y * grid.width + x) * grid.channels];
      for (std::size_t c = 0; c < batch.channels; ++c)
        to[c] = from[batch.channels_last ? pixel * batch.channels + c : c * area + pixel];
    }
  }
  return grid;
}

WEFT_SHARED inline proto::SummaryValue image_summary(const Tensor& pixels, bool is_batch,
                                                     const ImageOptions& options) {
  if (options.columns < 1) fail<ValueError>("columns is ", options.columns, ", but must be at least 1");
  const ImageBatch batch = image_batch(pixels, is_batch, options.channels_last);
  const std::size_t columns = (std::min)(batch.count, static_cast<std::size_t>(options.columns));
  const Bitmap grid = image_grid(batch, (batch.count + columns - 1) / columns, columns);
  return {.image = proto::SummaryImage{.height = static_cast<std::int32_t>(grid.height),
                                       .width = static_cast<std::int32_t>(grid.width),
                                       .colorspace = static_cast<std::int32_t>(grid.channels),
                                       .encoded_image_string = encode_png(grid)}};
}

}  // namespace weft::detail
