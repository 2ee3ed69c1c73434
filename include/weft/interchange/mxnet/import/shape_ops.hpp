#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include <weft/interchange/mxnet/import/symbol_op_use.hpp>

// Ops that rearrange or repeat all elements.
namespace weft::detail::inline WEFT_ISA::from_mxnet {

/// The shape that Reshape's codes give: 0 copies an extent, -1 infers one, -2 copies the rest, -3 merges two,
/// and -4 splits one into the next two numbers. What is left to infer stays -1.
inline Shape decoded_shape(const std::vector<Index>& codes, const Shape& in) {
  Shape out;
  int source = 0;
  const auto next_extent = [&] {
    SymbolOpUse::expect(source < in.size(), "the shape attribute reads more axes than data ", in, " has");
    return in[source++];
  };
  for (std::size_t at = 0; at < codes.size(); ++at) {
    if (codes[at] == 0) {
      out.push_back(next_extent());
    } else if (codes[at] == -2) {
      while (source < in.size()) out.push_back(next_extent());
    } else if (codes[at] == -3) {
      out.push_back(element_count({next_extent(), next_extent()}));
    } else if (codes[at] == -4) {
      SymbolOpUse::expect(at + 2 < codes.size(), "-4 in the shape attribute needs two numbers after it");
      const Index whole = next_extent();
      const Index first = codes[++at];
      const Index second = codes[++at];
      out.push_back(first == -1 && second > 0 ? whole / second : first);
      out.push_back(second == -1 && first > 0 ? whole / first : second);
      SymbolOpUse::expect(out.back() > 0 && out[out.size() - 2] * out.back() == whole, "the extent ", whole,
                          " does not split into ", first, " and ", second);
    } else {
      out.push_back(codes[at]);
      ++source;
    }
  }
  return out;
}

inline Shape new_shape(const SymbolOpUse& op) {
  Shape in = op.partial_shape(op[0]);
  std::vector<Index> codes = op.integers("shape");
  op.attributes.pass_over(codes.empty() ? "reverse" : "target_shape keep_highest");
  if (codes.empty()) {
    Shape target = op.dims("target_shape");
    if (target.empty()) op.refuse("shape", "given");
    std::ranges::replace(target, 0, -1);
    if (op.flag("keep_highest")) target[0] = op.extent(0, 0);
    return target;
  }
  if (op.flag("reverse")) {
    std::ranges::reverse(in);
    std::ranges::reverse(codes);
  }
  Shape out = decoded_shape(codes, in);
  if (op.flag("reverse")) std::ranges::reverse(out);
  return out;
}

/// Where the batch size is unknown but kept, the rest of the shape still follows.
auto reshaped(const auto& op) {
  Shape out = new_shape(op);
  const Shape in = op.partial_shape(op[0]);
  const std::vector<Index> codes = op.integers("shape");
  if (!codes.empty() && codes[0] == 0 && !op.flag("reverse") && in[0] == dynamic) {
    Shape sample = in;
    sample[0] = out[0] = 1;
    out = Reshape::shape({out}, {&sample, 1});
    out[0] = dynamic;
  }
  return reshape(op[0], out);
}

/// A range of axes, which the attributes with this prefix give.
inline std::pair<int, int> axis_range(const SymbolOpUse& op, const std::string& side, int rank) {
  const auto bound = [&](const char* key, int usual) {
    const Index given = op.integer(side + key, usual);
    return static_cast<int>(given < 0 ? given + rank : given);
  };
  const std::pair found{bound("_begin", 0), bound("_end", rank)};
  op.expect(found.first >= 0 && found.first <= found.second && found.second <= rank, side, "_begin and ",
            side, "_end are out of range");
  return found;
}

template <class V>
V stretched(V x, const Shape& to) {
  Dims counts = SymbolOpUse::shape_of(x);
  SymbolOpUse::expect(counts.size() == to.size() && is_known(to) && broadcasts_to(counts, to), "shape ",
                      counts, " does not broadcast to ", to);
  for (int axis = 0; axis < to.size(); ++axis) counts[axis] = counts[axis] == 1 ? to[axis] : 1;
  return tile(x, counts);
}

template <class V>
V repeated(V x, int axis, Index count) {
  Shape shape = SymbolOpUse::shape_of(x);
  const AroundAxis size(shape, axis);
  shape[axis] *= count;
  return reshape(tile(reshape(x, Shape{size.outer * size.length, 1, size.inner}), Dims{1, count, 1}), shape);
}

template <class...>
void add_reshaping_ops(Converters& table) {
  add<"Reshape">(table, [](const auto& op) { return reshaped(op); });
  add<"Flatten">(table, [](const auto& op) { return flatten(op[0]); });
  add<"reshape_like">(table, [](const auto& op) {
    Shape shape = op.shape();
    auto [first, last] = axis_range(op, "lhs", op.rank());
    const auto [first_taken, last_taken] = axis_range(op, "rhs", op.rank(1));
    while (last > first) shape.erase(--last);
    for (int axis = first_taken; axis < last_taken; ++axis) shape.insert(first++, op.extent(1, axis));
    return reshape(op[0], shape);
  });
  add<"expand_dims">(table, [](const auto& op) { return expand_dims(op[0], axes(op.integer("axis"))); });
  add<"squeeze">(table, [](const auto& op) {
    Dims dropped = op.dims("axis");
    for (int axis = 0; axis < op.rank() && !op.has("axis"); ++axis) {
      if (op.extent(0, axis) == 1) dropped.push_back(axis);
    }
    return squeeze(op[0], axes(dropped));
  });
  add<"transpose">(table, [](const auto& op) { return transpose(op[0], op.dims("axes")); });
  add<"SwapAxis">(table, [](const auto& op) {
    Dims order = axes_between(0, op.rank());
    std::swap(order[op.axis_of("dim1", 0)], order[op.axis_of("dim2", 0)]);
    return transpose(op[0], order);
  });
  add<"depth_to_space">(table, [](const auto& op) {
    const Shape in = op.shape_of(op.data(4, 4));
    const Index block = op.positive("block_size");
    const Index depth = in[1] / (block * block);
    const auto blocks = reshape(op[0], Shape{in[0], block, block, depth, in[2], in[3]});
    return reshape(transpose(blocks, {0, 3, 4, 1, 5, 2}), Shape{in[0], depth, in[2] * block, in[3] * block});
  });
  add<"space_to_depth">(table, [](const auto& op) {
    const Shape in = op.shape_of(op.data(4, 4));
    const Index block = op.positive("block_size");
    const auto blocks = reshape(op[0], Shape{in[0], in[1], in[2] / block, block, in[3] / block, block});
    return reshape(transpose(blocks, {0, 3, 5, 1, 2, 4}), Shape{in[0], -1, in[2] / block, in[3] / block});
  });
}

template <class...>
void add_repeating_ops(Converters& table) {
  add<"Concat _rnn_param_concat">(
      table, [](const auto& op) { return concat(axes(op.integer("dim", 1)), op.inputs); });
  add<"stack">(table, [](const auto& op) { return stack(axes(op.integer("axis", 0)), op.inputs); });
  add<"tile">(table, [](const auto& op) { return tile(op[0], op.dims("reps")); });
  add<"repeat">(table, [](const auto& op) {
    const Index count = op.positive("repeats");
    return op.has("axis") ? repeated(op[0], op.axis_of("axis"), count)
                          : repeated(reshape(op[0], Shape{-1}), 0, count);
  });
  add<"broadcast_to">(table, [](const auto& op) {
    Shape to = op.dims("shape");
    for (int axis = 0; axis < to.size(); ++axis) to[axis] = to[axis] == 0 ? op.extent(0, axis) : to[axis];
    return stretched(op[0], to);
  });
  add<"broadcast_axis">(table, [](const auto& op) {
    const Dims along = op.dims("axis");
    const Dims sizes = op.per_axis("size", along.size(), 1);
    Shape to = op.shape();
    for (int each = 0; each < along.size(); ++each)
      to[resolve_axis(op.node.op, along[each], to.size())] = sizes[each];
    return stretched(op[0], to);
  });
  add<"broadcast_like">(table, [](const auto& op) {
    const Dims own = op.dims("lhs_axes");
    const Dims others = op.dims("rhs_axes");
    op.expect(own.size() == others.size(), "lhs_axes ", own, " and rhs_axes ", others, " differ in length");
    Shape to = op.shape(own.empty() ? 1 : 0);
    for (int each = 0; each < own.size(); ++each)
      to[resolve_axis(op.node.op, own[each], to.size())] = op.extent(1, others[each]);
    return stretched(op[0], to);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
