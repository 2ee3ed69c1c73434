#pragma once

#include <functional>
#include <memory>
#include <span>

#include <weft/core/tensor.hpp>
#include <weft/expr/trace.hpp>

// What a Session asks of a back end other than the CPU's.
namespace weft::detail {

/// A Trace with known shapes, planned for one device.
class DeviceRun {
 public:
  /// Is told of each traced node once it is done, and may ask for a copy of its elements.
  using Watcher = std::function<void(int node, const std::function<Tensor()>& elements)>;

  virtual ~DeviceRun() = default;

  /// The trace's inputs are the feeds and then the tensors. A feed on the host is row-major. `watcher` may be
  /// empty.
  virtual void run(Items<const Resident> feeds, Items<const Tensor* const> tensors,
                   Items<Tensor* const> outputs, const Watcher& watcher) = 0;
};

class Accelerator {
 public:
  virtual ~Accelerator() = default;

  virtual std::unique_ptr<DeviceRun> prepare(const Trace& trace, const List<int>& outputs,
                                             bool fuses) const = 0;

  /// A copy on the host.
  virtual Tensor fetch(const Resident& array) const = 0;
};

}  // namespace weft::detail
