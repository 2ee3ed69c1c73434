// Each mistake must fail to compile, and its first error must hold the words in its comment. All its output
// must fit 30 lines. With none, this compiles.

#include <list>

#include <weft/eval.hpp>
#include <weft/graph/graph.hpp>
#if MISTAKE >= 100
#include <weft/cuda.hpp>
#endif

int main() {
  const xt::xtensor<float, 2> matrix{{1, 2}, {3, 4}};
  const std::vector<int> integers{1, 2};
  [[maybe_unused]] const auto x = weft::input<"x">(matrix);
  [[maybe_unused]] const auto n = weft::input<"n">(integers);

#if MISTAKE == 1  // weft::cast
  weft::eval(x + std::vector<double>{1, 2});
#elif MISTAKE == 2    // weft::cast
  weft::eval(n * 0.5);
#elif MISTAKE == 3    // reduce or reshape it
  xt::xtensor<float, 1> vector;
  weft::assign(vector, x * 2);
#elif MISTAKE == 4    // axis
  weft::eval(weft::sum(x, weft::axis<2>));
#elif MISTAKE == 5    // name one with weft::input
  weft::eval(weft::grad<"y">(weft::sum(x)));
#elif MISTAKE == 6    // pass the values as arguments
  weft::eval(weft::fuse([scale = matrix(0, 0)](auto a) { return a * scale; })(x));
#elif MISTAKE == 7    // use weft::where
  weft::eval(weft::fuse([](auto a) { return a > 0 ? a : -a; })(x));
#elif MISTAKE == 8    // convert with weft::cast
  xt::xtensor<double, 2> wide;
  weft::assign(wide, x * 2);
#elif MISTAKE == 9    // use weft::input
  weft::eval(weft::variable<"v">() * 2);
#elif MISTAKE == 10   // convert the array before naming it
  weft::eval(weft::grad<"n">(weft::sum(x * weft::cast<float>(n))));
#elif MISTAKE == 11   // call weft::eval
  const xt::xtensor<float, 2> doubled = x * 2;
#elif MISTAKE == 12   // call weft::eval
  if (weft::all(x > 0)) return 1;
#elif MISTAKE == 13   // write weft::axis<1>
  weft::eval(weft::softmax(x, 1));
#elif MISTAKE == 14   // use weft::maximum
  weft::eval(weft::max(x, 0.0F));
#elif MISTAKE == 15   // name the inputs
  weft::eval(weft::grad(weft::sum(x)));
#elif MISTAKE == 16   // graph.constant
  weft::Graph().variable("v") + matrix;
#elif MISTAKE == 17   // runs in a weft::Session
  weft::eval(weft::Graph().variable("v"));
#elif MISTAKE == 18   // extents that are known at compile time do not fit
  weft::eval(weft::input<"p", weft::dynamic, 2>(matrix) + std::array<float, 3>{});
#elif MISTAKE == 19   // give the count
  weft::unstack(x, weft::axis<1>);
#elif MISTAKE == 20   // the stated extents do not fit the array's type
  weft::input<"p", weft::dynamic, 3>(integers);
#elif MISTAKE == 21   // differ from those of the destination's type
  std::array<std::array<float, 3>, 2> wider;
  weft::assign(wider, weft::input<"m", 2, 2>(matrix) * 2);
#elif MISTAKE == 22   // a formula cannot be assigned to
  weft::assign(x * 2, x);
#elif MISTAKE == 23   // write weft::axis<1>
  weft::eval(weft::expand_dims(matrix, 1) * 2);
#elif MISTAKE == 24   // without std::
  weft::eval(weft::fuse([](auto a) { return std::exp(a) + 1; })(x));
#elif MISTAKE == 25   // without std::
  weft::eval(weft::fuse([](auto a) { return a * std::pow(a, 2); })(x));
#elif MISTAKE == 26   // write tensor.as<float>
  weft::eval(x + weft::Tensor(matrix));
#elif MISTAKE == 27   // copy them into a std::vector
  weft::eval(weft::grad<"l">(weft::sum(weft::input<"l">(std::list<float>{1, 2}))));
#elif MISTAKE == 28   // copy them into a std::vector
  weft::eval(weft::exp(std::vector<std::vector<float> >{}));
#elif MISTAKE == 29   // takes weft::axis
  weft::eval(weft::sum(x, 1));
#elif MISTAKE == 30   // must be integers
  weft::eval(weft::take(x, x));
#elif MISTAKE == 31   // keep the shape and use weft::where
  weft::unique(weft::Graph().variable("v"));
#elif MISTAKE == 32   // write diff<2>
  weft::eval(weft::diff(x, 2));
#elif MISTAKE == 33   // give each axis a letter
  weft::eval(weft::einsum<"...ii">(xt::xarray<float>(matrix)));
#elif MISTAKE == 34   // pass the values as
  weft::eval(weft::iterate([scale = matrix(0, 0)](auto state) { return state * scale; }, 3, x));
#elif MISTAKE == 35   // use weft::while_loop
  weft::eval(weft::iterate([](auto state) { return state * 2; }, weft::sum(n), x));
#elif MISTAKE == 36   // a state like the one that it takes
  weft::eval(weft::iterate([](auto state) { return state > 0; }, 3, x));
#elif MISTAKE == 37   // must return two things
  weft::eval(weft::scan([](auto total, auto item) { return total + item; }, 0, x));
#elif MISTAKE == 38   // positions count from 0
  weft::eval(weft::jacobian<1>([](auto a) { return a * a; })(x));
#elif MISTAKE == 39   // name one with weft::input
  weft::eval(weft::hessian<"y">(weft::sum(x)));
#elif MISTAKE == 40   // every one of the loop's parameters
  weft::eval(weft::iterate([](auto state) { return state * 2; }, 3, x, x));
#elif MISTAKE == 100  // copy the host's to the device
  weft::eval(x + weft::cuda::Array(matrix));
#elif MISTAKE == 101  // copy the host's to the device
  weft::cuda::Array<float, 2> out;
  weft::assign(out, x * 2);
#elif MISTAKE == 102  // call to_host
  float total = 0;
  weft::assign(total, weft::sum(weft::cuda::Array(matrix)));
#elif MISTAKE == 103  // runs only on the host
  weft::unique(weft::cuda::Array(matrix));
#endif
}
