#pragma once

#include <cstring>
#include <map>
#include <memory>
#include <optional>
#include <span>

#include <weft/graph/builder.hpp>

namespace weft::detail::inline WEFT_ISA {

/// What a prepared run has taken for granted, beyond the shapes of its feeds.
struct Assumptions {
  std::map<std::size_t, Tensor> feed_values;
  std::map<std::shared_ptr<const Tensor>, Tensor> parameter_values;
  std::map<std::shared_ptr<const Tensor>, std::optional<Shape>> parameter_shapes;  // none if undefined

  bool hold(std::span<const Strided> feeds) const {
    const Scratch scratch;
    for (const auto& [slot, value] : feed_values) {
      if (std::memcmp(contiguous(feeds[slot], *scratch).data, value.bytes().data(), value.bytes().size()) !=
          0)
        return false;
    }
    for (const auto& [tensor, value] : parameter_values) {
      if (*tensor != value) return false;
    }
    for (const auto& [tensor, shape] : parameter_shapes) {
      if (tensor->defined() ? shape != tensor->shape() : shape.has_value()) return false;
    }
    return true;
  }
};

}  // namespace weft::detail::inline WEFT_ISA
