#pragma once

#include <algorithm>
#include <string>

#include <weft/core/floats.hpp>
#include <weft/interchange/tensorflow/import/interpreter.hpp>

// Branches, loops, calls and variables.
namespace weft::detail::inline WEFT_ISA::tensorflow {

/// Reading a variable gives its value of this moment, which later assignments leave alone.
Value snapshot(auto value) {
  const NodeRecord& record = value.builder()[value.node()];
  return record.value && !record.frozen ? identity(value) : value;
}

/// A handle stays the variable itself.
Value passed_on(const auto& op, int input) {
  const AttrValue& types = op.attr("T");
  const auto index = static_cast<std::size_t>(input);
  const auto type = types.list && index < types.list->type.size() ? types.list->type[index] : types.type;
  return type == DataType::DT_RESOURCE || op.node.op.starts_with("Ref") ? op.given(input)
                                                                        : snapshot(op[input]);
}

/// In TensorFlow an Identity of a reference variable shares its memory. So it has the value of this moment
/// here, and a later one for an op that waits for an assignment (see ImportedOp).
Value aliased(const auto& op) {
  const int position = op.expansion.referent(op.given(0));
  const NodeRecord& source = (*op.expansion.graph)[position];
  if (!source.value || source.frozen || op.attr("T").type == DataType::DT_RESOURCE) return passed_on(op, 0);
  const Value alias = identity(op[0]);
  op.expansion.aliases[alias.node()] = position;
  return alias;
}

/// On a reference variable it gives the variable again, which a later op may assign to or read.
Value assigned(const auto& op, auto value) {
  const int position = op.expansion.referent(op.given(0));
  const NodeRecord& variable = (*op.expansion.graph)[position];
  op.expect(variable.value && !variable.frozen, "input 0 is not a variable, or is fed");
  if (value.dtype() != variable.dtype || (variable.shape && !may_equal(*variable.shape, op.shape_of(value))))
    fail<ShapeError>("the variable \"", variable.name, "\" cannot take ", value.dtype(), " of shape ",
                     op.shape_of(value));
  const auto stored = snapshot(value);
  op.expansion.assigned[position] = stored;
  if (op.node.op.ends_with("VariableOp")) return op.done();
  const Value reference = identity(stored);
  op.expansion.references[reference.node()] = position;
  return reference;
}

/// The first elements of an Assert's input, as TensorFlow shows those of a vector.
inline std::string shown(const NodeDefUse& op, int input) {
  constexpr Index most_shown = 1000;
  const auto& types = op.attr("T").list;
  const auto index = static_cast<std::size_t>(input - 1);
  const Tensor& tensor = op.expansion.value_of(op[input]);
  const Shape& shape = tensor.shape();
  const bool is_text = types && index < types->type.size() && types->type[index] == DataType::DT_STRING &&
                       tensor.dtype() == DType::uint8 && !shape.empty();
  const auto element = [&](Index at) {
    if (!is_text) return visit_dtype(tensor.dtype(), [&]<class T>(T) { return text(+tensor.data<T>()[at]); });
    const auto width = static_cast<std::size_t>(shape.back());
    std::string_view padded = bytes_of(tensor).substr(static_cast<std::size_t>(at) * width, width);
    return printable(take_until(padded, {"\0", 1}));
  };
  const Index count = is_text ? extent_product(shape, 0, shape.size() - 1) : tensor.size();
  const Index wanted = op.integer("summarize", 3);
  const Index last = lesser(count, wanted < 0 ? most_shown : lesser(wanted, most_shown));
  std::string all;
  for (Index at = 0; at < last; ++at) all += (at > 0 ? " " : "") + element(at);
  return last < count ? all + "..." : all;
}

inline Values from(const Values& values, std::ptrdiff_t first) {
  return {values.begin() + first, values.end()};
}

/// A call without results gets a stand-in, for control edges to wait on.
inline Values or_done(const NodeDefUse& op, Values results) {
  return results.empty() ? Values{op.done()} : results;
}

WEFT_SHARED inline void add_control_ops(Converters& table) {
  add<"NoOp">(table, [](auto& op) { return op.done(); });
  add<"Identity RefIdentity Snapshot EnsureShape LoopCond Enter RefEnter Exit RefExit NextIteration "
      "RefNextIteration">(table, [](auto& op) {
    op.attributes.pass_over("frame_name is_constant");  // loops are found before any op runs
    const auto& declared = op.attr("shape").shape;
    if (const auto shape = declared ? to_shape(*declared) : std::nullopt;
        shape && !may_equal(op.partial_shape(op[0]), *shape))
      fail<ShapeError>("shape ", op.partial_shape(op[0]), " does not fit ", *shape);
    return op.node.op == "Identity" ? aliased(op) : passed_on(op, 0);
  });
  add<"IdentityN">(table, [](auto& op) {
    Values results;
    for (int input = 0; input < op.size(); ++input) results.push_back(passed_on(op, input));
    return or_done(op, results);
  });
  add<"CheckNumerics">(table, [](auto& op) {
    op.expect(op.is_true(all(abs(op[0]) < infinity)), printable(op.attr("message").s.value_or("")),
              ": the tensor holds an infinity or a NaN");
    return op[0];
  });
  add<"StopGradient">(table, [](auto& op) { return stop_gradient(op[0]); });
  add<"PreventGradient">(table,
                         [](auto& op) { return prevent_gradient(op[0], op.attr("message").s.value_or("")); });
  add<"PlaceholderWithDefault">(table, [](auto& op) {
    op.attributes.pass_over("shape");  // the importer gives it to the node, which checks its feeds
    return snapshot(op[0]);
  });
  add<"Assert">(table, [](auto& op) {
    if (op.is_true(op[0])) return op.done();
    std::string message;
    for (int input = 1; input < op.size(); ++input) message += " [" + shown(op, input) + ']';
    fail<ValueError>("assertion failed:", message);
  });
  add<"Switch RefSwitch">(table, [](auto& op) {
    Values results(2);
    results[op.is_true(op.of_rank(1, 0)) ? 1 : 0] = passed_on(op, 0);
    return results;
  });
  add<"Merge RefMerge">(table, [](auto& op) {
    const auto live = static_cast<int>(std::ranges::find_if(op.inputs, is_live) - op.inputs.begin());
    return Values{passed_on(op, live), op.number(DType::int32, live)};
  });
  add<"PartitionedCall StatefulPartitionedCall">(
      table, [](auto& op) { return or_done(op, op.caller.call(op.function("f"), op.inputs)); });
  add<"If StatelessIf">(table, [](auto& op) {
    const auto branch = op.function(op.is_true(op[0]) ? "then_branch" : "else_branch");
    op.attributes.pass_over("then_branch else_branch");
    return or_done(op, op.caller.call(branch, from(op.inputs, 1)));
  });
  add<"Case StatelessCase">(table, [](auto& op) {
    const auto& branches = op.required("branches").list;
    op.expect(branches && !branches->func.empty(), "it has no branches");
    const auto taken = (std::min)(static_cast<std::size_t>(op.scalar(0)), branches->func.size() - 1);
    return or_done(op, op.caller.call(op.function(branches->func[taken]), from(op.inputs, 1)));
  });

  add<"ReadVariableOp">(table, [](auto& op) { return snapshot(op[0]); });
  add<"IsVariableInitialized VarIsInitializedOp">(
      table, [](auto& op) { return op.number(DType::boolean, op.expansion.is_initialized(op.given(0))); });
  add<"Assign AssignVariableOp">(table, [](auto& op) { return assigned(op, op[1]); });
  add<"AssignAdd AssignAddVariableOp">(table, [](auto& op) { return assigned(op, op[0] + op[1]); });
  add<"AssignSub AssignSubVariableOp">(table, [](auto& op) { return assigned(op, op[0] - op[1]); });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
