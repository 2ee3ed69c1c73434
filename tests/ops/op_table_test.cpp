#include "ops/op_table.hpp"
#include "support/sessions.hpp"

using namespace support;
using op_table::AsGraph;
using op_table::Row;
using weft::input;

namespace {

/// Holds each row's expression against its reference, against finite differences and against a Session.
class ExpressionChecks {
 public:
  void unary(const Row& row, auto formula, double (*reference)(double)) {
    const auto xs = AsGraph::drawn(row, {37}).as<double>();
    Numbers expected;
    for (const double x : xs) expected.push_back(reference(x));
    check<"x">(row, formula(input<"x">(xs)), {37}, expected);
  }

  void binary(const Row& row, auto formula, double (*reference)(double, double)) {
    const auto as = AsGraph::drawn(row, {3, 1}).as<double>();
    const auto bs = AsGraph::drawn(row, {5}).as<double>();
    Numbers expected;
    for (const double a : as) {
      for (const double b : bs) expected.push_back(reference(a, b));
    }
    check<"a", "b">(row, formula(input<"a">(as), input<"b">(bs)), {3, 5}, expected);
  }

  template <int Order>
  void array(const Row& row, op_table::AsExpression<Order> /*order*/, auto formula) {
    CAPTURE(row.formula);
    const weft::Tensor in_session = next_in_session();
    if constexpr (Order > 0) {
      const auto y =
          formula(input<"x">(AsGraph::drawn(row, {2, 3, 4}).as<double>()), input(AsGraph::labels()));
      check_values(y, in_session.shape(), numbers(in_session), 1e-12);
      if constexpr (Order == 1) {
        CHECK(weft::check_gradient<"x">(y));
      } else {
        // Squaring makes the first gradient depend on x, so that the second goes through the rule's own ops.
        CHECK(weft::check_gradient<"x">(square(y)));
        CHECK(weft::check_gradient<"x">(weft::grad<"x">(square(y))));
      }
    }
  }

 private:
  template <weft::detail::Name... By, class Formula>
  void check(const Row& row, const Formula& y, const weft::Shape& shape, const Numbers& expected) {
    CAPTURE(row.formula);
    check_values(y, shape, expected, 1e-14);
    check_values(next_in_session(), shape, expected, 1e-14);
    if constexpr (std::is_floating_point_v<typename Formula::value_type>) {
      if ((row.lacks & op_table::slope) == 0) CHECK(weft::check_gradient<By...>(y));
    }
  }

  weft::Tensor next_in_session() {
    return weft::Session(table_.graph).run({}, {table_.rows[next_++].result})[0];
  }

  AsGraph table_{weft::DType::float64};
  std::size_t next_ = 0;
};

}  // namespace

TEST_CASE("every op's expression agrees with its reference, its differences and a Session") {
  ExpressionChecks checks;
  op_table::elementwise_rows(checks);
  op_table::array_rows(checks);
}
