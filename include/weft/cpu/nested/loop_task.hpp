#pragma once

#include <weft/cpu/nested/nested_code.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Makes a Program of a loop's body, which then runs once for each turn.
WEFT_SHARED const ComponentTask* prepare_loop(const NestedStep& step, Arena& arena);

}  // namespace weft::detail::inline WEFT_ISA

#ifndef WEFT_COMPILED
#include <weft/cpu/nested/loop_task_impl.hpp>
#endif
