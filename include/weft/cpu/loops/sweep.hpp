#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>

#include <weft/core/arena.hpp>
#include <weft/cpu/loops/nest.hpp>
#include <weft/cpu/loops/plane.hpp>
#include <weft/cpu/parallel.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Where a stream starts: at an offset from one of a run's addresses, or into the memory that each thread has
/// for one block.
struct Origin {
  static constexpr int in_block = -1;

  int base = in_block;
  Index offset = 0;

  std::byte* resolve(std::byte* const* bases) const {
    return base == in_block ? nullptr : bases[base] + offset;
  }
};

/// Nests whose outermost loops are cut into the same `rows`, and run together a block of rows at a time so
/// that what one leaves for the next stays in cache. A lone nest is a sweep too.
struct Sweep {
  Items<const Nest> nests;
  Items<const Origin> origins;  // of all the nests' streams, in order
  Index rows = 0;
  Index block_rows = 0;
  Index block_bytes = 0;
};

/// Runs a sweep. The rows are cut into chunks, which threads share out. A reduction across rows gathers a
/// partial result per chunk, and per half of any long run, so that rounding error grows with the logarithm of
/// the length. Every cut depends on sizes alone: any number of threads gives the same bits.
class SweepRunner {
 public:
  SweepRunner() = default;

  /// Decides all that does not depend on addresses. With `whole` false, reductions only add to what their
  /// results hold.
  WEFT_NOINLINE SweepRunner(const Sweep& sweep, Arena& arena, bool whole = true)
      : origins_(sweep.origins),
        members_(arena.take<Member>(sweep.nests.size())),
        totals_(arena.reserve<Result>(sweep.origins.size())),
        row_steps_(arena.take<Index>(sweep.origins.size())),
        whole_(whole),
        rows_(sweep.rows),
        run_rows_(sweep.rows),
        block_bytes_(sweep.block_bytes) {
    for (int n = 0, first = 0; n < members_.size(); first += sweep.nests[n++].streams.size())
      members_[n] = make_member(sweep.nests[n], first, arena);
    block_rows_ = lesser(sweep.block_rows, run_rows_);
    cut_into_chunks();
  }

  Index block_rows() const { return block_rows_; }
  Index block_bytes() const { return block_bytes_; }

  /// Some of the rows, on this thread, of a sweep that does not reduce across rows.
  void run_part(std::byte* const* bases, Index begin, Index end) const {
    const Scratch scratch;
    const Worker worker = make_worker(*scratch);
    run_rows(worker, resolve(bases, *scratch), begin, end);
    if (streams_) simd::stream_fence();
  }

  WEFT_NOINLINE void run(std::byte* const* bases) const {
    const Scratch scratch;
    const Items<std::byte*> starts = resolve(bases, *scratch);
    for (const Result& total : totals_) {
      if (whole_) total.stream->reducer->fill_identity(starts[total.index], total.count);
    }
    if (chunks_ == 1) {
      run_rows(make_worker(*scratch), starts, 0, rows_);
      if (streams_) simd::stream_fence();
    } else {
      run_chunks(starts, *scratch);
    }
    for (const Result& total : totals_) {
      if (whole_) total.stream->reducer->finish(starts[total.index], total.count, total.stream->terms);
    }
  }

 private:
  static constexpr Index longest_run = 256;  // values combined one after another
  static constexpr Index most_chunks = 64;

  /// What a reduction gives: across rows, or for each row.
  struct Result {
    const Stream* stream;
    int index;    // among the sweep's streams
    Index count;  // in all, or in each row
    Index partial_offset;
  };

  struct Member {
    const Nest* nest;
    PlaneRunner planes;
    int first_stream;
    Index per_row;  // turns of the outermost loop
    Items<Result> row_results;
    const SweepRunner* long_row;  // runs one turn, if that needs cutting up itself
  };

  /// The memory that one thread works in.
  struct Worker {
    std::byte* block;
    std::byte* planes;
    std::byte** cursors;
  };

