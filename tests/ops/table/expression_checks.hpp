#pragma once

#include "ops/table/row.hpp"
#include "support/sessions.hpp"

namespace op_table {

using namespace support;

/// Holds each row's expression against its reference, against finite differences and against a Session.
class ExpressionChecks {
 public:
  explicit ExpressionChecks(auto family) : table_(weft::DType::float64, family) { family(*this); }

  void unary(const Row& row, auto formula, double (*reference)(double)) {
    const auto xs = AsGraph::drawn(row, {37}).as<double>();
    Numbers expected;
    for (const double x : xs) expected.push_back(reference(x));
    check<"x">(row, formula(weft::input<"x">(xs)), {37}, expected);
  }

  void binary(const Row& row, auto formula, double (*reference)(double, double)) {
    const auto as = AsGraph::drawn(row, {3, 1}).as<double>();
    const auto bs = AsGraph::drawn(row, {5}).as<double>();
    Numbers expected;
    for (const double a : as) {
      for (const double b : bs) expected.push_back(reference(a, b));
    }
    check<"a", "b">(row, formula(weft::input<"a">(as), weft::input<"b">(bs)), {3, 5}, expected);
  }

  template <int Order>
  void array(const Row& row, AsExpression<Order> /*order*/, auto formula) {
    CAPTURE(row.formula);
    const weft::Tensor in_session = next_in_session();
    if constexpr (Order > 0) {
      const auto y = formula(weft::input<"x">(AsGraph::drawn(row, {2, 3, 4}).as<double>()),
                             weft::input(AsGraph::labels()));
      check_values(y, in_session.shape(), support::numbers(in_session), 1e-12);
      if constexpr (Order == 1) {
        CHECK(weft::check_gradient<"x">(y));
      } else {
        // Squaring makes the first gradient depend on x, so that the second goes through the rule's own ops.
        CHECK(weft::check_gradient<"x">(square(y)));
        CHECK(weft::check_gradient<"x">(weft::grad<"x">(square(y))));
      }
    }
  }

  template <int Order>
  void matrices(const Row& row, Matrices kind, AsExpression<Order> /*order*/, auto formula) {
    CAPTURE(row.formula);
    const weft::Tensor in_session = next_in_session();
    if constexpr (Order > 0) {
      const auto y = formula(weft::input<"a">(AsGraph::drawn(row, kind).as<double>()),
                             weft::input(AsGraph::drawn(row, AsGraph::sides_of(kind)).as<double>()));
      check_values(y, in_session.shape(), support::numbers(in_session), 1e-12);
      CHECK(weft::check_gradient<"a">(y));
    }
  }

 private:
  template <weft::detail::Name... By, class Formula>
  void check(const Row& row, const Formula& y, const weft::Shape& shape, const Numbers& expected) {
    CAPTURE(row.formula);
    check_values(y, shape, expected, 1e-14);
    check_values(next_in_session(), shape, expected, 1e-14);
    if constexpr (std::is_floating_point_v<typename Formula::value_type>) {
      if ((row.lacks & slope) == 0) CHECK(weft::check_gradient<By...>(y));
    }
  }

  weft::Tensor next_in_session() {
    return weft::Session(table_.graph).run({}, {table_.rows[next_++].result})[0];
  }

  AsGraph table_;
  std::size_t next_ = 0;
};

}  // namespace op_table
