#pragma once

#include <weft/passes/rewriter.hpp>

namespace weft::detail {

WEFT_SHARED inline bool follows_padding(const GraphBuilder& graph, int node) {
  return graph.op(node).name == Convolution::name && graph.op(graph.operands(node)[0]).name == Pad::name;
}

/// If the last node is a convolution of images that are padded with zeros, makes it do the padding itself.
WEFT_SHARED inline void absorb_padding(GraphBuilder& graph) {
  NodeRecord& node = graph.nodes.back();
  if (!follows_padding(graph, graph.size() - 1)) return;
  const auto padding = attributes_of<PadOptions>(graph, node.inputs[0]);
  auto options = attributes_of<ConvolutionOptions>(graph, graph.size() - 1);
  if (padding.value != 0 || options.same_padding || !options.pad.empty()) return;
  const ImageAxes axes(node.op, *node.shape, options.layout);
  const int unpadded = graph.operands(node.inputs[0])[0];
  if (element_count(*graph[unpadded].shape) == 0) return;
  for (const Dims& given : {padding.before, padding.after}) {
    const Dims side = given.empty() ? Dims::filled(node.shape->size(), 0) : given;
    if (side[0] != 0 || side[axes.channel] != 0) return;
    for (int axis = 0; axis < axes.spatial_count; ++axis)
      options.pad.push_back(side[axes.first_spatial + axis]);
  }
  node.inputs[0] = unpadded;
  node.words = record(graph, Given<ConvolutionOptions>{options});
}

}  // namespace weft::detail
