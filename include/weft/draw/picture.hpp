#pragma once

#include <concepts>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include <weft/draw/node_defs.hpp>
#include <weft/explain/report.hpp>
#include <weft/graph/reflect.hpp>
#include <weft/interchange/mxnet/format/symbol.hpp>
#include <weft/interchange/tensorflow/format/graph_def.hpp>

// Pictures for people. pictures/sketch.hpp tells how they are made.
namespace weft {

struct PictureOptions {
  /// The levels of scopes to show: with 1, only the outermost boxes. With 0, as much as fits 80 boxes.
  int depth = 0;
  /// Draws a run of equal blocks once, with its count.
  bool fold_repeats = true;
};

namespace detail {

/// What a picture shows: a graph by scope, its passes, or both.
struct Subject {
  const Graph* graph = nullptr;
  const GraphDef* graph_def = nullptr;
  const Symbol* symbol = nullptr;  // with a `graph_def`, that is its picture
  const Explanation* passes = nullptr;
  std::string_view why_no_passes = "To see the passes too, give write_picture an Explanation.";  // for a page
};

WEFT_SHARED std::string dot_of(const Subject& subject, const PictureOptions& options);
WEFT_SHARED std::string mermaid_of(const Subject& subject, const PictureOptions& options);
WEFT_SHARED void write_picture_of(const std::filesystem::path& path, const Subject& subject,
                                  const PictureOptions& options);
WEFT_SHARED void write_dot_of(const std::filesystem::path& path, const Subject& subject,
                              const PictureOptions& options);

/// Any argument that can be drawn, for the length of a call.
// NOLINTBEGIN(google-explicit-constructor)
class Drawable : public Subject {
 public:
  Drawable(const Graph& given) : Subject{.graph = &given} {}
  Drawable(const GraphDef& given) : Subject{.graph_def = &given} {}
  Drawable(const Symbol& given) : Subject{.symbol = &given} {}
  Drawable(const Explanation& given) : Subject{.passes = &given} {}

  template <std::same_as<OnnxModel> Model>
  Drawable(const Model& given) : pictured_(std::make_unique<GraphDef>(to_graph_def(given))) {
    graph_def = pictured_.get();
  }

  template <class Reflectable>
    requires requires(const Reflectable& source) { reflect(source); }
  Drawable(const Reflectable& source) : reflected_(std::make_unique<Graph>(reflect(source))) {
    graph = reflected_.get();
  }

 private:
  std::unique_ptr<Graph> reflected_;
  std::unique_ptr<GraphDef> pictured_;
};
// NOLINTEND(google-explicit-constructor)

}  // namespace detail

/// Draws an expression, a model, a Graph, a GraphDef, a Symbol or an OnnxModel by scope, or an Explanation by
/// pass. The path ends in `.dot`, `.mmd`, `.svg` or `.html`. The last two need Graphviz.
WEFT_SHARED inline void write_picture(const std::filesystem::path& path, const detail::Drawable& source,
                                      const PictureOptions& options = {}) {
  detail::write_picture_of(path, source, options);
}

/// By scope, in the colours of the passes' times if they have any. A page shows the passes too. A template,
/// so that a braced list is taken for the options.
template <std::same_as<Explanation> Passes>
void write_picture(const std::filesystem::path& path, const detail::Drawable& source, const Passes& passes,
                   const PictureOptions& options = {}) {
  detail::Subject both = source;
  both.passes = &passes;
  detail::write_picture_of(path, both, options);
}

/// The same picture as Graphviz's source.
template <std::convertible_to<detail::Drawable> Source = GraphDef>
std::string to_dot(const Source& source, const PictureOptions& options = {}) {
  return detail::dot_of(detail::Drawable(source), options);
}

template <std::convertible_to<detail::Drawable> Source = GraphDef>
void write_dot(const std::filesystem::path& path, const Source& source, const PictureOptions& options = {}) {
  detail::write_dot_of(path, detail::Drawable(source), options);
}

/// The same as a Mermaid flowchart.
WEFT_SHARED inline std::string to_mermaid(const detail::Drawable& source,
                                          const PictureOptions& options = {}) {
  return detail::mermaid_of(source, options);
}

/// Writes what `profile` gave in Chrome's trace format, which Perfetto opens.
WEFT_SHARED void write_trace(const std::filesystem::path& path, const Explanation& profile);

}  // namespace weft

#ifndef WEFT_COMPILED
#include <weft/draw/picture_impl.hpp>
#endif
