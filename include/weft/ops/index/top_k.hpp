#pragma once

#include <algorithm>
#include <numeric>
#include <tuple>

#include <weft/expr/fuse.hpp>
#include <weft/ops/index/gather.hpp>

namespace weft {
namespace detail::inline WEFT_ISA {

struct Selection {
  Index k{};
  Dims axis{};

  static constexpr void fields(auto& self, auto&& field) {
    field("k", self.k);
    field("axis", self.axis);
  }
};

struct TopIndices : ArrayOp {
  static constexpr std::string_view name = "TopIndices";
  static constexpr bool widens = true;
  using Attributes = Selection;
  static constexpr Types types = Types::numbers;
  static constexpr DType result_type(DType /*operand*/) { return DType::int64; }

  static Shape shape(const Selection& top, Shapes in) {
    const int axis = Axes{top.axis}.only("TopK", in[0].size());
    if (top.k < 0 || (in[0][axis] != dynamic && top.k > in[0][axis])) {
      fail<ShapeError>("TopK: axis ", axis, " of shape ", in[0], " has no top ", top.k);
    }
    Shape result = in[0];
    result[axis] = top.k;
    return result;
  }

  template <class T>
  static void run(const Selection& top, Operands in, const Strided& result) {
    const Scratch scratch;
    const T* data = contiguous(in[0], *scratch).template as<T>();
    const AroundAxis size(in[0].shape, Axes{top.axis}.only(name, in[0].shape.size()));
    parallel_for(size.outer * size.inner, 16 * size.length, [&](Index begin, Index end) {
      const Scratch own;
      const std::span<Index> order = own->take<Index>(size.length);
      for (Index line = begin; line < end; ++line) {
        const T* values = data + line / size.inner * size.length * size.inner + line % size.inner;
        std::iota(order.begin(), order.end(), 0);
        std::ranges::partial_sort(order, order.begin() + top.k, [&](Index i, Index j) {
          const T a = values[i * size.inner];
          const T b = values[j * size.inner];
          if (a != a || b != b) return a != a && (b == b || i < j);  // NOLINT(misc-redundant-expression): NaN
          return a > b || (a == b && i < j);
        });
        Index* found = result.as<Index>() + line / size.inner * top.k * size.inner + line % size.inner;
        for (Index rank = 0; rank < top.k; ++rank)
          found[rank * size.inner] = order[static_cast<std::size_t>(rank)];
      }
    });
  }
};

/// Picks with indices of the operand's own rank.
struct TakeAlong : Picking<TakeAlong, Selection> {
  static constexpr std::string_view name = "TakeAlong";
  static constexpr std::string_view gradient_name = "TakeAlongGradient";
  static constexpr int shape_like = 1;
  static Shape shape(const Selection& /*top*/, Shapes in) { return in[1]; }

  static void for_each_pick(const Selection& top, const Shape& whole, const Strided& given, auto visit) {
    const Scratch scratch;
    const AroundAxis size(whole, Axes{top.axis}.only(name, whole.size()));
    for (Index part = 0; const Index index : checked_indices(name, "index", given, size.length, *scratch)) {
      visit(part, (part / (top.k * size.inner) * size.length + index) * size.inner + part % size.inner, 1);
      ++part;
    }
  }
};

struct TopK {
  constexpr auto operator()(auto x, auto top) const {
    const auto indices = apply_with<TopIndices>(top, x);
    return std::tuple{apply_with<TakeAlong>(top, x, indices), indices};
  }
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// The `k` greatest values along an axis, in falling order, and their int64 positions. The earlier of two
/// equal values comes first, and a NaN before every number.
template <detail::ArrayOperand X, detail::AxesArgument Axes = detail::StaticAxes<-1>>
constexpr auto top_k(X&& x, Index k, const Axes& along = {}) {
  return detail::Composite<"top_k", detail::TopK>{}(
      std::forward<X>(x), detail::Given<detail::Selection>{{k, along.value().axis}});
}

}  // namespace WEFT_ISA
}  // namespace weft
