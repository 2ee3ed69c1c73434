#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

#include <weft/core/tensor.hpp>
#include <weft/draw/summaries/input.hpp>
#include <weft/draw/summaries/options.hpp>
#include <weft/interchange/tensorflow/format/event_tables.hpp>
#include <weft/interchange/tensorflow/format/plugin_tables.hpp>
#include <weft/interchange/tensorflow/format/tensor_proto.hpp>
#include <weft/io/protobuf/encode.hpp>

// Precision and recall. At threshold `t` of `n`, a prediction of at least t / (n - 1) counts as positive.
namespace weft::detail {

/// Axes of extent 1 do not matter, so a column of predictions fits a list of labels.
WEFT_SHARED inline void expect_shape_of_predictions(const Shape& shape, const Shape& predictions,
                                                    std::string_view what) {
  const auto squeezed = [](const Shape& whole) {
    Shape rest;
    for (const Index extent : whole) {
      if (extent != 1) rest.push_back(extent);
    }
    return rest;
  };
  if (squeezed(shape) != squeezed(predictions))
    fail<ShapeError>(what, " have shape ", shape, ", but the predictions have ", predictions);
}

WEFT_SHARED inline std::vector<double> pr_weights(const Tensor& given, const Shape& predictions) {
  if (!given.defined()) return {1.0};
  std::vector<double> weights = finite_values(given, "the weights");
  expect_within(weights, 0, (std::numeric_limits<float>::max)(), "the weights");
  if (weights.size() > 1) expect_shape_of_predictions(given.shape(), predictions, "the weights");
  return weights;
}

WEFT_SHARED inline proto::SummaryValue pr_curve_summary(const Tensor& labels, const Tensor& predictions,
                                                        const PrCurveOptions& options) {
  if (options.thresholds < 2)
    fail<ValueError>("thresholds is ", options.thresholds, ", but must be at least 2");
  const std::vector<double> truths = finite_values(labels, "the labels");
  const std::vector<double> scores = finite_values(predictions, "the predictions");
  expect_shape_of_predictions(labels.shape(), predictions.shape(), "the labels");
  expect_within(truths, 0, 1, "the labels");
  expect_within(scores, 0, 1, "the predictions");
  const std::vector<double> weights = pr_weights(options.weights.tensor, predictions.shape());

  const auto count = static_cast<std::size_t>(options.thresholds);
  std::vector<double> true_positives(count);
  std::vector<double> false_positives(count);
  for (std::size_t i = 0; i < scores.size(); ++i) {
    double place = scores[i] * (options.thresholds - 1);
    // In the precision of the predictions, so that 0.7F reaches the threshold 0.7.
    if (predictions.dtype() == DType::float32) place = static_cast<float>(place);
    const std::size_t highest = (std::min)(static_cast<std::size_t>(place), count - 1);
    const double weight = weights[i % weights.size()];
    true_positives[highest] += truths[i] * weight;
    false_positives[highest] += (1 - truths[i]) * weight;
  }
  for (std::size_t t = count - 1; t > 0; --t) {
    true_positives[t - 1] += true_positives[t];
    false_positives[t - 1] += false_positives[t];
  }

  Tensor curve(DType::float32, {6, count});
  float* rows = curve.data<float>();
  for (std::size_t t = 0; t < count; ++t) {
    constexpr double least = 1e-7;  // so that 0 of 0 is 0
    const double tp = true_positives[t];
    const double fp = false_positives[t];
    const double tn = false_positives[0] - fp;
    const double fn = true_positives[0] - tp;
    const double column[] = {
        tp, fp, tn, fn, tp / (std::max)(tp + fp, least), tp / (std::max)(tp + fn, least)};
    for (std::size_t row = 0; row < 6; ++row) rows[row * count + t] = static_cast<float>(column[row]);
  }
  const proto::PrCurvePluginData data{.num_thresholds = static_cast<std::uint32_t>(count)};
  return {.tensor = to_tensor_proto(curve),
          .metadata = {.plugin_data = {.plugin_name = "pr_curves", .content = proto::encode(data)}}};
}

}  // namespace weft::detail
