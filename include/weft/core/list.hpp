#pragma once

#include <cstdint>
#include <ranges>
#include <utility>

namespace weft::detail {

struct OnHeap {
  template <class T>
  static constexpr T* allocate(int count) {
    return new T[unsigned(count)];
  }
  template <class T>
  static constexpr void release(T* items) {
    delete[] items;
  }
};

/// A growable array indexed by int. In constant evaluation it takes a small part of `std::vector`'s steps,
/// which is what keeps large plans within the compilers' default limits.
template <class T, class Memory = OnHeap>
class List {
 public:
  constexpr List() = default;
  constexpr explicit List(int size, const T& value = {})
      : items_(Memory::template allocate<T>(size)), size_(size), room_(size) {
    for (int i = 0; i < size; ++i) items_[i] = value;
  }
  constexpr List(List&& other) noexcept { swap(other); }
  constexpr List& operator=(List&& other) noexcept {
    swap(other);
    return *this;
  }
  List(const List&) = delete;
  List& operator=(const List&) = delete;
  constexpr ~List() { Memory::release(items_); }

  constexpr int size() const { return size_; }
  constexpr T& operator[](int index) { return items_[index]; }
  constexpr const T& operator[](int index) const { return items_[index]; }
  constexpr T* begin() { return items_; }
  constexpr T* end() { return items_ + size_; }
  constexpr const T* begin() const { return items_; }
  constexpr const T* end() const { return items_ + size_; }

  /// Returns the new item's index.
  constexpr int push(T item) {
    if (size_ == room_) grow();
    items_[size_] = item;
    return size_++;
  }

  constexpr void truncate(int size) { size_ = size; }

 private:
  constexpr void swap(List& other) {
    std::swap(items_, other.items_);
    std::swap(size_, other.size_);
    std::swap(room_, other.room_);
  }

  constexpr void grow() {
    room_ = 4 * room_ + 8;
    T* larger = Memory::template allocate<T>(room_);
    for (int i = 0; i < size_; ++i) larger[i] = items_[i];
    Memory::release(items_);
    items_ = larger;
  }

  T* items_ = nullptr;
  int size_ = 0;
  int room_ = 0;
};

/// Consecutive items of some List.
struct Range {
  int first = 0;
  int count = 0;

  constexpr int end() const { return first + count; }
};

/// A span indexed by int, which compiles much faster than `std::span`.
template <class T>
struct Items {
  T* first = nullptr;
  int count = 0;

  constexpr Items() = default;
  constexpr Items(T* items, int size) : first(items), count(size) {}
  template <std::ranges::borrowed_range Others>
    requires std::is_convertible_v<decltype(std::declval<Others&>().data()), T*>
  constexpr Items(Others&& all) : Items(all.data(), static_cast<int>(all.size())) {}  // NOLINT(*-explicit-*)

  constexpr int size() const { return count; }
  constexpr T& operator[](int index) const { return first[index]; }
  constexpr Items operator[](Range range) const { return {first + range.first, range.count}; }
  constexpr T& back() const { return first[count - 1]; }
  constexpr T* data() const { return first; }
  constexpr T* begin() const { return first; }
  constexpr T* end() const { return first + count; }

  /// Appends, into room that the owner of the memory has set aside.
  constexpr T& push(const T& item) { return first[count++] = item; }
};

using Hash = std::uint64_t;

constexpr Hash mix(Hash seed, std::integral auto value) {
  const Hash product = (seed ^ static_cast<Hash>(value)) * 0x9E3779B97F4A7C15U + 1;
  return product ^ (product >> 29);
}

/// Finds items of some List by their hash.
template <class Memory>
class BasicHashIndex {
 public:
  /// The first item filed under `hash` that `matches`, or -1.
  template <class Matches>
  constexpr int find(Hash hash, Matches matches) const {
    if (heads_.size() == 0) return -1;
    for (int at = heads_[bucket(hash)]; at >= 0; at = entries_[at].next) {
      if (entries_[at].hash == hash && matches(entries_[at].item)) return entries_[at].item;
    }
    return -1;
  }

  constexpr void insert(Hash hash, int item) {
    if (entries_.size() == 2 * heads_.size()) {
      heads_ = List<int, Memory>(8 * heads_.size() + 16, -1);
      for (int at = 0; at < entries_.size(); ++at) link(at);
    }
    link(entries_.push({hash, item}));
  }

 private:
  struct Entry {
    Hash hash = 0;
    int item = 0;
    int next = -1;
  };

  constexpr int bucket(Hash hash) const { return static_cast<int>(hash % static_cast<Hash>(heads_.size())); }

  constexpr void link(int at) {
    int& head = heads_[bucket(entries_[at].hash)];
    entries_[at].next = head;
    head = at;
  }

  List<int, Memory> heads_;
  List<Entry, Memory> entries_;
};

using HashIndex = BasicHashIndex<OnHeap>;

}  // namespace weft::detail

// A temporary one converts to another, or to a `std::span`.
template <class T>
inline constexpr bool std::ranges::enable_borrowed_range<weft::detail::Items<T>> = true;
