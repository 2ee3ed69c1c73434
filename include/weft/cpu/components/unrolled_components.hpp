#pragma once

#include <weft/cpu/components/overlay.hpp>
#include <weft/cpu/fused/fused_stage.hpp>
#include <weft/cpu/prefetch.hpp>
#include <weft/cpu/simd/interleave.hpp>

// Turns a component stage of a constant plan into straight-line SIMD code, with a variable for each line.
namespace weft::detail::inline WEFT_ISA {

/// Moves one turn's items between memory and packs. With `Halves`, a turn is one register of 8-byte lanes.
template <class T, int Count, bool Halves>
struct ItemPacks {
  using Pack = simd::Pack<T>;
  using Whole = simd::StoredAs<T>;
  using Lane = simd::Lane<Whole>;
  using Batch = simd::Batch<Lane>;
  static constexpr int parts = Halves ? 1 : simd::Pack<Whole>::parts;
  static constexpr Index part_elements = Count * Index{Batch::size};

  template <int... C>
  WEFT_INLINE static void load(Pack* packs, const T* source,
                               std::integer_sequence<int, C...> /*components*/) {
    Batch low[]{(void(C), Batch())...};
    if constexpr (sizeof(T) < 4) {
      Lane wide[Count * simd::lanes];
      (simd::load(reinterpret_cast<const Whole*>(source) + C * simd::lanes)
           .part[0]
           .store_unaligned(wide + C * simd::lanes),
       ...);
      simd::load_items<Count>(low, wide);
      ((packs[C] = narrowed({{low[C]}})), ...);
    } else {
      load_part(low, source);
      ((packs[C] = simd::repeated<T>(low[C])), ...);
      if constexpr (parts == 2) load_part(low, source + part_elements);
      ((packs[C].part[parts - 1] = low[C]), ...);
    }
  }

  template <int... C>
  WEFT_INLINE static void store(T* target, const Pack* packs,
                                std::integer_sequence<int, C...> /*components*/) {
    const Batch low[]{widened(packs[C]).part[0]...};
    if constexpr (sizeof(T) < 4) {
      Lane wide[Count * simd::lanes];
      simd::store_items<Count>(wide, low);
      (simd::store(reinterpret_cast<Whole*>(target) + C * simd::lanes,
                   simd::Pack<Whole>{{Batch::load_unaligned(wide + C * simd::lanes)}}),
       ...);
    } else {
      const Batch high[]{packs[C].part[parts - 1]...};
      store_part(target, low);
      if constexpr (parts == 2) store_part(target + part_elements, high);
    }
  }

 private:
  WEFT_INLINE static void load_part(Batch* batches, const Lane* source) {
    if constexpr (Count == 1) {
      *batches = Batch::load_unaligned(source);
    } else {
      simd::load_items<Count>(batches, source);
    }
  }

  WEFT_INLINE static void store_part(Lane* target, const Batch* batches) {
    if constexpr (Count == 1) {
      batches->store_unaligned(target);
    } else {
      simd::store_items<Count>(target, batches);
    }
  }

  WEFT_INLINE static Pack narrowed(const simd::Pack<Whole>& pack) {
    if constexpr (std::is_same_v<T, bool>) {
      return simd::to_mask(pack);
    } else {
      return pack;
    }
  }

  WEFT_INLINE static simd::Pack<Whole> widened(const Pack& pack) {
    if constexpr (std::is_same_v<T, bool>) {
      return simd::to_bytes(pack);
    } else {
      return pack;
    }
  }
};

/// `Tables` are the ComponentTables of `Plain`, the Plan, and `Traced` has the `kernels` of its trace.
template <const auto& Tables, const auto& Plain, const auto& Traced, int StageIndex>
class UnrolledComponents {
  static constexpr ComponentStage stage = Tables.stages[StageIndex];
  static constexpr const ComponentLine* lines = Tables.lines.begin() + stage.lines.first;
  static constexpr const ItemAccess* accesses = Tables.accesses.begin() + stage.reads.first;
  static constexpr int access_count = stage.reads.count + stage.results.count;
  static constexpr int component_total = accesses[access_count - 1].lines.end() - accesses[0].lines.first;

