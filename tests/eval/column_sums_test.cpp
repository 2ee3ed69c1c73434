#include "support/arrays.hpp"

// Widths on both sides of a pack and of a turn, and heights on both sides of a strip's.

using namespace support;
using weft::Index;

namespace {

template <class T>
void check_column_sums(Index rows, Index columns) {
  CAPTURE(rows, columns);
  // Small integers, so that every order of adding gives the same.
  const auto a = random_array<std::int8_t>({rows, columns}, 1, -9, 9);
  const xt::xarray<T> column = xt::cast<T>(random_array<int>({rows, 1}, 2, -9, 9));
  const xt::xarray<T> row = xt::cast<T>(random_array<int>({columns}, 3, -9, 9));
  Numbers terms;
  Numbers sums(static_cast<std::size_t>(columns));
  Numbers peaks(sums.size(), -1000);
  for (Index i = 0; i < rows; ++i) {
    for (std::size_t j = 0; j < sums.size(); ++j) {
      terms.push_back(a(i, j) * column(i, 0) + row(j));
      sums[j] += terms.back();
      peaks[j] = std::max(peaks[j], terms.back());
    }
  }
  const xt::xarray<T> wide = xt::cast<T>(a);
  const auto term = weft::input<"a">(wide) * weft::input<"column">(column) + weft::input<"row">(row);
  const auto [each, total, peak] = weft::eval(term, sum(term, weft::axis<0>), max(term, weft::axis<0>));
  CHECK(values(each) == terms);
  CHECK(values(total) == sums);
  CHECK(values(peak) == peaks);
  CHECK(values(sum(weft::cast<T>(a) * column + row, weft::axis<0>)) == sums);
}

}  // namespace

TEST_CASE("reductions across rows agree with plain loops beside broadcast operands and stored results") {
  for (const Index rows : {2, 9, 131, 300}) {
    for (const Index columns : {4, 8, 16, 20, 32, 63, 64, 65, 148, 600}) {
      check_column_sums<float>(rows, columns);
      check_column_sums<double>(rows, columns);
    }
  }
}

TEST_CASE("long rows are summed across beyond the cache too") {
  check_column_sums<float>(131, 1077);
  check_column_sums<double>(7, 20001);
}
