#pragma once

#include <weft/core/device.hpp>

#include "command.hpp"

namespace weft::command {

inline constexpr Option device_option{"--device", "DEVICE",
                                      "Where to run: cpu (the default), cuda or cuda:N"};

Device chosen_device(const Arguments& arguments);

}  // namespace weft::command