  static constexpr DType dtype_at(int access) { return Plain.stored[accesses[access].stored].dtype; }

  static constexpr bool halves = [] {
    for (int access = 0; access < access_count; ++access) {
      if ((access >= stage.reads.count || accesses[access].varies()) && size_of(dtype_at(access)) != 8)
        return false;
    }
    return true;
  }();

  /// Each line's place among those of its type, and whether it is the first to read its array.
  struct Places {
    int of_line[std::size_t{stage.lines.count}]{};
    bool loads[std::size_t{stage.lines.count}]{};
    int counts[dtype_facts.size()]{};
  };

  static constexpr Places places = [] {
    Places found;
    bool is_loaded[std::size_t{access_count}]{};
    for (int line = 0; line < stage.lines.count; ++line) {
      found.of_line[line] = found.counts[static_cast<int>(lines[line].dtype)]++;
      found.loads[line] =
          lines[line].form == Form::load && !std::exchange(is_loaded[lines[line].operands[0]], true);
    }
    return found;
  }();

  template <int D>
  using Bank = Register<D, std::conditional_t<(places.counts[D] > 0), simd::Pack<TypeOf<DType(D)>>,
                                              char>[std::size_t(greater(places.counts[D], 1))]>;
  template <int... D>
  static Registers<Bank<D>...> banks(std::integer_sequence<int, D...>);
  using Values = decltype(banks(UpTo<int(DType::boolean) + 1>{}));

  template <int Line>
  WEFT_INLINE static auto* value(Values& values) {
    return static_cast<Bank<int(lines[Line].dtype)>&>(values).value + places.of_line[Line];
  }

  struct Position {
    std::byte* at[std::size_t{component_total}];
    const bool* stays;
    Index item;
  };

  /// Where an access's components start in `Position::at`.
  template <int Access>
  static constexpr int first_component = accesses[Access].lines.first - accesses[0].lines.first;

  /// An access's components, in the order in which the kernel expects them in memory.
  template <int Access>
  static constexpr auto in_memory = [] {
    const Shape item = item_shape(accesses[Access].roles);
    const int outer_axes = accesses[Access].interleaved ? accesses[Access].outer_axes : item.size();
    std::array<int, std::size_t{accesses[Access].lines.count}> components{};
    for (int component = 0; const Index position : offsets_of(item, strides_in_order(item, outer_axes)))
      components.begin()[position] = component++;
    return components;
  }();

  /// The line of the component at a position in memory, or -1.
  template <int Access, int At>
  static constexpr int line_at = Tables.links[accesses[Access].lines.first + in_memory<Access>[At]];

  template <int Access, int... C>
  WEFT_INLINE static void load(Values& values, const Position& position,
                               std::integer_sequence<int, C...> all) {
    using T = TypeOf<dtype_at(Access)>;
    const auto component = [&](int c) WEFT_INLINE_LAMBDA {
      return reinterpret_cast<const T*>(position.at[first_component<Access> + c]);
    };
    simd::Pack<T> packs[sizeof...(C)];
    if (!accesses[Access].varies() || (stage.rank > 1 && position.stays[Access])) {
      ((packs[C] = simd::splat(*component(in_memory<Access>[C]))), ...);
    } else if constexpr (accesses[Access].interleaved) {
      ItemPacks<T, sizeof...(C), halves>::load(packs, component(0) + position.item * Index{sizeof...(C)},
                                               all);
    } else if constexpr (accesses[Access].varies()) {
      (ItemPacks<T, 1, halves>::load(packs + C, component(C) + position.item, UpTo<1>{}), ...);
    }
    auto* bank = static_cast<Bank<int(dtype_at(Access))>&>(values).value;
    ((line_at<Access, C> >= 0 ? void(bank[places.of_line[greater(line_at<Access, C>, 0)]] = packs[C])
                              : void()),
     ...);
  }

