// The driver's functions for pools, allocations and copies.

#include <algorithm>
#include <cstring>

#include "devices.hpp"
#include "memory.hpp"

namespace stand_in::cuda {
namespace {

struct Pool {
  int device;
};

/// Running out of memory breaks no rule, so it is not printed.
template <class Check>
int allocate_after(const char* function, Address* address, std::size_t size, const Check& check) {
  const int status = driver_call(function, [&] {
    require(address != nullptr, invalid_value, "there is no place for the address");
    check();
    *address = allocate(size);
  });
  return status == 0 && *address == 0 ? out_of_memory : status;
}

std::span<std::byte> local_bytes(Address address, std::size_t size) {
  return bytes_at(address, size, current_device(), invalid_value);
}

void require_host(const void* pointer) {
  require(is_on_host(pointer), invalid_value, "the host's side is null or on a device");
}

}  // namespace

/// `CUmemPoolProps`.
struct PoolProperties {
  int allocation_type;
  int handle_types;
  int location_type;
  int device;
  unsigned char rest[72];
};

extern "C" {

int cuMemGetInfo_v2(std::size_t* available, std::size_t* total) {
  return driver_call(__func__, [&] {
    require(available != nullptr && total != nullptr, invalid_value, "there is no place for the sizes");
    *available = free_bytes(current_device());
    *total = device_capacity;
  });
}

int cuMemPoolCreate(void** pool, const PoolProperties* properties) {
  return driver_call(__func__, [&] {
    require(properties != nullptr && properties->allocation_type == 1 && properties->location_type == 1,
            invalid_value, "the pool is not of pinned memory on a device");
    require(properties->handle_types == 0 && std::ranges::all_of(properties->rest, std::logical_not()),
            invalid_value, "the other properties are not 0");
    require_device(properties->device);
    create_handle(pool, Pool{properties->device}, invalid_value);
  });
}

int cuMemPoolSetAttribute(void* pool, int attribute, void* value) {
  constexpr int release_threshold = 4;
  return driver_call(__func__, [&] {
    object_of<Pool>(pool, invalid_value);
    require(attribute == release_threshold, invalid_value, "the stand-in lacks this attribute");
    require_host(value);
    // AddressSanitizer objects to this read if the value is narrower.
    [[maybe_unused]] const volatile std::uint64_t threshold = *static_cast<const std::uint64_t*>(value);
  });
}

int cuMemPoolTrimTo(void* pool, std::size_t) {
  return driver_call(__func__, [&] { object_of<Pool>(pool, invalid_value); });
}

int cuMemAlloc_v2(Address* address, std::size_t size) {
  return allocate_after(__func__, address, size, [] {});
}

int cuMemAllocFromPoolAsync(Address* address, std::size_t size, void* pool, void* stream) {
  return allocate_after(__func__, address, size, [&] {
    require_stream(stream);
    require(object_of<Pool>(pool, invalid_value).device == current_device(), invalid_value,
            "the pool is another device's");
  });
}

int cuMemFree_v2(Address address) {
  return driver_call(__func__, [&] { release(address); });
}

int cuMemFreeAsync(Address address, void* stream) {
  return driver_call(__func__, [&] {
    require_stream(stream);
    release(address);
  });
}

int cuMemsetD8Async(Address target, unsigned char value, std::size_t size, void* stream) {
  return driver_call(__func__, [&] {
    require_stream(stream);
    if (size > 0) std::memset(local_bytes(target, size).data(), value, size);
  });
}

int cuMemcpyHtoDAsync_v2(Address target, const void* source, std::size_t size, void* stream) {
  return driver_call(__func__, [&] {
    require_stream(stream);
    if (size == 0) return;
    require_host(source);
    std::memcpy(local_bytes(target, size).data(), source, size);
    counts.uploaded_bytes += size;
  });
}

int cuMemcpyDtoHAsync_v2(void* target, Address source, std::size_t size, void* stream) {
  return driver_call(__func__, [&] {
    require_stream(stream);
    if (size == 0) return;
    require_host(target);
    std::memcpy(target, local_bytes(source, size).data(), size);
    counts.downloaded_bytes += size;
  });
}

/// With unified addresses, one side may be on another device.
int cuMemcpyDtoDAsync_v2(Address target, Address source, std::size_t size, void* stream) {
  return driver_call(__func__, [&] {
    require_stream(stream);
    if (size == 0) return;
    const int device = current_device();
    const int target_device = device_holding(target).value_or(device);
    const int source_device = device_holding(source).value_or(device);
    require(target_device == device || source_device == device, invalid_value,
            "the memory is another device's");
    const auto to = bytes_at(target, size, target_device, invalid_value);
    const auto from = bytes_at(source, size, source_device, invalid_value);
    require(!overlap(to, from), invalid_value, "the two ranges overlap");
    std::memcpy(to.data(), from.data(), size);
  });
}

/// Asking about the host's memory breaks no rule, so it is not printed.
int cuPointerGetAttribute(void* value, int attribute, Address address) {
  constexpr int device_ordinal = 9;
  std::optional<int> device;
  const int status = driver_call(__func__, [&] {
    require(attribute == device_ordinal, invalid_value, "the stand-in lacks this attribute");
    require_host(value);
    device = device_holding(address);
    if (device) *static_cast<int*>(value) = *device;
  });
  return status == 0 && !device ? invalid_value : status;
}
}

}  // namespace stand_in::cuda
