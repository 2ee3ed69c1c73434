#pragma once

#include <algorithm>

#include <weft/plan/arguments.hpp>

// Which steps of a plan may throw while it runs, as one does that meets an index out of range.
namespace weft::detail {

inline bool may_throw(const Step& step) { return step.kind == Kind::array && step.op->may_throw; }

/// Of two steps with the same indices: whether the second is the gradient of the first, and so checks nothing
/// new.
inline bool adds_back(const Arguments& arguments, const Step& pick, const Step& later) {
  const Plan& plan = arguments.plan;
  const auto words = [&](const Step& step) {
    return step.attributes.slot >= 0 ? arguments.attribute_slots[step.attributes.slot]
                                     : plan.words[step.attributes.words];
  };
  const Items<const Index> a = words(pick);
  const Items<const Index> b = words(later);
  return pick.shapes.count == 2 && later.shapes.count == 3 &&
         plan.links[pick.shapes.first] == plan.links[later.shapes.first + 2] &&
         std::equal(a.begin(), a.end(), b.begin(), b.end());
}

/// Returns -1 if no step may throw.
inline int find_last_throwing_step(const Arguments& arguments, Arena& arena) {
  const Plan& plan = arguments.plan;
  const Items<const Step*> first_user = arena.take<const Step*>(plan.stored.size());  // of indices
  std::fill_n(first_user.begin(), first_user.size(), nullptr);
  int last = -1;
  for (int index = 0; index < plan.steps.size(); ++index) {
    const Step& step = plan.steps[index];
    if (!may_throw(step)) continue;
    if (step.shapes.count > 1 && step.op->role(1) == Role::index) {
      const Step*& pick = first_user[plan.read(step, 1)];
      if (pick != nullptr && adds_back(arguments, *pick, step)) continue;
      if (pick == nullptr) pick = &step;
    }
    last = index;
  }
  return last;
}

}  // namespace weft::detail
