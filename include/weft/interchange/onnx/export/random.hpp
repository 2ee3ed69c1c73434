#pragma once

#include <cstdint>
#include <numbers>

#include <weft/interchange/onnx/export/writer.hpp>

// weft's random numbers are hashes of a key and a position, which ONNX's own random ops are not. So the
// hashes of cpu/simd/random.hpp and cpu/ops/random.hpp are spelled out, and a runtime draws the same numbers.
namespace weft::detail::onnx_export {

inline Term unsigned_bits(const Term& x) { return cast(x, DType::uint64); }
inline Term high_word(const Term& bits) { return cast(unsigned_bits(bits) >> 32, DType::uint32); }
inline Term low_word(const Term& bits) { return cast(bits, DType::uint32); }

/// Threefry-2x32, with 20 rounds.
WEFT_SHARED inline Term random_bits(const Term& key, const Term& position) {
  constexpr int rotations[2][4]{{17, 29, 16, 24}, {13, 15, 26, 6}};
  const Term schedule[]{high_word(key), low_word(key),
                        high_word(key) ^ low_word(key) ^ number_like(low_word(key), 0x1BD11BDA)};
  Term high = high_word(position) + schedule[0];
  Term low = low_word(position) + schedule[1];
  for (int step = 1; step <= 5; ++step) {
    for (const int by : rotations[step % 2]) {
      high = high + low;
      low = ((low << by) | (low >> (32 - by))) ^ high;
    }
    high = high + schedule[step % 3];
    low = low + (schedule[(step + 1) % 3] + step);
  }
  return cast((unsigned_bits(high) << 32) | unsigned_bits(low), DType::int64);
}

/// The leading bits, in [0, 1): of a uint32 as a float, or of a uint64 as a double.
inline Term as_fraction(const Term& bits) {
  return bits.dtype == DType::uint32 ? cast(bits >> 9, DType::float32) * 0x1p-23
                                     : cast(bits >> 12, DType::float64) * 0x1p-52;
}

inline Term as_normal(const Term& tail, const Term& angle) {
  const Term size = sqrt(-2 * log(tail)) * cos(as_fraction(angle << 1) * (std::numbers::pi / 2));
  return negated_where(cast(angle >> (8 * size_of(angle.dtype) - 1), DType::boolean), size);
}

WEFT_SHARED inline Term split_mix(Term bits) {
  const auto word = [&](std::uint64_t value) { return bits.draft->constant(Tensor(value)); };
  bits = bits + word(0x9E3779B97F4A7C15U);
  bits = (bits ^ (bits >> 30)) * word(0xBF58476D1CE4E5B9U);
  bits = (bits ^ (bits >> 27)) * word(0x94D049BB133111EBU);
  return bits ^ (bits >> 31);
}

/// Each block of 4096 elements has a key of its own.
WEFT_SHARED inline Term write_random_uniform(const Writer& w) {
  const Term position = unsigned_bits(positions_in(w.draft, sizes_of(w.in[0])));
  const Term key = split_mix(split_mix(unsigned_bits(reshape(w.in[1], {}))) + (position >> 12));
  const auto scramble = [](const Term& bits, std::uint32_t factor) { return (bits ^ (bits >> 16)) * factor; };
  const Term counter = low_word(position & number_like(position, 4095)) + low_word(key);
  const Term bits =
      scramble(scramble(scramble(counter, 0x85EBCA6BU) + high_word(key), 0xC2B2AE35U), 0x9E3779B1U);
  return cast(bits >> 8, w.node.dtype) * 0x1p-24;
}

WEFT_SHARED inline void add_random_exporters(Exporters& table) {
  table.add("RandomUniform", write_random_uniform);
  table.add("RandomBits", [](const Writer& w) { return random_bits(w.in[0], w.in[1]); });
  table.add("BitsToFraction", [](const Writer& w) {
    return as_fraction(w.node.dtype == DType::float32 ? high_word(w.in[0]) ^ low_word(w.in[0])
                                                      : unsigned_bits(w.in[0]));
  });
  table.add("BitsToNormal", [](const Writer& w) {
    const Term bits = unsigned_bits(w.in[0]);
    if (w.node.dtype == DType::float32)
      return as_normal(cast(high_word(bits), DType::float32) * 0x1p-32 + 0x1p-33, low_word(bits));
    return as_normal(as_fraction(bits >> 24 << 24) + 0x1p-41, (bits << 40) | number_like(bits, 0x1p39));
  });
  // The upper half of the product.
  table.add("BitsBelow", [](const Writer& w) {
    const Term a = unsigned_bits(w.in[0]);
    const Term b = unsigned_bits(w.in[1]);
    const Term lower = number_like(a, 0xFFFFFFFFU);
    const Term first = (a >> 32) * (b & lower) + ((a & lower) * (b & lower) >> 32);
    const Term second = (a & lower) * (b >> 32) + (first & lower);
    return cast((a >> 32) * (b >> 32) + (first >> 32) + (second >> 32), DType::int64);
  });
}

}  // namespace weft::detail::onnx_export
