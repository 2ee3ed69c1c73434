#pragma once

#include <weft/expr/attribute_text.hpp>
#include <weft/ops/array_op.hpp>

// Ops that pass their operand on, and differ in what they mean to a gradient or to a Session.
namespace weft {
namespace detail {

struct PassingOp : CheapOp {
  static constexpr Types types = Types::all;
  static constexpr int cost = 0;
  static constexpr Meaning meaning = Meaning::passes;
  static constexpr Flow flow = Flow::routes;
  static constexpr bool on_packs = true;
  WEFT_INLINE static auto compute(const auto& x) { return x; }
};

struct Identity : PassingOp {
  static constexpr std::string_view name = "Identity";

  struct Attributes {
    AttributeText name{};
    static constexpr void fields(auto& self, auto&& field) { field("name", self.name); }
  };

  static constexpr auto gradient(auto g, auto /*y*/, auto /*x*/) { return g; }
};

struct StopGradient : PassingOp {
  static constexpr std::string_view name = "StopGradient";
  static constexpr NoGradient gradient(auto /*g*/, auto /*y*/, auto /*x*/) { return {}; }
};

struct Refusal {
  AttributeText message{};
  static constexpr void fields(auto& self, auto&& field) { field("message", self.message); }
};

/// Fails as soon as its shape is asked for: the message is not known when an expression is differentiated.
struct RefusedGradient : Reshaping {
  static constexpr std::string_view name = "RefusedGradient";
  using Attributes = Refusal;
  static constexpr bool reads_text = true;
  static constexpr bool may_throw = true;

  [[noreturn]] static void refuse(const Refusal& refusal) {
    fail<ValueError>("PreventGradient: ", refusal.message);
  }
  [[noreturn]] static Shape shape(const Refusal& refusal, Shapes /*in*/) { refuse(refusal); }
  static constexpr Shape partial_shape(const Refusal& /*refusal*/, Shapes in) { return in[0]; }
  static constexpr auto gradient(auto g, auto /*y*/, auto /*x*/) { return g; }
};

struct PreventGradient : PassingOp {
  static constexpr std::string_view name = "PreventGradient";
  using Attributes = Refusal;
  static constexpr auto gradient(Recorded<Refusal> refusal, auto g, auto /*y*/, auto /*x*/) {
    return apply_with<RefusedGradient>(refusal, g);
  }
};

struct PlaceholderWithDefault : Reshaping {
  static constexpr std::string_view name = "PlaceholderWithDefault";

  struct Attributes {
    Shape shape{};
    AttributeText name{};

    static constexpr void fields(auto& self, auto&& field) {
      field("shape", self.shape);
      field("name", self.name);
    }
  };

  /// A Graph must not count on the default's extents, since a fed value need only fit the declared ones.
  static Shape declared_shape(const Attributes& declared) { return declared.shape; }

  static constexpr Shape shape(const Attributes& declared, Shapes in) {
    if (!may_equal(in[0], declared.shape)) {
      fail<ShapeError>(name, ": the default's shape ", in[0], " does not fit the declared ", declared.shape);
    }
    return in[0];
  }
  static constexpr auto gradient(auto g, auto /*y*/, auto /*x*/) { return g; }
};

}  // namespace detail

WEFT_UNARY(identity, Identity)

/// Gives the node a name in a Graph, by which it can be found, fed and fetched.
template <detail::ArrayOperand X>
WEFT_INLINE constexpr auto identity(X&& x, const detail::AttributeText& name) {
  return detail::apply_with<detail::Identity>(detail::Given<detail::Identity::Attributes>{{name}},
                                              std::forward<X>(x));
}

/// A constant, as far as gradients go.
WEFT_UNARY(stop_gradient, StopGradient)

/// Differentiating through the result throws a ValueError that carries `message`.
template <detail::ArrayOperand X>
WEFT_INLINE constexpr auto prevent_gradient(X&& x, const detail::AttributeText& message) {
  return detail::apply_with<detail::PreventGradient>(detail::Given<detail::Refusal>{{message}},
                                                     std::forward<X>(x));
}

/// Passes `x` on, unless a Session feeds this node. Extents of `shape` may be `dynamic`.
template <detail::Operand X>
WEFT_INLINE constexpr auto placeholder_with_default(X&& x, const Shape& shape,
                                                    const detail::AttributeText& name = {}) {
  using Op = detail::PlaceholderWithDefault;
  return detail::apply_with<Op>(detail::Given<Op::Attributes>{{shape, name}}, std::forward<X>(x));
}

}  // namespace weft
