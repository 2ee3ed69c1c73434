// Runs the rows of the table of ops, and the functions that no Graph can hold, on NumPy's arrays, for
// test_numpy.py.

#include <functional>
#include <map>
#include <string>
#include <vector>

#include <weft/dlpack.hpp>
#include <weft/eval.hpp>
#include <weft/session.hpp>

#include "ops/op_table.hpp"
#include "support/dlpack.hpp"

namespace {

using op_table::Row;
using weft::Value;
using Values = std::vector<Value>;

struct Rows {
  struct Entry {
    Row row;
    std::string_view kind;
    std::function<Value(const Values&)> formula;
  };

  std::vector<Entry> entries;

  void unary(const Row& row, auto formula, auto /*reference*/) {
    entries.push_back({row, "unary", [=](const Values& in) { return formula(in[0]); }});
  }
  void binary(const Row& row, auto formula, auto /*reference*/) { of_two(row, "binary", formula); }
  void array(const Row& row, auto /*order*/, auto formula) { of_two(row, "array", formula); }
  void matrices(const Row& row, op_table::Matrices kind, auto /*order*/, auto formula) {
    constexpr std::string_view names[]{"square", "definite", "tall", "wide"};
    of_two(row, names[static_cast<int>(kind)], formula);
  }

  void of_two(const Row& row, std::string_view kind, auto formula) {
    entries.push_back({row, kind, [=](const Values& in) { return formula(in[0], in[1]); }});
  }
};

const std::vector<Rows::Entry>& entries() {
  static const Rows rows = [] {
    Rows all;
    op_table::all_rows(all);
    return all;
  }();
  return rows.entries;
}

using Matrix = weft::View<const double, 2>;
using Labels = weft::View<const int, 1>;

#define AT_ONCE(name, formula)                                            \
  {#name, []([[maybe_unused]] Matrix x, [[maybe_unused]] Labels labels) { \
     return weft::Tensor(weft::eval(formula));                            \
   }}

const std::map<std::string, weft::Tensor (*)(Matrix, Labels)>& at_once() {
  using namespace weft;
  static const std::map<std::string, Tensor (*)(Matrix, Labels)> functions{
      AT_ONCE(flatnonzero, flatnonzero(x)),
      AT_ONCE(nonzero, stack(nonzero(x))),
      AT_ONCE(extract, extract(input(x) > 0, x)),
      AT_ONCE(compress, compress(input(labels) > 1, x)),
      AT_ONCE(repeat, repeat(x, labels, axis<0>)),
      AT_ONCE(bincount, bincount(labels)),
      AT_ONCE(unique, unique(x)),
      AT_ONCE(counts, unique_counts(x).counts),
      AT_ONCE(indices, unique_all(x).indices),
      AT_ONCE(inverse, unique_inverse(x).inverse_indices),
      AT_ONCE(concat, concat(std::vector(3, x), axis<1>))};
  return functions;
}

#undef AT_ONCE

std::string message;

}  // namespace

extern "C" {

/// A line for each row, with tabs between its fields.
const char* describe_rows() {
  message.clear();
  for (const auto& [row, kind, formula] : entries()) {
    message += weft::detail::text(kind, '\t', row.formula, '\t', row.numpy, '\t', row.low, '\t', row.high,
                                  '\t', row.lacks, '\t', static_cast<unsigned>(row.takes), '\n');
  }
  return message.c_str();
}

/// Gives the result, or null and then `last_error`. The operands' extents are dynamic in the graph.
void* run_row(int index, const DLManagedTensor* const* operands, const int* dtypes, int count) {
  try {
    weft::Graph graph;
    Values inputs;
    std::vector<weft::Feed> feeds;
    for (int i = 0; i < count; ++i) {
      const auto dtype = static_cast<weft::DType>(dtypes[i]);
      const auto shape = weft::Shape::filled(operands[i]->dl_tensor.ndim, weft::dynamic);
      inputs.push_back(graph.variable("operand" + std::to_string(i), dtype, shape));
      weft::detail::visit_dtype(dtype, [&]<class T>(T) {
        feeds.emplace_back(inputs.back(), weft::from_dlpack<const T>(*operands[i]));
      });
    }
    const Value result = entries()[static_cast<std::size_t>(index)].formula(inputs);
    return weft::to_dlpack<DLManagedTensor>(weft::Tensor(weft::Session(graph).run(feeds, {result})[0]));
  } catch (const weft::Error& error) {
    message = error.what();
    return nullptr;
  }
}

/// `labels` has one element for each row of `x`.
void* run_at_once(const char* name, const DLManagedTensor* x, const DLManagedTensor* labels) {
  return weft::to_dlpack<DLManagedTensor>(
      at_once().at(name)(weft::from_dlpack<const double, 2>(*x), weft::from_dlpack<const int, 1>(*labels)));
}

const char* last_error() { return message.c_str(); }
}
