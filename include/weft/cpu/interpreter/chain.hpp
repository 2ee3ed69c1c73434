#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>
#include <vector>

#include <weft/cpu/interpreter/running_block.hpp>

// Threaded code for consecutive ops on one floating type. Each link works on a running block of registers,
// which it gets as arguments and hands to the next link in a tail call. Without tail calls, links nest.
namespace weft::detail::inline WEFT_ISA {

struct ChainLink {
  using Part = RunningBlock::Part;
  /// The block's groups start at elements `first` and `second`. A last group with no partner is taken twice.
  using Function = void (*)(const ChainLink* link, const TileOperand* values, Index first, Index second, Part,
                            Part, Part, Part, Part, Part, Part, Part);

  Function function = nullptr;
  int operands[4]{};                     // positions among `values`
  TileFunction tile_function = nullptr;  // for `call_tile_function`

  WEFT_INLINE void run(const TileOperand* values, Index first, Index second,
                       const RunningBlock& block) const {
    const Part* part = block.part;
    function(this, values, first, second, part[0], part[1], part[2], part[3], part[4], part[5], part[6],
             part[7]);
  }
};

/// What a link works on, beside the block.
struct LinkPlace {
  const ChainLink& link;
  const TileOperand* values;
  Index first;
  Index second;

  WEFT_INLINE const TileOperand& operand(int i) const { return values[link.operands[i]]; }

  template <class T>
  WEFT_INLINE BlockAddress<T> address(int i) const {
    return BlockAddress<T>::in(operand(i), first, second);
  }
};

template <void (*Work)(RunningBlock&, LinkPlace), bool IsLast = false>
void run_link(const ChainLink* link, const TileOperand* values, Index first, Index second, ChainLink::Part a,
              ChainLink::Part b, ChainLink::Part c, ChainLink::Part d, ChainLink::Part e, ChainLink::Part f,
              ChainLink::Part g, ChainLink::Part h) {
  RunningBlock block{{a, b, c, d, e, f, g, h}};
  Work(block, LinkPlace{*link, values, first, second});
  if constexpr (!IsLast) link[1].run(values, first, second, block);
}

template <class T>
WEFT_INLINE void load_operand(RunningBlock& block, LinkPlace place) {
  load_block(block, place.address<T>(0), RunningBlock::Packs<T>{});
}

template <class T, class Held>
WEFT_INLINE void store_operand(RunningBlock& block, LinkPlace place) {
  if (std::is_same_v<T, Held> && place.operand(0).streams) [[unlikely]]
    return stream_block(block, place.address<T>(0), RunningBlock::Packs<T>{});
  store_block<T>(block, place.address<Held>(0), RunningBlock::Packs<T>{});
}

/// The position among `values` of a block of memory that any link may use.
inline constexpr int spare_block = -1;

/// For an op of several operands that is too long to unroll over a block. Its running operand is
/// `spare_block`.
template <class T>
WEFT_INLINE void call_tile_function(RunningBlock& block, LinkPlace place) {
  const TileOperand spare{place.values[spare_block].data, -1};
  const Index apart = place.second - place.first;
  store_block<T>(block, BlockAddress<T>::in(spare, 0, tile_group), RunningBlock::Packs<T>{});
  place.link.tile_function(spare.data, place.values, place.link.operands, place.first, apart + tile_group);
  load_block(block, BlockAddress<T>::in(spare, 0, apart), RunningBlock::Packs<T>{});
}

/// How a link reads an operand.
enum class Reading : std::uint8_t {
  running,
  memory,
  uniform,  ///< One pack serves the whole block.
  lanes,    ///< Bools that were stored as a block holds them.
};

template <class T, class Held, Reading How>
WEFT_INLINE auto operand_reader(const RunningBlock& block, LinkPlace place, int i) {
  if constexpr (How == Reading::running) {
    return [&block](int pack) WEFT_INLINE_LAMBDA { return held_in<Held>(block.get<T>(pack)); };
  } else if constexpr (How == Reading::uniform) {
    return [batch = load_pack<T>(place.operand(i).data, Full{}).part[0].data](int /*pack*/)
               WEFT_INLINE_LAMBDA {
                 if constexpr (sizeof(T) == 4) {
                   return simd::Pack<T>{{batch}};
                 } else {
                   return simd::Pack<T>{{batch, batch}};
                 }
               };
  } else {
    using Stored = std::conditional_t<How == Reading::lanes, T, Held>;
    return [from = place.address<Stored>(i)](int pack)
               WEFT_INLINE_LAMBDA { return held_in<Held>(load_pack<Stored>(from[pack], Full{})); };
  }
}

/// Operand `Running` is the block. Those in the bit set `Special` are uniform, or lanes if they are bools.
template <class T, PackFunction Function, int Running, unsigned Special, class Result, class... Operand>
struct BlockOp {
  WEFT_INLINE static void work(RunningBlock& block, LinkPlace place) {
    [&]<int... I>(std::integer_sequence<int, I...>) WEFT_INLINE_LAMBDA {
      on_packs(block, RunningBlock::Packs<T>{},
               operand_reader<T, Operand, reading<I, Operand>>(block, place, I)...);
    }(std::make_integer_sequence<int, sizeof...(Operand)>{});
  }

 private:
  template <int I, class Held>
  static constexpr Reading reading = I == Running                 ? Reading::running
                                     : (Special >> I & 1U) == 0   ? Reading::memory
                                     : std::is_same_v<Held, bool> ? Reading::lanes
                                                                  : Reading::uniform;

