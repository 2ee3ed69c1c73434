#pragma once

#include <atomic>
#include <initializer_list>

#include <weft/ops/loops/parts.hpp>

// Appending nodes by their positions, where types are known only as values. These serve both builders.
namespace weft::detail {

constexpr std::span<const int> as_span(const List<int>& nodes) { return {nodes.begin(), nodes.end()}; }

constexpr List<int> list_of(const auto& nodes) {
  List<int> list;
  for (const int node : nodes) list.push(node);
  return list;
}

// A `std::span` takes many steps in a constant expression, so these two go around a Trace's.

template <NodeBuilder Builder>
constexpr Items<const int> operands_of(const Builder& builder, int node) {
  if constexpr (Builder::typed) {
    const Range range = builder.nodes[node].operands;
    return {builder.edges.begin() + range.first, range.count};
  } else {
    return builder.operands(node);
  }
}

constexpr int operand_of(const NodeBuilder auto& builder, int node, int i) {
  return operands_of(builder, node).first[i];
}

template <class Op>
constexpr bool is_a(const NodeBuilder auto& builder, int node) {
  return builder.op(node).id == id_of<Op>;
}

/// For attributes that are known at compile time.
template <class Op>
constexpr typename Op::Attributes known_attributes(const NodeBuilder auto& builder, int node) {
  return decode<typename Op::Attributes>(builder.words.begin() + builder.attributes(node).words.first);
}

/// For an op that needs neither a kernel nor a gradient rule.
template <class Op, NodeBuilder Builder>
constexpr int append_bare(Builder& builder, DType dtype, std::span<const int> operands,
                          const typename Op::Attributes& attributes = {}) {
  return builder.template append<Op>(dtype, record(builder, Given<typename Op::Attributes>{attributes}),
                                     operands);
}

template <class Op, NodeBuilder Builder>
constexpr int append_outline(Builder& builder, std::initializer_list<int> operands) {
  return append_bare<Op>(builder, DType::boolean, {operands.begin(), operands.size()});
}

/// At the type of the first operand, which is float or double.
template <class Op, NodeBuilder Builder>
constexpr int append_floating(Builder& builder, std::initializer_list<int> given,
                              AttributeRef attributes = {}) {
  const std::span<const int> operands(given.begin(), given.size());
  if (builder.dtype(operands[0]) == DType::float32)
    return builder.template append<Op>(StaticType<DType::float32>{}, attributes, operands);
  return builder.template append<Op>(StaticType<DType::float64>{}, attributes, operands);
}

/// A floating `value` at the shape of `like`.
constexpr int filled_like(NodeBuilder auto& builder, int value, int like) {
  return builder.same_shape(value, like) ? value : append_floating<BroadcastLike>(builder, {value, like});
}

constexpr int number_like(NodeBuilder auto& builder, double number, int like) {
  return filled_like(builder, builder.constant(builder.dtype(like), Literal::of(number)), like);
}

/// An attribute that keeps a node from merging with any other. A Graph's nodes are copied among builders.
template <NodeBuilder Builder>
constexpr Index new_identity([[maybe_unused]] const Builder& builder) {
  if constexpr (Builder::typed) {
    return builder.size();
  } else {
    return ++[]() -> std::atomic<Index>& {
      static std::atomic<Index> last;
      return last;
    }();
  }
}

/// A floating value as a new node, so that a derivative by it counts only the uses that follow.
constexpr int apart(NodeBuilder auto& builder, int value) {
  const int first = builder.words.push(0);  // the length of the Identity's name
  builder.words.push(new_identity(builder));
  return append_floating<Identity>(builder, {value}, {{first, 2}});
}

/// Appends the parts of one loop.
template <NodeBuilder Builder>
class LoopMaker {
 public:
  List<int> states;
  List<int> nexts;
  List<int> values;  ///< All else that is to be stacked or summed.
  int limit = -1;
  int goes_on = -1;

  /// `turns` is a vector as long as the loop.
  constexpr LoopMaker(Builder& builder, int turns, bool independent, bool reversed = false)
      : builder_(builder),
        turn_(append_bare<LoopTurn>(builder, DType::int64, std::array{turns},
                                    {new_identity(builder), reversed, independent})) {}

  constexpr int turn() const { return turn_; }

  constexpr int state(int start) {
    return states[states.push(
        append_bare<LoopState>(builder_, builder_.dtype(start), std::array{start, turn_}, {states.size()}))];
  }

  constexpr int item(int sequence, int like = -1) {
    if (like < 0) like = append_outline<ItemOutline>(builder_, {sequence});
    return append_bare<LoopItem>(builder_, builder_.dtype(sequence), std::array{sequence, turn_, like});
  }

  /// After this come the results.
  constexpr void close() {
    List<int> operands;
    operands.push(turn_);
    operands.push(limit >= 0 ? limit : builder_.constant(DType::int64, Literal::of(-1)));
    operands.push(goes_on >= 0 ? goes_on : turn_);
    for (const List<int>* part : {&states, &nexts, &values}) {
      for (const int node : *part) operands.push(node);
    }
    loop_ = append_bare<Loop>(builder_, DType::float32, as_span(operands), {states.size()});
  }

  /// `Result` is a LoopResult. `like` has its shape.
  template <class Result>
  constexpr int result(int value, int like = -1) {
    return result_of<Result>(builder_, loop_, value, like);
  }

  /// The same of any loop.
  template <class Result>
  static constexpr int result_of(Builder& builder, int loop, int value, int like = -1) {
    if (like < 0 && std::is_same_v<Result, LoopStack>) {
      const int turns = operand_of(builder, operand_of(builder, loop, Loop::turn), 0);
      like = append_outline<JoinedOutline>(builder, {turns, value});
    }
    return append_bare<Result>(builder, builder.dtype(value),
                               std::array{loop, value, like < 0 ? value : like});
  }

 private:
  Builder& builder_;
  int turn_;
  int loop_ = -1;
};

}  // namespace weft::detail
