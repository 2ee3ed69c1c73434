#pragma once

#include <cstdint>
#include <limits>
#include <tuple>

#include <weft/expr/fuse.hpp>
#include <weft/ops/elementwise/identity.hpp>
#include <weft/ops/elementwise/piecewise.hpp>

namespace weft {

struct FakeQuantizeOptions {
  int num_bits = 8;  ///< From 1 to 63.
  bool signed_input = true;
  bool narrow_range{};  ///< Leaves out the lowest signed level, so that the levels are symmetric.
};

namespace detail {

/// The second operand, with the gradient of the first.
struct StraightThrough : CheapOp {
  static constexpr std::string_view name = "StraightThrough";
  static constexpr int arity = 2;
  WEFT_INLINE static auto compute(auto /*x*/, auto changed) { return changed; }
  static constexpr auto gradient(auto g, auto /*y*/, auto /*x*/, auto /*changed*/) {
    return std::tuple(g, no_gradient);
  }
};

/// The least and the greatest integer that the bits can hold.
struct IntegerRange {
  double lowest;
  double highest;

  constexpr explicit IntegerRange(const FakeQuantizeOptions& options) {
    if (options.num_bits < 1 || options.num_bits > 63)
      fail<ValueError>("fake_quantize: num_bits must be from 1 to 63, not ", options.num_bits);
    const std::uint64_t count = std::uint64_t{1} << (options.num_bits - (options.signed_input ? 1 : 0));
    lowest = options.signed_input ? -static_cast<double>(count - (options.narrow_range ? 1 : 0)) : 0;
    highest = static_cast<double>(count - 1);
  }
};

template <bool Clamps, bool HalvesUp>
struct FakeQuantize {
  constexpr auto operator()(auto x, auto low, auto high, auto lowest, auto highest) const {
    constexpr float unbounded = (std::numeric_limits<float>::max)();
    const auto low_scale = where(lowest * low > 0, lowest / low, unbounded);
    const auto high_scale = where(highest * high > 0, highest / high, unbounded);
    const auto low_binds = low_scale < high_scale;
    const auto step = where(low_binds, low / lowest, high / highest);
    auto bounded = x;
    if constexpr (Clamps)
      bounded = clip(x, where(low_binds, low, lowest * step), where(low_binds, highest * step, high));
    const auto scaled = bounded * where(low_binds, low_scale, high_scale);
    if constexpr (HalvesUp) {
      return weft::apply<StraightThrough>(x, floor(scaled + 0.5) * step);
    } else {
      return weft::apply<StraightThrough>(x, round(scaled) * step);
    }
  }
};

}  // namespace detail

/// TensorFlow's QuantizeAndDequantizeV2: scales by the largest factor that keeps `low` and `high` within the
/// integers of `num_bits`, clamps, rounds half to even and scales back. The gradient passes straight to `x`.
template <detail::ArrayOperand X, detail::Operand Low, detail::Operand High>
constexpr auto fake_quantize(X&& x, Low&& low, High&& high, const FakeQuantizeOptions& options = {}) {
  const detail::IntegerRange levels(options);
  return detail::Composite<"fake_quantize", detail::FakeQuantize<true, false>>{}(
      std::forward<X>(x), std::forward<Low>(low), std::forward<High>(high), levels.lowest, levels.highest);
}

}  // namespace weft
