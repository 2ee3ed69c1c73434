#pragma once

#include <weft/expr/spelling.hpp>
#include <weft/graph/node.hpp>
#include <weft/graph/selection.hpp>
#include <weft/ops/ops.hpp>

namespace weft::detail {

/// What a Graph needs of an op's struct, beyond its OpInfo. Attributes come as words, or null for the
/// defaults.
struct GraphOp {
  const OpInfo* info;
  DType (*result_type)(DType operand);
  GradientRule<GraphBuilder> gradient = nullptr;
  /// Spells the attributes, and may refuse the node or change its shape.
  void (*describe)(const Index* attributes, KnownShapes in, Node& node) = nullptr;
  bool is_checked_by_describe = false;  // and not only spelled
  Index (*flops)(const Index* attributes, Shapes in, const Shape& result) = nullptr;
  Shape (*scratch_shape)(const Index* attributes, Shapes in) = nullptr;
};

template <class Op>
void describe_node(const Index* attributes, KnownShapes in, Node& node) {
  using A = typename Op::Attributes;
  const A given = attributes == nullptr ? A{} : decode<A>(attributes, true);
  if constexpr (requires { Op::refuse(given); }) Op::refuse(given);
  if constexpr (requires { Op::declared_shape(given); }) node.shape = Op::declared_shape(given);
  node.attributes = spell_op<Op>(given, in);
}

template <class Op>
inline constexpr GraphOp graph_op_of = [] {
  using A = typename Op::Attributes;
  GraphOp op{&op_info<Op>, Op::result_type};
  if constexpr (compiles_gradients) op.gradient = apply_gradient_rule<Op, float, GraphBuilder>;
  if constexpr (!std::is_same_v<A, NoAttributes>) op.describe = describe_node<Op>;
  op.is_checked_by_describe =
      requires(A given) { Op::refuse(given); } || requires(A given) { Op::declared_shape(given); };
  if constexpr (Op::kind != Kind::elementwise) {
    op.flops = [](const Index* words, Shapes in, const Shape& result) {
      return Op::flops(decode<A>(words), in, result);
    };
  }
  if constexpr (requires { Op::scratch_shape; })
    op.scratch_shape = [](const Index* words, Shapes in) { return Op::scratch_shape(decode<A>(words), in); };
  return op;
}();

/// A Graph holds no kernels, and yet a Session must run ops that it has never heard of. So a back end
/// declares `enrol(Enrolling<Op>)`, which compiles and registers the op's kernels, and which is found if the
/// file that adds the op includes that back end.
template <class Op>
struct Enrolling {};

/// The same for a second back end, beside the CPU's.
template <class Op>
struct EnrollingOnDevices {};

#ifdef WEFT_COMPILED
const GraphOp& listed_graph_op(int position);
#endif

template <class Op>
const GraphOp& graph_op() {
#ifdef WEFT_COMPILED
  if constexpr (constexpr int position = position_in_list<Op>(ListedOps{}); position >= 0) {
    return listed_graph_op(position);
  } else
#endif
  {
    if constexpr (requires { enrol(Enrolling<Op>{}); }) enrol(Enrolling<Op>{});
    if constexpr (requires { enrol(EnrollingOnDevices<Op>{}); }) enrol(EnrollingOnDevices<Op>{});
    return graph_op_of<Op>;
  }
}

}  // namespace weft::detail
