#include "ops/table/expression_checks.hpp"
#include "ops/table/linalg.hpp"

TEST_CASE("each op of linear algebra's expression agrees with its differences and a Session") {
  const op_table::ExpressionChecks checks(op_table::linalg_rows);
}
