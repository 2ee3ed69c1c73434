#include <cstdlib>
#include <cstring>

#include "memory.hpp"

namespace stand_in {
namespace {

struct Allocation {
  std::byte* bytes;
  std::size_t size;
  int device;

  Address begin() const { return address_of(bytes) | device_bit; }
  Address end() const { return begin() + size; }
};

/// By their ends.
auto& allocations() { return lasting<Map<Address, Allocation>>(); }

std::size_t used_bytes[device_count];

const Allocation* allocation_holding(Address address) {
  const auto found = allocations().upper_bound(address);
  return found != allocations().end() && found->second.begin() <= address ? &found->second : nullptr;
}

bool is_near_allocation(Address address, int device) {
  constexpr Address reach = 1 << 16;
  for (auto next = allocations().lower_bound(address - reach);
       next != allocations().end() && next->second.begin() <= address + reach; ++next) {
    if (next->second.device == device) return true;
  }
  return false;
}

}  // namespace

Address allocate(std::size_t size) {
  const int device = current_device();
  require(size > 0, cuda::invalid_value, "an allocation has no bytes");
  void* bytes = nullptr;
  if (size > free_bytes(device) || posix_memalign(&bytes, 256, size) != 0) return 0;
  std::memset(bytes, 0xFF, size);
  const Allocation allocation{static_cast<std::byte*>(bytes), size, device};
  allocations().emplace(allocation.end(), allocation);
  used_bytes[device] += size;
  counts.live_bytes += size;
  ++counts.allocations;
  return allocation.begin();
}

void release(Address address) {
  const Allocation* found = allocation_holding(address);
  require(found != nullptr && found->begin() == address, cuda::invalid_value,
          "no live allocation starts at the address");
  const Allocation allocation = *found;
  require(allocation.device == current_device(), cuda::invalid_value, "the memory is another device's");
  allocations().erase(allocation.end());
  used_bytes[allocation.device] -= allocation.size;
  counts.live_bytes -= allocation.size;
  std::free(allocation.bytes);
}

std::size_t free_bytes(int device) { return device_capacity - used_bytes[device]; }

std::optional<int> device_holding(Address address) {
  const Allocation* allocation = allocation_holding(address);
  return allocation == nullptr ? std::nullopt : std::optional(allocation->device);
}

std::span<std::byte> bytes_at(Address address, std::size_t size, int device, int status) {
  if (size == 0) return {};
  const Allocation* allocation = allocation_holding(address);
  require(allocation != nullptr, status, "an address is not in live device memory");
  require(size <= allocation->end() - address, status, "a range runs past the end of its allocation");
  require(allocation->device == device, status, "the memory is another device's");
  return {allocation->bytes + (address - allocation->begin()), size};
}

Address translate_parameter(Address address) {
  if (address == 0) return 0;
  require((address & device_bit) != 0, cuda::illegal_address, "a parameter points at the host's memory");
  const int device = current_device();
  const std::optional<int> holder = device_holding(address);
  require(holder ? *holder == device : is_near_allocation(address, device), cuda::illegal_address,
          "a parameter points at freed memory, or another device's");
  return address & ~device_bit;
}

}  // namespace stand_in
