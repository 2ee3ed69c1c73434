#pragma once

#include <array>
#include <cstddef>
#include <utility>

#include <weft/plan/plan.hpp>

namespace weft::detail::inline WEFT_ISA {

/// An array's load, and the lines that follow it.
struct ScheduledLoad {
  int array;
  Range lines;
};

/// Loads each array just before its first use, since a compiler cannot move a load out of its branch.
template <std::size_t Count>
consteval std::array<ScheduledLoad, Count> schedule_loads(const Step& step, const Instruction* lines) {
  std::array<ScheduledLoad, Count> loads{};
  std::array<bool, Count> loaded{};
  std::size_t count = 0;
  const auto load = [&](int array, int line) {
    if (array >= 0 && array < int{Count} && !std::exchange(loaded[static_cast<std::size_t>(array)], true))
      loads[count++] = {array, {line, 0}};
  };
  for (int line = step.start_of(Section::body); line < step.instructions.count; ++line) {
    for (const int operand : lines[line].operands) load(operand - step.start_of(Section::array_loads), line);
    ++loads[count - 1].lines.count;
  }
  for (int array = 0; array < int{Count}; ++array) load(array, 0);
  return loads;
}

}  // namespace weft::detail::inline WEFT_ISA
