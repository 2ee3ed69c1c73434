// A long fused function with its gradient, for compile.py to time the compiler on.

#include <iostream>
#include <vector>

#include <weft/eval.hpp>

#ifndef NODES
#define NODES 50
#endif

int main() {
  constexpr auto chain = weft::fuse([](auto x, auto w) {
    constexpr int nodes_per_turn = 5;
    auto y = x;
    for (int turn = 0; turn < NODES / nodes_per_turn; ++turn) y = tanh(y * w + x) * y - w;
    return y;
  });
  const std::vector<float> xs(100, 0.5F);
  const std::vector<float> ws(100, 0.25F);
  const auto loss = weft::sum(chain(weft::input<"x">(xs), weft::input<"w">(ws)));
  const auto [value, dx, dw] = weft::eval(weft::value_and_grad<"x", "w">(loss));
  std::cout << value() << ' ' << dx(0) << ' ' << dw(0) << '\n';
}
