// For each case, writes the value and the gradients by a and b, given the inputs in a folder.

#include <filesystem>
#include <string>

#include <weft/eval.hpp>
#include <weft/io/npy.hpp>

using weft::axis;
using weft::keepdims;
using weft::range;

int main(int /*count*/, char** arguments) {
  const std::filesystem::path folder = arguments[1];
  const auto a = weft::input<"a">(weft::read_npy(folder / "a.npy").as<double>());
  const auto b = weft::input<"b">(weft::read_npy(folder / "b.npy").as<double>());
  const auto labels = weft::input(weft::read_npy(folder / "labels.npy").as<std::int64_t>());
  const auto write = [&](const std::string& name, const auto& y) {
    weft::Tensor value;
    weft::Tensor by_a;
    weft::Tensor by_b;
    weft::assign(value, y);
    weft::assign(std::tie(by_a, by_b), weft::grad<"a", "b">(sum(sin(y)) + 0 * sum(a * b)));
    weft::write_npy(folder / (name + ".value.npy"), value);
    weft::write_npy(folder / (name + ".a.npy"), by_a);
    weft::write_npy(folder / (name + ".b.npy"), by_b);
  };
  const auto each = [](const auto&... results) { return weft::stack(axis<0>, results...); };

  write("unary",
        each(-a, abs(a), sign(a), floor(a), ceil(a), round(a), square(a), exp(a), expm1(a), sin(a), cos(a),
             tanh(a), erf(a), sigmoid(a), relu(a), softplus(a), gelu(a), identity(a), stop_gradient(a)));
  write("positive", each(sqrt(b), rsqrt(b), log(b), log1p(b)));
  write("binary", each(a + b, a - b, a * b, a / b, div_no_nan(a, b), pow(b, a), atan2(a, b), minimum(a, b),
                       maximum(a, b), clip(a, -b, b), where(a > b, a, b), bias_add(a, b),
                       weft::accumulate_n(a, b, a), binary_cross_entropy(sigmoid(a), b)));
  write("reductions",
        each(sum(a, axis<1>), mean(a, axis<1>), prod(a, axis<1>), weft::max(floor(a) * b, axis<1>),
             weft::min(a, axis<1>), variance(a, axis<1>), logsumexp(a, axis<1>)));
  write("normalised", each(softmax(a, axis<0>), log_softmax(a), layer_norm(a), cumsum(a, axis<1>)));
  write("views", reshape(transpose(slice(a, range(1), range({}, {}, 2)), {2, 0, 1}), {5, -1}));
  write("joined", weft::concat(axis<0>, weft::get<1>(weft::split<3>(a)), tile(b, {2, 4, 1})));
  write("pad", pad(a, {.before = {0, 1, 2}, .after = {1, 0, 1}, .value = 0.5}));
  write("gather", gather(a, labels, axis<2>));
  write("top_k", weft::get<0>(top_k(a, 2, axis<1>)));
  write("losses", each(softmax_cross_entropy_with_logits(a, weft::one_hot<double>(labels, {.depth = 5}) * b),
                       sparse_softmax_cross_entropy_with_logits(a, labels)));
  write("second", weft::grad<"a">(square(sparse_softmax_cross_entropy_with_logits(a * b, labels))));
}
