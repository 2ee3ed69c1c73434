#pragma once

#include <algorithm>
#include <cstring>
#include <vector>

#include <weft/core/arena.hpp>
#include <weft/cpu/interpreter/tile_layout.hpp>
#include <weft/cpu/loops/staging.hpp>

// Runs an interpreted stage. interpreter.hpp defines the terms.
namespace weft::detail::inline WEFT_ISA {

/// One stage of a plan that is made at run time. It runs pass by pass over tiles that stay in the first-level
/// cache.
class TiledStage {
 public:
  WEFT_SHARED TiledStage(const Plan& plan, const Step& step, const Kernel* const* kernels, Index elements)
      : step_(step),
        loads_(step.start_of(Section::constants)),
        arrays_(step.start_of(Section::array_loads)),
        hoisted_(step.start_of(Section::hoisted)),
        lines_(plan.instructions[step.instructions]),
        sinks_(plan.sinks[step.sinks]),
        kernels_(kernels),
        passes_(plan, step, kernels, elements),
        layout_(step, passes_) {
    List<int> uses(lines_.size(), 0);
    for (const Instruction& line : lines_) {
      sizes_.push(static_cast<Index>(size_of(line.dtype)));
      for (const int read : lines_read_by(line)) ++uses[read];
    }
    for (const Sink& sink : sinks_) ++uses[sink.instruction];
    for (int sink = 0; sink < sinks_.size(); ++sink) {
      const int line = sinks_[sink].instruction;
      if (line >= step.start_of(Section::body) && !sinks_[sink].reduces)
        outputs_.push_back({line, loads_ + sink, uses[line] > 1});
    }
  }

  StageCode code() const { return {run, this, 0, true}; }

  /// The stage whose code this is, or null.
  WEFT_SHARED static const TiledStage* behind(const StageCode& code) {
    return code.kernel == StageKernel{run} ? static_cast<const TiledStage*>(code.context) : nullptr;
  }

  const Step& step() const { return step_; }
  Items<const Instruction> lines() const { return lines_; }
  Items<const Sink> sinks() const { return sinks_; }
  const Kernel& kernel(int node) const { return *kernels_[node]; }
  int last_use(int line) const { return passes_.last_use[line]; }

 private:
  /// A line of the body that is stored.
  struct Output {
    int line;
    int port;
    bool is_read;
  };

  /// What one call works with.
  struct Frame {
    const Port* ports;
    std::byte* memory;
    TileOperand* values;   // by line
    bool may_repeat;       // elements, since no result is reduced or written over an input
    Items<Output> direct;  // the results that are computed straight into their ports
  };

  WEFT_SHARED static void run(const void* context, const Port* ports, Index rows, Index columns,
                              int /*width*/) {
    const auto& self = *static_cast<const TiledStage*>(context);
    // Both short cuts compare each output with each load, which a stage of thousands cannot afford.
    const bool compares = std::ssize(self.outputs_) * self.loads_ <= 1 << 16;
    const Scratch scratch;
    Frame frame{ports, scratch->take_bytes(self.layout_.bytes),
                scratch->take<TileOperand>(self.lines_.size() - spare_block).data() - spare_block,
                compares && self.may_repeat(ports), scratch->reserve<Output>(self.sinks_.size())};
    for (const Output& output : self.outputs_) {
      if (compares && self.may_write_early(ports, output)) frame.direct.push(output);
    }
    self.start(frame);
    for (Index row = 0; row < rows; ++row) self.run_row(frame, row, columns);
  }

  WEFT_SHARED static void spread(std::byte* group, const std::byte* element, Index size) {
    visit_element_size(size, [&]<class Bits>(Bits) {
      spread_column<Bits>(group, {const_cast<std::byte*>(element), 0, 0}, 1,
                          tile_group * Index{sizeof(Bits)});
    });
  }

  const Reducer& reducer_of(int sink) const { return *kernels_[sinks_[sink].node]->reducer; }

  std::byte* own_memory(const Frame& frame, int line) const {
    return frame.memory + layout_.homes[line].offset;
  }

  /// Computes what is the same for every element.
  WEFT_SHARED void start(const Frame& frame) const {
    frame.values[spare_block] = {frame.memory, tile_group - 1};  // every block starts a group
    for (int line = 0; line < lines_.size(); ++line)
      frame.values[line] = {own_memory(frame, line), layout_.homes[line].mask};
    for (int line = 0; line < arrays_; ++line)
      spread(frame.values[line].data, frame.ports[line].data, sizes_[line]);
    for (int line = arrays_; line < loads_; ++line)
      frame.values[line].mask = frame.ports[line].walk == Walk::stay ? 0 : -1;
    for (int line = loads_; line < hoisted_; ++line) {
      visit_dtype(lines_[line].dtype, [&]<class T>(T) {
        std::fill_n(reinterpret_cast<T*>(frame.values[line].data), tile_group, lines_[line].literal.as<T>());
      });
    }
    for (const TilePass& pass : passes_.hoisted) pass.run(frame.values, tile_group);
  }

