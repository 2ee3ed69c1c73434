#pragma once

#include <optional>
#include <string>
#include <vector>

#include <dlfcn.h>

#include <weft/cuda.hpp>

#include "cuda/stand_in/hooks.hpp"
#include "support/sessions.hpp"

// The same tests run on a GPU and on the stand-in for one.
namespace support {

namespace cuda = weft::cuda;

/// A function of the driver, or of its stand-in. Null if it has none of that name.
template <class Signature>
Signature* driver_function(const char* name) {
  return reinterpret_cast<Signature*>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), name));
}

/// Empty on a GPU.
inline std::optional<StandInCounts> counts() {
  static auto* const hook = driver_function<decltype(stand_in_counts)>("stand_in_counts");
  return hook == nullptr ? std::nullopt : std::optional(hook());
}

/// Checks how much `work` adds to one of the stand-in's counts. On a GPU it only does the work.
void check_count(std::size_t StandInCounts::* count, std::size_t expected, auto work) {
  const auto before = counts();
  work();
  if (before) CHECK((*counts()).*count - (*before).*count == expected);
}

inline void check_same(const weft::Tensor& actual, const weft::Tensor& expected, double tolerance) {
  CHECK(actual.dtype() == expected.dtype());
  REQUIRE(actual.shape() == expected.shape());
  check_close(numbers(actual), numbers(expected), tolerance);
}

/// Holds a formula on copies of some arrays on the device against the same formula on the CPU.
void check_formula(double tolerance, auto formula, const auto&... arrays) {
  const auto on_device = weft::eval(formula(cuda::Array(arrays)...));
  check_same(weft::Tensor(on_device.to_host()), computed(formula(arrays...)), tolerance);
}

/// Values of a Graph, each with words that say what it is.
class Fetches {
 public:
  void add(weft::Value value, std::string label) {
    values_.emplace_back(value);
    labels_.push_back(std::move(label));
  }

  /// With its gradients by some operands. It is squared first, so that they depend on its value.
  void add_with_gradients(weft::Graph& graph, weft::Value value, const std::vector<weft::Value>& operands,
                          const std::string& label) {
    add(value, label);
    for (const weft::Value gradient : weft::gradients(graph, {square(value)}, operands))
      add(gradient, "a gradient of " + label);
  }

  /// Holds one run on the device against one on the CPU.
  void check(const weft::Graph& graph, double tolerance, weft::SessionOptions options = {}) const {
    const std::vector<weft::Tensor> expected = weft::Session(graph).run({}, values_);
    options.device = cuda::Device();
    weft::Session session(graph, options);
    const std::vector<weft::Tensor>& actual = session.run({}, values_);
    for (std::size_t i = 0; i < actual.size(); ++i) {
      INFO(labels_[i]);
      check_same(actual[i], expected[i], tolerance);
    }
  }

 private:
  std::vector<weft::NodeRef> values_;
  std::vector<std::string> labels_;
};

template <class T = double>
weft::Value random_parameter(weft::Graph& graph, const weft::Shape& shape, double low = -2, double high = 2) {
  return graph.parameter(
      "p" + std::to_string(graph.size()),
      shared_tensor(random_array<T>(shape, static_cast<std::uint64_t>(graph.size()), low, high)));
}

}  // namespace support
