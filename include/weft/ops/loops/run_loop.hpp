#pragma once

#include <weft/ops/loops/parts.hpp>

// A loop as a plan sees it, once its body has become a trace of its own.
namespace weft::detail {

/// How a loop's arrays meet its body's.
///
/// The body's inputs are the states, the sums so far, the items and the captured values. Its outputs are the
/// next states, the new sums, and the values that are stacked. The loop's results are numbered as those are.
struct LoopLayout {
  int body = 0;  ///< Which of the formula's pieces it is.
  int states = 0;
  int sums = 0;
  int items = 0;
  int goes_on = -1;  ///< The state that may end the loop early.
  bool is_limited = false;
  bool reversed = false;
  bool has_item_kernel = false;  ///< See transforms/lowering/item_kernels.hpp.

  static constexpr void fields(auto& self, auto&& field) {
    field("body", self.body);
    field("states", self.states);
    field("sums", self.sums);
    field("items", self.items);
    field("goes_on", self.goes_on);
    field("is_limited", self.is_limited);
    field("reversed", self.reversed);
    field("has_item_kernel", self.has_item_kernel);
  }

  constexpr int carried() const { return states + sums; }
  constexpr bool is_item(int input) const { return input >= carried() && input < carried() + items; }
};

/// Gives the number of turns that it took. Operands: a vector as long as the loop, the limit, and one for
/// each input of the body: a start, a sum's shape, a sequence or a captured value.
template <bool MayThrow>
struct RunLoop : ArrayOp {
  static constexpr std::string_view name = "RunLoop";
  using Attributes = LoopLayout;
  static constexpr int arity = variadic;
  static constexpr Meaning meaning = Meaning::loop;
  static constexpr bool may_throw = MayThrow;
  static constexpr Role role(int operand) { return operand == 0 ? Role::shape : Role::opaque; }
  static constexpr int rank(const LoopLayout& /*layout*/, Ranks /*in*/) { return 0; }
  static constexpr Shape shape(const LoopLayout& /*layout*/, Shapes /*in*/) { return {}; }
};

inline constexpr int first_body_operand = 2;

/// One more array that a RunLoop writes. Operands: that, and one with this one's shape.
struct RunResult : ArrayOp {
  static constexpr std::string_view name = "RunResult";
  using Attributes = WhichOne;
  static constexpr int arity = 2;
  static constexpr Meaning meaning = Meaning::loop_result;
  static constexpr int shape_like = 1;
  static constexpr Role role(int operand) { return operand == 0 ? Role::opaque : Role::shape; }
};

}  // namespace weft::detail
