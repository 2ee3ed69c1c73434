#pragma once

#include <cstddef>
#include <variant>

#include <weft/cpu/loops/by_rows.hpp>
#include <weft/cpu/loops/by_stacks.hpp>
#include <weft/cpu/loops/by_staging.hpp>
#include <weft/cpu/loops/by_strips.hpp>

// A kernel is fast on long, dense rows. There are four ways to give it those, and each has a file: as they
// are (by_rows), copied through dense buffers (by_staging), several small planes at once (by_stacks), or down
// the columns (by_strips).
namespace weft::detail::inline WEFT_ISA {

/// Runs a nest's kernel over its two or three innermost loops, in the way that suits their layout.
class PlaneRunner {
 public:
  PlaneRunner() = default;

  PlaneRunner(const Nest& nest, Arena& arena) : layouts_(nest, arena) {
    const bool counts = layouts_.any(&StreamLayout::counts);
    if (!counts && ByStacks::suits(layouts_)) {
      way_ = ByStacks(layouts_);
    } else if (!counts && ByStrips::suits(layouts_)) {
      way_ = ByStrips(layouts_);
    } else if (counts || ByStaging::suits(layouts_)) {
      way_ = ByStaging(layouts_);
    } else {
      way_ = ByRows(layouts_, arena);
    }
  }

  int loops() const { return std::holds_alternative<ByStacks>(way_) ? 3 : 2; }
  Index scratch_bytes() const { return layouts_.scratch_bytes(); }

  /// How many elements one run may reduce, in a nest of one loop that folds.
  Index longest_run() const {
    const auto* by_rows = std::get_if<ByRows>(&way_);
    return by_rows != nullptr ? by_rows->longest_run() : longest_fold;
  }

  /// Takes the extents of the outer two of its loops.
  WEFT_NOINLINE void run(std::byte* scratch, std::byte* const* origins, Index rows, Index columns) const {
    std::visit([&](const auto& way) { way.run(layouts_, scratch, origins, rows, columns); }, way_);
  }

 private:
  StreamLayouts layouts_;
  std::variant<ByRows, ByStacks, ByStrips, ByStaging> way_;
};

}  // namespace weft::detail::inline WEFT_ISA
