#include <charconv>
#include <string>

#include <weft/io/strings.hpp>

#include "device.hpp"

#if __has_include(<dlfcn.h>)
#include <weft/cuda.hpp>
#endif

namespace weft::command {

Device chosen_device(const Arguments& arguments) {
  const std::string name = arguments.has(device_option) ? arguments.values(device_option).back() : "cpu";
  if (name == "cpu") return Device::cpu();
  int index = 0;
  const char* end = name.data() + name.size();
  const auto [rest, error] = std::from_chars(name.starts_with("cuda:") ? name.data() + 5 : end, end, index);
  if (name != "cuda" && (error != std::errc() || rest != end))
    throw UsageError("--device takes cpu, cuda or cuda:N, not " + detail::excerpt(name));
#if __has_include(<dlfcn.h>)
  return cuda::Device(index);
#else
  throw DeviceError("cuda: weft has no GPU back end on this system");
#endif
}

}  // namespace weft::command
