#pragma once

#include <tuple>

#include <weft/cpu/fixed/fixed_plan.hpp>
#include <weft/eval/destination.hpp>

// Hands a caller's arrays to a FixedPlan. Those that lie as their types suggest are used where they are. If
// any does not, all go through copies on the stack.
namespace weft::detail::inline WEFT_ISA {

template <class Node>
concept SmallAndStatic = Node::facts.has_extents && Node::facts.is_all_static && !Node::facts.has_list &&
                         is_small_and_static(plan_of<Node>, static_shapes_of<Node>);

template <class Node, int... ResultOrder>
class FixedCall {
  using Code = FixedPlan<Node, ResultOrder...>;
  using Layout = typename Code::Layout;
  static constexpr const Plan& plan = Code::plan;
  static constexpr std::size_t slots = plan.input_slots;

 public:
  template <bool MayResize, class... Arrays>
  WEFT_INLINE static void run(const Node& node, Arrays&... arrays) {
    if constexpr ((Array<Arrays> && ...) && has_constant_slots) {
      const std::byte* inputs[slots];
      std::uint64_t scalars[slots];  // copied, so that the expression need not be in memory
      std::byte* outputs[sizeof...(Arrays)];
      bool fits = true;
      node.template visit_inputs<0>([&](auto slot, const auto& array) WEFT_INLINE_LAMBDA {
        fits &= take_input<slot>(inputs, scalars, array);
      });
      [&]<int... I>(std::integer_sequence<int, I...>) WEFT_INLINE_LAMBDA {
        ((fits &= take_output<I>(outputs[I], compact(arrays))), ...);
      }(UpTo<sizeof...(Arrays)>{});
      if (fits) [[likely]] {
        if constexpr (is_inlined)
          return Code::run(inputs, outputs);
        else
          return Code::run_apart(inputs, outputs);
      }
    }
    Described given;
    if constexpr (has_constant_slots) {
      node.template visit_inputs<0>([&](auto slot, const auto& array)
                                        WEFT_INLINE_LAMBDA { given.describe(slot, array); });
    } else {
      node.bind(given);
    }
    run_with_copies<MayResize>(given, UpTo<sizeof...(Arrays)>{}, rebuilt(arrays)...);
  }

 private:
  /// Whether the plan's code goes into the caller, whose compiler can then merge the parts that hold one
  /// number.
  static constexpr bool is_inlined = plan.instructions.size() <= 128;
  static constexpr bool has_constant_slots = requires(const Node& node) { node.template visit_inputs<0>(0); };

  /// The first slot to mention the same name.
  static constexpr int first_of(int slot) {
    for (const Repeat& repeat : plan.repeats) {
      if (repeat.slot == slot) return repeat.first_slot;
    }
    return slot;
  }

  /// Returns -1 for a repeat, or for an input that nothing reads.
  static constexpr int stored_at(int slot) {
    for (int stored = 0; stored < plan.stored.size(); ++stored) {
      if (plan.stored[stored].slot == slot) return stored;
    }
    return -1;
  }

  template <int Output>
  static constexpr Dims result_strides = Code::strides_of_result(Output);
  template <int Stored>
  static constexpr Dims input_strides = Layout::place(Stored).strides;

  template <int Stored, const Dims& Strides>
  WEFT_INLINE static bool lies_as(const auto& array) {
    constexpr int rank = plan.stored[Stored].rank;
    bool same = static_cast<int>(array.shape.size()) == rank;
    for_each_index<rank>([&](auto axis) WEFT_INLINE_LAMBDA {
      constexpr Index extent = Layout::shape_of(Stored)[axis];
      constexpr Index stride = Strides[axis];
      same = same && array.shape.begin()[axis] == extent &&
             (extent == 1 || array.strides.begin()[axis] == stride);
    });
    return same;
  }

  template <int Slot, int Rank>
  WEFT_INLINE static bool take_input(const std::byte** inputs, std::uint64_t* scalars,
                                     const Compact<Rank>& array) {
    constexpr int first = first_of(Slot);
    constexpr int stored = stored_at(first);
    if constexpr (Rank == 0) {
      const std::size_t size = size_of(array.dtype);
      if (first != Slot) return std::memcmp(scalars + first, array.data, size) == 0;
      inputs[Slot] = static_cast<const std::byte*>(std::memcpy(scalars + Slot, array.data, size));
      return true;
    } else {
      if (first == Slot) inputs[Slot] = array.data;
      if constexpr (stored >= 0)
        return inputs[first] == array.data && lies_as<stored, input_strides<stored>>(array);
      return inputs[first] == array.data;
    }
  }

