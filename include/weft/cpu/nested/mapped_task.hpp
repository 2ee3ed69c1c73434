#pragma once

#include <optional>

#include <weft/cpu/nested/any_product.hpp>
#include <weft/cpu/nested/nested_code.hpp>

namespace weft::detail::inline WEFT_ISA {

/// A mapped array op (see expr/mapped_op.hpp). A product or a join takes all items at once, and any other
/// op's kernel is called for each.
class MappedTask : public ComponentTask {
 public:
  template <class...>
  static const ComponentTask* prepare(const NestedStep& step, Arena& arena) {
    MappedTask& task = arena.take<MappedTask>(1)[0];
    task.run = run_all<>;
    task.op_ = &step.op;
    task.attributes_ = step.attributes;
    task.kernel_ = &step.kernel;
    if (!step.op.has_contraction) return &task;
    const Items<Shape> in = arena.take<Shape>(step.arrays.size() - 1);
    for (int i = 0; i < in.size(); ++i) in[i] = step.arrays[i].shape;
    if (const auto product = step.op.contraction(step.attributes, {in.begin(), in.end()}))
      task.product_.emplace(*product, step.arrays[0], step.arrays[1], step.arrays.back());
    return &task;
  }

 private:
  template <class...>
  static void run_all(const ComponentTask& task, Items<const Strided> arrays) {
    const auto& self = static_cast<const MappedTask&>(task);
    const Operands in(arrays.begin(), arrays.end() - 1);
    if (self.product_) return self.product_->run(*self.kernel_->nested->matmul, in, arrays.back());
    if (self.op_->meaning == Meaning::joins) {
      const AxisSet along = self.op_->cut_axes(self.attributes_, in[0].shape.size());
      return ArrayKernel<Concat>::move({{std::countr_zero(along.bits)}}, in, arrays.back());
    }
    bool sums = false;
    for (int axis = 0; axis < self.op_->mapped_axes; ++axis)
      sums = sums || batch_extent(arrays, axis) != arrays.back().shape[axis];
    if (sums) clear_array(arrays.back());
    self.run_each(*self.op_, arrays, sums ? self.kernel_->add_to : self.kernel_->run);
  }

  static Index batch_extent(Items<const Strided> arrays, int axis) {
    for (const Strided& array : arrays) {
      if (array.shape[axis] != 1) return array.shape[axis];
    }
    return 1;
  }

  template <class...>
  void run_each(const OpInfo& op, Items<const Strided> arrays, ArrayFunction function) const {
    if (op.mapped_axes == 0)
      return function(op, attributes_, {arrays.begin(), arrays.end() - 1}, arrays.back(), {});
    const Scratch scratch;
    const Items<Strided> items = scratch->take<Strided>(arrays.size());
    const Items<Index> steps = scratch->take<Index>(arrays.size());
    for (int i = 0; const Strided& array : arrays) {
      const bool is_read = !array.strides.empty();
      items[i] = {array.data, array.dtype, without_first(array.shape),
                  is_read ? without_first(array.strides) : Dims{}};
      steps[i++] = is_read && array.shape[0] > 1 ? array.strides[0] * array.element_size() : 0;
    }
    for (Index item = 0, count = batch_extent(arrays, 0); item < count; ++item) {
      for (int i = 0; i < items.size(); ++i) items[i].data = arrays[i].data + item * steps[i];
      run_each(*op.of_item, items, function);
    }
  }

  const OpInfo* op_ = nullptr;
  const Index* attributes_ = nullptr;
  const Kernel* kernel_ = nullptr;
  std::optional<AnyProduct> product_;
};

template <class Op, class T>
inline constexpr NestedCode mapped_code = [] {
  NestedCode code{MappedTask::prepare<>};
  if constexpr (op_info<Op>.has_contraction) code.matmul = &kernel_of<MatMul, T>;
  return code;
}();

template <class Op, class T>
inline constexpr Kernel mappable_kernel_of = [] {
  Kernel kernel = make_kernel<Op, T>();
  kernel.nested = &mapped_code<Op, T>;
  return kernel;
}();

/// As CpuBackEnd, for a trace whose array ops may be mapped.
template <bool Tiled>
struct MappingBackEnd {
  using Code = const Kernel*;
  template <class Op, class T>
  static constexpr Code code_of = [] {
    if constexpr (Op::kind == Kind::array) {
      return &mappable_kernel_of<Op, T>;
    } else {
      return CpuBackEnd<Tiled>::template code_of<Op, T>;
    }
  }();
};

}  // namespace weft::detail::inline WEFT_ISA
