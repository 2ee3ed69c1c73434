#pragma once

#include <concepts>
#include <vector>

#include <weft/cuda/ops/op_code.hpp>
#include <weft/ops/ops.hpp>

// Ops that join, pad, repeat or roll arrays, and that send a gradient back through a view.
namespace weft::detail::gpu {

inline constexpr std::string_view device_padding = R"cuda(
// The modes are reflect, symmetric, wrap and edge.
template <int Mode> int64 period_of(int64 extent) { return Mode == 2 ? extent : Mode == 1 ? 2 * extent : 2 * extent - 2; }

// Where a position of an axis that goes on for ever lies.
template <int Mode> int64 folded(int64 position, int64 extent) {
  if (Mode == 3 || extent == 1) return clip(position, 0LL, extent - 1);
  const int64 period = period_of<Mode>(extent);
  const int64 phase = (position % period + period) % period;
  return phase < extent ? phase : period - phase - Mode;
}

// The sum of a padded line's elements that are copies of one.
template <int Mode, class T> T sum_of_copies(const T* line, int64 stride, int64 own, int64 before, int64 extent, int64 after) {
  const int64 total = before + extent + after, first = before + own;
  Total<T> sum = 0;
  if (Mode == 3 || extent == 1) {
    for (int64 at = own == 0 ? 0 : first; at < (own == extent - 1 ? total : first + 1); ++at) sum += line[at * stride];
    return T(sum);
  }
  const int64 period = period_of<Mode>(extent), mirror = Mode == 2 ? own : period - own - Mode;
  for (int64 at = first % period; at < total; at += period) sum += line[at * stride];
  if (mirror % period == own) return T(sum);
  for (int64 at = (before + mirror) % period; at < total; at += period) sum += line[at * stride];
  return T(sum);
}
)cuda";

template <class Op>
  requires(Op::kind == Kind::array && Places<Op>)
struct ArrayTasks<Op> {
  static void add(const typename Op::Attributes& /*attributes*/, const OpCall& call) { add_any_view(call); }

  /// One function serves the gradients of all views, since it asks the op where to look.
  static void add_any_view(const OpCall& call) {
    std::vector<Shape> shapes;
    for (const Place& operand : call.in.subspan(1)) shapes.push_back(operand.shape);
    const Place& term = call.in[0];
    const Place part =
        call.result.seen(*call.op.place(call.words, shapes, call.result.strides, term.shape), term.shape);
    if (call.adds) return call.tasks.add_to(part, term);
    call.tasks.clear(call.result);
    call.tasks.copy(part, term);
  }
};

template <>
struct ArrayTasks<Concat> {
  static void add(const Axes& axes, const OpCall& call) {
    const int axis = axes.only(Concat::name, call.result.rank());
    for (Index first = 0; const Place& part : call.in) {
      call.tasks.copy(call.result.slice(axis, first, part.shape[axis]), part);
      first += part.shape[axis];
    }
  }
};

inline Place checked_constant(std::string_view op, DType dtype, double value) {
  return visit_dtype(dtype, [&]<class T>(T) { return Place::constant(checked_number<T>(op, value)); });
}

template <>
struct ArrayTasks<Pad> {
  static void add(const PadOptions& padding, const OpCall& call) {
    const Place& result = call.result;
    call.tasks.copy(result, checked_constant(Pad::name, result.dtype, padding.value));
    call.tasks.copy(result.seen(Unpad::place(padding, {}, result.strides, {}), call.in[0].shape), call.in[0]);
  }
};

/// Takes an array to the result one axis at a time. `change(to, from, axis)` is called for each that differs,
/// with both `around_axis`.
void change_each_axis(const OpCall& call, Place from, auto change) {
  while (from.rank() < call.result.rank()) from = from.with_new_axis(0);
  Shape wanted = call.result.shape;
  while (wanted.size() < from.rank()) wanted.insert(0, 1);
  if (from.shape == wanted) return call.tasks.copy(call.result.with_shape(wanted), from);
  for (int axis = 0; axis < from.rank(); ++axis) {
    if (from.shape[axis] == wanted[axis]) continue;
    Shape shape = from.shape;
    shape[axis] = wanted[axis];
    const Place to =
        shape == wanted ? call.result.with_shape(shape) : call.tasks.temporary(from.dtype, shape);
    change(to.with_shape(around_axis(shape, axis)), call.tasks.reshaped(from, around_axis(from.shape, axis)),
           axis);
    from = to;
  }
}

/// Splits the middle one of three axes, with the copies of a `length` outside it or inside it.
inline Place as_copies(const Place& place, Index length, int copy_axis) {
  const Index count = place.shape[1] / length;
  return copy_axis == 1 ? place.slice(1, 0, length).with_new_axis(1, count, length * place.strides[1])
                        : place.slice(1, 0, length, count).with_new_axis(2, count, place.strides[1]);
}

