#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include <weft/core/random.hpp>
#include <weft/cpu/loops/copy.hpp>

namespace weft::detail::inline WEFT_ISA {

/// The order of one epoch's samples. It follows from the seed and the epoch alone, so a checkpoint need not
/// hold it.
WEFT_SHARED inline void order_samples(std::vector<Index>& order, bool shuffles, std::uint64_t seed,
                                      Index epoch) {
  std::iota(order.begin(), order.end(), 0);
  Random random(Random(Random(seed)() + static_cast<std::uint64_t>(epoch))());
  for (std::size_t left = order.size(); shuffles && left > 1; --left)
    std::swap(order[left - 1], order[random() % left]);
}

/// A `std::vector<bool>` packs its bits, so it cannot be viewed.
WEFT_SHARED inline Tensor unpacked(const std::vector<bool>& bits) {
  Tensor tensor(DType::boolean, {bits.size()});
  std::copy(bits.begin(), bits.end(), tensor.data<bool>());
  return tensor;
}

/// Copies some samples, along the first axis, into the arena.
WEFT_SHARED inline Strided take_samples(const Strided& all, std::span<const Index> chosen, Arena& arena) {
  Strided from = all;
  from.shape.erase(0);
  from.strides.erase(0);
  Shape shape = all.shape;
  shape[0] = std::ssize(chosen);
  const Strided batch = scratch_array(arena, all.dtype, shape);
  const Index bytes = element_count(from.shape) * all.element_size();
  const bool dense = is_row_major(from.shape, from.strides);
  for (std::byte* to = batch.data; const Index sample : chosen) {
    from.data = all.data + sample * all.strides[0] * all.element_size();
    if (dense) {
      std::copy_n(from.data, bytes, to);
    } else {
      copy_array(row_major(to, all.dtype, from.shape), from);
    }
    to += bytes;
  }
  return batch;
}

}  // namespace weft::detail::inline WEFT_ISA
