#pragma once

#include <limits>
#include <optional>
#include <string_view>

#include <weft/core/broadcast.hpp>
#include <weft/interchange/onnx/export/draft.hpp>
#include <weft/interchange/onnx/format/model_io.hpp>

// Elementwise formulas on terms, as in `where(x < 0, 1 - x, exp(x))`. Each operator or function adds a step.
// Arithmetic on single int64 constants is worked out instead, so that known extents stay known.
namespace weft::detail::onnx_export {

/// A step with one result, which has the first input's type unless one is given.
WEFT_SHARED inline Term call(std::string_view op, const Terms& inputs, const Shape& shape,
                             Attributes attributes = {}, std::optional<DType> dtype = {}) {
  return inputs[0].draft->add({std::string(op), inputs, std::move(attributes)},
                              {{dtype.value_or(inputs[0].dtype), shape}})[0];
}

/// The same for an op that broadcasts its inputs.
WEFT_SHARED inline Term elementwise(std::string_view op, const Terms& inputs, Attributes attributes = {},
                                    std::optional<DType> dtype = {}) {
  Shape shape;
  for (const Term& input : inputs) shape = broadcast_shapes(op, shape, input.shape());
  return call(op, inputs, shape, std::move(attributes), dtype);
}

inline Term number_like(const Term& x, double value) { return x.draft->number(x.dtype, value); }

/// The value of an int64 constant of one element.
inline std::optional<Index> known_integer(const Term& x) {
  const auto& value = x.facts().value;
  if (!value || x.facts().is_named || x.dtype != DType::int64 || value->size() != 1) return std::nullopt;
  return *value->data<Index>();
}

/// An operand of a formula. A number takes the type of the term beside it.
// NOLINTBEGIN(google-explicit-constructor)
struct TermOrNumber {
  Term term{};
  double number = 0;

  TermOrNumber(const Term& given) : term(given) {}
  template <class Number>
    requires std::is_arithmetic_v<Number>
  TermOrNumber(Number given) : number(static_cast<double>(given)) {}

