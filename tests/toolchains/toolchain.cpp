// Prints what the tests are really built with.

#include <cstdio>

#include <weft/core/xtensor.hpp>
#include <weft/cpu/simd/target.hpp>

#define QUOTED(name) #name
#define EXPANDED_AND_QUOTED(macro) QUOTED(macro)

int main() {
#ifdef __clang__
  std::printf("Clang %d.%d.%d", __clang_major__, __clang_minor__, __clang_patchlevel__);
#else
  std::printf("GCC %d.%d.%d", __GNUC__, __GNUC_MINOR__, __GNUC_PATCHLEVEL__);
#endif
  std::printf(", %s", EXPANDED_AND_QUOTED(WEFT_ISA));
  std::printf(", xsimd %d.%d.%d", XSIMD_VERSION_MAJOR, XSIMD_VERSION_MINOR, XSIMD_VERSION_PATCH);
  std::printf(", xtensor %d.%d.%d", XTENSOR_VERSION_MAJOR, XTENSOR_VERSION_MINOR, XTENSOR_VERSION_PATCH);
#ifdef _OPENMP
  std::puts(", OpenMP");
#else
  std::puts(", no OpenMP");
#endif
}
