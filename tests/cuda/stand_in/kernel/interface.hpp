#pragma once

// What a compiled module and the stand-in know of each other. It includes nothing, to keep modules quick to
// compile.
namespace stand_in {

using Word = unsigned long long;

struct Index {
  unsigned x, y, z;
};

struct Kernel {
  const char* name;  ///< Null ends a module's list.
  unsigned max_threads;
  void (*function)();
  void (*call)(void (*function)(), const Word* arguments);
  const int* parameter_sizes;  ///< `pointer_parameter` for a pointer, and 0 after the last.
};

constexpr int pointer_parameter = -1;

}  // namespace stand_in

extern "C" {

extern stand_in::Index threadIdx, blockIdx, blockDim, gridDim;

/// Differs for every block that is ever run.
extern stand_in::Word stand_in_block_serial;

/// Waits for the block, and says whether any thread's `vote` was true.
int stand_in_barrier(int vote);

/// Waits for the warp, and gives the `value` of the lane whose number differs by `lane_xor`.
stand_in::Word stand_in_shuffle(unsigned members, stand_in::Word value, int lane_xor);
}