  Term beside(const TermOrNumber& other) const {
    return term.exists() ? term : number_like(other.term, number);
  }
};
// NOLINTEND(google-explicit-constructor)

inline Term cast(const Term& x, DType to) {
  return x.dtype == to ? x : elementwise("Cast", {x}, {{"to", static_cast<Index>(to_onnx_type(to))}}, to);
}

/// In a type that every op and runtime has: floats, int32 or int64.
inline Term widened(const Term& x) {
  if (is_floating(x.dtype) || x.dtype == DType::int32) return x;
  return cast(x, size_of(x.dtype) < 4 ? DType::int32 : DType::int64);
}

/// An op of two operands. `fold` is for small integers, such as extents.
WEFT_SHARED inline Term arithmetic(std::string_view op, const TermOrNumber& left, const TermOrNumber& right,
                                   Index (*fold)(Index, Index)) {
  const Term a = left.beside(right);
  const Term b = right.beside(left);
  const auto is_small = [](const Term& x) {
    const auto value = known_integer(x);
    return value && x.rank() <= 1 && *value > -(Index{1} << 31) && *value < Index{1} << 31;
  };
  if (is_small(a) && is_small(b)) {
    const Index result = fold(*known_integer(a), *known_integer(b));
    return a.rank() + b.rank() == 0 ? a.draft->constant(Tensor(result)) : a.draft->integers({result});
  }
  const auto changes_nothing = [&](const Term& x, const Term& other) {
    const bool adds = op == "Add" || op == "Sub";
    return (adds || op == "Mul" || op == "Div") && known_integer(x) == (adds ? 0 : 1) &&
           x.rank() <= other.rank();
  };
  if (changes_nothing(b, a)) return a;
  if ((op == "Add" || op == "Mul") && changes_nothing(a, b)) return b;
  return elementwise(op, {a, b});
}

inline Term operator+(const TermOrNumber& a, const TermOrNumber& b) {
  return arithmetic("Add", a, b, [](Index x, Index y) { return x + y; });
}
inline Term operator-(const TermOrNumber& a, const TermOrNumber& b) {
  return arithmetic("Sub", a, b, [](Index x, Index y) { return x - y; });
}
inline Term operator*(const TermOrNumber& a, const TermOrNumber& b) {
  return arithmetic("Mul", a, b, [](Index x, Index y) { return x * y; });
}
inline Term operator/(const TermOrNumber& a, const TermOrNumber& b) {
  return arithmetic("Div", a, b, [](Index x, Index y) { return y == 0 ? 0 : x / y; });
}
inline Term operator-(const Term& x) { return is_floating(x.dtype) ? elementwise("Neg", {x}) : 0 - x; }

inline Term minimum(const TermOrNumber& a, const TermOrNumber& b) { return arithmetic("Min", a, b, lesser); }
inline Term maximum(const TermOrNumber& a, const TermOrNumber& b) { return arithmetic("Max", a, b, greater); }

inline Term compared(std::string_view op, const TermOrNumber& a, const TermOrNumber& b) {
  return elementwise(op, {a.beside(b), b.beside(a)}, {}, DType::boolean);
}
inline Term equal(const TermOrNumber& a, const TermOrNumber& b) { return compared("Equal", a, b); }
inline Term operator<(const TermOrNumber& a, const TermOrNumber& b) { return compared("Less", a, b); }
inline Term operator>(const TermOrNumber& a, const TermOrNumber& b) { return compared("Greater", a, b); }
inline Term operator<=(const TermOrNumber& a, const TermOrNumber& b) { return compared("LessOrEqual", a, b); }
inline Term operator>=(const TermOrNumber& a, const TermOrNumber& b) {
  return compared("GreaterOrEqual", a, b);
}

inline Term operator!(const Term& x) { return elementwise("Not", {x}); }
inline Term operator~(const Term& x) { return elementwise("BitwiseNot", {x}); }
inline Term operator&(const Term& a, const Term& b) {
  return elementwise(a.dtype == DType::boolean ? "And" : "BitwiseAnd", {a, b});
}
inline Term operator|(const Term& a, const Term& b) {
  return elementwise(a.dtype == DType::boolean ? "Or" : "BitwiseOr", {a, b});
}
inline Term operator^(const Term& a, const Term& b) {
  return elementwise(a.dtype == DType::boolean ? "Xor" : "BitwiseXor", {a, b});
}

// Of unsigned integers.
inline Term operator<<(const Term& x, const TermOrNumber& count) {
  return elementwise("BitShift", {x, count.beside(x)}, {{"direction", "LEFT"}});
}
inline Term operator>>(const Term& x, const TermOrNumber& count) {
  return elementwise("BitShift", {x, count.beside(x)}, {{"direction", "RIGHT"}});
}

/// Of integers, with the divisor's sign.
inline Term modulo(const Term& a, const Term& b) { return elementwise("Mod", {a, b}); }

WEFT_SHARED inline Term where(const Term& condition, const TermOrNumber& yes, const TermOrNumber& no) {
  const Term a = yes.beside(no);
  const Term wide = widened(a);
  return cast(elementwise("Where", {condition, wide, widened(no.beside(yes))}, {}, wide.dtype), a.dtype);
}

inline Term abs(const Term& x) { return elementwise("Abs", {x}); }
inline Term sign(const Term& x) { return elementwise("Sign", {x}); }
inline Term sqrt(const Term& x) { return elementwise("Sqrt", {x}); }
inline Term exp(const Term& x) { return elementwise("Exp", {x}); }
inline Term log(const Term& x) { return elementwise("Log", {x}); }
inline Term sin(const Term& x) { return elementwise("Sin", {x}); }
inline Term cos(const Term& x) { return elementwise("Cos", {x}); }
inline Term is_nan(const Term& x) { return elementwise("IsNaN", {x}, {}, DType::boolean); }
inline Term is_inf(const Term& x) { return elementwise("IsInf", {x}, {}, DType::boolean); }

inline Term negated_where(const Term& condition, const Term& x) {
  return x * where(condition, -1, number_like(x, 1));
}

/// `a / b`, but 0 where `b` is 0.
inline Term quotient_or_zero(const Term& a, const Term& b) {
  return where(equal(b, 0), 0, a / (is_floating(b.dtype) ? b : where(equal(b, 0), 1, b)));
}

/// `widened`, in the same order even for uint64. `unordered` undoes it.
inline Term ordered(const Term& x) {
  if (x.dtype != DType::uint64) return widened(x);
  return widened(x) ^ x.draft->constant(Tensor(std::numeric_limits<Index>::lowest()));
}

inline Term unordered(const Term& x, DType dtype) {
  return cast(dtype == DType::uint64 ? ordered(cast(x, dtype)) : x, dtype);
}

}  // namespace weft::detail::onnx_export
