#pragma once

#include <optional>
#include <utility>

#include <weft/cuda/api/cublas.hpp>
#include <weft/cuda/ops/op_code.hpp>
#include <weft/cuda/runtime/per_stream.hpp>
#include <weft/ops/linalg/matmul.hpp>
#include <weft/ops/nn/fully_connected.hpp>

// Matrix products and their gradients. Each is brought to one batch of products, for cuBLAS. Those of
// integers, and large batches of tiny matrices, are a nest instead.
namespace weft::detail::gpu {

/// A batch of matrices as cuBLAS sees it, which is column-major, and so transposed.
struct BlasOperand {
  int operation;
  Index leading;
  Index step;

  /// Empty if cuBLAS cannot read it where it lies.
  static std::optional<BlasOperand> of(const Place& x) {
    if (x.origin != Origin::memory || (x.shape[0] > 1 && x.strides[0] < 0)) return std::nullopt;
    for (const auto& [inner, outer] : {std::pair(2, 1), std::pair(1, 2)}) {
      const Index leading = x.shape[outer] == 1 ? x.shape[inner] : x.strides[outer];
      if ((x.shape[inner] == 1 || x.strides[inner] == 1) && leading >= x.shape[inner])
        return BlasOperand{inner == 2 ? Cublas::plain : Cublas::transposed, leading,
                           x.shape[0] == 1 ? 0 : x.strides[0]};
    }
    return std::nullopt;
  }
};

/// `c` is (batch, rows, columns) and row-major. `a` and `b` have its batch.
inline void add_batched_product(TaskList& tasks, const Place& c, Place a, Place b, bool adds) {
  const Index inner = a.shape[2];
  if (inner == 0) return adds ? void() : tasks.clear(c);
  if (!is_floating(c.dtype) || (c.shape[0] >= 64 && greater(inner, greater(c.shape[1], c.shape[2])) <= 4)) {
    Nest nest(c.with_new_axis(3, inner).shape, only_axis(3));
    const int product = nest.call(
        c.dtype, "mul", {nest.load(a.with_new_axis(2)), nest.load(b.with_axis_at(1, 2).with_new_axis(1))});
    const int sum = nest.reduce(product, Combination::sum(c.dtype));
    nest.store_by_row(c, adds ? nest.call(c.dtype, "add", {nest.load(c.with_new_axis(3)), sum}) : sum);
    return tasks.add(std::move(nest));
  }
  for (Place* operand : {&a, &b}) {
    if (!BlasOperand::of(*operand)) *operand = tasks.dense(*operand);
  }
  const auto call = [left = *BlasOperand::of(a), right = *BlasOperand::of(b), shape = c.shape,
                     dtype = c.dtype, inner, adds](const Context& context, std::span<std::byte* const> at) {
    const auto multiply = [&]<class T>(const auto& gemm, T one) {
      const T kept = adds ? one : T{0};
      gemm(handle_of<Cublas>(context), right.operation, left.operation, shape[2], shape[1], inner, &one,
           reinterpret_cast<const T*>(at[2]), right.leading, right.step, reinterpret_cast<const T*>(at[1]),
           left.leading, left.step, &kept, reinterpret_cast<T*>(at[0]), shape[2], shape[1] * shape[2],
           shape[0]);
    };
    const auto& api = loaded<Cublas>();
    dtype == DType::float32 ? multiply(api.multiply_floats, 1.0F) : multiply(api.multiply_doubles, 1.0);
  };
  loaded<Cublas>();  // so that its absence shows before anything is stored
  tasks.add(Task{.operands = {c, a, b}, .written = 1, .call = call, .calls_library = true});
}

/// An operand of a contraction, and the label of each of its axes. An axis of extent 1 counts as absent.
struct Labelled {
  Place place;
  Dims labels;

  int axis_of(Index label) const {
    for (int axis = 0; axis < labels.size(); ++axis) {
      if (labels[axis] == label && place.shape[axis] != 1) return axis;
    }
    return -1;
  }
  bool has(Index label) const { return axis_of(label) >= 0; }

