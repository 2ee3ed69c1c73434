#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include <weft/cuda/schedule/piece_runner.hpp>
#include <weft/transforms/lowering/known_pieces.hpp>

namespace weft::detail::gpu {

/// Runs a trace with known shapes on arrays: its inputs, and then its outputs. One with transforms is lowered
/// first, and has a PieceRunner for the body of each loop too.
class Runner {
 public:
  /// `codes` are by node, and null where there is none.
  Runner(const Trace& trace, const List<int>& outputs, std::vector<const OpCode*> codes, bool fuses) {
    if (!needs_lowering(trace)) {
      pieces_.emplace_back(trace, outputs, std::move(codes), fuses, 0, RunPiece());
      return;
    }
    const Pieces<KnownTrace>& lowered = *lowered_.emplace(trace, outputs);
    const CodesByOp known = by_op(trace, codes);
    const auto run_piece = [this](int piece, const Context& context, std::span<const Resident> arrays) {
      pieces_.begin()[piece].run(context, arrays);
    };
    for (int index = 0; index < lowered.size(); ++index) {
      const Piece<KnownTrace>& piece = lowered[index];
      pieces_.emplace_back(piece.trace, piece.outputs, codes_of(piece.trace, known), fuses || index > 0,
                           index, run_piece);
    }
  }

  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner() = default;

  const Shape& result_shape(int index) const { return pieces_[0].result_shape(index); }
  Program& program_for(const Context& context, std::span<const Resident> arrays) {
    return pieces_[0].program_for(context, arrays);
  }

  void run(const Context& context, std::span<const Resident> arrays, const DeviceRun::Watcher& watcher = {}) {
    if (!lowered_ || !watcher) return pieces_[0].run(context, arrays, watcher);
    pieces_[0].run(context, arrays, [&](int node, const auto& elements) {
      watcher((**lowered_)[0].trace.origin(node), elements);
    });
  }

 private:
  using CodesByOp = std::map<std::pair<const OpInfo*, DType>, const OpCode*>;

  /// With those of the ops that lowering may add.
  static CodesByOp by_op(const Trace& trace, const std::vector<const OpCode*>& codes) {
    CodesByOp known;
    for (auto code = codes.begin(); const Trace::Node& node : trace.nodes)
      known[{node.op, node.operand_type}] = *code++;
    for (const DType dtype : {DType::float32, DType::float64}) {
      known[{&op_info<Add>, dtype}] = &op_code<Add, double>;
      known[{&op_info<BroadcastLike>, dtype}] = &op_code<BroadcastLike, double>;
      known[{&op_info<SumLike>, dtype}] = &op_code<SumLike, double>;
    }
    return known;
  }

  static std::vector<const OpCode*> codes_of(const Trace& piece, const CodesByOp& known) {
    std::vector<const OpCode*> codes;
    for (const Trace::Node& node : piece.nodes) {
      const auto found = known.find({&unmapped(*node.op), node.operand_type});
      codes.push_back(found == known.end() ? nullptr : found->second);
    }
    return codes;
  }

  std::optional<KnownPieces> lowered_;
  std::deque<PieceRunner> pieces_;
};

}  // namespace weft::detail::gpu
