#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <weft/core/random.hpp>
#include <weft/graph/graph.hpp>

// What a row of the table of ops is. A *family* is a function that hands each of its rows to a visitor.
namespace op_table {

/// What a row cannot do.
enum Lacks : unsigned {
  nothing = 0,
  slope = 1,
  tensorflow = 2,
  mxnet = 4,
  exports = tensorflow | mxnet,
  special_values = 8,  ///< NumPy is no guide to its results for NaN and the infinities.
};

/// The element types at which a row is compared with NumPy.
enum Takes : unsigned { floats = 1, integers = 2, numbers = floats | integers };

struct Row {
  std::string_view formula;
  std::string_view meaning;  ///< Of an elementwise row: the scalar reference, as C++.
  std::string_view
      numpy;   ///< The same in Python, with `np` and SciPy's `special` and `linalg`. May be empty.
  double low;  ///< The operands are drawn from [low, high).
  double high;
  unsigned lacks = nothing;
  Takes takes = floats;
};

/// How many times a row is differentiated as an expression. As a Graph, every row is differentiated twice.
template <int Order>
using AsExpression = std::integral_constant<int, Order>;

/// One of several results, of an expression or of a Graph.
template <std::size_t I>
auto part(const auto& results) {
  using std::get;
  return get<I>(results);
}

/// A row on `x`, of shape (2, 3, 4), and `labels`, which are (2, 3) integers below 4. For NumPy, the extents
/// are these or greater.
#define ARRAY(order, formula, numpy, ...)                                           \
  visit.array(Row{#formula, "", numpy, 0.5, 2, __VA_ARGS__}, AsExpression<order>{}, \
              []([[maybe_unused]] auto x, [[maybe_unused]] auto labels) { return formula; })

/// What a row's matrices are. All are well conditioned, and a square one needs its rows exchanged.
enum class Matrices : std::uint8_t { square, definite, tall, wide };

/// A row on `a`, a batch of matrices of that kind, and `b`, as many with the same number of rows.
#define MATRICES(order, kind, formula, numpy, ...)                                              \
  visit.matrices(Row{#formula, "", numpy, -0.3, 0.3, special_values __VA_OPT__(|) __VA_ARGS__}, \
                 Matrices::kind, AsExpression<order>{},                                         \
                 [](auto a, [[maybe_unused]] auto b) { return formula; })

/// Every row as nodes of one Graph, each on parameters of its own.
struct AsGraph {
  struct Built {
    Row row;
    weft::Value result;
    std::vector<weft::Value> operands;
  };

  weft::Graph graph;
  std::vector<Built> rows;

  AsGraph(weft::DType dtype, auto family) : dtype_(dtype) { family(*this); }

  /// Of the rows that a framework has.
  std::vector<weft::Value> results_for(Lacks framework) const {
    std::vector<weft::Value> results;
    for (const Built& built : rows) {
      if ((built.row.lacks & framework) == 0) results.push_back(built.result);
    }
    return results;
  }

  /// Seeded, so that an expression can have the same operands.
  static weft::Tensor drawn(const Row& row, const weft::Shape& shape,
                            weft::DType dtype = weft::DType::float64) {
    weft::Tensor tensor(dtype, shape);
    weft::Random random(static_cast<std::uint64_t>(tensor.size()));
    for (weft::Index i = 0; i < tensor.size(); ++i) {
      const double number = random.uniform(row.low, row.high);
      dtype == weft::DType::float64 ? tensor.data<double>()[i] = number
                                    : tensor.data<float>()[i] = static_cast<float>(number);
    }
    return tensor;
  }
  static weft::Tensor drawn(const Row& row, Matrices kind, weft::DType dtype = weft::DType::float64) {
    const weft::Index rows = kind == Matrices::tall ? 4 : 3;
    const weft::Index columns = kind == Matrices::wide ? 4 : 3;
    weft::Tensor tensor = drawn(row, {2, rows, columns}, dtype);
    for (weft::Index i = 0; i < 6; ++i) {
      const weft::Index column = (kind == Matrices::square ? i + 1 : i) % 3;
      const weft::Index at = (i / 3 * rows + i % 3) * columns + column;
      const auto large = static_cast<float>(1 + column);
      dtype == weft::DType::float64 ? tensor.data<double>()[at] += large : tensor.data<float>()[at] += large;
    }
    return tensor;
  }
  static weft::Shape sides_of(Matrices kind) { return {2, kind == Matrices::tall ? 4 : 3, 2}; }
  static xt::xtensor<int, 2> labels() { return {{0, 3, 1}, {2, 2, 0}}; }

  void unary(const Row& row, auto formula, auto /*reference*/) {
    const weft::Value x = operand(row, {37});
    rows.push_back({row, formula(x), {x}});
  }
  void binary(const Row& row, auto formula, auto /*reference*/) {
    const weft::Value a = operand(row, {3, 1});
    const weft::Value b = operand(row, {5});
    rows.push_back({row, formula(a, b), {a, b}});
  }
  void array(const Row& row, auto /*order*/, auto formula) {
    const weft::Value x = operand(row, {2, 3, 4});
    rows.push_back({row, formula(x, graph.constant(weft::Tensor(labels()))), {x}});
  }
  void matrices(const Row& row, Matrices kind, auto /*order*/, auto formula) {
    const weft::Value a = graph.parameter("operand" + std::to_string(graph.size()),
                                          std::make_shared<weft::Tensor>(drawn(row, kind, dtype_)));
    const weft::Value b = operand(row, sides_of(kind));
    rows.push_back({row, formula(a, b), {a, b}});
  }

 private:
  weft::Value operand(const Row& row, const weft::Shape& shape) {
    return graph.parameter("operand" + std::to_string(graph.size()),
                           std::make_shared<weft::Tensor>(drawn(row, shape, dtype_)));
  }

  weft::DType dtype_;
};

}  // namespace op_table
