#pragma once

#include <limits>
#include <string>

#include <weft/interchange/tensorflow/import/node_def_use.hpp>

namespace weft::detail::inline WEFT_ISA::tensorflow {

/// Dequantize: the floats that integers stand for, given the floats at the two ends of their range. Each mode
/// keeps TensorFlow's order of operations, since MIN_FIRST rounds on the way.
Value dequantized(const auto& op) {
  if (!is_integer(op[0].dtype())) fail<TypeError>("it needs quantized integers, not ", op[0].dtype());
  const auto [lowest, highest] = visit_dtype(op[0].dtype(), []<class T>(T) {
    return std::pair<double, double>(std::numeric_limits<T>::lowest(), (std::numeric_limits<T>::max)());
  });
  const Index per = op.integer("axis", -1);
  const auto end_of_range = [&](int input) {
    return per == -1 ? reshape(op[input], Shape{}) : apply_with<AlongAxis>(axes(per), op[input], op[0]);
  };
  const auto low = end_of_range(1);
  const auto high = end_of_range(2);
  const std::string mode = op.choice("mode", "MIN_COMBINED MIN_FIRST SCALED");
  const double lowest_used = op.flag("narrow_range") ? lowest + 1 : lowest;  // only SCALED heeds it
  auto x = as_type(op[0], DType::float32);
  if (mode == "SCALED") {
    x = x * (lowest == 0 ? high / highest : maximum(low / lowest_used, high / highest));
  } else if (const auto step = (high - low) / (highest - lowest); mode == "MIN_COMBINED") {
    x = (x - lowest) * step + low;
  } else {
    const auto steps = as_type(abs(low / step), DType::float64);
    const auto whole_steps = sign(low) * as_type(floor(steps + 0.5), DType::float32);
    x = (where(low == high, low, whole_steps * step) - lowest * step) + x * step;
  }
  const bool is_narrow = op.attr("dtype").type == DataType::DT_BFLOAT16;
  return is_narrow ? round_to(x, DType::bfloat16) : x;
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
