#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include <weft/core/broadcast.hpp>
#include <weft/core/dtype.hpp>
#include <weft/core/list.hpp>
#include <weft/expr/attributes.hpp>

namespace weft {

/// The element types that an op accepts.
enum class Types : std::uint8_t { floats, numbers, bools, all };

namespace detail {

enum class Kind : std::uint8_t {
  input,
  constant,
  elementwise,  ///< `compute` on batches; fuses with its neighbours.
  reduction,    ///< `identity`, `combine` and `reduced_axes`; ends a fused stage.
  view,         ///< `place`: new strides over its first operand's memory.
  array,        ///< `run` on whole arrays.
};

/// What an operand is to its op. All `data` operands have one type, and `shape` operands are never read.
enum class Role : std::uint8_t { data, condition, index, shape };

/// The arithmetic that a plan may rewrite.
enum class Algebra : std::uint8_t { other, add, subtract, multiply, square, divide };

/// What becomes of a gradient on its way back through an op.
enum class Flow : std::uint8_t {
  mixes,   ///< Nothing is known of it, as in a matrix product.
  routes,  ///< Its elements are only moved, added up or negated.
  drops,   ///< The same, and some of the operand's elements may get none.
  scales,  ///< It is multiplied by a slope, which may be infinite or NaN.
};

inline constexpr int variadic = -1;

/// What `rank` returns for an axis that the operand lacks.
inline constexpr int bad_axis = -2;

using Shapes = std::span<const Shape>;
using Ranks = std::span<const int>;

/// Where a view's elements lie, relative to its operand's first.
struct Placement {
  Dims strides;
  Index offset = 0;
};

/// What every op has unless it says otherwise. docs/architecture.md describes each member.
struct OpBase {
  using Attributes = NoAttributes;
  static constexpr int arity = 1;
  static constexpr Types types = Types::floats;
  static constexpr int cost = 1;
  static constexpr Algebra algebra = Algebra::other;
  static constexpr int shape_like = -1;
  static constexpr bool keeps_axes = false;
  static constexpr Flow flow = Flow::mixes;
  static constexpr bool may_throw = false;
  static constexpr bool reads_text = false;
  static constexpr bool widens = false;
  static constexpr int variant = 0;

  static constexpr Role role(int /*operand*/) { return Role::data; }
  static constexpr DType operand_type(DType given) { return given; }
  static constexpr DType result_type(DType operand) { return operand; }
  static constexpr int rank(const auto& /*attributes*/, Ranks ranks) { return ranks[0]; }
  static constexpr Index flops(const auto& /*attributes*/, Shapes /*in*/, const Shape& /*result*/) {
    return 0;
  }
};

/// An op's struct with its type erased: all that does not depend on the element type or the instruction set.
struct OpInfo {
  std::string_view name;
  Kind kind = Kind::input;
  Hash id = 0;
  int cost = 0;
  Algebra algebra = Algebra::other;
  int shape_like = -1;
  bool keeps_axes = false;
  Flow flow = Flow::mixes;
  bool may_throw = false;
  Role (*role)(int operand) = OpBase::role;
  int (*rank)(const Index* attributes, Ranks) = nullptr;
  Shape (*shape)(const Index* attributes, Shapes) = nullptr;
  AxisSet (*reduced_axes)(const Index* attributes, Shapes) = nullptr;
  std::optional<Placement> (*place)(const Index* attributes, Shapes, const Dims& strides,
                                    const Shape& result) = nullptr;
};

template <class Op>
consteval OpInfo describe_op() {
  using A = typename Op::Attributes;
  OpInfo info{Op::name,       Op::kind,       Op::variant, Op::cost,      Op::algebra,
              Op::shape_like, Op::keeps_axes, Op::flow,    Op::may_throw, Op::role};
  for (const char letter : info.name) info.id = mix(info.id, letter);
  if constexpr (Op::kind != Kind::elementwise) {
    info.rank = [](const Index* words, Ranks ranks) {
      if constexpr (Op::shape_like >= 0) return ranks[Op::shape_like];
      return Op::rank(decode<A>(words), ranks);
    };
    info.shape = [](const Index* words, Shapes shapes) {
      return Op::shape(decode<A>(words, Op::reads_text), shapes);
    };
  }
  if constexpr (Op::kind == Kind::reduction) {
    info.reduced_axes = [](const Index* words, Shapes shapes) {
      return Op::reduced_axes(decode<A>(words), shapes);
    };
  }
  if constexpr (Op::kind == Kind::view) {
    info.place = [](const Index* words, Shapes shapes, const Dims& strides,
                    const Shape& result) -> std::optional<Placement> {
      return Op::place(decode<A>(words), shapes, strides, result);
    };
  }
  return info;
}

template <class Op>
inline constexpr OpInfo op_info = describe_op<Op>();

inline constexpr OpInfo input_info{"Input", Kind::input};
inline constexpr OpInfo constant_info{"Const", Kind::constant};

/// A scalar of any element type: the bits of a double, or an integer.
struct Literal {
  Index bits = 0;

  template <class T>
  static constexpr Literal of(T value) {
    if constexpr (std::is_floating_point_v<T>) {
      return {std::bit_cast<Index>(static_cast<double>(value))};
    } else {
      return {static_cast<Index>(value)};
    }
  }

  template <class T>
  constexpr T as() const {
    if constexpr (std::is_floating_point_v<T>) {
      return static_cast<T>(std::bit_cast<double>(bits));
    } else {
      return static_cast<T>(bits);
    }
  }
};

}  // namespace detail

/// The base of an op that maps elements to elements. It adds a `name`, a `compute` on xsimd batches and, to
/// be differentiable, a `gradient`. It may override `arity`, `types` and `cost`. Call it through
/// `weft::apply`.
struct ElementwiseOp : detail::OpBase {
  static constexpr detail::Kind kind = detail::Kind::elementwise;
  /// Roughly, instructions per batch. A costly result that two passes need is stored rather than computed
  /// twice.
  static constexpr int cost = 16;
  static constexpr bool widens = true;
  static constexpr detail::Flow flow = detail::Flow::scales;
};

}  // namespace weft
