#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include <weft/core/limits.hpp>
#include <weft/core/macros.hpp>

namespace weft {

struct ScalarEvent {
  std::string tag{};
  double value{};
  std::int64_t step{};
  double wall_time{};  ///< seconds since 1970
};

/// The scalars of an event file, or of a log directory with one run, in the order written.
/// Each file is read as far as its first record that is unfinished or damaged. Damage is an error only if
/// it leaves no record at all.
WEFT_SHARED std::vector<ScalarEvent> read_scalars(const std::filesystem::path& path,
                                                  const Limits& limits = {});

}  // namespace weft

#ifndef WEFT_COMPILED
#include <weft/interchange/tensorflow/format/event_reader_impl.hpp>
#endif
