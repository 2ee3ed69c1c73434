#include <cstdio>
#include <cstdlib>

#include <sys/mman.h>

#include "fiber.hpp"

#ifdef __SANITIZE_ADDRESS__
#define STAND_IN_ASAN
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define STAND_IN_ASAN
#endif
#endif

#ifdef STAND_IN_ASAN
#include <sanitizer/asan_interface.h>
#endif

#ifdef __x86_64__
// swapcontext would make a system call for every thread at every shuffle.
extern "C" __attribute__((visibility("hidden"))) void stand_in_swap_stacks(void** save, void* load);
asm(R"(
  .pushsection .text
  .globl stand_in_swap_stacks
  .hidden stand_in_swap_stacks
stand_in_swap_stacks:
  .irp saved, rbp, rbx, r12, r13, r14, r15
  push %\saved
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp saved, r15, r14, r13, r12, rbx, rbp
  pop %\saved
  .endr
  ret
  .popsection
)");
#endif

namespace stand_in {
namespace {

constexpr std::size_t stack_size = std::size_t{1} << 20;

Fiber* leaving = nullptr;
Fiber* arriving = nullptr;

char* map_stack() {
  constexpr std::size_t guard_size = 1 << 16;
  void* area = mmap(nullptr, guard_size + stack_size, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (area == MAP_FAILED || mprotect(area, guard_size, PROT_NONE) != 0) {
    std::perror("stand-in: a thread's stack");
    std::abort();
  }
  return static_cast<char*>(area) + guard_size;
}

}  // namespace

void Fiber::restart(void (*entry)()) {
#ifdef STAND_IN_ASAN
  if (own_stack_ != nullptr) __asan_unpoison_memory_region(own_stack_, stack_size);
#endif
  if (own_stack_ == nullptr) own_stack_ = map_stack();
  entry_ = entry;
  bottom_ = own_stack_;
  size_ = stack_size;
#ifdef __x86_64__
  // Six registers, the address to go on at, and a null return address.
  void** frame = reinterpret_cast<void**>(own_stack_ + stack_size) - 8;
  for (int slot = 0; slot < 8; ++slot) frame[slot] = slot == 6 ? reinterpret_cast<void*>(&begin) : nullptr;
  stack_pointer_ = frame;
#else
  getcontext(&context_);
  context_.uc_stack.ss_sp = own_stack_;
  context_.uc_stack.ss_size = stack_size;
  makecontext(&context_, begin, 0);
#endif
}

void Fiber::switch_to(Fiber& next) {
  if (&next == this) return;
  leaving = this;
  arriving = &next;
#ifdef STAND_IN_ASAN
  __sanitizer_start_switch_fiber(&fake_stack_, next.bottom_, next.size_);
#endif
#ifdef __x86_64__
  stand_in_swap_stacks(&stack_pointer_, next.stack_pointer_);
#else
  swapcontext(&context_, &next.context_);
#endif
  arrive();
}

void Fiber::begin() {
  arriving->arrive();
  arriving->entry_();
}

void Fiber::arrive() {
#ifdef STAND_IN_ASAN
  __sanitizer_finish_switch_fiber(fake_stack_, &leaving->bottom_, &leaving->size_);
#endif
}

}  // namespace stand_in
