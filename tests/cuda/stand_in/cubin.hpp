#pragma once

#include <cstring>
#include <string>
#include <string_view>

#include "devices.hpp"
#include "files.hpp"

namespace stand_in {

/// The stand-in's cubin is text: a signature, a checksum of the rest, the architecture's line, and the
/// source.
struct Cubin {
  static constexpr std::string_view signature = "stand-in cubin ";

  std::string architecture;
  std::string source;

  std::string image() const {
    const std::string body = '\n' + architecture + '\n' + source;
    return std::string(signature) + hash_of(body) + body;
  }

  static Cubin parse(const char* image) {
    require(std::strncmp(image, signature.data(), signature.size()) == 0, cuda::invalid_image,
            "the image is not from the stand-in's NVRTC");
    const std::string_view text = image;
    const std::string_view body = text.substr(text.find('\n') + 1);
    const std::size_t line_end = body.find('\n');
    Cubin cubin{std::string(body.substr(0, line_end)), std::string(body.substr(line_end + 1))};
    require(cubin.image() == text, cuda::invalid_image, "the image is damaged");
    return cubin;
  }
};

}  // namespace stand_in
