#pragma once

#include <weft/ops/loops/run_loop.hpp>
#include <weft/plan/components/line_passes.hpp>
#include <weft/plan/summation.hpp>
#include <weft/transforms/lowering/item_kernels.hpp>

namespace weft::detail {

/// Spells out the body of a map on small static shapes as one component stage (see
/// plan/components/component_plan.hpp), whose long axis is the map's. What follows from constants is worked
/// out, so of a Jacobian's directions only the terms that are not 0 remain.
class ItemLines : StageDraft {
 public:
  /// The accesses are the body's items and captured values, and then its outputs. Their `stored` are nodes.
  static constexpr ComponentDraft of(const Trace& body, const List<int>& outputs, const LoopLayout& layout) {
    ItemLines draft(body, layout);
    draft.spell_out(outputs);
    drop_needless_masks(draft);
    fuse_products(draft);
    ComponentDraft made;
    made.stages.push(copy_stage(draft, 1, made));
    for (ItemAccess& access : made.accesses) {
      access.outer_axes = access.roles.size();
      access.interleaved = access.varies() && access.lines.count > 1;
    }
    return made;
  }

 private:
  constexpr ItemLines(const Trace& body, const LoopLayout& layout)
      : body_(body), layout_(layout), shapes_(static_shapes(body)), lines_of_(body.size()) {}

  constexpr const Shape& shape_of(int node) const { return shapes_[body_.nodes[node].shape_class]; }
  constexpr int count_of(int node) const { return component_count(shape_of(node)); }
  constexpr int operand(int node, int i) const { return operand_of(body_, node, i); }
  constexpr const Index* attributes(int node) const {
    return body_.words.begin() + body_.attributes(node).words.first;
  }

  constexpr void spell_out(const List<int>& outputs) {
    List<bool> is_needed(body_.size(), false);
    for (const int output : outputs) is_needed[output] = true;
    for (int node = body_.size() - 1; node >= 0; --node) {
      for (int i = 0; is_needed[node] && i < body_.nodes[node].operands.count; ++i)
        is_needed[operand(node, i)] |= body_.op(node).role(i) != Role::shape;
    }
    for (int node = 0; node < body_.size(); ++node) {
      if (is_needed[node] || body_.op(node).kind == Kind::input) lines_of_[node] = compute(node);
    }
    for (int i = 0; const int output : outputs) {
      const bool is_sum = i++ < layout_.sums;
      results.push({output, is_sum ? shape_of(output) : with_first(domain_axis(0), shape_of(output)),
                    lines_of_[output], is_sum});
    }
  }

  constexpr Range compute(int node) {
    const OpInfo& op = body_.op(node);
    if (op.kind == Kind::input) return input(node);
    if (op.kind == Kind::constant)
      return take(1, builder.constant(body_.dtype(node), body_.nodes[node].literal));
    if (op.kind == Kind::elementwise) return elementwise(node);
    List<Shape> shapes;
    for (const int each : operands_of(body_, node)) shapes.push(shape_of(each));
    const Shapes in(shapes.begin(), shapes.end());
    if (op.kind == Kind::view)
      return picked(lines_of_[operand(node, 0)], shape_of(node),
                    *op.place(attributes(node), in, row_major_strides(in[0]), shape_of(node)));
    if (op.kind == Kind::reduction)
      return summed(
          node, Summation::of_reduction(op.reduced_axes(attributes(node), in), in[0], shape_of(node).size()));
    if (op.has_contraction)
      return summed(node, Summation::of_product(*op.contraction(attributes(node), in), in, shape_of(node)));
    return op.meaning == Meaning::counts ? counted(node) : placed(node, in);
  }

  constexpr Range input(int node) {
    const int slot = body_.nodes[node].slot;
    if (slot < layout_.sums) return take(count_of(node), builder.nothing(body_.dtype(node)));
    const bool is_item = slot < layout_.sums + layout_.items;
    return load(node, body_.dtype(node),
                is_item ? with_first(domain_axis(0), shape_of(node)) : shape_of(node));
  }

  constexpr Range counted(int node) {
    const Range lines = take(count_of(node));
    for (int at = 0; at < lines.count; ++at)
      pool[lines.first + at] = builder.constant(DType::int64, Literal::of(at));
    return lines;
  }

  constexpr Range broadcast(int node, const Shape& shape) {
    const Shape& own = shape_of(node);
    if (count_of(node) == component_count(shape)) return lines_of_[node];
    return picked(lines_of_[node], shape, {broadcast_strides(own, row_major_strides(own), shape.size())});
  }

  constexpr Range elementwise(int node) {
    Instruction line{Form::op, body_.dtype(node), 0, {}, node, {}, &body_.op(node)};
    Range from[max_fused_operands];
    for (; line.operand_count < body_.nodes[node].operands.count &&
           line.op->role(line.operand_count) != Role::shape;
         ++line.operand_count)
      from[line.operand_count] = broadcast(operand(node, line.operand_count), shape_of(node));
    const Range made = take(count_of(node));
    for (int component = 0; component < made.count; ++component) {
      int in[max_fused_operands];
      for (int i = 0; i < max_fused_operands; ++i)
        in[i] = pool[from[i < line.operand_count ? i : 0].first + component];
      const int known = folded(line, in[0], in[1]);
      pool[made.first + component] = known >= 0 ? known : builder.repeat(line, in);
    }
    return made;
  }

