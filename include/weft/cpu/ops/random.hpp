#pragma once

#include <cstdint>

#include <weft/core/random.hpp>
#include <weft/cpu/ops/array_kernel.hpp>
#include <weft/ops/nn/random.hpp>

// Random numbers as hashes of their positions, a register at a time.
namespace weft::detail::inline WEFT_ISA {

template <>
struct ArrayKernel<RandomUniform> {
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

}  // namespace weft::detail::inline WEFT_ISA
