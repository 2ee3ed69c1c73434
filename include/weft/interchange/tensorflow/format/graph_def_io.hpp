#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include <weft/core/limits.hpp>
#include <weft/interchange/tensorflow/format/meta_graph_def.hpp>

namespace weft {
namespace detail {

/// Stray bytes and files of comments parse as a graph with nothing in it, which this refuses.
WEFT_SHARED MetaGraphDef parse_graph_file(std::string_view bytes, bool meta_only, const Limits& limits);

}  // namespace detail

/// The graph in a GraphDef, a MetaGraphDef or a SavedModel, binary or text.
WEFT_SHARED GraphDef parse_graph_def(std::string_view bytes, const Limits& limits = {});

/// A MetaGraphDef, or the one in a SavedModel, binary or text.
WEFT_SHARED MetaGraphDef parse_meta_graph_def(std::string_view bytes, const Limits& limits = {});

/// The graph in any file that `parse_graph_def` takes, or the last one in an event file or log directory.
WEFT_SHARED GraphDef read_graph_def(const std::filesystem::path& path, const Limits& limits = {});

WEFT_SHARED MetaGraphDef read_meta_graph_def(const std::filesystem::path& path, const Limits& limits = {});

/// The binary encoding: equal documents give equal bytes. Throws ValueError past protobuf's 2 GiB.
WEFT_SHARED std::string serialize(const GraphDef& document);

WEFT_SHARED std::string serialize(const MetaGraphDef& document);

/// Protobuf's text format. A field that weft has no name for becomes a comment.
WEFT_SHARED std::string to_text(const GraphDef& document);

WEFT_SHARED std::string to_text(const MetaGraphDef& document);

/// Writes text if the name ends in `.pbtxt`, and binary otherwise.
WEFT_SHARED void write_graph_def(const std::filesystem::path& path, const GraphDef& graph);

WEFT_SHARED void write_meta_graph_def(const std::filesystem::path& path, const MetaGraphDef& meta_graph);

}  // namespace weft

#ifndef WEFT_COMPILED
#include <weft/interchange/tensorflow/format/graph_def_io_impl.hpp>
#endif
