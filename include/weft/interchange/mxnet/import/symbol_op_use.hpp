#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <weft/interchange/import/imported_op.hpp>
#include <weft/interchange/mxnet/import/attributes.hpp>

namespace weft::detail::inline WEFT_ISA::from_mxnet {

using importing::add;
using importing::as_type;
using importing::most_results;
using importing::sliced;
using importing::sliced_along;

/// One use of an MXNet op. An input that inference does not read is empty.
class SymbolOpUse : public importing::OpUse<SymbolOpUse, ShapeError>, public mxnet::Attributes {
 public:
  bool has_scalars;
  importing::Trial* trial;  // if only shapes are wanted

  bool is_given(int input) const { return input < size() && is_live(given(input)); }

  Value operator[](int input) const {
    if (!is_given(input)) fail<ValueError>("it has too few inputs: ", size());
    return given(input);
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

  /// A trial needs no elements.
  Value table(DType dtype, const Shape& shape, const auto& element) const {
    expansion.budget().expect_declarable(dtype, shape);
    return trial != nullptr ? trial->unknown({dtype, shape}) : OpUse::table(dtype, shape, element);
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
  return from == to ? x : transpose(x, order_moving(SymbolOpUse::partial_shape(x).size(), from, to));
}

using Converters = importing::ConverterTable<SymbolOpUse>;

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
