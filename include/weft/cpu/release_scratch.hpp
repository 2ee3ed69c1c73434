#pragma once

#include <weft/core/per_thread.hpp>
#include <weft/cpu/parallel.hpp>

namespace weft::inline WEFT_ISA {

/// Frees the memory that this thread and its OpenMP team keep for temporaries, which otherwise stays as large
/// as their largest run. Called during a run, as from `on_step`, it takes effect when that step ends.
inline void release_scratch() {
  detail::on_every_thread([] { detail::ThreadObjects::of_this_thread().release(); });
}

}  // namespace weft::inline WEFT_ISA
