#pragma once

#include <weft/draw/picture.hpp>
#include <weft/draw/pictures/chrome_trace.hpp>
#include <weft/draw/pictures/crowds.hpp>
#include <weft/draw/pictures/diagram_builder.hpp>
#include <weft/draw/pictures/dot.hpp>
#include <weft/draw/pictures/from_file.hpp>
#include <weft/draw/pictures/from_graph.hpp>
#include <weft/draw/pictures/from_passes.hpp>
#include <weft/draw/pictures/graphviz.hpp>
#include <weft/draw/pictures/loop_boxes.hpp>
#include <weft/draw/pictures/mermaid.hpp>
#include <weft/draw/pictures/page.hpp>
#include <weft/draw/pictures/repeats.hpp>
#include <weft/draw/pictures/tidying.hpp>
#include <weft/io/file.hpp>

namespace weft {
namespace detail::pictures {

WEFT_SHARED inline bool has_scopes(const Subject& subject) {
  return subject.graph != nullptr || subject.graph_def != nullptr || subject.symbol != nullptr;
}

WEFT_SHARED inline Sketch sketch_by_scope(const Subject& subject) {
  Sketch sketch = subject.graph != nullptr       ? sketch_of(*subject.graph)
                  : subject.graph_def != nullptr ? sketch_of(*subject.graph_def, subject.symbol)
                                                 : sketch_of(to_graph_def(*subject.symbol), subject.symbol);
  if (subject.passes != nullptr) share_out_times(*subject.passes, sketch);
  return sketch;
}

WEFT_SHARED inline Diagram diagram_of(Sketch sketch, const PictureOptions& options) {
  if (options.depth < 0) fail<ValueError>("a picture's depth is ", options.depth, ", which is negative");
  box_loops(sketch);
  const std::vector<int> order = tidy(sketch);
  Diagram diagram = DiagramBuilder::build(std::move(sketch), order);
  if (options.fold_repeats) fold_repeats(diagram);
  split_crowds(diagram);
  summarise(diagram);
  return diagram;
}

/// By scope, if there is anything but passes.
WEFT_SHARED inline Diagram main_diagram(const Subject& subject, const PictureOptions& options) {
  return diagram_of(has_scopes(subject) ? sketch_by_scope(subject) : sketch_of(*subject.passes), options);
}

WEFT_SHARED inline std::string svg_of(const Subject& subject, const PictureOptions& options) {
  const Diagram diagram = main_diagram(subject, options);
  const Sheet sheet = whole_sheet(diagram, options.depth);
  expect_drawable(sheet);
  return run_graphviz(DotWriter::write(diagram, sheet));
}

WEFT_SHARED inline std::string page_of(const Subject& subject, const PictureOptions& options,
                                       const std::string& title) {
  Page page(title, subject.passes != nullptr ? "" : subject.why_no_passes);
  if (has_scopes(subject))
    page.add_view("Scopes", diagram_of(sketch_by_scope(subject), options), options.depth);
  if (subject.passes != nullptr)
    page.add_view("Passes", diagram_of(sketch_of(*subject.passes), options), options.depth);
  return std::move(page).html();
}

}  // namespace detail::pictures

namespace detail {

WEFT_SHARED std::string dot_of(const Subject& subject, const PictureOptions& options) {
  const pictures::Diagram diagram = pictures::main_diagram(subject, options);
  return pictures::DotWriter::write(diagram, pictures::whole_sheet(diagram, options.depth));
}

WEFT_SHARED std::string mermaid_of(const Subject& subject, const PictureOptions& options) {
  const pictures::Diagram diagram = pictures::main_diagram(subject, options);
  return pictures::mermaid_text(diagram, pictures::whole_sheet(diagram, options.depth));
}

WEFT_SHARED void write_dot_of(const std::filesystem::path& path, const Subject& subject,
                              const PictureOptions& options) {
  write_file(path, dot_of(subject, options));
}

WEFT_SHARED void write_picture_of(const std::filesystem::path& path, const Subject& subject,
                                  const PictureOptions& options) {
  const std::filesystem::path extension = path.extension();
  if (extension == ".dot") return write_dot_of(path, subject, options);
  if (extension == ".mmd") return write_file(path, mermaid_of(subject, options));
  if (extension == ".svg") return write_file(path, pictures::svg_of(subject, options));
  if (extension == ".html")
    return write_file(path, pictures::page_of(subject, options, path.stem().string()));
  fail<ValueError>("write_picture: ", excerpt(path.string()), " must end in .dot, .mmd, .svg or .html");
}

}  // namespace detail

WEFT_SHARED void write_trace(const std::filesystem::path& path, const Explanation& profile) {
  if (!profile.has_times)
    detail::fail<ValueError>("write_trace: the passes have no times; get them from weft::profile");
  detail::write_file(path, detail::pictures::chrome_trace(profile));
}

}  // namespace weft
