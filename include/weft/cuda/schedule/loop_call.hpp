#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <vector>

#include <weft/cuda/runtime/memory.hpp>
#include <weft/cuda/schedule/task_list.hpp>
#include <weft/ops/loops/run_loop.hpp>

namespace weft::detail::gpu {

/// Runs one of a formula's pieces on its inputs and then its outputs.
using RunPiece = std::function<void(int piece, const Context& context, std::span<const Resident> arrays)>;

/// A loop is a HostCall that launches its body's kernels for each turn. States and sums are changed in place.
/// It waits for the device only to read a limit, or whether to go on.
class LoopCall {
 public:
  /// `operands` are a RunLoop's. `outputs` are dense, one for each of its body's, and `count` is its own
  /// result.
  static void add(TaskList& tasks, const LoopLayout& layout, std::span<const Place> operands,
                  const std::vector<Place>& outputs, const Place& count, RunPiece run_piece) {
    const std::span<const Place> inputs = operands.subspan(first_body_operand);
    std::vector<Place> places = outputs;
    for (int i = 0; const Place& output : outputs) {
      if (i < layout.carried()) tasks.copy(output, inputs.begin()[i]);
      if (i++ >= layout.carried() && (layout.is_limited || layout.goes_on >= 0)) tasks.clear(output);
    }
    places.push_back(count);
    for (const Place& input : inputs.subspan(static_cast<std::size_t>(layout.carried())))
      places.push_back(tasks.in_memory(input));
    if (layout.is_limited) places.push_back(tasks.in_memory(operands[1]));
    LoopCall call(layout, operands[0].shape[0], std::move(run_piece));
    for (int i = 0; i < layout.carried(); ++i) call.add_array(places, i, false);
    for (int i = 0; i < std::ssize(inputs) - layout.carried(); ++i)
      call.add_array(places, static_cast<int>(outputs.size()) + 1 + i, i < layout.items);
    for (int i = 0; i < std::ssize(outputs); ++i) call.add_array(places, i, i >= layout.carried());
    call.count_at_ = outputs.size();
    call.limit_at_ = places.size() - 1;
    tasks.add(Task{.operands = std::move(places), .written = outputs.size() + 1, .call = std::move(call)});
  }

  void operator()(const Context& context, std::span<std::byte* const> at) {
    Index limit = -1;
    if (layout_.is_limited) download(&limit, context, at[limit_at_], sizeof(limit));
    const Index count = limit < 0 ? length_ : lesser(limit, length_);
    Index taken = 0;
    for (; taken < count && goes_on(context, at); ++taken) {
      for (auto array = arrays_.begin(); const auto& [operand, step] : ways_) {
        array->device = context.index;
        array++->data = at[operand] + (layout_.reversed ? count - 1 - taken : taken) * step;
      }
      run_piece_(layout_.body, context, arrays_);
    }
    if (layout_.goes_on < 0) return;  // and then nothing reads the count
    driver().upload(as_address(at[count_at_]), &taken, sizeof(taken), current_stream());
    driver().wait_for_stream(current_stream());
  }

 private:
  /// How one of the body's arrays moves through one of the task's operands.
  struct Way {
    std::size_t operand;
    Index step;  // bytes
  };

  LoopCall(const LoopLayout& layout, Index length, RunPiece run_piece)
      : layout_(layout), length_(length), run_piece_(std::move(run_piece)) {}

  void add_array(const std::vector<Place>& places, int operand, bool moves) {
    const Place& whole = places.begin()[operand];
    const Place seen = moves ? whole.without_axis(0) : whole;
    if (std::ssize(arrays_) == layout_.goes_on) flags_.resize(static_cast<std::size_t>(seen.size()));
    arrays_.push_back({{nullptr, seen.dtype, seen.shape, seen.strides}});
    ways_.push_back({static_cast<std::size_t>(operand), moves ? whole.strides[0] * whole.element_size() : 0});
  }

  bool goes_on(const Context& context, std::span<std::byte* const> at) {
    if (layout_.goes_on < 0) return true;
    download(flags_.data(), context, at.begin()[layout_.goes_on], std::ssize(flags_));
    return std::ranges::count(flags_, std::byte{}) < std::ssize(flags_);
  }

  LoopLayout layout_;
  Index length_;
  RunPiece run_piece_;
  std::vector<Resident> arrays_;  // the body's inputs and then its outputs
  std::vector<Way> ways_;         // the same
  std::vector<std::byte> flags_;
  std::size_t count_at_ = 0;  // among the task's operands
  std::size_t limit_at_ = 0;
};

}  // namespace weft::detail::gpu
