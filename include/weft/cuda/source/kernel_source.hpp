#pragma once

#include <string>
#include <vector>

#include <weft/cuda/schedule/place.hpp>
#include <weft/cuda/source/spelling.hpp>

namespace weft::detail::gpu {

/// One kernel as it is written. Extents and strides are among its parameters, so that it serves many sizes.
class KernelSource {
 public:
  Index blocks = 1;
  int threads = 0;
  std::vector<Place> arguments;

  /// Adds a parameter: a pointer to memory, or else a number. Returns its name.
  std::string parameter(const Place& place, std::string name = {}) {
    const bool is_pointer = place.origin == Origin::memory;
    if (name.empty()) name = text(is_pointer ? "array" : "number", arguments.size());
    parameters_ += text(arguments.empty() ? "" : ", ", type_name(place.dtype), is_pointer ? "* " : " ", name);
    arguments.push_back(place);
    return name;
  }

  void say(const auto&... parts) { body_ += text(std::string(2 * depth_, ' '), parts..., '\n'); }

  void open(const auto&... parts) {
    say(parts..., " {");
    ++depth_;
  }

  void close() {
    --depth_;
    say('}');
  }

  std::string definition(std::string_view name) const {
    return text("extern \"C\" __global__ void __launch_bounds__(", threads, ") ", name, '(', parameters_,
                ") {\n", body_, "}\n");
  }

 private:
  std::string parameters_;
  std::string body_;
  std::size_t depth_ = 1;
};

}  // namespace weft::detail::gpu
