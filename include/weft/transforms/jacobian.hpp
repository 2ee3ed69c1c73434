#pragma once

#include <weft/expr/static_shapes.hpp>
#include <weft/ops/linalg/group_axes.hpp>
#include <weft/ops/shape/concat.hpp>
#include <weft/ops/shape/reorder.hpp>
#include <weft/ops/shape/slice.hpp>
#include <weft/ops/sources/positions.hpp>
#include <weft/transforms/loop_tangent.hpp>

// A Jacobian is a loop with no state, over the directions: each turn takes the derivative along one element
// of the input, or of one element of the result. Lowering then takes all the turns at once.
namespace weft::detail {

enum class JacobianMode : std::uint8_t {
  forward,
  reverse,
  by_shapes,  ///< Both are there, and the one that would need more directions gets none.
};

/// The Jacobians of one result by some inputs. Each has its input's type.
template <class Builder>
class Jacobians {
 public:
  constexpr Jacobians(Builder& builder, int result, std::span<const int> inputs)
      : builder_(builder),
        result_(result),
        value_(result),
        inputs_(inputs),
        first_(*std::ranges::min_element(inputs)) {}

  /// The mode with fewer directions, as far as that is known. A loop is better off in forward mode while its
  /// directions fit a register, since it then runs once and stores nothing.
  constexpr JacobianMode best_mode() {
    constexpr Index few = 16;  // so many directions cost less than compiling both modes does
    constexpr Index in_a_register = 4;
    if (has_imported_ops()) return JacobianMode::reverse;
    List<Shape> shapes;
    if constexpr (Builder::typed) shapes = static_shapes(builder_);
    const auto count_of = [&](int node) -> Index {
      if constexpr (Builder::typed) {
        return element_count(shapes[builder_.nodes[node].shape_class]);
      } else {
        return builder_[node].shape ? element_count(*builder_[node].shape) : dynamic;
      }
    };
    const Index rows = count_of(result_);
    Index columns = 0;
    for (const int input : inputs_)
      columns = columns < 0 || count_of(input) < 0 ? dynamic : columns + count_of(input);
    has_columns_ = count_of(inputs_.back()) > 0;
    if (inputs_.size() == 1 && has_columns_ && columns <= in_a_register && has_loops())
      return JacobianMode::forward;
    if (rows >= 0 && columns >= 0) return columns <= rows ? JacobianMode::forward : JacobianMode::reverse;
    if (greater(rows, columns) < 0 || greater(rows, columns) > few) return JacobianMode::by_shapes;
    return rows < 0 ? JacobianMode::forward : JacobianMode::reverse;
  }

  /// By input.
  constexpr List<int> in(JacobianMode mode) {
    is_chosen_later_ = mode == JacobianMode::by_shapes;
    List<int> found(static_cast<int>(inputs_.size()));
    if (mode != JacobianMode::forward) found = by_rows();
    for (int i = 0; const int input : inputs_) {
      int& jacobian = found[i++];
      if (mode == JacobianMode::forward) jacobian = by_columns(input);
      if (mode == JacobianMode::by_shapes) jacobian = end_to_end(jacobian, by_columns(input));
      const int flattened_rank = rank_of(mode == JacobianMode::forward ? input : result_);
      if (mode == JacobianMode::by_shapes || flattened_rank > 1 || flattened_rank == dynamic)
        jacobian = append_floating<ReshapeLike>(
            builder_, {jacobian, append_outline<JoinedOutline>(builder_, {result_, input})});
    }
    return found;
  }

  /// After `in`: the result, or an equal node that is computed beside the Jacobian.
  constexpr int value() const { return value_; }

 private:
  using Integers = HandleOf<Builder, Index>;

  constexpr int rank_of(int node) const { return known_rank(Integers(builder_, node)); }

  /// Their forward mode would expand each of them three times.
  constexpr bool has_imported_ops() const {
    if constexpr (!Builder::typed) {
      for (int node = first_; node <= result_; ++node) {
        if (builder_[node].deferred) return true;
      }
    }
    return false;
  }

  constexpr bool has_loops() const {
    for (int node = first_; node < result_; ++node) {
      if (is_a<LoopTurn>(builder_, node) && !known_attributes<LoopTurn>(builder_, node).independent)
        return true;
    }
    return false;
  }

  /// A vector with an element for each of a node's.
  constexpr int directions(int node, bool forward) {
    List<int> operands;
    operands.push(node);
    if (is_chosen_later_) operands.push(result_);
    for (int i = 0; is_chosen_later_ && i < std::ssize(inputs_); ++i) operands.push(inputs_.begin()[i]);
    return append_bare<Directions>(builder_, DType::boolean, as_span(operands), {forward});
  }

  /// Bools at a node's shape, of which the one at the turn's position is true.
  constexpr int one_hot(LoopMaker<Builder>& map, int turns, int node) {
    const Integers turn(builder_, map.item(positions(Integers(builder_, turns)).node(), map.turn()));
    return (positions(Integers(builder_, node)) == turn).node();
  }

