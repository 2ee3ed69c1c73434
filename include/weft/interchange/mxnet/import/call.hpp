#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <weft/interchange/importing.hpp>
#include <weft/interchange/mxnet/import/attributes.hpp>

// Converters take `const auto& op`, which is a Call, so that only a program that imports compiles them.
namespace weft::detail::inline WEFT_ISA::from_mxnet {

using importing::add;
using importing::as_type;
using importing::most_results;
using importing::sliced;
using importing::sliced_along;

/// One use of an MXNet op, as its converter sees it. In a run every extent is known. While a symbol is
/// imported some may be `dynamic`, and an error then only leaves the results' shapes unknown.
class Call : public mxnet::Attributes {
 public:
  GraphBuilder& graph;
  Values inputs;  // one that inference does not read is empty
  bool has_scalars;
  bool is_trial;  // only shapes are wanted

  static void expect(bool holds, const auto&... otherwise) {
    if (!holds) fail<ShapeError>(otherwise...);
  }

  int size() const { return static_cast<int>(inputs.size()); }
  bool is_given(int input) const {
    return input < size() && is_live(inputs[static_cast<std::size_t>(input)]);
  }

  Value operator[](int input) const {
    if (input < 0 || !is_given(input)) fail<ValueError>("it has too few inputs: ", size());
    return inputs[static_cast<std::size_t>(input)];
  }

  static Shape partial_shape(Value value) {
    const auto& shape = value.builder()[value.node()].shape;
    expect(shape.has_value(), "a rank is unknown");
    return *shape;
  }

  static Shape shape_of(Value value) {
    expect(is_known(partial_shape(value)), "an extent is unknown");
    return partial_shape(value);
  }

  Shape shape(int input = 0) const { return shape_of((*this)[input]); }
  int rank(int input = 0) const { return partial_shape((*this)[input]).size(); }

  Index extent(int input, Index axis) const {
    const Index found = partial_shape((*this)[input])[resolve_axis(node.op, axis, rank(input))];
    expect(found != dynamic, "an extent is unknown");
    return found;
  }

  /// The first input, whose rank must lie in a range.
  Value data(int least, int most = max_rank) const {
    expect(rank() >= least && rank() <= most, "the data has shape ", partial_shape((*this)[0]),
           ", but needs ", least, least == most ? "" : text(" to ", most), " axes");
    return (*this)[0];
  }

  /// The axis of the first input that an attribute names.
  int axis_of(const std::string& key, std::optional<Index> usual = {}) const {
    return resolve_axis(node.op, usual ? integer(key, *usual) : integer(key), rank());
  }

  /// An array whose element at each row-major position is `element(position)`.
  Value table(DType dtype, const Shape& shape, const auto& element) const {
    graph.budget->expect_declarable(dtype, shape);
    if (is_trial) return {graph, graph.input(graph.names.next("array"), dtype, shape)};
    graph.budget->take(dtype, shape);
    Tensor tensor(dtype, shape);
    visit_dtype(dtype, [&]<class T>(T) {
      T* elements = tensor.data<T>();
      for (Index at = 0, count = tensor.size(); at < count; ++at)
        elements[at] = convert_scalar<T>(element(at));
    });
    return {graph, graph.frozen_input(graph.names.next("array"), std::move(tensor))};
  }

  Value filled(DType dtype, const Shape& shape, double value) const {
    return table(dtype, shape, [value](Index /*at*/) { return value; });
  }
};

/// The axes from `first` up to `last`.
inline Dims axes_between(int first, int last) {
  Dims list;
  for (int axis = first; axis < last; ++axis) list.push_back(axis);
  return list;
}

template <class V>
V with_axis_moved(V x, int from, int to) {
  return from == to ? x : transpose(x, order_moving(Call::partial_shape(x).size(), from, to));
}

using Converters = importing::ConverterTable<Call>;

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
