// MXNet's symbol JSON.
#include <string>

#include <weft/draw/node_defs.hpp>
#include <weft/interchange/mxnet/format/symbol_reader.hpp>
#include <weft/interchange/mxnet/format/symbol_writer.hpp>

#include "../support/harness.hpp"
#include "../support/inspection.hpp"

namespace fuzz::symbol_json {

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  weft::Symbol symbol;
  if (!succeeds([&] { symbol = weft::parse_symbol(bytes_of(data, size), limits); })) return 0;
  const std::string text = weft::to_text(symbol);
  require(weft::to_text(weft::parse_symbol(text, limits)) == text, "a symbol reads back");
  succeeds([&] { weft::to_graph_def(symbol, {.mxboard = true}); });
  succeeds([&] { inspect(weft::to_graph_def(symbol)); });
  return 0;
}

}  // namespace fuzz::symbol_json
