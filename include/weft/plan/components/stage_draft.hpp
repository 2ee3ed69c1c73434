#pragma once

#include <weft/plan/components/line_builder.hpp>
#include <weft/plan/summation.hpp>

namespace weft::detail {

/// The extents of the short axes that are summed over.
constexpr Shape short_summed(const Summation& loops) {
  Shape extents;
  for (int label = 0; label < Summation::most_labels; ++label) {
    if (loops.is_summed(label) && loops.extents[label] != dynamic) extents.push_back(loops.extents[label]);
  }
  return extents;
}

/// Which of an operand's components are the terms of each component of a sum over short axes.
struct TermOffsets {
  ScratchList<Index> kept;
  ScratchList<Index> summed;

  constexpr int at(int component, int term) const { return static_cast<int>(kept[component] + summed[term]); }
};

/// `result` and `item` are the shapes of one item of the result and of the operand.
constexpr TermOffsets term_offsets(const Summation& loops, int operand, const Shape& result,
                                   const Shape& item) {
  const Dims& labels = loops.operands[operand];
  const Dims strides = row_major_strides(item);
  Dims by_result;
  Dims by_term;
  for (const Index label : loops.result)
    by_result.push_back(label < 0 ? 0 : Summation::stride_along(static_cast<int>(label), labels, strides));
  for (int label = 0; label < Summation::most_labels; ++label) {
    if (loops.is_summed(label) && loops.extents[label] != dynamic)
      by_term.push_back(Summation::stride_along(label, labels, strides));
  }
  return {offsets_of(result, by_result), offsets_of(short_summed(loops), by_term)};
}

/// A component stage while it is being spelled out. Many of its lines may be needed by no result.
struct StageDraft {
  LineBuilder builder;
  ScratchList<int> pool;  // of lines, which the accesses' ranges refer to
  ScratchList<ItemAccess> reads;
  ScratchList<ItemAccess> results;

  constexpr Range take(int count, int line = -1) {
    const Range taken{pool.size(), count};
    while (pool.size() < taken.end()) pool.push(line);
    return taken;
  }

  constexpr Range picked(Range lines, const Shape& shape, const Placement& placement) {
    const int first = pool.size();
    for (const Index offset : offsets_of(shape, placement.strides, placement.offset))
      pool.push(pool[lines.first + static_cast<int>(offset)]);
    return {first, pool.size() - first};
  }

  constexpr Range load(int stored, DType dtype, const Roles& roles) {
    const Range lines = take(component_count(roles));
    for (int component = 0; component < lines.count; ++component)
      pool[lines.first + component] = builder.load(dtype, reads.size(), component, long_rank(roles) > 0);
    reads.push({stored, roles, lines});
    return lines;
  }
};

/// Keeps the lines that a result needs, each close to its first use. Returns their new numbers.
constexpr ScratchList<int> copy_lines(const StageDraft& draft, ComponentStage& stage, ComponentDraft& made) {
  const ScratchList<ComponentLine>& lines = draft.builder.lines;
  ScratchList<int> numbers(lines.size(), -1);
  ScratchList<int> in_order;
  ScratchList<int> stack;
  for (const ItemAccess& result : draft.results) {
    for (int at = result.lines.first; at < result.lines.end(); ++at) {
      for (stack.push(draft.pool[at]); stack.size() > 0;) {
        const int depth = stack.size();
        const int line = stack[depth - 1];
        for (int i = 0; numbers[line] < 0 && i < lines[line].operand_count; ++i) {
          if (numbers[lines[line].operands[i]] < 0) stack.push(lines[line].operands[i]);
        }
        if (stack.size() > depth) continue;
        if (numbers[line] < 0) numbers[line] = in_order.push(line);
        stack.truncate(depth - 1);
      }
    }
  }
  stage.lines.first = made.lines.size();
  for (const bool varies : {false, true}) {
    stage.first_varying = stage.lines.count;
    for (const int index : in_order) {
      if (lines[index].varies != varies) continue;
      ComponentLine line = lines[index];
      for (int& operand : line.operands) operand = line.operand_count > 0 ? numbers[operand] : operand;
      numbers[index] = stage.lines.count++;
      stage.cost += !varies ? 0 : line.form == Form::op ? line.op->cost : 1;
      made.lines.push(line);
    }
  }
  return numbers;
}

/// Adds a draft's lines and accesses to `made`, and returns the stage that has them.
constexpr ComponentStage copy_stage(const StageDraft& draft, int rank, ComponentDraft& made) {
  ComponentStage stage{rank};
  const ScratchList<int> numbers = copy_lines(draft, stage, made);
  const auto copy_accesses = [&](const ScratchList<ItemAccess>& accesses) {
    const Range copied{made.accesses.size(), accesses.size()};
    for (ItemAccess access : accesses) {
      const int first = made.links.size();
      for (int at = access.lines.first; at < access.lines.end(); ++at)
        made.links.push(numbers[draft.pool[at]]);
      access.lines.first = first;
      made.accesses.push(access);
    }
    return copied;
  };
  stage.reads = copy_accesses(draft.reads);
  stage.results = copy_accesses(draft.results);
  return stage;
}

}  // namespace weft::detail
