#pragma once

#include <algorithm>
#include <optional>

#include <weft/plan/arguments.hpp>

// The gradient of a sum of slices is a chain of steps, each of which adds one term to a total. That suits
// small slices. Where each covers much of the total, as a stencil's do, one pass over the total is far
// cheaper. And since those terms are mostly multiples of one array, the stage that makes them need not run.
namespace weft::detail {

/// `factor` times any `scale` times `array`, which lies from `corner` on.
struct BoxTerm {
  int array = 0;
  Dims corner;
  int scale = -1;  // a stored scalar
  double factor = 1;
};

inline constexpr int most_boxes = 64;

/// What becomes of one step of a plan.
struct ViewSum {
  bool is_replaced = false;
  Items<BoxTerm> terms;  // if it ends a chain
};

/// Finds the chains that can be summed in one pass, in the place of their last step.
class ViewSums {
 public:
  /// By step.
  WEFT_SHARED static Items<ViewSum> find(const Arguments& arguments, Arena& arena) {
    const ViewSums chains(arguments, arena);
    const Items<ViewSum> found = arena.take<ViewSum>(arguments.plan.steps.size());
    for (int step = 0; step < found.size(); ++step) {
      const bool ends_chain = chains.links_[step].previous >= 0 && !chains.is_skipped(step);
      found[step] = {ends_chain || chains.is_skipped(step),
                     ends_chain ? chains.terms_of(step) : Items<BoxTerm>{}};
    }
    return found;
  }

 private:
  WEFT_SHARED ViewSums(const Arguments& arguments, Arena& arena)
      : arguments_(arguments),
        plan_(arguments.plan),
        arena_(arena),
        links_(arena.take<Link>(plan_.steps.size())),
        sources_(arena.take<Source>(plan_.stored.size())) {
    for (int index = 0; index < plan_.steps.size(); ++index) {
      const Step& step = plan_.steps[index];
      if (step.result >= 0) sources_[step.result].step = index;
      for (const Sink& sink : plan_.sinks[step.sinks]) sources_[sink.stored] = {index, &sink};
      for (const int read : plan_.links[step.reads]) {
        if (read >= 0) ++sources_[read].readers;
      }
    }
    for (int index = 0; index < plan_.steps.size(); ++index) link_to_total(index);
    for (int index = 0; index < plan_.steps.size(); ++index) {
      if (links_[index].is_skipped || links_[index].previous >= 0) --sources_[term_of(index)].readers;
    }
    for (int index = 0; index < plan_.steps.size(); ++index) {
      const Step& step = plan_.steps[index];
      if (step.kind != Kind::elementwise) continue;
      links_[index].is_skipped = true;
      for (const Sink& sink : plan_.sinks[step.sinks])
        links_[index].is_skipped &= is_only_read_by(sink.stored, 0) && as_multiple(step, sink);
    }
  }

  /// Whether a later step does this one's work.
  bool is_skipped(int step) const { return links_[step].is_skipped; }

  WEFT_SHARED Items<BoxTerm> terms_of(int last) const {
    Items<BoxTerm> terms = arena_.reserve<BoxTerm>(links_[last].length + 1);
    for (int index = last; index >= 0; index = links_[index].previous) {
      const Step& step = plan_.steps[index];
      const Source& source = sources_[term_of(index)];
      const bool is_made = source.sink == nullptr || !is_skipped(source.step);
      BoxTerm& term = terms.push(is_made ? BoxTerm{term_of(index), {}}
                                         : *as_multiple(plan_.steps[source.step], *source.sink));
      term.corner = *corner_of(step);
      if (step.adds && links_[index].previous < 0)
        terms.push({plan_.addend_of(step), Dims::filled(term.corner.size(), 0)});
    }
    return terms;
  }

  static constexpr Index shortest_row = 16;  // floats in the widest register
  static constexpr int most_arrays = 4;      // that a chain keeps alive

  struct Link {
    int previous = -1;
    int length = 1;
    int arrays = 1;
    bool is_skipped = false;
  };

  struct Source {
    int step = -1;
    const Sink* sink = nullptr;
    int readers = 0;  // in the end, those that are in no chain
  };

  int term_of(int step) const { return plan_.read(plan_.steps[step], 0); }
  bool is_only_read_by(int stored, int count) const {
    return sources_[stored].readers == count && plan_.stored[stored].output < 0;
  }

  /// Whether an array may be read later than the plan says. A result might be written over an input
  /// meanwhile.
  WEFT_SHARED bool keeps(int stored) const {
    const int step = sources_[stored].step;
    return plan_.results.size() == 1 || (step >= 0 && plan_.steps[step].kind != Kind::view);
  }

