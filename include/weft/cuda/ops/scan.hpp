#pragma once

#include <concepts>

#include <weft/cuda/ops/op_code.hpp>
#include <weft/ops/ops.hpp>

// Running totals and products. A thread takes a line, or a *chunk* of one.
namespace weft::detail::gpu {

inline constexpr std::string_view device_scans = R"cuda(
template <class T> struct Line {
  T* first;
  int64 stride;
  T& operator[](int64 at) const { return first[at * stride]; }
};

template <class T> Total<T> sum_of(Line<T> x, int64 count) {
  Total<T> sum = 0;
#pragma unroll 4
  for (int64 at = 0; at < count; ++at) sum += x[at];
  return sum;
}

template <bool Exclusive, class T> void running_sum(Line<T> y, Line<T> x, int64 count, Total<T> before) {
  Total<T> sum = before;
#pragma unroll 4
  for (int64 at = 0; at < count; ++at) {
    const Total<T> next = sum + x[at];
    y[at] = T(Exclusive ? sum : next);
    sum = next;
  }
}

template <class T> void running_product(Line<T> y, Line<T> x, int64 count) {
  T last = 1;
  for (int64 at = 0; at < count; ++at) y[at] = last = mul(last, x[at]);
}

template <int Lag, class T> void recurrence(Line<T> y, Line<T> factors, Line<T> terms, int64 count) {
  T last = y[0] = terms[0];
  for (int64 at = 1; at < count; ++at) y[at] = last = last == 0 ? terms[at] : fma(last, factors[at - Lag], terms[at]);
}
)cuda";

/// The `Line` that starts at every `chunk`-th element of an axis.
inline int lines_of(Nest& nest, const Place& place, int axis, Index chunk, bool writes = false) {
  const int first = nest.address(place.slice(axis, 0, ceil_div(place.shape[axis], chunk), chunk), writes);
  return nest.aggregate(text("Line<", type_name(place.dtype), '>'),
                        {first, nest.number(place.strides[axis])});
}

/// A nest over the chunks of a place's lines.
inline Nest over_chunks(const Place& place, int axis, Index chunk) {
  return Nest(place.slice(axis, 0, ceil_div(place.shape[axis], chunk)).shape);
}

inline int chunk_length(Nest& nest, const Place& place, int axis, Index chunk) {
  return nest.line(DType::int64, "minimum($0, $1 - $2 * $0)",
                   {nest.number(chunk), nest.number(place.shape[axis]), nest.coordinate(axis)});
}

/// Where lines are few and long, the chunks' own totals are scanned first, to give each its start.
inline void add_running_sums(TaskList& tasks, const Place& y, const Place& x, int axis, bool exclusive) {
  const Index length = x.shape[axis];
  const bool has_enough_lines = x.size() / length >= Index{1} << 16 && std::abs(x.strides[axis]) != 1;
  const Index chunk = has_enough_lines || length <= 32 ? length : 16;
  const DType total_type = is_floating(x.dtype) ? DType::float64 : x.dtype;
  Place starts = Place::constant(total_type, 0);
  if (chunk < length) {
    Nest nest = over_chunks(x, axis, chunk);
    const Place totals = tasks.temporary(total_type, nest.shape);
    nest.store(totals,
               nest.call(total_type, "sum_of",
                         {lines_of(nest, x, axis, chunk), chunk_length(nest, x, axis, chunk)}, Nest::heavy));
    tasks.add(std::move(nest));
    starts = tasks.temporary(total_type, totals.shape);
    add_running_sums(tasks, starts, totals, axis, true);
  }
  Nest nest = over_chunks(x, axis, chunk);
  nest.perform(exclusive ? "running_sum<true>" : "running_sum<false>",
               {lines_of(nest, y, axis, chunk, true), lines_of(nest, x, axis, chunk),
                chunk_length(nest, x, axis, chunk), nest.load(starts)});
  tasks.add(std::move(nest));
}

template <bool Flipped>
struct ArrayTasks<Cumsum<Flipped>> {
  static void add(const Scanning& scan, const OpCall& call) {
    call.tasks.use(device_scans);
    const int axis = Axes{scan.axis}.only(call.op.name, call.result.rank());
    const auto in_order = [&](const Place& place) {
      return scan.reverse != Flipped ? place.reversed(axis) : place;
    };
    add_running_sums(call.tasks, in_order(call.result), in_order(call.tasks.in_memory(call.in[0])), axis,
                     scan.exclusive);
  }
};

/// A line is taken in order, so that a product overflows where NumPy's does.
template <class Op>
  requires std::derived_from<Op, ScanningOp<Op>>
struct ArrayTasks<Op> {
  static void add(const Axes& along, const OpCall& call) {
    constexpr bool is_backwards = std::is_same_v<Op, Recurrence<true>>;
    call.tasks.use(device_scans);
    const int axis = along.only(Op::name, call.result.rank());
    const Index length = call.result.shape[axis];
    Nest nest = over_chunks(call.result, axis, length);
    const auto lines = [&](const Place& place, bool writes) {
      return lines_of(nest, is_backwards ? place.reversed(axis) : place, axis, length, writes);
    };
    std::vector operands{lines(call.result, true)};
    for (const Place& operand : call.in) operands.push_back(lines(call.tasks.in_memory(operand), false));
    operands.push_back(nest.number(length));
    nest.perform(std::is_same_v<Op, Cumprod> ? "running_product"
                 : is_backwards              ? "recurrence<1>"
                                             : "recurrence<0>",
                 operands);
    call.tasks.add(std::move(nest));
  }
};

}  // namespace weft::detail::gpu
