#pragma once

#include <span>
#include <string>

#include <weft/session/executable.hpp>
#include <weft/session/feed.hpp>

// Runs whose results go into the caller's arrays: straight where that is safe, and otherwise by a copy.
namespace weft::detail::inline WEFT_ISA {

WEFT_SHARED inline void expect_output(const OutputArray& output, DType dtype, const Shape& shape,
                                      const std::string& name) {
  const Strided& array = elements_of(output);
  if (array.dtype != dtype)
    fail<TypeError>("Session: \"", name, "\" is ", dtype, ", but its output holds ", array.dtype);
  if (array.shape != shape)
    fail<ShapeError>("Session: \"", name, "\" has shape ", shape, ", but its output has ", array.shape);
}

/// Checks the outputs, and has the next run write those that are row-major and share no memory with a
/// parameter or an earlier output.
WEFT_SHARED inline void direct_results(Executable& executable, std::span<const OutputArray> outputs,
                                       std::span<const std::string> names) {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Strided &array = elements_of(outputs[i]), &planned = executable.planned_result(i);
    expect_output(outputs[i], planned.dtype, planned.shape, names[i]);
    const ByteRange range = addresses(array);
    const auto overlaps = [&](const OutputArray& other) {
      return range.overlaps(addresses(elements_of(other)));
    };
    if (is_row_major(array.shape, array.strides) && array.data != nullptr &&
        !executable.holds_parameter_in(range) && std::ranges::none_of(outputs.first(i), overlaps)) {
      executable.redirect(i, array.data);
    }
  }
}

WEFT_SHARED inline void copy_other_results(const Executable& executable,
                                           std::span<const OutputArray> outputs) {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Strided& array = elements_of(outputs[i]);
    if (!executable.writes_result_to(i, array.data)) copy_array(array, strided_of(executable.results[i]));
  }
}

}  // namespace weft::detail::inline WEFT_ISA
