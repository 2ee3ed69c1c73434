#pragma once

#include <chrono>
#include <iomanip>
#include <ostream>
#include <string>

#include <weft/core/dims.hpp>

namespace weft::detail {

/// One line for an epoch, redrawn a few times a second.
class ProgressBar {
 public:
  ProgressBar(std::ostream* stream, Index epoch, Index epochs, Index samples)
      : stream_(stream), epoch_(epoch), epochs_(epochs), samples_(samples) {}

  WEFT_SHARED void show(Index done, double loss, bool is_last) {
    if (stream_ == nullptr) return;
    const double seconds = std::chrono::duration<double>(Clock::now() - start_).count();
    if (!is_last && seconds < shown_ + 0.25) return;
    shown_ = seconds;
    std::string bar(static_cast<std::size_t>(width * done / samples_), '=');
    bar.resize(width, ' ');
    *stream_ << text("\repoch ", epoch_ + 1, '/', epochs_, " [", bar, "] ", done, '/', samples_, "  loss ",
                     &std::fixed, std::setprecision(4), loss, "  ", std::setprecision(1), seconds, " s",
                     is_last ? '\n' : ' ')
             << std::flush;
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr int width = 24;

  std::ostream* stream_;
  Index epoch_;
  Index epochs_;
  Index samples_;
  Clock::time_point start_ = Clock::now();
  double shown_ = 0;
};

}  // namespace weft::detail
