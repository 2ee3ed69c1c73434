#pragma once

#include <cstdint>
#include <cstdlib>
#include <functional>
#include <map>
#include <new>
#include <utility>

#include "rules.hpp"

namespace stand_in {

/// Keeps the stand-in out of tests' counts of `operator new`.
template <class T>
struct Malloc {
  using value_type = T;

  Malloc() = default;
  template <class U>
  Malloc(const Malloc<U>&) {}

  T* allocate(std::size_t count) {
    void* block = std::malloc(count * sizeof(T));
    if (block == nullptr) throw std::bad_alloc();
    return static_cast<T*>(block);
  }
  void deallocate(T* block, std::size_t) { std::free(block); }
  bool operator==(const Malloc&) const = default;
};

template <class Key, class Value>
using Map = std::map<Key, Value, std::less<>, Malloc<std::pair<const Key, Value>>>;

/// The process's one `T`. It is never destroyed, so that it serves at exit too.
template <class T>
T& lasting() {
  static T* const object = new (Malloc<T>().allocate(1)) T;
  return *object;
}

/// No two objects ever get the same handle, so a stale one, or one of another kind, is always noticed.
inline std::uintptr_t last_handle = 0x1000;

template <class T>
void create_handle(void** handle, const T& object, int status) {
  require(handle != nullptr, status, "there is no place for the handle");
  *handle = reinterpret_cast<void*>(last_handle += 16);
  lasting<Map<void*, T>>().emplace(*handle, object);
}

template <class T>
T& object_of(void* handle, int status) {
  auto& objects = lasting<Map<void*, T>>();
  const auto found = objects.find(handle);
  require(found != objects.end(), status, "a handle is null, destroyed or of another kind");
  return found->second;
}

template <class T>
void destroy_handle(void* handle, int status) {
  object_of<T>(handle, status);
  lasting<Map<void*, T>>().erase(handle);
}

}  // namespace stand_in