template <class Op>
  requires std::same_as<Op, Tile> || std::same_as<Op, RepeatEach>
struct ArrayTasks<Op> {
  static void add(const typename Op::Attributes& /*attributes*/, const OpCall& call) {
    constexpr int copy_axis = std::same_as<Op, Tile> ? 1 : 2;
    change_each_axis(call, call.in[0], [&](const Place& to, const Place& from, int /*axis*/) {
      call.tasks.copy(as_copies(to, from.shape[1], copy_axis), from.with_new_axis(copy_axis));
    });
  }
};

template <class Op>
  requires std::same_as<Op, TileGradient> || std::same_as<Op, RepeatGradient>
struct ArrayTasks<Op> {
  static void add(const typename Op::Attributes& /*attributes*/, const OpCall& call) {
    constexpr int copy_axis = std::same_as<Op, TileGradient> ? 1 : 2;
    if (call.in[0].size() == 0) return call.tasks.clear(call.result);
    change_each_axis(call, call.in[0], [&](const Place& to, const Place& from, int /*axis*/) {
      call.tasks.sum(to, as_copies(from, to.shape[1], copy_axis), only_axis(copy_axis));
    });
  }
};

/// Stores the elements of `from` that lie `shift(nest, axis)` further back along some axes, which go on past
/// their ends as the mode says.
void add_shifted(const OpCall& call, PadMode mode, AxisSet along, auto shift) {
  call.tasks.use(device_padding);
  Place from = call.tasks.in_memory(call.in[0]);
  Nest nest(call.result.shape);
  int offset = nest.line(DType::int64, "0");
  for (int axis = 0; axis < from.rank(); ++axis) {
    if (!along.has(axis)) continue;
    offset = nest.line(DType::int64, text("$0 + folded<", static_cast<int>(mode), ">($1 - $2, $3) * $4"),
                       {offset, nest.coordinate(axis), shift(nest, axis), nest.number(from.shape[axis]),
                        nest.number(from.strides[axis])},
                       20);
    from = from.slice(axis, 0, 1);
  }
  nest.store(call.result, nest.line(from.dtype, "$0[$1]", {nest.address(from), offset}));
  call.tasks.add(std::move(nest));
}

template <>
struct ArrayTasks<Roll> {
  static void add(const Axes& axes, const OpCall& call) {
    add_shifted(call, PadMode::wrap, axes.resolve(Roll::name, call.result.rank()), [&](Nest& nest, int axis) {
      return nest.line(DType::int64, "$0 % $1",
                       {nest.load(call.in[1].seen({}, {})), nest.number(call.result.shape[axis])});
    });
  }
};

template <>
struct ArrayTasks<Extend> {
  static void add(const Extension& by, const OpCall& call) {
    AxisSet padded;
    by.for_each_padded_axis([&](int axis, Index /*before*/, Index /*after*/) { padded.add(axis); });
    const Dims starts = by.starts(call.result.rank());
    add_shifted(call, by.mode, padded, [&](Nest& nest, int axis) { return nest.number(-starts[axis]); });
  }
};

template <>
struct ArrayTasks<ExtendGradient> {
  static void add(const Extension& by, const OpCall& call) {
    call.tasks.use(device_padding);
    const Dims starts = by.starts(call.result.rank());
    change_each_axis(
        call, call.tasks.in_memory(call.in[0]), [&](const Place& to, const Place& from, int axis) {
          const Index before = -starts[axis];
          Nest nest(to.shape);
          nest.store(to, nest.call(to.dtype, text("sum_of_copies<", static_cast<int>(by.mode), '>'),
                                   {nest.address(from.slice(1, 0, 1)), nest.number(from.strides[1]),
                                    nest.coordinate(1), nest.number(before), nest.number(to.shape[1]),
                                    nest.number(from.shape[1] - before - to.shape[1])},
                                   Nest::heavy));
          call.tasks.add(std::move(nest));
        });
  }
};

template <class Op>
  requires std::same_as<Op, Diag> || std::same_as<Op, DiagGradient>
struct ArrayTasks<Op> {
  static void add(const WhichDiagonal& which, const OpCall& call) {
    const auto diagonal_of = [&](const Place& matrix, const Shape& shape) {
      return matrix.seen(Diagonal::place(which, {}, matrix.strides, shape), shape);
    };
    if (call.result.rank() == 1)
      return call.tasks.copy(call.result, diagonal_of(call.in[0], call.result.shape));
    call.tasks.clear(call.result);
    call.tasks.copy(diagonal_of(call.result, call.in[0].shape), call.in[0]);
  }
};

template <>
struct ArrayTasks<AsPseudoInverse> {
  static void add(NoAttributes /*none*/, const OpCall& call) { call.tasks.copy(call.result, call.in[0]); }
};

}  // namespace weft::detail::gpu
