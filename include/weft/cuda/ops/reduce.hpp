#pragma once

#include <array>

#include <weft/cuda/ops/scan.hpp>

// The reductions that a plan does not fuse: the place of an extreme, and products.
namespace weft::detail::gpu {

/// The shape of a reduction's result, with extents of 1 for its axes.
inline Shape shape_of_rows(Shape shape, AxisSet reduced) {
  for (int axis = 0; axis < shape.size(); ++axis) shape[axis] = reduced.has(axis) ? 1 : shape[axis];
  return shape;
}

/// It is the least position that holds the extreme. The two reductions become one kernel where rows allow.
template <bool Greatest, Reduced Form>
struct ArrayTasks<ArgExtreme<Greatest, Form>> {
  static void add(const Axes& axes, const OpCall& call) {
    const Place& x = call.in[0];
    const AxisSet reduced = axes.resolve(call.op.name, x.rank());
    const Place extremes = call.tasks.temporary(x.dtype, shape_of_rows(x.shape, reduced));
    Nest first(x.shape, reduced);
    first.store(extremes, first.reduce(first.load(x), combination_of<Selecting<Greatest>>(x.dtype)));
    call.tasks.add(std::move(first));

    Nest second(x.shape, reduced);
    const int position = second.load(Place::positions(shape_of_rows(x.shape, {~reduced.bits})));
    const int found = second.line(DType::int64, "$0 == $1 || is_nan($0) ? $2 : $3",
                                  {second.load(x), second.load(extremes), position, second.number(x.size())});
    second.store_by_row(call.result, second.reduce(found, combination_of<Selecting<false>>(DType::int64)));
    call.tasks.add(std::move(second));
  }
};

/// Products of floats along some axes, which overflow or vanish only if the whole does. Mantissas are
/// multiplied a chunk at a time, exponents are summed, and zeros, infinities and NaNs are counted.
class ScaledProducts {
 public:
  ScaledProducts(TaskList& tasks, const Place& x, AxisSet reduced) {
    tasks.use(device_scans);
    tasks.use(device_code);
    const Shape rows = shape_of_rows(x.shape, reduced);
    Nest nest(x.shape, reduced);
    for (std::size_t i = 0; i < sums_.size(); ++i) {
      sums_[i] = tasks.temporary(DType::int64, rows);
      nest.store(sums_[i], nest.reduce(nest.line(DType::int64, summed[i], {nest.load(x)}),
                                       Combination::sum(DType::int64)));
    }
    tasks.add(std::move(nest));

    Place arranged = x;
    for (int axis = x.rank() - 1; axis >= 0; --axis) {
      if (reduced.has(axis)) arranged = arranged.with_axis_at(axis, x.rank() - 1);
    }
    const Index count = element_count(rows);
    mantissas_ = multiply_chunks(tasks, tasks.in_memory(tasks.reshaped(arranged, {count, x.size() / count})));
    while (mantissas_.shape[1] > 1) {
      const Place exponents = sums_[0].with_shape({count, 1});
      Nest more(mantissas_.shape, only_axis(1));
      const int sum = more.reduce(more.line(DType::int64, summed[0], {more.load(mantissas_)}),
                                  Combination::sum(DType::int64));
      more.store(exponents, more.call(DType::int64, "add", {more.load(exponents), sum}));
      tasks.add(std::move(more));
      mantissas_ = multiply_chunks(tasks, mantissas_);
    }
    mantissas_ = mantissas_.with_shape(rows);
  }

  /// The product of each row, but for the element `left_out`.
  int without(Nest& nest, int left_out) const {
    std::vector operands{left_out, nest.load(mantissas_)};
    for (const Place& sum : sums_) operands.push_back(nest.load(sum));
    return nest.call(nest[left_out].dtype, "product_without", operands, 40);
  }

 private:
  static constexpr std::array summed{"exponent_of($0)", "$0 == 0", "is_inf($0)", "is_nan($0)"};
  static constexpr std::string_view device_code = R"cuda(
inline int64 exponent_of(double x) { return x == 0 || !is_finite(x) ? 0 : ::ilogb(x); }
inline double mantissa_of(double x) { return x == 0 || !is_finite(x) ? copysign(1.0, x) : ::ldexp(x, -::ilogb(x)); }

template <class T> double product_of_mantissas(Line<T> x, int64 count) {
  double product = 1;
  for (int64 at = 0; at < count; ++at) product *= mantissa_of(x[at]);
  return product;
}

inline double product_without(double own, double mantissa, int64 exponent, int64 zeros, int64 infinities, int64 nans) {
  const bool has_zero = zeros > (own == 0), has_infinity = infinities > is_inf(own);
  if (nans > is_nan(own) || (has_zero && has_infinity)) return not_a_number();
  mantissa /= mantissa_of(own);
  if (has_zero || has_infinity) return mantissa * (has_zero ? 0 : infinity());
  return ::ldexp(mantissa, int(clip(exponent - exponent_of(own), -4000LL, 4000LL)));
}
)cuda";

  static Place multiply_chunks(TaskList& tasks, const Place& rows) {
    constexpr Index chunk = 64;
    Nest nest = over_chunks(rows, 1, chunk);
    const Place products = tasks.temporary(DType::float64, nest.shape);
    nest.store(products,
               nest.call(DType::float64, "product_of_mantissas",
                         {lines_of(nest, rows, 1, chunk), chunk_length(nest, rows, 1, chunk)}, Nest::heavy));
    tasks.add(std::move(nest));
    return products;
  }

  std::array<Place, summed.size()> sums_;
  Place mantissas_;
};

template <Reduced Form>
struct ArrayTasks<Prod<Form>> {
  static void add(const Axes& axes, const OpCall& call) {
    const Place& x = call.in[0];
    const Place one = Place::constant(x.dtype, 1);
    if (x.size() == 0) return call.tasks.copy(call.result, one);
    const AxisSet reduced = axes.resolve(call.op.name, x.rank());
    const bool is_scaled = is_floating(x.dtype);
    Nest nest(is_scaled ? shape_of_rows(x.shape, reduced) : x.shape, reduced);
    nest.store_by_row(call.result, is_scaled
                                       ? ScaledProducts(call.tasks, x, reduced).without(nest, nest.load(one))
                                       : nest.reduce(nest.load(x), {"mul($0, $1)", "1"}));
    call.tasks.add(std::move(nest));
  }
};

template <>
struct ArrayTasks<ProdGradient> {
  static void add(const Axes& axes, const OpCall& call) {
    const Place& x = call.in[0];
    Nest nest(x.shape);
    nest.store(call.result,
               ScaledProducts(call.tasks, x, axes.resolve("Prod", x.rank())).without(nest, nest.load(x)));
    call.tasks.add(std::move(nest));
  }
};

}  // namespace weft::detail::gpu
