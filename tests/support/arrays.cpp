#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>

#include "support/arrays.hpp"

namespace {

std::atomic<std::size_t> allocations{0};
std::atomic<std::size_t> bytes{0};

void* allocate(std::size_t size, std::size_t alignment) {
  ++allocations;
  bytes += size;
  // aligned_alloc needs the size rounded up, which would hide small overruns from AddressSanitizer.
  void* memory = nullptr;
  if (posix_memalign(&memory, std::max(alignment, sizeof memory), size) != 0) throw std::bad_alloc();
  return memory;
}

}  // namespace

void* operator new(std::size_t size) { return allocate(size, alignof(std::max_align_t)); }
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept { return std::malloc(size); }
void* operator new(std::size_t size, std::align_val_t alignment) {
  return allocate(size, static_cast<std::size_t>(alignment));
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}

namespace support {

std::size_t allocated_bytes() { return bytes; }
std::size_t allocation_count() { return allocations; }

Numbers numbers(const weft::Tensor& tensor) {
  return weft::detail::visit_dtype(tensor.dtype(), [&]<class T>(T) {
    return Numbers(tensor.data<T>(), tensor.data<T>() + tensor.size());
  });
}

void check_close(const Numbers& actual, const Numbers& expected, double tolerance) {
  REQUIRE(actual.size() == expected.size());
  const auto agree = [&](double a, double b) {
    if (!std::isfinite(b)) return a == b || (std::isnan(a) && std::isnan(b));
    return std::abs(a - b) <= tolerance * std::fmax(1, std::abs(b));
  };
  const auto [got, wanted] = std::mismatch(actual.begin(), actual.end(), expected.begin(), agree);
  if (got == actual.end()) {
    SUCCEED();
  } else {
    FAIL_CHECK("element " << got - actual.begin() << " is " << *got << ", not " << *wanted);
  }
}

}  // namespace support
