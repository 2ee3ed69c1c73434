#pragma once

#include <weft/core/random.hpp>
#include <weft/expr/fuse.hpp>
#include <weft/ops/array_op.hpp>
#include <weft/ops/elementwise/arithmetic.hpp>
#include <weft/ops/elementwise/logic.hpp>

namespace weft {
namespace detail::inline WEFT_ISA {

/// Numbers in [0, 1), in the shape and type of the first operand. Each is a hash of its position and of the
/// second operand, a seed, so that it is the same on any processor and any number of threads.
struct RandomUniform : ArrayOp {
  static constexpr std::string_view name = "RandomUniform";
  static constexpr int arity = 2;
  static constexpr Types types = Types::floats;
  static constexpr Role role(int operand) { return operand == 0 ? Role::shape : Role::index; }
  static constexpr int shape_like = 0;

  static Shape shape(NoAttributes /*none*/, Shapes in) {
    if (!may_equal(element_count(in[1]), 1))
      fail<ShapeError>(name, ": the seed must be one integer, not of shape ", in[1]);
    return in[0];
  }

  template <class T>
  static void run(NoAttributes /*none*/, Operands in, const Strided& result) {
    constexpr Index block = 4096;
    const Index count = element_count(result.shape);
    const std::uint64_t seed = Random(*in[1].as<std::uint64_t>())();
    parallel_for(ceil_div(count, block), 8 * block, [&](Index first, Index last) {
      for (; first < last; ++first) {
        fill(result.as<T>() + first * block, lesser(block, count - first * block),
             Random(seed + static_cast<std::uint64_t>(first))());
      }
    });
  }

 private:
  template <class T>
  static void fill(T* numbers, Index count, std::uint64_t key) {
    using Words = simd::Batch<std::uint32_t>;
    static constexpr std::uint32_t lane_numbers[]{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const auto scramble = [](Words bits, std::uint32_t factor) {
      return (bits ^ simd::shift_right<16>(bits)) * Words(factor);
    };
    Words counter = Words::load_unaligned(lane_numbers) + Words(static_cast<std::uint32_t>(key));
    for (Index at = 0; at < count; at += simd::lanes, counter += Words(simd::lanes)) {
      const Words bits =
          scramble(scramble(scramble(counter, 0x85EBCA6BU) + Words(static_cast<std::uint32_t>(key >> 32)),
                            0xC2B2AE35U),
                   0x9E3779B1U);
      simd::Pack<T> values = simd::convert<T>(
          simd::Pack<std::int32_t>{{simd::reinterpret<std::int32_t>(simd::shift_right<8>(bits))}});
      for (auto& part : values.part) part = simd::mul(part, simd::Batch<T>(T(0x1p-24)));
      simd::store_first(numbers + at, values, static_cast<int>(lesser(simd::lanes, count - at)));
    }
  }
};

struct Dropout {
  constexpr auto operator()(auto x, auto rate, auto seed) const {
    return where(weft::apply<RandomUniform>(x, seed) >= rate, x * div_no_nan(1, 1 - rate), 0);
  }
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Zeroes each element with probability `rate`, and scales the rest by `1 / (1 - rate)`. `seed` is one
/// integer, which may be an input: equal seeds drop the same positions.
template <detail::ArrayOperand X, detail::Operand Rate, detail::Operand Seed>
constexpr auto dropout(X&& x, const Rate& rate, const Seed& seed) {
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

}  // namespace WEFT_ISA
}  // namespace weft
