#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include <weft/cuda/schedule/place.hpp>
#include <weft/cuda/source/spelling.hpp>

// A *nest* is the work of one kernel: a graph of *terms* for each element of a shape, and the *outlets* that
// store some of them. All its reductions run along the same axes. Those are its *columns*, and the others its
// *rows*. A term may read a reduction's result, as a softmax's do.
namespace weft::detail::gpu {

struct Term {
  enum class Kind : std::uint8_t {
    load,
    address,  ///< A pointer to the element, through which a line may reach others.
    line,
    phrase,  ///< As a line, but spelt out wherever it is used, so it may be of any type.
    reduction,
  };

  Kind kind = Kind::line;
  DType dtype = DType::float32;
  std::string pattern{};  ///< That of a reduction combines `$0` and `$1`.
  std::vector<int> operands{};
  int cost = 1;
  Place place{};  ///< With the nest's axes.
  bool writes = false;
  std::string identity{};

  bool has_place() const { return kind == Kind::load || kind == Kind::address; }
  friend bool operator==(const Term&, const Term&) = default;
};

struct Outlet {
  int term = 0;
  std::optional<Place> place{};  ///< With none, the term is a statement that writes through addresses.
  Index part_stride = 0;         ///< Where a reduction is split: from one part's results to the next's.
};

/// How a reduction combines its elements.
struct Combination {
  std::string pattern;
  std::string identity;

  static Combination sum(DType dtype) { return {"add($0, $1)", spell_literal(dtype, {})}; }
};

class Nest {
 public:
  /// Of a line that loops or reaches far into memory. A thread takes one turn of such a nest.
  static constexpr int heavy = 200;

  Shape shape;
  AxisSet reduced;
  std::vector<Term> terms;
  std::vector<Outlet> outlets;
  bool runs_across_rows = false;  ///< Neighbours in memory belong to different rows.
  Index parts = 1;                ///< How many blocks share each row's reduction.

  explicit Nest(const Shape& domain, AxisSet along = {}) : shape(domain) {
    for (int axis = 0; axis < shape.size(); ++axis) {
      if (along.has(axis) && shape[axis] != 1) reduced.add(axis);
    }
  }

  bool reduces() const { return reduced.bits != 0; }
  /// Such a nest joins no other.
  bool writes_through_addresses() const { return std::ranges::any_of(terms, &Term::writes); }
  const Term& operator[](int term) const { return terms[static_cast<std::size_t>(term)]; }
  int size() const { return static_cast<int>(terms.size()); }

  Index column_count() const {
    Index count = 1;
    for (int axis = 0; axis < shape.size(); ++axis) count *= reduced.has(axis) ? shape[axis] : 1;
    return count;
  }

  // Places broadcast to the nest's shape.

  int load(const Place& place) {
    return add({.kind = Term::Kind::load, .dtype = place.dtype, .place = spread(place)});
  }

  int address(const Place& place, bool writes = false) {
    return add({.kind = Term::Kind::address, .dtype = place.dtype, .place = spread(place), .writes = writes});
  }

  int number(Index value) { return load(Place::constant(value)); }

  /// The element's position along one axis.
  int coordinate(int axis) {
    Dims strides = Dims::filled(shape.size(), 0);
    strides[axis] = 1;
    return load(Place::positions(shape).seen({strides}, shape));
  }

  int line(DType dtype, std::string pattern, std::vector<int> operands = {}, int cost = 1) {
    return add({Term::Kind::line, dtype, std::move(pattern), std::move(operands), cost});
  }

  /// A line that calls a function of the device code.
  int call(DType dtype, std::string_view function, const std::vector<int>& operands, int cost = 1) {
    return line(dtype, call_pattern(function, operands.size()), operands, cost);
  }

  /// A struct of the device code.
  int aggregate(std::string_view type, const std::vector<int>& members) {
    return add({Term::Kind::phrase, {}, call_pattern(type, members.size(), "{}"), members});
  }

  int reduce(int term, const Combination& how) {
    if (!reduces()) return term;
    return add({.kind = Term::Kind::reduction,
                .dtype = (*this)[term].dtype,
                .pattern = how.pattern,
                .operands = {term},
                .identity = how.identity});
  }

  void store(const Place& place, int term) { outlets.push_back({term, spread(place)}); }

  /// Stores one element for each row. Leaving extents of 1 aside, the place has the rows' axes.
  void store_by_row(const Place& place, int term) {
    Dims strides = Dims::filled(shape.size(), 0);
    for (int axis = 0, own = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == 1 || reduced.has(axis)) continue;
      while (place.shape[own] == 1) ++own;
      strides[axis] = place.strides[own++];
    }
    store(place.seen({strides}, shape), term);
  }

  /// Calls a function of the device code for what it writes.
  void perform(std::string_view function, const std::vector<int>& operands) {
    outlets.push_back(
        {add({Term::Kind::phrase, {}, call_pattern(function, operands.size()), operands, heavy})});
  }

  /// Equal terms are one. Constants are not, so that the source does not depend on their values.
  int add(Term term) {
    if (!term.has_place() || term.place.origin != Origin::constant) {
      const Hash hash = hash_of(term);
      for (auto [known, end] = index_.equal_range(hash); known != end; ++known) {
        if ((*this)[known->second] == term) return known->second;
      }
      index_.emplace(hash, size());
    }
    terms.push_back(std::move(term));
    return size() - 1;
  }

  /// Calls `visit(place, is written, is reached only element by element)`.
  static void for_each_place(auto& nest, auto visit) {
    for (auto& term : nest.terms) {
      if (term.has_place()) visit(term.place, term.writes, term.kind == Term::Kind::load);
    }
    for (auto& outlet : nest.outlets) {
      if (outlet.place) visit(*outlet.place, true, true);
    }
  }

  void drop_single_axes() {
    for (int axis = shape.size() - 1; axis >= 0; --axis) {
      if (shape[axis] != 1) continue;
      shape.erase(axis);
      const unsigned below = (1U << axis) - 1;
      reduced.bits = (reduced.bits & below) | (reduced.bits >> 1 & ~below);
      for_each_place(*this, [&](Place& place, bool, bool) { place.strides.erase(axis); });
    }
  }

  /// Drops the terms that no outlet needs.
  void prune() {
    List<int> moved(size(), -1);
    for (const Outlet& outlet : outlets) moved[outlet.term] = 0;
    for (int term = size() - 1; term >= 0; --term) {
      if (moved[term] < 0) continue;
      for (const int operand : (*this)[term].operands) moved[operand] = 0;
    }
    index_.clear();
    for (int index = 0; Term & term : std::exchange(terms, {})) {
      for (int& operand : term.operands) operand = moved[operand];
      if (moved[index] >= 0) moved[index] = add(std::move(term));
      ++index;
    }
    for (Outlet& outlet : outlets) outlet.term = moved[outlet.term];
  }

 private:
  /// Not of the strides, whose axes may change.
  static Hash hash_of(const Term& term) {
    Hash hash = mix(mix(std::hash<std::string>{}(term.pattern), term.place.storage), term.place.offset);
    for (const int operand : term.operands) hash = mix(hash, operand);
    return hash;
  }

  Place spread(const Place& place) const {
    return place.seen({broadcast_strides(place.shape, place.strides, shape.size())}, {});
  }

  std::unordered_multimap<Hash, int> index_;  // of the terms
};

}  // namespace weft::detail::gpu
