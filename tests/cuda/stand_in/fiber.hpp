#pragma once

#include <cstddef>

#include <ucontext.h>

namespace stand_in {

/// A stack, and the place at which it stopped. A new one stands for the stack of whoever first leaves it.
class Fiber {
 public:
  /// Gives it a stack of its own, on which `entry` begins at the next switch to it. `entry` must not return.
  void restart(void (*entry)());

  /// Leaves this fiber, which must be running, until another switches back.
  void switch_to(Fiber& next);

 private:
  static void begin();
  void arrive();

  void (*entry_)() = nullptr;
  char* own_stack_ = nullptr;
#ifdef __x86_64__
  void* stack_pointer_ = nullptr;
#else
  ucontext_t context_{};
#endif

  // For AddressSanitizer.
  [[maybe_unused]] const void* bottom_ = nullptr;
  [[maybe_unused]] std::size_t size_ = 0;
  [[maybe_unused]] void* fake_stack_ = nullptr;
};

}  // namespace stand_in
