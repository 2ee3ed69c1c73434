#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include <weft/core/broadcast.hpp>
#include <weft/core/dtype.hpp>
#include <weft/core/list.hpp>
#include <weft/expr/attributes.hpp>

// What an op is: a struct of static members, its *hooks*, that say what it means. None says how a processor
// computes it. `OpBase` has the defaults, and `OpInfo` is the same with the type erased, for the code that
// handles any op. docs/architecture.md lists the hooks.
namespace weft {

/// The element types that an op accepts.
enum class Types : std::uint8_t { floats, numbers, bools, all, integers };

namespace detail {

enum class Kind : std::uint8_t {
  input,
  constant,
  elementwise,  ///< Maps elements to elements, and fuses with its neighbours.
  reduction,    ///< Combines elements along axes, and ends a fused stage.
  view,         ///< Gives new strides over its first operand's memory, and computes nothing.
  array,        ///< Works on whole arrays, with a kernel of its own in each back end.
  composite,    ///< A function of other ops. Only a Graph has such nodes: a Trace holds the parts.
};

/// What an operand is to its op. All `data` operands have one type, `shape` operands are never read, and an
/// `opaque` one may have any type and gets no gradient.
enum class Role : std::uint8_t { data, condition, index, shape, opaque };

/// The arithmetic that a plan may rewrite.
enum class Algebra : std::uint8_t { other, add, subtract, multiply, square, divide };

/// What else a plan may know of an op, so that it can work it out for single elements.
enum class Meaning : std::uint8_t {
  other,
  passes,  ///< Gives its first operand.
  negates,
  differs,  ///< a != b
  selects,  ///< condition ? a : b
  sums,
  averages,
  overwrites,  ///< Gives its last operand with some elements changed, and can do so in place.
  counts,      ///< Gives each element its position in row-major order.
  joins,       ///< Puts its operands end to end, along the axis that `cut_axes` gives.
  checks,      ///< Its shape rule runs even if nothing needs the shape.
  // The parts of a loop, which ops/loops/parts.hpp describes.
  turn,
  item,
  state,
  loop,
  loop_result,
};

constexpr bool is_loop_part(Meaning meaning) { return meaning >= Meaning::turn; }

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
/// The shapes of a Graph node's operands, where their ranks are known.
using KnownShapes = std::span<const std::optional<Shape>>;
using Ranks = std::span<const int>;

/// Where a view's elements lie, relative to its operand's first.
struct Placement {
  Dims strides;
  Index offset = 0;
};

/// An op as an Einstein summation of its first two operands: a label for each axis, below `most_labels`, and
/// greater for batch axes that lie further out. A third data operand is added to the result.
struct Contraction {
  static constexpr int most_labels = max_rank + 1;

  Dims result;
  Dims left;
  Dims right;
};

/// The functions, such as `exp`, of a value that an elementwise op computes on. Each back end specialises it
/// for its own values.
template <class V>
struct Math;

/// What every op has unless it says otherwise. docs/architecture.md describes each member.
struct OpBase {
  using Attributes = NoAttributes;
  static constexpr int arity = 1;
  static constexpr Types types = Types::floats;
  static constexpr int cost = 1;
  static constexpr Algebra algebra = Algebra::other;
  static constexpr Meaning meaning = Meaning::other;
  static constexpr int shape_like = -1;
  static constexpr bool keeps_axes = false;
  static constexpr Flow flow = Flow::mixes;
  static constexpr bool may_throw = false;
  static constexpr bool accumulates = false;
  static constexpr bool reads_text = false;
  static constexpr bool widens = false;
  static constexpr bool takes_int32_indices = false;
  static constexpr int variant = 0;

