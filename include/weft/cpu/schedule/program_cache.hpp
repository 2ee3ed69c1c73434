#pragma once

#include <limits>

#include <weft/cpu/kernel.hpp>
#include <weft/plan/arguments.hpp>

namespace weft::detail::inline WEFT_ISA {

class Program;

/// The Program of one plan's last run, and all that it depends on: the attributes, each array's layout, how
/// each output overlaps each input, and perhaps which inputs are equal. Making one takes about half a
/// microsecond a stage, which a loop over small arrays would otherwise pay at every turn.
class ProgramCache {
 public:
  /// Takes a call's attributes, inputs and then outputs, and compares them with the last call's.
  class Match {
   public:
    /// `bases` has room for a Program's table of addresses.
    Match(const ProgramCache& last, std::byte** bases)
        : attribute_(last.attributes_.begin()),
          layout_(last.layouts_.begin()),
          base_(bases + first_array_base),
          holds_(last.is_ready_) {}

    WEFT_INLINE void add_input(const auto& array) {
      *base_++ = array.data;
      if (!holds_) return;
      const Index* layout = std::exchange(layout_, layout_ + layout_words);
      const auto rank = static_cast<Index>(array.shape.size());
      Index differs = layout[0] ^ rank;
      for (int axis = 0; axis < rank; ++axis)
        differs |= (layout[1 + 2 * axis] ^ array.shape.begin()[axis]) |
                   (layout[2 + 2 * axis] ^ array.strides.begin()[axis]);
      holds_ = differs == 0;
    }

    void add_attributes(const auto& attributes) {
      add_words([&](auto visit) { encode(attributes, visit); });
    }

    void add_words(auto for_each_word) {
      if (!holds_) return;
      Index left = *attribute_++;
      for_each_word([&](Index word) { holds_ = holds_ && left-- > 0 && *attribute_++ == word; });
      holds_ = holds_ && left == 0;
    }

    void add_repeated_input(const auto& /*terms*/) { holds_ = false; }
    void add_sum(const auto& /*terms*/) { holds_ = false; }
    void add_joined(const auto& /*parts*/, const auto& /*along*/) { holds_ = false; }

    bool holds() const { return holds_; }

   private:
    const Index* attribute_;
    const Index* layout_;
    std::byte** base_;
    bool holds_;
  };

  /// Runs a call that matched, with no thought for shapes. Declines if the general way might throw, or resize
  /// a destination.
  WEFT_SHARED WEFT_NOINLINE bool run_again(std::byte** bases) const;

  WEFT_SHARED WEFT_NOINLINE void run(Arguments& arguments, const PlanCode& code, const Strided* outputs,
                                     Arena& scratch);

 private:
  struct Footprint {
    ByteRange reach;     // from the first element
    Index scalar_bytes;  // or 0, if it has axes
  };

  static constexpr int layout_words = 1 + 2 * max_rank;
  static constexpr Index apart = std::numeric_limits<Index>::min();

  WEFT_SHARED void start(std::byte** bases) const;

  /// Visits how far each output starts after each input, or `apart` if they do not overlap.
  void for_each_lead(std::byte* const* bases, auto visit) const {
    for (int out = plan_->input_slots; out < arrays_.size(); ++out) {
      const ByteRange written = arrays_[out].reach;
      for (const int in : read_slots_) {
        const Index lead =
            address_of(bases[first_array_base + out]) - address_of(bases[first_array_base + in]);
        visit(arrays_[in].reach.overlaps({written.begin + lead, written.end + lead}) ? lead : apart);
      }
    }
  }

  WEFT_SHARED bool overlaps_as_before(std::byte* const* bases) const {
    bool same = true;
    for_each_lead(bases, [&, before = leads_.begin()](Index lead) mutable { same &= lead == *before++; });
    std::byte* const* inputs = bases + first_array_base;
    for (int slot = 0; slot < twins_.size(); ++slot)
      same &= same_array(inputs[slot], inputs[twins_[slot]], arrays_[slot].scalar_bytes);
    return same;
  }

  WEFT_SHARED WEFT_NOINLINE void prepare(Arguments& arguments, const PlanCode& code,
                                         Items<const Strided> outputs, std::byte* const* bases);

  /// Points the arguments at copies, which last as long as the Program.
  WEFT_SHARED void keep_attributes(Arguments& arguments);

  WEFT_SHARED void keep_layout(Strided array);

  Arena arena_{std::size_t{1} << 14};
  const Plan* plan_ = nullptr;
  bool is_ready_ = false;
  bool fills_outputs_ = false;  // no result is broadcast to its output
  Items<Index> attributes_;     // each slot's count of words, then the words
  Items<Index> layouts_;        // each array's rank, then room for its extents and strides in turn
  Items<Footprint> arrays_;
  Items<int> read_slots_;  // of inputs: not the repeats of a name
  Items<Index> leads_;
  Items<int> twins_;  // as in Arguments, if the Program counts on them
  const Program* program_ = nullptr;
};

template <class Node>
ProgramCache& program_cache_of() {
  return ThreadObjects::get<ProgramCache, Node>();
}

}  // namespace weft::detail::inline WEFT_ISA

#ifndef WEFT_COMPILED
#include <weft/cpu/schedule/program_cache_impl.hpp>
#endif
