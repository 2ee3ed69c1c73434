#pragma once

#include <weft/cpu/components/components.hpp>
#include <weft/cpu/components/unrolled_components.hpp>
#include <weft/cpu/nested/frozen_pieces.hpp>
#include <weft/cpu/nested/item_lines.hpp>

// A map on small static shapes, as straight-line code with the items across the lanes.
namespace weft::detail::inline WEFT_ISA {

/// Hands a RunLoop's arrays to a component stage.
class ItemTask : public ComponentTask {
 public:
  template <class...>
  static const ComponentTask* prepare(const NestedStep& step, Overlay overlay, Arena& arena) {
    const auto layout = decode<LoopLayout>(step.attributes);
    const int first_result = step.arrays.size() - step.positions.size();
    ItemTask& task = arena.take<ItemTask>(1)[0];
    task.run = run_all<>;
    task.order_ = arena.reserve<int>(step.arrays.size());
    for (int at = first_body_operand + layout.sums; at + 1 < first_result; ++at) task.order_.push(at);
    task.reads_ = task.order_.size();
    task.order_.count += step.positions.size();
    for (int at = first_result; const int position : step.positions)
      task.order_[task.reads_ + position] = at++;
    Shape domain = step.arrays[0].shape;
    if (domain[0] == 0) return &task;
    overlay.domains = {&domain, 1};
    constexpr Plan no_plan{};
    task.stage_ =
        prepare_components(overlay, 0, task.in_order(step.arrays, arena), {no_plan, nullptr, nullptr}, arena);
    return &task;
  }

 private:
  Items<Strided> in_order(Items<const Strided> arrays, Arena& arena) const {
    Items<Strided> ordered = arena.reserve<Strided>(order_.size());
    for (const int at : order_) ordered.push(arrays[at]);
    return ordered;
  }

  template <class...>
  static void run_all(const ComponentTask& task, Items<const Strided> arrays) {
    const auto& self = static_cast<const ItemTask&>(task);
    const Scratch scratch;
    if (self.stage_ != nullptr) return self.stage_->run(*self.stage_, self.in_order(arrays, *scratch));
    for (int i = self.reads_; i < self.order_.size(); ++i) clear_array(arrays[self.order_[i]]);
  }

  Items<int> order_;  // the stage's reads and then its results, among the arrays
  int reads_ = 0;
  const ComponentTask* stage_ = nullptr;  // null if there are no items
};

template <class Body>
constexpr ComponentDraft spell_out_items() {
  const auto& frozen = frozen_pieces<typename Body::Whole>;
  Trace body;
  const List<int> outputs = frozen.thaw(Body::position, body);
  return ItemLines::of(body, outputs, frozen.pieces[Body::position].layout);
}

/// `Body` is a PieceOf.
template <class Body>
class ItemKernel {
  static constexpr const auto& frozen = frozen_pieces<typename Body::Whole>;
  static constexpr FrozenPiece piece = frozen.pieces[Body::position];

  static constexpr auto tables = freeze<sizes_of(spell_out_items<Body>())>(spell_out_items<Body>());

  /// In place of a plan and of its trace, both by node.
  struct Nodes {
    const Trace::Node* stored;
    const Kernel* const* kernels;
  };
  static constexpr Nodes nodes{frozen.nodes.begin() + piece.nodes.first,
                               frozen.kernels.begin() + piece.nodes.first};

 public:
  static const ComponentTask* prepare(const NestedStep& step, Arena& arena) {
    const ComponentKernel* kernel = &UnrolledComponents<tables, nodes, nodes, 0>::kernel;
    return ItemTask::prepare(step, {refer_to(tables), {&kernel, 1}, {}, nullptr}, arena);
  }
};

/// A map that is to have one goes item by item if the compiler runs out of steps.
template <class Body>
concept HasItemKernel = frozen_pieces<typename Body::Whole>.pieces[Body::position].layout.has_item_kernel &&
                        std::bool_constant<(sizes_of(spell_out_items<Body>())[0] > 0)>::value;

}  // namespace weft::detail::inline WEFT_ISA
