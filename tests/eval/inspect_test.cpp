#include <sstream>

#include "support/arrays.hpp"

using namespace support;

TEST_CASE("an expression's shape is found with nothing computed") {
  const xt::xtensor<float, 2> matrix{{1, 2, 3}, {4, 5, 6}};
  // Computing this would throw.
  const auto picked = weft::gather(matrix, std::vector<int>{9, 9, 9, 9});
  CHECK(weft::shape(picked) == weft::Shape{4, 3});
  CHECK(weft::shape(weft::concat(weft::axis<1>, std::vector{picked, picked})) == weft::Shape{4, 6});
  CHECK(weft::shape(matrix) == weft::Shape{2, 3});
  CHECK(weft::shape(weft::Tensor(matrix)) == weft::Shape{2, 3});
  CHECK_THROWS_WITH(weft::shape(picked + matrix), ContainsSubstring("(4, 3) and (2, 3)"));
  CHECK(weft::broadcast_shapes({{2, 1}, {3}, {}}) == weft::Shape{2, 3});
}

TEST_CASE("results, expressions and tensors print") {
  const auto printed = [](const auto& value) { return (std::ostringstream() << value).str(); };
  const std::vector<std::uint8_t> bytes{1, 2};
  const auto x = weft::input(bytes);
  CHECK(printed(weft::eval(x * 2)) == "{2, 4}");
  CHECK(printed(x * 2) == "{2, 4}");
  CHECK(printed(top_k(x, 1)) == "{2}\n{1}");
  CHECK(printed(weft::Tensor(bytes)) == "{1, 2}");
  CHECK(printed(weft::Tensor(std::vector{0.5F})) == "{ 0.5}");
  CHECK(printed(weft::Tensor()) == "undefined");
}
