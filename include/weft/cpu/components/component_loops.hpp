#pragma once

#include <cmath>

#include <weft/cpu/components/item_moves.hpp>
#include <weft/cpu/components/overlay.hpp>

// The loops around a component stage's kernel. The innermost axis of the domain, its *columns*, goes across
// the lanes, and the others are its *rows*. An array that lies as the kernel wants it is used where it is.
// Any other goes through a buffer, a *tile* of items at a time, as do the last few items of a row, and the
// terms of a result that combines items. Threads share out *runs* of tiles, which are cut by sizes alone.
namespace weft::detail::inline WEFT_ISA {

class ComponentLoops : public ComponentTask {
 public:
  WEFT_SHARED static const ComponentTask* prepare(const Overlay& overlay, int index,
                                                  Items<const Strided> arrays, const PlanCode& code,
                                                  Arena& arena) {
    ComponentLoops& loops = arena.take<ComponentLoops>(1)[0];
    const ComponentStage& stage = overlay.plan.stages[index];
    const Items<const ItemAccess> accesses = overlay.plan.accesses[Range{stage.reads.first, arrays.size()}];
    loops.run = run_all;
    loops.kernel_ = overlay.kernels[index];
    loops.reads_ = stage.reads.count;
    loops.order_loops(accesses, arrays, overlay.domains[index], arena);
    loops.nest_.cost = stage.cost;
    loops.passages_ = arena.take<Passage>(arrays.size());
    for (int i = 0; i < arrays.size(); ++i)
      loops.describe(i, accesses[i], arrays[i], overlay.plan.links[accesses[i].lines], code, arena);
    loops.place_buffers(accesses, arena);
    return &loops;
  }

 private:
  static constexpr Index tile_bytes = 16 * Index{1024};
  static constexpr Index longest_run = 4096;

  /// What becomes of a result's items.
  enum class Total : std::uint8_t { none, along_columns, down_rows };

  /// How one array gets to the kernel, or from it.
  struct Passage {
    Index size = 0;  // of an element
    Items<const int> lines;
    ItemLayout array;
    ItemLayout buffer;
    Index buffer_offset = 0;
    Index buffer_bytes = 0;
    bool stays = false;
    bool is_direct = false;  // for whole turns of the kernel
    bool is_uniform = false;
    Total total = Total::none;
    const Reducer* reducer = nullptr;
    Index terms = 1;
  };

  /// One thread's work.
  struct Frame {
    Items<const Strided> arrays;
    Items<std::byte*> partials;  // by array: of a total along columns, by run, row and component
    std::byte* memory;
    Items<std::byte*> rows;  // by array: its current row
    Items<std::byte*> at;
    Items<bool> stays;
    bool is_first = true;
  };

  Index columns() const { return nest_.extent.back(); }
  Index rows() const { return nest_.elements() / columns(); }
  Index runs() const { return ceil_div(columns(), run_); }

  WEFT_SHARED void order_loops(Items<const ItemAccess> accesses, Items<const Strided> arrays,
                               const Shape& domain, Arena& arena) {
    nest_.streams = arena.take<Stream>(arrays.size());
    for (int i = 0; i < arrays.size(); ++i) {
      Stream& stream = nest_.streams[i] = {{}, arrays[i].element_size(), Access::read, nullptr, 1, false};
      for (int axis = 0; axis < accesses[i].roles.size(); ++axis) {
        const Index role = accesses[i].roles[axis];
        if (role < 0 && arrays[i].shape[axis] > 1)
          stream.stride[domain_axis(role)] = arrays[i].strides[axis] * stream.element_size;
      }
    }
    set_loops(nest_, domain, memory_order(domain, nest_.streams));
    const int last = nest_.rank() - 1;
    if (last == 0) return;
    // Short rows cost less than gathering each plane of an image from far and wide.
    bool has_planes = false;
    for (int i = 0; const Stream& stream : nest_.streams) {
      has_planes |= component_count(accesses[i++].roles) > 1 && stream.stride[last] == stream.element_size &&
                    stream.stride[last - 1] != 0;
    }
    const Index fewest_columns = has_planes ? longest_short_axis + 1 : 8 * Index{kernel_->width};
    if (columns() < fewest_columns && nest_.extent[last - 1] > columns()) nest_.swap_loops(last - 1, last);
  }

  WEFT_SHARED void describe(int index, const ItemAccess& access, const Strided& array, Items<const int> lines,
                            const PlanCode& code, Arena& arena) {
    Passage& passage = passages_[index];
    const Stream& stream = nest_.streams[index];
    const Index step = stream.stride[nest_.rank() - 1];
    passage.size = array.element_size();
    passage.lines = lines;
    passage.array = {step, item_shape(access.roles), array.strides, passage.size, arena};
    passage.is_uniform = index < reads_ && !access.varies();
    passage.stays = index < reads_ && step == 0 && kernel_->takes_staying;
    if (!access.reduces) return;
    passage.total = step == 0 ? Total::along_columns : Total::down_rows;
    passage.terms = access.short_terms * nest_.elements() * lines.size() / element_count(array.shape);
    passage.reducer = access.node >= 0                ? code.kernels[access.node]->reducer
                      : array.dtype == DType::float32 ? &ReducerOf<Adding, float>::table
                                                      : &ReducerOf<Adding, double>::table;
  }

