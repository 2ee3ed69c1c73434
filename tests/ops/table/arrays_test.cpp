#include "ops/table/arrays.hpp"
#include "ops/table/expression_checks.hpp"

TEST_CASE("each array op's expression agrees with its differences and a Session") {
  const op_table::ExpressionChecks checks(op_table::array_rows);
}

TEST_CASE("each source's and each rearrangement's expression agrees with its differences and a Session") {
  const op_table::ExpressionChecks sources(op_table::source_rows);
  const op_table::ExpressionChecks rearrangements(op_table::rearranging_rows);
}
