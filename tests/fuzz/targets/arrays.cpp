// .npy, .params, zip archives and cereal's archives.
#include <map>
#include <sstream>
#include <string>

#include <cereal/archives/binary.hpp>
#include <cereal/archives/portable_binary.hpp>

#include <weft/cereal.hpp>
#include <weft/interchange/mxnet/format/params.hpp>
#include <weft/io/npy.hpp>

#include "../support/containers.hpp"
#include "../support/harness.hpp"

namespace fuzz::arrays {

void npy(std::string_view bytes) {
  weft::Tensor tensor;
  if (!succeeds([&] { tensor = weft::parse_npy(bytes); })) return;
  weft::write_npy(scratch_path("again"), tensor);
  require(weft::read_npy(scratch_path("again")) == tensor, "a .npy file reads back");
}

void params(std::string_view bytes) {
  std::map<std::string, weft::Tensor> tensors;
  if (!succeeds([&] { tensors = weft::read_params(scratch_file("input", bytes), limits); })) return;
  weft::write_params(scratch_path("again"), tensors);
  require(weft::read_params(scratch_path("again")) == tensors, "a .params file reads back");
}

template <class Input, class Output>
void archived(std::string_view bytes) {
  weft::Tensor tensor;
  std::istringstream given{std::string(bytes)};
  try {
    if (!succeeds([&] { Input{given}(tensor); })) return;
  } catch (const cereal::Exception&) {  // the archive's own report that it is cut short
    return;
  }
  std::stringstream stream;
  Output{stream}(tensor);
  weft::Tensor again;
  Input{stream}(again);
  require(again == tensor, "an archive reads back");
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::string_view bytes = bytes_of(data, size);
  switch (take_format<ArrayFormat>(bytes)) {
    case ArrayFormat::npy: npy(bytes); break;
    case ArrayFormat::params: params(bytes); break;
    case ArrayFormat::zip: params(with_zip_checksums(std::string(bytes))); break;
    case ArrayFormat::cereal: archived<cereal::BinaryInputArchive, cereal::BinaryOutputArchive>(bytes); break;
    default: archived<cereal::PortableBinaryInputArchive, cereal::PortableBinaryOutputArchive>(bytes);
  }
  return 0;
}

}  // namespace fuzz::arrays
