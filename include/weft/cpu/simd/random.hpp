#pragma once

#include <cstdint>
#include <numbers>
#include <utility>

#include <weft/cpu/simd/convert.hpp>
#include <weft/cpu/simd/log.hpp>
#include <weft/cpu/simd/sqrt.hpp>
#include <weft/cpu/simd/trigonometry.hpp>

// Random numbers from a key and a position, by Threefry-2x32 with 20 rounds (Salmon, Moraes, Dror and Shaw,
// "Parallel random numbers: as easy as 1, 2, 3", 2011).
namespace weft::detail::inline WEFT_ISA::simd {

/// A pack of 64-bit numbers, in halves. `Word` is the 32-bit unsigned integer.
template <class Word>
struct Halves {
  Batch<Word> high;
  Batch<Word> low;

  template <class T>
  WEFT_INLINE static Halves of(const Pack<T>& numbers) {
    const auto a = to_bits(numbers.part[0]), b = to_bits(numbers.part[1]);
    return {low_words<Word>(shift_right<32>(a), shift_right<32>(b)), low_words<Word>(a, b)};
  }

  template <int Part>
  WEFT_INLINE Batch<std::uint64_t> joined() const {
    return [&]<int... I>(std::integer_sequence<int, I...>) WEFT_INLINE_LAMBDA {
      return from_vector<std::uint64_t>(__builtin_shufflevector(
          as_vector<Word>(low), as_vector<Word>(high), (Part * lanes / 2 + I / 2 + I % 2 * lanes)...));
    }(std::make_integer_sequence<int, lanes>{});
  }

  template <int... Turn>
  WEFT_INLINE void mix() {
    ((high += low, low = (shift_left<Turn>(low) | shift_right<32 - Turn>(low)) ^ high), ...);
  }
};

template <class T, class Word = std::uint32_t>
WEFT_INLINE Halves<Word> threefry(const Pack<T>& key, const Pack<T>& position) {
  const auto given = Halves<Word>::of(key);
  const Batch<Word> schedule[]{given.high, given.low, given.high ^ given.low ^ Batch<Word>(0x1BD11BDAU)};
  auto state = Halves<Word>::of(position);
#pragma GCC unroll 6
  for (Word step = 0; step <= 5; ++step) {
    if (step > 0) step % 2 == 1 ? state.template mix<13, 15, 26, 6>() : state.template mix<17, 29, 16, 24>();
    state.high += schedule[step % 3];
    state.low += schedule[(step + 1) % 3] + Batch<Word>(step);
  }
  return state;
}

template <class T>
WEFT_INLINE Pack<T> random_bits(const Pack<T>& key, const Pack<T>& position) {
  const auto bits = threefry(key, position);
  return {{reinterpret<T>(bits.template joined<0>()), reinterpret<T>(bits.template joined<1>())}};
}

/// The leading bits as a fraction in [0, 1).
template <class T>
WEFT_INLINE Batch<T> as_fraction(Batch<Bits<T>> bits) {
  const Batch<T> one(T{1});
  return sub(reinterpret<T>(shift_right < sizeof(T) == 4 ? 9 : 12 > (bits) | to_bits(one)), one);
}

template <class T, class Integer>
WEFT_INLINE Pack<T> random_fraction(const Pack<Integer>& key, const Pack<Integer>& position) {
  const auto bits = threefry(key, position);
  if constexpr (sizeof(T) == 4)
    return {{as_fraction<T>(bits.high ^ bits.low)}};
  else
    return {{as_fraction<T>(bits.template joined<0>()), as_fraction<T>(bits.template joined<1>())}};
}

/// Box and Muller's method, from fractions in (0, 1] and [0, 1].
template <class T>
WEFT_INLINE Batch<T> as_normal(Batch<T> tail, Batch<T> turn) {
  const Batch<T> angle = mul(sub(turn, Batch<T>(T{0.5})), Batch<T>(std::numbers::pi_v<T>));
  return mul(sqrt(mul(log(tail), Batch<T>(T{-2}))), sin(angle));
}

/// The radius takes 32 bits for a float and 40 for a double, which reach to 6.7 and 7.5.
template <class T, class Integer>
WEFT_INLINE Pack<T> random_normal(const Pack<Integer>& key, const Pack<Integer>& position) {
  const auto bits = threefry(key, position);
  if constexpr (sizeof(T) == 4) {
    const Batch<T> tail = fma(to_floating<T>(bits.high), Batch<T>(0x1p-32F), Batch<T>(0x1p-33F));
    return {{as_normal(tail, add(as_fraction<T>(bits.low), Batch<T>(0x1p-24F)))}};
  } else {
    const auto from = [](Batch<Bits<T>> word) WEFT_INLINE_LAMBDA {
      return as_normal(add(as_fraction<T>(shift_left<24>(shift_right<24>(word))), Batch<T>(0x1p-41)),
                       add(as_fraction<T>(shift_left<40>(word)), Batch<T>(0x1p-25)));
    };
    return {{from(bits.template joined<0>()), from(bits.template joined<1>())}};
  }
}

/// The upper 64 bits of the product of 64 random bits and the bound.
template <class T>
WEFT_INLINE Pack<T> random_below(const Pack<T>& key, const Pack<T>& position, const Pack<T>& bound) {
  using Words = Batch<Bits<T>>;
  Pack<T> result = random_bits(key, position);
  for (int i = 0; i < 2; ++i) {
    const Words a = to_bits(result.part[i]), b = to_bits(bound.part[i]), lower(0xFFFFFFFFU);
    const Words a_high = shift_right<32>(a), b_high = shift_right<32>(b);
    const Words first = mul(a_high, b & lower) + shift_right<32>(mul(a & lower, b & lower));
    const Words second = mul(a & lower, b_high) + (first & lower);
    result.part[i] = reinterpret<T>(mul(a_high, b_high) + shift_right<32>(first) + shift_right<32>(second));
  }
  return result;
}

}  // namespace weft::detail::inline WEFT_ISA::simd
