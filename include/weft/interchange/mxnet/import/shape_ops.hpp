#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include <weft/interchange/mxnet/import/symbol_op_use.hpp>

// Ops that rearrange or repeat all elements, or make an array of some shape.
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

Value stretched(auto x, const Shape& to) {
  Dims counts = SymbolOpUse::shape_of(x);
  SymbolOpUse::expect(counts.size() == to.size() && is_known(to) && broadcasts_to(counts, to), "shape ",
                      counts, " does not broadcast to ", to);
  for (int axis = 0; axis < to.size(); ++axis) counts[axis] = counts[axis] == 1 ? to[axis] : 1;
  return tile(x, counts);
}

Value repeated(auto x, int axis, Index count) {
  Shape shape = SymbolOpUse::shape_of(x);
  const AroundAxis size(shape, axis);
  shape[axis] *= count;
  return reshape(tile(reshape(x, Shape{size.outer * size.length, 1, size.inner}), Dims{1, count, 1}), shape);
}

WEFT_SHARED inline void add_shape_ops(Converters& table) {
  // Where the batch size is unknown but kept, the rest of the shape still follows.
  add<"Reshape">(table, [](auto& op) {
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
  });
  add<"Flatten">(table, [](auto& op) { return flatten(op[0]); });
  add<"reshape_like">(table, [](auto& op) {
    Shape shape = op.shape();
    auto [first, last] = axis_range(op, "lhs", op.rank());
    const auto [first_taken, last_taken] = axis_range(op, "rhs", op.rank(1));
    while (last > first) shape.erase(--last);
    for (int axis = first_taken; axis < last_taken; ++axis) shape.insert(first++, op.extent(1, axis));
    return reshape(op[0], shape);
  });
  add<"expand_dims">(table, [](auto& op) { return expand_dims(op[0], axes(op.integer("axis"))); });
  add<"squeeze">(table, [](auto& op) {
    Dims dropped = op.dims("axis");
    for (int axis = 0; axis < op.rank() && !op.has("axis"); ++axis) {
      if (op.extent(0, axis) == 1) dropped.push_back(axis);
    }
    return squeeze(op[0], axes(dropped));
  });
  add<"transpose">(table, [](auto& op) { return transpose(op[0], op.dims("axes")); });
  add<"SwapAxis">(table, [](auto& op) {
    Dims order = axes_between(0, op.rank());
    std::swap(order[op.axis_of("dim1", 0)], order[op.axis_of("dim2", 0)]);
    return transpose(op[0], order);
  });
  add<"depth_to_space">(table, [](auto& op) {
    const Shape in = op.shape_of(op.data(4, 4));
    const Index block = op.positive("block_size");
    const Index depth = in[1] / (block * block);
    const auto blocks = reshape(op[0], Shape{in[0], block, block, depth, in[2], in[3]});
    return reshape(transpose(blocks, {0, 3, 4, 1, 5, 2}), Shape{in[0], depth, in[2] * block, in[3] * block});
  });
  add<"space_to_depth">(table, [](auto& op) {
    const Shape in = op.shape_of(op.data(4, 4));
    const Index block = op.positive("block_size");
    const auto blocks = reshape(op[0], Shape{in[0], in[1], in[2] / block, block, in[3] / block, block});
    return reshape(transpose(blocks, {0, 3, 5, 1, 2, 4}), Shape{in[0], -1, in[2] / block, in[3] / block});
  });

  add<"Concat _rnn_param_concat">(table,
                                  [](auto& op) { return concat(axes(op.integer("dim", 1)), op.inputs); });
  add<"stack">(table, [](auto& op) { return stack(axes(op.integer("axis", 0)), op.inputs); });
  add<"tile">(table, [](auto& op) { return tile(op[0], op.dims("reps")); });
  add<"repeat">(table, [](auto& op) {
    const Index count = op.positive("repeats");
    return op.has("axis") ? repeated(op[0], op.axis_of("axis"), count)
                          : repeated(reshape(op[0], Shape{-1}), 0, count);
  });
  add<"broadcast_to">(table, [](auto& op) {
    Shape to = op.dims("shape");
    for (int axis = 0; axis < to.size(); ++axis) to[axis] = to[axis] == 0 ? op.extent(0, axis) : to[axis];
    return stretched(op[0], to);
  });
  add<"broadcast_axis">(table, [](auto& op) {
    const Dims along = op.dims("axis");
    const Dims sizes = op.per_axis("size", along.size(), 1);
    Shape to = op.shape();
    for (int each = 0; each < along.size(); ++each)
      to[resolve_axis(op.node.op, along[each], to.size())] = sizes[each];
    return stretched(op[0], to);
  });
  add<"broadcast_like">(table, [](auto& op) {
    const Dims own = op.dims("lhs_axes");
    const Dims others = op.dims("rhs_axes");
    op.expect(own.size() == others.size(), "lhs_axes ", own, " and rhs_axes ", others, " differ in length");
    Shape to = op.shape(own.empty() ? 1 : 0);
    for (int each = 0; each < own.size(); ++each)
      to[resolve_axis(op.node.op, own[each], to.size())] = op.extent(1, others[each]);
    return stretched(op[0], to);
  });

  add<"_zeros _ones _full">(table, [](auto& op) {
    const Shape shape = op.dims("shape");
    if (!op.has_scalars && element_count(shape) == 0)
      op.refuse("shape", "known: weft does not infer a 0 from later ops");
    return op.filled(op.type("dtype", DType::float32), shape,
                     op.node.op == "_full"   ? op.number("value", 0)
                     : op.node.op == "_ones" ? 1
                                             : 0);
  });
  add<"zeros_like ones_like">(table, [](auto& op) {
    return weft::apply<BroadcastLike>(op.filled(op[0].dtype(), {}, op.node.op == "ones_like" ? 1 : 0), op[0]);
  });
  add<"_arange">(table, [](auto& op) {
    if (op.flag("infer_range") && !op.has("stop"))
      op.refuse("stop", "given: weft does not infer it from later ops");
    const DType dtype = op.type("dtype", DType::float32);
    const double start = op.has("stop") ? op.number("start") : 0;
    const double step = op.number("step", 1);
    const Index repeats = op.positive("repeat", 1);
    const double count = std::ceil((op.number(op.has("stop") ? "stop" : "start") - start) / step);
    op.expect(count >= 0 && count < 0x1p31, "start, stop and step give ", count, " elements");
    const auto in_type = [&](double number) { return is_floating(dtype) ? number : std::trunc(number); };
    return op.table(dtype, {static_cast<Index>(count) * repeats}, [&](Index at) {
      const Index steps = at / repeats;
      return in_type(start) + static_cast<double>(steps) * in_type(step);
    });
  });
  add<"shape_array">(table, [](auto& op) {
    return op.table(DType::int64, {op.rank()}, [&](Index axis) { return op.extent(0, axis); });
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
