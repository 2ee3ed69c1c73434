#include "../../examples/controller.hpp"
#include "support/arrays.hpp"

TEST_CASE("the example's controller allocates nothing after its first tick") {
  Controller controller;
  controller.tick({3, 2});
  const std::vector<float> plan = controller.plan;
  const std::size_t before = support::allocation_count();
  controller.tick({3, 2});
  CHECK(support::allocation_count() == before);
  CHECK(controller.plan != plan);
}
