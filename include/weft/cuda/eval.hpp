#pragma once

#include <optional>
#include <tuple>
#include <utility>

#include <weft/cuda/formula.hpp>
#include <weft/eval/assign.hpp>

// `eval` and `assign` on device arrays. An expression is traced and planned at run time, when its shapes are
// known. At compile time it is only checked.
namespace weft {
namespace detail {
namespace gpu {

/// Gathers an expression's run-time values.
class Binder {
 public:
  /// Unless it `runs_lists`, a list of a run-time length gets room, but is not computed.
  Binder(Operands& operands, bool runs_lists) : operands_(operands), runs_lists_(runs_lists) {
    operands.inputs.clear();
    operands.words.clear();
    operands.attributes.clear();
  }

  void add_input(const Resident& array) { operands_.inputs.push_back(array); }
  void add_input(const Compact<0>& number) { operands_.inputs.push_back({number}); }

  template <class A>
  void add_attributes(const A& attributes) {
    const auto first = static_cast<int>(operands_.words.size());
    encode(attributes, [&](Index word) { operands_.words.push_back(word); });
    operands_.attributes.push_back({first, static_cast<int>(operands_.words.size()) - first});
  }

  // These three are as those of the CPU's Bindings.

  template <class Node>
  void add_repeated_input(const std::vector<Expression<Node>>& terms) {
    for (const auto& term : terms) {
      if (!term.node.equals(terms[0].node))
        fail<ValueError>("the name \"", Node::label, "\" is given to two different arrays");
    }
    add_input(terms[0].node.elements());
    using T = typename Node::Types;
    add_input(
        Resident{row_major(&(scratch_->take<T>(1)[0] = static_cast<T>(terms.size())), dtype_of<T>, {})});
  }

  template <class Node>
  void add_sum(const std::vector<Expression<Node>>& terms) {
    Shape shape;
    for (const auto& term : terms)
      shape = broadcast_shapes("accumulate_n", shape, DeviceCall<Node>::shape_of(term.node));
    auto total = add_list(terms[0].node, shape);
    if (!runs_lists_) return;
    weft::assign(total, 0);
    for (const auto& term : terms) weft::assign(total, total + term);
  }

  template <class Node>
  void add_joined(const std::vector<Expression<Node>>& parts, const Axes& along) {
    const Items<Shape> shapes = scratch_->take<Shape>(parts.size());
    for (int i = 0; const auto& part : parts) shapes[i++] = DeviceCall<Node>::shape_of(part.node);
    const auto whole = add_list(parts[0].node, Concat::shape(along, {shapes.begin(), shapes.end()}));
    if (!runs_lists_) return;
    const int axis = along.only(Concat::name, whole.shape().size());
    auto* next = whole.data();
    for (int i = 0; const auto& part : parts) {
      weft::assign(decltype(whole)({next, shapes[i], whole.strides()}, whole.device()), part);
      next += shapes[i++][axis] * whole.strides()[axis];
    }
  }

 private:
  template <class Node, class T = typename Node::Types>
  cuda::View<T> add_list(const Node& first, const Shape& shape) {
    const cuda::Device device(DeviceCall<Node>::device_of(first));
    auto* data = reinterpret_cast<T*>(
        lists_.emplace_back(context_of(device), element_count(shape) * Index{sizeof(T)}).use());
    const cuda::View<T> list(weft::view(data, shape), device);
    add_input(resident(list));
    return list;
  }

  Operands& operands_;
  bool runs_lists_;
  std::vector<Memory> lists_;
  Scratch scratch_;  // which also keeps the thread's Formulas alive
};

/// Where one result goes. As on the CPU, an Array of another shape is replaced only after the run.
template <class A, class T, int Rank, bool MayResize>
class Target {
 public:
  explicit Target(A& target) : target_(target) {}

  /// The device that it is on already, if any.
  std::optional<int> device() const {
    if constexpr (is_array) {
      if (!target_.has_device()) return std::nullopt;
    }
    return elements().device;
  }

  Resident open(const Shape& shape, int device) {
    if constexpr (is_array && MayResize) {
      const bool can_take = A::rank == dynamic || A::rank == shape.size();
      if (can_take && (!target_.has_device() || target_.shape() != shape))
        return resident(replacement_.emplace(A::uninitialized(shape, cuda::Device(device))));
    }
    const Resident found = elements();
    expect_fits("assign", shape, found);
    return found;
  }

  void close() {
    if constexpr (is_array && MayResize) {
      if (replacement_) target_ = std::move(*replacement_);
    }
  }

 private:
  static constexpr bool is_array = requires { requires A::owns_elements; };

  Resident elements() const {
    if constexpr (DeviceArray<A>) {
      report_destination<!std::is_const_v<typename A::element_type> && !(is_array && std::is_const_v<A>),
                         dtype_of<typename A::value_type> == dtype_of<T>,
                         A::rank == dynamic || Rank <= A::rank>();
      return resident(target_);
    } else {
      using Node = decltype(target_.node);
      report_assigned_formula<ViewOfInput<Node>::is_one>();
      report_destination<true, std::is_same_v<typename Node::Types, T>, true>();
      return ViewOfInput<Node>::elements(target_.node);
    }
  }

