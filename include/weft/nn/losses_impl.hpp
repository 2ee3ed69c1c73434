#pragma once

#include <weft/nn/losses.hpp>

namespace weft::detail::inline WEFT_ISA {

WEFT_SHARED Value targets_for(Value output, Value targets, const char* hint) {
  const auto shape = output.shape();
  const auto given = targets.shape();
  if (!shape || !given || may_equal(*shape, *given)) return typed_like(output, targets);
  const auto is_column_of = [](const Shape& column, Shape flat) {
    if (column.size() != flat.size() + 1) return false;
    flat.push_back(1);
    return column.back() == 1 && may_equal(column, flat);
  };
  if (is_column_of(*shape, *given)) return expand_dims(typed_like(output, targets), axis<-1>);
  if (is_column_of(*given, *shape)) return squeeze(typed_like(output, targets), axis<-1>);
  fail<ShapeError>("the output has shape ", *shape, ", but the labels have shape ", *given, hint);
}

}  // namespace weft::detail::inline WEFT_ISA
