#pragma once

#include <vector>

#include <weft/expr/fuse.hpp>
#include <weft/ops/array_op.hpp>

namespace weft {
namespace detail {

/// One operand's share of a concatenation. After the whole come the operands up to and including that one.
struct ConcatPart : ViewOp {
  static constexpr std::string_view name = "ConcatGradient";
  static constexpr std::string_view gradient_name = "ConcatSecondGradient";
  using Attributes = Axes;
  static constexpr int arity = variadic;
  static constexpr Flow flow = Flow::drops;
  static constexpr Shape shape(const Axes& /*axes*/, Shapes in) { return in.back(); }
  static constexpr AxisSet cut_axes(const Axes& axes, int rank) { return axes.resolve(name, rank); }

  static constexpr Placement place(const Axes& axes, Shapes in, const Dims& strides, const Shape& result) {
    const int axis = axes.only(name, result.size());
    Placement placement{strides};
    for (const Shape& earlier : in.subspan(1, in.size() - 2))
      placement.offset += earlier[axis] * strides[axis];
    return placement;
  }

  template <class H>
  static constexpr H gradient(Recorded<Axes> axes, H g, H /*y*/, const List<H>& operands, int /*which*/) {
    return append_before<ViewGradient<ConcatPart>>(axes, g, operands.begin(), operands.size());
  }
};

struct Concat : ArrayOp {
  static constexpr std::string_view name = "Concat";
  using Attributes = Axes;
  static constexpr int arity = variadic;
  static constexpr Flow flow = Flow::routes;
  static constexpr Meaning meaning = Meaning::joins;
  static constexpr int rank(const Axes& axes, Ranks in) { return axes.rank_after(in[0], false, false); }
  static constexpr AxisSet cut_axes(const Axes& axes, int rank) { return axes.resolve(name, rank); }

  static constexpr Shape shape(const Axes& axes, Shapes in) {
    const int axis = axes.only(name, in[0].size());
    Shape result = in[0];
    for (const Shape& part : in.subspan(1)) {
      bool fits = part.size() == result.size();
      for (int i = 0; fits && i < part.size(); ++i) {
        if (i == axis) {
          result[i] = result[i] == dynamic || part[i] == dynamic ? dynamic : result[i] + part[i];
        } else {
          fits = may_equal(result[i], part[i]);
          if (result[i] == dynamic) result[i] = part[i];
        }
      }
      if (!fits) fail<ShapeError>(name, ": shapes ", in[0], " and ", part, " differ outside axis ", axis);
    }
    return result;
  }

  /// A share is placed by the shapes of the parts before it. So that it lists few, those are joined now and
  /// then into a node that is never computed.
  template <class H>
  static constexpr List<H> gradients(Recorded<Axes> axes, H g, const List<H>& parts) {
    constexpr int most_listed = 8;
    List<H> shares;
    List<H> listed;
    for (const H& part : parts) {
      if (listed.size() == most_listed) {
        listed[0] = append_list<Concat>(axes, listed.begin(), listed.size());
        listed.truncate(1);
      }
      listed.push(part);
      shares.push(append_before<ConcatPart>(axes, g, listed.begin(), listed.size()));
    }
    return shares;
  }
};

struct Stack {
  constexpr auto operator()(auto axes, auto... parts) const {
    return apply_with<Concat>(axes, expand_dims(parts, axes)...);
  }
};

}  // namespace detail

/// Joins arrays along an axis that they have.
template <detail::AxesArgument Axes, detail::ArrayOperand... Parts>
WEFT_INLINE constexpr auto concat(const Axes& along, Parts&&... parts) {
  return detail::apply_with<detail::Concat>(along, std::forward<Parts>(parts)...);
}

/// Joins arrays of one shape along a new axis.
template <detail::AxesArgument Axes, detail::ArrayOperand... Parts>
WEFT_INLINE constexpr auto stack(const Axes& along, Parts&&... parts) {
  return detail::Composite<"stack", detail::Stack>{}(along, std::forward<Parts>(parts)...);
}

/// The same for a list of Graph values.
template <detail::AxesArgument Axes, detail::Handle Part>
Part concat(const Axes& along, const std::vector<Part>& parts) {
  return detail::append_list<detail::Concat>(along, parts.data(), static_cast<int>(parts.size()));
}

template <detail::AxesArgument Axes, detail::Handle Part>
Part stack(const Axes& along, std::vector<Part> parts) {
  for (Part& part : parts) part = expand_dims(part, along);
  return weft::concat(along, parts);
}

}  // namespace weft
