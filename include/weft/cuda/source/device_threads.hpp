#pragma once

#include <string_view>

// Device code: how a thread moves a pack of neighbouring elements, and how a block's threads combine theirs.
namespace weft::detail::gpu {

inline constexpr std::string_view device_threads = R"cuda(
#define EACH(index, count) _Pragma("unroll") for (int index = 0; index < count; ++index)

template <class T, int Lanes>
struct alignas(sizeof(T) * Lanes < 16 ? sizeof(T) * Lanes : 16) Pack {
  T lanes[Lanes];
  T& operator[](int lane) { return lanes[lane]; }
  const T& operator[](int lane) const { return lanes[lane]; }
};

template <int Lanes, class T> __forceinline__ Pack<T, Lanes> splat(T value) {
  Pack<T, Lanes> pack;
  EACH(lane, Lanes) pack[lane] = value;
  return pack;
}

// Only the first `count` lanes are in memory.
template <int Lanes, class T> __forceinline__ Pack<T, Lanes> load_strided(const T* first, int64 stride, int count = Lanes) {
  Pack<T, Lanes> pack;
  EACH(lane, Lanes) pack[lane] = lane < count ? first[lane * stride] : T(0);
  return pack;
}
template <int Lanes, class T> __forceinline__ Pack<T, Lanes> load(const T* first, int count = Lanes) {
  return count == Lanes ? *reinterpret_cast<const Pack<T, Lanes>*>(first) : load_strided<Lanes>(first, 1, count);
}
template <int Lanes, class T> __forceinline__ void store_strided(T* first, int64 stride, const Pack<T, Lanes>& pack, int count = Lanes) {
  EACH(lane, Lanes) if (lane < count) first[lane * stride] = pack[lane];
}
template <int Lanes, class T> __forceinline__ void store(T* first, const Pack<T, Lanes>& pack, int count = Lanes) {
  if (count == Lanes) *reinterpret_cast<Pack<T, Lanes>*>(first) = pack;
  else store_strided(first, 1, pack, count);
}

template <class T, int Count> __forceinline__ T* shared_array() {
  __shared__ T items[Count];
  return items;
}

// Gives each of a team's threads the combination of all their packs, in a fixed order. The members' numbers
// lie `Step` apart. Every thread of the block must call it.
template <int Members, int Step, int Threads, class T, int Lanes, class Combine>
__forceinline__ void combine_across(Pack<T, Lanes>& pack, Combine combine) {
  constexpr int span = Members * Step;
  __syncwarp();
#pragma unroll
  for (int distance = Step; distance < span && distance < 32; distance *= 2) {
    EACH(lane, Lanes) pack[lane] = combine(pack[lane], T(__shfl_xor_sync(0xffffffffU, +pack[lane], distance)));
  }
  if constexpr (span > 32) {
    constexpr int apart = Step > 32 ? Step : 32;
    Pack<T, Lanes>* const packs = shared_array<Pack<T, Lanes>, Threads>();
    packs[threadIdx.x] = pack;
    __syncthreads();
    const int first = threadIdx.x / span * span + threadIdx.x % Step;
    pack = packs[first];
#pragma unroll
    for (int other = apart; other < span; other += apart) {
      const Pack<T, Lanes> theirs = packs[first + other];
      EACH(lane, Lanes) pack[lane] = combine(pack[lane], theirs[lane]);
    }
    __syncthreads();
  }
}
)cuda";

}  // namespace weft::detail::gpu
