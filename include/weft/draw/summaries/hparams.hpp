#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <string>
#include <system_error>
#include <utility>

#include <weft/core/floats.hpp>
#include <weft/draw/summaries/input.hpp>
#include <weft/draw/summaries/options.hpp>
#include <weft/interchange/tensorflow/format/event_tables.hpp>
#include <weft/interchange/tensorflow/format/plugin_tables.hpp>
#include <weft/interchange/tensorflow/format/tensor_proto.hpp>
#include <weft/io/protobuf/encode.hpp>

// TensorBoard's table of hyperparameters has a row for each *trial*: a run that holds their values. The run's
// scalars are its metrics. A log could declare the table's columns too, but TensorBoard heeds only one such
// declaration, while without any it gathers the columns of all trials.
namespace weft::detail {

WEFT_SHARED inline proto::Summary trial_summary(const HParams& hparams,
                                                const std::map<std::string, double>& metrics) {
  if (hparams.empty()) fail<ValueError>("there are no hyperparameters");
  proto::SessionStartInfo start;
  for (const auto& [name, value] : hparams) {
    expect_utf8(name, "the name");
    if (value.text) expect_utf8(*value.text, "the value");
    if (value.number && !is_finite(*value.number)) fail<ValueError>(excerpt(name), " is ", *value.number);
    start.hparams[name] = {
        .number_value = value.number, .string_value = value.text, .bool_value = value.flag};
  }
  proto::Summary summary;
  const auto add = [&summary](const char* tag, const proto::HParamsPluginData& data) {
    summary.value.push_back(
        {.tag = tag,
         .tensor = to_tensor_proto(Tensor(0.0F)),  // a summary must have some value
         .metadata = {.plugin_data = {.plugin_name = "hparams", .content = proto::encode(data)}}});
  };
  add("_hparams_/session_start_info", {.session_start_info = std::move(start)});
  add("_hparams_/session_end_info",
      {.session_end_info = proto::SessionEndInfo{proto::SessionEndInfo::success}});
  for (const auto& [tag, value] : metrics) {
    expect_utf8(tag, "the metric");
    summary.value.push_back({.tag = tag, .simple_value = static_cast<float>(value)});
  }
  return summary;
}

/// Without a `run_name` it makes a directory that no other trial has, named for the time.
WEFT_SHARED inline std::filesystem::path trial_directory(const std::filesystem::path& log,
                                                         const std::string& run_name) {
  if (!run_name.empty()) {
    expect_utf8(run_name, "run_name");
    const std::filesystem::path run = std::filesystem::path(run_name).lexically_normal();
    if (run.has_root_path() || *run.begin() == ".." || run_name.find('\0') != std::string::npos)
      fail<ValueError>("run_name ", excerpt(run_name), " is not a path within the log directory");
    return log / run;
  }
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  for (auto number = std::chrono::duration_cast<std::chrono::milliseconds>(now).count();; ++number) {
    std::filesystem::path directory = log / text("trial-", number);
    std::error_code error;
    if (std::filesystem::create_directory(directory, error)) return directory;
    if (error) fail<FileError>(directory.string(), ": cannot create the directory: ", error.message());
  }
}

}  // namespace weft::detail
