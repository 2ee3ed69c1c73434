#pragma once

#include <algorithm>
#include <vector>

#include <weft/interchange/tensorflow/import/image_ops.hpp>

// Ops that TensorFlow writes into a function that takes a gradient.
namespace weft::detail::inline WEFT_ISA::tensorflow {

WEFT_SHARED inline void add_gradient_ops(Converters& table) {
  add<"BroadcastGradientArgs">(table, [](auto& op) {
    const int rank = broadcast_shapes("BroadcastGradientArgs", op.extents(0), op.extents(1)).size();
    const auto stretched_axes = [&](Shape shape, const Shape& other) {
      Dims found;
      if (shape != other) {
        while (shape.size() < rank) shape.insert(0, 1);
        for (int each = 0; each < rank; ++each) {
          if (shape[each] == 1) found.push_back(each);
        }
      }
      return op.constant(op[0].dtype(), {found.size()}, found);
    };
    return Values{stretched_axes(op.extents(0), op.extents(1)), stretched_axes(op.extents(1), op.extents(0))};
  });
  // The first half of the inputs say which row of the result each row of the second half is. Of
  // two rows for one place the later wins, and a place with none is zeros.
  add<"DynamicStitch">(table, [](auto& op) {
    const int parts = op.size() / 2;
    op.expect(parts > 0 && op.size() == 2 * parts, "it needs as many indices as data");
    std::vector<Index> places;
    Values rows;
    Shape shape;
    for (int part = 0; part < parts; ++part) {
      const std::vector<Index> own = op.integers(part);
      places.insert(places.end(), own.begin(), own.end());
      shape = op.shape(parts + part);
      for (const Index extent : op.shape(part)) {
        op.expect(!shape.empty() && shape[0] == extent, "the shape of the data must start with its indices'");
        shape.erase(0);
      }
      shape.insert(0, std::ssize(own));
      rows.push_back(reshape(op[parts + part], shape));
    }
    shape[0] = 1;
    rows.push_back(spread(op, op.number(rows[0].dtype(), 0), shape));
    op.expect(std::ranges::all_of(places, [](Index place) { return place >= 0; }), "an index is negative");
    auto sources = op.template buffer<Index>(places.empty() ? 0 : op.bounded((std::ranges::max)(places)) + 1);
    std::ranges::fill(sources, std::ssize(places));
    for (Index row = 0; const Index place : places) sources[static_cast<std::size_t>(place)] = row++;
    return gather(concat(axis<0>, rows), op.indices(sources));
  });
  add<"BiasAddGrad">(table, [](auto& op) {
    Dims others = axes_between(0, op.rank(0));
    others.erase(resolve_axis("BiasAddGrad", has_channels_first(op) ? 1 : -1, op.rank(0)));
    return as_type(sum(op[0], axes(others)), op[0].dtype());
  });
  // These take the gradient, and then the forward op's input or result.
  add<"ReluGrad">(table, [](auto& op) { return where(op[1] > 0, op[0], 0); });
  add<"Relu6Grad">(table, [](auto& op) { return where(op[1] > 0 && op[1] < 6, op[0], 0); });
  add<"LeakyReluGrad">(table,
                       [](auto& op) { return where(op[1] > 0, op[0], op[0] * op.real("alpha", 0.2F)); });
  add<"EluGrad">(table, [](auto& op) { return where(op[1] < 0, (op[1] + 1) * op[0], op[0]); });
  // These take the forward op's result, and then the gradient.
  add<"TanhGrad">(table, [](auto& op) { return op[1] * (1 - square(op[0])); });
  add<"SigmoidGrad">(table, [](auto& op) { return op[1] * op[0] * (1 - op[0]); });
  add<"SqrtGrad">(table, [](auto& op) { return 0.5 * op[1] / op[0]; });
  add<"RsqrtGrad">(table, [](auto& op) { return -0.5 * (op[1] * op[0]) * square(op[0]); });
  add<"ReciprocalGrad">(table, [](auto& op) { return -op[1] * op[0] * op[0]; });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
