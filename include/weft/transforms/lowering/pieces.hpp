#pragma once

#include <weft/ops/loops/run_loop.hpp>
#include <weft/transforms/lowering/item_kernels.hpp>

// Cuts a trace with loops into *pieces*, each of which is planned by itself: the formula, in which a loop is
// one op, and the body of each loop. A piece holds only what its results need.
namespace weft::detail {

template <class AnyTrace>
struct Piece {
  AnyTrace trace;
  List<int> outputs;
  LoopLayout layout;  ///< Of a body.
};

template <class AnyTrace>
class Pieces {
 public:
  /// `whole` has been lowered. `shapes` are its static ones, by class, or empty if those are of no use.
  constexpr Pieces(const AnyTrace& whole, const List<int>& outputs, Items<const Shape> shapes = {})
      : whole_(whole), static_shapes_(shapes) {
    for (int node = 0; node < whole.size(); ++node) {
      const int shape_class = whole.nodes[node].shape_class;
      while (first_of_class_.size() <= shape_class) first_of_class_.push(-1);
      if (first_of_class_[shape_class] < 0) first_of_class_[shape_class] = node;
    }
    Cutter(*this, nullptr).cut_formula(outputs);
  }

  /// The formula is the first.
  constexpr int size() const { return all_.pieces.size(); }
  constexpr const Piece<AnyTrace>& operator[](int index) const { return *all_.pieces[index]; }
  constexpr Piece<AnyTrace>& operator[](int index) { return *all_.pieces[index]; }

 private:
  /// What the piece around a loop must know of it.
  struct Call {
    LoopLayout layout;
    bool may_throw = false;
    // Both are in `lists_`.
    Range sources;  // for each input of the body: a node, or `~node` if only its shape matters
    Range results;  // for each output of the body: the state or the result that it is
    int loop = -1;
  };

  /// Makes one piece.
  class Cutter {
   public:
    constexpr Cutter(Pieces& pieces, const LoopBody<AnyTrace>* body)
        : pieces_(pieces),
          whole_(pieces.whole_),
          body_(body),
          has_item_kernel_(body != nullptr && body->order().has_item_kernel),
          index_(pieces.all_.pieces.push(new Piece<AnyTrace>{})),
          piece_(pieces[index_]),
          trace_(piece_.trace),
          marks_(body == nullptr ? whole_.size() : body->loop),
          by_class_(pieces.first_of_class_.size(), -1) {
      trace_.has_distinct_inputs = body != nullptr || whole_.has_distinct_inputs;
      if constexpr (requires { trace_.share_shapes(whole_); }) trace_.share_shapes(whole_);
    }

    constexpr void cut_formula(const List<int>& outputs) {
      for (const Trace::Slot& slot : whole_.slots) copy_input(slot);
      copy_needed(outputs);
      for (const int output : outputs) piece_.outputs.push(marks_[output].copy);
      for (int node = 0; node < whole_.size(); ++node) {
        if (whole_.op(node).meaning == Meaning::checks) outline_of(node);
      }
      trace_.attribute_slots = whole_.attribute_slots;
      if (whole_.mistake != Mistake::none) trace_.mistake = whole_.mistake;
    }

    constexpr Call cut_body(const List<int>& results) {
      Call call{{.body = index_,
                 .is_limited = whole_.op(body_->operand(Loop::limit)).kind != Kind::constant ||
                               whole_.nodes[body_->operand(Loop::limit)].literal.bits >= 0,
                 .reversed = body_->order().reversed,
                 .has_item_kernel = has_item_kernel_},
                false,
                {},
                {},
                body_->loop};
      List<int> values;  // by output
      List<int> roots;
      for (const int node : body_->members) {
        if (!body_->is_own(node, Meaning::state)) continue;
        if (node == body_->operand(Loop::goes_on)) call.layout.goes_on = values.size();
        values.push(node);
        roots.push(body_->next_of(node));
        marks_[node].copy = add_input(node, body_->source_of(node));
      }
      call.layout.states = values.size();
      List<int> totals;
      for (const bool sums : {true, false}) {
        for (const int result : results) {
          if (!(sums ? is_a<LoopSum>(whole_, result) : is_a<LoopStack>(whole_, result))) continue;
          const int value = operand_of(whole_, result, 1);
          values.push(result);
          roots.push(value);
          if (sums) totals.push(add_input(value, ~result));
        }
      }
      call.layout.sums = totals.size();
      for (const int node : body_->members) {
        if (body_->is_own(node, Meaning::item)) marks_[node].copy = add_input(node, body_->source_of(node));
      }
      call.layout.items = sources_.size() - call.layout.carried();
      copy_needed(roots);
      for (const int root : roots) piece_.outputs.push(marks_[root].copy);
      for (int i = 0; i < totals.size(); ++i) {
        int& output = piece_.outputs[call.layout.states + i];
        output = append_floating<Add>(trace_, {totals[i], output});
      }
      for (const Trace::Node& node : trace_.nodes) {
        call.may_throw = call.may_throw || node.op->may_throw;
        if (node.attributes.slot >= 0) trace_.attribute_slots = whole_.attribute_slots;
      }
      piece_.layout = call.layout;
      call.sources = pieces_.keep(sources_);
      call.results = pieces_.keep(values);
      return call;
    }