  /// With three axes, each made of a group of labels.
  Place grouped(TaskList& tasks, const std::array<Dims, 3>& groups,
                const std::array<Index, Contraction::most_labels>& extents) const {
    Place arranged = place.seen({}, {});
    Shape shape{1, 1, 1};
    for (int group = 0; const Dims& members : groups) {
      for (const Index label : members) {
        const Index extent = extents.begin()[label];
        arranged =
            arranged.with_new_axis(arranged.rank(), extent, has(label) ? place.strides[axis_of(label)] : 0);
        shape[group] *= extent;
      }
      ++group;
    }
    return tasks.reshaped(arranged, shape);
  }
};

inline void add_contraction(TaskList& tasks, const Labelled& result, Labelled left, Labelled right,
                            bool adds) {
  std::array<Index, Contraction::most_labels> extents{};
  Dims batch;
  Dims summed;
  for (const Labelled* each : std::array<const Labelled*, 3>{&result, &left, &right}) {
    for (int axis = 0; axis < each->labels.size(); ++axis) {
      const Index label = each->labels[axis];
      if (each->place.shape[axis] == 1 || (each != &result && result.has(label)) ||
          (each == &right && left.has(label)))
        continue;
      extents.begin()[label] = each->place.shape[axis];
      (each == &result ? batch : summed).push_back(label);
    }
  }
  // The result's last labels are its columns and its rows, as far as only one operand has them.
  if (!batch.empty() && !right.has(batch.back())) std::swap(left, right);
  const auto take_unshared = [&](const Labelled& other, int most) {
    Dims taken;
    for (; !batch.empty() && !other.has(batch.back()) && taken.size() < most; batch.erase(batch.size() - 1))
      taken.insert(0, batch.back());
    return taken;
  };
  const Dims columns = take_unshared(left, 1);
  const Dims rows = take_unshared(right, max_rank);
  const Place a = left.grouped(tasks, {batch, rows, summed}, extents);
  const Place b = right.grouped(tasks, {batch, summed, columns}, extents);
  add_batched_product(tasks, result.place.with_shape({a.shape[0], a.shape[1], b.shape[2]}), a, b, adds);
}

/// Adds the product that gives the factor `Wanted`. `labels` are those of y, x and w.
template <Factor Wanted>
void add_factor(const OpCall& call, const Contraction& labels, Factors<Place> places) {
  const std::array<Labelled, 3> all{
      {{places.y, labels.result}, {places.x, labels.left}, {places.w, labels.right}}};
  constexpr auto wanted = static_cast<std::size_t>(Wanted);
  add_contraction(call.tasks, all[wanted], all[(wanted + 1) % 3], all[(wanted + 2) % 3], call.adds);
}

template <Factor Wanted>
struct ArrayTasks<Partial<MatMul, Wanted>> {
  static void add(const MatmulOptions& options, const OpCall& call) {
    const Factors<Place> places = Partial<MatMul, Wanted>::factors(call.in[0], call.in[1], call.result);
    add_factor<Wanted>(call, *MatMul::labels(options, places.x.rank(), places.w.rank()), places);
  }
};

template <>
struct ArrayTasks<MatMul> : ArrayTasks<Partial<MatMul, Factor::y>> {};

template <Factor Wanted>
struct ArrayTasks<Partial<FullyConnected, Wanted>> {
  static void add(const FullyConnectedOptions& /*options*/, const OpCall& call) {
    const auto [y, x, w] = Partial<FullyConnected, Wanted>::factors(call.in[0], call.in[1], call.result);
    const Index samples = extent_product(y.shape, 0, y.rank() - 1);
    add_factor<Wanted>(
        call, {{0, 1}, {0, 2}, {1, 2}},
        {call.tasks.reshaped(y, {samples, w.shape[0]}), call.tasks.reshaped(x, {samples, w.shape[1]}), w});
  }
};

template <>
struct ArrayTasks<FullyConnected> {
  static void add(const FullyConnectedOptions& options, const OpCall& call) {
    ArrayTasks<Partial<FullyConnected, Factor::y>>::add(options, call);
    if (call.in.size() > 2) call.tasks.add_to(call.result, call.in[2]);
  }
};

}  // namespace weft::detail::gpu
