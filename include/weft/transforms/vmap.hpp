#pragma once

#include <weft/ops/linalg/group_axes.hpp>
#include <weft/transforms/functions.hpp>

namespace weft {
namespace detail {

template <std::size_t... Position>
struct SharedArguments {
  static constexpr std::size_t needed_count = (std::max)({std::size_t{0}, (Position + 1)...});
  static constexpr bool has([[maybe_unused]] std::size_t position) { return ((position == Position) || ...); }
};

/// A loop with no state.
template <class Function, class Shared>
struct Mapping {
  template <class... A>
  constexpr auto operator()(const A&... given) const {
    static_assert(Shared::needed_count <= sizeof...(A),
                  "weft: vmap shares an argument that the call lacks; positions count from 0");
    using Results = decltype(flattened(Function{}(given...)));
    return results_from<0>(transformed<Results>(builder_among(given...), [&](auto& builder) {
      std::tuple<A...> arguments(given...);
      List<int> sequences;
      for_each_mapped(arguments, [&](const auto& argument) { sequences.push(argument.node()); });
      if (sequences.size() == 0) fail<ShapeError>("vmap: every argument is shared or a scalar");
      LoopMaker map(builder, append_bare<Turns>(builder, DType::boolean, as_span(sequences)), true);
      for_each_mapped(arguments, [&](auto& argument) { argument = {builder, map.item(argument.node())}; });
      map.values = nodes_of(flattened(std::apply(Function{}, arguments)));
      map.close();
      List<int> stacks;
      for (const int value : map.values) stacks.push(map.template result<LoopStack>(value));
      return stacks;
    }));
  }

 private:
  template <class... A>
  static constexpr void for_each_mapped(std::tuple<A...>& arguments, const auto& visit) {
    std::size_t position = 0;
    const auto visit_one = [&]<class Argument>([[maybe_unused]] Argument& argument) {
      if constexpr (Handle<Argument>) {
        if (!Shared::has(position) && known_rank(argument) != 0) visit(argument);
      }
      ++position;
    };
    std::apply([&](auto&... each) { (visit_one(each), ...); }, arguments);
  }
};

}  // namespace detail

/// For `vmap`: the positions of the arguments that every item gets whole.
template <std::size_t... Position>
inline constexpr detail::SharedArguments<Position...> shared;

/// A fused function that applies `f` to each item along the first axis of its arguments, and stacks the
/// results. Scalars are shared, and so are the arguments that `vmap<shared<1, 2>>(f)` names.
template <auto Shared = shared<>, detail::Transformable Function>
constexpr auto vmap(Function /*f*/) {
  detail::check_stateless<Function>();
  return detail::Transform<"vmap", detail::Mapping<Function, std::remove_const_t<decltype(Shared)>>>{};
}

}  // namespace weft
