#pragma once

#include "ops/table/row.hpp"

namespace op_table {

inline constexpr auto linalg_rows = [](auto& visit) {
  using namespace weft;
  // clang-format off
  ARRAY(0, matmul(x, x, {.transpose_b = true}), "");
  ARRAY(0, matmul(labels, cast<int>(x * 4)), "");
  ARRAY(0, einsum<"aij,bkj->aibk">(placeholder_with_default(x, {dynamic, 3, 4}), x), "");
  ARRAY(1, einsum<"aij,bij->ba">(x, x * x), "");
  // clang-format on
};

}  // namespace op_table
