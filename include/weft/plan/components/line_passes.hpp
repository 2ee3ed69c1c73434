#pragma once

#include <weft/plan/components/stage_draft.hpp>

// Changes to a stage's lines that leave its results as they are, but for rounding.
namespace weft::detail {

/// Whether a line is `mask ? value : 0`.
constexpr bool is_masking(const LineBuilder& builder, int index) {
  const ComponentLine& line = builder.lines[index];
  if (line.form != Form::op || line.op->meaning != Meaning::selects) return false;
  const ComponentLine& otherwise = builder.lines[line.operands[2]];
  return otherwise.form == Form::constant && otherwise.literal.bits == 0;
}

/// A gradient is masked wherever it is summed or moved. That is needless for a line that only matters where
/// the same mask holds, so its readers get the value instead.
constexpr void drop_needless_masks(StageDraft& draft) {
  constexpr int unread = -2;
  constexpr int everywhere = -1;
  ScratchList<ComponentLine>& lines = draft.builder.lines;
  ScratchList<int> matters_where(lines.size(), unread);  // a mask
  const auto read = [&](int line, int mask) {
    matters_where[line] = matters_where[line] == unread || matters_where[line] == mask ? mask : everywhere;
  };
  for (const ItemAccess& result : draft.results) {
    for (int at = result.lines.first; at < result.lines.end(); ++at) read(draft.pool[at], everywhere);
  }
  for (int index = lines.size() - 1; index >= 0; --index) {
    const ComponentLine& line = lines[index];
    for (int i = 0; matters_where[index] != unread && i < line.operand_count; ++i)
      read(line.operands[i],
           i == 1 && is_masking(draft.builder, index) ? line.operands[0] : matters_where[index]);
  }
  for (ComponentLine& line : lines) {
    for (int& operand : line.operands) {
      if (line.operand_count > 0 && is_masking(draft.builder, operand) &&
          matters_where[operand] == lines[operand].operands[0])
        operand = lines[operand].operands[1];
    }
  }
}

/// A product that only one sum or difference needs becomes a part of that.
constexpr void fuse_products(StageDraft& draft) {
  ScratchList<ComponentLine>& lines = draft.builder.lines;
  ScratchList<int> uses(lines.size(), 0);
  for (const ItemAccess& result : draft.results) {
    for (int at = result.lines.first; at < result.lines.end(); ++at) ++uses[draft.pool[at]];
  }
  for (int index = lines.size() - 1; index >= 0; --index) {
    for (int i = 0; uses[index] > 0 && i < lines[index].operand_count; ++i) ++uses[lines[index].operands[i]];
  }
  for (ComponentLine& line : lines) {
    for (int i = 0; i < 2 && (line.form == Form::add || line.form == Form::subtract); ++i) {
      const ComponentLine& term = lines[line.operands[i]];
      if (term.form != Form::multiply || uses[line.operands[i]] != 1 || term.varies != line.varies) continue;
      const Form form = line.form == Form::add ? Form::fma : i == 0 ? Form::fms : Form::fnma;
      line = {form,
              line.dtype,
              line.varies,
              3,
              {term.operands[0], term.operands[1], line.operands[1 - i], term.operands[0]}};
    }
  }
}

}  // namespace weft::detail