  template <int... Pack>
  WEFT_INLINE static void on_packs(RunningBlock& block, std::integer_sequence<int, Pack...> /*packs*/,
                                   const auto&... read) {
    const auto on_pack = [&](int pack) WEFT_INLINE_LAMBDA {
      block.set<T>(pack, apply_to_packs<Function, Result>(read(pack)...));
      keep_order();
    };
    (on_pack(Pack), ...);
  }
};

/// A long op of one operand, in a loop that rotates the block through the op `Unroll` packs at a time.
template <class T, PackFunction Function, int Unroll>
WEFT_INLINE void rotate_through(RunningBlock& block, LinkPlace /*place*/) {
  constexpr int packs = RunningBlock::packs<T>;
  const auto turn = [&]<int... Pack>(std::integer_sequence<int, Pack...>) WEFT_INLINE_LAMBDA {
    const auto next = [&]<int From>(std::integral_constant<int, From>) WEFT_INLINE_LAMBDA {
      if constexpr (From < packs) {
        return block.get<T>(From);
      } else {
        return apply_to_packs<Function, T>(block.get<T>(From - packs));
      }
    };
    [&](const auto&... value) WEFT_INLINE_LAMBDA {
      (block.set<T>(Pack, value), ...);
    }(next(std::integral_constant<int, Pack + Unroll>{})...);
  };
#pragma GCC unroll 1
  for (int done = 0; done < packs; done += Unroll) turn(RunningBlock::Packs<T>{});
}

/// An op's links, by which operand is running and by the bit set of special ones.
struct OpLinks {
  static constexpr int most_operands = 3;

  DType dtype;
  bool commutes;  // in its first two operands, and so the second has no links
  ChainLink::Function functions[most_operands][1 << most_operands];
};

/// Which operands of an op have links for being uniform. Each one doubles the links to compile.
enum class Uniform : std::uint8_t {
  none,
  trailing,  ///< Those after the running one.
  any,
};

template <class T, PackFunction Function, Uniform Which, bool Commutes, class Result, class... Operand>
inline constexpr OpLinks op_links = []<int... I>(std::integer_sequence<int, I...>) {
  OpLinks links{dtype_of<T>, Commutes, {}};
  const auto add = [&]<int Running, unsigned... Sets>(std::integer_sequence<unsigned, Sets...>) {
    [[maybe_unused]] constexpr unsigned special =
        ((unsigned{I != Running && (std::is_same_v<Operand, bool> || Which == Uniform::any ||
                                    (Which == Uniform::trailing && I > Running))}
          << I) |
         ...);
    if constexpr (!Commutes || Running != 1) {
      ((links.functions[Running][Sets] =
            run_link<&BlockOp<T, Function, Running, (Sets & special), Result, Operand...>::work>),
       ...);
    }
  };
  (add.template operator()<I>(std::make_integer_sequence<unsigned, 1U << sizeof...(I)>{}), ...);
  return links;
}(std::make_integer_sequence<int, sizeof...(Operand)>{});

template <class T, PackFunction Function, int Unroll>
inline constexpr OpLinks long_op_links{dtype_of<T>, false, {{run_link<rotate_through<T, Function, Unroll>>}}};

struct Chain {
  std::vector<ChainLink> links;  // a load first, and a store last
  std::vector<int> far_inputs;   // positions among `values` of what is unlikely to be in cache
};

/// A chain has too many instructions between its loads for the processor to start many of them early.
template <class T>
WEFT_INLINE void prefetch_block(const TileOperand& input, Index first) {
  constexpr Index ahead_bytes = 4096;
  const Index start = (first & input.mask) * Index{sizeof(T)} + ahead_bytes;
#pragma GCC unroll 8
  for (Index at = 0; at < RunningBlock::bytes; at += cache_line) prefetch(input.data, start + at);
}

/// `count` is a multiple of `tile_group`.
template <class T>
void run_chain(const Chain& chain, const TileOperand* values, Index count) {
  const ChainLink* links = chain.links.data();
  const bool prefetches = !chain.far_inputs.empty();
  constexpr Index elements = RunningBlock::bytes / Index{sizeof(T)};
  for (Index first = 0; first < count; first += elements) {
    const Index second = lesser(first + elements, count) - tile_group;
    if (prefetches) {
      for (const int input : chain.far_inputs) prefetch_block<T>(values[input], first);
    }
    RunningBlock block;
    load_operand<T>(block, {links[0], values, first, second});
    links[1].run(values, first, second, block);
  }
}

/// What all chains of one type share.
struct ChainCode {
  void (*run)(const Chain& chain, const TileOperand* values, Index count);
  int block_mask;  // of a TileOperand that is one block long
  ChainLink::Function load;
  ChainLink::Function call;
  ChainLink::Function store[2];  // by whether it ends the chain
  ChainLink::Function store_bools[2];
};

template <class T>
inline constexpr ChainCode chain_code{
    run_chain<T>,
    RunningBlock::bytes / sizeof(T) - 1,
    run_link<load_operand<T>>,
    run_link<call_tile_function<T>>,
    {run_link<store_operand<T, T>>, run_link<store_operand<T, T>, true>},
    {run_link<store_operand<T, bool>>, run_link<store_operand<T, bool>, true>}};

}  // namespace weft::detail::inline WEFT_ISA
