// Loaded by test_dlpack.py.

#include <string>
#include <vector>

#include <weft/dlpack.hpp>
#include <weft/eval.hpp>

#include "support/dlpack.hpp"

namespace {

int live_arrays = 0;

/// Two points, counted while they are in memory.
struct Points : std::vector<std::array<double, 3>> {
  Points() : vector{{1, 2, 3}, {4, 5, 6}} { ++live_arrays; }
  Points(Points&& other) noexcept : vector(std::move(other)) { ++live_arrays; }
  ~Points() { --live_arrays; }
};

/// Gives the error's message, or null.
const char* negate(const auto* to, const auto* from) {
  static std::string message;
  try {
    weft::assign(weft::from_dlpack<float, 2>(to), -weft::input(weft::from_dlpack<const float, 2>(from)));
    return nullptr;
  } catch (const weft::Error& error) {
    return (message = error.what()).c_str();
  }
}

}  // namespace

extern "C" {

const char* negate_dltensor(const DLManagedTensor* to, const DLManagedTensor* from) {
  return negate(to, from);
}

const char* negate_dltensor_versioned(const DLManagedTensorVersioned* to,
                                      const DLManagedTensorVersioned* from) {
  return negate(to, from);
}

void* points_dltensor() { return weft::to_dlpack<DLManagedTensor>(Points()); }
void* points_dltensor_versioned() { return weft::to_dlpack<DLManagedTensorVersioned>(Points()); }
int count_live_arrays() { return live_arrays; }

void* ones(int dtype) {
  return weft::detail::visit_dtype(static_cast<weft::DType>(dtype), [](auto zero) {
    return weft::to_dlpack<DLManagedTensorVersioned>(weft::Tensor(static_cast<decltype(zero)>(1)));
  });
}

void* constant_columns() {
  static const int elements[]{1, 2, 3, 4, 5, 6};
  return weft::to_dlpack<DLManagedTensorVersioned>(weft::view(elements, {2, 3}, {1, 2}));
}
}
