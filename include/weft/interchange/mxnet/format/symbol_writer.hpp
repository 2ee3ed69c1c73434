#pragma once

#include <filesystem>
#include <string>

#include <nlohmann/json.hpp>

#include <weft/interchange/mxnet/format/symbol.hpp>

namespace weft {

/// The text of a symbol JSON file.
WEFT_SHARED std::string to_text(const Symbol& symbol);

/// The same document as `to_text` gives.
WEFT_SHARED nlohmann::json to_symbol_json(const Symbol& symbol);

WEFT_SHARED void write_symbol(const std::filesystem::path& path, const Symbol& symbol);

}  // namespace weft

#ifndef WEFT_COMPILED
#include <weft/interchange/mxnet/format/symbol_writer_impl.hpp>
#endif