  Member make_member(const Nest& nest, int first_stream, Arena& arena) {
    Member member{&nest,
                  PlaneRunner(nest, arena),
                  first_stream,
                  nest.extent[0] / rows_,
                  arena.reserve<Result>(nest.streams.size()),
                  has_long_rows(nest) ? make_row_sweep(nest, arena) : nullptr};
    work_ += nest.elements() * nest.cost;
    plane_bytes_ = greater(plane_bytes_, member.planes.scratch_bytes());
    for (int index = first_stream; const Stream& stream : nest.streams) {
      const Index row_step = member.per_row * stream.stride[0];
      row_steps_[index] = row_step;
      streams_ = streams_ || stream.bypasses_cache;
      if (stream.access == Access::reduce && row_step == 0) {
        const Index bytes = nest.result_bytes(stream);
        totals_.push({&stream, index, bytes / stream.element_size, partial_bytes_});
        partial_bytes_ += round_up(bytes, alignment);
        const Index run = nest.rank() == 1 ? member.planes.longest_run() : longest_run;
        run_rows_ = lesser(run_rows_, greater(1, run / member.per_row));
      } else if (stream.access == Access::reduce && whole_) {
        member.row_results.push({&stream, index, row_step / stream.element_size, 0});
      }
      ++index;
    }
    return member;
  }

  void cut_into_chunks() {
    // A partial result is worth its memory only when many rows go into it.
    const Index least_rows = partial_bytes_ > 4096 ? 32 : 1;
    const Index affordable = lesser(lesser(work_ / work_per_thread, rows_ / least_rows), most_chunks);
    const auto wanted = static_cast<Index>(std::bit_floor(static_cast<std::size_t>(greater(affordable, 1))));
    chunk_rows_ = ceil_div(rows_, wanted);
    if (chunk_rows_ > 1024) chunk_rows_ = round_up(chunk_rows_, 64);
    chunks_ = ceil_div(rows_, chunk_rows_);
  }

  Items<std::byte*> resolve(std::byte* const* bases, Arena& arena) const {
    const Items<std::byte*> starts = arena.take<std::byte*>(origins_.size());
    for (int i = 0; i < starts.size(); ++i) starts[i] = origins_[i].resolve(bases);
    return starts;
  }

  void run_chunks(Items<std::byte* const> starts, Arena& arena) const {
    const int threads = useful_threads(work_, chunks_);
    const Index partial_step = threads > 1 ? partial_bytes_ : 0;
    std::byte* partials = arena.take_bytes(partial_bytes_ + chunks_ * partial_step);
    parallel_ranges(threads, chunks_, [&](Index first, Index last) {
      const Scratch scratch;
      const Worker worker = make_worker(*scratch);
      const auto start_of = [&](Index chunk) { return lesser(chunk * chunk_rows_, rows_); };
      if (totals_.size() == 0) run_rows(worker, starts, start_of(first), start_of(last));
      for (Index chunk = first; totals_.size() > 0 && chunk < last; ++chunk) {
        if (chunk == 0) {
          run_rows(worker, starts, 0, chunk_rows_);
          continue;
        }
        run_into(partials + chunk * partial_step, worker, starts, start_of(chunk), start_of(chunk + 1));
        if (threads == 1) add_partial(starts, partials);
      }
      if (streams_) simd::stream_fence();
    });
    for (Index chunk = 1; threads > 1 && chunk < chunks_; ++chunk)
      add_partial(starts, partials + chunk * partial_step);
  }

  Worker make_worker(Arena& arena) const {
    std::byte* block =
        arena.take_bytes(block_bytes_ + plane_bytes_ + origins_.size() * Index{sizeof(std::byte*)});
    return {block, block + block_bytes_, reinterpret_cast<std::byte**>(block + block_bytes_ + plane_bytes_)};
  }

  void run_into(std::byte* partial, const Worker& worker, Items<std::byte* const> starts, Index begin,
                Index end) const {
    const Scratch scratch;
    const Items<std::byte*> redirected = scratch->take<std::byte*>(starts.size());
    std::copy_n(starts.begin(), starts.size(), redirected.begin());
    for (const Result& total : totals_) {
      redirected[total.index] = partial + total.partial_offset;
      total.stream->reducer->fill_identity(redirected[total.index], total.count);
    }
    run_rows(worker, redirected, begin, end);
  }

  void add_partial(Items<std::byte* const> starts, const std::byte* partial) const {
    for (const Result& total : totals_) {
      total.stream->reducer->combine(starts[total.index], partial + total.partial_offset, total.count);
    }
  }

  WEFT_NOINLINE void run_rows(const Worker& worker, Items<std::byte* const> starts, Index begin,
                              Index end) const {
    if (end - begin <= run_rows_) {
      for (; begin < end; begin += block_rows_)
        run_block(worker, starts, begin, lesser(block_rows_, end - begin));
      return;
    }
    const Index middle = begin + ceil_div(end - begin, run_rows_) / 2 * run_rows_;
    run_rows(worker, starts, begin, middle);
    const Scratch scratch;
    std::byte* partial = scratch->take_bytes(partial_bytes_);
    run_into(partial, worker, starts, middle, end);
    add_partial(starts, partial);
  }

