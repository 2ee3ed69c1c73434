#pragma once

#include <filesystem>
#include <string_view>

#include <weft/core/limits.hpp>
#include <weft/interchange/mxnet/format/symbol.hpp>

namespace weft {

/// Symbol JSON of any generation, upgraded as MXNet 1.9.1 would upgrade it.
WEFT_SHARED Symbol parse_symbol(std::string_view text, const Limits& limits = {});

WEFT_SHARED Symbol read_symbol(const std::filesystem::path& path, const Limits& limits = {});

}  // namespace weft

#ifndef WEFT_COMPILED
#include <weft/interchange/mxnet/format/symbol_reader_impl.hpp>
#endif
