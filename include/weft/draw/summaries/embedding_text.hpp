#pragma once

#include <charconv>
#include <cstddef>
#include <iterator>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include <weft/core/tensor.hpp>
#include <weft/core/widen.hpp>
#include <weft/draw/summaries/input.hpp>
#include <weft/draw/summaries/options.hpp>
#include <weft/io/strings.hpp>

// An embedding's points and labels as tab-separated text, a line for each point. The format has no quoting.
namespace weft::detail {

/// The fewest digits that give the number back.
template <class T>
void append_decimal(std::string& out, T number) {
  char digits[32];
  out.append(digits, std::to_chars(digits, std::end(digits), number).ptr);
}

WEFT_SHARED inline std::string points_tsv(const Tensor& points) {
  const std::vector<double> values = finite_values(points, "the points");
  if (points.shape().size() != 2)
    fail<ShapeError>("the points have shape ", points.shape(), ", but must be a matrix with a row for each");
  constexpr double largest = (std::numeric_limits<float>::max)();
  expect_within(values, -largest, largest, "the points");
  const auto width = static_cast<std::size_t>(points.shape()[1]);
  std::string tsv;
  for (std::size_t i = 0; i < values.size(); ++i) {
    append_decimal(tsv, static_cast<float>(values[i]));
    tsv += (i + 1) % width == 0 ? '\n' : '\t';
  }
  return tsv;
}

WEFT_SHARED inline std::vector<std::string> label_cells(const LabelsArgument& labels, std::string_view what) {
  std::vector<std::string> cells;
  if (labels.strings) {
    for (const std::string& label : *labels.strings) cells.push_back(printable(label));
  } else if (labels.numbers.size() > 0) {
    const Tensor numbers = widened(labels.numbers);
    cells.resize(finite_values(numbers, what).size());
    visit_dtype(numbers.dtype(), [&]<class T>(T) {
      for (std::size_t i = 0; i < cells.size(); ++i) append_decimal(cells[i], +numbers.data<T>()[i]);
    });
  }
  return cells;
}

/// Whether `line`, which is UTF-8, has only what JavaScript takes for white space.
WEFT_SHARED inline bool is_blank_line(std::string_view line) {
  constexpr std::u32string_view spaces = U" \t\u00A0\u1680\u2028\u2029\u202F\u205F\u3000\uFEFF";
  while (!line.empty()) {
    const auto [c, size] = first_code_point(line);
    if (spaces.find(c) == spaces.npos && (c < 0x2000 || c > 0x200A)) return false;
    line.remove_prefix(size);
  }
  return true;
}

/// Empty if there are no labels. The projector expects a header only above two or more columns.
WEFT_SHARED inline std::string labels_tsv(const EmbeddingOptions& options, std::size_t points) {
  std::vector<std::string> names;
  std::vector<std::vector<std::string>> columns;
  const auto add_column = [&](const std::string& name, const LabelsArgument& labels) {
    const std::string what = "column " + excerpt(name);
    for (const std::string& other : names) {
      if (other == printable(name)) fail<ValueError>(what, " is given twice");
    }
    names.push_back(printable(name));
    const std::size_t count = columns.emplace_back(label_cells(labels, what)).size();
    if (count != points) fail<ShapeError>(what, " has ", count, " values for ", points, " points");
  };
  if (options.labels.strings || options.labels.numbers.defined()) add_column("label", options.labels);
  for (const EmbeddingColumn& column : options.columns) add_column(column.name, column.values);

  std::string tsv;
  const auto add_line = [&](const auto& cell) {
    std::string rest;
    for (std::size_t column = 1; column < columns.size(); ++column) (rest += '\t') += cell(column);
    // The projector skips a blank line, which would give all later labels to the wrong points.
    const char* quote = is_blank_line(cell(0) + rest) ? "\"" : "";
    tsv.append(quote).append(cell(0)).append(quote).append(rest).append(1, '\n');
  };
  if (columns.size() > 1) add_line([&](std::size_t column) { return names[column]; });
  for (std::size_t point = 0; point < points && !columns.empty(); ++point)
    add_line([&](std::size_t column) { return columns[column][point]; });
  return tsv;
}

}  // namespace weft::detail
