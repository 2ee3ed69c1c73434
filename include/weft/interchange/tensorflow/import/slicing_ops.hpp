#pragma once

#include <algorithm>
#include <bit>
#include <vector>

#include <weft/interchange/tensorflow/import/node_def_use.hpp>

// Ops that pick elements.
namespace weft::detail::inline WEFT_ISA::tensorflow {

Values split_into(const auto& op, int input, Index along, const std::vector<Index>& sizes) {
  const int axis = resolve_axis("Split", along, op.rank(input));
  Values parts;
  Index start = 0;
  for (const Index size : sizes) {
    op.expect(op.bounded(size) >= 0, "a part has size ", size);
    parts.push_back(sliced_along(op[input], axis, weft::range(start, start + size)));
    start += size;
  }
  if (start != op.extent(input, axis))
    fail<ShapeError>(sizes.size(), " parts of ", start, " in all do not make up axis ", axis, " of shape ",
                     op.partial_shape(op[input]));
  return parts;
}

/// Indices outside [0, extent) become -1, so that they stay out of range when axes are joined.
Value joined_index(auto outer, auto inner, Index extent) {
  return where(outer >= 0 && inner >= 0 && inner < extent, outer * extent + inner, -1);
}

/// The first `batch` axes of the indices go with those of the data.
Value gather_in_batches(const auto& op, int axis, int batch) {
  const Shape data = op.shape(0);
  const Shape given = op.shape(1);
  op.expect(batch >= 0 && batch <= axis && batch <= given.size() &&
                std::equal(data.begin(), data.begin() + batch, given.begin()),
            "shapes ", data, " and ", given, " do not share ", batch, " batch axes before axis ", axis);
  const Index count = extent_product(data, 0, batch);
  const Index rows = extent_product(data, batch, axis);
  const auto picks =
      reshape(as_type(op[1], DType::int64), Shape{count, 1, extent_product(given, batch, given.size())});
  const auto flat = joined_index(op.counting({count, rows, 1}), picks, data[axis]);
  Shape result = data;
  result.erase(axis);
  for (int each = batch; each < given.size(); ++each) result.insert(axis + each - batch, given[each]);
  return reshape(
      gather(reshape(op[0], Shape{count * rows * data[axis], extent_product(data, axis + 1, data.size())}),
             flat),
      result);
}

/// For an op whose indices each name several leading axes: the data with those joined, and indices into that.
auto as_rows_and_indices(const auto& op) {
  Shape data = op.shape(0);
  Shape picks = op.shape(1);
  const Index depth = op.extent(1, -1);
  op.expect(depth <= data.size(), "indices of shape ", picks, " name more axes than shape ", data, " has");
  picks.erase(picks.size() - 1);
  auto flat = spread(op, op.number(DType::int64, 0), picks);
  data.insert(0, 1);
  for (Index axis = 0; axis < depth; ++axis) {
    flat = joined_index(flat, as_type(sliced_along(op[1], picks.size(), axis), DType::int64), data[1]);
    data[0] *= data[1];
    data.erase(1);
  }
  return std::pair{reshape(op[0], data), flat};
}

WEFT_SHARED inline void add_slicing_ops(Converters& table) {
  add<"StridedSlice">(table, [](auto& op) {
    const std::vector<Index> begin = op.integers(1);
    const std::vector<Index> end = op.integers(2);
    const std::vector<Index> steps = op.integers(3);
    op.expect(end.size() == begin.size() && steps.size() == begin.size() && begin.size() < 32,
              "begin, end and strides must be equally long");
    const auto mask = [&](const char* key) {
      return static_cast<std::uint32_t>(op.integer(key, 0)) & ((1U << begin.size()) - 1);
    };
    const auto has = [&](const char* key, std::size_t entry) { return (mask(key) >> entry & 1U) != 0; };
    const auto clamped = [](Index bound) { return std::clamp(bound, -Slicing::open_end, Slicing::open_end); };
    op.expect(std::popcount(mask("ellipsis_mask")) <= 1, "it has more than one ellipsis");
    const int named =
        static_cast<int>(begin.size()) - std::popcount(mask("ellipsis_mask") | mask("new_axis_mask"));
    op.attributes.pass_over("begin_mask end_mask shrink_axis_mask");  // an earlier mask may cover every entry
    Slicing by;
    Dims added;
    int result_axis = 0;
    for (std::size_t i = 0; i < begin.size(); ++i) {
      if (has("ellipsis_mask", i)) {
        for (int left = op.rank(0) - named; left > 0; --left, ++result_axis) by.add(weft::range());
      } else if (has("new_axis_mask", i)) {
        added.push_back(result_axis++);
      } else if (has("shrink_axis_mask", i)) {
        op.expect(steps[i] > 0, "an index must have a positive stride");
        by.add(clamped(begin[i]));
      } else {
        by.add(weft::range(has("begin_mask", i) ? std::nullopt : std::optional(clamped(begin[i])),
                           has("end_mask", i) ? std::nullopt : std::optional(clamped(end[i])),
                           clamped(steps[i])));
        ++result_axis;
      }
    }
    return added.empty() ? sliced(op[0], by) : expand_dims(sliced(op[0], by), axes(added));
  });
  add<"Slice">(table, [](auto& op) {
    const Dims begin = op.dims(1);
    const Dims size = op.dims(2);
    op.expect(begin.size() == op.rank(0) && size.size() == op.rank(0),
              "begin and size need a number for each axis");
    Slicing by;
    for (int axis = 0; axis < begin.size(); ++axis) {
      const Index end = size[axis] == -1 ? op.extent(0, axis) : begin[axis] + size[axis];
      if (begin[axis] < 0 || end < begin[axis] || end > op.extent(0, axis))
        fail<ShapeError>("begin ", begin, " and size ", size, " do not fit shape ", op.partial_shape(op[0]));
      by.add(weft::range(begin[axis], end));
    }
    return sliced(op[0], by);
  });
  add<"Split">(table, [](auto& op) {
    const Index count = op.integer("num_split");
    op.expect(count > 0 && count <= most_results, "num_split is ", count);
    return split_into(
        op, 1, op.scalar(0),
        std::vector<Index>(static_cast<std::size_t>(count), op.extent(1, op.scalar(0)) / count));
  });
  add<"SplitV">(table, [](auto& op) {
    std::vector<Index> sizes = op.integers(1);
    op.expect(sizes.size() <= most_results, "it has too many results");
    op.expect(op.integer("num_split", std::ssize(sizes)) == std::ssize(sizes), "num_split is not the ",
              sizes.size(), " of its sizes");
    Index given = 0;
    for (const Index size : sizes) given += op.bounded(size);
    if (const auto rest = std::ranges::find(sizes, -1); rest != sizes.end())
      *rest = op.extent(0, op.scalar(2)) - given - 1;
    return split_into(op, 0, op.scalar(2), sizes);
  });
  add<"Unpack">(table, [](auto& op) {
    const int axis = resolve_axis("Unpack", op.integer("axis", 0), op.rank(0));
    if (op.extent(0, axis) != op.integer("num"))
      fail<ShapeError>("axis ", axis, " of shape ", op.partial_shape(op[0]), " does not have extent ",
                       op.integer("num"));
    op.expect(op.integer("num") <= most_results, "it has too many results");
    Values parts;
    for (Index each = 0; each < op.extent(0, axis); ++each) parts.push_back(sliced_along(op[0], axis, each));
    return parts;
  });
  add<"ReverseV2">(table, [](auto& op) {
    const AxisSet reversed = resolve_axes("ReverseV2", op.dims(1), op.rank(0));
    Slicing by;
    for (int axis = 0; axis < op.rank(0); ++axis) by.add(weft::range({}, {}, reversed.has(axis) ? -1 : 1));
    return sliced(op[0], by);
  });
  add<"MirrorPad">(table, [](auto& op) {
    const auto [before, after] = op.pairs(1, op.rank(0));
    const Index skipped = op.choice("mode", "REFLECT SYMMETRIC") == "REFLECT" ? 1 : 0;
    auto x = op[0];
    for (int axis = 0; axis < before.size(); ++axis) {
      if (before[axis] + after[axis] == 0) continue;
      const Index extent = op.extent(0, axis);
      op.expect(greater(before[axis], after[axis]) + skipped <= extent, "the padding exceeds axis ", axis);
      const auto mirrored = sliced_along(x, axis, weft::range({}, {}, -1));
      x = concat(axes(axis),
                 sliced_along(mirrored, axis, weft::range(extent - skipped - before[axis], extent - skipped)),
                 x, sliced_along(mirrored, axis, weft::range(skipped, skipped + after[axis])));
    }
    return x;
  });
  add<"Gather GatherV2 ResourceGather">(table, [](auto& op) {
    Index batch = op.integer("batch_dims", 0);
    if (batch == 0) return gather(op[0], op[1], axes(op.size() > 2 ? op.scalar(2) : 0));
    batch = resolve_axis("GatherV2", batch < 0 ? batch + op.rank(1) : batch, op.rank(1) + 1);
    return gather_in_batches(op, resolve_axis("GatherV2", op.size() > 2 ? op.scalar(2) : batch, op.rank(0)),
                             static_cast<int>(batch));
  });
  add<"GatherNd">(table, [](auto& op) {
    const auto [rows, flat] = as_rows_and_indices(op);
    const std::string policy = op.attr("bad_indices_policy").s.value_or("");
    if (policy.empty() || op.choice("bad_indices_policy", "DEFAULT ERROR IGNORE") != "IGNORE")
      return gather(rows, flat);
    Dims zero_row = Dims::filled(op.partial_shape(rows).size(), 0);
    zero_row[0] = 1;
    return gather(pad(rows, {.before = zero_row}), flat + 1);
  });
  // Zeros outside so many diagonals below and above the main one. A negative count keeps them all.
  add<"MatrixBandPart">(table, [](auto& op) {
    const auto below = op.counting({op.extent(0, -2), 1}) - op.counting({op.extent(0, -1)});
    const auto lower = as_type(op.of_rank(1, 0), DType::int64);
    const auto upper = as_type(op.of_rank(2, 0), DType::int64);
    return where((lower < 0 || below <= lower) && (upper < 0 || -below <= upper), op[0],
                 op.number(op[0].dtype(), 0));
  });
  add<"Where">(table, [](auto& op) {
    const Shape shape = op.shape(0);
    const Dims strides = row_major_strides(shape);
    const std::vector<double> elements = op.template elements<double>(op[0]);
    const Index count = std::ssize(elements) - std::ranges::count(elements, 0.0);
    auto places = op.template buffer<Index>(count * shape.size());
    auto next = places.begin();
    for (Index position = 0; const double element : elements) {
      for (int axis = 0; element != 0 && axis < shape.size(); ++axis)
        *next++ = position / strides[axis] % shape[axis];
      ++position;
    }
    return op.constant(DType::int64, {count, shape.size()}, places);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
