// Runs the rows of the table of ops on NumPy's arrays, for test_numpy.py.

#include <functional>
#include <string>
#include <vector>

#include <weft/dlpack.hpp>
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

const char* last_error() { return message.c_str(); }
}