   private:
    struct Mark {
      bool is_needed = false;
      int copy = -1;
      int call = -1;  // of a loop
    };

    constexpr int& of_class(int node) { return by_class_[whole_.nodes[node].shape_class]; }

    constexpr int remember(int node, int copy) {
      if (of_class(node) < 0) of_class(node) = copy;
      if constexpr (requires { trace_.note_origin(copy, whole_, node); })
        trace_.note_origin(copy, whole_, node);
      return copy;
    }

    /// Inputs that surely have one shape share a class, as they did in the whole.
    constexpr int input_like(int node, std::string_view name) {
      const int input = trace_.input(name, whole_.dtype(node), whole_.nodes[node].rank);
      if (!whole_.known_shapes.empty()) trace_.nodes[input].shape_class = whole_.nodes[node].shape_class;
      if (of_class(node) >= 0) trace_.nodes[input].shape_class = trace_.nodes[of_class(node)].shape_class;
      return remember(node, input);
    }

    constexpr void copy_input(const Trace::Slot& slot) {
      const int input = marks_[slot.node].copy = input_like(slot.node, slot.name);
      trace_.nodes[input].attributes = copied(whole_.attributes(slot.node));
    }

    /// Of a body.
    constexpr int add_input(int like, int source) {
      sources_.push(source);
      const int input = input_like(like, {});
      const int rank = whole_.nodes[like].rank;
      if (pieces_.static_shapes_.size() > 0 && rank > 0)
        trace_.note_extents(input, rank, pieces_.known_shape_of(like));
      return input;
    }

    constexpr AttributeRef copied(AttributeRef ref) {
      const int first = trace_.words.size();
      for (int word = ref.words.first; word < ref.words.end(); ++word) trace_.words.push(whole_.words[word]);
      return {{first, ref.words.count}, ref.slot};
    }

    /// A constant is made again in a body, even if it has been given a shape. In a map, so is all that
    /// follows from constants and shapes, since an item kernel works that out at compile time.
    constexpr bool is_captured(int node) const {
      if (body_ == nullptr || body_->is_inside(node)) return false;
      if (has_item_kernel_) return !pieces_.is_foldable(node);
      const int source = is_a<BroadcastLike>(whole_, node) ? operand_of(whole_, node, 0) : node;
      return whole_.op(source).kind != Kind::constant;
    }

    constexpr void copy_needed(const List<int>& roots) {
      for (const int root : roots) marks_[root].is_needed = true;
      for (int node = marks_.size() - 1; node >= 0; --node) {
        if (marks_[node].is_needed && marks_[node].copy < 0 && !is_captured(node)) need_operands(node);
      }
      for (int node = 0; node < marks_.size(); ++node) {
        if (marks_[node].is_needed && is_captured(node)) marks_[node].copy = add_input(node, node);
      }
      for (int node = 0; node < marks_.size(); ++node) {
        if (marks_[node].is_needed && marks_[node].copy < 0) marks_[node].copy = remember(node, copy(node));
      }
    }

    constexpr void need_operands(int node) {
      const OpInfo& op = whole_.op(node);
      if (op.meaning == Meaning::loop) return cut_inner(node);
      if (op.meaning == Meaning::loop_result) {
        marks_[operand_of(whole_, node, 0)].is_needed = true;
        return;
      }
      if (is_loop_part(op.meaning) || (op.kind == Kind::view && op.role(0) == Role::shape))
        fail<ValueError>("a value from inside a loop, a vmap or a Jacobian cannot be used outside it");
      for (int i = 0; const int operand : operands_of(whole_, node)) {
        if (op.role(i++) != Role::shape) marks_[operand].is_needed = true;
      }
    }

    constexpr void cut_inner(int loop) {
      const List<int> results =
          results_of(whole_, loop, marks_.size(), [&](int node) { return marks_[node].is_needed; });
      const LoopBody body(whole_, loop, as_span(values_of(whole_, results)));
      const Call call = Cutter(pieces_, &body).cut_body(results);
      marks_[loop].call = calls_.push(call);
      marks_[body.operand(Loop::limit)].is_needed = true;
      for (int at = call.sources.first; at < call.sources.end(); ++at) {
        if (pieces_.lists_[at] >= 0) marks_[pieces_.lists_[at]].is_needed = true;
      }
    }

    constexpr int copy(int node) {
      const OpInfo& op = whole_.op(node);
      if (op.kind == Kind::constant) return trace_.constant(whole_.dtype(node), whole_.nodes[node].literal);
      if (is_a<Identity>(whole_, node)) return marks_[operand_of(whole_, node, 0)].copy;
      if (op.meaning == Meaning::loop) return run_loop(calls_[marks_[node].call]);
      if (op.meaning == Meaning::loop_result) return run_result(node);
      return copy_op(node, false);
    }

