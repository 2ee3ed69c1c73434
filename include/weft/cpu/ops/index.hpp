#pragma once

#include <algorithm>
#include <concepts>
#include <cstring>
#include <numeric>

#include <weft/cpu/loops/cursor.hpp>
#include <weft/cpu/loops/staging.hpp>
#include <weft/cpu/ops/indices.hpp>
#include <weft/ops/index/one_hot.hpp>
#include <weft/ops/index/scatter.hpp>
#include <weft/ops/index/top_k.hpp>
#include <weft/ops/nn/losses.hpp>

// Kernels that pick elements by index, put them back, and find or mark positions.
namespace weft::detail::inline WEFT_ISA {

/// The places that an op picks from an array of some shape. The indices are checked as this is made.
template <class Op>
class Picks {
 public:
  Picks(std::string_view name, const typename Op::Attributes& attributes, const Shape& whole,
        const Strided& indices)
      : size_(whole, axis_of(attributes, whole)),
        count_(element_count(indices.shape)),
        is_narrow_(indices.dtype == DType::int32),
        indices_(indices) {
    const IndexBound bound{picks_labels ? PickLabel::function : name, picks_labels ? "label" : "index",
                           size_.length};
    is_narrow_ ? bound.check(indices_.as<std::int32_t>(), count_) : bound.check(indices_.as<Index>(), count_);
  }

  /// Calls `visit(offset among the picked, offset in the whole, count)` for each run of picked elements.
  void for_each(auto visit) const {
    is_narrow_ ? for_each(indices_.as<std::int32_t>(), visit) : for_each(indices_.as<Index>(), visit);
  }

 private:
  static constexpr bool picks_labels = std::is_same_v<Op, PickLabel>;

  static int axis_of(const Axes& along, const Shape& whole) { return along.only(Op::name, whole.size()); }
  static int axis_of(NoAttributes /*none*/, const Shape& whole) { return whole.size() - 1; }

  template <class I>
  void for_each(const I* indices, auto visit) const {
    const AroundAxis size = size_;
    constexpr bool shares_indices = std::is_same_v<Op, Gather>;
    const Index count =
        shares_indices ? count_ : count_ / greater(size.outer * size.inner, 1);  // in each line
    for (Index outer = 0, part = 0; outer < size.outer; ++outer) {
      const Index start = outer * size.length * size.inner;
      if (size.inner == 1) {
        for (Index i = 0; i < count; ++i, ++part)
          visit(part, start + indices[shares_indices ? i : part], Index{1});
      } else if constexpr (shares_indices) {
        for (Index i = 0; i < count; ++i, part += size.inner)
          visit(part, start + indices[i] * size.inner, size.inner);
      } else if constexpr (!picks_labels) {
        for (Index i = 0; i < count; ++i) {
          for (Index inner = 0; inner < size.inner; ++inner, ++part)
            visit(part, start + indices[part] * size.inner + inner, Index{1});
        }
      }
    }
  }

