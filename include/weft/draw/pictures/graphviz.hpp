#pragma once

#include <filesystem>
#include <string>

#include <weft/draw/pictures/sheet.hpp>
#include <weft/io/filter.hpp>

namespace weft::detail::pictures {

/// The time that Graphviz takes grows much faster than the picture.
WEFT_SHARED inline void expect_drawable(const Sheet& sheet) {
  constexpr std::size_t most = 2000;
  if (sheet.shut.size() <= most && sheet.arrows.size() <= 2 * most) return;
  fail<ValueError>("the picture would have ", sheet.shut.size(), " boxes and ", sheet.arrows.size(),
                   " arrows, and the limits are ", most, " and ", 2 * most,
                   ": choose a smaller depth, or write .dot");
}

/// An SVG document for each graph of the source, one after another.
WEFT_SHARED inline std::string run_graphviz(const std::string& source) {
  const Filtered drawn = run_filter("dot -Tsvg", source);
  if (drawn.succeeded) return drawn.output;
  fail<FileError>(
      "Graphviz's dot, which lays out .svg and .html, failed: ", excerpt(trimmed(drawn.messages)),
      ". If it is missing, install it with `apt install graphviz`, `brew install graphviz` or `conda install "
      "graphviz`, and put it on the PATH. Or write .mmd or .dot, which need nothing.");
}

}  // namespace weft::detail::pictures
