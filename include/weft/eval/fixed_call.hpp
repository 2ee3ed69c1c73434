#pragma once

#include <tuple>

#include <weft/cpu/fixed/fixed_plan.hpp>
#include <weft/eval/destination.hpp>

// Hands a caller's arrays to a FixedPlan. Those that lie as their types suggest are used where they are. If
// any does not, all go through copies on the stack.
namespace weft::detail::inline WEFT_ISA {

template <class Node>
concept SmallAndStatic =
    Node::has_extents && !Node::has_list && is_small_and_static(plan_of<Node>, static_shapes_of<Node>);

/// With broadcasting, and with no scratch memory.
WEFT_NOINLINE inline void copy_one_by_one(const Strided& to, const Strided& from, int axis = 0,
                                          Index to_offset = 0, Index from_offset = 0) {
  const Index size = to.element_size();
  if (axis == to.shape.size()) {
    std::memcpy(to.data + to_offset * size, from.data + from_offset * size, static_cast<std::size_t>(size));
    return;
  }
  const int own = axis - to.shape.size() + from.shape.size();
  const Index step = own < 0 || from.shape[own] == 1 ? 0 : from.strides[own];
  for (Index at = 0; at < to.shape[axis]; ++at)
    copy_one_by_one(to, from, axis + 1, to_offset + at * to.strides[axis], from_offset + at * step);
}

template <class Node, int... ResultOrder>
class FixedCall {
  using Code = FixedPlan<Node, ResultOrder...>;
  using Layout = typename Code::Layout;
  static constexpr const Plan& plan = Code::plan;
  static constexpr std::size_t slots = plan.input_slots;

 public:
  template <bool MayResize, class... Arrays>
  WEFT_INLINE static void run(const Node& node, Arrays&... arrays) {
    if constexpr ((Array<Arrays> && ...)) {
      Addresses inputs;
      node.bind(inputs);
      std::byte* outputs[sizeof...(Arrays)];
      bool fits = inputs.fits;
      [&]<int... I>(std::integer_sequence<int, I...>) WEFT_INLINE_LAMBDA {
        ((fits &= take<plan.results[I].stored, I>(outputs[I], compact(arrays))), ...);
      }(UpTo<sizeof...(Arrays)>{});
      if (fits) [[likely]]
        return Code::run(inputs.data, outputs);
    }
    run_on_copies<MayResize>(Node(node), UpTo<sizeof...(Arrays)>{}, arrays...);
  }

 private:
  struct Slot {
    int first = 0;  // to mention its name
    int stored = -1;
    int rank = 0;
    Index shape[max_rank]{};
    Index strides[max_rank]{};
  };

  static constexpr std::array by_slot = [] {
    std::array<Slot, slots> all{};
    Slot* slot = all.data();
    for (int each = 0; each < plan.input_slots; ++each) slot[each].first = each;
    for (const Repeat& repeat : plan.repeats) slot[repeat.slot].first = repeat.first_slot;
    for (int stored = 0; stored < plan.stored.size(); ++stored) {
      if (plan.stored[stored].slot >= 0) slot[plan.stored[stored].slot].stored = stored;
    }
    for (Slot& each : all) {
      const int stored = slot[each.first].stored;
      if (stored < 0) continue;
      each.rank = plan.stored[stored].rank;
      std::copy_n(Layout::shape_of(stored).begin(), each.rank, each.shape);
      std::copy_n(Layout::place(stored).strides.begin(), each.rank, each.strides);
    }
    return all;
  }();

  WEFT_INLINE static bool lies_as(const auto& array, int rank, const Index* shape, const Index* strides) {
    bool same = static_cast<int>(array.shape.size()) == rank;
    const int axes = same ? rank : 0;
#pragma GCC unroll 8
    for (int axis = 0; axis < axes; ++axis)
      same &= array.shape.begin()[axis] == shape[axis] &&
              (shape[axis] == 1 || array.strides.begin()[axis] == strides[axis]);
    return same;
  }

