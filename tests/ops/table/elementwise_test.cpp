#include "ops/table/elementwise.hpp"
#include "ops/table/expression_checks.hpp"

TEST_CASE("each elementwise op's expression agrees with its differences and a Session") {
  const op_table::ExpressionChecks checks(op_table::elementwise_rows);
}
