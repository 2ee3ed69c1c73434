#include <weft/ops/reduce/cumsum.hpp>

#include "cpu/cases.hpp"

using namespace cases;

TEMPLATE_TEST_CASE("cumsum along the last axis has the bits of a plain loop", "", float, double) {
  for (int seed = 0; seed < 200; ++seed) {
    Dice dice(seed);
    const Index rows = dice.between(1, 40), length = dice.between(1, 21);
    const weft::detail::Scanning scan{{1}, dice.flip(), dice.flip()};
    auto x = inexact_operand<TestType>(dice, {rows, length});
    Array<TestType> totals{x.shape};
    for (Index row = 0; row < rows; ++row) {
      TestType total = 0;
      for (Index step = 0; step < length; ++step) {
        const weft::Dims at{row, scan.reverse ? length - 1 - step : step};
        const TestType before = std::exchange(total, total + x[at]);
        totals[at] = scan.exclusive ? before : total;
      }
    }
    CAPTURE(rows, length, scan.exclusive, scan.reverse);
    CHECK((run<weft::detail::Cumsum<false>>(scan, x) == totals.storage));
  }
}
