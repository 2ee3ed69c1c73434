#include <utility>

#include <weft/draw/picture.hpp>
#include <weft/draw/statistics.hpp>
#include <weft/interchange/op_list.hpp>
#include <weft/interchange/tensorflow/format/quantize_training.hpp>

#include "../../../tools/weft/onnx_survey.hpp"
#include "../../../tools/weft/survey.hpp"
#include "harness.hpp"
#include "inspection.hpp"

namespace fuzz {

void inspect(weft::GraphDef graph) {
  static const weft::StatisticRegistry registry;
  succeeds([&] { weft::command::survey(graph, {}); });
  for (const char* statistic : {"flops", "parameters", "output_bytes"})
    succeeds([&] { registry.compute(graph, statistic); });
  succeeds([&] { weft::to_dot(graph); });
  succeeds([&] { weft::selective_registration_header(weft::stripped_op_list(graph)); });
  succeeds([&] { weft::quantize_training(std::move(graph), 8); });
}

void inspect(weft::OnnxModel model) {
  succeeds([&] { weft::command::survey(model); });
  succeeds([&] { weft::to_dot(model); });
  succeeds([&] { weft::selective_registration_header(weft::stripped_op_list(model)); });
}

}  // namespace fuzz
