#pragma once

#include <ostream>

#include <weft/explain/explanation.hpp>

namespace weft {

/// A line of totals, and then each pass's formula and figures.
WEFT_SHARED std::ostream& operator<<(std::ostream& stream, const Explanation& explanation);

}  // namespace weft

#ifndef WEFT_COMPILED
#include <weft/explain/report_impl.hpp>
#endif
