#pragma once

#include <algorithm>

#include <weft/ops/reduce/reduction.hpp>

namespace weft {
namespace detail::inline WEFT_ISA {

/// Indices as a row-major array, each checked against the extent that it picks from.
inline std::span<const Index> checked_indices(std::string_view op, const char* noun, const Strided& given,
                                              Index bound, Arena& arena) {
  const std::span<const Index> indices(contiguous(given, arena).as<Index>(),
                                       static_cast<std::size_t>(element_count(given.shape)));
  const auto is_outside = [bound](Index index) {
    return static_cast<std::uint64_t>(index) >= static_cast<std::uint64_t>(bound);
  };
  if (std::count_if(indices.begin(), indices.end(), is_outside) > 0)  // unlike a search, this vectorises
    fail<ValueError>(op, ": ", noun, ' ', *std::ranges::find_if(indices, is_outside), " is out of range [0, ",
                     bound, ')');
  return indices;
}

/// The base of an op whose operands are data, indices, and perhaps one that gives the result's shape.
struct IndexingOp : ArrayOp {
  static constexpr int arity = 2;
  static constexpr Flow flow = Flow::routes;
  static constexpr bool may_throw = true;
  static constexpr Role role(int operand) {
    return operand == 0 ? Role::data : operand == 1 ? Role::index : Role::shape;
  }
};

/// The gradient of an op that picks elements: adds each back where it came from. `Op::for_each_pick` names
/// them.
template <class Op>
struct AddBack : IndexingOp {
  static constexpr std::string_view name = Op::gradient_name;
  using Attributes = typename Op::Attributes;
  static constexpr int arity = 3;
  static constexpr Types types = Types::floats;
  static constexpr int shape_like = 2;
  static Shape shape(const Attributes& /*attributes*/, Shapes in) { return in[2]; }

  template <class T>
  static void run(const Attributes& attributes, Operands in, const Strided& result) {
    // The indices are checked before anything is written.
    Op::for_each_pick(attributes, result.shape, in[1],
                      [](Index /*part*/, Index /*source*/, Index /*count*/) {});
    clear_array(result);
    add_to<T>(attributes, in, result);
  }

  template <class T>
  static void add_to(const Attributes& attributes, Operands in, const Strided& total) {
    const Scratch scratch;
    const T* picked = contiguous(in[0], *scratch).template as<T>();
    T* whole = total.as<T>();
    Op::for_each_pick(attributes, total.shape, in[1], [&](Index part, Index source, Index count) {
      count == 1 ? void(whole[source] += picked[part]) : add_elements(whole + source, picked + part, count);
    });
  }

  static constexpr auto gradient(Recorded<Attributes> attributes, auto g, auto /*y*/, auto /*picked*/,
                                 auto indices, auto /*like*/) {
    return apply_with<Op>(attributes, g, indices);
  }
};

template <class Op, class A>
struct Picking : IndexingOp {
  using Attributes = A;
  static constexpr Flow flow = Flow::drops;

  template <class = void>
  static void move(const A& attributes, Operands in, const Strided& result) {
    const Scratch scratch;
    const std::byte* whole = contiguous(in[0], *scratch).data;
    visit_element_size(result.element_size(), [&]<class Bits>(Bits) {
      constexpr Index size = sizeof(Bits);
      Op::for_each_pick(attributes, in[0].shape, in[1], [&](Index part, Index source, Index count) {
        count == 1 ? std::memcpy(result.data + part * size, whole + source * size, size)
                   : std::memcpy(result.data + part * size, whole + source * size,
                                 static_cast<std::size_t>(count * size));
      });
    });
  }

  static constexpr auto gradient(Recorded<A> attributes, auto g, auto /*y*/, auto x, auto indices) {
    return apply_with<AddBack<Op>>(attributes, g, indices, x);
  }
};

struct Gather : Picking<Gather, Axes> {
  static constexpr std::string_view name = "Gather";
  static constexpr std::string_view gradient_name = "GatherGradient";

  static constexpr int rank(const Axes& axes, Ranks in) {
    const int kept = axes.rank_after(in[0], false, false);
    return kept < 0 ? kept : in[1] == dynamic ? dynamic : kept - 1 + in[1];
  }

  static Shape shape(const Axes& axes, Shapes in) {
    int axis = axes.only(name, in[0].size());
    Shape result = in[0];
    result.erase(axis);
    for (const Index extent : in[1]) result.insert(axis++, extent);
    return result;
  }

  /// Calls `visit(offset in the result, offset in the whole, count)` for each run of picked elements.
  static void for_each_pick(const Axes& axes, const Shape& whole, const Strided& given, auto visit) {
    const Scratch scratch;
    const AroundAxis size(whole, axes.only(name, whole.size()));
    const auto indices = checked_indices(name, "index", given, size.length, *scratch);
    for (Index outer = 0, part = 0; outer < size.outer; ++outer) {
      for (const Index index : indices) {
        visit(part, (outer * size.length + index) * size.inner, size.inner);
        part += size.inner;
      }
    }
  }
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Picks along an axis, as `numpy.take` does. An index must lie in [0, extent).
template <detail::ArrayOperand X, detail::Operand Indices, detail::AxesArgument Axes = detail::StaticAxes<0>>
constexpr auto gather(X&& x, Indices&& indices, const Axes& along = {}) {
  return detail::apply_with<detail::Gather>(along, std::forward<X>(x), std::forward<Indices>(indices));
}

/// The rows of `table` that the indices name.
template <detail::ArrayOperand Table, detail::Operand Indices>
constexpr auto embedding(Table&& table, Indices&& indices) {
  return gather(std::forward<Table>(table), std::forward<Indices>(indices));
}

}  // namespace WEFT_ISA
}  // namespace weft