  void run_block(const Worker& worker, Items<std::byte* const> starts, Index row, Index rows) const {
    for (int i = 0; i < starts.size(); ++i) {
      worker.cursors[i] = origins_[i].base == Origin::in_block ? worker.block + origins_[i].offset
                                                               : starts[i] + row * row_steps_[i];
    }
    for (const Member& member : members_) {
      for (const Result& each : member.row_results)
        each.stream->reducer->fill_identity(worker.cursors[each.index], rows * each.count);
      const Nest& nest = *member.nest;
      std::byte** cursors = worker.cursors + member.first_stream;
      const Index turns = rows * member.per_row;
      if (nest.rank() == 1) {
        member.planes.run(worker.planes, cursors, 1, turns);
      } else if (nest.rank() == 2 && member.long_row == nullptr) {
        member.planes.run(worker.planes, cursors, turns, nest.extent[1]);
      } else {
        run_loops(member, worker.planes, cursors, 0, turns);
      }
      for (const Result& each : member.row_results)
        each.stream->reducer->finish(worker.cursors[each.index], rows * each.count, each.stream->terms);
    }
  }

  /// Runs `count` turns of one loop, and the loops inside it. Leaves the cursors where they were.
  WEFT_NOINLINE static void run_loops(const Member& member, std::byte* scratch, std::byte** cursors, int axis,
                                      Index count) {
    const Nest& nest = *member.nest;
    if (axis == nest.rank() - member.planes.loops() && member.long_row == nullptr)
      return member.planes.run(scratch, cursors, count, nest.extent[axis + 1]);
    const auto advance = [&](Index turns) {
      for (int i = 0; i < nest.streams.size(); ++i) cursors[i] += turns * nest.streams[i].stride[axis];
    };
    for (Index turn = 0; turn < count; ++turn) {
      if (turn > 0) advance(1);
      member.long_row != nullptr ? member.long_row->run(cursors)
                                 : run_loops(member, scratch, cursors, axis + 1, nest.extent[axis + 1]);
    }
    advance(1 - count);
  }

  /// Whether one turn of the outermost loop needs cutting up itself, for threads or for accuracy.
  static bool has_long_rows(const Nest& nest) {
    if (nest.elements(1) <= 4 * longest_run) return false;
    if (nest.elements(1) * nest.cost >= 8 * work_per_thread) return true;
    const int inner = nest.rank() - 1;
    for (const Stream& stream : nest.streams) {
      if (stream.access != Access::reduce) continue;
      if (stream.stride[inner] == 0 && nest.extent[inner] > longest_fold) return true;
      Index run = 1;
      for (int axis = 1; axis < inner; ++axis) run *= stream.stride[axis] == 0 ? nest.extent[axis] : 1;
      // Runs within a row lengthen the runs across rows.
      if (run > (stream.stride[0] == 0 ? 16 : 4 * longest_run)) return true;
    }
    return false;
  }

  static const SweepRunner* make_row_sweep(const Nest& nest, Arena& arena) {
    Nest& row = arena.take<Nest>(1)[0] = nest;
    row.extent.erase(0);
    row.streams = arena.take<Stream>(nest.streams.size());
    const Items<Origin> origins = arena.take<Origin>(nest.streams.size());
    for (int i = 0; i < origins.size(); ++i) {
      row.streams[i] = nest.streams[i];
      std::copy_n(nest.streams[i].stride + 1, row.rank(), row.streams[i].stride);
      origins[i].base = i;
    }
    const SweepRunner sweep({{&row, 1}, origins, row.extent[0], row.extent[0]}, arena, false);
    return &arena.reserve<SweepRunner>(1).push(sweep);
  }

  Items<const Origin> origins_;
  Items<Member> members_;
  Items<Result> totals_;
  Items<Index> row_steps_;  // bytes, by stream
  bool whole_ = true;
  bool streams_ = false;
  Index rows_ = 0;
  Index run_rows_ = 0;
  Index block_rows_ = 0;
  Index chunk_rows_ = 0;
  Index chunks_ = 0;
  Index work_ = 0;
  Index block_bytes_ = 0;
  Index plane_bytes_ = 0;
  Index partial_bytes_ = 0;
};

}  // namespace weft::detail::inline WEFT_ISA
