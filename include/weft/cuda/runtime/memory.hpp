#pragma once

#include <atomic>
#include <cstring>
#include <utility>
#include <vector>

#include <weft/core/tensor.hpp>
#include <weft/cuda/runtime/context.hpp>

namespace weft::detail::gpu {

inline Address as_address(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

/// A block of a device's memory. It is allocated and freed in the order of a stream, which takes no wait.
class Memory {
 public:
  Memory() = default;

  Memory(const Context& context, Index bytes) : context_(&context), bytes_(bytes), stream_(current_stream()) {
    if (bytes == 0) return;
    const Context::Current current(context);
    Address address = 0;
    const int status =
        driver().allocate.unchecked(&address, static_cast<std::size_t>(bytes), context.pool, stream_);
    if (status == Driver::out_of_memory) {
      std::size_t left = 0;
      std::size_t total = 0;
      driver().get_free_memory(&left, &total);
      fail<DeviceError>("cuda: device ", context.index, " is out of memory: ", bytes,
                        " bytes were asked for, and ", left, " of ", total, " are free");
    }
    driver().allocate.check(status);
    data_ = reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
  }

  Memory(Memory&& other) noexcept { swap(other); }
  Memory& operator=(Memory&& other) noexcept {
    Memory(std::move(other)).swap(*this);
    return *this;
  }

  ~Memory() {
    if (data_ == nullptr) return;
    const Context::Current current(*context_);
    if (stream_ != current_stream()) driver().wait_for_context.unchecked();
    driver().release.unchecked(as_address(data_), current_stream());
  }

  /// Null unless it was made on a device.
  const Context* context() const { return context_; }
  Index bytes() const { return bytes_; }

  /// For work on the current stream. If the last was on another, which may be gone by now, this waits for the
  /// whole device.
  std::byte* use() const {
    if (data_ != nullptr && stream_ != current_stream()) {
      const Context::Current current(*context_);
      driver().wait_for_context();
      stream_ = current_stream();
    }
    return data_;
  }

 private:
  void swap(Memory& other) noexcept {
    std::swap(context_, other.context_);
    std::swap(data_, other.data_);
    std::swap(bytes_, other.bytes_);
    stream_ = other.stream_.exchange(stream_);
  }

  const Context* context_ = nullptr;
  std::byte* data_ = nullptr;
  Index bytes_ = 0;
  mutable std::atomic<void*> stream_ = nullptr;
};

// Both wait, so that the host's bytes are the caller's again when they return.

inline void upload(const Memory& to, const void* from) {
  if (to.bytes() == 0) return;
  const Context::Current current(*to.context());
  driver().upload(as_address(to.use()), from, static_cast<std::size_t>(to.bytes()), current_stream());
  driver().wait_for_stream(current_stream());
}

inline void download(void* to, const Context& context, const std::byte* from, Index bytes) {
  if (bytes == 0) return;
  const Context::Current current(context);
  driver().download(to, as_address(from), static_cast<std::size_t>(bytes), current_stream());
  driver().wait_for_stream(current_stream());
}

/// Copies an array with any strides to the host, in row-major order.
inline void download(void* to, const Resident& from) {
  const Index size = from.element_size();
  const Index count = element_count(from.shape);
  if (count == 0) return;
  if (is_row_major(from.shape, from.strides))
    return download(to, Context::of(from.device), from.data, count * size);
  const ByteRange range = addresses(from);
  const Index first = address_of(from.data) - range.begin;
  std::vector<std::byte> spanned(static_cast<std::size_t>(range.end - range.begin));
  download(spanned.data(), Context::of(from.device), from.data - first, std::ssize(spanned));
  auto* next = static_cast<std::byte*>(to);
  for_each_offset(from.shape, from.strides, [&](Index offset) {
    std::memcpy(std::exchange(next, next + size), spanned.data() + first + offset * size,
                static_cast<std::size_t>(size));
  });
}

inline Tensor fetched(const Resident& array) {
  Tensor copy(array.dtype, array.shape);
  if (array.device != Resident::host) {
    download(copy.bytes().data(), array);
  } else if (copy.size() > 0) {
    std::memcpy(copy.bytes().data(), array.data, copy.bytes().size());  // which are row-major
  }
  return copy;
}

}  // namespace weft::detail::gpu