    constexpr int copy_op(int node, bool only_shape) {
      List<int> operands = list_of(operands_of(whole_, node));
      for (int i = 0; int& operand : operands)
        operand = only_shape || whole_.op(node).role(i++) == Role::shape ? outline_of(operand)
                                                                         : marks_[operand].copy;
      Trace::Node changed = whole_.nodes[node];
      changed.attributes = copied(changed.attributes);
      return trace_.append_changed(whole_, node, changed, as_span(operands));
    }

    constexpr int scalar() { return trace_.constant(DType::boolean, {}); }

    /// Any node with the shape of one of the whole's. It may be one that cannot be computed.
    constexpr int outline_of(int node) {
      if (whole_.nodes[node].rank == 0) return scalar();
      const bool checks = whole_.op(node).meaning == Meaning::checks && body_ == nullptr;
      if (checks && marks_[node].copy < 0) marks_[node].copy = remember(node, copy_op(node, true));
      if (of_class(node) >= 0) return of_class(node);
      if (const Shape shape = pieces_.known_shape_of(node); is_known(shape))
        return remember(node, append_bare<Outline>(trace_, DType::boolean, std::array{scalar()}, {shape}));
      if (body_ != nullptr) return add_input(node, ~node);
      const int first = pieces_.first_of_class_[whole_.nodes[node].shape_class];
      return remember(first, copy_op(first, true));
    }

    constexpr int run_loop(const Call& call) {
      List<int> operands;
      operands.push(outline_of(operand_of(whole_, operand_of(whole_, call.loop, Loop::turn), 0)));
      operands.push(marks_[operand_of(whole_, call.loop, Loop::limit)].copy);
      for (int at = call.sources.first; at < call.sources.end(); ++at) {
        const int source = pieces_.lists_[at];
        operands.push(source >= 0 ? marks_[source].copy : zeros_like(~source));
      }
      return call.may_throw
                 ? append_bare<RunLoop<true>>(trace_, DType::int64, as_span(operands), call.layout)
                 : append_bare<RunLoop<false>>(trace_, DType::int64, as_span(operands), call.layout);
    }

    constexpr int zeros_like(int node) {
      const DType dtype = whole_.dtype(node);
      return append_bare<BroadcastTo>(trace_, dtype,
                                      std::array{trace_.constant(dtype, {}), outline_of(node)});
    }

    constexpr int run_result(int result) {
      const Mark& loop = marks_[operand_of(whole_, result, 0)];
      if (is_a<LoopCount>(whole_, result)) return loop.copy;
      const int wanted = is_a<LoopFinal>(whole_, result) ? operand_of(whole_, result, 1) : result;
      int position = 0;
      while (pieces_.lists_[calls_[loop.call].results.first + position] != wanted) ++position;
      return append_bare<RunResult>(trace_, whole_.dtype(result), std::array{loop.copy, outline_of(result)},
                                    {position});
    }

    Pieces& pieces_;
    const AnyTrace& whole_;
    const LoopBody<AnyTrace>* body_;  // null for the formula
    bool has_item_kernel_;
    int index_;
    Piece<AnyTrace>& piece_;
    AnyTrace& trace_;
    List<Mark> marks_;    // by node of the whole
    List<int> by_class_;  // of the whole: a node of the piece that has that shape
    List<int> sources_;
    List<Call> calls_;
  };

  struct Owned {
    List<Piece<AnyTrace>*> pieces;

    constexpr Owned() = default;
    Owned(const Owned&) = delete;
    Owned& operator=(const Owned&) = delete;
    constexpr ~Owned() {
      for (Piece<AnyTrace>* piece : pieces) delete piece;
    }
  };

  /// As far as it is known.
  constexpr Shape known_shape_of(int node) const {
    if constexpr (requires { whole_.shape_of(node); }) return whole_.shape_of(node);
    return static_shapes_.size() == 0 ? unranked : static_shapes_[whole_.nodes[node].shape_class];
  }

  constexpr bool is_foldable(int node) {
    while (is_foldable_.size() <= node) {
      const int next = is_foldable_.size();
      bool folds = whole_.op(next).kind != Kind::input && can_be_spelled_out(whole_, next) &&
                   whole_.op(next).cost <= 1;
      for (int i = 0; const int operand : operands_of(whole_, next)) {
        folds = folds && (whole_.op(next).role(i++) == Role::shape || is_foldable_[operand]) &&
                is_item_sized(known_shape_of(operand));
      }
      is_foldable_.push(folds && is_item_sized(known_shape_of(next)));
    }
    return is_foldable_[node];
  }

  constexpr Range keep(const List<int>& nodes) {
    const Range kept{lists_.size(), nodes.size()};
    for (const int node : nodes) lists_.push(node);
    return kept;
  }

  const AnyTrace& whole_;
  Items<const Shape> static_shapes_;
  List<int> first_of_class_;  // a node
  List<bool> is_foldable_;    // by node
  List<int> lists_;
  Owned all_;
};

}  // namespace weft::detail
