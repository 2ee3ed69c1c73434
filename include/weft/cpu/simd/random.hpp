#pragma once

#include <cstdint>
#include <numbers>
#include <utility>

#include <weft/cpu/simd/convert.hpp>
#include <weft/cpu/simd/log.hpp>
#include <weft/cpu/simd/sqrt.hpp>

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
};

template <int... Turn, class Word, std::size_t N>
WEFT_INLINE void threefry_rounds(Halves<Word> (&states)[N]) {
  const auto round = [&]<int By>() WEFT_INLINE_LAMBDA {
    WEFT_FOR_EACH(i, N) {
      auto& [high, low] = states[i];
      high += low;
      low = opaque((shift_left<By>(low) | shift_right<32 - By>(low)) ^ high);
    }
  };
  (round.template operator()<Turn>(), ...);
}

/// Each round waits for the last, so several packs go through them in step.
template <std::size_t N, class T, class Word = std::uint32_t>
WEFT_INLINE void random_bits_of_each(Pack<T>* bits, const Pack<T>* keys, const Pack<T>* positions) {
  Batch<Word> schedules[N][3];
  Halves<Word> states[N];
  WEFT_FOR_EACH(i, N) {
    const auto [high, low] = Halves<Word>::of(keys[i]);
    schedules[i][0] = high;
    schedules[i][1] = low;
    schedules[i][2] = high ^ low ^ Batch<Word>(0x1BD11BDAU);
    states[i] = Halves<Word>::of(positions[i]);
  }
#pragma GCC unroll 6
  for (Word step = 0; step <= 5; ++step) {
    if (step > 0)
      step % 2 == 1 ? threefry_rounds<13, 15, 26, 6>(states) : threefry_rounds<17, 29, 16, 24>(states);
    WEFT_FOR_EACH(i, N) {
      states[i].high += schedules[i][step % 3];
      states[i].low += schedules[i][(step + 1) % 3] + Batch<Word>(step);
    }
  }
  WEFT_FOR_EACH(i, N)
  bits[i] = {
      {reinterpret<T>(states[i].template joined<0>()), reinterpret<T>(states[i].template joined<1>())}};
}

template <class T>
WEFT_INLINE Pack<T> random_bits(const Pack<T>& key, const Pack<T>& position) {
  Pack<T> bits;
  random_bits_of_each<1>(&bits, &key, &position);
  return bits;
}

/// The leading bits as a fraction in [0, 1).
template <class T>
WEFT_INLINE Batch<T> as_fraction(Batch<Bits<T>> bits) {
  const Batch<T> one(T{1});
  constexpr int spare_bits = 8 * sizeof(T) - mantissa_bits<T>;
  return sub(reinterpret<T>(shift_right<spare_bits>(bits) | to_bits(one)), one);
}

template <class T, class Integer>
WEFT_INLINE Pack<T> bits_to_fraction(const Pack<Integer>& bits) {
  if constexpr (sizeof(T) == 4) {
    const auto [high, low] = Halves<Bits<T>>::of(bits);
    return {{as_fraction<T>(high ^ low)}};
  } else {
    return {{as_fraction<T>(to_bits(bits.part[0])), as_fraction<T>(to_bits(bits.part[1]))}};
  }
}

/// Box and Muller's method: a radius from `tail`, in (0, 1], times the cosine of a random angle. The first of
/// the angle's bits is the sign, and the others give 2 r, in the first quadrant, where the cosine is 1 - 2
/// sin(r)^2.
template <class T>
WEFT_INLINE Batch<T> as_normal(Batch<T> tail, Batch<Bits<T>> angle) {
  const Batch<T> r = mul(as_fraction<T>(shift_left<1>(angle)), number<T>(std::numbers::pi / 4)),
                 z = mul(r, r);
  const Batch<T> sine = fma(mul(polynomial(z, Coefficients<T>::sin), z), r, r);
  const Batch<T> radius = sqrt(mul(log(tail), number<T>(-2)));
  return times_sign(mul(radius, fnma(sine, add(sine, sine), number<T>(1))), reinterpret<T>(angle));
}

/// The radius takes 32 bits for a float and 40 for a double, which reach to 6.7 and 7.5.
template <class T, class Integer>
WEFT_INLINE Pack<T> bits_to_normal(const Pack<Integer>& bits) {
  if constexpr (sizeof(T) == 4) {
    const auto [high, low] = Halves<Bits<T>>::of(bits);
    return {{as_normal(fma(to_floating<T>(high), number<T>(0x1p-32), number<T>(0x1p-33)), low)}};
  } else {
    const auto from = [](Batch<Bits<T>> word) WEFT_INLINE_LAMBDA {
      const Batch<Bits<T>> half_step(Bits<T>{1} << 39);  // so that the angles lie evenly about the middle
      return as_normal(add(as_fraction<T>(shift_left<24>(shift_right<24>(word))), number<T>(0x1p-41)),
                       shift_left<40>(word) | half_step);
    };
    return {{from(to_bits(bits.part[0])), from(to_bits(bits.part[1]))}};
  }
}

/// The upper half of the product of two unsigned 64-bit numbers.
template <class T>
WEFT_INLINE Pack<T> bits_below(const Pack<T>& bits, const Pack<T>& bound) {
  using Words = Batch<Bits<T>>;
  Pack<T> result = bits;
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
