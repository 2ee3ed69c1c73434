#pragma once

#include "support/sessions.hpp"

// Runs a formula of two arrays in each way that keeps short axes in registers, and holds the results against
// those of a Session that runs every op by itself.
namespace support {

using weft::dynamic;
using weft::Index;

enum class Lying { row_major, column_major, with_gaps };

/// Seeded elements, and a view of them.
template <class T, int Rank>
struct Strewn {
  std::shared_ptr<xt::uvector<T>> memory = std::make_shared<xt::uvector<T>>();
  weft::View<T, Rank> view;

  Strewn(const weft::Shape& shape, Lying lying, std::uint64_t seed) {
    weft::Shape padded = shape;
    for (Index& extent : padded) extent += lying == Lying::with_gaps ? 1 : 0;
    weft::Random random(seed);
    memory->resize(static_cast<std::size_t>(weft::detail::element_count(padded)));
    for (T& element : *memory)
      element = static_cast<T>(std::is_integral_v<T> ? random.uniform(0, 100) : random.uniform(-1, 1));
    view = {memory->data(), shape,
            weft::detail::strides_in_order(padded, lying == Lying::column_major ? 0 : Rank)};
  }
};

/// An operand's extents. The first `dynamic` one is the count of items, and any second one is 37.
template <Index... Each>
struct Of {
  static constexpr int rank = sizeof...(Each);

  static weft::Shape shape(Index items) {
    weft::Shape extents{Each...};
    for (Index& extent : extents) extent = extent == dynamic ? std::exchange(items, 37) : extent;
    return extents;
  }

  template <weft::detail::Name Label>
  static auto stated(const auto& view) {
    return weft::input<Label, Each...>(view);
  }

  template <weft::detail::Name Label, Index Items>
  static auto fixed(const auto& view) {
    return weft::input<Label, (Each == dynamic ? Items : Each)...>(view);
  }
};

inline constexpr double short_axes_tolerance = 2e-4;

/// Also checks a Session that fuses.
inline std::vector<weft::Tensor> op_by_op(const weft::Graph& graph, const weft::Tensor& a,
                                          const weft::Tensor& b) {
  const std::vector<weft::Value> outputs = graph.outputs();
  const std::vector<weft::NodeRef> fetches(outputs.begin(), outputs.end());
  std::vector<weft::Tensor> plain = make_session(graph, no_passes).run({{"a", a}, {"b", b}}, fetches);
  weft::Session fusing = make_session(graph);
  for (std::size_t i = 0; const weft::Tensor& result : fusing.run({{"a", a}, {"b", b}}, fetches))
    check_close(numbers(result), numbers(plain[i++]), short_axes_tolerance);
  return plain;
}

template <class Node>
void check_results(const weft::Expression<Node>& formula, const std::vector<weft::Tensor>& expected,
                   Lying lying) {
  [&]<std::size_t... I>(std::index_sequence<I...>) {
    std::tuple<Strewn<weft::detail::ResultType<Node, I>, weft::detail::result_rank<Node, I>>...> results{
        {expected[I].shape(), lying, 0}...};
    weft::assign(std::tie(std::get<I>(results).view...), formula);
    (check_close(values(std::get<I>(results).view), numbers(expected[I]), short_axes_tolerance), ...);
  }(std::make_index_sequence<weft::detail::result_count<Node>>{});
}

enum Ways : unsigned { stated = 1, unstated = 2, all_static = 4 };

template <class T, class A, class B, unsigned Which = stated | unstated | all_static, Index Few = 5>
void check_short_axes(auto formula, std::initializer_list<Index> counts = {1, 67, 4200}) {
  const auto with_items = [&](Index items, auto check) {
    for (const Lying lying : {Lying::row_major, Lying::column_major, Lying::with_gaps}) {
      CAPTURE(items, lying);
      const Strewn<T, A::rank> a(A::shape(items), lying, 1);
      const Strewn<T, B::rank> b(B::shape(items), lying, 2);
      const auto plain = formula(weft::input<"a">(a.view), weft::input<"b">(b.view));
      check(a.view, b.view, plain, op_by_op(weft::reflect(plain), weft::Tensor(a.view), weft::Tensor(b.view)),
            lying);
    }
  };
  for (const Index items : counts) {
    with_items(
        items, [&](const auto& a, const auto& b, const auto& plain, const auto& expected, Lying lying) {
          if constexpr ((Which & unstated) != 0) check_results(plain, expected, lying);
          if constexpr ((Which & stated) != 0) {
            const auto known = formula(A::template stated<"a">(a), B::template stated<"b">(b));
            STATIC_CHECK(weft::detail::HasStaticOverlay<decltype(known.node), dynamic, dynamic, dynamic>);
            check_results(known, expected, lying);
          }
        });
  }
  if constexpr ((Which & all_static) != 0) {
    with_items(Few,
               [&](const auto& a, const auto& b, const auto& /*plain*/, const auto& expected, Lying lying) {
                 const auto known = formula(A::template fixed<"a", Few>(a), B::template fixed<"b", Few>(b));
                 STATIC_CHECK(weft::detail::SmallAndStatic<decltype(known.node)>);
                 check_results(known, expected, lying);
               });
  }
}

}  // namespace support
