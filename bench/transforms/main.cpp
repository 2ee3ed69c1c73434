// Loops, vmap and Hessians, beside Eigen's forward mode and derivatives by hand.

#include "topics.hpp"

int main() {
  bench::integrators();
  bench::likelihoods();
  bench::monte_carlo();
}