  WEFT_SHARED void place_buffers(Items<const ItemAccess> accesses, Arena& arena) {
    const auto lay_out = [&](int index, Index capacity) {
      Passage& passage = passages_[index];
      const Shape item = item_shape(accesses[index].roles);
      const Index plane = capacity + buffer_slack / passage.size;
      Dims strides =
          strides_in_order(item, accesses[index].interleaved ? accesses[index].outer_axes : item.size());
      for (Index& stride : strides) stride *= accesses[index].interleaved ? 1 : plane;
      const Index step = accesses[index].interleaved ? passage.lines.size() : 1;
      passage.buffer = {step * passage.size, item, strides, passage.size, arena};
      passage.buffer_bytes = round_up(plane * passage.lines.size() * passage.size, alignment);
    };
    Index staged_bytes = 0;  // for each item
    bool sums_rows = false;
    for (int i = 0; Passage & passage : passages_) {
      lay_out(i, kernel_->width);
      const bool fits =
          accesses[i].interleaved ? passage.array == passage.buffer : passage.array.item_step == passage.size;
      passage.is_direct = passage.is_uniform || passage.stays ||
                          (fits && passage.total == Total::none && (i < reads_ || !kernel_->writes_early));
      if (!passage.is_direct)
        staged_bytes += passage.lines.size() * passage.size * (passage.total == Total::down_rows ? 2 : 1);
      sums_rows = sums_rows || passage.total == Total::down_rows;
      components_ += passage.lines.size();
      ++i;
    }
    tile_ = kernel_->most_items > 0
                ? kernel_->most_items
                : std::clamp<Index>(tile_bytes / greater(staged_bytes, 1) / 32 * 32, 32, longest_run);
    run_ = sums_rows ? tile_ : longest_run / tile_ * tile_;
    memory_bytes_ = kernel_->memory_bytes;
    for (int i = 0; Passage & passage : passages_) {
      if (!passage.is_direct) lay_out(i, tile_);
      // A total down the rows has two more buffers: for a band of rows, and for all the bands.
      passage.buffer_offset = memory_bytes_;
      memory_bytes_ += passage.buffer_bytes * (passage.total == Total::down_rows ? 3 : 1);
      ++i;
    }
    rows_in_unit_ = sums_rows ? rows() : 1;
  }

  WEFT_SHARED static void run_all(const ComponentTask& task, Items<const Strided> arrays) {
    const auto& self = static_cast<const ComponentLoops&>(task);
    const Scratch scratch;
    const Items<std::byte*> partials = scratch->take<std::byte*>(arrays.size());
    for (int i = self.reads_; i < arrays.size(); ++i) {
      const Passage& passage = self.passages_[i];
      if (passage.total != Total::along_columns) continue;
      const Index count = self.runs() * self.rows() * passage.lines.size();
      passage.reducer->fill_identity(partials[i] = scratch->take_bytes(count * passage.size), count);
    }
    const Index units = self.rows() / self.rows_in_unit_ * self.runs();
    parallel_for(units, self.nest_.elements() / units * self.nest_.cost, [&](Index begin, Index end) {
      const Scratch own;
      Frame frame{arrays,
                  partials,
                  own->take_bytes(self.memory_bytes_),
                  own->take<std::byte*>(arrays.size()),
                  own->take<std::byte*>(self.components_),
                  own->take<bool>(arrays.size())};
      for (int i = 0; i < arrays.size(); ++i) frame.stays[i] = self.passages_[i].stays;
      for (Index unit = begin; unit < end; ++unit)
        self.run_unit(frame, unit / self.runs(), unit % self.runs());
    });
    for (int i = self.reads_; i < arrays.size(); ++i) {
      if (self.passages_[i].total == Total::along_columns)
        self.finish_along_columns(i, partials[i], arrays[i].data);
    }
  }

  WEFT_SHARED void run_unit(Frame& frame, Index first_row, Index run_index) const {
    const Index first = run_index * run_;
    const Index end = lesser(first + run_, columns());
    const Index whole = end - (end - first) % kernel_->width;
    const Index band =
        rows_in_unit_ > 1 ? greater(256, static_cast<Index>(std::sqrt(static_cast<double>(rows())))) : 1;
    for (Index done = 0; done < rows_in_unit_; ++done) {
      const Index row = first_row + done;
      for (int i = 0; i < passages_.size(); ++i)
        frame.rows[i] = frame.arrays[i].data + nest_.offset_of(i, row);
      if (done % band == 0) start_band(frame, done == 0);
      for (Index column = first; column < whole; column += tile_)
        run_tile(frame, run_index * rows() + row, column, lesser(tile_, whole - column));
      if (whole < end) run_tile(frame, run_index * rows() + row, whole, end - whole);
      if ((done + 1) % band == 0 || done + 1 == rows_in_unit_)
        end_band(frame, first, done + 1 == rows_in_unit_ ? end - first : 0);
    }
  }

