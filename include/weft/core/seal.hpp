#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include <weft/core/pages.hpp>

// A back end may copy constant weights into an order of its own, and then never read the original. If that
// is *sealed*, its memory can go back to the system, and the copy *stands in* for it. Whoever asks the tensor
// for its elements breaks the seal: they are restored, in the same place, and stay there for good. So nobody
// can hold a pointer to elements that are gone.
namespace weft::detail {

class Seal final : public Mirror {
 public:
  /// Tells one kind of copy from another.
  using Key = std::vector<Index>;

  struct Copy {
    std::shared_ptr<std::byte> bytes;
    std::function<void()> restore;  ///< Writes the original's elements. Empty if that cannot be done.
  };

  /// For a tensor to whose elements nobody holds a pointer.
  static void put_on(const Tensor& tensor) {
    if (is_worth_sealing(tensor)) seal_of(tensor).get_or_make<Seal>();
  }

  static Seal* of(const Tensor& tensor) { return static_cast<Seal*>(seal_of(tensor).get()); }

  static bool is_large(const Tensor& tensor) { return bytes_in(tensor) >= Index{1} << 16; }

  /// Null unless such a copy stands in.
  std::shared_ptr<std::byte> find(const Key& key) {
    const std::lock_guard lock(mutex_);
    return key == key_ ? stand_in_.bytes : nullptr;
  }

  /// The copy that stands in, if it is of this kind, or else a new one. `make` finds the elements in place.
  std::shared_ptr<std::byte> copy(const Tensor& tensor, const Key& key, const std::function<Copy()>& make) {
    const std::lock_guard lock(mutex_);
    if (stand_in_.bytes && key == key_) return stand_in_.bytes;
    if (stand_in_.bytes) break_open();
    Copy made = make();
    if (is_broken_ || !made.restore) return made.bytes;
    key_ = key;
    stand_in_ = std::move(made);
    release_pages(place_of_elements(tensor), bytes_in(tensor));
    return stand_in_.bytes;
  }

  void yield_to_host(std::byte* /*elements*/, bool /*may_change*/) override {
    if (is_broken_.load(std::memory_order_acquire)) return;
    const std::lock_guard lock(mutex_);
    break_open();
  }

 private:
  static Index bytes_in(const Tensor& tensor) {
    return tensor.size() * static_cast<Index>(size_of(tensor.dtype()));
  }
  static bool is_worth_sealing(const Tensor& tensor) { return can_release_pages && is_large(tensor); }

  void break_open() {
    if (stand_in_.restore) stand_in_.restore();
    stand_in_ = {};
    is_broken_.store(true, std::memory_order_release);
  }

  std::mutex mutex_;
  std::atomic<bool> is_broken_ = false;
  Key key_;
  Copy stand_in_;
};

}  // namespace weft::detail
