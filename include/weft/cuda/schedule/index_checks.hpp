#pragma once

#include <string_view>
#include <vector>

#include <weft/cuda/runtime/memory.hpp>
#include <weft/cuda/schedule/task_list.hpp>

namespace weft::detail::gpu {

/// Kernels note an index that is out of range in a word of memory, and go on. The host reads all the words
/// once, after the last such kernel. So a run with indices waits for the device there.
class IndexChecks {
 public:
  IndexChecks(TaskList& tasks, std::size_t most) : tasks_(tasks), most_(most) {}

  /// The word for one op.
  Place add(std::string_view op, const char* noun, Index extent) {
    if (bounds_.empty()) {
      notes_ = tasks_.temporary(DType::uint64, {most_});
      const auto clear = [bytes = most_ * sizeof(Index)](const Context& /*context*/,
                                                         std::span<std::byte* const> at) {
        driver().fill_bytes(as_address(at[0]), 0, bytes, current_stream());
      };
      tasks_.add(Task{.operands = {notes_}, .written = 1, .call = clear});
    }
    bounds_.push_back({op, noun, extent});
    return notes_.slice(0, std::ssize(bounds_) - 1, 1).without_axis(0);
  }

  void finish() {
    if (bounds_.empty()) return;
    auto check = [bounds = bounds_, found = std::vector<Index>(bounds_.size())](
                     const Context& context, std::span<std::byte* const> at) mutable {
      download(found.data(), context, at[0], std::ssize(found) * Index{sizeof(Index)});
      for (auto index = found.begin(); const auto& [op, noun, extent] : bounds) {
        if (*index != 0) fail<ValueError>(op, ": ", noun, ' ', *index, " is out of range [0, ", extent, ')');
        ++index;
      }
    };
    tasks_.add(Task{.operands = {notes_}, .call = std::move(check)});
    tasks_.fence();
  }

 private:
  struct Bound {
    std::string_view op;
    const char* noun;
    Index extent;
  };

  TaskList& tasks_;
  std::size_t most_;
  Place notes_;
  std::vector<Bound> bounds_;
};

}  // namespace weft::detail::gpu
