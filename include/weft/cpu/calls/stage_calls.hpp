#pragma once

#include <algorithm>
#include <vector>

#include <weft/cpu/calls/row_calls.hpp>
#include <weft/cpu/interpreter/tiled_stage.hpp>
#include <weft/cpu/schedule/program.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Turns a small interpreted stage into calls: for each row, one for each line, from memory to memory. It
/// computes only the packs that the row has, where a chain would take a whole block.
class StageCalls {
 public:
  /// A chain keeps its values in registers, so it wins on many cheap lines, whatever it costs to start.
  WEFT_SHARED static bool suits(const TiledStage& stage, const NestRows& rows) {
    constexpr Index cheap_cost = 4, registers_per_call = 6, most_registers = 480, most_calls = 256;
    const Items<const Instruction> lines = stage.lines();
    const int first = stage.step().start_of(Section::body);
    const Index cheap = std::count_if(lines.begin() + first, lines.end(), [](const Instruction& line) {
      return line.form != Form::op || line.op->cost <= cheap_cost;
    });
    const Index registers = ceil_div(rows.columns, simd::lanes) * (stage.step().has_wide_lanes ? 2 : 1);
    return rows.are_few() && rows.count * lines.size() <= most_calls &&
           rows.count * cheap * (registers + registers_per_call) <= most_registers;
  }

  WEFT_SHARED StageCalls(CallList& calls, const Program& program, const Task& task, const TiledStage& stage)
      : calls_(calls),
        program_(program),
        task_(task),
        stage_(stage),
        rows_{task.nest},
        loads_(start_of(Section::constants)),
        values_(static_cast<std::size_t>(stage.lines().size())) {
    calls.forget_values();
    for (int line = 0; line < start_of(Section::array_loads); ++line)
      value(line) = add_spread(calls, stream_row(line, 0));
    for (int line = loads_; line < start_of(Section::hoisted); ++line) value(line) = constant(line);
    for (int line = start_of(Section::hoisted); line < start_of(Section::body); ++line)
      add_line(line, take_row(line, 0), simd::lanes);
    add_to_totals(start_totals);
    for (Index row = 0; row < rows_.count; ++row) add_row(row);
    add_to_totals(finish_totals);
  }

 private:
  int start_of(Section section) const { return stage_.step().start_of(section); }
  PlacedRow& value(int line) { return values_[static_cast<std::size_t>(line)]; }
  Index element_size(int line) const { return static_cast<Index>(size_of(stage_.lines()[line].dtype)); }
  const Stream& sink_stream(int sink) const { return task_.nest.streams[loads_ + sink]; }

  WEFT_SHARED PlacedRow stream_row(int stream, Index row) const {
    return rows_.of(stream, {program_.origin_of(task_.uses[stream])}, row);
  }

  /// Room for a line's value, in whole packs. With a `step` of 0, one pack stands for the row.
  WEFT_SHARED PlacedRow take_row(int line, Index step) {
    const Index elements = step == 0 ? simd::lanes : round_up(rows_.columns, simd::lanes);
    return {calls_.take_value(elements * element_size(line)), element_size(line), step};
  }

  WEFT_SHARED PlacedRow constant(int line) {
    std::byte* pack = calls_.keep(simd::lanes * element_size(line));
    visit_dtype(stage_.lines()[line].dtype, [&]<class T>(T) {
      std::fill_n(reinterpret_cast<T*>(pack), simd::lanes, stage_.lines()[line].literal.as<T>());
    });
    return {{{}, pack}, element_size(line), 0};
  }

  /// The row itself, or a copy whose elements lie side by side.
  WEFT_SHARED PlacedRow dense(int line, const PlacedRow& row) {
    if (row.step == row.size) return row;
    const PlacedRow copy = take_row(line, row.size);
    add_row_copy(calls_, copy, row, rows_.columns);
    return copy;
  }

  WEFT_SHARED void add_row(Index row) {
    for (int load = start_of(Section::array_loads); load < loads_; ++load) {
      const PlacedRow loaded = stream_row(load, row);
      value(load) = loaded.step == 0 ? add_spread(calls_, loaded) : dense(load, loaded);
      // A sink reads it after the lines, which may have stored a result over it by then.
      if (loaded.step == loaded.size && is_stored_as_loaded(load))
        add_row_copy(calls_, value(load) = take_row(load, loaded.size), loaded, rows_.columns);
    }
    const Items<const Sink> sinks = stage_.sinks();
    List<bool> is_stored(sinks.size(), false);
    for (int line = start_of(Section::body); line < stage_.lines().size(); ++line) {
      int sink = 0;
      while (sink < sinks.size() && !(sinks[sink].instruction == line && may_compute_into(sink))) ++sink;
      if (sink < sinks.size()) is_stored[sink] = true;
      add_line(line,
               sink < sinks.size() ? stream_row(loads_ + sink, row) : take_row(line, element_size(line)),
               rows_.columns);
    }
    // A reduction may read an input that a result is about to be written over.
    for (int sink = 0; sink < sinks.size(); ++sink) {
      if (sink_stream(sink).access == Access::reduce) add_reduction(sink, stream_row(loads_ + sink, row));
    }
    for (int sink = 0; sink < sinks.size(); ++sink) {
      if (sink_stream(sink).access == Access::store && !is_stored[sink])
        add_row_copy(calls_, stream_row(loads_ + sink, row), value(sinks[sink].instruction), rows_.columns);
    }
  }

