#pragma once

#include <tuple>

#include <weft/ops/elementwise/cast.hpp>
#include <weft/ops/elementwise/operators.hpp>

namespace weft {
namespace detail {

struct Comparison : CheapOp {
  static constexpr int arity = 2;
  static constexpr Types types = Types::all;
  static constexpr DType operand_type(DType given) { return given == DType::boolean ? DType::uint8 : given; }
  static constexpr DType result_type(DType /*operand*/) { return DType::boolean; }
};

struct Equal : Comparison {
  static constexpr std::string_view name = "Equal";
  WEFT_INLINE static auto compute(auto a, auto b) { return a == b; }
};

struct NotEqual : Comparison {
  static constexpr std::string_view name = "NotEqual";
  static constexpr Meaning meaning = Meaning::differs;
  WEFT_INLINE static auto compute(auto a, auto b) { return ~(a == b); }
};

struct Less : Comparison {
  static constexpr std::string_view name = "Less";
  WEFT_INLINE static auto compute(auto a, auto b) { return a < b; }
};

struct LessEqual : Comparison {
  static constexpr std::string_view name = "LessEqual";
  WEFT_INLINE static auto compute(auto a, auto b) { return a <= b; }
};

struct Greater : Comparison {
  static constexpr std::string_view name = "Greater";
  WEFT_INLINE static auto compute(auto a, auto b) { return b < a; }
};

struct GreaterEqual : Comparison {
  static constexpr std::string_view name = "GreaterEqual";
  WEFT_INLINE static auto compute(auto a, auto b) { return b <= a; }
};

struct IsNan : Comparison {
  static constexpr std::string_view name = "IsNan";
  static constexpr int arity = 1;
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::is_nan(x); }
};

struct Logic : CheapOp {
  static constexpr int arity = 2;
  static constexpr Types types = Types::bools;
  static constexpr bool on_packs = true;
};

struct LogicalAnd : Logic {
  static constexpr std::string_view name = "LogicalAnd";
  WEFT_INLINE static auto compute(const auto& a, const auto& b) { return a & b; }
};

struct LogicalOr : Logic {
  static constexpr std::string_view name = "LogicalOr";
  WEFT_INLINE static auto compute(const auto& a, const auto& b) { return a | b; }
};

struct LogicalXor : Logic {
  static constexpr std::string_view name = "LogicalXor";
  WEFT_INLINE static auto compute(const auto& a, const auto& b) { return a ^ b; }
};

struct LogicalNot : Logic {
  static constexpr std::string_view name = "LogicalNot";
  static constexpr int arity = 1;
  WEFT_INLINE static auto compute(const auto& x) { return ~x; }
};

struct Where : CheapOp {
  static constexpr std::string_view name = "Where";
  static constexpr Meaning meaning = Meaning::selects;
  static constexpr Flow flow = Flow::drops;
  static constexpr int arity = 3;
  static constexpr Types types = Types::all;
  static constexpr bool on_packs = true;
  static constexpr Role role(int operand) { return operand == 0 ? Role::condition : Role::data; }
  template <class V>
  WEFT_INLINE static V compute(const auto& condition, const V& a, const V& b) {
    return Math<V>::select(condition, a, b);
  }
  static constexpr auto gradient(auto g, auto /*y*/, auto condition, auto /*a*/, auto /*b*/) {
    return std::tuple(no_gradient, only_where(condition, g), only_where(!condition, g));
  }
};

}  // namespace detail

WEFT_OPERATOR(==, Equal)
WEFT_OPERATOR(!=, NotEqual)
WEFT_OPERATOR(<, Less)
WEFT_OPERATOR(<=, LessEqual)
WEFT_OPERATOR(>, Greater)
WEFT_OPERATOR(>=, GreaterEqual)
WEFT_UNARY(isnan, IsNan)

// NumPy's spellings are in bitwise.hpp.
WEFT_OPERATOR(&&, LogicalAnd)
WEFT_OPERATOR(||, LogicalOr)
WEFT_PREFIX_OPERATOR(!, LogicalNot)

/// `a` where the condition holds and `b` elsewhere. The branch not taken adds nothing to a gradient, not even
/// NaN.
template <class Condition, class A, class B>
  requires detail::Operand<Condition> && detail::Operand<A> && detail::Operand<B>
WEFT_INLINE constexpr detail::Applied<detail::Where, Condition, A, B> where(Condition&& condition, A&& a,
                                                                            B&& b) {
  return weft::apply<detail::Where>(std::forward<Condition>(condition), std::forward<A>(a),
                                    std::forward<B>(b));
}

}  // namespace weft
