#pragma once

#include <map>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include <weft/core/device.hpp>
#include <weft/cuda/source/spelling.hpp>

// An elementwise op's `compute` becomes CUDA source by being called on *symbols*, which note what is done to
// them. They take the operators and functions of an xsimd batch, so a user's op needs no second definition.
// Each becomes a call of the function of that name in device_math.hpp.
namespace weft::detail::gpu {
namespace symbolic {

/// A call on other phrases, or with none, an operand or a number.
struct Phrase {
  std::string head;
  std::vector<std::shared_ptr<const Phrase>> operands{};
  bool is_number = false;
};

#define WEFT_SYMBOL_OPERATOR(symbol, Result, function)                        \
  friend Symbol<Result> operator symbol(const Symbol & a, const Symbol & b) { \
    return Symbol<Result>::call(function, a, b);                              \
  }
#define WEFT_SYMBOL_ARITHMETIC(symbol, function) \
  WEFT_SYMBOL_OPERATOR(symbol, T, function)      \
  Symbol& operator symbol##=(const Symbol & other) { return *this = *this symbol other; }

template <class T>
class Symbol {
 public:
  using value_type = T;
  using batch_bool_type = Symbol<bool>;

  std::shared_ptr<const Phrase> phrase;

  Symbol() : Symbol(0) {}
  explicit Symbol(Phrase given) : phrase(std::make_shared<const Phrase>(std::move(given))) {}

  template <class Number>
    requires std::is_arithmetic_v<Number>
  Symbol(Number number)  // NOLINT(google-explicit-constructor)
      : Symbol(
            std::is_same_v<T, bool>
                ? Phrase{number == Number{} ? "false" : "true"}
                : Phrase{spell_number(std::conditional_t<std::is_floating_point_v<T>, double, Index>(number)),
                         {},
                         true}) {}

  /// 1 where the mask holds, and 0 elsewhere.
  template <std::same_as<bool> Mask>
  explicit Symbol(const Symbol<Mask>& mask) : Symbol(call("select", mask, Symbol(1), Symbol(0))) {}

  static Symbol broadcast(T number) { return number; }

  static Symbol call(std::string function, const auto&... operands) {
    return Symbol(Phrase{std::move(function), {operands.phrase...}});
  }

  WEFT_SYMBOL_ARITHMETIC(+, "add")
  WEFT_SYMBOL_ARITHMETIC(-, "sub")
  WEFT_SYMBOL_ARITHMETIC(*, "mul")
  WEFT_SYMBOL_ARITHMETIC(/, "divide")
  WEFT_SYMBOL_ARITHMETIC(&, "bitwise_and")
  WEFT_SYMBOL_ARITHMETIC(|, "bitwise_or")
  WEFT_SYMBOL_ARITHMETIC(^, "bitwise_xor")
  WEFT_SYMBOL_ARITHMETIC(<<, "left_shift")
  WEFT_SYMBOL_ARITHMETIC(>>, "right_shift")
  WEFT_SYMBOL_OPERATOR(&&, T, "bitwise_and")
  WEFT_SYMBOL_OPERATOR(||, T, "bitwise_or")
  WEFT_SYMBOL_OPERATOR(==, bool, "equal")
  WEFT_SYMBOL_OPERATOR(!=, bool, "not_equal")
  WEFT_SYMBOL_OPERATOR(<, bool, "less")
  WEFT_SYMBOL_OPERATOR(<=, bool, "less_equal")
  WEFT_SYMBOL_OPERATOR(>, bool, "greater")
  WEFT_SYMBOL_OPERATOR(>=, bool, "greater_equal")

  Symbol operator+() const { return *this; }
  Symbol operator-() const { return call("negate", *this); }
  Symbol operator~() const { return call("invert", *this); }
  Symbol<bool> operator!() const { return *this == Symbol(0); }
};

#undef WEFT_SYMBOL_ARITHMETIC
#undef WEFT_SYMBOL_OPERATOR

template <class T>
Symbol<T> select(const Symbol<bool>& condition, const Symbol<T>& a,
                 const std::type_identity_t<Symbol<T>>& b) {
  return Symbol<T>::call("select", condition, a, b);
}

/// Thrown where an op asks for a symbol's value.
struct Branches {};

template <class T>
bool any(const Symbol<T>& /*mask*/) {
  throw Branches{};
}
template <class T>
bool all(const Symbol<T>& mask) {
  return any(mask);
}
template <class T>
bool none(const Symbol<T>& mask) {
  return any(mask);
}

}  // namespace symbolic

using symbolic::Phrase;
using symbolic::Symbol;

/// Writes a phrase as a pattern, whose numbers have the given type.
class PatternWriter {
 public:
  static std::string write(const Phrase& whole, DType dtype) {
    PatternWriter writer(dtype);
    writer.count_uses(whole);
    const std::string result = writer.spell(whole);
    return writer.names_.empty() ? result : text("[&] { ", writer.statements_, "return ", result, "; }()");
  }

 private:
  explicit PatternWriter(DType dtype) : dtype_(dtype) {}

  void count_uses(const Phrase& phrase) {
    if (uses_[&phrase]++ > 0) return;
    for (const auto& operand : phrase.operands) count_uses(*operand);
  }

  // A call that is used twice gets a name.
  std::string spell(const Phrase& phrase) {
    if (phrase.operands.empty())
      return phrase.is_number ? text(type_name(dtype_), '(', phrase.head, ')') : phrase.head;
    if (const auto named = names_.find(&phrase); named != names_.end()) return named->second;
    std::string code = phrase.head + '(';
    for (const auto& operand : phrase.operands)
      code += (&operand == phrase.operands.data() ? "" : ", ") + spell(*operand);
    code += ')';
    if (uses_[&phrase] == 1) return code;
    const std::string name = text('t', names_.size());
    statements_ += text("const auto ", name, " = ", code, "; ");
    return names_[&phrase] = name;
  }

  DType dtype_;
  std::map<const Phrase*, int> uses_;
  std::map<const Phrase*, std::string> names_;
  std::string statements_;
};

}  // namespace weft::detail::gpu
