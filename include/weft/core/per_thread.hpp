#pragma once

#include <utility>

#include <weft/core/standard.hpp>

// What a thread keeps between calls: its scratch arena, and each expression's last Program. A plain
// `thread_local` object would be dead by the time that a static's destructor runs, or that of an older
// `thread_local`. So the thread holds only pointers, which have no destructor. The objects are freed
// together, when the thread ends or asks for it, and one that is needed after that is made anew.
namespace weft::detail {

class ThreadObjects {
 public:
  /// This thread's `T` for `Key`. It lasts at least until the thread's outermost use ends.
  template <class T, class Key = void>
  static T& get() {
    static constinit thread_local T* object = nullptr;
    if (object == nullptr) [[unlikely]]
      make(object);
    return *object;
  }

  static ThreadObjects& of_this_thread() {
    static constinit thread_local ThreadObjects objects;
    return objects;
  }

  void begin_use() { ++uses_; }

  void end_use() {
    if (--uses_ == 0 && is_release_due_) [[unlikely]]
      release();
  }

  /// Frees the objects, at once or else when their last use ends.
  [[gnu::noinline]] void release() {
    is_release_due_ = has_ended_ || uses_ > 0;
    while (uses_ == 0 && newest_ != nullptr) delete std::exchange(newest_, newest_->older);
  }

 private:
  struct Entry {
    Entry* older = nullptr;
    virtual ~Entry() = default;
  };

  template <class T>
  struct EntryOf final : Entry {
    T object;
    T*& pointer;

    explicit EntryOf(T*& to_set) : pointer(to_set) { pointer = &object; }
    ~EntryOf() override { pointer = nullptr; }
  };

  struct ThreadEnd {
    ~ThreadEnd() {
      of_this_thread().has_ended_ = true;
      of_this_thread().release();
    }
  };

  template <class T>
  [[gnu::noinline]] static void make(T*& pointer) {
    ThreadObjects& objects = of_this_thread();
    if (!objects.has_ended_) {
      [[maybe_unused]] thread_local const ThreadEnd end;
    }
    Entry* entry = new EntryOf<T>(pointer);
    entry->older = std::exchange(objects.newest_, entry);
  }

  Entry* newest_ = nullptr;
  int uses_ = 0;
  bool is_release_due_ = false;
  bool has_ended_ = false;
};

}  // namespace weft::detail
