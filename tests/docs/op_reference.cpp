// Makes the tables at the end of docs/ops.md, from the table of ops and from their structs. It checks the
// page, or with --write updates it.

#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>
#include <map>
#include <regex>
#include <string>

#include <weft/expr/spelling.hpp>
#include <weft/ops/all_ops.hpp>
#include <weft/ops/loops/run_loop.hpp>

#include "ops/op_table.hpp"

namespace {

namespace detail = weft::detail;
using detail::Role;

// A rule is a template, so it shows only by making the name ambiguous.
struct NamesGradient {
  int gradient;
  int gradients;
};
template <class Op>
struct WithGradient : Op, NamesGradient {};
template <class Op>
constexpr bool has_rule =
    !requires { &WithGradient<Op>::gradient; } || !requires { &WithGradient<Op>::gradients; };

template <class Op>
std::string operands() {
  if (Op::arity == detail::variadic) return "several";
  constexpr std::array roles{"data", "condition", "index", "shape", "opaque"};
  std::string list;
  for (int i = 0; i < Op::arity; ++i)
    list += detail::text(i > 0 ? ", " : "", roles.at(static_cast<std::size_t>(Op::role(i))));
  return list;
}

template <class Attributes>
std::string attributes() {
  const Attributes defaults{};
  std::string list;
  Attributes::fields(defaults, [&](std::string_view name, const auto& value) {
    const std::string spelled = detail::spell(value);
    if (name.empty()) return;
    list += detail::text(list.empty() ? "`" : ", `", name, '`');
    if (!spelled.empty() && spelled != "()") list += " = " + spelled;
  });
  return list;
}

template <class Op>
std::string row() {
  constexpr std::array kinds{"", "", "elementwise", "reduction", "view", "array"};
  constexpr std::array types{"floats", "numbers", "bools", "all", "integers"};
  return detail::text("| ", Op::name, " | ", kinds.at(static_cast<std::size_t>(Op::kind)), " | ",
                      operands<Op>(), " | ", types.at(static_cast<std::size_t>(Op::types)), " | ",
                      attributes<typename Op::Attributes>(), " | ", has_rule<Op> ? "yes" : "no", " |\n");
}

/// They have no kernels, so no back end lists them.
using LoopOps =
    detail::OpSet<detail::Turns, detail::ItemOutline, detail::JoinedOutline, detail::RoundsOutline,
                  detail::Directions, detail::AlignItems, detail::AlignLeading, detail::LoopTurn,
                  detail::LoopItem, detail::LoopState, detail::Loop, detail::LoopFinal, detail::LoopStack,
                  detail::LoopSum, detail::LoopCount, detail::RunLoop<false>, detail::RunResult>;

using Rows = std::map<std::string, std::string, std::less<>>;

/// The last struct of a name wins, which of a reduction's is the one with every attribute.
template <class... Ops>
void add_rows(Rows& rows, detail::OpSet<Ops...> /*ops*/) {
  (rows.insert_or_assign(std::string(Ops::name), row<Ops>()), ...);
}

struct ElementwiseRows {
  std::string table = "| formula | in terms of `<cmath>` |\n|---|---|\n";

  void unary(const op_table::Row& row, auto /*formula*/, auto /*reference*/) {
    const auto cell = [](std::string_view code) {
      return std::regex_replace(std::regex_replace(std::string(code), std::regex(R"(\|)"), R"(\|)"),
                                std::regex("weft::"), "");
    };
    table += detail::text("| `", cell(row.formula), "` | `", cell(row.meaning), "` |\n");
  }
  void binary(const op_table::Row& row, auto formula, auto reference) { unary(row, formula, reference); }
};

std::string contents(const std::filesystem::path& path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

bool lists_every_struct(const Rows& rows, const std::filesystem::path& folder) {
  const std::regex declaration(R"re(string_view name = "(\w+)")re");
  bool complete = true;
  for (const auto& header : std::filesystem::recursive_directory_iterator(folder)) {
    if (header.is_directory()) continue;
    const std::string source = contents(header);
    for (std::sregex_iterator match(source.begin(), source.end(), declaration), end; match != end; ++match) {
      if (rows.contains(match->str(1))) continue;
      std::cerr << match->str(1) << " is in no list of ops/ops.hpp or ops/all_ops.hpp\n";
      complete = false;
    }
  }
  return complete;
}

}  // namespace

int main(int count, char** arguments) {
  const std::filesystem::path root = WEFT_ROOT;
  Rows rows;
  add_rows(rows, detail::ListedOps{});
  add_rows(rows, detail::AllUnlistedOps{});
  add_rows(rows, LoopOps{});
  if (!lists_every_struct(rows, root / "include/weft/ops")) return 1;

  const std::string page = contents(root / "docs/ops.md");
  std::string wanted = page.substr(0, page.find("| formula |"));
  ElementwiseRows elementwise;
  op_table::elementwise_rows(elementwise);
  wanted +=
      elementwise.table +
      "\n| op | kind | operands | element types | attributes | gradient rule |\n|---|---|---|---|---|---|\n";
  for (const auto& [name, line] : rows) wanted += line;
  if (page == wanted) return 0;
  if (count == 2 && std::string_view(arguments[1]) == "--write") {
    return (std::ofstream(root / "docs/ops.md") << wanted << std::flush) ? 0 : 1;
  }
  std::cerr << "docs/ops.md is out of date: run " << arguments[0] << " --write\n";
  return 1;
}