  WEFT_SHARED void run_tile(Frame& frame, Index partial, Index column, Index count) const {
    const bool is_whole = count >= kernel_->width;
    const auto is_staged = [&](const Passage& passage) {
      return !passage.is_direct || !(is_whole || passage.is_uniform || passage.stays);
    };
    std::byte** at = frame.at.data();
    for (int i = 0; i < passages_.size(); ++i) {
      const Passage& passage = passages_[i];
      std::byte* items = frame.rows[i] + column * passage.array.item_step;
      std::byte* buffer = frame.memory + passage.buffer_offset;
      const bool staged = is_staged(passage);
      for (const Index offset : (staged ? passage.buffer : passage.array).offsets)
        *at++ = (staged ? buffer : items) + offset;
      if (!staged || i >= reads_) continue;
      if (!is_whole) clear_turn(passage, buffer);
      move_items(buffer, passage.buffer, items, passage.array, passage.size, count, passage.lines, true);
    }
    kernel_->run(
        {kernel_, frame.at.data(), frame.stays.data(), frame.memory, std::exchange(frame.is_first, false)},
        is_whole ? count : kernel_->width);
    for (int i = reads_; i < passages_.size(); ++i) {
      const Passage& passage = passages_[i];
      std::byte* buffer = frame.memory + passage.buffer_offset;
      if (passage.total == Total::none && is_staged(passage)) {
        move_items(frame.rows[i] + column * passage.array.item_step, passage.array, buffer, passage.buffer,
                   passage.size, count, passage.lines, false);
      }
      for (int component = 0; passage.total != Total::none && component < passage.lines.size(); ++component) {
        std::byte* plane = buffer + passage.buffer.offsets[component];
        if (passage.total == Total::down_rows) {
          passage.reducer->combine(plane + passage.buffer_bytes + column % run_ * passage.size, plane, count);
        } else {
          passage.reducer->fold_rows(
              frame.partials[i] + (partial * passage.lines.size() + component) * passage.size, 0, plane, 1,
              count);
        }
      }
    }
  }

  /// The lanes past the last item compute on zeros, and not on whatever is there.
  void clear_turn(const Passage& passage, std::byte* buffer) const {
    const auto bytes = static_cast<std::size_t>(kernel_->width * passage.buffer.item_step);
    for (const Index offset : passage.buffer.offsets) {
      if (offset == 0 || passage.buffer.item_step == passage.size) std::memset(buffer + offset, 0, bytes);
    }
  }

  WEFT_SHARED void start_band(const Frame& frame, bool is_first) const {
    for (const Passage& passage : passages_) {
      if (passage.total != Total::down_rows) continue;
      passage.reducer->fill_identity(frame.memory + passage.buffer_offset + passage.buffer_bytes,
                                     (is_first ? 2 : 1) * passage.buffer_bytes / passage.size);
    }
  }

  /// After the last band, it stores `count` items.
  WEFT_SHARED void end_band(const Frame& frame, Index column, Index count) const {
    for (int i = reads_; i < passages_.size(); ++i) {
      const Passage& passage = passages_[i];
      if (passage.total != Total::down_rows) continue;
      std::byte* totals = frame.memory + passage.buffer_offset + 2 * passage.buffer_bytes;
      passage.reducer->combine(totals, totals - passage.buffer_bytes, passage.buffer_bytes / passage.size);
      if (count == 0) continue;
      passage.reducer->finish(totals, passage.buffer_bytes / passage.size, passage.terms);
      move_items(frame.rows[i] + column * passage.array.item_step, passage.array, totals, passage.buffer,
                 passage.size, count, passage.lines, false);
    }
  }

  /// Joins the partial totals in pairs. The domain has at most two axes.
  WEFT_SHARED void finish_along_columns(int index, std::byte* partials, std::byte* result) const {
    const Passage& passage = passages_[index];
    const Index row_step = nest_.streams[index].stride[0];
    const Index kept_rows = row_step == 0 ? 1 : rows();
    const Index count = kept_rows * passage.lines.size();
    for (Index left = runs() * rows() / kept_rows; left > 1; left -= left / 2)
      passage.reducer->combine(partials, partials + (left - left / 2) * count * passage.size,
                               left / 2 * count);
    passage.reducer->finish(partials, count, passage.terms);
    for (int component = 0; component < passage.lines.size(); ++component) {
      copy_plane({result + passage.array.offsets[component], 0, row_step},
                 {partials + component * passage.size, 0, passage.lines.size() * passage.size}, 1, kept_rows,
                 passage.size);
    }
  }

  const ComponentKernel* kernel_ = nullptr;
  Nest nest_;
  Items<Passage> passages_;  // by array
  int reads_ = 0;
  int components_ = 0;
  Index tile_ = 0;
  Index run_ = 0;
  Index rows_in_unit_ = 1;
  Index memory_bytes_ = 0;
};

}  // namespace weft::detail::inline WEFT_ISA
