#pragma once

#include <algorithm>
#include <list>
#include <span>
#include <tuple>
#include <vector>

#include <weft/cuda/schedule/program.hpp>
#include <weft/cuda/schedule/task_maker.hpp>

namespace weft::detail::gpu {

/// Runs a plan on arrays: its inputs, and then its outputs. An input on the host is a scalar. It keeps a
/// Program for each of the last few ways in which they were laid out, aligned and overlapped.
class PieceRunner {
 public:
  PieceRunner(const Trace& trace, const List<int>& outputs, std::vector<const OpCode*> codes, bool fuses,
              int piece, RunPiece run_piece)
      : spelt_(trace, outputs, std::move(codes), fuses), piece_(piece), run_piece_(std::move(run_piece)) {}

  const Shape& result_shape(int index) const { return spelt_.shape_of(spelt_.plan().results[index].stored); }

  void run(const Context& context, std::span<const Resident> arrays, const DeviceRun::Watcher& watcher = {}) {
    Program& program = program_for(context, arrays);
    bases_.assign(arrays.size() + 2, 0);
    for (auto base = bases_.begin(); const Resident& array : arrays) {
      if (array.device == Resident::host) {
        std::memcpy(&*base++, array.data, size_of(array.dtype));
      } else {
        *base++ = address_of(array.data);
      }
    }
    program.run(bases_, piece_, watcher);
  }

  Program& program_for(const Context& context, std::span<const Resident> arrays) {
    find_sharing(arrays);
    key_.assign(1, context.index);
    for (auto shared = sharing_.begin(); const Resident& array : arrays) {
      key_.insert(key_.end(), {array.device, misalignment(array), shared->storage, Index{shared->is_alone},
                               Index{shared->is_tangled}, array.shape.size()});
      key_.insert(key_.end(), array.shape.begin(), array.shape.end());
      key_.insert(key_.end(), array.strides.begin(), array.strides.end());
      ++shared;
    }
    const auto matches = [&](const Kept& each) { return each.key == key_; };
    return kept_.find_or_add(matches, [&](auto& kept) { add_program(kept, context, arrays); }).program;
  }

 private:
  struct Kept {
    std::vector<Index> key;
    Program program;

    Kept(std::vector<Index> given, TaskList tasks, std::vector<Index> misalignments)
        : key(std::move(given)), program(std::move(tasks), std::move(misalignments)) {}
  };

  struct Sharing {
    int storage;
    bool is_alone = true;
    bool is_tangled = false;
  };

  struct Reach {
    ByteRange bytes;
    int array;
  };

  static Index misalignment(const Resident& array) {
    return array.device == Resident::host ? 0 : address_of(array.data) % 16;
  }

  /// Arrays that start at one address with one type are one storage. Any other overlap is a tangle.
  void find_sharing(std::span<const Resident> arrays) {
    sharing_.clear();
    reaches_.clear();
    for (int index = 0; const Resident& array : arrays) {
      sharing_.push_back({index});
      if (const ByteRange bytes = addresses(array); array.device != Resident::host && bytes.end > bytes.begin)
        reaches_.push_back({bytes, index});
      ++index;
    }
    std::ranges::sort(reaches_, {},
                      [](const Reach& reach) { return std::pair(reach.bytes.begin, reach.array); });
    for (auto first = reaches_.begin(), last = first; first != reaches_.end(); first = last) {
      bool is_tangled = false;
      Index end = first->bytes.end;
      for (++last; last != reaches_.end() && last->bytes.begin < end; ++last) {
        end = greater(end, last->bytes.end);
        const Resident& array = arrays.begin()[last->array];
        const Resident& previous = arrays.begin()[last[-1].array];
        const bool is_twin = array.data == previous.data && array.dtype == previous.dtype;
        if (is_twin) sharing_.begin()[last->array].storage = sharing_.begin()[last[-1].array].storage;
        is_tangled = is_tangled || !is_twin;
      }
      for (auto each = first; last - first > 1 && each != last; ++each) {
        sharing_.begin()[each->array].is_alone = false;
        sharing_.begin()[each->array].is_tangled = is_tangled;
      }
    }
  }

  void add_program(std::list<Kept>& kept, const Context& context, std::span<const Resident> arrays) {
    std::vector<Argument> arguments;
    std::vector<Index> misalignments;
    for (auto shared = sharing_.begin(); const Resident& array : arrays) {
      const bool is_number = array.device == Resident::host;
      if (!is_number && array.device != context.index && element_count(array.shape) > 0) {
        fail<ValueError>("cuda: arrays on devices ", context.index, " and ", array.device,
                         " cannot meet; copy one over with cuda::Array(array.to_host(), device)");
      }
      arguments.push_back({{is_number ? Origin::number : Origin::memory, shared->storage, 0, array.dtype,
                            array.shape, array.strides},
                           shared->is_alone,
                           shared->is_tangled});
      misalignments.push_back(misalignment(array));
      ++shared;
    }
    kept.emplace_front(key_, TaskMaker::make(spelt_, context, arguments, run_piece_),
                       std::move(misalignments));
  }

  SpeltPlan spelt_;
  int piece_;
  RunPiece run_piece_;
  Recent<Kept, 16> kept_;  // as many alignments as the items of a loop can have
  // Of the current run. They keep their memory, so that the next allocates nothing.
  std::vector<Sharing> sharing_;
  std::vector<Reach> reaches_;
  std::vector<Index> key_;
  std::vector<Index> bases_;
};

}  // namespace weft::detail::gpu