  /// Whether a result's port holds nothing that later lines read.
  WEFT_SHARED bool may_write_early(const Port* ports, const Output& output) const {
    const Port& port = ports[output.port];
    for (int load = arrays_; load < loads_; ++load) {
      if (ports[load].data == port.data && passes_.last_use[load] > output.line) return false;
    }
    return port.pack_step != 0;
  }

  WEFT_SHARED bool may_repeat(const Port* ports) const {
    return std::ssize(outputs_) == sinks_.size() && std::ranges::none_of(outputs_, [&](const Output& output) {
             const Port& port = ports[output.port];
             return port.walk != Walk::along ||
                    std::ranges::count(ports, ports + loads_, port.data, &Port::data) > 0;
           });
  }

  WEFT_SHARED void run_row(const Frame& frame, Index row, Index columns) const {
    for (int load = arrays_; load < loads_; ++load) {
      const Port& port = frame.ports[load];
      if (port.walk == Walk::stay)
        spread(frame.values[load].data, port.data + row * port.row_step, sizes_[load]);
    }
    for (int sink = 0; sink < sinks_.size(); ++sink) {
      const Port& port = frame.ports[loads_ + sink];
      if (port.walk == Walk::fold)
        reducer_of(sink).fill_identity(port.data + row * port.row_step, simd::lanes);
    }
    const Index whole = columns - columns % tile_group;
    const bool needs_tiles = passes_.body.size() > 1 || frame.direct.size() < sinks_.size();
    const Index step = needs_tiles ? layout_.tile_elements : whole;
    for (Index column = 0; column < whole; column += step)
      run_tile(frame, row, column, lesser(step, whole - column));
    if (whole == columns) return;
    const Index rest = whole > 0 && frame.may_repeat ? tile_group : columns - whole;
    run_tile(frame, row, columns - rest, rest);
  }

  /// Whole groups are read and written where they lie. Less than a group goes through a padded copy.
  WEFT_SHARED void run_tile(const Frame& frame, Index row, Index column, Index count) const {
    const bool whole = count >= tile_group;
    const auto place = [&](int line, int port) {
      return frame.ports[port].data + row * frame.ports[port].row_step + column * sizes_[line];
    };
    for (int load = arrays_; load < loads_; ++load) {
      if (frame.ports[load].walk == Walk::stay) continue;
      frame.values[load].data = whole ? place(load, load) : own_memory(frame, load);
      if (whole) continue;
      std::memset(frame.values[load].data, 0, static_cast<std::size_t>(tile_group * sizes_[load]));
      std::memcpy(frame.values[load].data, place(load, load), static_cast<std::size_t>(count * sizes_[load]));
    }
    for (const auto& [line, port, is_read] : frame.direct) {
      frame.values[line] = {whole ? place(line, port) : own_memory(frame, line), -1,
                            whole && !is_read && frame.ports[port].walk == Walk::stream};
    }
    for (const TilePass& pass : passes_.body) pass.run(frame.values, whole ? count : tile_group);
    if (whole && frame.direct.size() == sinks_.size()) return;
    // A reduction may read an input that a result is about to be written over.
    for (const bool reductions : {true, false}) {
      for (int sink = 0; sink < sinks_.size(); ++sink) {
        if (sinks_[sink].reduces == reductions) drain(frame, sink, row, column, count);
      }
    }
  }

  WEFT_SHARED void drain(const Frame& frame, int sink, Index row, Index column, Index count) const {
    const Port& port = frame.ports[loads_ + sink];
    const Index size = sizes_[sinks_[sink].instruction];
    const TileOperand& value = frame.values[sinks_[sink].instruction];
    std::byte* target = port.data + row * port.row_step + (port.walk == Walk::fold ? 0 : column * size);
    if (port.walk == Walk::stay || value.data == target) return;
    std::byte* source = value.mask == 0 ? frame.memory : value.data;
    if (value.mask == 0) tile_copier(size)(source, frame.values, &sinks_[sink].instruction, 0, count);
    if (port.walk == Walk::fold) {
      reducer_of(sink).gather_into_pack(target, source, count);
    } else if (port.walk == Walk::accumulate) {
      reducer_of(sink).combine(target, source, count);
    } else {
      std::memcpy(target, source, static_cast<std::size_t>(count * size));
    }
  }

  const Step& step_;
  int loads_;
  int arrays_;  // the first line of each section
  int hoisted_;
  Items<const Instruction> lines_;
  Items<const Sink> sinks_;
  const Kernel* const* kernels_;
  TilePasses passes_;
  TileLayout layout_;
  List<Index> sizes_;  // by line: of an element
  std::vector<Output> outputs_;
};

}  // namespace weft::detail::inline WEFT_ISA
