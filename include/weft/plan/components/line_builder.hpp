#pragma once

#include <initializer_list>

#include <weft/plan/components/component_plan.hpp>

namespace weft::detail {

/// Makes the lines of a component stage. Equal lines are one, and what is known of constants is worked out:
/// the gradient of a slice is mostly zeros, and so are the counts that say which of its elements are used.
class LineBuilder {
 public:
  ScratchList<ComponentLine> lines;

  constexpr int load(DType dtype, int read, int component, bool varies) {
    return lines.push({Form::load, dtype, varies, 0, {read, component}});
  }

  constexpr int constant(DType dtype, Literal literal) {
    return intern({Form::constant, dtype, false, 0, {}, 0, nullptr, literal});
  }

  /// A zero that stands for no term at all, so that adding it keeps even the sign of another zero.
  constexpr int nothing(DType dtype) { return intern({Form::constant, dtype, false, 0, {1}}); }

  constexpr int arithmetic(Form form, int a, int b, int c = -1) {
    const DType dtype = lines[a].dtype;
    if (form == Form::fma && is_nothing(c)) return arithmetic(Form::multiply, a, b);
    if (form == Form::add && (is_nothing(a) || is_nothing(b))) return is_nothing(a) ? b : a;
    if (form == Form::add && is_count(a) && is_count(b))
      return constant(dtype, Literal::of(value(a) + value(b)));
    return intern({form, dtype, false, c < 0 ? 2 : 3, {a, b, c < 0 ? a : c, a}});
  }

  /// Whether `repeat` never needs an op's own kernel.
  static constexpr bool replaces(const Instruction& line) {
    return line.op->meaning == Meaning::passes ||
           (line.op->algebra != Algebra::other && is_floating(line.dtype));
  }

  /// One line of a fused stage, on other operands.
  constexpr int repeat(const Instruction& line, const int* in) {
    if (line.form == Form::copy || line.form == Form::reciprocal)
      return in[0];  // no line reads the reciprocal
    if (line.form == Form::quotient) return arithmetic(Form::divide, in[0], in[1]);
    if (line.form != Form::op) return arithmetic(line.form, in[0], in[1], in[2]);
    const OpInfo& op = *line.op;
    if (op.meaning == Meaning::passes) return in[0];
    if (op.meaning == Meaning::differs && is_count(in[0]) && is_count(in[1]))
      return constant(DType::boolean, Literal::of(value(in[0]) != value(in[1])));
    if (op.meaning == Meaning::selects && lines[in[0]].form == Form::constant) {
      const int chosen = in[lines[in[0]].literal.bits != 0 ? 1 : 2];
      return chosen == in[2] && is_count(chosen) && value(chosen) == 0 ? nothing(line.dtype) : chosen;
    }
    if (replaces(line)) {
      constexpr Form by_algebra[]{Form::op,       Form::add,      Form::subtract,
                                  Form::multiply, Form::multiply, Form::divide};
      return arithmetic(by_algebra[static_cast<int>(op.algebra)], in[0], in[1]);
    }
    return intern(
        {Form::op, line.dtype, false, line.operand_count, {in[0], in[1], in[2], in[3]}, line.node, &op});
  }

  /// Two terms of a reduction, as one.
  constexpr int combine(const OpInfo& op, int node, int a, int b) {
    const bool adds = op.meaning != Meaning::other && is_floating(lines[a].dtype);
    return adds ? arithmetic(Form::add, a, b)
                : intern({Form::op, lines[a].dtype, false, 2, {a, b, a, a}, node, &op});
  }

  constexpr bool is_nothing(int line) const {
    return lines[line].form == Form::constant && lines[line].operands[0] == 1;
  }

 private:
  constexpr double value(int line) const { return lines[line].literal.as<double>(); }

  /// Whether it is a small whole number of a floating type, which adds up exactly.
  constexpr bool is_count(int line) const {
    const Index bits = lines[line].literal.bits;
    return lines[line].form == Form::constant && is_floating(lines[line].dtype) && bits >= 0 &&
           bits <= Literal::of(0x1p20).bits && value(line) == static_cast<int>(value(line));
  }

  constexpr int intern(ComponentLine line) {
    Hash hash = mix(static_cast<Hash>(line.form), line.literal.bits);
    for (int i = 0; i < line.operand_count; ++i) {
      hash = mix(hash, line.operands[i]);
      line.varies = line.varies || lines[line.operands[i]].varies;
    }
    const int known = index_.find(hash, [&](int index) {
      const ComponentLine& other = lines[index];
      // GCC 12 crashes on a constant expression that tests two neighbouring bytes with `&&`.
      if (other.form != line.form) return false;
      bool same = other.dtype == line.dtype && other.literal.bits == line.literal.bits &&
                  same_address(other.op, line.op);
      for (int i = 0; i < max_fused_operands; ++i) same = same && other.operands[i] == line.operands[i];
      return same;
    });
    if (known >= 0) return known;
    index_.insert(hash, lines.size());
    return lines.push(line);
  }

  BasicHashIndex<InScratch> index_;
};

}  // namespace weft::detail
