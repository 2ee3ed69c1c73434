#include <catch2/catch_template_test_macros.hpp>
#include <catch2/catch_test_macros.hpp>

#include "cpu/simd/measure.hpp"

TEMPLATE_TEST_CASE("elementary functions are within 4 ULP under -ffast-math", "", float, double) {
  for (const auto& function : measure::functions<TestType>()) {
    const auto worst = measure::worst_error(function, measure::arguments(function, 8'000));
    CAPTURE(function.name, worst.x, worst.y);
    CHECK(worst.ulps <= 4);
  }
}
