#pragma once

#include <algorithm>
#include <concepts>
#include <cstring>
#include <numeric>

#include <weft/cpu/loops/staging.hpp>
#include <weft/cpu/ops/array_kernel.hpp>
#include <weft/ops/index/gather.hpp>
#include <weft/ops/index/one_hot.hpp>
#include <weft/ops/index/top_k.hpp>
#include <weft/ops/nn/losses.hpp>

// Kernels that pick elements by index, add their gradients back, and find or mark positions.
namespace weft::detail::inline WEFT_ISA {

/// Indices in row-major order, each checked against the extent that it picks from.
class CheckedIndices {
 public:
  CheckedIndices(std::string_view op, const char* noun, const Strided& given, Index bound)
      : dense_(given), count_(element_count(given.shape)) {
    const auto is_outside = [bound](Index index) {
      return static_cast<std::uint64_t>(index) >= static_cast<std::uint64_t>(bound);
    };
    if (std::count_if(begin(), end(), is_outside) > 0)  // unlike a search, this vectorises
      fail<ValueError>(op, ": ", noun, ' ', *std::find_if(begin(), end(), is_outside),
                       " is out of range [0, ", bound, ')');
  }

  const Index* begin() const { return dense_.as<Index>(); }
  const Index* end() const { return begin() + count_; }

 private:
  Contiguous dense_;
  Index count_;
};

// For each op that picks: calls `visit(offset in the result, offset in the whole, count)` for each run of
// picked elements.

void for_each_pick(Gather /*op*/, const Axes& axes, const Shape& whole, const Strided& given, auto visit) {
  const AroundAxis size(whole, axes.only(Gather::name, whole.size()));
  const CheckedIndices indices(Gather::name, "index", given, size.length);
  for (Index outer = 0, part = 0; outer < size.outer; ++outer) {
    for (const Index index : indices) {
      visit(part, (outer * size.length + index) * size.inner, size.inner);
      part += size.inner;
    }
  }
}

void for_each_pick(PickLabel /*op*/, NoAttributes /*none*/, const Shape& logits, const Strided& given,
                   auto visit) {
  for (Index row = 0;
       const Index label : CheckedIndices(PickLabel::function, "label", given, logits.back())) {
    visit(row, row * logits.back() + label, 1);
    ++row;
  }
}

void for_each_pick(TakeAlong /*op*/, const Selection& top, const Shape& whole, const Strided& given,
                   auto visit) {
  const AroundAxis size(whole, Axes{top.axis}.only(TakeAlong::name, whole.size()));
  for (Index part = 0; const Index index : CheckedIndices(TakeAlong::name, "index", given, size.length)) {
    visit(part, (part / (top.k * size.inner) * size.length + index) * size.inner + part % size.inner, 1);
    ++part;
  }
}

template <class Op>
  requires std::derived_from<Op, Picking<Op, typename Op::Attributes>>
struct ArrayKernel<Op> {
  static void move(const typename Op::Attributes& attributes, Operands in, const Strided& result) {
    const Contiguous dense(in[0]);
    const auto* whole = dense.as<std::byte>();
    visit_element_size(result.element_size(), [&]<class Bits>(Bits) {
      constexpr Index size = sizeof(Bits);
      for_each_pick(Op{}, attributes, in[0].shape, in[1], [&](Index part, Index source, Index count) {
        count == 1 ? std::memcpy(result.data + part * size, whole + source * size, size)
                   : std::memcpy(result.data + part * size, whole + source * size,
                                 static_cast<std::size_t>(count * size));
      });
    });
  }
};

template <class Op>
struct ArrayKernel<AddBack<Op>> {
  template <class T>
  static void run(const typename Op::Attributes& attributes, Operands in, const Strided& result) {
    // The indices are checked before anything is written.
    for_each_pick(Op{}, attributes, result.shape, in[1],
                  [](Index /*part*/, Index /*source*/, Index /*count*/) {});
    clear_array(result);
    add_to<T>(attributes, in, result);
  }

  template <class T>
  static void add_to(const typename Op::Attributes& attributes, Operands in, const Strided& total) {
    const Contiguous dense(in[0]);
    const T* picked = dense.as<T>();
    T* whole = total.as<T>();
    for_each_pick(Op{}, attributes, total.shape, in[1], [&](Index part, Index source, Index count) {
      count == 1 ? void(whole[source] += picked[part])
                 : add_elements<T>(whole + source, picked + part, count);
    });
  }
};

template <>
struct ArrayKernel<TopIndices> {
  template <class T>
  static void run(const Selection& top, Operands in, const Strided& result) {
    const Scratch scratch;
    const T* data = contiguous(in[0], *scratch).template as<T>();
    const AroundAxis size(in[0].shape, Axes{top.axis}.only(TopIndices::name, in[0].shape.size()));
    parallel_for(size.outer * size.inner, 16 * size.length, [&](Index begin, Index end) {
      const Scratch own;
      Index* order = own->take<Index>(size.length).data();
      for (Index line = begin; line < end; ++line) {
        const T* values = data + line / size.inner * size.length * size.inner + line % size.inner;
        std::iota(order, order + size.length, 0);
        std::partial_sort(order, order + top.k, order + size.length, [&](Index i, Index j) {
          const T a = values[i * size.inner];
          const T b = values[j * size.inner];
          if (a != a || b != b) return a != a && (b == b || i < j);  // NOLINT(misc-redundant-expression): NaN
          return a > b || (a == b && i < j);
        });
        Index* found = result.as<Index>() + line / size.inner * top.k * size.inner + line % size.inner;
        for (Index rank = 0; rank < top.k; ++rank) found[rank * size.inner] = order[rank];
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