  static constexpr Role role(int /*operand*/) { return Role::data; }
  static constexpr DType operand_type(DType given) { return given; }
  static constexpr DType result_type(DType operand) { return operand; }
  static constexpr int rank(const auto& /*attributes*/, Ranks ranks) { return ranks[0]; }
  static constexpr Index flops(const auto& /*attributes*/, Shapes /*in*/, const Shape& /*result*/) {
    return 0;
  }
};

/// An op's struct with its type erased: what it means, at any element type and on any processor.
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
  bool accumulates = false;
  Role (*role)(int operand) = OpBase::role;
  Meaning meaning = Meaning::other;
  int (*rank_rule)(const OpInfo&, const Index*, Ranks) = nullptr;
  Shape (*shape_rule)(const OpInfo&, const Index*, Shapes) = nullptr;
  Shape (*partial_shape_rule)(const OpInfo&, const Index*, Shapes) = nullptr;
  AxisSet (*reduced_axes_rule)(const OpInfo&, const Index*, Shapes) = nullptr;
  std::optional<Placement> (*place_rule)(const OpInfo&, const Index*, Shapes, const Dims&,
                                         const Shape&) = nullptr;
  AxisSet (*cut_axes_rule)(const OpInfo&, const Index*, int) = nullptr;
  std::optional<Contraction> (*contraction_rule)(const OpInfo&, const Index*, Shapes) = nullptr;
  // The pointers above cannot be tested for null in a constant expression under GCC's sanitizers.
  bool has_place = false;
  bool has_partial_shape = false;
  bool has_cut_axes = false;
  bool has_contraction = false;
  int mapped_axes = 0;              ///< See mapped_op.hpp.
  const OpInfo* of_item = nullptr;  ///< If there are any: the op with one fewer.

  constexpr int rank(const Index* attributes, Ranks in) const { return rank_rule(*this, attributes, in); }
  constexpr Shape shape(const Index* attributes, Shapes in) const {
    return shape_rule(*this, attributes, in);
  }
  constexpr Shape partial_shape(const Index* stand_in, Shapes in) const {
    return partial_shape_rule(*this, stand_in, in);
  }
  constexpr AxisSet reduced_axes(const Index* attributes, Shapes in) const {
    return reduced_axes_rule(*this, attributes, in);
  }
  constexpr std::optional<Placement> place(const Index* attributes, Shapes in, const Dims& strides,
                                           const Shape& result) const {
    return place_rule(*this, attributes, in, strides, result);
  }
  constexpr AxisSet cut_axes(const Index* attributes, int of_rank) const {
    return cut_axes_rule(*this, attributes, of_rank);
  }
  constexpr std::optional<Contraction> contraction(const Index* attributes, Shapes in) const {
    return contraction_rule(*this, attributes, in);
  }