  AroundAxis size_;
  Index count_;
  bool is_narrow_;
  Contiguous indices_;
};

/// A few elements are copied here, since a call would take longer than they do.
WEFT_INLINE void copy_run(std::byte* to, const std::byte* from, Index bytes) {
  constexpr Index piece = 16;
  if (bytes < piece || bytes > 8 * piece) return void(std::memcpy(to, from, static_cast<std::size_t>(bytes)));
  for (Index done = 0; done < bytes - piece; done += piece) {
    std::memcpy(to + done, from + done, piece);
    keep_order();  // or the compiler makes the loop a call again
  }
  std::memcpy(to + bytes - piece, from + bytes - piece, piece);
}

/// Copies picked elements out of the whole, or `Back` into it.
template <bool Back, class Op>
void move_picks(const Picks<Op>& picks, const Strided& to, const Strided& from) {
  const Contiguous dense(from);
  visit_element_size(to.element_size(), [&]<class Bits>(Bits) {
    constexpr Index size = sizeof(Bits);
    picks.for_each([target = to.data, source = dense.as<std::byte>()](Index part, Index place,
                                                                      Index count) WEFT_INLINE_LAMBDA {
      copy_run(target + (Back ? place : part) * size, source + (Back ? part : place) * size, count * size);
    });
  });
}

template <class Op>
  requires std::derived_from<Op, Picking<Op, typename Op::Attributes>>
struct ArrayKernel<Op> {
  static void move(const typename Op::Attributes& attributes, Operands in, const Strided& result) {
    move_picks<false>(Picks<Op>(Op::name, attributes, in[0].shape, in[1]), result, in[0]);
  }
};

template <class Op>
struct ArrayKernel<Overwrite<Op>> {
  static void move(const Axes& along, Operands in, const Strided& result) {
    const Picks<Op> picks(Overwrite<Op>::name, along, result.shape, in[1]);
    if (!same_elements(result, in[2])) copy_array(result, in[2]);
    move_picks<true>(picks, result, in[0]);
  }
};

/// For the ops that pick single elements. A gather's rows are added in scatter_add.hpp.
template <class Op>
  requires(!std::is_same_v<Op, Gather>)
struct ArrayKernel<AddBack<Op>> {
  template <class T>
  static void run(const typename Op::Attributes& attributes, Operands in, const Strided& result) {
    const Picks<Op> picks(Op::name, attributes, result.shape, in[1]);
    clear_array(result);
    add<T>(picks, in[0], result);
  }

  template <class T>
  static void add_to(const typename Op::Attributes& attributes, Operands in, const Strided& total) {
    add<T>(Picks<Op>(Op::name, attributes, total.shape, in[1]), in[0], total);
  }

 private:
  template <class T>
  static void add(const Picks<Op>& picks, const Strided& terms, const Strided& total) {
    const Contiguous dense(terms);
    picks.for_each([whole = total.as<T>(), picked = dense.as<T>()](Index part, Index place, Index /*one*/) {
      whole[place] += picked[part];
    });
  }
};

template <>
struct ArrayKernel<TopIndices> {
  template <class T>
  static void run(const Selection& top, Operands in, const Strided& result) {
    const Scratch scratch;
    const T* data = contiguous(in[0], *scratch).template as<T>();
    const AroundAxis size(in[0].shape, top.only(TopIndices::name, in[0].shape.size()));
    parallel_for(size.outer * size.inner, 16 * size.length, [&](Index begin, Index end) {
      const Scratch own;
      Index* order = own->take<Index>(size.length).data();
      for (Index line = begin; line < end; ++line) {
        const T* values = data + line / size.inner * size.length * size.inner + line % size.inner;
        std::iota(order, order + size.length, 0);
        std::partial_sort(order, order + top.number, order + size.length, [&](Index i, Index j) {
          const T a = values[i * size.inner];
          const T b = values[j * size.inner];
          if (a != a || b != b) return a != a && (b == b || i < j);  // NOLINT(misc-redundant-expression): NaN
          return a > b || (a == b && i < j);
        });
        Index* found = result.as<Index>() + line / size.inner * top.number * size.inner + line % size.inner;
        for (Index rank = 0; rank < top.number; ++rank) found[rank * size.inner] = order[rank];
      }
    });
  }
};

template <class Result>
struct ArrayKernel<OneHot<Result>> {
  static constexpr std::string_view name = OneHot<Result>::name;

  template <class T>
  static void run(const OneHotOptions& options, Operands in, const Strided& result) {
    const Contiguous dense(in[0]);
    const Index* indices = dense.as<Index>();
    const AroundAxis size(result.shape, resolve_axis(name, options.axis, result.shape.size()));
    const auto on = checked_number<Result>(name, options.on_value);
    std::fill_n(result.as<Result>(), element_count(result.shape),
                checked_number<Result>(name, options.off_value));
    for (Index outer = 0; outer < size.outer; ++outer) {
      for (Index inner = 0; inner < size.inner; ++inner) {
        const Index index = *indices++;
        if (index >= 0 && index < size.length)
          result.as<Result>()[(outer * size.length + index) * size.inner + inner] = on;
      }
    }
  }
};

}  // namespace weft::detail::inline WEFT_ISA
