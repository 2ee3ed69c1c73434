#include "topics.hpp"

int main() {
  bench::compare_scatters();
  bench::compare_sorts();
  bench::compare_random_arrays();
}