  constexpr int converted(int node, DType wanted) {
    if (builder_.dtype(node) == wanted) return node;
    return wanted == DType::float32 ? append_floating<Cast<float>>(builder_, {node})
                                    : append_floating<Cast<double>>(builder_, {node});
  }

  constexpr int tangent_along(int input, int direction) {
    ForwardMode<Builder> forward(builder_, first_);
    forward.seed(input, direction);
    forward.run(std::array{result_});
    value_ = forward.value(result_);
    return converted(forward.tangent(result_), builder_.dtype(input));
  }

  /// With the result's axes, and then one for the input unless that is a scalar.
  constexpr int by_columns(int input) {
    CotangentMath math(builder_);
    if (rank_of(input) == 0 && !is_chosen_later_) return tangent_along(input, math.constant(input, 1));
    const int turns = directions(input, true);
    LoopMaker map(builder_, turns, true);
    const int column =
        tangent_along(input, math.masked({math.constant(input, 1), input, one_hot(map, turns, input)}));
    map.values.push(column);
    map.values.push(value_);
    map.close();
    if (value_ != result_)
      value_ = has_columns_ ? first_item(map.template result<LoopStack>(value_)) : result_;
    return append_floating<MoveAxis<false>>(builder_, {map.template result<LoopStack>(column)},
                                            record(builder_, StaticMove<StaticAxes<0>, StaticAxes<-1>>{}));
  }

  constexpr int first_item(int stack) {
    return append_floating<Slice>(builder_, {stack}, record(builder_, SlicingOf<StaticIndex<0>>{}));
  }

  // The mask keeps the slopes of the other elements, which may be infinite, out of a row.
  constexpr List<int> gradients_where(int mask) {
    Backward<Builder> backward(builder_, builder_.size(), inputs_, first_);
    backward.seed_with(result_, {CotangentMath(builder_).constant(result_, 1), result_, mask});
    backward.run();
    List<int> gradients;
    for (const int input : inputs_) gradients.push(backward.gradient(input));
    return gradients;
  }

  /// With one axis for the result unless that is a scalar, and then the input's.
  constexpr List<int> by_rows() {
    if (rank_of(result_) == 0 && !is_chosen_later_) return gradients_where(-1);
    const int turns = directions(result_, false);
    LoopMaker map(builder_, turns, true);
    map.values = gradients_where(one_hot(map, turns, result_));
    map.close();
    List<int> rows;
    for (const int value : map.values) rows.push(map.template result<LoopStack>(value));
    return rows;
  }

  constexpr int end_to_end(int first, int second) {
    const AttributeRef flat = record(builder_, Reshape::To<dynamic>{});
    const int start = append_floating<Reshape>(builder_, {first}, flat);
    return append_floating<Concat>(builder_, {start, append_floating<Reshape>(builder_, {second}, flat)},
                                   record(builder_, StaticAxes<0>{}));
  }

  Builder& builder_;
  int result_;
  int value_;
  std::span<const int> inputs_;
  int first_;
  bool is_chosen_later_ = false;
  bool has_columns_ = false;  // whether the last input is known to have elements
};

/// The tangents of some outputs, given those of some inputs, which must broadcast to them. An output may
/// become an equal node that is computed beside its tangent.
template <class Builder>
constexpr List<int> tangents_of(Builder& builder, std::span<int> outputs, std::span<const int> inputs,
                                std::span<const int> tangents) {
  ForwardMode<Builder> forward(builder, *std::ranges::min_element(inputs));
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const bool surely_fits = builder.same_shape(tangents[i], inputs[i]) ||
                             known_rank(HandleOf<Builder, bool>(builder, tangents[i])) == 0;
    forward.seed(inputs[i],
                 surely_fits ? tangents[i] : append_floating<BroadcastTo>(builder, {tangents[i], inputs[i]}));
  }
  forward.run(outputs);
  List<int> found;
  for (int& output : outputs) found.push(forward.tangent(std::exchange(output, forward.value(output))));
  return found;
}

/// The gradients of the sum of a result's elements.
template <class Builder>
constexpr List<int> gradients_of(Builder& builder, int result, std::span<const int> inputs) {
  Backward<Builder> backward(builder, builder.size(), inputs, *std::ranges::min_element(inputs));
  backward.seed(result);
  backward.run();
  List<int> found;
  for (const int input : inputs) found.push(backward.gradient(input));
  return found;
}

/// The result may become an equal node, as in `tangents_of`.
template <class Builder>
constexpr List<int> jacobians_of(Builder& builder, int& result, std::span<const int> inputs) {
  Jacobians jacobians(builder, result, inputs);
  List<int> found = jacobians.in(jacobians.best_mode());
  result = jacobians.value();
  return found;
}

/// The first derivatives by each input, and then those of each of them by each input.
template <class Builder>
constexpr List<int> hessians_of(Builder& builder, int& result, std::span<const int> inputs) {
  List<int> found = jacobians_of(builder, result, inputs);
  for (int i = 0; i < std::ssize(inputs); ++i) {
    for (const int block : Jacobians(builder, found[i], inputs).in(JacobianMode::forward)) found.push(block);
  }
  return found;
}

}  // namespace weft::detail
