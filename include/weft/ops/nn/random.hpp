#pragma once

#include <weft/expr/fuse.hpp>
#include <weft/ops/array_op.hpp>
#include <weft/ops/elementwise/arithmetic.hpp>
#include <weft/ops/elementwise/logic.hpp>

namespace weft {
namespace detail {

/// Numbers in [0, 1), in the shape and type of the first operand. Each is a hash of its position and of the
/// second operand, a seed, so that it is the same on any processor and any number of threads.
struct RandomUniform : ArrayOp {
  static constexpr std::string_view name = "RandomUniform";
  static constexpr int arity = 2;
  static constexpr Types types = Types::floats;
  static constexpr Role role(int operand) { return operand == 0 ? Role::shape : Role::index; }
  static constexpr int shape_like = 0;

  static constexpr Shape shape(NoAttributes /*none*/, Shapes in) {
    if (!may_equal(element_count(in[1]), 1))
      fail<ShapeError>(name, ": the seed must be one integer, not of shape ", in[1]);
    return in[0];
  }
};

struct Dropout {
  constexpr auto operator()(auto x, auto rate, auto seed) const {
    return where(weft::apply<RandomUniform>(x, seed) >= rate, x * div_no_nan(1, 1 - rate), 0);
  }
};

}  // namespace detail

/// Zeroes each element with probability `rate`, and scales the rest by `1 / (1 - rate)`. `seed` is one
/// integer, which may be an input: equal seeds drop the same positions.
template <detail::ArrayOperand X, detail::Operand Rate, detail::Operand Seed>
WEFT_INLINE constexpr auto dropout(X&& x, const Rate& rate, const Seed& seed) {
  if constexpr (Element<Rate>) {
    if (!(rate >= 0 && rate <= 1)) detail::fail<ValueError>("dropout: the rate ", rate, " is not in [0, 1]");
  }
  constexpr detail::Composite<"dropout", detail::Dropout> composite;
  if constexpr (!std::is_integral_v<Seed>) {
    return composite(std::forward<X>(x), rate, seed);
  } else if constexpr (detail::Handle<X>) {
    using Builder = std::remove_reference_t<decltype(x.builder())>;
    return composite(x, rate,
                     detail::HandleOf<Builder, Index>(
                         x.builder(), x.builder().constant(DType::int64, detail::Literal::of(seed))));
  } else {
    return composite(std::forward<X>(x), rate, input(static_cast<Index>(seed)));
  }
}

}  // namespace weft
