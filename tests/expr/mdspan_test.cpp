#include <version>

#include "support/arrays.hpp"
#include "support/extents.hpp"

#if __has_include(<mdspan>) && defined(__cpp_lib_mdspan)
#include <mdspan>
namespace md = std;
#else
#include "support/mdspan.hpp"
namespace md = support::stand_in;
#endif

using namespace support;
using weft::dynamic;
using weft::input;

namespace {

using Rows = md::extents<int, std::dynamic_extent, 3>;
using Grid = md::extents<std::size_t, std::dynamic_extent, std::dynamic_extent>;
using Spaced = md::mdspan<float, Grid, md::layout_stride>;

struct EveryOther : md::default_accessor<float> {
  constexpr float& access(float* data, std::size_t index) const { return data[2 * index]; }
};

}  // namespace

TEST_CASE("an mdspan's type tells its extents and their order") {
  STATIC_CHECK(tells<md::mdspan<const float, Rows>, 2, dynamic, 3>);
  STATIC_CHECK(tells<md::mdspan<float, Rows, md::layout_left>, 0, dynamic, 3>);
  STATIC_CHECK(tells<md::mdspan<float, md::extents<int, 4>, md::layout_left>, 1, 4>);
  STATIC_CHECK(tells<Spaced, 2, dynamic, dynamic>);
  STATIC_CHECK(!weft::detail::Array<md::mdspan<float, Rows, md::layout_right, EveryOther>>);
}

TEST_CASE("an mdspan is a view, in any strided layout") {
  std::vector<float> flat{1, 2, 3, 4, 5, 6};
  const auto by_rows = [&] {
    const md::mdspan<const float, Rows> gone(flat.data(), Rows(2, 3));
    return -input(gone);
  }();
  check_values(by_rows, {2, 3}, {-1, -2, -3, -4, -5, -6});
  check_values(-input(md::mdspan<float, Rows, md::layout_left>(flat.data(), Rows(2, 3))), {2, 3},
               {-1, -3, -5, -2, -4, -6});
  check_values(md::mdspan<float, Rows>(nullptr, Rows(0, 3)), {0, 3}, {});
  check_values(md::mdspan<float, md::extents<int>>(&flat[4], md::extents<int>()), {}, {5});

  const Spaced corners(flat.data(), Spaced::mapping_type(Grid(2, 2), std::array<std::size_t, 2>{3, 2}));
  weft::assign(corners, -input(corners));
  CHECK(flat == std::vector<float>{-1, 2, -3, -4, 5, -6});
  CHECK_THROWS_AS(weft::assign(corners, by_rows), weft::ShapeError);
}
