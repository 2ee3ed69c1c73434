#include "ops/table/arrays.hpp"
#include "ops/table/expression_checks.hpp"

TEST_CASE("each array op's expression agrees with its differences and a Session") {
  const op_table::ExpressionChecks checks(op_table::array_rows);
}
