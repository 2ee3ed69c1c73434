#pragma once

#include <map>
#include <vector>

#include <weft/transforms/lowering/lower.hpp>
#include <weft/transforms/lowering/pieces.hpp>

// Lowering at run time, when every shape is known: a trace then has a class for each distinct shape.
namespace weft::detail {

class KnownTrace : public Trace {
 public:
  /// What a trace and its pieces have in common.
  struct Common {
    std::vector<Shape> shapes;  // by class
    std::map<std::vector<Index>, int> classes;
    std::map<const OpInfo*, OpInfo> mapped_ops;

    int class_of(const Shape& shape) {
      const auto [known, is_new] =
          classes.try_emplace({shape.begin(), shape.end()}, static_cast<int>(shapes.size()));
      if (is_new) shapes.push_back(shape);
      return known->second;
    }
  };

  KnownTrace() = default;

  KnownTrace(const Trace& source, Common& common) : common_(&common) {
    for (const Shape& shape : source.known_shapes) common.class_of(shape);
    for (const Node& node : source.nodes) origins_.push_back(nodes.push(node));
    for (const int edge : source.edges) edges.push(edge);
    for (const Index word : source.words) words.push(word);
    for (const Slot& slot : source.slots) slots.push(slot);
    known_shapes = source.known_shapes;
    has_distinct_inputs = source.has_distinct_inputs;
  }

  void share_shapes(const KnownTrace& whole) { common_ = whole.common_; }
  const Shape& shape_of(int node) const { return common_->shapes.begin()[nodes[node].shape_class]; }

  /// The node of the first source that one of these comes from, or one near that.
  int origin(int node) const {
    return node < std::ssize(origins_) ? origins_.begin()[node] : origins_.back();
  }
  void note_origin(int node, const KnownTrace& source, int from) {
    origins_.resize(static_cast<std::size_t>(greater(node + 1, std::ssize(origins_))), source.origin(from));
  }

  template <class Op>
  int append(DType dtype, AttributeRef attributes, std::span<const int> operands) {
    return add({&op_info<Op>, dtype, dtype, 0, 0, {}, attributes, {}}, operands);
  }

  int append_changed(const KnownTrace& source, int node, const Node& changed, std::span<const int> operands) {
    const int added = add(changed, operands);
    note_origin(added, source, node);
    return added;
  }

  int repeat_on(int node, std::span<const int> operands) {
    return append_changed(*this, node, Node(nodes[node]), operands);
  }

  const OpInfo* mapped(int node) const {
    return &common_->mapped_ops.try_emplace(&op(node), describe_mapped(op(node))).first->second;
  }

 private:
  int add(Node node, std::span<const int> operands) {
    std::vector<Shape> in;
    for (const int operand : operands) in.push_back(shape_of(operand));
    const Shape shape = node.op->result_shape(words.begin() + node.attributes.words.first, in);
    node.rank = shape.size();
    node.shape_class = common_->class_of(shape);
    const bool may_pass = node.op->id == id_of<BroadcastLike> || node.op->id == id_of<SumLike>;
    return may_pass && shape == in[0] ? operands[0] : append_known(node, operands, true);
  }

  std::vector<int> origins_;
  Common* common_ = nullptr;
};

/// The Pieces of a trace with known shapes. Plans of them refer to ops that this holds.
class KnownPieces {
 public:
  KnownPieces(const Trace& source, const List<int>& outputs)
      : whole_(source, common_), pieces_(whole_, lowered(whole_, outputs)) {
    for (int index = 0; index < pieces_.size(); ++index) pieces_[index].trace.known_shapes = common_.shapes;
  }

  const Pieces<KnownTrace>& operator*() const { return pieces_; }

 private:
  static List<int> lowered(KnownTrace& trace, const List<int>& given) {
    List<int> outputs = list_of(given);
    lower_transforms(trace, outputs);
    return outputs;
  }

  KnownTrace::Common common_;
  KnownTrace whole_;
  Pieces<KnownTrace> pieces_;
};

}  // namespace weft::detail
