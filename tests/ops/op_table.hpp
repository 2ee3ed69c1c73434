#pragma once

#include "ops/table/arrays.hpp"
#include "ops/table/elementwise.hpp"
#include "ops/table/linalg.hpp"

// One row for each op. The rows drive the tests of values, gradients, Sessions and exports, and the
// elementwise ones make the reference in docs/ops.md. A test fails if a listed op is in no row.
namespace op_table {

inline constexpr auto all_rows = [](auto& visit) {
  elementwise_rows(visit);
  array_rows(visit);
  source_rows(visit);
  rearranging_rows(visit);
  indexing_rows(visit);
  linalg_rows(visit);
};

}  // namespace op_table
