#pragma once

#include <cstddef>
#include <memory>
#include <type_traits>
#include <vector>

#include <weft/core/list.hpp>
#include <weft/core/per_thread.hpp>
#include <weft/core/tensor.hpp>

namespace weft::detail {

/// Grow-only memory, handed out and taken back in stack order. Work that fitted once never allocates again.
class Arena {
 public:
  struct Mark {
    std::size_t chunk = 0;
    std::size_t used = 0;
  };

  Arena() = default;
  explicit Arena(std::size_t least_chunk) : least_chunk_(least_chunk) {}

  std::byte* take_bytes(Index count) {
    const std::size_t size = (static_cast<std::size_t>(count) + alignment - 1) / alignment * alignment;
    if (top_.chunk >= chunks_.size() || top_.used + size > chunks_[top_.chunk].size) next_chunk(size);
    std::byte* bytes = chunks_[top_.chunk].bytes.get() + top_.used;
    top_.used += size;
    return bytes;
  }

  /// Default-initialised objects, which are never destroyed.
  template <class T>
  Items<T> take(std::integral auto count) {
    static_assert(std::is_trivially_destructible_v<T>);
    T* first = reinterpret_cast<T*>(take_bytes(static_cast<Index>(count) * Index{sizeof(T)}));
    std::uninitialized_default_construct_n(first, count);
    return {first, static_cast<int>(count)};
  }

  /// An empty list with room for `count` items.
  template <class T>
  Items<T> reserve(int count) {
    static_assert(std::is_trivially_copyable_v<T>);
    return {reinterpret_cast<T*>(take_bytes(count * Index{sizeof(T)})), 0};
  }

  Mark mark() const { return top_; }
  void rewind(Mark mark) { top_ = mark; }

  std::size_t capacity() const {
    std::size_t total = 0;
    for (const Chunk& chunk : chunks_) total += chunk.size;
    return total;
  }

  /// Replaces the chunks by one, in which any work that has fitted fits in any order. Returns false if there
  /// is nothing to do, or if some of the memory is in use.
  bool join_chunks() {
    if (chunks_.size() < 2 || top_.chunk != 0 || top_.used != 0) return false;
    const std::size_t total = capacity();
    chunks_.clear();
    next_chunk(total);
    return true;
  }

 private:
  struct Chunk {
    AlignedBytes bytes;
    std::size_t size = 0;
  };

  // A chunk past the top holds nothing, so one that is too small is replaced rather than kept.
  [[gnu::noinline]] void next_chunk(std::size_t size) {
    const std::size_t next = chunks_.empty() ? 0 : top_.chunk + 1;
    if (next == chunks_.size()) chunks_.emplace_back();
    if (chunks_[next].size < size || !chunks_[next].bytes) {
      const std::size_t rounded = size < least_chunk_ ? least_chunk_ : size;
      chunks_[next] = {};
      chunks_[next] = {allocate_aligned(rounded), rounded};
    }
    top_ = {next, 0};
  }

  std::size_t least_chunk_ = std::size_t{1} << 18;
  std::vector<Chunk> chunks_;
  Mark top_;
};

/// While it lives, this thread's scratch memory comes from another's arena.
class LentArena {
 public:
  explicit LentArena(Arena* arena) : outer_(current()) {
    if (arena != nullptr) current() = arena;
  }
  LentArena(const LentArena&) = delete;
  LentArena& operator=(const LentArena&) = delete;
  ~LentArena() { current() = outer_; }

  static Arena*& current() {
    static constinit thread_local Arena* lent = nullptr;
    return lent;
  }

 private:
  Arena* outer_;
};

inline Arena& thread_arena() {
  Arena* const lent = LentArena::current();
  return lent != nullptr ? *lent : ThreadObjects::get<Arena>();
}

/// Memory from this thread's arena, given back at the end of the scope.
class Scratch {
 public:
  Scratch() { ThreadObjects::of_this_thread().begin_use(); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  ~Scratch() {
    arena_.rewind(mark_);
    ThreadObjects::of_this_thread().end_use();
  }

  Arena* operator->() const { return &arena_; }
  Arena& operator*() const { return arena_; }

 private:
  Arena& arena_ = thread_arena();
  Arena::Mark mark_ = arena_.mark();
};

struct InScratch {
  template <class T>
  static constexpr T* allocate(int count) {
    return std::is_constant_evaluated() ? OnHeap::allocate<T>(count) : thread_arena().take<T>(count).data();
  }
  template <class T>
  static constexpr void release(T* items) {
    if (std::is_constant_evaluated()) OnHeap::release(items);
  }
};

/// For code that runs both at compile time and where nothing may be allocated. At run time it lasts only as
/// long as the innermost Scratch.
template <class T>
using ScratchList = List<T, InScratch>;

}  // namespace weft::detail
