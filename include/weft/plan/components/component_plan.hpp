#pragma once

#include <weft/core/arena.hpp>
#include <weft/plan/plan.hpp>

// A plan's steps, regrouped so that short axes stay in registers.
//
// An axis is *short* if it has a few elements, such as a point's three coordinates, and otherwise *long*. An
// *item* is what an array holds at one position of its long axes, and its elements are its *components*,
// numbered in row-major order. Steps that treat each item by itself become one *component stage*: a loop over
// the long axes, its *domain*, whose body has a line for each component of each value. Slices, stacks and
// transposes then only rename lines, and sums and products of short axes are spelled out. So a cross product
// of (N, 3) points is one stage of six loads, six lines of arithmetic and three stores.
//
// It is laid over the Plan, which stays as it is, and runs wherever the shapes turn out not to be as assumed.
namespace weft::detail {

inline constexpr Index longest_short_axis = 16;

/// What each axis of an array is to a component stage: a short extent, or `domain_axis(d)`.
using Roles = Dims;

constexpr Index domain_axis(Index position) { return -1 - position; }  // its own inverse

/// The shape of one item, with 1 for each long axis.
constexpr Shape item_shape(Roles roles) {
  for (Index& role : roles) role = greater(role, 1);
  return roles;
}

constexpr int long_rank(const Roles& roles) {
  int rank = 0;
  for (const Index role : roles) rank += role < 0 ? 1 : 0;
  return rank;
}

constexpr int component_count(const Roles& roles) {
  Index count = 1;
  for (const Index role : roles) count *= greater(role, 1);
  return static_cast<int>(lesser(count, 1 << 20));
}

/// Where each element of a small array lies, in row-major order.
constexpr ScratchList<Index> offsets_of(const Shape& shape, const Dims& strides, Index first = 0) {
  ScratchList<Index> offsets(component_count(shape), first);
  for (int axis = shape.size() - 1, done = 1; axis >= 0; done *= static_cast<int>(shape[axis--])) {
    for (int at = done; at < done * shape[axis]; ++at) offsets[at] = offsets[at - done] + strides[axis];
  }
  return offsets;
}

struct ComponentLine {
  Form form = Form::constant;
  DType dtype = DType::float32;
  bool varies = false;  // from item to item
  int operand_count = 0;
  int operands[max_fused_operands]{};  // as in an Instruction; of a load, its read and its component
  int node = 0;                        // of the trace: an elementwise op, or a reduction that combines two
  const OpInfo* op = nullptr;
  Literal literal{};
};

/// An array that a component stage reads or writes.
struct ItemAccess {
  int stored = 0;
  Roles roles;
  Range lines{};  // in links: each component's, or -1 for one that is not read

  // Of a result that combines the items along some long axes.
  bool reduces = false;
  int node = -1;  // of the trace: the reduction, or -1 for the sum in a product
  Index short_terms = 1;

  // The layout that an unrolled kernel is compiled for.
  int outer_axes = max_rank;  // as in Extents
  bool interleaved = false;   // an item's components lie side by side, and not each in a plane of its own

  constexpr bool varies() const { return long_rank(roles) > 0; }
};

/// A shape class that must have the extents that its roles give it.
struct AssumedShape {
  int shape = 0;
  Roles roles;
};

/// Its lines number from its first. Those that do not vary come first.
struct ComponentStage {
  int rank = 0;  // of the domain
  Range lines{};
  int first_varying = 0;
  Range reads{};  // in accesses, and followed there by the results
  Range results{};
  Range assumed{};
  int cost = 0;
};

/// One step of the Plan, or one component stage, and the step in whose place it runs.
struct Scheduled {
  int position = 0;
  int step = -1;
  int stage = -1;
};

template <class Keeping>
struct ComponentTables {
  template <class T, std::size_t I>
  using Table = typename Keeping::template Table<T, I>;

  Table<ComponentStage, 0> stages;
  Table<ItemAccess, 1> accesses;
  Table<AssumedShape, 2> assumed;
  Table<Scheduled, 3> order;
  Table<int, 4> last_readers;  // by stored array: a position
  Table<int, 5> links;
  Table<ComponentLine, 6> lines;

  constexpr void zip(const auto& other, auto visit) {
    visit(stages, other.stages, 0U);
    visit(accesses, other.accesses, 1U);
    visit(assumed, other.assumed, 2U);
    visit(order, other.order, 3U);
    visit(last_readers, other.last_readers, 4U);
    visit(links, other.links, 5U);
    visit(lines, other.lines, 6U);
  }
};

struct InScratchLists {
  template <class T, std::size_t>
  using Table = ScratchList<T>;
};

using ComponentDraft = ComponentTables<InScratchLists>;
using ComponentPlan = ComponentTables<InSlices>;

}  // namespace weft::detail
