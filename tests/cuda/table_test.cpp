#include <catch2/generators/catch_generators.hpp>

#include "cuda/support.hpp"
#include "ops/op_table.hpp"

namespace {

using namespace support;
using op_table::AsGraph;
using weft::DType;
using weft::Value;

/// Every elementwise row on each pair of some numbers.
struct OnPairs {
  weft::Graph graph;
  Value first;
  Value second;
  Fetches fetches;

  template <class T>
  explicit OnPairs(const std::vector<T>& numbers)
      : first(graph.parameter("first", shared_tensor(numbers))), second(expand_dims(first, weft::axis<1>)) {
    op_table::elementwise_rows(*this);
  }

  bool takes(const op_table::Row& row) const {
    return (row.takes & (weft::detail::is_floating(first.dtype()) ? op_table::floats : op_table::integers)) !=
           0;
  }
  void unary(const op_table::Row& row, auto formula, auto /*reference*/) {
    if (takes(row)) fetches.add(formula(first), std::string(row.formula));
  }
  void binary(const op_table::Row& row, auto formula, auto /*reference*/) {
    if (takes(row)) fetches.add(formula(first, second), std::string(row.formula));
  }
};

template <class T>
void check_special_values(double tolerance) {
  using Limits = std::numeric_limits<T>;
  std::vector<T> numbers{Limits::quiet_NaN()};
  for (const T size : {T(0), T(1e-20), T(0.5), T(1), T(2), T(2.5), T(3), T(15.25), T(88.5), T(200),
                       Limits::max(), Limits::infinity()})
    numbers.insert(numbers.end(), {size, -size});
  const OnPairs pairs(numbers);
  pairs.fetches.check(pairs.graph, tolerance);
}

template <class T>
void check_integers() {
  using Limits = std::numeric_limits<T>;
  const OnPairs pairs(
      std::vector<T>{0, 1, 2, 3, 7, 8, 33, 64, T(-1), T(-2), T(-7), Limits::max(), Limits::lowest()});
  pairs.fetches.check(pairs.graph, 0);
}

}  // namespace

TEST_CASE("every row of the table of ops, and its gradients, agree with the CPU", "[table]") {
  const DType dtype = GENERATE(DType::float64, DType::float32);
  AsGraph table(dtype, op_table::all_rows);
  Fetches fetches;
  for (const AsGraph::Built& built : table.rows) {
    const std::string label(built.row.formula);
    const bool has_slope =
        (built.row.lacks & op_table::slope) == 0 && weft::detail::is_floating(built.result.dtype());
    has_slope&& dtype == DType::float64
        ? fetches.add_with_gradients(table.graph, built.result, built.operands, label)
        : fetches.add(built.result, label);
  }
  fetches.check(table.graph, dtype == DType::float64 ? 1e-11 : 2e-5);
}

TEST_CASE("elementwise ops agree with the CPU at zeros, poles, infinities and NaN", "[table]") {
  check_special_values<float>(4e-6);
  check_special_values<double>(1e-13);
}

TEST_CASE("elementwise ops agree with the CPU at the ends of integer types", "[table]") {
  check_integers<std::int8_t>();
  check_integers<std::uint32_t>();
  check_integers<std::int64_t>();
}
