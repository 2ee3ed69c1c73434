#pragma once

#include <weft/cpu/loops/staging.hpp>
#include <weft/cpu/simd/interleave.hpp>
#include <weft/plan/components/component_plan.hpp>

// Copies a run of items from one layout to another, for arrays that do not lie as a kernel wants them.
namespace weft::detail::inline WEFT_ISA {

/// Where the components of consecutive items lie. Steps and offsets are in bytes.
struct ItemLayout {
  Index item_step = 0;
  Items<Index> offsets;    // by component
  Items<int> by_position;  // the components in the order of memory, if an item has no gaps

  ItemLayout() = default;

  ItemLayout(Index step, const Shape& item, const Dims& strides, Index size, Arena& arena)
      : item_step(step), offsets(arena.reserve<Index>(component_count(item))) {
    for (const Index offset : offsets_of(item, strides)) offsets.push(offset * size);
    by_position = arena.take<int>(offsets.size());
    std::fill_n(by_position.begin(), offsets.size(), -1);
    for (int component = 0; component < offsets.size() && by_position.size() > 0; ++component) {
      const Index position = offsets[component] / size;
      const bool is_free =
          position >= 0 && position < offsets.size() && by_position[static_cast<int>(position)] < 0;
      is_free ? by_position[static_cast<int>(position)] = component : by_position.count = 0;
    }
  }

  bool operator==(const ItemLayout& other) const {
    return item_step == other.item_step && std::equal(offsets.begin(), offsets.end(), other.offsets.begin());
  }
};

/// Moves whole registers between items and a *plane* for each component. `T` stands for any type of its size.
template <class T, bool ToPlanes>
struct Transposer {
  static constexpr Index width = simd::Batch<T>::size;

  /// Returns how many items it has moved.
  static Index move(std::byte* items, const ItemLayout& packed, std::byte* planes, const ItemLayout& planar,
                    Index count) {
    const int components = packed.offsets.size();
    const Index step = packed.item_step / Index{sizeof(T)};
    const auto plane = [&](int position) {
      return reinterpret_cast<T*>(planes + planar.offsets[packed.by_position[position]]);
    };
    T* first = reinterpret_cast<T*>(items);
    count -= count % width;
    if (step == components && step == 2) return dense(first, count, plane(0), plane(1));
    if (step == components && step == 3) return dense(first, count, plane(0), plane(1), plane(2));
    if (WEFT_AVX512 && step == components && step == 4)
      return dense(first, count, plane(0), plane(1), plane(2), plane(3));
    if (components < simd::quad<T>) return 0;
    for (int done = 0; done < components; done += simd::quad<T>) {
      const int start = static_cast<int>(lesser(done, components - simd::quad<T>));
      T* columns[simd::quad<T>];
      for (int i = 0; i < simd::quad<T>; ++i) columns[i] = plane(start + i);
      in_quads(first + start, step, count, columns);
    }
    return count;
  }

 private:
  template <class... Planes>
  static Index dense(T* items, Index count, Planes... planes) {
    constexpr int components = sizeof...(Planes);
    for (Index at = 0; at < count; at += width) {
      if constexpr (ToPlanes) {
        simd::Batch<T> batches[components];
        simd::load_items<components>(batches, items + components * at);
        int next = 0;
        (batches[next++].store_unaligned(planes + at), ...);
      } else {
        const simd::Batch<T> batches[]{simd::Batch<T>::load_unaligned(planes + at)...};
        simd::store_items<components>(items + components * at, batches);
      }
    }
    return count;
  }

  WEFT_INLINE static void in_quads(T* items, Index step, Index count, T* const* planes) {
    for (Index at = 0; at < count; at += width, items += width * step) {
      simd::Batch<T> batches[simd::quad<T>];
      if constexpr (ToPlanes) simd::load_columns(batches, items, step);
#pragma GCC unroll 4
      for (int i = 0; i < simd::quad<T>; ++i)
        ToPlanes ? batches[i].store_unaligned(planes[i] + at)
                 : void(batches[i] = simd::Batch<T>::load_unaligned(planes[i] + at));
      if constexpr (!ToPlanes) simd::store_columns(items, step, batches);
    }
  }
};

/// A component whose entry in `wanted` is negative may be left out. A target that `is_buffer` has slack.
WEFT_SHARED inline void move_items(std::byte* to, const ItemLayout& target, std::byte* from,
                                   const ItemLayout& source, Index size, Index count, Items<const int> wanted,
                                   bool is_buffer) {
  const int components = wanted.size();
  if (target.by_position.size() > 0 && source.by_position.size() > 0 && components * size >= 8 &&
      std::equal(target.offsets.begin(), target.offsets.end(), source.offsets.begin())) {
    return copy_rows({to, target.item_step, size}, {from, source.item_step, size}, count, components * size);
  }
  Index done = 0;
  const auto used = std::count_if(wanted.begin(), wanted.end(), [](int line) { return line >= 0; });
  if (size >= 4 && components > 1 && 4 * used > components) {
    if (source.by_position.size() > 0 && source.item_step != 0 && target.item_step == size) {
      done = (size == 4 ? Transposer<float, true>::move : Transposer<double, true>::move)(from, source, to,
                                                                                          target, count);
    } else if (target.by_position.size() > 0 && source.item_step == size) {
      done = (size == 4 ? Transposer<float, false>::move : Transposer<double, false>::move)(to, target, from,
                                                                                            source, count);
    }
  }
  for (int component = 0; done < count && component < components; ++component) {
    if (wanted[component] < 0) continue;
    const Plane into{to + target.offsets[component] + done * target.item_step, 0, target.item_step};
    const Plane out_of{from + source.offsets[component] + done * source.item_step, 1, source.item_step};
    const bool gathers = is_buffer && target.item_step == size;
    gathers ? gather_into_buffer(into.data, out_of, 1, count - done, size)
            : copy_plane(into, out_of, 1, count - done, size);
  }
}

}  // namespace weft::detail::inline WEFT_ISA
