// A user's program, in two translation units that both include weft. It runs the README's first example.

#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <vector>

#include <weft/weft.hpp>

bool graph_is_exported();

int main() {
#if __has_include("readme_example.inc")  // which run.sh writes
#include "readme_example.inc"

  // From the formula in double, and its central differences.
  const bool right = xt::allclose(values,
                                  xt::xtensor<float, 2>{{0.00668679F, 0.000904959F, 0.992408F},
                                                        {0.000335349F, 2.25957e-06F, 0.999662F}},
                                  1e-4) &&
                     std::abs(loss() - 1.98424F) < 1e-5F &&
                     xt::allclose(dw, xt::xtensor<float, 1>{-0.0157626F, 0, 0.0486376F}, 1e-3);
  if (right && !std::filesystem::is_empty("y.mmd") && graph_is_exported()) return EXIT_SUCCESS;
#endif
  return EXIT_FAILURE;
}
