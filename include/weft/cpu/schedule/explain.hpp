#pragma once

#include <span>
#include <vector>

#include <weft/cpu/kernel.hpp>
#include <weft/explain/sources.hpp>

namespace weft::detail::inline WEFT_ISA {

class Program;

/// The passes of a Program, each of which starts at one of the groups in `starts`. With no Program, the plan
/// is one pass of straight-line code.
WEFT_SHARED Explanation explain_program(const Arguments& arguments, const PlanCode& code,
                                        const Program* program, std::span<const int> starts,
                                        const PlanSources& sources);

/// Schedules a plan for new row-major results, as `eval` does. With `times`, it also runs it.
WEFT_SHARED Explanation explain_plan(Arguments& arguments, const PlanCode& code, const PlanSources& sources,
                                     bool times);

/// The groups at which `Program::run` starts a pass.
WEFT_SHARED std::vector<int> pass_starts(const Program& program);

}  // namespace weft::detail::inline WEFT_ISA

#ifndef WEFT_COMPILED
#include <weft/cpu/schedule/explain_impl.hpp>
#endif
