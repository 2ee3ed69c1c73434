#pragma once

#include <utility>

#include <weft/interchange/exporting.hpp>
#include <weft/ops/linalg/packed_factors.hpp>

namespace weft::detail::exporting {

/// Where the rows of a FactorRows node start and end, as Python counts. An end of 0 is the end of the axis.
std::pair<Index, Index> rows_of_factor(const auto& w) {
  const Index rows = w.node.shape ? (*w.node.shape)[w.node.shape->size() - 2] : dynamic;
  if (rows < 1) w.refuse("needs the extents of its matrices to be known");
  const auto which = w.template attributes<WhichFactor>();
  if (which.is_first) return {0, rows};
  return {-rows - which.rows_after, -which.rows_after};
}

}  // namespace weft::detail::exporting
