#pragma once

#include <weft/ops/loops/outlines.hpp>

// A loop, as nodes among the others of a builder. Its *body* is whatever depends on the value of its
// LoopTurn, so what does not is computed once, outside. For `x = x * a + item`, over a sequence:
//
//   turn = LoopTurn(turns)          x = LoopState(start, turn)        item = LoopItem(sequence, turn)
//   loop = Loop(turn, x, x * a + item)                            end = LoopFinal(loop, x)
//
// `vmap` and Jacobians make loops with no state. None of these ops has a kernel or a gradient rule: the
// transforms know them, and transforms/lowering/ replaces them before a plan is made.
namespace weft::detail {

/// Attributes that tell several nodes on the same operands apart.
struct WhichOne {
  Index position = 0;
  static constexpr void fields(auto& self, auto&& field) { field("position", self.position); }
};

/// The base of the parts. They have no elements of their own.
struct LoopPart : OutliningOp {
  static constexpr int arity = variadic;
};

/// Its operand is a vector as long as the loop.
struct LoopTurn : LoopPart {
  static constexpr std::string_view name = "LoopTurn";
  static constexpr Meaning meaning = Meaning::turn;
  static constexpr Role role(int /*operand*/) { return Role::shape; }

  struct Attributes {
    Index identity = 0;
    bool reversed = false;
    bool independent = false;      // of each other, and so may all run at once
    bool has_item_kernel = false;  // see transforms/lowering/item_kernels.hpp

    static constexpr void fields(auto& self, auto&& field) {
      field("", self.identity);
      field("reversed", self.reversed);
      field("independent", self.independent);
      field("", self.has_item_kernel);
    }
  };

  static constexpr int rank(const Attributes& /*turn*/, Ranks /*in*/) { return 0; }
  static constexpr Shape shape(const Attributes& /*turn*/, Shapes /*in*/) { return {}; }
};

/// One item of a sequence. Operands: the sequence, the LoopTurn, and one that has an item's shape.
struct LoopItem : LoopPart {
  static constexpr std::string_view name = "LoopItem";
  static constexpr Meaning meaning = Meaning::item;
  static constexpr int shape_like = 2;
  static constexpr Role role(int operand) {
    return operand == 0 ? Role::data : operand == 1 ? Role::opaque : Role::shape;
  }
};

/// A value that is handed from turn to turn. Operands: its start and the LoopTurn.
struct LoopState : LoopPart {
  static constexpr std::string_view name = "LoopState";
  static constexpr Meaning meaning = Meaning::state;
  static constexpr int shape_like = 0;
  static constexpr Role role(int operand) { return LoopItem::role(operand); }
  using Attributes = WhichOne;
};

/// Its first operands are named below. Then come the states, their next values, and all else that a result
/// may take from the body, so that this node follows the whole body.
struct Loop : LoopPart {
  static constexpr std::string_view name = "Loop";
  static constexpr Meaning meaning = Meaning::loop;
  static constexpr Role role(int /*operand*/) { return Role::data; }

  static constexpr int turn = 0;
  static constexpr int limit = 1;    ///< An int64: only the turns below it are taken, unless it is negative.
  static constexpr int goes_on = 2;  ///< A state of bools, if the loop may end early: when all are false.
  static constexpr int first_state = 3;

  struct Attributes {
    int states = 0;
    static constexpr void fields(auto& self, auto&& field) { field("states", self.states); }
  };

  static constexpr void expect_steady(const Shape& start, const Shape& next) {
    if (may_equal(start, next)) return;
    fail<ShapeError>("loop: a state starts with shape ", start, ", but a step gives it shape ", next,
                     "; give it that shape from the start, with weft::broadcast_to");
  }

  static constexpr int rank(const Attributes& /*loop*/, Ranks /*in*/) { return 0; }
  static constexpr Shape shape(const Attributes& loop, Shapes in) {
    const Shape* states = in.data() + first_state;
    for (int state = 0; state < loop.states; ++state)
      expect_steady(states[state], states[loop.states + state]);
    return {};
  }
};

/// The base of what a loop gives. Operands: the Loop, a value of its body, and one that has the result's
/// shape.
struct LoopResult : LoopPart {
  static constexpr Meaning meaning = Meaning::loop_result;
  static constexpr Flow flow = Flow::scales;
  static constexpr int shape_like = 2;
  static constexpr Role role(int operand) { return operand < 2 ? Role::data : Role::shape; }
};

/// A state after the last turn.
struct LoopFinal : LoopResult {
  static constexpr std::string_view name = "LoopFinal";
};

/// A value at every turn, along a new first axis. It is 0 for the turns that are not taken.
struct LoopStack : LoopResult {
  static constexpr std::string_view name = "LoopStack";
};

/// The sum of a value over the turns.
struct LoopSum : LoopResult {
  static constexpr std::string_view name = "LoopSum";
};

/// How many turns were taken. Its second operand is the LoopTurn.
struct LoopCount : LoopResult {
  static constexpr std::string_view name = "LoopCount";
};

}  // namespace weft::detail
