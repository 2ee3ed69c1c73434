#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include <weft/cpu/simd/target.hpp>
#include <weft/interchange/exporting.hpp>
#include <weft/interchange/mxnet/symbol_node.hpp>

namespace weft::detail::inline WEFT_ISA::to_mxnet {

/// An array of the symbol that is being written.
struct Written {
  Symbol::Edge edge;
  DType dtype = DType::float32;
};

/// MXNet's ops work on numbers, so a bool is a float32 that is 0 or 1.
constexpr DType held_type(DType dtype) { return dtype == DType::boolean ? DType::float32 : dtype; }

/// Writes the MXNet nodes that stand for one of weft's. Without NumPy's shapes, a scalar has shape (1,).
struct Writer : exporting::NodeExport<Written> {
  using Attrs = std::map<std::string, std::string>;

  std::vector<Symbol::Node>& nodes;

  bool is_scalar(std::size_t input = 0) const { return operand(input).shape == Shape{}; }

  Written add(Symbol::Node added, DType dtype) const {
    nodes.push_back(std::move(added));
    return {{nodes.size() - 1}, dtype};
  }

  /// The result has the first input's type, unless another is given.
  Written op(std::string_view kind, const std::vector<Written>& operands, Attrs attrs = {},
             std::optional<DType> result = {}) const {
    Symbol::Node added{std::string(kind), claim((node.name + '_').append(kind), ""), std::move(attrs)};
    for (const Written& each : operands) added.inputs.push_back(each.edge);
    return add(std::move(added), result ? *result : operands[0].dtype);
  }

  Written with_scalar(std::string_view kind, Written x, double scalar) const {
    return op(kind, {x}, {{"scalar", spell(scalar)}});
  }

  Written times(Written x, double factor) const { return with_scalar("_mul_scalar", x, factor); }

  Written cast(Written x, DType to) const {
    return x.dtype == to ? x : op("Cast", {x}, {{"dtype", std::string(name_of(to))}}, to);
  }

  Written reshape(Written x, const Dims& codes) const {
    return op("Reshape", {x}, {{"shape", text(codes.empty() ? Dims{1} : codes)}});
  }
  Written transpose(Written x, const Dims& order) const {
    return op("transpose", {x}, {{"axes", text(order)}});
  }
  Written expand(Written x, Index axis) const { return op("expand_dims", {x}, {{"axis", spell(axis)}}); }

  /// A scalar keeps one axis.
  Written squeeze(Written x, const Dims& dropped) const {
    return dropped.empty() ? x : op("squeeze", {x}, {{"axis", text(dropped)}});
  }

  /// An end of 0 is the end of the axis.
  Written part(Written x, Index axis, Index first, Index last) const {
    if (first == 0 && last == 0) return x;
    return op("slice_axis", {x},
              {{"axis", spell(axis)}, {"begin", spell(first)}, {"end", last == 0 ? "None" : spell(last)}});
  }

  Written concat(const std::vector<Written>& parts, Index axis) const {
    return op("Concat", parts, {{"dim", spell(axis)}, {"num_args", spell(parts.size())}});
  }

  /// An empty side means zeros. MXNet's Pad takes only the spatial axes of images.
  Written pad(Written x, Dims before, Dims after, double value) const {
    while (before.size() < after.size()) before.push_back(0);
    while (after.size() < before.size()) after.push_back(0);
    if (before == after && before == Dims::filled(before.size(), 0)) return x;
    if (before.size() == 4 && before[0] + after[0] + before[1] + after[1] == 0 && is_floating(x.dtype)) {
      const Dims widths{0, 0, 0, 0, before[2], after[2], before[3], after[3]};
      return op("Pad", {x},
                {{"mode", "constant"}, {"pad_width", text(widths)}, {"constant_value", spell(value)}});
    }
    for (int axis = 0; axis < before.size(); ++axis) x = pad_axis(x, axis, before[axis], after[axis], value);
    return x;
  }

  Written pad_axis(Written x, Index axis, Index before, Index after, double value) const {
    if (before + after == 0) return x;
    const Written layer = with_scalar("_plus_scalar", op("zeros_like", {part(x, axis, 0, 1)}), value);
    const auto margin = [&](Index width) {
      return op("repeat", {layer}, {{"axis", spell(axis)}, {"repeats", spell(width)}});
    };
    std::vector<Written> parts{x};
    if (before > 0) parts.insert(parts.begin(), margin(before));
    if (after > 0) parts.push_back(margin(after));
    return concat(parts, axis);
  }

  /// `x` broadcast with the shapes of some others.
  Written spread(Written x, const std::vector<Written>& others) const {
    for (const Written& other : others)
      x = op("broadcast_sub", {x, cast(op("zeros_like", {other}), x.dtype)});
    return x;
  }

  /// MXNet's `where` does not broadcast.
  Written where(Written condition, Written a, Written b) const {
    return op("where", {spread(condition, {a, b}), spread(a, {condition, b}), spread(b, {condition, a})}, {},
              a.dtype);
  }
};

using Exporters = exporting::Table<Writer>;

}  // namespace weft::detail::inline WEFT_ISA::to_mxnet
