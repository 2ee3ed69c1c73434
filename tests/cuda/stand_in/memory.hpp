#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "devices.hpp"

// Device memory is the host's, under an address with a bit set that makes the host fault on it.
namespace stand_in {

using Address = std::uint64_t;

constexpr std::size_t device_capacity = std::size_t{4} << 30;

constexpr Address device_bit = Address{1} << 54;

inline Address address_of(const void* pointer) { return reinterpret_cast<Address>(pointer); }

inline bool is_on_host(const void* pointer) {
  return pointer != nullptr && (address_of(pointer) & device_bit) == 0;
}

/// On the current device, filled with 0xFF. Gives 0 if there is no room.
Address allocate(std::size_t size);

void release(Address address);

std::size_t free_bytes(int device);

std::optional<int> device_holding(Address address);

/// The bytes behind a range, which must lie in one live allocation of `device`.
std::span<std::byte> bytes_at(Address address, std::size_t size, int device, int status);

/// The same for the current device and an aligned array.
template <class T>
std::span<T> elements_at(const void* pointer, std::size_t count, int status) {
  require(address_of(pointer) % sizeof(T) == 0, status, "an array is misaligned");
  const auto bytes = bytes_at(address_of(pointer), count * sizeof(T), current_device(status), status);
  return {reinterpret_cast<T*>(bytes.data()), count};
}

/// What a kernel gets for a pointer, which may be null, or in or near an allocation of the current device.
Address translate_parameter(Address address);

template <class T>
bool overlap(std::span<T> a, std::span<T> b) {
  return !a.empty() && !b.empty() && address_of(a.data()) < address_of(b.data() + b.size()) &&
         address_of(b.data()) < address_of(a.data() + a.size());
}

}  // namespace stand_in
