#pragma once

#include <vector>

#include <weft/cuda/array.hpp>
#include <weft/cuda/schedule/runner.hpp>
#include <weft/cuda/shaped_trace.hpp>

namespace weft::detail::gpu {

/// What a thread keeps of one expression type: its Trace, the values of the current call, and a Runner for
/// each of the last few sets of shapes.
class Formula {
 public:
  Operands operands;

  template <class Node>
  static Formula& of() {
    Formula& formula = ThreadObjects::get<Formula, Node>();
    if (!formula.trace_) formula.replay<Node>();
    return formula;
  }

  /// Once `operands` are set. It throws if they do not fit the formula.
  Runner& runner() {
    key_ = operands.words;
    for (const Resident& input : operands.inputs) {
      key_.push_back(input.shape.size());
      key_.insert(key_.end(), input.shape.begin(), input.shape.end());
    }
    const auto matches = [&](const Kept& each) {
      return each.key == key_ && std::ranges::all_of(each.twins, [&](const auto& pair) {
               return operands.are_twins(pair.first, pair.second);
             });
    };
    const auto add = [&](auto& kept) {
      kept.emplace_front(key_, ShapedTrace(*trace_, outputs_, code_of_, operands));
    };
    return kept_.find_or_add(matches, add).runner;
  }

 private:
  struct Kept {
    std::vector<Index> key;
    std::vector<std::pair<int, int>> twins;
    Runner runner;

    Kept(std::vector<Index> given, const ShapedTrace& shaped)
        : key(std::move(given)),
          twins(shaped.twins),
          runner(shaped.trace, shaped.outputs, shaped.codes, true) {}
  };

  template <class Node>
  void replay() {
    const auto trace = std::make_shared<TraceFor<Node, GpuBackEnd>>();
    for_each_result(Node::replay(*trace, nullptr), [&](int node) { outputs_.push(node); });
    code_of_ = [annotated = trace.get()](int node) { return annotated->code(node); };
    trace_ = trace;
  }

  std::shared_ptr<const Trace> trace_;
  List<int> outputs_;
  std::function<const OpCode*(int)> code_of_;
  std::vector<Index> key_;
  Recent<Kept, 16> kept_;
};

}  // namespace weft::detail::gpu