  constexpr bool is_constant(int line) const { return builder.lines[line].form == Form::constant; }
  constexpr Index bits_of(int line) const { return builder.lines[line].literal.bits; }
  constexpr bool is_one(int line) const {
    return is_constant(line) && bits_of(line) == Literal::of(1.0).bits;
  }

  /// The mask of which a line is a positive multiple, as the counts of a gradient's uses often are, or -1.
  constexpr int mask_behind(int index) const {
    const ComponentLine& line = builder.lines[index];
    if (is_masking(builder, index))
      return is_constant(line.operands[1]) && bits_of(line.operands[1]) > 0 ? line.operands[0] : -1;
    const int mask = line.form == Form::add ? mask_behind(line.operands[0]) : -1;
    return mask >= 0 && mask == mask_behind(line.operands[1]) ? mask : -1;
  }

  /// What a line is known to give, or -1.
  constexpr int folded(const Instruction& line, int a, int b) {
    const OpInfo& op = *line.op;
    if (op.id == id_of<LogicalOr> && a == b) return a;
    if (op.meaning == Meaning::differs && is_constant(b) && bits_of(b) == 0 && mask_behind(a) >= 0)
      return mask_behind(a);
    if (!is_constant(a) && !is_constant(b)) return -1;
    if (op.id == id_of<LogicalAnd> || op.id == id_of<LogicalOr>) {
      if (!is_constant(a)) std::swap(a, b);
      return (bits_of(a) != 0) == (op.id == id_of<LogicalOr>) ? a : b;
    }
    const bool are_exact = is_floating(builder.lines[a].dtype) ? a == b && builder.is_nothing(a)
                                                               : is_constant(a) && is_constant(b);
    if (op.id == id_of<Equal> && are_exact)
      return builder.constant(DType::boolean, Literal::of(bits_of(a) == bits_of(b)));
    if (!is_floating(line.dtype)) return -1;
    if (op.algebra == Algebra::multiply) return product(a, b);
    if (op.algebra == Algebra::subtract && builder.is_nothing(b)) return a;
    return (op.algebra == Algebra::divide || op.meaning == Meaning::negates) && builder.is_nothing(a) ? a
                                                                                                      : -1;
  }

  constexpr int product(int a, int b) {
    if (builder.is_nothing(a) || is_one(b)) return a;
    return builder.is_nothing(b) || is_one(a) ? b : builder.arithmetic(Form::multiply, a, b);
  }

  /// A reduction, or a product of arrays.
  constexpr Range summed(int node, const Summation& loops) {
    const OpInfo& op = body_.op(node);
    const DType dtype = body_.dtype(node);
    const TermOffsets first = term_offsets(loops, 0, shape_of(node), shape_of(operand(node, 0)));
    const TermOffsets second = term_offsets(loops, op.has_contraction ? 1 : 0, shape_of(node),
                                            shape_of(operand(node, op.has_contraction ? 1 : 0)));
    const bool has_bias =
        op.has_contraction && body_.nodes[node].operands.count > 2 && op.role(2) == Role::data;
    const Range bias = has_bias ? broadcast(operand(node, 2), shape_of(node)) : Range{};
    const Range totals = take(count_of(node));
    for (int component = 0; component < totals.count; ++component) {
      int total = has_bias ? pool[bias.first + component] : -1;
      for (int term = 0; term < first.summed.size(); ++term) {
        int line = pool[lines_of_[operand(node, 0)].first + first.at(component, term)];
        if (op.has_contraction)
          line = product(line, pool[lines_of_[operand(node, 1)].first + second.at(component, term)]);
        total = total < 0            ? line
                : op.has_contraction ? builder.arithmetic(Form::add, total, line)
                                     : builder.combine(op, node, total, line);
      }
      if (op.meaning == Meaning::averages)
        total = builder.arithmetic(Form::divide, total,
                                   builder.constant(dtype, Literal::of(1.0 * first.summed.size())));
      pool[totals.first + component] = total;
    }
    return totals;
  }

  /// A join, or the gradient of a view.
  constexpr Range placed(int node, Shapes in) {
    const OpInfo& op = body_.op(node);
    const Dims strides = row_major_strides(shape_of(node));
    const Range whole = take(count_of(node), builder.nothing(body_.dtype(node)));
    Placement placement =
        op.has_place ? *op.place(attributes(node), in.subspan(1), strides, in[0]) : Placement{strides};
    for (const int part : body_.operands(node).first(op.has_place ? 1 : in.size())) {
      int next = lines_of_[part].first;
      for (const Index offset : offsets_of(shape_of(part), placement.strides, placement.offset))
        pool[whole.first + static_cast<int>(offset)] = pool[next++];
      if (op.has_place) break;
      const int axis = std::countr_zero(op.cut_axes(attributes(node), strides.size()).bits);
      placement.offset += shape_of(part)[axis] * strides[axis];
    }
    return whole;
  }

  const Trace& body_;
  LoopLayout layout_;
  List<Shape> shapes_;    // by class
  List<Range> lines_of_;  // by node: in the pool
};

}  // namespace weft::detail
