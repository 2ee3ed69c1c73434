#pragma once

#include <concepts>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <weft/core/tensor.hpp>

// The arguments of SummaryWriter's calls.
// NOLINTBEGIN(*-explicit-constructor)
namespace weft {
namespace detail {

/// A copy of a Tensor or of any array. It is undefined for an option that is not given.
struct ArrayArgument {
  Tensor tensor;

  ArrayArgument() = default;
  ArrayArgument(Tensor given) : tensor(std::move(given)) {}
  template <Array A>
  ArrayArgument(const A& given) : tensor(given) {}
};

/// A string or a number for each point of an embedding.
struct LabelsArgument {
  std::optional<std::vector<std::string>> strings;
  Tensor numbers;

  LabelsArgument() = default;
  LabelsArgument(std::initializer_list<std::string> given) : strings(given) {}
  LabelsArgument(std::vector<std::string> given) : strings(std::move(given)) {}
  LabelsArgument(Tensor given) : numbers(std::move(given)) {}
  template <Array A>
  LabelsArgument(const A& given) : numbers(given) {}
};

}  // namespace detail

struct ImageOptions {
  bool channels_last = false;  ///< HWC or NHWC, in place of CHW or NCHW
  int columns = 8;             ///< of the grid that a batch becomes
};

struct AudioOptions {
  int sample_rate = 44100;
  bool channels_last = false;  ///< (frames, channels), in place of (channels, frames)
};

struct PrCurveOptions {
  int thresholds = 127;             ///< evenly spaced from 0 to 1
  detail::ArrayArgument weights{};  ///< one for each prediction, or one for all
};

struct EmbeddingColumn {
  std::string name{};
  detail::LabelsArgument values{};
};

struct EmbeddingOptions {
  detail::LabelsArgument labels{};         ///< the column "label"
  std::vector<EmbeddingColumn> columns{};  ///< more to label or colour the points by
  detail::ArrayArgument images{};          ///< one for each point: NHW or NCHW
  bool channels_last = false;              ///< the images are NHWC
};

/// The value of a hyperparameter: a number, a bool or a string. Just one member is set.
struct HParam {
  std::optional<double> number;
  std::optional<bool> flag;
  std::optional<std::string> text;

  template <class T>
    requires std::is_arithmetic_v<T>
  HParam(T value) {
    if constexpr (std::is_same_v<T, bool>) {
      flag = value;
    } else {
      number = static_cast<double>(value);
    }
  }

  template <std::convertible_to<std::string_view> T>
  HParam(const T& value) : text(std::string_view(value)) {}
};

using HParams = std::map<std::string, HParam>;

struct HParamsOptions {
  /// The trial's directory within the log directory. "." is the writer's own run. By default it is a new one.
  std::string run_name{};
};

}  // namespace weft
// NOLINTEND(*-explicit-constructor)
