#include "devices.hpp"
#include "fiber.hpp"
#include "grid.hpp"

extern "C" {
stand_in::Index threadIdx, blockIdx, blockDim, gridDim;
stand_in::Word stand_in_block_serial;
}

namespace stand_in {
namespace {

enum class Progress { ready, at_shuffle, at_barrier, ended };

struct Thread {
  Progress progress;
  Fiber* fiber;      ///< Null until it starts.
  const void* site;  ///< The call at which it waits.
  Word offered;
  Word received;
  unsigned lane_xor;
};

/// Has no stack of its own: whichever fiber stops picks the next thread, and goes on as it if it is new.
class Scheduler {
 public:
  void run(const Kernel& kernel, const Word* arguments) {
    kernel_ = &kernel;
    arguments_ = arguments;
    complaint_ = nullptr;
    begin_block(gridDim.x - 1);
    caller_.switch_to(pick_fiber());
    if (complaint_ == nullptr) return;
    for (unsigned index = 0; index < blockDim.x; ++index) {
      if (Fiber* abandoned = threads_[index].fiber) make_idle(*abandoned);
    }
    throw BrokenRule{cuda::launch_failed, complaint_};
  }

  Word wait(Progress where, const void* site, Word offered, unsigned lane_xor) {
    Thread& thread = threads_[threadIdx.x];
    thread = {where, thread.fiber, site, offered, 0, lane_xor};
    thread.fiber->switch_to(pick_fiber());
    return thread.received;
  }

  void expect(bool holds, const char* complaint) {
    if (!holds && complaint_ == nullptr) complaint_ = complaint;
  }

 private:
  [[noreturn]] void work() {
    for (;;) {
      kernel_->call(kernel_->function, arguments_);
      Thread& thread = threads_[threadIdx.x];
      Fiber* fiber = std::exchange(thread.fiber, nullptr);
      thread.progress = Progress::ended;
      idle_[idle_count_++] = fiber;
      fiber->switch_to(pick_fiber());
    }
  }

  void make_idle(Fiber& fiber) {
    fiber.restart([] { lasting<Scheduler>().work(); });
    idle_[idle_count_++] = &fiber;
  }

  Fiber& pick_fiber() {
    Thread* thread = pick_thread();
    if (thread == nullptr) return caller_;
    threadIdx.x = static_cast<unsigned>(thread - threads_);
    if (thread->fiber == nullptr) {
      if (idle_count_ == 0) make_idle(fibers_[fiber_count_++]);
      thread->fiber = idle_[--idle_count_];
    }
    return *thread->fiber;
  }

  /// Null once the launch has ended or failed.
  Thread* pick_thread() {
    while (complaint_ == nullptr) {
      const unsigned warps = blockDim.x / warp_size;
      Thread* warp = threads_ + warp_size * in_order(warps_done_, warps);
      while (lanes_done_ < warp_size) {
        Thread& thread = warp[in_order(lanes_done_++, warp_size)];
        if (thread.progress == Progress::ready) return &thread;
      }
      lanes_done_ = 0;
      if (release_shuffle(warp) || ++warps_done_ < warps) continue;
      warps_done_ = 0;
      backwards_ = !backwards_;
      if (release_barrier()) continue;
      if (blockIdx.x == 0) break;
      begin_block(blockIdx.x - 1);
    }
    return nullptr;
  }

  unsigned in_order(unsigned step, unsigned count) const { return backwards_ ? count - 1 - step : step; }

  void begin_block(unsigned block) {
    blockIdx.x = block;
    ++stand_in_block_serial;
    backwards_ = (gridDim.x - block) % 2 == 0;
    warps_done_ = lanes_done_ = 0;
    for (unsigned index = 0; index < blockDim.x; ++index) threads_[index] = {};
  }

  /// Readies the live ones of `count` threads, if any of them waits `where`. All must then be at the same
  /// call.
  bool release(Thread* first, unsigned count, Progress where, const char* complaint) {
    Thread* const last = first + count;
    const Thread* waiting = first;
    while (waiting != last && waiting->progress != where) ++waiting;
    if (waiting == last) return false;
    for (Thread* thread = first; thread != last; ++thread) {
      if (thread->progress == Progress::ended) continue;
      expect(thread->site == waiting->site, complaint);
      thread->progress = Progress::ready;
    }
    return true;
  }

  bool release_shuffle(Thread* warp) {
    if (!release(warp, warp_size, Progress::at_shuffle, "some lanes never reach a shuffle or __syncwarp"))
      return false;
    for (unsigned lane = 0; lane < warp_size; ++lane) {
      if (warp[lane].progress == Progress::ended) continue;
      const Thread& source = warp[lane ^ warp[lane].lane_xor];
      expect(source.progress != Progress::ended, "a shuffle reads a lane that has returned");
      warp[lane].received = source.offered;
    }
    return true;
  }

  bool release_barrier() {
    if (!release(threads_, blockDim.x, Progress::at_barrier, "some threads never reach a barrier"))
      return false;
    Word any = 0;
    for (unsigned index = 0; index < blockDim.x; ++index) {
      if (threads_[index].progress == Progress::ready) any |= threads_[index].offered;
    }
    for (unsigned index = 0; index < blockDim.x; ++index) threads_[index].received = any;
    return true;
  }

  const Kernel* kernel_ = nullptr;
  const Word* arguments_ = nullptr;
  const char* complaint_ = nullptr;

  Thread threads_[max_block_size]{};
  unsigned warps_done_ = 0;
  unsigned lanes_done_ = 0;
  bool backwards_ = false;

  Fiber caller_;
  Fiber fibers_[max_block_size];
  Fiber* idle_[max_block_size]{};
  unsigned fiber_count_ = 0;
  unsigned idle_count_ = 0;
};

}  // namespace

void run_grid(const Kernel& kernel, const Word* arguments, unsigned blocks, unsigned block_size) {
  gridDim = {blocks, 1, 1};
  blockDim = {block_size, 1, 1};
  lasting<Scheduler>().run(kernel, arguments);
}

extern "C" int stand_in_barrier(int vote) {
  return static_cast<int>(
      lasting<Scheduler>().wait(Progress::at_barrier, __builtin_return_address(0), vote != 0, 0));
}

extern "C" Word stand_in_shuffle(unsigned members, Word value, int lane_xor) {
  Scheduler& scheduler = lasting<Scheduler>();
  const auto lanes = static_cast<unsigned>(lane_xor);
  scheduler.expect(members == 0xffffffff, "the stand-in only shuffles whole warps");
  scheduler.expect(lanes < warp_size, "a shuffle reaches outside its warp");
  return scheduler.wait(Progress::at_shuffle, __builtin_return_address(0), value, lanes % warp_size);
}

}  // namespace stand_in
