// safetensors, and checkpoints of a model, an optimizer and a Trainer.
#include <sstream>
#include <string>

#include "../support/containers.hpp"
#include "../support/harness.hpp"
#include "../support/trainee.hpp"

namespace fuzz::safetensors {

/// Cannot seek, as a pipe cannot.
struct Pipe : std::streambuf {
  explicit Pipe(std::string& bytes) { setg(bytes.data(), bytes.data(), bytes.data() + bytes.size()); }
};

/// An input with a separator is a header and the elements, so that the header may change its length.
std::string file_of(std::string_view bytes) {
  if (bytes.find(separator) == bytes.npos) return std::string(bytes);
  const std::string header(weft::detail::take_until(bytes, separator));
  return packed(std::uint64_t{header.size()}) + header + std::string(bytes);
}

void load_into(auto& object, const std::string& file) {
  std::istringstream stream(file);
  std::ostringstream again;
  if (succeeds([&] { weft::load(stream, object, limits); })) weft::save(again, object);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::string file = file_of(bytes_of(data, size));
  Pipe pipe(file);
  std::istream piped(&pipe);
  weft::SafeTensors contents;
  if (!succeeds([&] { contents = weft::read_safetensors(piped, limits); })) return 0;
  std::stringstream again;
  if (succeeds([&] { weft::write_safetensors(again, contents); }))
    require(weft::read_safetensors(again) == contents, "a safetensors file reads back");
  Trainee trainee;
  load_into(trainee.trainer, file);
  load_into(trainee.model, file);
  return 0;
}

}  // namespace fuzz::safetensors
