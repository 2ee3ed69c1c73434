#include "support/arrays.hpp"

using namespace support;
using weft::axis;
using weft::input;
using weft::keepdims;
using weft::range;

namespace {

const auto xs = random_array({2, 3, 4}, 1, 0.5, 2);
const auto x = input<"x">(xs);
const auto labels = input(xt::xtensor<int, 2>{{0, 3, 1}, {2, 2, 0}});

}  // namespace

// Squaring makes the first gradient depend on x, so that the second goes through the rule's own ops.
#define TWICE(formula)                                    \
  SECTION(#formula) {                                     \
    const auto y = square(formula);                       \
    CHECK(weft::check_gradient<"x">(y));                  \
    CHECK(weft::check_gradient<"x">(weft::grad<"x">(y))); \
  }
#define ONCE(formula) \
  SECTION(#formula) { CHECK(weft::check_gradient<"x">(formula)); }

TEST_CASE("gradients of reductions"){
    TWICE(sum(x, axis<0, 2>) * mean(x)) ONCE(mean(x, weft::axes(1), keepdims) * weft::min(x, axis<0>))
        ONCE(prod(x, axis<-1>) + variance(x, axis<2>) + logsumexp(x, axis<2>))
            ONCE(softmax(x, axis<1>) + log_softmax(x) + layer_norm(x))}

TEST_CASE("gradients of ops that move elements"){
    TWICE(reshape(transpose(slice(x, range(), range({}, {}, -2)), {1, 2, 0}),
                  {4, -1})) TWICE(weft::concat(axis<1>, x, weft::get<1>(weft::split(x, {1, 2}, axis<1>))))
        TWICE(cumsum(pad(tile(x, {2, 1, 1, 2}), {.before = {0, 1, 0, 2}}), axis<2>, {.exclusive = true}))
            TWICE(weft::get<0>(top_k(gather(x, labels, axis<2>) * slice(x, 0, 0, range(1)), 2, axis<1>)))
                ONCE(squeeze(weft::stack(axis<0>, bias_add(x, slice(x, 0, range(), 0), axis<1>)), axis<0>))
                    ONCE(placeholder_with_default(x, {weft::dynamic, 3, 4}))}

TEST_CASE("gradients of losses") {
  TWICE(sparse_softmax_cross_entropy_with_logits(x, labels))
  ONCE(softmax_cross_entropy_with_logits(x, x / 4))
}
