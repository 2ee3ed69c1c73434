#pragma once

#include <concepts>

#include <weft/cuda/ops/op_code.hpp>
#include <weft/cuda/source/device_linalg.hpp>
#include <weft/ops/ops.hpp>

// Systems and factors. The device code has a method of each op's name, which works on copies in double.
namespace weft::detail::gpu {

inline void add_matrix_method(const OpCall& call, int result_axes) {
  TaskList& tasks = call.tasks;
  for (const std::string_view code : {device_matrices, device_elimination, device_spectra}) tasks.use(code);
  const Place& given = call.in[0];
  const Index rows = given.shape[given.rank() - 2];
  const Index columns = given.shape.back();

  // The result and the right-hand sides, as matrices.
  const bool has_vectors = call.in.size() == 2 && are_vectors(given.rank(), call.in[1].rank());
  Place result = has_vectors ? call.result.with_new_axis(call.result.rank()) : call.result;
  for (int axes = result_axes; axes < 2; ++axes) result = result.with_new_axis(result.rank() - axes);
  const MatrixShape shape(call.op.name, result.shape);
  const Index count = element_count(shape.batch);
  const bool is_solo = rows * columns <= (count >= 4096 ? 256 : 16);

  const auto make_room = [&](Index height, Index width) {
    const Place room = tasks.temporary(DType::float64, shape.with({height, width}));
    if (!is_solo) return room;
    Shape innermost_batch = shape.batch;
    innermost_batch.insert(0, width);
    innermost_batch.insert(0, height);
    return room.with_shape(innermost_batch).with_axis_at(0, room.rank() - 1).with_axis_at(0, room.rank() - 1);
  };
  const Place a = make_room(rows, columns);
  const Place made = make_room(shape.rows, shape.columns);
  tasks.copy(a, given);
  if (call.in.size() == 2)
    tasks.copy(made, has_vectors ? call.in[1].with_new_axis(call.in[1].rank()) : call.in[1]);
  const int threads = is_solo ? 64 : rows * columns <= 1024 ? 32 : 256;
  tasks.add(Task{.operands = {made, a, make_room(2, lesser(rows, columns)), Place::constant(count),
                              Place::constant(rows), Place::constant(columns), Place::constant(shape.rows),
                              Place::constant(shape.columns), Place::constant(is_solo)},
                 .written = 3,
                 .routine = text("for_each_matrix<", call.op.name, '>'),
                 .blocks = is_solo ? ceil_div(count, threads) : count,
                 .threads = threads});
  tasks.copy(result, made);
}

template <class Op>
  requires(std::derived_from<Op, MatrixOp> && !std::same_as<Op, AsPseudoInverse>)
struct ArrayTasks<Op> {
  static void add(NoAttributes /*none*/, const OpCall& call) { add_matrix_method(call, Op::result_axes); }
};

}  // namespace weft::detail::gpu