  WEFT_SHARED int array_behind(int step) const {
    const Source& source = sources_[term_of(step)];
    const auto multiple =
        source.sink != nullptr ? as_multiple(plan_.steps[source.step], *source.sink) : std::nullopt;
    return multiple ? multiple->array : term_of(step);
  }

  WEFT_SHARED void link_to_total(int index) {
    const Step& step = plan_.steps[index];
    if (!step.adds) return;
    const int total = plan_.addend_of(step);
    const int earlier = sources_[total].step;
    if (earlier < 0 || !is_only_read_by(total, 1) || links_[earlier].length + 1 >= most_boxes) return;
    bool may_wait = corner_of(plan_.steps[earlier]) && corner_of(step);
    for (const int stored : plan_.links[plan_.steps[earlier].reads])
      may_wait = may_wait && (stored < 0 || keeps(stored));
    const int arrays =
        links_[earlier].arrays + (may_wait && array_behind(index) == array_behind(earlier) ? 0 : 1);
    if (!may_wait || arrays > most_arrays) return;
    links_[earlier].is_skipped = true;
    links_[index] = {earlier, links_[earlier].length + 1, arrays};
  }

  /// Where the term of a view's gradient starts, if it is a box with long rows that covers much of the
  /// result.
  WEFT_SHARED std::optional<Dims> corner_of(const Step& step) const {
    if (step.kind != Kind::array || !step.op->has_place) return std::nullopt;
    const Shapes in = arguments_.gather_shapes(step.shapes, arena_);
    const Shape& whole = in[1];
    if (in[0].size() != whole.size() || element_count(in[0]) <= element_count(whole) / 4) return std::nullopt;
    int row_axis = whole.size() - 1;
    while (row_axis > 0 && in[0][row_axis] == whole[row_axis]) --row_axis;
    if (whole.empty() || extent_product(whole, row_axis, whole.size()) < shortest_row) return std::nullopt;
    const Dims strides = row_major_strides(whole);
    Placement placement =
        *step.op->place(arguments_.attributes(step.attributes), in.subspan(1), strides, in[0]);
    Dims corner;
    for (int axis = 0; axis < whole.size(); placement.offset %= strides[axis++]) {
      if (in[0][axis] > 1 && placement.strides[axis] != strides[axis]) return std::nullopt;
      corner.push_back(placement.offset / strides[axis]);
    }
    return corner;
  }

  /// What a sink gives, if that is a multiple of an array that its stage loads.
  WEFT_SHARED std::optional<BoxTerm> as_multiple(const Step& stage, const Sink& sink) const {
    const Items<const Instruction> lines = plan_.instructions[stage.instructions];
    BoxTerm term;
    int at = sink.instruction;
    while (lines[at].form == Form::op) {
      const Instruction& line = lines[at];
      const bool first_varies = line.operands[0] >= stage.start_of(Section::body) ||
                                (lines[line.operands[0]].form == Form::load &&
                                 line.operands[0] >= stage.start_of(Section::array_loads));
      const int other = line.operands[first_varies ? 1 : 0];
      at = line.operands[first_varies ? 0 : 1];
      if (line.op->meaning == Meaning::negates) {
        term.factor = -term.factor;
      } else if (line.op->algebra == Algebra::multiply && lines[other].form == Form::constant) {
        term.factor *= lines[other].literal.as<double>();
      } else if (line.op->algebra == Algebra::multiply && other < stage.start_of(Section::array_loads) &&
                 term.scale < 0) {
        term.scale = plan_.read(stage, other);
      } else if (line.op->meaning != Meaning::passes) {
        return std::nullopt;
      }
    }
    if (lines[at].form != Form::load) return std::nullopt;
    term.array = plan_.read(stage, at);
    const Shape& shape = arguments_.shape_of(sink.stored);
    const bool fits = arguments_.shapes[sink.domain] == shape && arguments_.shape_of(term.array) == shape;
    return fits && keeps(term.array) && (term.scale < 0 || keeps(term.scale)) ? std::optional(term)
                                                                              : std::nullopt;
  }

  const Arguments& arguments_;
  const Plan& plan_;
  Arena& arena_;
  Items<Link> links_;      // by step
  Items<Source> sources_;  // by stored array
};

/// Whether a plan has a chain at all.
constexpr bool adds_views(const Plan& plan) {
  for (const Step& step : plan.steps) {
    if (step.adds && step.op->has_place) return true;
  }
  return false;
}

}  // namespace weft::detail
