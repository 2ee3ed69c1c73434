#pragma once

#include <bit>
#include <cstdint>

#include <weft/core/list.hpp>

namespace weft::detail {

/// Shapes as far as they can be told apart before any is known. Nodes of one class always have equal shapes,
/// so a plan works each class out once per call, and the backward pass knows where no broadcast can have
/// happened.
class ShapeClasses {
 public:
  static constexpr int scalar = 0;

  struct Class {
    std::uint64_t sources = 0;  // the independent shapes that are broadcast together here
    bool tracked = true;        // false past 64 sources: such a class equals only itself
    int node = -1;              // the first node to have it
    int left = -1;              // with `right`, the classes it is the broadcast of
    int right = -1;
  };

  constexpr ShapeClasses() { classes_.push({}); }

  constexpr int size() const { return classes_.size(); }
  constexpr const Class& operator[](int index) const { return classes_[index]; }

  /// A new independent shape. Broadcasting it with the class `within`, if there is one, gives `within`.
  constexpr int source(int node, int within = -1) {
    if (within_.size() == 64) return classes_.push({0, false, node});
    return classes_.push({std::uint64_t{1} << within_.push(within), true, node});
  }

  /// For a copy that is only read.
  constexpr void restore(const Class& each) { classes_.push(each); }

  constexpr int broadcast(int a, int b, int node) {
    if (covers(a, b)) return a;
    if (covers(b, a)) return b;
    const Class joined{classes_[a].sources | classes_[b].sources, classes_[a].tracked && classes_[b].tracked,
                       node, a, b};
    for (int i = 0; joined.tracked && i < classes_.size(); ++i) {
      if (classes_[i].tracked && classes_[i].sources == joined.sources) return i;
    }
    return classes_.push(joined);
  }

 private:
  constexpr bool covers(int a, int b) const {
    if (a == b || b == scalar) return true;
    if (!classes_[b].tracked) return false;
    for (auto extra = classes_[b].sources & ~classes_[a].sources; extra != 0; extra &= extra - 1) {
      const int within = within_[std::countr_zero(extra)];
      if (within < 0 || !covers(a, within)) return false;
    }
    return true;
  }

  List<Class> classes_;
  List<int> within_;  // by source
};

}  // namespace weft::detail
