#pragma once

#include <weft/cuda/schedule/nest.hpp>

// Makes one kernel of two nests. The later may go over the same elements as the earlier, or over its rows.
// Where it loads what the earlier stores, it takes that term instead. So the passes of a softmax become one,
// and an update in place needs no copy.
namespace weft::detail::gpu {

/// Gives a nest over another's rows that one's axes. Returns false if its shape is not theirs.
inline bool spread_over_columns(Nest& nest, const Nest& whole) {
  Shape rows;
  for (int axis = 0; axis < whole.shape.size(); ++axis) {
    if (!whole.reduced.has(axis)) rows.push_back(whole.shape[axis]);
  }
  if (nest.reduces() || whole.parts > 1 || nest.shape != rows) return false;
  Nest::for_each_place(nest, [&](Place& place, bool, bool) {
    for (int axis = 0; axis < whole.shape.size(); ++axis) {
      if (whole.reduced.has(axis)) place.strides.insert(axis, 0);
    }
  });
  nest.shape = whole.shape;
  return true;
}

/// Whether a thread of one might read or write an element that another thread of the other writes.
inline bool might_race(const Nest& first, const Nest& second) {
  bool races = first.writes_through_addresses() || second.writes_through_addresses();
  Nest::for_each_place(first, [&](const Place& a, bool writes_a, bool is_plain_a) {
    Nest::for_each_place(second, [&](const Place& b, bool writes_b, bool is_plain_b) {
      const bool meet = a.origin == Origin::memory && a.storage == b.storage && (writes_a || writes_b);
      races = races || (meet && !(is_plain_a && is_plain_b && a == b));
    });
  });
  return races;
}

/// Returns false, and changes nothing, if they cannot be one.
inline bool join(Nest& into, Nest next) {
  constexpr int most_terms = 1024;
  constexpr std::size_t most_outlets = 128;
  if (into.size() + next.size() > most_terms || into.outlets.size() + next.outlets.size() > most_outlets)
    return false;
  if (next.shape != into.shape && !spread_over_columns(next, into)) return false;
  if (into.reduces() && next.reduces() &&
      (into.reduced.bits != next.reduced.bits || into.parts != next.parts))
    return false;
  if (might_race(into, next)) return false;
  if (!into.reduces()) {
    into.reduced = next.reduced;
    into.runs_across_rows = next.runs_across_rows;
    into.parts = next.parts;
  }
  const auto outlet_at = [&](const Place& place) {
    return std::ranges::find(into.outlets, std::optional(place), &Outlet::place);
  };
  List<int> moved;
  for (Term& term : next.terms) {
    for (int& operand : term.operands) operand = moved[operand];
    const auto stored = term.kind == Term::Kind::load ? outlet_at(term.place) : into.outlets.end();
    moved.push(stored != into.outlets.end() ? stored->term : into.add(std::move(term)));
  }
  for (Outlet& outlet : next.outlets) {
    outlet.term = moved[outlet.term];
    if (const auto earlier = outlet_at(*outlet.place); earlier != into.outlets.end())
      into.outlets.erase(earlier);
    into.outlets.push_back(outlet);
  }
  return true;
}

}  // namespace weft::detail::gpu
