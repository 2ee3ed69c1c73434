#include "ops/table/arrays.hpp"
#include "ops/table/expression_checks.hpp"

TEST_CASE("each expression that sorts, picks or scatters agrees with its differences and a Session") {
  const op_table::ExpressionChecks checks(op_table::indexing_rows);
}
