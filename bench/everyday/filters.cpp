// FIR filters and blurs: convolutions of one or a few channels, against Eigen in register blocks. The peer
// knows each filter's size at compile time.

#include <string>

#include <Eigen/Core>

#include <weft/eval.hpp>

#include "../harness.hpp"
#include "topics.hpp"

namespace bench::everyday {
namespace {

// Eigen's packets, since Clang does not fuse the products and sums of its arrays.
namespace packets = Eigen::internal;
using Register = packets::packet_traits<Real>::type;
constexpr Index lanes = packets::packet_traits<Real>::size;

/// One row of results, at least a block long, from `rows` rows of `Columns` taps that lie `Step` apart. Eight
/// sums hide the latency of a fused multiply-add.
template <Index Columns, Index Step = 1>
EIGEN_ALWAYS_INLINE void filter_row(Real* y, Index width, const Real* x, Index row_step, const Real* taps,
                                    Index rows) {
  constexpr Index registers = 8, block = registers * lanes;
  for (Index next = 0; next < width; next += block) {
    const Index at = std::min(next, width - block);
    Register sums[registers];
#pragma GCC unroll 8
    for (Index r = 0; r < registers; ++r) sums[r] = packets::pset1<Register>(0);
    for (Index i = 0; i < rows; ++i) {
      for (Index j = 0; j < Columns; ++j) {
        const Real* from = x + i * row_step + j * Step + at;
        asm("" : "+r"(from));  // or GCC keeps loads for later taps, and spills them
        const Register tap = packets::pset1<Register>(taps[i * Columns + j]);
#pragma GCC unroll 8
        for (Index r = 0; r < registers; ++r)
          sums[r] = packets::pmadd(tap, packets::ploadu<Register>(from + r * lanes), sums[r]);
      }
    }
#pragma GCC unroll 8
    for (Index r = 0; r < registers; ++r) packets::pstoreu(y + at + r * lanes, sums[r]);
  }
}

template <Index Taps>
void fir(Index samples) {
  const Index length = samples + Taps - 1;
  const Buffer<> x(length, 1), taps(Taps, 2), y(samples, 3);
  const auto signal = weft::view(x.data(), {1, 1, length}), filter = weft::view(taps.data(), {1, 1, Taps});
  auto result = weft::view(y.data(), {1, 1, samples});
  compare({"filters",
           "FIR " + std::to_string(Taps) + " taps, " + std::to_string(samples) + " samples",
           {y.span()}},
          {{"weft", [&] { weft::assign(result, weft::convolution(signal, filter)); }},
           {"Eigen", [&] { filter_row<Taps>(y.data(), samples, x.data(), 0, taps.data(), 1); }}});
}

/// A batch of planes, without padding.
template <Index Rows, Index Columns>
void blur(Index planes, Index side) {
  const Index height = side - Rows + 1, width = side - Columns + 1;
  const Buffer<> x(planes * side * side, 1), taps(Rows * Columns, 2), y(planes * height * width, 3);
  const auto images = weft::view(x.data(), {planes, 1, side, side});
  const auto filter = weft::view(taps.data(), {1, 1, Rows, Columns});
  auto result = weft::view(y.data(), {planes, 1, height, width});
  const auto peer = [&] {
    for (Index plane = 0; plane < planes; ++plane) {
      for (Index row = 0; row < height; ++row) {
        filter_row<Columns>(y.data() + (plane * height + row) * width, width,
                            x.data() + (plane * side + row) * side, side, taps.data(), Rows);
      }
    }
  };
  compare(
      {"filters",
       "blur " + shape_name(Rows, Columns) + " of " + std::to_string(planes) + 'x' + shape_name(side, side),
       {y.span()}},
      {{"weft", [&] { weft::assign(result, weft::convolution(images, filter)); }}, {"Eigen", peer}});
}

/// One image of interleaved channels, padded to keep its size. The peer takes the borders apart.
template <Index Size, Index Channels>
void padded_blur(Index side) {
  constexpr Index pad = Size / 2, edge = pad * Channels, area = Size * Size;
  const Index width = side * Channels;
  const Buffer<> x(side * width, 1), taps(Channels * area, 2), y(side * width, 3);
  for (Index i = area; i < Channels * area; ++i) taps.data()[i] = taps.data()[i - area];
  const auto image = weft::view(x.data(), {1, side, side, Channels});
  const auto filters = weft::view(taps.data(), {Channels, Size, Size, 1});
  auto result = weft::view(y.data(), {1, side, side, Channels});
  const weft::ConvolutionOptions options{
      .pad = {pad, pad}, .num_group = Channels, .layout = weft::Layout::nhwc};
  const auto peer = [&] {
    for (Index row = 0; row < side; ++row) {
      const Index first = std::max<Index>(pad - row, 0), rows = std::min(Size, side + pad - row) - first;
      const Real *from = x.data() + (row - pad + first) * width, *weights = taps.data() + first * Size;
      Real* to = y.data() + row * width;
      filter_row<Size, Channels>(to + edge, width - 2 * edge, from, width, weights, rows);
      for (Index at = 0; at < edge; ++at) {
        Real left = 0, right = 0;
        for (Index i = 0; i < rows; ++i) {
          for (Index j = pad - at / Channels; j < Size; ++j) {
            const Index column = at + (j - pad) * Channels;
            left += weights[i * Size + j] * from[i * width + column];
            right += weights[i * Size + Size - 1 - j] * from[i * width + width - 1 - column];
          }
        }
        to[at] = left;
        to[width - 1 - at] = right;
      }
    }
  };
  compare(
      {"filters",
       "padded blur " + shape_name(Size, Size) + " of " + shape_name(side, side) + 'x' +
           std::to_string(Channels),
       {y.span()}},
      {{"weft", [&] { weft::assign(result, weft::convolution(image, filters, options)); }}, {"Eigen", peer}});
}

}  // namespace

void filters() {
  fir<64>(48000);
  fir<8>(48000);
  fir<128>(256);
  blur<5, 5>(3, 256);
  blur<7, 1>(1, 512);
  padded_blur<3, 1>(512);
  padded_blur<5, 3>(256);
}

}  // namespace bench::everyday
