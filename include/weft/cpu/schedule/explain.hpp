#pragma once

#include <span>

#include <weft/cpu/schedule/program.hpp>
#include <weft/explain/sources.hpp>

namespace weft::detail::inline WEFT_ISA {

/// The passes of a Program, each of which starts at one of the groups in `starts`. With no Program, the plan
/// is one pass of straight-line code.
WEFT_SHARED Explanation explain_program(const Arguments& arguments, const PlanCode& code,
                                        const Program* program, std::span<const int> starts,
                                        const PlanSources& sources);

/// The groups at which `Program::run` starts a pass.
WEFT_SHARED std::vector<int> pass_starts(const Program& program);

}  // namespace weft::detail::inline WEFT_ISA

#ifndef WEFT_COMPILED
#include <weft/cpu/schedule/explain_impl.hpp>
#endif
