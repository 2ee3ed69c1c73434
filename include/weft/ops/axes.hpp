#pragma once

#include <concepts>
#include <limits>
#include <string_view>

#include <weft/expr/expression.hpp>

namespace weft {
namespace detail {

/// The attributes of an op that works along axes.
struct Axes {
  Dims axis{};
  bool all = false;

  static constexpr void fields(auto& self, auto&& field) {
    field("axis", self.axis);
    field("", self.all);
  }

  constexpr AxisSet resolve(std::string_view op, int rank) const {
    return all ? AxisSet{(1U << rank) - 1} : resolve_axes(op, axis, rank);
  }

  constexpr int only(std::string_view op, int rank) const {
    if (axis.size() != 1) fail<ShapeError>(op, ": works along one axis, not ", axis);
    return resolve_axis(op, axis[0], rank);
  }

  /// The rank of a result, or `bad_axis`. The axes count in `rank + added`, and `removed` of them go.
  constexpr int rank_after(int rank, bool added, bool removed) const {
    if (all) return removed ? 0 : rank;
    if (rank == dynamic) return dynamic;
    if (!axis.empty() && axis[0] == uncounted) return added || removed ? dynamic : rank;
    if (added) rank += axis.size();
    for (const Index each : axis) {
      if (!is_axis(each, rank)) return bad_axis;
    }
    return removed ? rank - axis.size() : rank;
  }

  /// Stands in for a list whose length is not known at compile time.
  static constexpr Index uncounted = (std::numeric_limits<Index>::max)();
};

/// Axes and one number. Its words begin with those of its axes, so `axes_of` can pass them on alone.
template <Name Field>
struct AxesWith : Axes {
  Index number = 0;

  static constexpr void fields(auto& self, auto&& field) {
    Axes::fields(self, field);
    field(Field.letters, self.number);
  }
};

/// The axes of attributes that derive from `Axes`, for the builder of a handle.
constexpr Recorded<Axes> axes_of(const Handle auto& handle, const auto& attributes) {
  return {record(handle.builder(), attributes)};
}

template <int... Each>
struct StaticAxes {
  using Attributes = Axes;
  static constexpr Axes value() { return {Dims{Each...}}; }
};

struct AllAxes {
  using Attributes = Axes;
  static constexpr Axes value() { return {{}, true}; }
};

template <int Count>
struct CountedAxes {
  using Attributes = Axes;
  static constexpr Axes value() {
    return {Count == dynamic ? Dims{Axes::uncounted} : Dims::filled(Count, 0)};
  }
};

template <class T>
concept AxesArgument = AttributesOf<T, Axes>;

struct KeepDims {};

}  // namespace detail

/// Axes that are known at compile time: `axis<-1>`, `axis<0, 2>`.
template <int... Each>
inline constexpr detail::StaticAxes<Each...> axis;

/// Axes that are known at run time.
constexpr auto axes(std::integral auto... each) {
  return detail::Given<detail::Axes, detail::CountedAxes<int{sizeof...(each)}>>{{Dims{each...}}};
}

/// A list of axes whose length is known at run time. Dropping them gives a result of dynamic rank.
constexpr auto axes(const Dims& list) {
  return detail::Given<detail::Axes, detail::CountedAxes<dynamic>>{{list}};
}

/// Keeps each reduced axis, with extent 1.
inline constexpr detail::KeepDims keepdims;

}  // namespace weft