  A& target_;
  std::optional<std::conditional_t<is_array, std::remove_const_t<A>, bool>> replacement_;
};

}  // namespace gpu

template <class Node>
struct DeviceCall {
  static Shape shape_of(const Node& node) { return Bound(node, false).runner.result_shape(0); }

  /// That of its first array.
  static int device_of(const Node& node) { return Bound(node, false).device().value_or(0); }

  template <bool MayResize, class... Arrays>
  static void assign(const Node& node, Arrays&... arrays) {
    with_arrays<MayResize>(
        node, std::index_sequence_for<Arrays...>{}, true,
        [](gpu::Runner& runner, const auto&... call) { runner.run(call...); }, arrays...);
  }

  static auto evaluate(const Node& node) {
    auto results = new_results(Results{});
    if constexpr (!Node::facts.reads_host)
      std::apply([&](auto&... each) { assign<true>(node, each...); }, results);
    if constexpr (is_tuple<typename Node::Types>) {
      return results;
    } else {
      return std::move(std::get<0>(results));
    }
  }

  static cuda::Kernels kernels_of(const Node& node) {
    cuda::Kernels found;
    auto results = new_results(Results{});
    const auto describe = [&](gpu::Runner& runner, const auto&... call) {
      found = runner.program_for(call...).kernels();
    };
    std::apply([&](auto&... each) { with_arrays<true>(node, Results{}, false, describe, each...); }, results);
    return found;
  }

 private:
  using Results = std::make_index_sequence<result_count<Node>>;

  struct Checked {
    Mistake mistake;
    std::array<int, result_count<Node>> ranks;
  };

  static constexpr Checked checked = [] {
    report_variable<Node::facts.has_data>();
    Checked found{};
    if constexpr (Node::facts.has_data) {
      TraceFor<Node> trace;
      auto rank = found.ranks.begin();
      for_each_result(Node::replay(trace, nullptr), [&](int node) { *rank++ = trace.nodes[node].rank; });
      found.mistake = trace.mistake;
    }
    return found;
  }();

  struct Bound {
    gpu::Formula& formula = gpu::Formula::of<Node>();
    gpu::Binder binder;
    gpu::Runner& runner;

    Bound(const Node& node, bool runs_lists)
        : binder(formula.operands, runs_lists), runner((node.bind(binder), formula.runner())) {
      report<checked.mistake>();
    }

    std::optional<int> device() const {
      std::optional<int> found;
      for (const Resident& input : formula.operands.inputs) {
        if (input.device == Resident::host) continue;
        if (element_count(input.shape) > 0) return input.device;
        found = input.device;
      }
      return found;
    }
  };

  template <std::size_t... I>
  static auto new_results(std::index_sequence<I...> /*results*/) {
    return std::tuple<cuda::Array<ResultType<Node, I>, checked.ranks[I]>...>();
  }

  /// Calls `use(runner, context, inputs and outputs)`.
  template <bool MayResize, std::size_t... I, class... Arrays>
  static void with_arrays(const Node& node, std::index_sequence<I...> /*results*/, bool runs, auto use,
                          Arrays&... arrays) {
    std::tuple<gpu::Target<Arrays, ResultType<Node, I>, checked.ranks[I], MayResize>...> targets(arrays...);
    Bound bound(node, runs);
    std::optional<int> device = bound.device();
    ((device = device ? device : std::get<I>(targets).device()), ...);
    std::vector<Resident>& all = bound.formula.operands.inputs;
    (all.push_back(std::get<I>(targets).open(bound.runner.result_shape(I), device.value_or(0))), ...);
    use(bound.runner, gpu::Context::of(device.value_or(0)), all);
    (std::get<I>(targets).close(), ...);
  }
};

}  // namespace detail

namespace cuda {

/// What `eval` would run for these formulas on device arrays. Nothing is compiled or launched.
template <detail::Operand... Formulas>
Kernels kernels_of(Formulas&&... formulas) {
  const auto& whole = detail::one_expression(std::forward<Formulas>(formulas)...);
  using Node = decltype(whole.node);
  detail::report_mixed_memory<Node::facts.reads_host, false>();
  return detail::DeviceCall<Node>::kernels_of(whole.node);
}

// These never change the destination's shape.
#define WEFT_COMPOUND_ASSIGNMENT(symbol, Op)                                          \
  template <detail::DeviceArray Out, detail::Operand X>                               \
  Out&& operator symbol(Out && out, X && x) {                                         \
    detail::assign_all<false>(weft::apply<detail::Op>(out, std::forward<X>(x)), out); \
    return std::forward<Out>(out);                                                    \
  }
WEFT_COMPOUND_ASSIGNMENT(+=, Add)
WEFT_COMPOUND_ASSIGNMENT(-=, Sub)
WEFT_COMPOUND_ASSIGNMENT(*=, Mul)
WEFT_COMPOUND_ASSIGNMENT(/=, Div)
#undef WEFT_COMPOUND_ASSIGNMENT

}  // namespace cuda
}  // namespace weft