  template <int Access, int... C>
  WEFT_INLINE static void store(Values& values, const Position& position,
                                std::integer_sequence<int, C...> all) {
    using T = TypeOf<dtype_at(Access)>;
    const auto component = [&](int c) WEFT_INLINE_LAMBDA {
      return reinterpret_cast<T*>(position.at[first_component<Access> + c]);
    };
    const simd::Pack<T> packs[]{*value<line_at<Access, C>>(values)...};
    if constexpr (accesses[Access].interleaved) {
      ItemPacks<T, sizeof...(C), halves>::store(component(0) + position.item * Index{sizeof...(C)}, packs,
                                                all);
    } else {
      (ItemPacks<T, 1, halves>::store(component(C) + position.item, packs + C, UpTo<1>{}), ...);
    }
  }

  template <int Line>
  WEFT_INLINE static void compute(Values& values, [[maybe_unused]] const Position& position) {
    constexpr ComponentLine line = lines[Line];
    if constexpr (line.form == Form::constant) {
      *value<Line>(values) = simd::splat(line.literal.as<TypeOf<line.dtype>>());
    } else if constexpr (line.form != Form::load) {
      constexpr PackFunction function = function_of<line.form, line.dtype, 1>(Traced.kernels[line.node]);
      function(value<Line>(values), value<line.operands[0]>(values), value<line.operands[1]>(values),
               value<line.operands[2]>(values), value<line.operands[3]>(values));
    } else if constexpr (places.loads[Line]) {
      load<line.operands[0]>(values, position, UpTo<accesses[line.operands[0]].lines.count>{});
    }
  }

  /// A turn of large items is a burst of loads, a long computation and a burst of stores. So that memory does
  /// not idle meanwhile, each of the stage's lines prefetches a share of the operands and results of the turn
  /// after next.
  template <int Varying, int... Access>
  WEFT_INLINE static void fetch_ahead(const Position& position, std::integer_sequence<int, Access...>) {
    (fetch_ahead<Varying, Access>(position), ...);
  }

  template <int Varying, int Access>
  WEFT_INLINE static void fetch_ahead([[maybe_unused]] const Position& position) {
    constexpr Index item_bytes = accesses[Access].lines.count * Index{size_of(dtype_at(Access))};
    constexpr Index cache_lines = item_bytes * width / cache_line;
    constexpr int sharers = stage.lines.count - stage.first_varying;
    if constexpr (accesses[Access].interleaved && cache_lines >= 4) {
      for (Index at = cache_lines * Varying / sharers; at < cache_lines * (Varying + 1) / sharers; ++at)
        prefetch(position.at[first_component<Access>],
                 (position.item + 2 * width) * item_bytes + at * cache_line);
    }
  }

  template <int... Uniform, int... Varying, int... Result>
  WEFT_INLINE static void loop(const ComponentKernel::Call& call, Index count,
                               std::integer_sequence<int, Uniform...>, std::integer_sequence<int, Varying...>,
                               std::integer_sequence<int, Result...>) {
    Values values;
    Position position{{}, call.stays, 0};
#pragma GCC unroll 1024
    for (int i = 0; i < component_total; ++i) position.at[i] = call.at[i];
    // A fold expression may have only 256 terms under Clang.
    [[maybe_unused]] const bool before[]{true, (compute<Uniform>(values, position), true)...};
    for (; position.item < count; position.item += width) {
      [[maybe_unused]] const bool each[]{true,
                                         (fetch_ahead<Varying>(position, UpTo<access_count>{}),
                                          compute<stage.first_varying + Varying>(values, position), true)...};
      (store<stage.reads.count + Result>(values, position,
                                         UpTo<accesses[stage.reads.count + Result].lines.count>{}),
       ...);
    }
  }

  static void run(const ComponentKernel::Call& call, Index count) {
    loop(call, count, UpTo<stage.first_varying>{}, UpTo<stage.lines.count - stage.first_varying>{},
         UpTo<stage.results.count>{});
  }

  static constexpr int width = halves ? simd::lanes / 2 : simd::lanes;

 public:
  static constexpr ComponentKernel kernel{run, width, stage.rank > 1};
};

}  // namespace weft::detail::inline WEFT_ISA
