#pragma once

#include <weft/cpu/fused/expression_code.hpp>
#include <weft/cpu/nested/static_loop.hpp>
#include <weft/cpu/schedule/program_cache.hpp>
#include <weft/plan/arguments.hpp>

namespace weft::detail::inline WEFT_ISA {

/// One evaluation of an expression: gathers its run-time values, then runs its plan.
class Bindings {
 public:
  template <class Node>
  Bindings(const Node& node, Arena& arena) : Bindings(node, code_of<Node>(), arena) {
    report_host_only<Node::facts.reads_device>();
  }

  template <class Node>
  Bindings(const Node& node, const PlanCode& code, Arena& arena, bool runs_lists = true)
      : arena_(arena),
        code_(code),
        arguments_(code_.plan, arena),
        last_(program_cache_of<Node>()),
        runs_lists_(runs_lists) {
    report<tables_of<Node>.mistake>();
    node.bind(*this);
    arguments_.infer_shapes(arena);
  }

  /// Of the first result, with nothing computed.
  template <class Node>
  static Shape shape_of(const Node& node) {
    const Scratch scratch;
    if constexpr (tables_of<Node>.is_deferred) {
      return Bindings(node, code_of<Node>(), *scratch, false).result_shape(0);
    } else {
      return Bindings(node, {plan_of<Node>, nullptr, nullptr}, *scratch, false).result_shape(0);
    }
  }

  const Shape& result_shape(int index) const {
    return arguments_.shape_of(arguments_.plan.results[index].stored);
  }
  void run(const Strided* outputs) { last_.run(arguments_, code_, outputs, arena_); }

  Arguments& arguments() { return arguments_; }
  Strided& input(int slot) { return arguments_.inputs[slot]; }

  void add_input(const auto& array) {
    std::construct_at(&arguments_.inputs[arguments_.inputs.count++], array);
  }

  template <class A>
  void add_attributes(const A& attributes) {
    int count = 0;
    encode(attributes, [&](Index /*word*/) { ++count; });
    Items<Index> words = arena_.reserve<Index>(count);
    encode(attributes, [&](Index word) { words.push(word); });
    arguments_.attribute_slots.push({words.begin(), words.size()});
  }

  /// A list that repeats one named input: the input, then the count.
  template <class Node>
  void add_repeated_input(const std::vector<Expression<Node>>& terms) {
    using T = typename Node::Types;
    const Strided first = terms[0].node.elements();
    for (const auto& term : terms) Arguments::expect_same(Node::label, first, term.node.elements());
    add_input(first);
    T& count = arena_.take<T>(1)[0] = static_cast<T>(terms.size());
    add_input(row_major(&count, dtype_of<T>, {}));
  }

  /// The sum of a list, as an input.
  template <class Node>
  void add_sum(const std::vector<Expression<Node>>& terms) {
    using T = typename Node::Types;
    Shape shape;
    for (const auto& term : terms) shape = broadcast_shapes("accumulate_n", shape, shape_of(term.node));
    if (!runs_lists_) return add_input(row_major(nullptr, dtype_of<T>, shape));
    const Strided total = scratch_array(arena_, dtype_of<T>, shape);
    clear_array(total);
    for (const auto& term : terms) {
      const Scratch scratch;
      const auto sum = View<T>{total.as<T>(), shape, total.strides} + term;
      Bindings(sum.node, *scratch).run(&total);
    }
    add_input(total);
  }

  /// The parts of a list end to end, as an input.
  template <class Node>
  void add_joined(const std::vector<Expression<Node>>& parts, const Axes& along) {
    constexpr DType dtype = dtype_of<typename Node::Types>;
    const Items<Shape> shapes = arena_.take<Shape>(parts.size());
    for (int i = 0; const auto& part : parts) shapes[i++] = shape_of(part.node);
    const Shape shape = Concat::shape(along, {shapes.begin(), shapes.end()});
    if (!runs_lists_) return add_input(row_major(nullptr, dtype, shape));
    Strided place = scratch_array(arena_, dtype, shape);
    add_input(place);
    const int axis = along.only(Concat::name, shape.size());
    for (int i = 0; const auto& part : parts) {
      const Scratch scratch;
      place.shape = shapes[i++];
      Bindings(part.node, *scratch).run(&place);
      place.data += place.shape[axis] * place.strides[axis] * place.element_size();
    }
  }

 private:
  Arena& arena_;
  PlanCode code_;
  Arguments arguments_;
  ProgramCache& last_;
  bool runs_lists_;
};

}  // namespace weft::detail::inline WEFT_ISA
