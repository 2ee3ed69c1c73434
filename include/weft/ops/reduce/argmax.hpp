#pragma once

#include <weft/cpu/ops/search.hpp>
#include <weft/ops/reduce/reduction.hpp>

namespace weft {
namespace detail::inline WEFT_ISA {

template <bool Greatest, class T>
WEFT_NOINLINE void search_axes(AxisSet searched, Strided x, const Strided& result) {
  // The searched axes are brought together where the first of them is.
  int first = 0;
  while (first < x.shape.size() && !searched.has(first)) ++first;
  int last = first;
  for (int axis = first; axis < x.shape.size(); ++axis) {
    if (!searched.has(axis)) continue;
    for (Dims* dims : {&x.shape, &x.strides})
      std::rotate(dims->begin() + last, &(*dims)[axis], &(*dims)[axis] + 1);
    ++last;
  }
  const Scratch scratch;
  const T* data = contiguous(x, *scratch).template as<T>();
  const AroundAxis size(x.shape, first, last);
  Index* found = result.as<Index>();
  if (size.inner == 1) {
    return parallel_for(size.outer, size.length, [&](Index begin, Index end) {
      search_rows<Selecting<Greatest>>(data + begin * size.length, end - begin, size.length, found + begin);
    });
  }
  const Index packs = ceil_div(size.inner, simd::lanes);
  parallel_for(
      size.outer * packs, size.length * lesser(size.inner, simd::lanes), [&](Index begin, Index end) {
        for (Index task = begin; task < end; ++task) {
          const Index outer = task / packs;
          const Index column = task % packs * simd::lanes;
          search_columns<Selecting<Greatest>>(data + outer * size.length * size.inner + column, size.length,
                                              size.inner,
                                              static_cast<int>(lesser(simd::lanes, size.inner - column)),
                                              found + outer * size.inner + column);
        }
      });
}

template <bool Greatest, Reduced Form>
struct ArgExtreme : AlongAxes<ArgExtreme<Greatest, Form>, Form, ArrayOp> {
  static constexpr std::string_view name = Greatest ? "ArgMax" : "ArgMin";
  static constexpr bool allows_empty = false;
  static constexpr bool widens = true;
  static constexpr DType operand_type(DType given) { return given == DType::boolean ? DType::uint8 : given; }
  static constexpr DType result_type(DType /*operand*/) { return DType::int64; }

  template <class T>
  static void run(const Axes& axes, Operands in, const Strided& result) {
    search_axes<Greatest, T>(axes.resolve(name, in[0].shape.size()), in[0], result);
  }
};

template <Reduced Form>
using ArgMax = ArgExtreme<true, Form>;
template <Reduced Form>
using ArgMin = ArgExtreme<false, Form>;

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

// The int64 position of the first greatest or least element, or of the first NaN. Over several axes, it
// counts through them in row-major order.
WEFT_REDUCTION(argmax, ArgMax)
WEFT_REDUCTION(argmin, ArgMin)

}  // namespace WEFT_ISA
}  // namespace weft
