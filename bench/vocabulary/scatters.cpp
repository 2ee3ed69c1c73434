#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include <weft/eval.hpp>

#include "../harness.hpp"
#include "topics.hpp"

namespace bench {
namespace {

// The loops add one update after another, and so lose more digits than weft does.
constexpr double tolerance = 1e-3;

void compare_bincount(Index count, Index bins) {
  const Buffer<int> labels(count, 1, 0, static_cast<double>(bins) - 0.5);
  const Buffer<std::int64_t> counts(bins, 2);
  const Buffer sample(1, 3);
  const auto middle = bins / 2;
  compare({"scatter", "bincount " + std::to_string(count) + " into " + std::to_string(bins), {sample.span()}},
          {{"weft",
            [&] {
              weft::assign(counts.span(), weft::bincount(labels.span(), bins));
              sample.data()[0] = static_cast<Real>(counts.data()[middle]);
            }},
           {"loop", [&] {
              std::int64_t* const table = counts.data();
              std::fill_n(table, bins, 0);
              for (const int label : labels.span()) ++table[label];
              sample.data()[0] = static_cast<Real>(table[middle]);
            }}});
}

template <Index Width>
void compare_scatter_add(Index count, Index rows) {
  const Buffer<int> indices(count, 1, 0, static_cast<double>(rows) - 0.5);
  const Buffer updates(count * Width, 2), table(rows * Width, 3);
  const auto sums = weft::view(table.data(), {rows, Width});
  compare({"scatter",
           "scatter_add " + shape_name(count, Width) + " into " + std::to_string(rows),
           {table.span()},
           tolerance},
          {{"weft",
            [&] {
              weft::assign(
                  sums, weft::scatter_add(sums, indices.span(), weft::view(updates.data(), {count, Width})));
            }},
           {"loop", [&] {
              Real* __restrict const to = table.data();
              const Real* __restrict from = updates.data();
              for (const int index : indices.span()) {
                for (Index i = 0; i < Width; ++i) to[index * Width + i] += *from++;
              }
            }}});
}

}  // namespace

void compare_scatters() {
  compare_bincount(10'000, 10);
  compare_bincount(1'000'000, 10);
  compare_bincount(1'000'000, 256);
  compare_bincount(1'000'000, 100'000);
  compare_scatter_add<1>(1'000'000, 16);
  compare_scatter_add<1>(1'000'000, 10'000);
  compare_scatter_add<1>(100'000, 1'000'000);
  compare_scatter_add<3>(50'000, 16);
  compare_scatter_add<6>(50'000, 1'000);
  compare_scatter_add<32>(50'000, 16);
  compare_scatter_add<64>(4'096, 50'000);
}

}  // namespace bench
