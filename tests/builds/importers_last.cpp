// The importers after everything else, whose names could hide theirs. It is only compiled.

#include <weft/weft.hpp>

// Apart, so that they are not sorted first.
#include <weft/mxnet.hpp>
#include <weft/onnx.hpp>
#include <weft/tensorflow.hpp>

weft::GraphDef import_all(weft::Graph& graph, const weft::GraphDef& def, const weft::Symbol& symbol) {
  weft::import_graph_def(graph, def);
  weft::import_symbol(graph, symbol, {});
  weft::import_onnx(graph, weft::export_onnx(graph));
  weft::export_symbol(graph);
  return weft::export_graph_def(graph);
}
