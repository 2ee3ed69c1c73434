#include <initializer_list>

#include "topics.hpp"

int main() {
  using namespace bench::everyday;
  for (const auto topic : {points, points_without_extents, small_matrices, single_samples, session_samples,
                           filters, stencils, integrators})
    topic();
}
