#pragma once

#include <weft/cpu/components/overlay.hpp>

// The parts of component stages that are the same for every formula.
namespace weft::detail::inline WEFT_ISA {

/// For an Overlay's `prepare`.
WEFT_SHARED const ComponentTask* prepare_components(const Overlay& overlay, int stage,
                                                    Items<const Strided> arrays, const PlanCode& code,
                                                    Arena& arena);

// For a PlanCode's `overlay`: these plan the stages at run time, when every extent is known.

/// Where the plan's elementwise kernels have `compute_tile`.
WEFT_SHARED const Overlay* overlay_for_tiles(const Arguments& arguments, const PlanCode& code, Arena& arena);

/// Where they may have links instead, as those of a plan that was made at run time do.
WEFT_SHARED const Overlay* overlay_for_links(const Arguments& arguments, const PlanCode& code, Arena& arena);

}  // namespace weft::detail::inline WEFT_ISA

#ifndef WEFT_COMPILED
#include <weft/cpu/components/components_impl.hpp>
#endif