  /// Checks the operands' shapes too.
  constexpr Shape result_shape(const Index* attributes, Shapes in) const {
    if (kind != Kind::elementwise) return shape(attributes, in);
    Shape joined = in[0];
    for (const Shape& operand : in.subspan(1)) joined = broadcast_shapes(name, joined, operand);
    return joined;
  }
};

template <class Op>
concept HasShapeRule = requires(const typename Op::Attributes& attributes, Shapes in) {
  { Op::shape(attributes, in) } -> std::same_as<Shape>;
};

template <class Op>
concept KnowsItsSize = requires(const typename Op::Attributes& attributes, Ranks ranks, Shapes in) {
  { Op::rank(attributes, ranks) } -> std::same_as<int>;
  { Op::flops(attributes, in, Shape{}) } -> std::same_as<Index>;
} && (HasShapeRule<Op> || Op::shape_like >= 0);

template <class Op>
concept Places = requires(const typename Op::Attributes& attributes, Shapes in) {
  { Op::place(attributes, in, Dims{}, Shape{}) } -> std::convertible_to<std::optional<Placement>>;
};

template <class Op>
concept Reduces = requires(const typename Op::Attributes& attributes, Shapes in) {
  { Op::reduced_axes(attributes, in) } -> std::same_as<AxisSet>;
  { Op::Rule::template identity<float>() } -> std::same_as<float>;
};

/// An op has all that its kind needs. A back end checks `compute`, since only it has values to compute on.
template <class Op>
concept WellFormedOp = std::derived_from<Op, OpBase> &&
                       requires {
                         { Op::name } -> std::convertible_to<std::string_view>;
                         { Op::role(0) } -> std::same_as<Role>;
                         { Op::result_type(Op::operand_type(DType{})) } -> std::same_as<DType>;
                       } && (Op::kind == Kind::elementwise ? Op::arity > 0 : KnowsItsSize<Op>) &&
                       (Op::kind != Kind::view || Places<Op>) && (Op::kind != Kind::reduction || Reduces<Op>);

/// How many operands an elementwise op reads. Those that give only a shape come last.
template <class Op>
consteval int read_count() {
  int count = 0;
  while (count < Op::arity && Op::role(count) != Role::shape) ++count;
  return count;
}

/// For use at compile time, where GCC's sanitizers let it tell only that two constants' addresses are equal,
/// and not that they differ.
constexpr bool same_address(const void* a, const void* b) {
  return (!std::is_constant_evaluated() || __builtin_constant_p(a == b)) && a == b;
}

/// Equal for ops that compute the same.
template <class Op>
inline constexpr Hash id_of = [] {
  Hash id = Op::variant;
  for (const char letter : std::string_view(Op::name)) id = mix(id, letter);
  return id;
}();

template <WellFormedOp Op>
consteval OpInfo describe_op() {
  using A = typename Op::Attributes;
  OpInfo info{Op::name,       Op::kind, id_of<Op>,     Op::cost,        Op::algebra, Op::shape_like,
              Op::keeps_axes, Op::flow, Op::may_throw, Op::accumulates, Op::role,    Op::meaning};
  if constexpr (Op::kind != Kind::elementwise) {
    info.rank_rule = [](const OpInfo& /*op*/, const Index* words, Ranks ranks) {
      if constexpr (Op::shape_like >= 0) return ranks[Op::shape_like];
      return Op::rank(decode<A>(words), ranks);
    };
  }
  if constexpr (HasShapeRule<Op>) {
    info.shape_rule = [](const OpInfo& /*op*/, const Index* words, Shapes shapes) {
      return Op::shape(decode<A>(words, Op::reads_text), shapes);
    };
  } else if constexpr (Op::shape_like >= 0) {
    info.shape_rule = [](const OpInfo& /*op*/, const Index* /*words*/, Shapes shapes) {
      return shapes[Op::shape_like];
    };
  }
  if constexpr (Op::kind == Kind::reduction) {
    if constexpr (requires { Op::Rule::meaning; }) info.meaning = Op::Rule::meaning;
    info.reduced_axes_rule = [](const OpInfo& /*op*/, const Index* words, Shapes shapes) {
      return Op::reduced_axes(decode<A>(words), shapes);
    };
  }
  if constexpr (requires { Op::partial_shape; }) {
    info.has_partial_shape = true;
    info.partial_shape_rule = [](const OpInfo& /*op*/, const Index* words, Shapes in) {
      return Op::partial_shape(decode<A>(words), in);
    };
  }
  if constexpr (requires(const A& attributes) { Op::cut_axes(attributes, 0); }) {
    info.has_cut_axes = true;
    info.cut_axes_rule = [](const OpInfo& /*op*/, const Index* words, int rank) {
      return Op::cut_axes(decode<A>(words), rank);
    };
  }
  if constexpr (requires(const A& attributes) { Op::contraction(attributes, Shapes{}); }) {
    info.has_contraction = true;
    info.contraction_rule = [](const OpInfo& /*op*/, const Index* words, Shapes in) {
      return Op::contraction(decode<A>(words), in);
    };
  }
  if constexpr (Places<Op>) {
    info.has_place = true;
    info.place_rule = [](const OpInfo& /*op*/, const Index* words, Shapes shapes, const Dims& strides,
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
