#pragma once

#include <bit>

#include <weft/cpu/simd/shuffle.hpp>

// Between `Count` registers of items as they lie in memory and a register for each component, for processors
// on which any shuffle of two whole registers is one cheap instruction.
//
// An even count is halved, by parting the even elements from the odd ones. With an odd count, each lane holds
// every component once, in one register or another. So the registers are *rotated*, each lane by its own
// distance, one bit of that distance at a time. The last rotation also puts the items in order.
namespace weft::detail::inline WEFT_ISA::simd {

template <class T, int Count>
class RegisterTransposition {
  static constexpr int size = Batch<T>::size;
  using Half = RegisterTransposition<T, (Count + 1) / 2>;

 public:
  /// Component `c` goes to `components[c * Step]`.
  template <int Step = 1>
  WEFT_INLINE static void to_components(Batch<T>* components, const Batch<T>* items) {
    if constexpr (Count == 1) {
      *components = *items;
    } else if constexpr (Count % 2 == 0) {
      Batch<T> parted[2][std::size_t{Count / 2}];
      each([&]<int R>() WEFT_INLINE_LAMBDA {
        parted[R % 2][R / 2] = shuffle<Parting, R % 2>(items[R / 2 * 2], items[R / 2 * 2 + 1]);
      });
      Half::template to_components<2 * Step>(components, parted[0]);
      Half::template to_components<2 * Step>(components + Step, parted[1]);
    } else {
      Batch<T> rotated[std::size_t{Count}];
      each([&]<int R>() WEFT_INLINE_LAMBDA { rotated[first_component(R)] = items[R]; });
      rotate<farthest, -1>(rotated);
      each([&]<int C>() WEFT_INLINE_LAMBDA {
        components[C * Step] = shuffle<IntoOrder, C>(rotated[C], rotated[(C + Count - 1) % Count]);
      });
    }
  }

  template <int Step = 1>
  WEFT_INLINE static void to_items(Batch<T>* items, const Batch<T>* components) {
    if constexpr (Count == 1) {
      *items = *components;
    } else if constexpr (Count % 2 == 0) {
      Batch<T> parted[2][std::size_t{Count / 2}];
      Half::template to_items<2 * Step>(parted[0], components);
      Half::template to_items<2 * Step>(parted[1], components + Step);
      each([&]<int R>() WEFT_INLINE_LAMBDA {
        items[R] = shuffle<Joining, R % 2>(parted[0][R / 2], parted[1][R / 2]);
      });
    } else {
      Batch<T> rotated[std::size_t{Count}];
      each([&]<int C>() WEFT_INLINE_LAMBDA {
        rotated[C] = shuffle<OutOfOrder, C>(components[C * Step], components[(C + 1) % Count * Step]);
      });
      rotate<farthest, 1>(rotated);
      each([&]<int R>() WEFT_INLINE_LAMBDA { items[R] = rotated[first_component(R)]; });
    }
  }

 private:
  static constexpr int farthest = int{std::bit_floor(unsigned{(Count < size ? Count : size) - 1})};

  static constexpr int first_component(int in_register) { return in_register * size % Count; }
  static constexpr bool moves(int lane, int distance) { return (lane % Count & distance) != 0; }

  enum Pattern : std::uint8_t { Parting, Joining, Rotation, IntoOrder, OutOfOrder };

  /// A lane of the first register, or from `size` on, of the second.
  static constexpr int pick(Pattern pattern, int which, int lane) {
    if (pattern == Parting) return 2 * lane + which;
    if (pattern == Joining) return (which * size + lane) / 2 + lane % 2 * size;
    if (pattern == Rotation) return lane + (moves(lane, which) ? size : 0);
    if (pattern == IntoOrder) return pick(Rotation, 1, (lane * Count + which) % size);
    const int component = (which + (moves(lane, 1) ? 1 : 0)) % Count;
    int item = 0;
    while ((item * Count + component) % size != lane) ++item;
    return item + (moves(lane, 1) ? size : 0);
  }

  template <Pattern P, int Which>
  WEFT_INLINE static Batch<T> shuffle(Batch<T> a, Batch<T> b) {
    return [&]<int... I>(std::integer_sequence<int, I...>) WEFT_INLINE_LAMBDA {
      return from_vector<T>(__builtin_shufflevector(as_vector<T>(a), as_vector<T>(b), pick(P, Which, I)...));
    }(std::make_integer_sequence<int, size>{});
  }

  /// By each distance from `Distance` down to 2.
  template <int Distance, int Direction>
  WEFT_INLINE static void rotate(Batch<T>* registers) {
    if constexpr (Distance > 1) {
      Batch<T> before[std::size_t{Count}];
      each([&]<int R>() WEFT_INLINE_LAMBDA { before[R] = registers[R]; });
      each([&]<int R>() WEFT_INLINE_LAMBDA {
        registers[R] =
            shuffle<Rotation, Distance>(before[R], before[(R + Count + Direction * Distance) % Count]);
      });
      rotate<Distance / 2, Direction>(registers);
    }
  }

  WEFT_INLINE static void each(const auto& body) {
    [&]<int... R>(std::integer_sequence<int, R...>) WEFT_INLINE_LAMBDA {
      (body.template operator()<R>(), ...);
    }(std::make_integer_sequence<int, Count>{});
  }
};

}  // namespace weft::detail::inline WEFT_ISA::simd
