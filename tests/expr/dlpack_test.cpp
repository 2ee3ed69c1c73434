#include <weft/dlpack.hpp>

#include "support/arrays.hpp"
#include "support/dlpack.hpp"

using namespace support;
using weft::from_dlpack;
using weft::to_dlpack;

TEST_CASE("a DLPack tensor is an operand and a destination") {
  float elements[]{0, 1, 2, 3, 4, 5, 6};
  std::int64_t shape[]{2, 3};
  std::int64_t strides[]{1, 2};
  DLTensor tensor{elements, {kDLCPU, 0}, 2, {2, 32, 1}, shape, nullptr, sizeof(float)};
  check_values(from_dlpack<const float>(tensor), {2, 3}, {1, 2, 3, 4, 5, 6});
  tensor.strides = strides;
  const auto viewed = from_dlpack<float, 2>(&tensor);
  weft::assign(viewed, -weft::input(viewed));
  check_values(viewed, {2, 3}, {-1, -3, -5, -2, -4, -6});
  CHECK(elements[0] == 0);
  tensor.data = nullptr;
  shape[0] = 0;
  check_values(from_dlpack<float>(tensor), {0, 3}, {});
}

TEST_CASE("a DLPack tensor that weft cannot use is refused with the reason") {
  float elements[4]{};
  std::int64_t shape[]{3};
  DLManagedTensorVersioned managed{
      {1, 1}, nullptr, nullptr, 0, {elements, {kDLCPU, 0}, 1, {2, 32, 1}, shape, nullptr, 0}};
  DLTensor& tensor = managed.dl_tensor;
  const auto refused = [&](auto& field, auto value, const char* words) {
    const auto kept = std::exchange(field, static_cast<std::remove_reference_t<decltype(field)>>(value));
    CHECK_THROWS_WITH(from_dlpack<float>(managed), ContainsSubstring(words));
    field = kept;
  };
  refused(managed.version.major, 2, "version 2");
  refused(managed.flags, 1, "read-only");
  refused(tensor.device.device_type, kDLCUDA, "device of type 2");
  refused(tensor.dtype.code, 0, "holds int32, not float32");
  refused(tensor.dtype.code, 5, "32-bit elements of type code 5");
  refused(tensor.dtype.bits, 16, "holds float16, not float32");
  refused(tensor.dtype.lanes, 4, "4 lanes");
  refused(tensor.ndim, 9, "9 axes");
  refused(tensor.ndim, -1, "-1 axes");
  refused(tensor.shape, nullptr, "shape is null");
  refused(shape[0], -3, "negative extent");
  refused(tensor.data, nullptr, "data is null");
  refused(tensor.byte_offset, 2, "not aligned");
  CHECK_THROWS_WITH((from_dlpack<float, 2>(managed)), ContainsSubstring("does not have rank 2"));
  CHECK_THROWS_AS(from_dlpack<float>(static_cast<DLManagedTensor*>(nullptr)), weft::ValueError);
  managed.flags = 1;
  CHECK(from_dlpack<const float>(managed).data == elements);
}

TEST_CASE("an exported tensor owns what was moved, and borrows what has a name") {
  std::vector<std::array<double, 2>> points{{1, 2}, {3, 4}};
  const double* first = points[0].data();
  auto* lent = to_dlpack<DLManagedTensorVersioned>(std::as_const(points));
  CHECK((lent->flags == 1 && lent->dl_tensor.data == first));
  lent->deleter(lent);

  auto* moved = to_dlpack<DLManagedTensorVersioned>(std::move(points));
  points = {};
  CHECK((moved->flags == 0 && moved->dl_tensor.data == first));
  check_values(from_dlpack<double>(moved), {2, 2}, {1, 2, 3, 4});
  moved->deleter(moved);

  auto* inside = to_dlpack<DLManagedTensor>(std::array<std::uint8_t, 2>{5, 6});
  check_values(from_dlpack<std::uint8_t>(inside), {2}, {5, 6});
  inside->deleter(inside);

  auto* halves = to_dlpack<DLManagedTensor>(weft::Tensor(weft::DType::bfloat16, {3}));
  CHECK((halves->dl_tensor.dtype.code == 4 && halves->dl_tensor.dtype.bits == 16));
  halves->deleter(halves);
  CHECK_THROWS_AS(to_dlpack<DLManagedTensor>(weft::Tensor()), weft::ValueError);
}
