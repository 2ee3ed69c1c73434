#pragma once

#include <weft/cpu/fused/expression_code.hpp>
#include <weft/cpu/loops/nest.hpp>

// The short way for the commonest call: one pass, too small for threads, over dense arrays of one shape.
// It is inlined, so that what the caller's compiler knows about the arrays removes the checks.
namespace weft::detail::inline WEFT_ISA {

/// Whether a plan is one stage that only stores elements, or reduces them all.
constexpr bool may_run_dense(const Plan& plan) {
  if (plan.steps.size() != 1 || plan.steps[0].kind != Kind::elementwise) return false;
  if (plan.attribute_slots > 0 || plan.mistake != Mistake::none) return false;
  for (const ShapeStep& step : plan.shape_steps) {
    if (step.op->kind == Kind::view || step.op->kind == Kind::array) return false;
  }
  for (const Sink& sink : plan.sinks) {
    if (sink.domain == ShapeClasses::scalar) return false;
    if (sink.reduces && (plan.results[plan.stored[sink.stored].output].rank != 0 || sink.shapes.count != 1))
      return false;
  }
  return true;
}

template <class Node>
class DenseCall {
 public:
  template <class Elements>
  WEFT_INLINE void add_input(const Elements& array) {
    inputs_[bound_++] = std::is_same_v<Elements, Compact<0>> ? scalar(array) : dense(array);
  }

  WEFT_INLINE void add_attributes(const auto& /*attributes*/) { fits_ = false; }
  WEFT_INLINE void add_repeated_input(const auto& /*terms*/) { fits_ = false; }
  WEFT_INLINE void add_sum(const auto& /*terms*/) { fits_ = false; }
  WEFT_INLINE void add_joined(const auto& /*parts*/, const auto& /*along*/) { fits_ = false; }

  /// Runs the stage unless the arrays need more thought. It never throws: errors are the general way's.
  template <class... Elements>
  WEFT_INLINE bool run(const Elements&... arrays) {
    if (!fits_ || rank_ == dynamic) return false;
    int index = 0;
    const Span outputs[]{(plan.results[index++].rank == 0 ? scalar(arrays) : dense(arrays))...};
    if (!fits_ || count_ == 0 || count_ > largest || !repeats_agree() || overlap_partly(outputs))
      return false;

    Port ports[std::size_t{reads + sinks}];
    alignas(alignment) std::byte totals[std::size_t{sinks}][simd::lanes * sizeof(double)];  // a pack each
    unrolled<reads>([&](auto read) WEFT_INLINE_LAMBDA {
      constexpr Stored source = plan.stored[plan.read(step, read)];
      const Span& input = inputs_[source.slot];
      constexpr auto size = static_cast<Index>(size_of(source.dtype));
      ports[read] = {input.data, 0, Walk::along, size};
    });
    unrolled<sinks>([&](auto sink) WEFT_INLINE_LAMBDA {
      constexpr auto size = static_cast<Index>(size_of(plan.stored[plan.sinks[sink].stored].dtype));
      ports[reads + sink] = plan.sinks[sink].reduces
                                ? Port{totals[sink], 0, Walk::fold, size}
                                : Port{outputs[output_of(sink)].data, 0, Walk::along, size};
    });
    StageOf<Node, 0>::run_dense(ports, count_);
    unrolled<sinks>([&](auto sink) WEFT_INLINE_LAMBDA {
      if constexpr (constexpr Sink folded = plan.sinks[sink]; folded.reduces) {
        constexpr auto fold_pack = first_attempt<Node>.kernels[folded.node]->reducer->fold_pack;
        fold_pack(outputs[output_of(sink)].data, totals[sink], count_);
      }
    });
    return true;
  }

 private:
  struct Span {
    std::byte* data;
    Index bytes;
    bool is_scalar;
  };

  static constexpr const Plan& plan = plan_of<Node>;
  static constexpr const Step& step = plan.steps[0];
  static constexpr int reads = step.reads.count;
  static constexpr int sinks = step.sinks.count;
  static constexpr Index largest =
      lesser(2 * work_per_thread / step.cost,
             std::ranges::any_of(plan.sinks, &Sink::reduces) ? longest_fold : work_per_thread);

  static constexpr int output_of(int sink) { return plan.stored[plan.sinks[sink].stored].output; }

  template <int Count>
  WEFT_INLINE static void unrolled(auto body) {
    [&]<int... I>(std::integer_sequence<int, I...>)
        WEFT_INLINE_LAMBDA { (body(std::integral_constant<int, I>{}), ...); }(UpTo<Count>{});
  }

  WEFT_INLINE Span scalar(const auto& array) {
    fits_ &= array.shape.size() == 0;
    return {array.data, static_cast<Index>(size_of(array.dtype)), true};
  }

  WEFT_INLINE Span dense(const auto& array) {
    const int rank = static_cast<int>(array.shape.size());
    const bool first = rank_ == dynamic;
    if (first) rank_ = rank;
    fits_ &= rank == rank_;
    Index count = 1;
    for (int axis = rank - 1; axis >= 0; --axis) {
      const Index extent = array.shape.begin()[axis];
      if (first) shape_[axis] = extent;
      fits_ &= extent == shape_[axis] && (extent == 1 || array.strides.begin()[axis] == count);
      fits_ &= !__builtin_mul_overflow(count, extent, &count);
    }
    count_ = count;
    return {array.data, fits_ ? count * static_cast<Index>(size_of(array.dtype)) : 0, false};
  }

  WEFT_INLINE bool repeats_agree() const {
    bool agree = true;
    unrolled<plan.repeats.size()>([&](auto index) WEFT_INLINE_LAMBDA {
      const Span& a = inputs_[plan.repeats[index].slot];
      const Span& b = inputs_[plan.repeats[index].first_slot];
      agree &= same_array(a.data, b.data, a.is_scalar ? a.bytes : 0);
    });
    return agree;
  }

  WEFT_INLINE bool overlap_partly(const Span* outputs) const {
    bool partly = false;
    unrolled<reads>([&](auto read) WEFT_INLINE_LAMBDA {
      const Span& in = inputs_[plan.stored[plan.read(step, read)].slot];
      for (int output = 0; output < sinks; ++output) {
        const Span& out = outputs[output];
        const Index lead = address_of(out.data) - address_of(in.data);
        partly |= lead < in.bytes && -lead < out.bytes && (lead != 0 || in.bytes != out.bytes);
      }
    });
    return partly;
  }

  Span inputs_[std::size_t{plan.input_slots}];
  Index shape_[max_rank]{};
  Index count_ = 0;
  int bound_ = 0;
  int rank_ = dynamic;
  bool fits_ = true;
};

template <class Node, class... Arrays>
[[gnu::flatten]] inline bool try_dense_call(const Node& node, Arrays&... arrays) {
  if constexpr (may_run_dense(plan_of<Node>) && (Array<Arrays> && ...)) {
    DenseCall<Node> call;
    node.bind(call);
    return call.run(compact(arrays)...);
  } else {
    return false;
  }
}

}  // namespace weft::detail::inline WEFT_ISA