  template <int Output>
  static constexpr Dims result_strides = Code::strides_of_result(Output);

  template <int Stored, int Output>
  WEFT_INLINE static bool take(std::byte*& data, const auto& array) {
    constexpr const Shape& shape = Layout::shape_of(Stored);
    data = array.data;
    return lies_as(array, plan.stored[Stored].rank, shape.begin(), result_strides<Output>.begin());
  }

  struct Addresses {
    const std::byte* data[slots];
    std::uint64_t scalars[slots];  // copied, so that the expression need not be in memory
    int next = 0;
    bool fits = true;

    WEFT_INLINE void add_input(const auto& array) {
      const int slot = next++;
      const Slot& wanted = by_slot.data()[slot];
      data[slot] = array.data;
      fits &= by_slot.data()[wanted.first].stored < 0 ||
              lies_as(array, wanted.rank, wanted.shape, wanted.strides);
      if (array.shape.size() > 0) {
        fits &= data[wanted.first] == array.data;
        return;
      }
      scalars[slot] = 0;
      std::memcpy(scalars + slot, array.data, size_of(array.dtype));
      data[slot] = reinterpret_cast<const std::byte*>(scalars + slot);
      fits &= scalars[wanted.first] == scalars[slot];
    }
  };

  struct Described {
    Strided arrays[slots];
    int next = 0;

    void add_input(const Strided& array) { arrays[next++] = array; }
  };

  static constexpr Index room_for(int stored) {
    return round_up(
        element_count(Layout::shape_of(stored)) * static_cast<Index>(size_of(plan.stored[stored].dtype)), 8);
  }

  static constexpr Index room_for_copies = [] {
    Index bytes = 0;
    for (int stored = 0; stored < plan.stored.size(); ++stored)
      bytes += plan.stored[stored].slot >= 0 || plan.stored[stored].output >= 0 ? room_for(stored) : 0;
    return bytes;
  }();

  template <bool MayResize, int... I, class... Arrays>
  [[gnu::noinline, gnu::cold]] static void run_on_copies(const Node& node,
                                                         std::integer_sequence<int, I...> /*results*/,
                                                         Arrays&... arrays) {
    Described given;
    node.bind(given);
    for (const Repeat& repeat : plan.repeats)
      Arguments::expect_same(repeat.name, given.arrays[repeat.first_slot], given.arrays[repeat.slot]);
    alignas(alignment) std::byte room[std::size_t{room_for_copies}];
    std::byte* free = room;
    const auto copy_of = [&](int stored, const Dims& strides) {
      return Strided{std::exchange(free, free + room_for(stored)), plan.stored[stored].dtype,
                     Layout::shape_of(stored), strides};
    };
    const std::byte* inputs[slots]{};
    for (std::size_t slot = 0; slot < slots; ++slot) {
      const int stored = by_slot[slot].stored;
      if (stored < 0) continue;
      const Strided copy = copy_of(stored, Layout::place(stored).strides);
      copy_one_by_one(copy, given.arrays[slot]);
      inputs[slot] = copy.data;
    }
    const Strided results[]{copy_of(plan.results[I].stored, result_strides<I>)...};
    std::tuple<Destination<Arrays, TypeOf<plan.stored[plan.results[I].stored].dtype>, plan.results[I].rank,
                           MayResize>...>
    destinations(arrays...);
    const Strided targets[]{std::get<I>(destinations).open(results[I].shape)...};
    std::byte* const outputs[]{results[I].data...};
    auto* code = Code::run;
    asm("" : "+r"(code));  // so that it is not inlined a second time
    code(inputs, outputs);
    (copy_one_by_one(targets[I], results[I]), ...);
    (std::get<I>(destinations).close(), ...);
  }
};

}  // namespace weft::detail::inline WEFT_ISA