  template <int Output>
  WEFT_INLINE static bool take_output(std::byte*& data, const auto& array) {
    data = array.data;
    return lies_as<plan.results[Output].stored, result_strides<Output>>(array);
  }

  /// A View is large, and is thus put in memory only for a call that does not fit.
  template <class A>
  WEFT_INLINE static decltype(auto) rebuilt(A& array) {
    if constexpr (is_view<std::remove_const_t<A>>) {
      const auto located = locate(array);
      return std::remove_const_t<A>{located.data, located.shape, located.strides};
    } else {
      return (array);
    }
  }

  /// Each slot's layout, for a call that does not fit.
  struct Described {
    struct Input {
      std::byte* data;
      DType dtype;
      int rank;
      Index shape[max_rank];
      Index strides[max_rank];
      std::uint64_t scalar;
    };

    Input inputs[slots];
    int next = 0;

    void add_input(const auto& array) { describe(next++, array); }

    template <int Rank>
    WEFT_INLINE void describe(int slot, const Compact<Rank>& array) {
      Input& input = inputs[slot];
      input.data = Rank > 0 ? array.data : reinterpret_cast<std::byte*>(&input.scalar);
      input.dtype = array.dtype;
      input.rank = Rank;
      if constexpr (Rank == 0) std::memcpy(input.data, array.data, size_of(array.dtype));
      for_each_index<Rank>([&](auto axis) WEFT_INLINE_LAMBDA {
        input.shape[axis] = array.shape[axis];
        input.strides[axis] = array.strides[axis];
      });
    }

    bool has_strides(int slot, const Dims& strides) const {
      const Input& input = inputs[slot];
      for (int axis = 0; axis < input.rank; ++axis) {
        if (input.shape[axis] > 1 && input.strides[axis] != strides[axis]) return false;
      }
      return true;
    }

    /// A quick test for two mentions of a name, whose extents are known to agree.
    bool is_same(int a, int b) const {
      const Input& first = inputs[a];
      return first.data == inputs[b].data &&
             std::equal(first.strides, first.strides + first.rank, inputs[b].strides);
    }

    Strided operator[](int slot) const {
      const Input& input = inputs[slot];
      const auto rank = static_cast<std::size_t>(input.rank);
      return {input.data, input.dtype, std::span(input.shape, rank), std::span(input.strides, rank)};
    }
  };

  template <bool MayResize, int... I, class... Arrays>
  WEFT_NOINLINE static void run_with_copies(const Described& given,
                                            std::integer_sequence<int, I...> /*results*/,
                                            Arrays&&... arrays) {
    for (const Repeat& repeat : plan.repeats) {
      if (!given.is_same(repeat.first_slot, repeat.slot))
        Arguments::expect_same(repeat.name, given[repeat.first_slot], given[repeat.slot]);
    }
    const std::byte* inputs[slots];
    for (std::size_t slot = 0; slot < slots; ++slot) {
      inputs[slot] = given.inputs[slot].data;
      const int stored = stored_by_slot[slot];
      if (stored < 0 || given.has_strides(static_cast<int>(slot), Layout::place(stored).strides)) continue;
      Strided copy{nullptr, plan.stored[stored].dtype, Layout::shape_of(stored),
                   Layout::place(stored).strides};
      inputs[slot] = copy.data = static_cast<std::byte*>(__builtin_alloca(bytes_of(copy)));
      copy_by_planes(copy, given[static_cast<int>(slot)]);
    }
    std::tuple<Destination<std::remove_reference_t<Arrays>, TypeOf<plan.stored[plan.results[I].stored].dtype>,
                           plan.results[I].rank, MayResize>...>
    destinations(arrays...);
    const Strided targets[]{std::get<I>(destinations).open(Layout::shape_of(plan.results[I].stored))...};
    Strided results[]{
        {targets[I].data, targets[I].dtype, Layout::shape_of(plan.results[I].stored), result_strides<I>}...};
    for (std::size_t i = 0; i < sizeof...(I); ++i) {
      if (!same_elements(results[i], targets[i]))
        results[i].data = static_cast<std::byte*>(__builtin_alloca(bytes_of(results[i])));
    }
    std::byte* const outputs[]{results[I].data...};
    Code::run_apart(inputs, outputs);
    ((results[I].data == targets[I].data ? void() : copy_by_planes(targets[I], results[I])), ...);
    (std::get<I>(destinations).close(), ...);
  }

  static std::size_t bytes_of(const Strided& array) {
    return static_cast<std::size_t>(element_count(array.shape) * array.element_size());
  }

  static constexpr std::array stored_by_slot = [] {
    std::array<int, slots> stored{};
    for (int slot = 0; int& each : stored) each = stored_at(slot++);
    return stored;
  }();
};

}  // namespace weft::detail::inline WEFT_ISA
