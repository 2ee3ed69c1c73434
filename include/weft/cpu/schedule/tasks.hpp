#pragma once

#include <bit>

#include <weft/cpu/components/overlay.hpp>
#include <weft/cpu/loops/nest.hpp>
#include <weft/cpu/loops/sweep.hpp>
#include <weft/cpu/packed/packing.hpp>

// Once shapes and strides are known, a plan's steps become *tasks*: loop nests and calls of array ops. A
// *storage* is a piece of memory, a caller's array or a temporary, and a *use* is one task's reading or
// writing of it.
namespace weft::detail::inline WEFT_ISA {

/// A caller's array, or a temporary.
struct Storage {
  std::byte* data = nullptr;  // of a caller's array, when the tasks were made: it tells what overlaps
  Origin origin{temporaries_base};
  int stored = -1;
  Index bytes = 0;
  int writer = -1;  // a task
  int readers = 0;
  int overwritten_as = -1;  // of an input: the storage of a result that is written over it
  int last_group = -1;      // to use it

  bool is_in_use_meanwhile = false;  // by the op whose epilogue reads it last
  bool is_taken_over = false;        // its memory goes on as that of a later temporary

  bool is_temporary() const { return origin.base < first_array_base; }
};

/// A place in a storage that a task reads or writes.
struct Use {
  static constexpr int of_positions = -2;  // in place of a storage

  int storage = -1;
  Index offset = 0;  // bytes
  bool writes = false;
};

/// A loop nest, with a use for each stream; or an array op, with a use for each operand and then for its
/// result.
struct Task {
  Nest nest;  // of a component stage, only the extents
  Items<Use> uses;
  const OpInfo* op = nullptr;
  const Kernel* array_op = nullptr;
  bool adds = false;  // its result to its last operand
  const Index* attributes = nullptr;
  const ComponentTask* components = nullptr;  // in place of the op's kernel; it may have several results
  Items<Strided> arrays;
  PackedWeights packed;  // in place of the second array, if they have an address
  Index work = 0;
  bool sums_terms = false;     // of a gradient, whose memory it thus frees
  bool waits_for_all = false;  // a copy into a result that the inputs overlap
  int after = -1;              // a task that may throw, which must run before this one stores a result
  int group = -1;
};

inline ProductCall call_of(const Task& task) {
  return {task.attributes, {task.arrays.begin(), task.arrays.end() - 1}, task.arrays.back()};
}

/// For an array that has no memory yet. Tasks look at addresses only to see what overlaps.
inline std::byte* made_up_address(int array) {
  return std::bit_cast<std::byte*>(static_cast<std::uintptr_t>(array + 1) << 44U);
}

struct Tasks {
  Items<Storage> storages;
  Items<Task> tasks;
};

}  // namespace weft::detail::inline WEFT_ISA
