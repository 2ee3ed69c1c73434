#pragma once

#include <span>
#include <vector>

#include <weft/cpu/calls/bound_call.hpp>
#include <weft/cpu/loops/sweep.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Where a call reads or writes: in memory of the list's own, or else at an offset from one of a run's bases.
struct Place {
  Origin origin{};
  std::byte* own = nullptr;

  bool is_own() const { return origin.base == Origin::in_block; }
  Place after(Index bytes) const { return {{origin.base, origin.offset + bytes}, own}; }
};

/// Bound calls in their order. It knows which of their addresses hang on each base.
class CallList {
 public:
  explicit CallList(std::size_t bases) : mentions_(bases) {}

  /// Operands that are not named stay null.
  WEFT_SHARED void add(const BoundCall& call, const Place& result = {},
                       std::span<const Place> operands = {}) {
    calls_.push_back(call);
    for (int operand = -1; operand < std::ssize(operands); ++operand) {
      const Place& place = operand < 0 ? result : operands[static_cast<std::size_t>(operand)];
      const Mention mention{calls_.size() - 1, operand, place.origin.offset};
      if (place.is_own()) {
        point(mention, place.own);
      } else {
        mentions_[static_cast<std::size_t>(place.origin.base)].push_back(mention);
      }
    }
  }

  /// Memory that lasts as long as the list.
  std::byte* keep(Index bytes) { return arena_.take_bytes(bytes); }

  /// Memory for values between calls, which is handed out anew after each `forget_values`.
  WEFT_SHARED Place take_value(Index bytes) {
    bytes = round_up(bytes, alignment);
    if (values_used_ + bytes > values_room_) {
      values_room_ = 2 * greater(values_room_, bytes);
      values_ = keep(values_room_);
      values_used_ = 0;
    }
    return Place{{}, values_}.after(std::exchange(values_used_, values_used_ + bytes));
  }

  void forget_values() { values_used_ = 0; }

  /// Each base must be set before a run, and again whenever it moves.
  void set_base(std::size_t base, std::byte* address) {
    for (const Mention& mention : mentions_[base]) point(mention, address);
  }

  WEFT_INLINE void run() const {
    for (const BoundCall& call : calls_) call.function(call);
  }

  std::size_t size() const { return calls_.size(); }

  void run(std::size_t begin, std::size_t end) const {
    for (; begin < end; ++begin) calls_[begin].function(calls_[begin]);
  }

 private:
  struct Mention {
    std::size_t call;
    int operand;  // or -1 for the result
    Index offset;
  };

  void point(const Mention& mention, std::byte* base) {
    BoundCall& call = calls_[mention.call];
    (mention.operand < 0 ? call.result : call.operands[mention.operand]) =
        base == nullptr ? nullptr : base + mention.offset;
  }

  std::vector<BoundCall> calls_;
  std::vector<std::vector<Mention>> mentions_;  // by base
  Arena arena_{std::size_t{1} << 12};
  std::byte* values_ = nullptr;
  Index values_used_ = 0;
  Index values_room_ = 0;
};

}  // namespace weft::detail::inline WEFT_ISA
