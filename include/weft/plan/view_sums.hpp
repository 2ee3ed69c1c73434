#pragma once

#include <algorithm>
#include <optional>

#include <weft/plan/arguments.hpp>

// The gradient of a sum of slices is a chain of steps, each of which adds one term to a total. That suits
// small slices. Where each covers most of the total, as a stencil's do, one pass over the total is far
// cheaper.
namespace weft::detail {

/// Finds the steps that can wait, and be done by the next step of their chain.
class ViewSums {
 public:
  /// A chain has at most `longest` steps.
  ViewSums(const Arguments& arguments, int longest, Arena& arena)
      : arguments_(arguments),
        plan_(arguments.plan),
        arena_(arena),
        links_(arena.take<Link>(plan_.steps.size())) {
    const Items<Source> sources = arena.take<Source>(plan_.stored.size());
    for (const Step& step : plan_.steps) {
      for (const int read : plan_.links[step.reads]) {
        if (read >= 0) ++sources[read].readers;
      }
    }
    for (int index = 0; index < plan_.steps.size(); ++index) {
      const Step& step = plan_.steps[index];
      if (step.result >= 0) sources[step.result].step = index;
      if (!step.adds || !step.op->has_place) continue;
      const int total = plan_.links[step.reads.end() - 1];
      const int earlier = sources[total].step;
      if (earlier < 0 || sources[total].readers > 1 || plan_.stored[total].output >= 0 ||
          links_[earlier].length >= longest)
        continue;
      bool may_wait = corner_of(plan_.steps[earlier]) && corner_of(step);
      // An input, or a view of one, might be written over meanwhile.
      for (const int read : plan_.links[plan_.steps[earlier].reads]) {
        const int source = read < 0 ? -1 : sources[read].step;
        may_wait = may_wait && (read < 0 || plan_.stored[read].slot < 0) &&
                   (source < 0 || plan_.steps[source].kind != Kind::view);
      }
      if (!may_wait) continue;
      links_[earlier].waits = true;
      links_[index] = {earlier, links_[earlier].length + 1};
    }
  }

  bool waits(int step) const { return links_[step].waits; }
  int previous(int step) const { return links_[step].previous; }
  int length(int step) const { return links_[step].length; }

  /// Where the term of a view's gradient starts, if it is a box that covers much of the result.
  std::optional<Dims> corner_of(const Step& step) const {
    if (step.kind != Kind::array || !step.op->has_place) return std::nullopt;
    const Shapes in = arguments_.gather_shapes(step.shapes, arena_);
    const Shape& whole = in[1];
    if (in[0].size() != whole.size() || whole.empty() || element_count(in[0]) <= element_count(whole) / 4)
      return std::nullopt;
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

 private:
  struct Link {
    int previous = -1;
    int length = 1;
    bool waits = false;
  };

  struct Source {
    int step = -1;
    int readers = 0;
  };

  const Arguments& arguments_;
  const Plan& plan_;
  Arena& arena_;
  Items<Link> links_;  // by step
};

}  // namespace weft::detail