  WEFT_SHARED bool is_stored_as_loaded(int load) const {
    const Items<const Sink> sinks = stage_.sinks();
    for (int sink = 0; sinks.size() > 1 && sink < sinks.size(); ++sink) {
      if (sinks[sink].instruction == load && sink_stream(sink).access == Access::store) return true;
    }
    return false;
  }

  /// Whether a result has room for whole packs, and holds nothing that later lines read.
  WEFT_SHARED bool may_compute_into(int sink) const {
    const Stream& stream = sink_stream(sink);
    if (stream.access != Access::store || stream.stride[task_.nest.rank() - 1] != stream.element_size)
      return false;
    const Use& store = task_.uses[loads_ + sink];
    const Storage& target = program_.storage(store);
    const Index room = target.is_temporary() && rows_.count == 1 ? round_up(target.bytes, alignment)
                                                                 : rows_.columns * stream.element_size;
    if (round_up(rows_.columns, simd::lanes) * stream.element_size > room) return false;
    for (int load = start_of(Section::array_loads); load < loads_; ++load) {
      if (task_.uses[load].storage < 0 || stage_.last_use(load) <= stage_.sinks()[sink].instruction) continue;
      const Storage& read = program_.storage(task_.uses[load]);
      const bool is_taken_over =
          read.is_temporary() && target.is_temporary() && read.origin.offset == target.origin.offset;
      if (is_taken_over || read.overwritten_as == store.storage) return false;
    }
    return true;
  }

  WEFT_SHARED void add_line(int index, const PlacedRow& result, Index count) {
    const Instruction& line = stage_.lines()[index];
    value(index) = result;
    if (line.form == Form::copy)
      return add_row_copy(calls_, {result.place, result.size, result.size}, value(line.operands[0]), count);
    BoundCall call{line.form == Form::op          ? stage_.kernel(line.node).compute_row
                   : line.dtype == DType::float32 ? form_function<float>(line.form)
                                                  : form_function<double>(line.form),
                   count};
    std::array<Place, BoundCall::most_operands> operands;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      operands[i] = value(line.operands[i]).place;
      call.steps[i] = value(line.operands[i]).step * simd::lanes;
    }
    calls_.add(call, result.place, operands);
  }

  template <class T>
  static BoundCall::Function form_function(Form form) {
    switch (form) {
      case Form::fma: return compute_row<compute_form<Form::fma, T>, T, T, T, T>;
      case Form::fms: return compute_row<compute_form<Form::fms, T>, T, T, T, T>;
      case Form::fnma: return compute_row<compute_form<Form::fnma, T>, T, T, T, T>;
      case Form::quotient: return compute_row<compute_quotients<T, 1>, T, T, T, T>;
      default: return compute_row<compute_form<Form::reciprocal, T>, T, T, T, T>;
    }
  }

  // The calls of a reduction have its Stream as their context.

  bool folds_rows(const Stream& stream) const { return stream.stride[task_.nest.rank() - 1] == 0; }

  /// Whether each result comes from one row alone.
  bool has_row_results(const Stream& stream) const {
    return folds_rows(stream) && stream.terms == rows_.columns;
  }

  WEFT_SHARED void add_to_totals(BoundCall::Function function) {
    for (int sink = 0; sink < stage_.sinks().size(); ++sink) {
      const Stream& stream = sink_stream(sink);
      if (stream.access != Access::reduce || has_row_results(stream)) continue;
      calls_.add({function, task_.nest.result_bytes(stream) / stream.element_size, {}, &stream},
                 stream_row(loads_ + sink, 0).place);
    }
  }

  WEFT_SHARED void add_reduction(int sink, const PlacedRow& totals) {
    const Stream& stream = sink_stream(sink);
    const int line = stage_.sinks()[sink].instruction;
    std::array<Place, 2> operands{dense(line, value(line)).place};
    BoundCall call{folds_rows(stream) ? fold_into_total : combine_with_totals, rows_.columns, {}, &stream};
    if (has_row_results(stream)) {
      call.function = reduce_row;
      operands[1].own = calls_.keep(sizeof(WidestPack));
      stream.reducer->fill_identity(operands[1].own, Index{sizeof(WidestPack)} / stream.element_size);
    }
    calls_.add(call, totals.place, operands);
  }

  using WidestPack = simd::Pack<std::uint64_t>;

  static const Stream& stream_of(const BoundCall& call) { return *static_cast<const Stream*>(call.context); }
  static const Reducer& reducer_of(const BoundCall& call) { return *stream_of(call).reducer; }

  static void start_totals(const BoundCall& call) { reducer_of(call).fill_identity(call.result, call.count); }

  static void combine_with_totals(const BoundCall& call) {
    reducer_of(call).combine(call.result, call.operands[0], call.count);
  }

  static void fold_into_total(const BoundCall& call) {
    reducer_of(call).fold_rows(call.result, 0, call.operands[0], 1, call.count);
  }

  static void finish_totals(const BoundCall& call) {
    reducer_of(call).finish(call.result, call.count, stream_of(call).terms);
  }

  /// The second operand is a pack of the reduction's identity.
  WEFT_SHARED static void reduce_row(const BoundCall& call) {
    WidestPack pack = load_pack<std::uint64_t>(call.operands[1], Full{});
    reducer_of(call).gather_into_pack(&pack, call.operands[0], call.count);
    reducer_of(call).fold_pack(call.result, &pack, call.count);
  }

  CallList& calls_;
  const Program& program_;
  const Task& task_;
  const TiledStage& stage_;
  NestRows rows_;
  int loads_;
  std::vector<PlacedRow> values_;  // by line, in the row at hand
};

}  // namespace weft::detail::inline WEFT_ISA
