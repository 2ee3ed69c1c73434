#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include <weft/graph/deferred.hpp>
#include <weft/graph/selection.hpp>
#include <weft/io/strings.hpp>
#include <weft/session/kernels.hpp>

// A framework's table of ops. A converter is a function that turns one use of the framework's op into weft's
// ops, and a row of the table is one call of `add`:
//   add<"Sin", Sin>(table);
//   add<"Reciprocal Inv">(table, [](auto& op) { return 1 / op[0]; });
//
// Without weft::compiled, every file that includes an importer parses its table. So converters are generic in
// `op`, and the functions that hold rows are WEFT_SHARED: only a file that imports then compiles them, and
// only the rows that graph/selection.hpp selects.
namespace weft::detail::inline WEFT_ISA::importing {

/// By the framework's name for the op. `Use` derives from OpUse.
template <class Use>
using ConverterTable = std::map<std::string, Values (*)(const Use&), std::less<>>;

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

template <class Use>
void add_converter(ConverterTable<Use>& table, std::string_view ops, Values (*converter)(const Use&)) {
  while (!ops.empty()) table.emplace(take_until(ops, " "), converter);
}

/// Enters a generic lambda, which returns one Value or several, under `keys`. It is compiled only if one of
/// `Ops` is selected. Spaces part the names in both.
template <Name Ops, class Use, class Convert>
void add_as(ConverterTable<Use>& table, std::string_view keys, Convert /*convert*/) {
  if constexpr (is_any_selected<Ops>())
    add_converter(table, keys, +[](const Use& op) { return Values{Convert{}(op)}; });
}

/// The same, under the ops' own names.
template <Name Ops, class Use, class Convert>
void add(ConverterTable<Use>& table, Convert convert) {
  add_as<Ops>(table, Ops.view(), convert);
}

/// The converter for one of weft's elementwise ops, whose operands are the inputs as they are.
template <class Op, class Use>
Values convert_elementwise(const Use& op) {
  return [&]<int... Input>(std::integer_sequence<int, Input...>) {
    return Values{
        std::apply([](auto... inputs) { return weft::apply<Op>(inputs...); }, std::tuple{op[Input]...})};
  }(std::make_integer_sequence<int, Op::arity>{});
}

template <Name Ops, class Op, class Use>
void add(ConverterTable<Use>& table) {
  if constexpr (is_any_selected<Ops>()) add_converter(table, Ops.view(), convert_elementwise<Op, Use>);
}

/// Enters elementwise ops that have the same name in the framework.
template <class Op, class... Others, class Use>
void add_namesakes(ConverterTable<Use>& table) {
  if constexpr (is_selected_op(Op::name.data())) add_converter(table, Op::name, convert_elementwise<Op, Use>);
  if constexpr (sizeof...(Others) > 0) add_namesakes<Others...>(table);
}

/// The table that some functions fill. It is never destroyed, so that it serves at exit too.
template <class Use>
const ConverterTable<Use>& make_table(std::initializer_list<void (*)(ConverterTable<Use>&)> families) {
  auto* const table = new ConverterTable<Use>;
  for (const auto add_family : families) add_family(*table);
  return *table;
}

/// Calls an op's converter, which must read every attribute that is not inert.
template <class Use>
Values convert(const ConverterTable<Use>& table, const Use& op, const auto& attributes,
               const auto& is_inert) {
  const auto found = table.find(op.node.op);
  if (found == table.end()) fail<ValueError>("weft does not support it");
  Values results = found->second(op);
  op.attributes.expect_all_read(attributes, is_inert);
  return results;
}

}  // namespace weft::detail::inline WEFT_ISA::importing
