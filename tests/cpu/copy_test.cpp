#include <weft/cpu/loops/copy.hpp>

#include "cpu/cases.hpp"

using namespace cases;

TEMPLATE_TEST_CASE("a copy between any layouts writes what a plain loop does, and no more", "", std::int8_t,
                   float, double) {
  for (int seed = 0; seed < 1000; ++seed) {
    Dice dice(seed);
    const Index rank = dice.between(0, 4), added_axes = dice.among({0, 0, dice.between(0, rank)});
    Shape shape, source_shape;
    for (Index axis = 0; axis < rank; ++axis) {
      shape.push_back(dice.between(0, 3) == 0 ? 1 : dice.between(2, rank <= 2 ? 48 : 9));
      if (axis >= added_axes) source_shape.push_back(dice.between(0, 4) == 0 ? 1 : shape.back());
    }
    auto source = random_operand<TestType>(dice, source_shape);
    auto target = random_operand<TestType>(dice, shape), expected = target;
    for_each_index(shape, [&](const weft::Dims& at) {
      weft::Dims from = source_shape;
      for (int axis = 0; axis < from.size(); ++axis)
        from[axis] = at[axis + static_cast<int>(added_axes)] % source_shape[axis];
      expected[at] = source[from];
    });
    weft::detail::copy_array(target.strided(), source.strided());
    CAPTURE(seed);
    CHECK((target.storage == expected.storage));
  }
}
