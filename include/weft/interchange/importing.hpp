#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

#include <weft/graph/deferred.hpp>
#include <weft/graph/selection.hpp>
#include <weft/io/strings.hpp>
#include <weft/session/kernels.hpp>

// What the importers of all frameworks share.
namespace weft::detail::inline WEFT_ISA::importing {

/// An op may have this many.
inline constexpr int most_results = 1 << 16;

/// What goes before each name of an import.
inline std::string name_prefix(GraphBuilder& graph, const std::string& scope) {
  return graph.names.scoped(scope.empty() ? "" : scope + '/');
}

/// `name`, which no node of the graph may have yet.
inline std::string unused_name(const GraphBuilder& graph, std::string name) {
  if (graph.names.find(name) >= 0)
    fail<ValueError>("the graph already has a node named ", excerpt(name), ": import under another scope");
  return name;
}

/// Keeps every node that `build` adds, or none if it throws. A ValueError then starts with `function`.
void add_all_or_none(auto& graph, std::string_view function, const auto& build) {
  try {
    graph.add_batch([&] {
      const int first = graph.size();
      build();
      std::vector<int> added(static_cast<std::size_t>(graph.size() - first));
      std::iota(added.begin(), added.end(), first);
      return added;
    });
  } catch (const ValueError& error) {
    fail<ValueError>(function, ": ", error.what());
  }
}

/// By op. A `Call` is one use of the op, as its converter sees it.
template <class Call>
using ConverterTable = std::map<std::string, Values (*)(const Call&), std::less<>>;

template <Name Ops>
consteval bool is_any_selected() {
  Name words = Ops;
  std::ranges::replace(words.letters, ' ', '\0');
  for (std::size_t start = 0; start < Ops.view().size(); ++start) {
    if ((start == 0 || words.letters[start - 1] == '\0') && is_selected_op(words.letters + start))
      return true;
  }
  return false;
}

template <class Call>
void add_converter(ConverterTable<Call>& table, std::string_view ops, Values (*converter)(const Call&)) {
  while (!ops.empty()) table.emplace(take_until(ops, " "), converter);
}

/// Enters a generic lambda, which returns one Value or several, for ops whose names are parted by spaces. It
/// is compiled only if one of them is selected.
template <Name Ops, class Call, class Convert>
void add(ConverterTable<Call>& table, Convert /*convert*/) {
  if constexpr (is_any_selected<Ops>())
    add_converter(table, Ops.view(), +[](const Call& op) { return Values{Convert{}(op)}; });
}

template <class V>
V as_type(V x, DType dtype) {
  return {x.builder(), node_as(x.builder(), x, dtype)};
}

template <class V>
V sliced(V x, const Slicing& by) {
  return apply_with<Slice>(Given<Slicing>{by}, x);
}

/// A range or an index on one axis.
template <class V>
V sliced_along(V x, int axis, const auto& part) {
  Slicing by;
  while (by.step.size() < axis) by.add(weft::range());
  by.add(part);
  return sliced(x, by);
}

}  // namespace weft::detail::inline WEFT_ISA::importing
