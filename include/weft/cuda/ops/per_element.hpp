#pragma once

#include <weft/cuda/ops/shape.hpp>

// Array ops that are one line for each element of their result, so that they fuse with what follows.
namespace weft::detail::gpu {

template <class Result>
struct ArrayTasks<OneHot<Result>> {
  static void add(const OneHotOptions& options, const OpCall& call) {
    const Place& result = call.result;
    const int axis = resolve_axis(call.op.name, options.axis, result.rank());
    Nest nest(result.shape);
    nest.store(result,
               nest.line(result.dtype, "$0 == $1 ? $2 : $3",
                         {nest.load(call.in[0].with_new_axis(axis)), nest.coordinate(axis),
                          nest.load(checked_constant(call.op.name, result.dtype, options.on_value)),
                          nest.load(checked_constant(call.op.name, result.dtype, options.off_value))}));
    call.tasks.add(std::move(nest));
  }
};

template <>
struct ArrayTasks<RandomUniform> {
  /// The same bits as cpu/ops/random.hpp gives.
  static constexpr std::string_view device_code = R"cuda(
inline uint64 split_mix(uint64 state) {
  uint64 bits = state + 0x9E3779B97F4A7C15ULL;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ULL;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EBULL;
  return bits ^ bits >> 31;
}
inline uint32 scramble(uint32 bits, uint32 factor) { return (bits ^ bits >> 16) * factor; }
inline float hashed_fraction(int64 seed, int64 position) {
  const uint64 key = split_mix(split_mix(uint64(seed)) + uint64(position >> 12));
  const uint32 first = scramble(uint32(position & 4095) + uint32(key), 0x85EBCA6BU) + uint32(key >> 32);
  return float(scramble(scramble(first, 0xC2B2AE35U), 0x9E3779B1U) >> 8) * 0x1p-24f;
}
)cuda";

  static void add(NoAttributes /*none*/, const OpCall& call) {
    call.tasks.use(device_code);
    Nest nest(call.result.shape);
    nest.store(call.result,
               nest.call(call.result.dtype, "hashed_fraction",
                         {nest.load(call.in[1].seen({}, {})), nest.load(Place::positions(nest.shape))}, 30));
    call.tasks.add(std::move(nest));
  }
};

template <>
struct ArrayTasks<RoundNarrow> {
  static constexpr std::string_view device_code = R"cuda(
template <int Digits, int TopExponent> double round_narrow(double x) {
  if (!is_finite(x) || x == 0) return x;
  const int unit = maximum(::ilogb(x), 1 - TopExponent) + 1 - Digits;
  x = ::ldexp(round(::ldexp(x, -unit)), unit);
  return abs(x) >= ::ldexp(1.0, TopExponent + 1) ? copysign(double(infinity()), x) : x;
}
)cuda";

  static void add(const RoundNarrow::Attributes& to, const OpCall& call) {
    call.tasks.use(device_code);
    Nest nest(call.result.shape);
    nest.store(call.result,
               nest.call(call.result.dtype, to.is_bfloat16 ? "round_narrow<8, 127>" : "round_narrow<11, 15>",
                         {nest.load(call.in[0])}, 40));
    call.tasks.add(std::move(nest));
  }
};

}  // namespace weft::detail::gpu
