#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include <weft/core/tensor.hpp>

namespace weft::detail {

/// At the end of its scope, gives some tensors the elements that they had at its start, in the same place.
class RestoredTensors {
 public:
  explicit RestoredTensors(std::span<const std::shared_ptr<Tensor>> tensors) : tensors_(tensors) {
    for (const std::shared_ptr<Tensor>& tensor : tensors) copies_.push_back(*tensor);
  }

  RestoredTensors(const RestoredTensors&) = delete;
  RestoredTensors& operator=(const RestoredTensors&) = delete;

  ~RestoredTensors() {
    for (std::size_t i = 0; i < copies_.size(); ++i)
      std::ranges::copy(copies_[i].bytes(), first_byte(*tensors_[i]));
  }

  /// Leaves them as they are instead.
  void dismiss() { copies_.clear(); }

 private:
  std::span<const std::shared_ptr<Tensor>> tensors_;
  std::vector<Tensor> copies_;
};

}  // namespace weft::detail
