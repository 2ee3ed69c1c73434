// Generated from include/weft by `./dev single`. Do not edit.
//
// MIT License
//
// Copyright (c) 2026 The weft authors
//
// Permission is hereby granted, free of charge, to any person obtaining a copy
// of this software and associated documentation files (the "Software"), to deal
// in the Software without restriction, including without limitation the rights
// to use, copy, modify, merge, publish, distribute, sublicense, and/or sell
// copies of the Software, and to permit persons to whom the Software is
// furnished to do so, subject to the following conditions:
//
// The above copyright notice and this permission notice shall be included in all
// copies or substantial portions of the Software.
//
// THE SOFTWARE IS PROVIDED "AS IS", WITHOUT WARRANTY OF ANY KIND, EXPRESS OR
// IMPLIED, INCLUDING BUT NOT LIMITED TO THE WARRANTIES OF MERCHANTABILITY,
// FITNESS FOR A PARTICULAR PURPOSE AND NONINFRINGEMENT. IN NO EVENT SHALL THE
// AUTHORS OR COPYRIGHT HOLDERS BE LIABLE FOR ANY CLAIM, DAMAGES OR OTHER
// LIABILITY, WHETHER IN AN ACTION OF CONTRACT, TORT OR OTHERWISE, ARISING FROM,
// OUT OF OR IN CONNECTION WITH THE SOFTWARE OR THE USE OR OTHER DEALINGS IN THE
// SOFTWARE.

#pragma once

#include "weft.hpp"

// ---- weft/onnx.hpp
#ifndef WEFT_ONNX_HPP
#define WEFT_ONNX_HPP

// Running ONNX models, and writing weft's for other runtimes.

// <windows.h> defines these as macros.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

// ---- weft/interchange/onnx/export/export.hpp
#ifndef WEFT_INTERCHANGE_ONNX_EXPORT_EXPORT_HPP
#define WEFT_INTERCHANGE_ONNX_EXPORT_EXPORT_HPP

#include <vector>

namespace weft {

/// An ONNX model of opset 20, of what `outputs` need, or else the graph's own outputs. Inputs, outputs and
/// weights keep their names, and `dynamic` extents stay open. An input of unknown rank, an imported node and
/// an op of your own are each a ValueError.
WEFT_SHARED OnnxModel export_onnx(const Graph& graph, const std::vector<Value>& outputs = {});

/// The same for an expression or a model.
template <class Reflectable>
  requires requires(const Reflectable& source) { reflect(source); }
OnnxModel export_onnx(const Reflectable& source) {
  return export_onnx(reflect(source));
}

}  // namespace weft

#ifndef WEFT_COMPILED

// ---- weft/interchange/onnx/export/export_impl.hpp
#ifndef WEFT_INTERCHANGE_ONNX_EXPORT_EXPORT_IMPL_HPP
#define WEFT_INTERCHANGE_ONNX_EXPORT_EXPORT_IMPL_HPP

#include <algorithm>
#include <set>
#include <vector>

// ---- weft/interchange/onnx/export/elementwise.hpp
#ifndef WEFT_INTERCHANGE_ONNX_EXPORT_ELEMENTWISE_HPP
#define WEFT_INTERCHANGE_ONNX_EXPORT_ELEMENTWISE_HPP

// ---- weft/interchange/onnx/export/writer.hpp
#ifndef WEFT_INTERCHANGE_ONNX_EXPORT_WRITER_HPP
#define WEFT_INTERCHANGE_ONNX_EXPORT_WRITER_HPP

// ---- weft/interchange/exporting.hpp
#ifndef WEFT_INTERCHANGE_EXPORTING_HPP
#define WEFT_INTERCHANGE_EXPORTING_HPP

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

// The frame that every exporter shares. It walks the nodes that the outputs need, and has a framework's
// *writer* spell each as one or more of that framework's ops.
//
// A framework's *table* has a row for each of weft's ops that it can write. A composite with a row stays one
// node, where the row's `takes` agrees. Any other is opened, and its parts are written one by one.
namespace weft::detail::exporting {

/// Whether a row can write a composite whole. `readers` counts the uses of each node of the graph.
using TakesWhole = bool (*)(const GraphBuilder& graph, int node, const List<int>& readers);

template <class Writer>
struct Row {
  typename Writer::Written (*write)(const Writer& w) = nullptr;
  TakesWhole takes = nullptr;
};

template <class Writer>
class Table {
 public:
  /// `ops` are names parted by spaces. A later row replaces an earlier one.
  void add(std::string_view ops, decltype(Row<Writer>::write) write, TakesWhole takes = nullptr) {
    while (!ops.empty()) rows_[take_until(ops, " ")] = {write, takes};
  }

  /// Or null. An imported node has none, even if its op has the name of one of weft's.
  const Row<Writer>* find(const NodeRecord& node) const {
    const auto found = rows_.find(node.op);
    return found == rows_.end() || node.deferred ? nullptr : &found->second;
  }

 private:
  std::map<std::string_view, Row<Writer>> rows_;
};

/// How often the outputs, and the nodes that they need, read each node.
inline List<int> count_readers(const GraphBuilder& graph, const std::vector<int>& outputs) {
  List<int> readers(graph.size(), 0);
  for (const int output : outputs) ++readers[output];
  for (int node = graph.size() - 1; node >= 0; --node) {
    for (const int input : graph.operands(node)) readers[input] += readers[node] > 0 ? 1 : 0;
  }
  return readers;
}

/// The value of a floating-point literal.
inline std::optional<double> number_in(const NodeRecord& node) {
  if (node.info->kind != Kind::constant || !is_floating(node.dtype)) return std::nullopt;
  return node.literal.as<double>();
}

inline Tensor literal_in(const NodeRecord& node) {
  return visit_dtype(node.dtype, [&]<class T>(T) { return Tensor(node.literal.as<T>()); });
}

/// The one axis of a softmax or a batch norm that works on floats, counted as the node counts it.
inline std::optional<Index> only_axis(const GraphBuilder& graph, int node) {
  const Dims along = attributes_of<Axes>(graph, node).axis;
  const NodeRecord& x = graph[graph[node].inputs[0]];
  const bool fits = along.size() == 1 && is_floating(x.dtype) && x.dtype == graph.dtype(node);
  return fits ? std::optional(along[0]) : std::nullopt;
}

/// Whether an `elu` or a `leaky_relu` is what frameworks have: float32, with a literal for its second
/// operand.
inline bool has_literal_slope(const GraphBuilder& graph, int node, const List<int>& /*readers*/) {
  return graph.dtype(node) == DType::float32 && number_in(graph[graph[node].inputs[1]]);
}

/// Whether a batch norm is what frameworks fuse: float32, four given vectors of one length, and a literal
/// epsilon.
inline bool is_plain_batch_norm(const GraphBuilder& graph, int node) {
  const auto in = graph.operands(node);
  if (in.size() != 6 || graph.dtype(node) != DType::float32 || !only_axis(graph, node)) return false;
  const auto& shape = graph[in[1]].shape;
  const auto is_like_gamma = [&](int each) {
    return graph[each].shape == shape && graph.dtype(each) == DType::float32;
  };
  return shape && shape->size() == 1 && number_in(graph[in[5]]) &&
         std::ranges::all_of(in.subspan(1, 4), is_like_gamma);
}

/// One node on its way out, as a writer sees it. `W` names an array of the file that is being written.
template <class W>
struct NodeExport {
  using Written = W;

  std::string_view function;  // for errors
  const GraphBuilder& graph;
  const NodeRecord& node;
  std::vector<Written> in;  // the operands, which are written already
  bool is_output;
  std::set<std::string>& taken;  // every name in the graph or the file
  const List<bool>& needed;      // by node

  [[noreturn]] void refuse(const auto&... why) const {
    fail<ValueError>(function, ": the op ", node.op, " of node \"", node.name, "\" ", why...);
  }

  /// The result's shape, for an op that is written as a reshape, which can work out one extent.
  Shape shape_to_reshape_to() const {
    if (!node.shape || std::ranges::count(*node.shape, Index{dynamic}) > 1)
      refuse("needs all its extents but one to be known");
    return *node.shape;
  }

  template <class A>
  A attributes() const {
    return attributes_of<A>(graph, static_cast<int>(&node - graph.nodes.data()));
  }

  /// Of an op that works along one.
  Index axis() const { return attributes<Axes>().axis[0]; }

  const NodeRecord& operand(std::size_t input) const { return graph[node.inputs[input]]; }

  const Shape& shape(std::size_t input = 0) const {
    if (!operand(input).shape) refuse("needs the rank of operand ", input, " to be known");
    return *operand(input).shape;
  }

  const Shape& known_shape(std::size_t input = 0) const {
    if (!is_known(shape(input))) refuse("needs the shape of operand ", input, " to be known");
    return shape(input);
  }

  /// Takes `stem`, or else the first free one of it with `separator` and a number.
  std::string claim(const std::string& stem, std::string_view separator) const {
    std::string name = stem;
    for (int number = 1; !taken.insert(name).second; ++number) name = text(stem, separator, number);
    return name;
  }
};

/// The first operand, a vector, shaped to broadcast along one axis of the second.
auto write_along(const auto& w, Index axis) {
  Dims shape = Dims::filled(static_cast<int>(axis < 0 ? -axis : w.shape(1).size() - axis), 1);
  shape[0] = -1;
  return shape.size() == 1 ? w.in[0] : w.reshape(w.in[0], shape);
}

/// The rows that need only a writer's `reshape`, `concat`, `pad` and `cast`.
template <class Writer>
void add_common_rows(Table<Writer>& table) {
  table.add("AlongAxis", [](const Writer& w) { return write_along(w, w.axis()); });
  table.add("Concat", [](const Writer& w) { return w.concat(w.in, w.axis()); });
  table.add("Pad", [](const Writer& w) {
    const auto padding = w.template attributes<PadOptions>();
    return w.pad(w.in[0], padding.before, padding.after, padding.value);
  });
  table.add("RoundNarrow", [](const Writer& w) {
    const bool is_bfloat16 = w.template attributes<RoundNarrow::Attributes>().is_bfloat16;
    return w.cast(w.cast(w.in[0], is_bfloat16 ? DType::bfloat16 : DType::float16), w.node.dtype);
  });
}

/// Writes what `outputs` need, or else the graph's own outputs. `families` fill the table. An `exporter`
/// writes one node in `write(node, row)`, where the row may be null, and makes the file in `finish(outputs)`.
template <class Writer>
auto export_with(auto exporter, std::initializer_list<void (*)(Table<Writer>&)> families,
                 std::string_view function, const Graph& whole, const std::vector<Value>& outputs) {
  using Written = typename Writer::Written;
  Table<Writer> table;
  add_common_rows(table);
  for (const auto add_family : families) add_family(table);
  const GraphBuilder& source = builder_of(whole);
  const std::lock_guard lock(source.mutex);
  std::vector<int> wanted = output_nodes(whole, outputs);
  const List<int> readers = count_readers(source, wanted);
  const auto opened = open_for_export(source, wanted, [&](int node) {
    const auto* row = table.find(source[node]);
    return row != nullptr && row->takes != nullptr && row->takes(source, node, readers);
  });
  const GraphBuilder& graph = *opened;
  const List<bool> needed = needed_nodes(graph, wanted);
  const std::set<int> is_output(wanted.begin(), wanted.end());
  std::set<std::string> taken;
  for (const NodeRecord& node : graph.nodes) taken.insert(node.name);
  List<Written> written(graph.size());
  const auto written_for = [&](const std::vector<int>& nodes) {
    std::vector<Written> all;
    for (const int node : nodes) all.push_back(written[node]);
    return all;
  };
  for (int node = 0; node < graph.size(); ++node) {
    if (!needed[node]) continue;
    written[node] = exporter.write({function, graph, graph[node], written_for(graph[node].inputs),
                                    is_output.contains(node), taken, needed},
                                   table.find(graph[node]));
  }
  return exporter.finish(written_for(wanted));
}

}  // namespace weft::detail::exporting
#endif

// ---- weft/interchange/onnx/export/subgraphs.hpp
#ifndef WEFT_INTERCHANGE_ONNX_EXPORT_SUBGRAPHS_HPP
#define WEFT_INTERCHANGE_ONNX_EXPORT_SUBGRAPHS_HPP

#include <functional>

// ---- weft/interchange/onnx/export/arrays.hpp
#ifndef WEFT_INTERCHANGE_ONNX_EXPORT_ARRAYS_HPP
#define WEFT_INTERCHANGE_ONNX_EXPORT_ARRAYS_HPP

#include <algorithm>
#include <initializer_list>
#include <numeric>

// ---- weft/interchange/onnx/export/terms.hpp
#ifndef WEFT_INTERCHANGE_ONNX_EXPORT_TERMS_HPP
#define WEFT_INTERCHANGE_ONNX_EXPORT_TERMS_HPP

#include <limits>
#include <optional>
#include <string_view>

// ---- weft/interchange/onnx/export/draft.hpp
#ifndef WEFT_INTERCHANGE_ONNX_EXPORT_DRAFT_HPP
#define WEFT_INTERCHANGE_ONNX_EXPORT_DRAFT_HPP

#include <concepts>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// A model while it is being written. Its values are numbered *terms*, and its nodes are *steps*. Writers add
// steps freely: equal ones are merged here, and finishing.hpp drops the unused ones and hands out the names.
namespace weft::detail::onnx_export {

class Draft;
struct TermFacts;

/// One value of a Draft. By default, an operand that is left out.
struct Term {
  Draft* draft = nullptr;
  int id = -1;
  DType dtype = DType::float32;

  bool exists() const { return id >= 0; }
  TermFacts& facts() const;
  const Shape& shape() const;
  int rank() const { return shape().size(); }
};

using Terms = std::vector<Term>;
using Integers = std::vector<Index>;

struct TermFacts {
  std::string name{};  ///< Others may want the same.
  Shape shape{};
  bool is_named = false;                  ///< After one of weft's nodes.
  std::shared_ptr<const Tensor> value{};  ///< Of an initializer.
  // Either of these gives the extents without computing the term.
  Term twin{};
  Terms sizes{};
};

struct Attribute : OnnxAttribute {
  using Type = OnnxAttributeType;

  Attribute(const char* key, std::integral auto value)
      : OnnxAttribute{.name = key, .i = value, .type = Type::i} {}
  Attribute(const char* key, float value) : OnnxAttribute{.name = key, .f = value, .type = Type::f} {}
  Attribute(const char* key, const char* value) : OnnxAttribute{.name = key, .s = value, .type = Type::s} {}
  Attribute(const char* key, Integers values)
      : OnnxAttribute{.name = key, .ints = std::move(values), .type = Type::ints} {}
};

using Attributes = std::vector<Attribute>;

struct Body;

struct Step {
  std::string op;
  Terms inputs;
  Attributes attributes{};
  std::shared_ptr<Body> body{};
  Terms outputs{};
};

/// The main graph, or a loop's.
struct Body {
  Terms inputs;
  Terms outputs;
  std::vector<Step> steps;
  std::multimap<std::pair<std::string, std::vector<int>>, std::size_t> positions;  // by op and inputs
};

struct ResultType {
  DType dtype;
  Shape shape;
};

class Draft {
 public:
  std::string scope;  ///< The name of weft's node that is being written.

  int size() const { return static_cast<int>(facts_.size()); }
  TermFacts& facts(int id) { return facts_[static_cast<std::size_t>(id)]; }
  Body& body() { return *open_.back(); }

  Term term(DType dtype, TermFacts facts) {
    facts_.push_back(std::move(facts));
    return {this, size() - 1, dtype};
  }

  WEFT_SHARED Term constant(Tensor value) {
    const auto [known, is_new] = constants_.try_emplace(text(value.dtype(), value.shape(), bytes_of(value)));
    if (!is_new) return known->second;
    const auto held = std::make_shared<const Tensor>(std::move(value));
    return known->second = term(held->dtype(), {.name = "constant", .shape = held->shape(), .value = held});
  }

  /// A scalar.
  WEFT_SHARED Term number(DType dtype, double value) {
    return constant(
        visit_dtype(dtype, [&]<class T>(T) { return Tensor(checked_number<T>("export_onnx", value)); }));
  }

  /// A vector.
  WEFT_SHARED Term integers(const Integers& values) {
    Tensor tensor(DType::int64, {values.size()});
    std::ranges::copy(values, tensor.data<Index>());
    return constant(std::move(tensor));
  }

  /// Returns the step's outputs.
  WEFT_SHARED Terms add(Step step, const std::vector<ResultType>& results) {
    std::pair key(step.op, std::vector<int>{});
    for (const Term& input : step.inputs) key.second.push_back(input.id);
    for (const auto& each : open_) {
      for (auto [at, end] = each->positions.equal_range(key); at != end; ++at) {
        const Step& known = each->steps[at->second];
        if (known.attributes == step.attributes) return known.outputs;
      }
    }
    for (const auto& [dtype, shape] : results)
      step.outputs.push_back(term(dtype, {.name = scope + '/' + step.op, .shape = shape}));
    if (!step.body) body().positions.emplace(std::move(key), body().steps.size());
    return body().steps.emplace_back(std::move(step)).outputs;
  }

  /// A new term with the same value.
  WEFT_SHARED Term copy(const Term& x, std::string name) {
    const Term result = term(x.dtype, {.name = std::move(name), .shape = x.shape()});
    body().steps.push_back({.op = "Identity", .inputs = {x}, .outputs = {result}});
    return result;
  }

  /// Until `close_body`, steps go into a graph inside the present one.
  void open_body() { open_.push_back(std::make_shared<Body>()); }

  std::shared_ptr<Body> close_body() {
    std::shared_ptr<Body> closed = std::move(open_.back());
    open_.pop_back();
    return closed;
  }

 private:
  std::deque<TermFacts> facts_;
  std::vector<std::shared_ptr<Body>> open_{std::make_shared<Body>()};
  std::map<std::string, Term> constants_;
};

inline TermFacts& Term::facts() const { return draft->facts(id); }
inline const Shape& Term::shape() const { return facts().shape; }

}  // namespace weft::detail::onnx_export
#endif

// Elementwise formulas on terms, as in `where(x < 0, 1 - x, exp(x))`. Each operator or function adds a step.
// Arithmetic on single int64 constants is worked out instead, so that known extents stay known.
namespace weft::detail::onnx_export {

/// A step with one result, which has the first input's type unless one is given.
WEFT_SHARED inline Term call(std::string_view op, const Terms& inputs, const Shape& shape,
                             Attributes attributes = {}, std::optional<DType> dtype = {}) {
  return inputs[0].draft->add({std::string(op), inputs, std::move(attributes)},
                              {{dtype.value_or(inputs[0].dtype), shape}})[0];
}

/// The same for an op that broadcasts its inputs.
WEFT_SHARED inline Term elementwise(std::string_view op, const Terms& inputs, Attributes attributes = {},
                                    std::optional<DType> dtype = {}) {
  Shape shape;
  for (const Term& input : inputs) shape = broadcast_shapes(op, shape, input.shape());
  return call(op, inputs, shape, std::move(attributes), dtype);
}

inline Term number_like(const Term& x, double value) { return x.draft->number(x.dtype, value); }

/// The value of an int64 constant of one element.
inline std::optional<Index> known_integer(const Term& x) {
  const auto& value = x.facts().value;
  if (!value || x.facts().is_named || x.dtype != DType::int64 || value->size() != 1) return std::nullopt;
  return *value->data<Index>();
}

/// An operand of a formula. A number takes the type of the term beside it.
// NOLINTBEGIN(google-explicit-constructor)
struct TermOrNumber {
  Term term{};
  double number = 0;

  TermOrNumber(const Term& given) : term(given) {}
  template <class Number>
    requires std::is_arithmetic_v<Number>
  TermOrNumber(Number given) : number(static_cast<double>(given)) {}

  Term beside(const TermOrNumber& other) const {
    return term.exists() ? term : number_like(other.term, number);
  }
};
// NOLINTEND(google-explicit-constructor)

inline Term cast(const Term& x, DType to) {
  return x.dtype == to ? x : elementwise("Cast", {x}, {{"to", static_cast<Index>(to_onnx_type(to))}}, to);
}

/// In a type that every op and runtime has: floats, int32 or int64.
inline Term widened(const Term& x) {
  if (is_floating(x.dtype) || x.dtype == DType::int32) return x;
  return cast(x, size_of(x.dtype) < 4 ? DType::int32 : DType::int64);
}

/// An op of two operands. `fold` is for small integers, such as extents.
WEFT_SHARED inline Term arithmetic(std::string_view op, const TermOrNumber& left, const TermOrNumber& right,
                                   Index (*fold)(Index, Index)) {
  const Term a = left.beside(right);
  const Term b = right.beside(left);
  const auto is_small = [](const Term& x) {
    const auto value = known_integer(x);
    return value && x.rank() <= 1 && *value > -(Index{1} << 31) && *value < Index{1} << 31;
  };
  if (is_small(a) && is_small(b)) {
    const Index result = fold(*known_integer(a), *known_integer(b));
    return a.rank() + b.rank() == 0 ? a.draft->constant(Tensor(result)) : a.draft->integers({result});
  }
  const auto changes_nothing = [&](const Term& x, const Term& other) {
    const bool adds = op == "Add" || op == "Sub";
    return (adds || op == "Mul" || op == "Div") && known_integer(x) == (adds ? 0 : 1) &&
           x.rank() <= other.rank();
  };
  if (changes_nothing(b, a)) return a;
  if ((op == "Add" || op == "Mul") && changes_nothing(a, b)) return b;
  return elementwise(op, {a, b});
}

inline Term operator+(const TermOrNumber& a, const TermOrNumber& b) {
  return arithmetic("Add", a, b, [](Index x, Index y) { return x + y; });
}
inline Term operator-(const TermOrNumber& a, const TermOrNumber& b) {
  return arithmetic("Sub", a, b, [](Index x, Index y) { return x - y; });
}
inline Term operator*(const TermOrNumber& a, const TermOrNumber& b) {
  return arithmetic("Mul", a, b, [](Index x, Index y) { return x * y; });
}
inline Term operator/(const TermOrNumber& a, const TermOrNumber& b) {
  return arithmetic("Div", a, b, [](Index x, Index y) { return y == 0 ? 0 : x / y; });
}
inline Term operator-(const Term& x) { return is_floating(x.dtype) ? elementwise("Neg", {x}) : 0 - x; }

inline Term minimum(const TermOrNumber& a, const TermOrNumber& b) { return arithmetic("Min", a, b, lesser); }
inline Term maximum(const TermOrNumber& a, const TermOrNumber& b) { return arithmetic("Max", a, b, greater); }

inline Term compared(std::string_view op, const TermOrNumber& a, const TermOrNumber& b) {
  return elementwise(op, {a.beside(b), b.beside(a)}, {}, DType::boolean);
}
inline Term equal(const TermOrNumber& a, const TermOrNumber& b) { return compared("Equal", a, b); }
inline Term operator<(const TermOrNumber& a, const TermOrNumber& b) { return compared("Less", a, b); }
inline Term operator>(const TermOrNumber& a, const TermOrNumber& b) { return compared("Greater", a, b); }
inline Term operator<=(const TermOrNumber& a, const TermOrNumber& b) { return compared("LessOrEqual", a, b); }
inline Term operator>=(const TermOrNumber& a, const TermOrNumber& b) {
  return compared("GreaterOrEqual", a, b);
}

inline Term operator!(const Term& x) { return elementwise("Not", {x}); }
inline Term operator~(const Term& x) { return elementwise("BitwiseNot", {x}); }
inline Term operator&(const Term& a, const Term& b) {
  return elementwise(a.dtype == DType::boolean ? "And" : "BitwiseAnd", {a, b});
}
inline Term operator|(const Term& a, const Term& b) {
  return elementwise(a.dtype == DType::boolean ? "Or" : "BitwiseOr", {a, b});
}
inline Term operator^(const Term& a, const Term& b) {
  return elementwise(a.dtype == DType::boolean ? "Xor" : "BitwiseXor", {a, b});
}

// Of unsigned integers.
inline Term operator<<(const Term& x, const TermOrNumber& count) {
  return elementwise("BitShift", {x, count.beside(x)}, {{"direction", "LEFT"}});
}
inline Term operator>>(const Term& x, const TermOrNumber& count) {
  return elementwise("BitShift", {x, count.beside(x)}, {{"direction", "RIGHT"}});
}

/// Of integers, with the divisor's sign.
inline Term modulo(const Term& a, const Term& b) { return elementwise("Mod", {a, b}); }

WEFT_SHARED inline Term where(const Term& condition, const TermOrNumber& yes, const TermOrNumber& no) {
  const Term a = yes.beside(no);
  const Term wide = widened(a);
  return cast(elementwise("Where", {condition, wide, widened(no.beside(yes))}, {}, wide.dtype), a.dtype);
}

inline Term abs(const Term& x) { return elementwise("Abs", {x}); }
inline Term sign(const Term& x) { return elementwise("Sign", {x}); }
inline Term sqrt(const Term& x) { return elementwise("Sqrt", {x}); }
inline Term exp(const Term& x) { return elementwise("Exp", {x}); }
inline Term log(const Term& x) { return elementwise("Log", {x}); }
inline Term sin(const Term& x) { return elementwise("Sin", {x}); }
inline Term cos(const Term& x) { return elementwise("Cos", {x}); }
inline Term is_nan(const Term& x) { return elementwise("IsNaN", {x}, {}, DType::boolean); }
inline Term is_inf(const Term& x) { return elementwise("IsInf", {x}, {}, DType::boolean); }

inline Term negated_where(const Term& condition, const Term& x) {
  return x * where(condition, -1, number_like(x, 1));
}

/// `a / b`, but 0 where `b` is 0.
inline Term quotient_or_zero(const Term& a, const Term& b) {
  return where(equal(b, 0), 0, a / (is_floating(b.dtype) ? b : where(equal(b, 0), 1, b)));
}

/// `widened`, in the same order even for uint64. `unordered` undoes it.
inline Term ordered(const Term& x) {
  if (x.dtype != DType::uint64) return widened(x);
  return widened(x) ^ x.draft->constant(Tensor(std::numeric_limits<Index>::lowest()));
}

inline Term unordered(const Term& x, DType dtype) {
  return cast(dtype == DType::uint64 ? ordered(cast(x, dtype)) : x, dtype);
}

}  // namespace weft::detail::onnx_export
#endif

// Ops on whole terms. A *size* is an extent as a term: an int64 vector of one element, which is a constant
// wherever the extent is known. So one formula serves known and open extents. An axis may be negative.
namespace weft::detail::onnx_export {

using Sizes = Terms;

inline int axis_of(const Term& x, Index axis) { return resolve_axis("export_onnx", axis, x.rank()); }

inline Integers listed(const Dims& numbers) { return {numbers.begin(), numbers.end()}; }

inline Integers listed(AxisSet axes) {
  Integers all;
  for (int axis = 0; axis < max_rank; ++axis) {
    if (axes.has(axis)) all.push_back(axis);
  }
  return all;
}

inline Term size_like(const Term& any, Index extent) { return any.draft->integers({extent}); }

WEFT_SHARED inline Term extent(const Term& x, Index axis) {
  const int at = axis_of(x, axis);
  const TermFacts& facts = x.facts();
  if (facts.shape[at] != dynamic) return size_like(x, facts.shape[at]);
  if (!facts.sizes.empty()) return facts.sizes.begin()[at];
  if (facts.twin.exists()) return extent(facts.twin, at);
  return call("Shape", {x}, {1}, {{"start", at}, {"end", at + 1}}, DType::int64);
}

/// Of the axes from `first` up to `last`.
WEFT_SHARED inline Sizes sizes_of(const Term& x, int first = 0, int last = max_rank) {
  Sizes sizes;
  for (int axis = first; axis < lesser(last, x.rank()); ++axis) sizes.push_back(extent(x, axis));
  return sizes;
}

inline Sizes joined(std::initializer_list<Sizes> parts) {
  Sizes all;
  for (const Sizes& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

inline Term product(Draft& draft, const Sizes& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), draft.integers({1}),
                         [](const Term& a, const Term& b) { return a * b; });
}

inline Term count_of(const Term& x) { return product(*x.draft, sizes_of(x)); }

inline Shape shape_with(const Sizes& sizes) {
  Shape shape;
  for (const Term& size : sizes) shape.push_back(known_integer(size).value_or(dynamic));
  return shape;
}

/// Nothing unless all are constants.
inline std::optional<Integers> known_integers(const Sizes& sizes) {
  Integers all;
  for (const Term& size : sizes) {
    if (!known_integer(size)) return std::nullopt;
    all.push_back(*known_integer(size));
  }
  return all;
}

WEFT_SHARED inline Term as_vector(Draft& draft, const Sizes& sizes) {
  if (const auto known = known_integers(sizes)) return draft.integers(*known);
  return sizes.size() == 1 ? sizes[0] : call("Concat", sizes, {sizes.size()}, {{"axis", 0}});
}

WEFT_SHARED inline Term shape_of(const Term& x) {
  if (is_known(x.shape()) || !x.facts().sizes.empty()) return as_vector(*x.draft, sizes_of(x));
  return x.facts().twin.exists() ? shape_of(x.facts().twin)
                                 : call("Shape", {x}, {x.rank()}, {}, DType::int64);
}

/// One size may be the constant -1, which stands for the rest.
WEFT_SHARED inline Term reshape(const Term& x, const Sizes& sizes) {
  const Shape shape = shape_with(sizes);
  const auto open = std::ranges::count(shape, dynamic);
  if (open <= 1 && shape == x.shape()) return x;
  if (open <= 1 && std::ranges::count(shape, 0) == 0)
    return call("Reshape", {x, x.draft->integers(listed(shape))}, shape);
  return call("Reshape", {x, as_vector(*x.draft, sizes)}, shape, {{"allowzero", 1}});
}

inline Term reshape_like(const Term& x, const Term& like) { return reshape(x, sizes_of(like)); }
inline Term flat(const Term& x) { return reshape(x, {count_of(x)}); }

inline Term as_scalar(const Term& size) {
  return known_integer(size) ? size.draft->constant(Tensor(*known_integer(size))) : reshape(size, {});
}

/// The axes count in the result.
WEFT_SHARED inline Term unsqueeze(const Term& x, const Dims& axes) {
  if (axes.empty()) return x;
  return call("Unsqueeze", {x, x.draft->integers(listed(axes))}, ExpandDims::shape({axes}, {&x.shape(), 1}));
}

WEFT_SHARED inline Term squeeze(const Term& x, const Dims& axes) {
  if (axes.empty()) return x;
  return call("Squeeze", {x, x.draft->integers(listed(axes))}, Squeeze::shape({axes}, {&x.shape(), 1}));
}

/// A vector, shaped to broadcast along one of `rank` axes.
inline Term laid_along(const Term& vector, int axis, int rank) {
  Dims others = order_moving(rank, 0, 0);
  others.erase(axis);
  return unsqueeze(vector, others);
}

WEFT_SHARED inline Term transpose(const Term& x, const Dims& order) {
  if (std::ranges::is_sorted(order)) return x;
  return call("Transpose", {x}, Transpose<false>::permuted({order}, x.shape()), {{"perm", listed(order)}});
}

inline Term move_axis(const Term& x, Index from, Index to) {
  return transpose(x, order_moving(x.rank(), axis_of(x, from), axis_of(x, to)));
}

inline Term transposed(const Term& matrices) { return move_axis(matrices, -1, -2); }

/// Broadcasts both ways, with the `extents` of which `shape` is known.
WEFT_SHARED inline Term expand_to(const Term& x, const Term& extents, const Shape& shape) {
  if (is_known(shape) && is_known(x.shape()) && broadcasts_to(shape, x.shape())) return x;
  return call("Expand", {x, extents}, broadcast_shapes("Expand", x.shape(), shape));
}

inline Term expand(const Term& x, const Sizes& sizes) {
  return expand_to(x, as_vector(*x.draft, sizes), shape_with(sizes));
}

inline bool are_twins(const Term& a, const Term& b) { return shape_of(a).id == shape_of(b).id; }

inline Term expand_like(const Term& x, const Term& like) {
  return are_twins(x, like) ? x : expand_to(x, shape_of(like), like.shape());
}

/// Its extents can be read without making it.
WEFT_SHARED inline Term filled(const Term& value, const Sizes& sizes) {
  const Term result = expand(value, sizes);
  if (!is_known(result.shape())) result.facts().sizes = sizes;
  return result;
}

/// The vector 0, 1 and so on, below a size.
WEFT_SHARED inline Term count_to(const Term& size) {
  return call("Range", {number_like(size, 0), as_scalar(size), number_like(size, 1)}, shape_with({size}));
}

/// Each element's position among all.
inline Term positions_in(Draft& draft, const Sizes& sizes) {
  return reshape(count_to(product(draft, sizes)), sizes);
}

WEFT_SHARED inline Term concat(const Terms& parts, Index axis) {
  std::vector<Shape> shapes;
  for (const Term& part : parts) shapes.push_back(part.shape());
  return parts.size() == 1 ? parts[0]
                           : call("Concat", parts, Concat::shape({{axis}}, shapes), {{"axis", axis}});
}

/// `length` elements along an axis, which must all be there.
WEFT_SHARED inline Term cut(const Term& x, Index axis, const TermOrNumber& first, const Term& length,
                            const TermOrNumber& step = 1) {
  const Term zero = size_like(x, 0);
  const Term begin = zero + first;
  if (known_integer(begin) == 0 && known_integer(zero + step) == 1 && length.id == extent(x, axis).id)
    return x;
  Shape shape = x.shape();
  shape[axis_of(x, axis)] = shape_with({length})[0];
  return call("Slice", {x, begin, begin + length * step, size_like(x, axis), zero + step}, shape);
}

WEFT_SHARED inline Term flip(const Term& x, const Integers& axes) {
  if (axes.empty()) return x;
  const auto each = [&](Index value) { return x.draft->integers(Integers(axes.size(), value)); };
  return call("Slice",
              {x, each(-1), each(std::numeric_limits<Index>::lowest()), x.draft->integers(axes), each(-1)},
              x.shape());
}

/// A negative margin cuts elements off.
WEFT_SHARED inline Term pad(const Term& x, const Sizes& before, const Sizes& after, double value = 0,
                            const char* mode = "constant") {
  const Sizes margins = joined({before, after});
  if (known_integers(margins) == Integers(margins.size(), 0)) return x;
  Sizes sizes = sizes_of(x);
  for (std::size_t axis = 0; axis < sizes.size(); ++axis)
    sizes[axis] = sizes[axis] + before[axis] + after[axis];
  Terms inputs{widened(x), as_vector(*x.draft, margins)};
  if (value != 0) inputs.push_back(widened(number_like(x, value)));
  return cast(call("Pad", inputs, shape_with(sizes), {{"mode", mode}}), x.dtype);
}

WEFT_SHARED inline Term gather(const Term& x, const Term& indices, Index axis) {
  const Shape in[]{x.shape(), indices.shape()};
  return call("Gather", {x, indices}, Gather::shape({{axis}}, in), {{"axis", axis}});
}

inline Term take_along(const Term& x, const Term& indices, Index axis) {
  return call("GatherElements", {x, indices}, indices.shape(), {{"axis", axis}});
}

/// `reduction` is "none" to overwrite, or "add".
inline Term put_along(const Term& x, const Term& indices, const Term& updates, Index axis,
                      const char* reduction) {
  return call("ScatterElements", {x, indices, updates}, x.shape(),
              {{"axis", axis}, {"reduction", reduction}});
}

/// Zeros of these sizes, with each value added at its row-major position.
WEFT_SHARED inline Term added_at(const Term& values, const Term& positions, const Sizes& sizes) {
  const Term zeros = filled(number_like(values, 0), {product(*values.draft, sizes)});
  return reshape(put_along(zeros, flat(positions), flat(values), 0, "add"), sizes);
}

/// `op` is such as ReduceSum.
WEFT_SHARED inline Term reduce(std::string_view op, const Term& x, const Integers& axes, bool keeps_axes) {
  if (axes.empty()) return x;
  Shape shape = x.shape();
  for (const Index axis : axes) shape[axis_of(x, axis)] = 1;
  if (!keeps_axes) shape = Squeeze::shape({axes}, {&shape, 1});
  return call(op, {x, x.draft->integers(axes)}, shape, {{"keepdims", keeps_axes}});
}

/// It keeps the axes.
inline Term sum(const Term& x, const Integers& axes) { return reduce("ReduceSum", x, axes, true); }

/// Of all of some bools, as a scalar.
inline Term any(const Term& x) {
  return x.rank() == 0
             ? x
             : reduce("ReduceSum", cast(x, DType::int64), listed(AxisSet{(1U << x.rank()) - 1}), false) > 0;
}

/// `op` is ArgMax or ArgMin.
WEFT_SHARED inline Term place_of(std::string_view op, const Term& x, Index axis, bool keeps_axis) {
  Shape shape = x.shape();
  shape[axis_of(x, axis)] = 1;
  if (!keeps_axis) shape.erase(axis_of(x, axis));
  return call(op, {ordered(x)}, shape, {{"axis", axis}, {"keepdims", keeps_axis}}, DType::int64);
}

/// The `count` greatest or least along an axis, in order, and their positions.
WEFT_SHARED inline Terms top(const Term& x, const Term& count, Index axis, bool greatest) {
  Shape shape = x.shape();
  shape[axis_of(x, axis)] = shape_with({count})[0];
  const Term keys = ordered(x);
  const Terms found = x.draft->add({"TopK", {keys, count}, {{"axis", axis}, {"largest", greatest}}},
                                   {{keys.dtype, shape}, {DType::int64, shape}});
  return {unordered(found[0], x.dtype), found[1]};
}

WEFT_SHARED inline Term matmul(const Term& a, const Term& b) {
  const Shape in[]{a.shape(), b.shape()};
  return cast(call("MatMul", {widened(a), widened(b)}, MatMul::shape({}, in)), a.dtype);
}

/// Sums `x` down to the shape of `like`, which broadcasts to it. An open extent may turn out to be 1.
WEFT_SHARED inline Term sum_like(Term x, const Term& like) {
  if (are_twins(x, like)) return x;
  const int lead = x.rank() - like.rank();
  Integers certain, possible;
  Sizes open;
  for (int axis = 0; axis < like.rank(); ++axis) {
    if (x.shape()[lead + axis] == 1 || extent(x, lead + axis).id == extent(like, axis).id) continue;
    if (like.shape()[axis] == 1) certain.push_back(axis);
    if (like.shape()[axis] != dynamic) continue;
    possible.push_back(axis);
    open.push_back(extent(like, axis));
  }
  x = sum(reduce("ReduceSum", x, listed(AxisSet{(1U << lead) - 1}), false), certain);
  if (possible.empty()) return x;
  const Term axes = call("Compress", {x.draft->integers(possible), equal(as_vector(*x.draft, open), 1)},
                         {dynamic}, {{"axis", 0}});
  return call("ReduceSum", {x, axes}, like.shape(), {{"noop_with_empty_axes", 1}});
}

}  // namespace weft::detail::onnx_export
#endif

// ONNX's Loop and Scan, with a body that a function writes. It may read any outer term.
namespace weft::detail::onnx_export {

/// What a body gives.
struct Turn {
  Terms states;     ///< For the next turn. Each keeps its shape.
  Terms stacked{};  ///< Values to collect along a new first axis.
  Term goes_on{};   ///< A bool scalar, if a Loop may end early.
};

inline Term body_input(Draft& draft, const char* role, DType dtype, const Shape& shape,
                       const Term& twin = {}) {
  return draft.body().inputs.emplace_back(
      draft.term(dtype, {.name = draft.scope + '/' + role, .shape = shape, .twin = twin}));
}

inline Terms state_inputs(Draft& draft, const Terms& starts) {
  Terms states;
  for (const Term& start : starts)
    states.push_back(body_input(draft, "state", start.dtype, start.shape(), start));
  return states;
}

/// Ends the open body and adds its step. Returns the last states, and then the stacks.
WEFT_SHARED inline Terms close_loop(Draft& draft, Step step, const Terms& starts, const Turn& turn,
                                    Index count) {
  Body& body = draft.body();
  for (const Term& given :
       joined({turn.goes_on.exists() ? Terms{turn.goes_on} : Terms{}, turn.states, turn.stacked})) {
    const auto makes_it = [&](const Step& each) { return each.outputs[0].id == given.id; };
    const bool serves = std::ranges::any_of(body.steps, makes_it) &&
                        std::ranges::count(body.outputs, given.id, &Term::id) == 0;
    body.outputs.push_back(serves ? given : draft.copy(given, draft.scope + "/next"));
  }
  step.body = draft.close_body();
  std::vector<ResultType> results;
  for (const Term& start : starts) results.push_back({start.dtype, start.shape()});
  for (const Term& value : turn.stacked)
    results.emplace_back(ResultType{value.dtype, value.shape()}).shape.insert(0, count);
  return draft.add(std::move(step), results);
}

/// `count` is a size. `body` gets the turn's number, as a scalar, and the states. `goes_on` holds before the
/// first turn, for a loop that may end early.
WEFT_SHARED inline Terms repeat(const Term& count, const Terms& starts,
                                const std::function<Turn(const Term&, const Terms&)>& body,
                                const Term& goes_on = {}) {
  Draft& draft = *count.draft;
  Step step{"Loop", joined({{as_scalar(count), goes_on}, starts})};
  draft.open_body();
  const Term number = body_input(draft, "turn", DType::int64, {});
  const Term holds = body_input(draft, "goes_on", DType::boolean, {});
  Turn turn = body(number, state_inputs(draft, starts));
  if (!turn.goes_on.exists()) turn.goes_on = holds;
  return close_loop(draft, std::move(step), starts, turn,
                    goes_on.exists() ? dynamic : shape_with({count})[0]);
}

/// Along the first axes of `sequences`. `body` gets the states and the items. The stacks are in the order of
/// the sequences, even if the turns are `reversed`.
WEFT_SHARED inline Terms scan(const Terms& starts, const Terms& sequences, bool reversed,
                              const std::function<Turn(const Terms&, const Terms&)>& body) {
  Draft& draft = *sequences[0].draft;
  draft.open_body();
  const Terms states = state_inputs(draft, starts);
  Terms items;
  for (const Term& sequence : sequences) {
    Shape shape = sequence.shape();
    shape.erase(0);
    items.push_back(body_input(draft, "item", sequence.dtype, shape));
  }
  const Turn turn = body(states, items);
  Step step{"Scan", joined({starts, sequences}), {{"num_scan_inputs", std::ssize(sequences)}}};
  if (reversed) step.attributes.emplace_back("scan_input_directions", Integers(sequences.size(), 1));
  if (reversed && !turn.stacked.empty())
    step.attributes.emplace_back("scan_output_directions", Integers(turn.stacked.size(), 1));
  return close_loop(draft, std::move(step), starts, turn, sequences[0].shape()[0]);
}

}  // namespace weft::detail::onnx_export
#endif

namespace weft::detail::onnx_export {

/// For each of an array's axes. An empty list means zeros.
inline Sizes margins_of(const Term& x, const Dims& margins) {
  Sizes sizes;
  for (int axis = 0; axis < x.rank(); ++axis)
    sizes.push_back(size_like(x, margins.empty() ? 0 : margins[axis]));
  return sizes;
}

/// One of weft's nodes on its way into a Draft. Every rank is known.
struct Writer : exporting::NodeExport<Term> {
  Draft& draft;

  const Shape& result_shape() const { return *node.shape; }

  /// The node as one ONNX op.
  Term as(std::string_view op, const Terms& inputs, Attributes attributes = {}) const {
    return call(op, inputs, result_shape(), std::move(attributes), node.dtype);
  }

  /// The node's only axis, counted from the start of an operand.
  int axis_in(std::size_t input = 0) const { return axis_of(in[input], axis()); }

  Integers axes_in(std::size_t input = 0) const {
    return listed(attributes<Axes>().resolve(node.op, in[input].rank()));
  }

  // What the rows of every framework need.
  static Term cast(const Term& x, DType to) { return onnx_export::cast(x, to); }
  static Term concat(const Terms& parts, Index axis) { return onnx_export::concat(parts, axis); }
  static Term pad(const Term& x, const Dims& before, const Dims& after, double value) {
    return onnx_export::pad(x, margins_of(x, before), margins_of(x, after), value);
  }
  static Term reshape(const Term& x, const Dims& shape) {
    Sizes sizes;
    for (const Index each : shape) sizes.push_back(size_like(x, each));
    return onnx_export::reshape(x, sizes);
  }
};

using Exporters = exporting::Table<Writer>;

/// Whether a composite works on floats, with its first operand in its result's type.
inline bool keeps_floats(const GraphBuilder& graph, int node, const List<int>& /*readers*/) {
  return is_floating(graph.dtype(node)) && graph.dtype(graph[node].inputs[0]) == graph.dtype(node);
}

}  // namespace weft::detail::onnx_export
#endif

// ONNX's spelling of weft's arithmetic, comparisons and activations.
namespace weft::detail::onnx_export {

/// ONNX shifts only unsigned integers, and leaves a count that is out of range to the runtime.
WEFT_SHARED inline Term write_shift(const Writer& w) {
  const Term& x = w.in[0];
  const Term count = cast(w.in[1], DType::uint64);
  const Term fits = count < 8 * size_of(x.dtype);
  const auto shifted = [&](const Term& bits) {
    const Term wide = cast(bits, DType::uint64);
    const Term safe = minimum(count, 63);
    return where(fits, cast(w.node.op == "LeftShift" ? wide << safe : wide >> safe, x.dtype), 0);
  };
  const bool copies_sign = w.node.op == "RightShift" && x.dtype < DType::uint8;
  return copies_sign ? where(x < 0, ~shifted(~x), shifted(x)) : shifted(x);
}

/// Runtimes lack Min and Max for 16-bit integers.
inline Term extreme_of(std::string_view op, const Term& a, const Term& b) {
  return size_of(a.dtype) == 2 ? cast(elementwise(op, {widened(a), widened(b)}), a.dtype)
                               : elementwise(op, {a, b});
}

inline Term fmod(const Term& a, const Term& b) { return elementwise("Mod", {a, b}, {{"fmod", 1}}); }

WEFT_SHARED inline void add_elementwise_exporters(Exporters& table) {
  // The ops that have the same name there.
  table.add(
      "Add Sub Mul Abs Sign Sqrt Exp Log Pow Sin Cos Tanh Sigmoid Equal Less Greater BitwiseAnd BitwiseOr "
      "BitwiseXor",
      [](const Writer& w) { return w.as(w.node.op, w.in); });
  table.add("LessEqual", [](const Writer& w) { return w.in[0] <= w.in[1]; });
  table.add("GreaterEqual", [](const Writer& w) { return w.in[0] >= w.in[1]; });
  table.add("NotEqual", [](const Writer& w) { return !equal(w.in[0], w.in[1]); });
  table.add("LogicalAnd LogicalOr LogicalXor LogicalNot",
            [](const Writer& w) { return w.as(w.node.op.substr(std::size("Logical") - 1), w.in); });
  table.add("Invert", [](const Writer& w) { return ~w.in[0]; });
  table.add("LeftShift RightShift", write_shift);
  table.add("Neg", [](const Writer& w) { return -w.in[0]; });
  table.add("Square", [](const Writer& w) { return w.in[0] * w.in[0]; });
  table.add("Div", [](const Writer& w) {
    const NodeRecord& divisor = w.operand(1);
    const bool is_safe = is_floating(w.node.dtype) ||
                         (divisor.info->kind == Kind::constant && divisor.literal.as<double>() != 0);
    return is_safe ? w.as("Div", w.in) : quotient_or_zero(w.in[0], w.in[1]);
  });
  table.add("DivNoNan", [](const Writer& w) { return quotient_or_zero(w.in[0], w.in[1]); });
  table.add("FloorMod", [](const Writer& w) {
    const Term rest = fmod(w.in[0], w.in[1]);
    return where(sign(rest) * sign(w.in[1]) < 0, rest + w.in[1], rest);
  });
  table.add("fmod", [](const Writer& w) { return fmod(w.in[0], cast(w.in[1], w.node.dtype)); }, keeps_floats);
  table.add("Floor Ceil Round",
            [](const Writer& w) { return is_floating(w.node.dtype) ? w.as(w.node.op, w.in) : w.in[0]; });
  table.add("Trunc", [](const Writer& w) {
    if (!is_floating(w.node.dtype)) return w.in[0];
    return where(w.in[0] < 0, elementwise("Ceil", w.in), elementwise("Floor", w.in));
  });
  table.add("Minimum Maximum",
            [](const Writer& w) { return extreme_of(w.node.op.substr(0, 3), w.in[0], w.in[1]); });
  table.add("Clip", [](const Writer& w) {
    if (is_floating(w.node.dtype) && w.in[1].rank() + w.in[2].rank() == 0) return w.as("Clip", w.in);
    return extreme_of("Min", extreme_of("Max", w.in[0], w.in[1]), w.in[2]);
  });
  table.add("IsNan IsInf IsFinite", [](const Writer& w) {
    const Term x = is_floating(w.in[0].dtype) ? w.in[0] : cast(w.in[0], DType::float32);
    return w.node.op == "IsNan" ? is_nan(x) : w.node.op == "IsInf" ? is_inf(x) : !(is_nan(x) | is_inf(x));
  });
  table.add("Where", [](const Writer& w) { return where(cast(w.in[0], DType::boolean), w.in[1], w.in[2]); });
  table.add("Cast", [](const Writer& w) { return cast(w.in[0], w.node.dtype); });
  table.add("Identity StopGradient PreventGradient PlaceholderWithDefault GivenGradient AsPseudoInverse",
            [](const Writer& w) { return w.in[0]; });
  table.add("StraightThrough", [](const Writer& w) { return expand_like(w.in[1], w.in[0]); });

  table.add("Relu", [](const Writer& w) {
    return is_floating(w.node.dtype) ? w.as("Relu", w.in)
                                     : extreme_of("Max", w.in[0], number_like(w.in[0], 0));
  });
  table.add(
      "elu leaky_relu",
      [](const Writer& w) {
        const auto alpha = static_cast<float>(*exporting::number_in(w.operand(1)));
        return w.as(w.node.op == "elu" ? "Elu" : "LeakyRelu", {w.in[0]}, {{"alpha", alpha}});
      },
      [](const GraphBuilder& graph, int node, const List<int>& readers) {
        return keeps_floats(graph, node, readers) && exporting::has_literal_slope(graph, node, readers);
      });
}

}  // namespace weft::detail::onnx_export
#endif

// ---- weft/interchange/onnx/export/finishing.hpp
#ifndef WEFT_INTERCHANGE_ONNX_EXPORT_FINISHING_HPP
#define WEFT_INTERCHANGE_ONNX_EXPORT_FINISHING_HPP

#include <algorithm>
#include <string>
#include <vector>

namespace weft::detail::onnx_export {

/// Makes ONNX's messages of the steps that the outputs need.
class Finisher {
 public:
  WEFT_SHARED static OnnxGraph graph_of(Draft& draft) {
    Finisher finisher(draft);
    Body& main = draft.body();
    finisher.drop_unused(main);
    for (const Terms* ends : {&main.inputs, &main.outputs}) {
      for (const Term& end : *ends) finisher.name_of(end);
    }
    OnnxGraph graph = finisher.convert(main, "weft");
    for (OnnxValueInfo& input : graph.input) name_open_extents(input);
    for (int id = 0; id < draft.size(); ++id) {
      if (finisher.is_used_[id] && draft.facts(id).value)
        graph.initializer.push_back(to_onnx_tensor(*draft.facts(id).value, finisher.name_of({&draft, id})));
    }
    return graph;
  }

 private:
  explicit Finisher(const Draft& draft)
      : is_used_(draft.size(), false), names_(static_cast<std::size_t>(draft.size())) {}

  WEFT_SHARED void drop_unused(Body& body) {
    const auto is_needed = [&](const Step& step) {
      return std::ranges::any_of(step.outputs, [&](const Term& output) { return is_used_[output.id]; });
    };
    for (const Term& output : body.outputs) is_used_[output.id] = true;
    for (auto step = body.steps.rbegin(); step != body.steps.rend(); ++step) {
      if (!is_needed(*step)) continue;
      if (step->body) drop_unused(*step->body);
      for (const Term& input : step->inputs) {
        if (input.exists()) is_used_[input.id] = true;
      }
    }
    std::erase_if(body.steps, [&](const Step& step) { return !is_needed(step); });
  }

  std::string name_of(const Term& term) {
    if (!term.exists()) return "";
    std::string& name = names_[static_cast<std::size_t>(term.id)];
    if (name.empty()) name = unique_.claim(term.facts().name);
    return name;
  }

  WEFT_SHARED OnnxValueInfo info_of(const Term& term) {
    OnnxShape shape;
    for (const Index extent : term.shape())
      shape.dim.push_back(extent == dynamic ? OnnxShape::Dim{} : OnnxShape::Dim{extent});
    return {name_of(term), {OnnxType::OfTensor{to_onnx_type(term.dtype), std::move(shape)}}};
  }

  static void name_open_extents(OnnxValueInfo& input) {
    for (int axis = 0; OnnxShape::Dim & dim : input.type.tensor_type->shape->dim) {
      if (!dim.dim_value) dim.dim_param = text(input.name, "_axis", axis);
      ++axis;
    }
  }

  WEFT_SHARED OnnxGraph convert(const Body& body, std::string name) {
    OnnxGraph graph{.name = std::move(name)};
    for (const Term& input : body.inputs) graph.input.push_back(info_of(input));
    for (const Term& output : body.outputs) graph.output.push_back(info_of(output));
    for (const Step& step : body.steps) {
      OnnxNode node{.op_type = step.op, .attribute = {step.attributes.begin(), step.attributes.end()}};
      for (const Term& input : step.inputs) node.input.push_back(name_of(input));
      for (const Term& output : step.outputs) {
        node.output.push_back(name_of(output));
        if (std::ranges::count(body.outputs, output.id, &Term::id) == 0)
          graph.value_info.push_back(info_of(output));
      }
      node.name = node.output[0];
      if (step.body)
        node.attribute.push_back(
            {.name = "body", .g = convert(*step.body, node.name), .type = OnnxAttributeType::g});
      graph.node.push_back(std::move(node));
    }
    return graph;
  }

  List<bool> is_used_;              // by term
  std::vector<std::string> names_;  // by term
  UniqueNodeNames unique_;
};

}  // namespace weft::detail::onnx_export
#endif

// ---- weft/interchange/onnx/export/indexing.hpp
#ifndef WEFT_INTERCHANGE_ONNX_EXPORT_INDEXING_HPP
#define WEFT_INTERCHANGE_ONNX_EXPORT_INDEXING_HPP

#include <numbers>

// ONNX's spelling of the ops that pick, scatter, repeat and sort.
namespace weft::detail::onnx_export {

inline Term zeros_like(const Term& like, DType dtype) {
  return filled(like.draft->number(dtype, 0), sizes_of(like));
}

/// Puts `updates` where a gather along `axis` of `x` would take them from.
WEFT_SHARED inline Term scatter(const Term& x, const Term& indices, const Term& updates, int axis,
                                const char* reduction) {
  Sizes sizes = sizes_of(x);
  sizes.begin()[axis] = count_of(indices);
  const Term places = expand(laid_along(flat(indices), axis, x.rank()), sizes);
  return put_along(x, places, reshape(updates, sizes), axis, reduction);
}

/// With a last axis of extent 1.
inline Term label_column(const Term& labels, const Term& logits) {
  return labels.rank() < logits.rank() ? unsqueeze(labels, {-1}) : labels;
}

/// One axis of a padded array, as indices into the operand's.
WEFT_SHARED inline Term extended_indices(const Term& size, Index before, Index after, PadMode mode) {
  const Term place = count_to(size + (before + after)) - before;
  if (mode == PadMode::wrap) return modulo(place, size);
  if (mode == PadMode::edge) return minimum(maximum(place, 0), size - 1);
  const Term round_trip = 2 * size - (mode == PadMode::reflect ? 2 : 1);
  const Term phase = modulo(place, mode == PadMode::reflect ? maximum(round_trip, 1) : round_trip + 1);
  return minimum(phase, round_trip - phase);
}

/// ONNX's Pad has no symmetric mode, and runtimes refuse a margin that is as wide as the array.
WEFT_SHARED inline Term write_extend(const Writer& w) {
  const auto by = w.attributes<Extension>();
  Term x = w.in[0];
  bool fits = by.mode != PadMode::symmetric;
  by.for_each_padded_axis([&](int axis, Index before, Index after) {
    fits = fits && (by.mode == PadMode::edge || greater(before, after) < x.shape()[axis]);
  });
  if (fits)
    return pad(x, margins_of(x, by.before), margins_of(x, by.after), 0,
               std::string(name_of(by.mode)).c_str());
  by.for_each_padded_axis([&](int axis, Index before, Index after) {
    x = gather(x, extended_indices(extent(x, axis), before, after, by.mode), axis);
  });
  return x;
}

WEFT_SHARED inline Term write_extend_gradient(const Writer& w) {
  const auto by = w.attributes<Extension>();
  Term g = w.in[0];
  by.for_each_padded_axis([&](int axis, Index before, Index after) {
    Sizes sizes = sizes_of(g);
    const Term size = sizes.begin()[axis] = extent(w.in[1], axis);
    g = scatter(filled(number_like(g, 0), sizes), extended_indices(size, before, after, by.mode), g, axis,
                "add");
  });
  return g;
}

/// Parts an axis into two of these sizes, and sums over one of them.
inline Term sum_of_copies(const Term& x, int axis, const Sizes& parts, int summed) {
  return reduce("ReduceSum", reshape(x, joined({sizes_of(x, 0, axis), parts, sizes_of(x, axis + 1)})),
                {axis + summed}, false);
}

WEFT_SHARED inline Term write_tile_gradient(const Writer& w) {
  const auto repeats = w.attributes<Repeats>();
  Term g = w.in[0];
  for (int axis = 0, lead = g.rank() - w.in[1].rank(); axis < g.rank(); ++axis) {
    const Index count = repeats.along(axis, g.rank());
    if (count != 1)
      g = sum_of_copies(
          g, axis, {size_like(g, count), axis < lead ? size_like(g, 1) : extent(w.in[1], axis - lead)}, 0);
  }
  return reshape_like(g, w.in[1]);
}

/// A binary search, for all values at once. NaN is greater than any number.
WEFT_SHARED inline Term write_search(const Writer& w) {
  const Term& values = w.in[1];
  const Term size = extent(w.in[0], 0);
  const Term rounds =
      cast(elementwise("Ceil", {log(cast(size + 1, DType::float64)) / std::numbers::ln2}), DType::int64);
  const auto is_less = [](const Term& a, const Term& b) {
    return is_floating(a.dtype) ? (a < b) | (is_nan(b) & !is_nan(a)) : a < b;
  };
  const bool is_left = w.attributes<SearchSorted::Attributes>().side == Side::left;
  const Term none = zeros_like(values, DType::int64);
  return repeat(rounds, {none, none + as_scalar(size)}, [&](const Term& /*done*/, const Terms& bounds) {
    const Term middle = minimum((bounds[0] + bounds[1]) / 2, as_scalar(size - 1));
    const Term found = gather(w.in[0], middle, 0);
    const Term is_above = is_left ? is_less(found, values) : !is_less(values, found);
    return Turn{{where(is_above, middle + 1, bounds[0]), where(is_above, bounds[1], middle)}};
  })[0];
}

WEFT_SHARED inline void add_indexing_exporters(Exporters& table) {
  table.add("Gather", [](const Writer& w) { return gather(w.in[0], w.in[1], w.axis()); });
  table.add("GatherGradient ScatterAdd", [](const Writer& w) {
    return scatter(zeros_like(w.in[2], w.node.dtype), w.in[1], w.in[0], w.axis_in(2), "add");
  });
  table.add("Scatter",
            [](const Writer& w) { return scatter(w.in[2], w.in[1], w.in[0], w.axis_in(2), "none"); });
  table.add("TakeAlong", [](const Writer& w) { return take_along(w.in[0], w.in[1], w.axis()); });
  table.add("TakeAlongGradient", [](const Writer& w) {
    return put_along(zeros_like(w.in[2], w.node.dtype), w.in[1], w.in[0], w.axis(), "add");
  });
  table.add("PutAlong",
            [](const Writer& w) { return put_along(w.in[2], w.in[1], w.in[0], w.axis(), "none"); });
  table.add("PickLabel", [](const Writer& w) {
    return squeeze(take_along(w.in[0], label_column(w.in[1], w.in[0]), -1), {-1});
  });
  table.add("PickLabelGradient", [](const Writer& w) {
    return put_along(zeros_like(w.in[2], w.node.dtype), label_column(w.in[1], w.in[2]),
                     unsqueeze(w.in[0], {-1}), -1, "add");
  });
  // ONNX's own would count a negative index from the end.
  table.add("OneHot", [](const Writer& w) {
    const auto hot = w.attributes<OneHotOptions>();
    const Term indices = unsqueeze(cast(w.in[0], DType::int64), {hot.axis});
    const Term places =
        laid_along(count_to(size_like(indices, hot.depth)), axis_of(indices, hot.axis), indices.rank());
    return where(equal(indices, places), w.draft.number(w.node.dtype, hot.on_value), hot.off_value);
  });

  table.add("Roll", [](const Writer& w) {
    Term x = w.in[0];
    for (const Index axis : w.axes_in()) {
      const Term size = extent(x, axis);
      x = gather(x, modulo(count_to(size) - cast(w.in[1], DType::int64), maximum(size, 1)), axis);
    }
    return x;
  });
  table.add("Extend", write_extend);
  table.add("ExtendGradient", write_extend_gradient);
  table.add("Tile", [](const Writer& w) {
    const int rank = w.result_shape().size();
    Integers counts;
    for (int axis = 0; axis < rank; ++axis) counts.push_back(w.attributes<Repeats>().along(axis, rank));
    return w.as("Tile", {unsqueeze(w.in[0], listed(AxisSet{(1U << (rank - w.in[0].rank())) - 1})),
                         w.draft.integers(counts)});
  });
  table.add("TileGradient", write_tile_gradient);
  table.add("Repeat", [](const Writer& w) {
    const Index count = w.attributes<Repetition>().number;
    return gather(w.in[0], count_to(extent(w.in[0], w.axis()) * count) / greater(count, 1), w.axis());
  });
  table.add("RepeatGradient", [](const Writer& w) {
    return sum_of_copies(w.in[0], w.axis_in(),
                         {extent(w.in[1], w.axis()), size_like(w.in[0], w.attributes<Repetition>().number)},
                         1);
  });

  table.add("Sort ArgSort", [](const Writer& w) {
    return top(w.in[0], extent(w.in[0], w.axis()), w.axis(),
               w.attributes<Ordering>().descending)[w.node.op == "Sort" ? 0 : 1];
  });
  const auto write_top = [](const Writer& w) {
    const Term count = size_like(w.in[0], w.attributes<Selection>().number);
    return top(w.in[0], count, w.axis(), true)[w.node.parts ? w.node.result : 1];
  };
  table.add("TopIndices", write_top);
  table.add("top_k", write_top,
            [](const GraphBuilder& /*graph*/, int /*node*/, const List<int>& /*readers*/) { return true; });
  table.add("SearchSorted", write_search);
}

}  // namespace weft::detail::onnx_export
#endif

// ---- weft/interchange/onnx/export/loops.hpp
#ifndef WEFT_INTERCHANGE_ONNX_EXPORT_LOOPS_HPP
#define WEFT_INTERCHANGE_ONNX_EXPORT_LOOPS_HPP

#include <functional>
#include <vector>

// weft's loops (ops/loops/parts.hpp) as ONNX's Scan, or as its Loop if they have no sequence or may end
// early.
//
// Nodes outside a loop may ask for the shape of a value inside it. So a body is written twice: first among
// the other nodes, as a *trial turn* on the states' starts and on items of zeros, and then as the subgraph.
// Only what gives an open extent is left of the trial turn in the end.
namespace weft::detail::onnx_export {

WEFT_SHARED inline void add_trial_turn_exporters(Exporters& table) {
  table.add("LoopTurn", [](const Writer& w) { return w.draft.number(DType::int64, 0); });
  table.add("LoopState", [](const Writer& w) { return w.in[0]; });
  table.add("LoopItem",
            [](const Writer& w) { return filled(w.draft.number(w.node.dtype, 0), sizes_of(w.in[2])); });
}

class LoopExport {
 public:
  /// `written` has a term for each node so far, and gets those of the loop's `results`. `write` writes a node
  /// from the terms that its operands have there.
  LoopExport(const GraphBuilder& graph, int loop, List<int> results, List<Term>& written,
             std::function<Term(int)> write)
      : graph_(graph),
        results_(std::move(results)),
        body_(graph, loop, as_span(values_of(graph, results_))),
        written_(written),
        write_(std::move(write)) {
    for (const int node : body_.members) {
      if (body_.is_own(node, Meaning::state)) states_.push_back(node);
      if (body_.is_own(node, Meaning::item)) items_.push_back(node);
    }
  }

  WEFT_SHARED void write() {
    const Term length = extent(written_[body_.turns()], 0);
    const Term limit = written_[body_.operand(Loop::limit)];
    const bool is_limited = known_integer(limit).value_or(0) >= 0;
    const Term count = is_limited ? where(limit < 0, length, minimum(limit, length)) : length;
    // Runtimes need a Scan to have a turn, and one mode of a Jacobian may have none.
    const bool may_be_empty = known_integer(length) == 0 ||
                              (!known_integer(length) && graph_[body_.turns()].op == Directions::name);
    const bool scans = !items_.empty() && !is_limited && !body_.may_end_early() && !may_be_empty;
    const Terms starts = start_states(length);
    const Terms last = scans ? write_scan(starts) : write_loop(starts, count);
    const Term taken = body_.may_end_early() ? unsqueeze(last[starts.size() - 1], {0}) : count;
    auto sum = last.begin() + std::ssize(states_);
    auto stack = last.begin() + std::ssize(starts);
    for (const int result : results_) {
      const auto state = std::ranges::find(states_, value_of(result));
      written_[result] = is_a<LoopSum>(graph_, result)     ? *sum++
                         : is_a<LoopCount>(graph_, result) ? as_scalar(taken)
                         : is_a<LoopFinal>(graph_, result) ? last.begin()[state - states_.begin()]
                         : scans                           ? *stack++
                                                           : whole_stack(*stack++, result, taken, length);
    }
  }

 private:
  int value_of(int result) const { return operand_of(graph_, result, 1); }

  /// Of a sum, or of each item of a stack.
  Sizes value_sizes(int result) const {
    const int like = operand_of(graph_, result, 2);
    return like < body_.loop ? sizes_of(written_[like], is_a<LoopStack>(graph_, result) ? 1 : 0)
                             : sizes_of(written_[value_of(result)]);
  }

  /// weft's states, the sums, and for a loop that may end early the count of turns.
  WEFT_SHARED Terms start_states(const Term& length) const {
    Terms starts;
    for (const int state : states_) starts.push_back(written_[body_.source_of(state)]);
    for (const int result : results_) {
      if (is_a<LoopSum>(graph_, result))
        starts.push_back(filled(length.draft->number(graph_.dtype(result), 0), value_sizes(result)));
    }
    if (body_.may_end_early()) starts.push_back(number_like(length, 0));
    return starts;
  }

  Terms sequences() const {
    Terms all;
    for (const int item : items_) all.push_back(written_[body_.source_of(item)]);
    return all;
  }

  WEFT_SHARED Turn write_turn(const Terms& states, const Terms& items) {
    const Terms outside(written_.begin(), written_.end());
    for (std::size_t at = 0; at < states_.size(); ++at) written_[states_[at]] = states[at];
    for (std::size_t at = 0; at < items_.size(); ++at) written_[items_[at]] = items[at];
    for (const int node : body_.members) {
      if (!body_.is_variable(node)) written_[node] = write_(node);
    }
    Turn turn;
    for (const int state : states_) turn.states.push_back(written_[body_.next_of(state)]);
    for (const int result : results_) {
      const Term& value = written_[value_of(result)];
      if (is_a<LoopSum>(graph_, result)) turn.states.push_back(states[turn.states.size()] + value);
      if (is_a<LoopStack>(graph_, result)) turn.stacked.push_back(value);
    }
    if (body_.may_end_early()) {
      turn.states.push_back(states.back() + 1);
      turn.goes_on = any(written_[body_.next_of(body_.operand(Loop::goes_on))]);
    }
    std::ranges::copy(outside, written_.begin());
    return turn;
  }

  WEFT_SHARED Terms write_scan(const Terms& starts) {
    return scan(starts, sequences(), body_.order().reversed,
                [&](const Terms& states, const Terms& items) { return write_turn(states, items); });
  }

  WEFT_SHARED Terms write_loop(const Terms& starts, const Term& count) {
    const Term goes_on = body_.may_end_early() ? any(written_[body_.operand(Loop::goes_on)]) : Term{};
    const Term last = as_scalar(count - 1);
    const auto turn = [&](const Term& number, const Terms& states) {
      Terms items = sequences();
      for (Term& item : items) item = gather(item, body_.order().reversed ? last - number : number, 0);
      return write_turn(states, items);
    };
    return repeat(count, starts, turn, goes_on);
  }

  /// What a Loop has stacked, in the order of the items and with zeros for the turns that it has not taken.
  /// With no turn, a runtime cannot tell an item's shape.
  WEFT_SHARED Term whole_stack(Term stack, int result, const Term& taken, const Term& length) const {
    if (known_integer(taken).value_or(0) == 0) {
      const Sizes sizes = joined({{taken}, value_sizes(result)});
      stack = call("Reshape", {stack, as_vector(*stack.draft, sizes)}, shape_with(sizes), {{"allowzero", 1}});
    }
    if (body_.order().reversed) stack = flip(stack, {0});
    if (taken.id == length.id) return stack;
    Sizes after = margins_of(stack, {});
    after[0] = length - taken;
    return pad(stack, margins_of(stack, {}), after);
  }

  const GraphBuilder& graph_;
  List<int> results_;
  LoopBody<GraphBuilder> body_;
  List<Term>& written_;
  std::function<Term(int)> write_;
  std::vector<int> states_;
  std::vector<int> items_;
};

}  // namespace weft::detail::onnx_export
#endif

// ---- weft/interchange/onnx/export/outlines.hpp
#ifndef WEFT_INTERCHANGE_ONNX_EXPORT_OUTLINES_HPP
#define WEFT_INTERCHANGE_ONNX_EXPORT_OUTLINES_HPP

// Operands that are there for their shapes, and the positions in them. An outline's readers take its sizes,
// so the array itself stays out of the file.
namespace weft::detail::onnx_export {

inline Term outline_with(const Writer& w, Sizes sizes) {
  for (int axis = 0; Term & size : sizes) {
    if (const Index known = w.result_shape()[axis++]; known != dynamic) size = size_like(size, known);
  }
  return filled(w.draft.number(w.node.dtype, 0), sizes);
}

WEFT_SHARED inline void add_outline_exporters(Exporters& table) {
  table.add("Outline", [](const Writer& w) {
    const auto wanted = w.attributes<Outline::Attributes>();
    Sizes sizes;
    for (int followed = 0; const Index each : wanted.shape) {
      if (each == dynamic) ++followed;
      sizes.push_back(each == dynamic ? extent(w.in.begin()[followed], wanted.axes[followed - 1])
                                      : w.draft.integers({each}));
    }
    return outline_with(w, sizes);
  });
  table.add("SegmentsOutline", [](const Writer& w) {
    const int axis = w.axis_in(1);
    return outline_with(
        w, joined({sizes_of(w.in[1], 0, axis), sizes_of(w.in[3]), sizes_of(w.in[1], axis + w.in[2].rank())}));
  });
  table.add("Turns", [](const Writer& w) { return outline_with(w, {extent(w.in[0], 0)}); });
  table.add("ItemOutline", [](const Writer& w) { return outline_with(w, sizes_of(w.in[0], 1)); });
  table.add("JoinedOutline",
            [](const Writer& w) { return outline_with(w, joined({sizes_of(w.in[0]), sizes_of(w.in[1])})); });
  table.add("RoundsOutline", [](const Writer& w) {
    const Term turns = extent(w.in[0], 0);
    const Term length = maximum(cast(sqrt(cast(turns, DType::float64)), DType::int64), 1);
    return outline_with(w, {(turns + length - 1) / length, length});
  });
  table.add("Directions", [](const Writer& w) {
    const Term count = count_of(w.in[0]);
    if (w.in.size() == 1) return outline_with(w, {count});
    Term inputs = size_like(count, 0);
    for (std::size_t at = 2; at < w.in.size(); ++at) inputs = inputs + count_of(w.in[at]);
    const Term is_forward = inputs <= count_of(w.in[1]);
    return outline_with(
        w, {where(w.attributes<Directions::Attributes>().forward ? is_forward : !is_forward, count, 0)});
  });
  table.add("Positions", [](const Writer& w) { return positions_in(w.draft, sizes_of(w.in[0])); });
  table.add("PositionsAlong", [](const Writer& w) {
    return laid_along(count_to(extent(w.in[0], w.axis())), w.axis_in(), w.in[0].rank());
  });
}

}  // namespace weft::detail::onnx_export
#endif

// ---- weft/interchange/onnx/export/pooling.hpp
#ifndef WEFT_INTERCHANGE_ONNX_EXPORT_POOLING_HPP
#define WEFT_INTERCHANGE_ONNX_EXPORT_POOLING_HPP

// ---- weft/interchange/onnx/export/convolution.hpp
#ifndef WEFT_INTERCHANGE_ONNX_EXPORT_CONVOLUTION_HPP
#define WEFT_INTERCHANGE_ONNX_EXPORT_CONVOLUTION_HPP

#include <vector>

// ONNX's spelling of convolutions and their gradients. A window slides over *fine* images, and its places
// make *coarse* ones. ONNX has the channels first.
namespace weft::detail::onnx_export {

inline Term channels_first(const Term& images, Layout layout) {
  return layout == Layout::nchw ? images : move_axis(images, -1, 1);
}
inline Term in_layout(const Term& images, Layout layout) {
  return layout == Layout::nchw ? images : move_axis(images, 1, -1);
}

/// A window, by spatial axis. Its margins are constants unless they follow from open extents.
struct Slides {
  Sizes kernel{};
  Integers strides{};
  Integers dilations{};
  Sizes before{};
  Sizes after{};
  Index groups = 1;

  /// `size` is the kernel's, and `fine` the axis's.
  WEFT_SHARED void add(const Sliding& window, const Term& size, bool same_padding, const Term& fine) {
    kernel.push_back(size);
    strides.push_back(window.stride);
    dilations.push_back(window.dilation);
    const Term last_start = (fine - 1) / window.stride * window.stride;
    const Term covered = span(kernel.size() - 1);
    const Term total = window.stride == 1 ? covered - 1 : maximum(last_start + covered - fine, 0);
    before.push_back(same_padding ? total / 2 : size_like(fine, window.pad_before));
    after.push_back(same_padding ? total - total / 2 : size_like(fine, window.pad_after));
  }

  Term span(std::size_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }

  std::optional<Integers> known_margins() const { return known_integers(joined({before, after})); }

  /// Without the values that ONNX assumes anyway.
  WEFT_SHARED Attributes attributes(const Integers& margins) const {
    Attributes all;
    const auto add = [&](const char* name, const Integers& values, Index usual) {
      if (values != Integers(values.size(), usual)) all.emplace_back(name, values);
    };
    add("kernel_shape", known_integers(kernel).value_or(Integers{}), dynamic);
    add("strides", strides, 1);
    add("dilations", dilations, 1);
    add("pads", margins, 0);
    if (groups != 1) all.emplace_back("group", groups);
    return all;
  }
};

/// The shape of a result that has the batch of `images`.
inline Shape same_batch(const Term& images) {
  Shape shape = Shape::filled(images.rank(), dynamic);
  shape[0] = images.shape()[0];
  return shape;
}

inline Term pad_images(const Term& images, const Sizes& before, const Sizes& after, double value = 0) {
  const Sizes none(2, size_like(images, 0));
  return pad(images, joined({none, before}), joined({none, after}), value);
}

/// The operands are images, weight and any bias.
WEFT_SHARED inline Term convolve(Terms operands, const Slides& slides) {
  const auto margins = slides.known_margins();
  if (!margins) operands[0] = pad_images(operands[0], slides.before, slides.after);
  return call("Conv", operands, same_batch(operands[0]), slides.attributes(margins.value_or(Integers{})));
}

/// The transpose. Here a negative margin after an axis adds zeros.
WEFT_SHARED inline Term deconvolve(const Terms& operands, const Slides& slides) {
  const Shape shape = same_batch(operands[0]);
  Integers margins = slides.known_margins().value_or(Integers{});
  Integers longer;
  bool fits = !margins.empty();
  for (std::size_t axis = 0; fits && axis < slides.after.size(); ++axis) {
    Index& after = margins[slides.after.size() + axis];
    after += longer.emplace_back(greater(-after, 0));
    fits = longer.back() < slides.strides[axis];  // as ONNX Runtime demands
  }
  if (fits) {
    Attributes attributes = slides.attributes(margins);
    if (longer != Integers(longer.size(), 0)) attributes.emplace_back("output_padding", longer);
    return call("ConvTranspose", operands, shape, std::move(attributes));
  }
  Sizes before, after;
  for (const Term& margin : slides.before) before.push_back(-margin);
  for (const Term& margin : slides.after) after.push_back(-margin);
  const Term fine = pad_images(
      call("ConvTranspose", {operands[0], operands[1]}, shape, slides.attributes({})), before, after);
  return operands.size() > 2 ? fine + laid_along(operands[2], 1, fine.rank()) : fine;
}

/// The transpose, to the sizes of `fine`.
WEFT_SHARED inline Term deconvolve_to(const Term& fine, const Term& coarse, const Term& weight,
                                      Slides slides) {
  for (std::size_t at = 0; at < slides.after.size(); ++at) {
    const auto axis = static_cast<Index>(at) + 2;
    const Term reach = (extent(coarse, axis) - 1) * slides.strides[at] + slides.span(at);
    slides.after[at] = reach - slides.before[at] - extent(fine, axis);
  }
  return deconvolve({coarse, weight}, slides);
}

/// Without what lies beyond the spatial sizes of `like`.
inline Term cropped_like(Term images, const Term& like) {
  for (int axis = 2; axis < images.rank(); ++axis) images = cut(images, axis, 0, extent(like, axis));
  return images;
}

/// A node's options, and its operands with their channels first.
struct ConvolutionExport {
  const Writer& w;
  ConvolutionOptions options = w.attributes<ConvolutionOptions>();

  Term operand(std::size_t input) const { return channels_first(w.in[input], options.layout); }

  /// Only the extents of an operand, which may be one that is never computed.
  Term outline(std::size_t input) const {
    Sizes sizes = sizes_of(w.in[input]);
    if (options.layout == Layout::nhwc) std::rotate(sizes.begin() + 1, sizes.end() - 1, sizes.end());
    return filled(number_like(w.in[input], 0), sizes);
  }

  Terms forward_operands() const {
    Terms operands{operand(0), operand(1)};
    if (w.in.size() > 2 && !w.node.op.ends_with("Gradient")) operands.push_back(w.in[2]);
    return operands;
  }

  WEFT_SHARED Slides slides(const Term& weight, const Sizes& fine) const {
    const ImageAxes axes(w.node.op, weight.shape(), Layout::nchw, 3);
    Slides all{.groups = options.num_group};
    for (int axis = 0; axis < axes.spatial_count; ++axis) {
      const Sliding window = ConvolvingOp::sliding(options, axes, axis, weight.shape(), dynamic);
      all.add(window, extent(weight, axis + 2), options.same_padding, fine.begin()[axis]);
    }
    return all;
  }
};

WEFT_SHARED inline Term write_convolution(const Writer& w) {
  const ConvolutionExport node{w};
  const Terms operands = node.forward_operands();
  const Term coarse = convolve(operands, node.slides(operands[1], sizes_of(node.outline(0), 2)));
  return in_layout(node.options.adj.empty() ? coarse : cropped_like(coarse, node.outline(2)),
                   node.options.layout);
}

WEFT_SHARED inline Term write_deconvolution(const Writer& w) {
  const ConvolutionExport node{w};
  const Terms operands = node.forward_operands();
  Slides slides = node.slides(operands[1], sizes_of(operands[0], 2));
  for (std::size_t axis = 0; axis < slides.after.size(); ++axis) {
    if (!node.options.adj.empty()) slides.after[axis] = slides.after[axis] - node.options.adj.begin()[axis];
    if (!node.options.same_padding) continue;
    const Term excess = slides.span(axis) - slides.strides[axis];
    slides.before[axis] = maximum(excess, 0) / 2;
    slides.after[axis] = excess - slides.before[axis];
  }
  return in_layout(deconvolve(operands, slides), node.options.layout);
}

/// A convolution too: the batch is its channels, the coarse gradient its kernel, and strides and dilations
/// change places.
WEFT_SHARED inline Term write_weight_gradient(const Writer& w) {
  const ConvolutionExport node{w};
  const Term weight = node.outline(2);
  const Term fine = node.operand(1);
  const Sizes image = sizes_of(node.outline(1), 2);
  Slides slides = node.slides(weight, image);
  std::swap(slides.strides, slides.dilations);
  slides.kernel.clear();
  const Term batch = extent(w.in[1], 0);
  const Term channels = extent(weight, 1);
  Term regrouped = move_axis(fine, 0, 1);
  if (slides.groups > 1) {
    const Term parted =
        reshape(regrouped, joined({{size_like(fine, slides.groups), channels, batch}, image}));
    regrouped = reshape(move_axis(parted, 0, 1), joined({{channels, batch * slides.groups}, image}));
  }
  const Term sums = convolve({regrouped, move_axis(node.operand(0), 0, 1)}, slides);
  return in_layout(move_axis(cropped_like(sums, weight), 0, 1), node.options.layout);
}

WEFT_SHARED inline void add_convolution_exporters(Exporters& table) {
  table.add("Convolution ConvolutionOutputGradient", write_convolution);
  table.add("convolution_3d", write_convolution,
            [](const GraphBuilder& graph, int node, const List<int>& /*readers*/) {
              return std::ranges::all_of(graph.operands(node),
                                         [&](int each) { return graph.dtype(each) == graph.dtype(node); });
            });
  table.add("Deconvolution", write_deconvolution);
  table.add("ConvolutionWeightGradient", write_weight_gradient);
  table.add("ConvolutionDataGradient", [](const Writer& w) {
    const ConvolutionExport node{w};
    const Term fine = node.outline(2);
    const Term weight = node.operand(0);
    return in_layout(deconvolve_to(fine, node.operand(1), weight, node.slides(weight, sizes_of(fine, 2))),
                     node.options.layout);
  });
}

}  // namespace weft::detail::onnx_export
#endif

// ONNX's spelling of pooling and its gradients. Runtimes differ on `ceil_mode`, so the last window's
// *overhang* is written as more padding.
namespace weft::detail::onnx_export {

class PoolingExport {
 public:
  const PoolingAttributes options;
  const Term fine;  ///< With its channels first.

  WEFT_SHARED PoolingExport(const Writer& w, const Term& images)
      : options(w.attributes<PoolingAttributes>()), fine(channels_first(images, options.layout)) {
    const ImageAxes axes(w.node.op, fine.shape(), Layout::nchw);
    for (int axis = 0; !options.global && axis < axes.spatial_count; ++axis) {
      const Sliding window = PoolingOp::sliding(options, axes, axis, fine.shape());
      slides_.add(window, size_like(fine, window.size), options.same_padding, extent(fine, axis + 2));
      Term& after = slides_.after.back();
      overhang_.push_back(options.ceil_mode ? minimum(window.stride, window.size - after) - 1
                                            : size_like(fine, 0));
      after = after + overhang_.back();
    }
    if (options.ceil_mode && !slides_.known_margins()) w.refuse("needs the size of its images to be known");
  }

  Term maxima() const {
    return options.global ? call("GlobalMaxPool", {fine}, same_batch(fine))
                          : call("MaxPool", {fine}, same_batch(fine), window());
  }

  /// Of each maximum, among all elements.
  WEFT_SHARED Term places() const {
    Draft& draft = *fine.draft;
    if (!options.global)
      return draft.add({"MaxPool", {fine}, window(true)},
                       {{fine.dtype, same_batch(fine)}, {DType::int64, same_batch(fine)}})[1];
    const Sizes planes = sizes_of(fine, 0, 2);
    const Term area = product(draft, sizes_of(fine, 2));
    const Term within = place_of("ArgMax", reshape(fine, joined({planes, {area}})), -1, false);
    return unsqueeze(within + positions_in(draft, planes) * area, fine.rank() == 3 ? Dims{2} : Dims{2, 3});
  }

  /// Of images of the same extents.
  WEFT_SHARED Term averages(const Term& x) const {
    if (options.global) return call("GlobalAveragePool", {x}, same_batch(x));
    Attributes attributes = window();
    attributes.emplace_back("count_include_pad", options.count_include_pad);
    const Term plain = call("AveragePool", {x}, same_batch(x), attributes);
    if (!options.count_include_pad || known_integers(overhang_) == Integers(overhang_.size(), 0))
      return plain;
    // The padding counts, but not the overhang.
    Slides beyond = slides_;
    beyond.before.assign(overhang_.size(), size_like(x, 0));
    beyond.after = overhang_;
    Sizes padded = plane_sizes();
    for (std::size_t axis = 0; axis < overhang_.size(); ++axis)
      padded[axis + 2] = padded[axis + 2] + slides_.before[axis] + slides_.after[axis] - overhang_[axis];
    return plain * (cast(count_of(unit_kernel()), x.dtype) / convolve({ones(padded), unit_kernel()}, beyond));
  }

  /// Shares each window's gradient among its elements.
  WEFT_SHARED Term spread(const Term& coarse) const {
    if (options.global)
      return expand_like(coarse / cast(product(*fine.draft, sizes_of(fine, 2)), coarse.dtype), fine);
    const Term plane = ones(plane_sizes());
    const Term shares = coarse * (averages(plane) / convolve({plane, unit_kernel()}, slides_));
    const Term planes =
        reshape(shares, joined({{size_like(fine, -1), size_like(fine, 1)}, sizes_of(coarse, 2)}));
    return reshape_like(deconvolve_to(fine, planes, unit_kernel(), slides_), fine);
  }

 private:
  /// `has_places` keeps a step with two results apart from that with one.
  Attributes window(bool has_places = false) const {
    const auto margins = slides_.known_margins();
    Attributes attributes = slides_.attributes(margins.value_or(Integers{}));
    if (!margins) attributes.emplace_back("auto_pad", "SAME_UPPER");
    if (has_places) attributes.emplace_back("storage_order", 0);
    return attributes;
  }

  Term ones(const Sizes& sizes) const { return filled(number_like(fine, 1), sizes); }
  Sizes plane_sizes() const { return joined({Sizes(2, size_like(fine, 1)), sizes_of(fine, 2)}); }

  Term unit_kernel() const { return ones(joined({Sizes(2, size_like(fine, 1)), slides_.kernel})); }

  Slides slides_;
  Sizes overhang_;
};

WEFT_SHARED inline void add_pooling_exporters(Exporters& table) {
  table.add("Pooling", [](const Writer& w) {
    const PoolingExport pool(w, w.in[0]);
    return in_layout(w.node.info->id == id_of<Pooling<true>> ? pool.maxima() : pool.averages(pool.fine),
                     pool.options.layout);
  });
  table.add("MaxPoolGradient MaxPoolOutputGradient AveragePoolGradient", [](const Writer& w) {
    const PoolingExport pool(w, w.in[1]);
    const Term given = channels_first(w.in[0], pool.options.layout);
    const Term result = w.node.op == "AveragePoolGradient" ? pool.spread(given)
                        : w.node.op == "MaxPoolGradient" ? added_at(given, pool.places(), sizes_of(pool.fine))
                                                         : gather(flat(given), pool.places(), 0);
    return in_layout(result, pool.options.layout);
  });
}

}  // namespace weft::detail::onnx_export
#endif

// ---- weft/interchange/onnx/export/products.hpp
#ifndef WEFT_INTERCHANGE_ONNX_EXPORT_PRODUCTS_HPP
#define WEFT_INTERCHANGE_ONNX_EXPORT_PRODUCTS_HPP

// ONNX's spelling of matrix products, and of their gradients. ops/linalg/bilinear.hpp has the operands.
namespace weft::detail::onnx_export {

/// With any bias, of two matrices of floats.
WEFT_SHARED inline Term gemm(const Terms& operands, const MatmulOptions& options) {
  const Shape in[]{operands[0].shape(), operands[1].shape()};
  Attributes attributes;
  if (options.transpose_a) attributes.emplace_back("transA", 1);
  if (options.transpose_b) attributes.emplace_back("transB", 1);
  return call("Gemm", operands, MatMul::shape(options, in), std::move(attributes));
}

WEFT_SHARED inline Term multiplied(const Term& a, const Term& b, const MatmulOptions& options) {
  const bool flips_a = options.transpose_a && a.rank() > 1;
  const bool flips_b = options.transpose_b && b.rank() > 1;
  if ((flips_a || flips_b) && a.rank() == 2 && b.rank() == 2 && is_floating(a.dtype))
    return gemm({a, b}, options);
  if ((flips_a && b.rank() == 1) || (flips_b && a.rank() == 1)) return matmul(b, a);
  return matmul(flips_a ? transposed(a) : a, flips_b ? transposed(b) : b);
}

/// By `a` if `is_left`, and otherwise by `b`. Vectors count as matrices meanwhile.
WEFT_SHARED inline Term product_gradient(const Writer& w, Term g, Term a, Term b, bool is_left) {
  const auto options = w.attributes<MatmulOptions>();
  const bool flips_a = options.transpose_a && a.rank() > 1;
  const bool flips_b = options.transpose_b && b.rank() > 1;
  if (b.rank() == 1) g = unsqueeze(g, {-1});
  if (a.rank() == 1) g = unsqueeze(g, {-2});
  if (is_left) {
    if (b.rank() == 1) b = unsqueeze(b, {-1});
    return sum_like(flips_a ? multiplied(b, g, {flips_b, true}) : multiplied(g, b, {false, !flips_b}), a);
  }
  if (a.rank() == 1) a = unsqueeze(a, {0});
  const Term whole = flips_b ? multiplied(g, a, {true, flips_a}) : multiplied(a, g, {!flips_a, false});
  return sum_like(b.rank() == 1 ? squeeze(whole, {-1}) : whole, b);
}

/// A row of `width` for each sample.
inline Term as_rows(const Term& x, const Term& width) {
  return x.rank() == 2 ? x : reshape(x, {size_like(x, -1), width});
}

WEFT_SHARED inline Term write_fully_connected(const Writer& w) {
  Terms operands = w.in;
  if (w.node.op != FullyConnected::name) operands.pop_back();
  if (w.result_shape().size() == 2) {
    operands[0] = as_rows(operands[0], extent(operands[1], 1));
    return gemm(operands, {.transpose_b = true});
  }
  const Term y = matmul(operands[0], transposed(operands[1]));
  return operands.size() > 2 ? y + operands[2] : y;
}

WEFT_SHARED inline void add_product_exporters(Exporters& table) {
  table.add("MatMul MatMulOutputGradient",
            [](const Writer& w) { return multiplied(w.in[0], w.in[1], w.attributes<MatmulOptions>()); });
  table.add("MatMulLeftGradient",
            [](const Writer& w) { return product_gradient(w, w.in[1], w.in[2], w.in[0], true); });
  table.add("MatMulRightGradient",
            [](const Writer& w) { return product_gradient(w, w.in[0], w.in[1], w.in[2], false); });
  table.add("FullyConnected FullyConnectedOutputGradient", write_fully_connected);
  table.add("FullyConnectedDataGradient", [](const Writer& w) {
    const Term rows = matmul(w.in[1], w.in[0]);
    return rows.rank() == w.in[2].rank() ? rows : reshape_like(rows, w.in[2]);
  });
  table.add("FullyConnectedWeightGradient", [](const Writer& w) {
    return gemm({as_rows(w.in[0], extent(w.in[2], 0)), as_rows(w.in[1], extent(w.in[2], 1))},
                {.transpose_a = true});
  });
}

}  // namespace weft::detail::onnx_export
#endif

// ---- weft/interchange/onnx/export/random.hpp
#ifndef WEFT_INTERCHANGE_ONNX_EXPORT_RANDOM_HPP
#define WEFT_INTERCHANGE_ONNX_EXPORT_RANDOM_HPP

#include <cstdint>
#include <numbers>

// weft's random numbers are hashes of a key and a position, which ONNX's own random ops are not. So the
// hashes of cpu/simd/random.hpp and cpu/ops/random.hpp are spelled out, and a runtime draws the same numbers.
namespace weft::detail::onnx_export {

inline Term unsigned_bits(const Term& x) { return cast(x, DType::uint64); }
inline Term high_word(const Term& bits) { return cast(unsigned_bits(bits) >> 32, DType::uint32); }
inline Term low_word(const Term& bits) { return cast(bits, DType::uint32); }

/// Threefry-2x32, with 20 rounds.
WEFT_SHARED inline Term random_bits(const Term& key, const Term& position) {
  constexpr int rotations[2][4]{{17, 29, 16, 24}, {13, 15, 26, 6}};
  const Term schedule[]{high_word(key), low_word(key),
                        high_word(key) ^ low_word(key) ^ number_like(low_word(key), 0x1BD11BDA)};
  Term high = high_word(position) + schedule[0];
  Term low = low_word(position) + schedule[1];
  for (int step = 1; step <= 5; ++step) {
    for (const int by : rotations[step % 2]) {
      high = high + low;
      low = ((low << by) | (low >> (32 - by))) ^ high;
    }
    high = high + schedule[step % 3];
    low = low + (schedule[(step + 1) % 3] + step);
  }
  return cast((unsigned_bits(high) << 32) | unsigned_bits(low), DType::int64);
}

/// The leading bits, in [0, 1): of a uint32 as a float, or of a uint64 as a double.
inline Term as_fraction(const Term& bits) {
  return bits.dtype == DType::uint32 ? cast(bits >> 9, DType::float32) * 0x1p-23
                                     : cast(bits >> 12, DType::float64) * 0x1p-52;
}

inline Term as_normal(const Term& tail, const Term& angle) {
  const Term size = sqrt(-2 * log(tail)) * cos(as_fraction(angle << 1) * (std::numbers::pi / 2));
  return negated_where(cast(angle >> (8 * size_of(angle.dtype) - 1), DType::boolean), size);
}

WEFT_SHARED inline Term split_mix(Term bits) {
  const auto word = [&](std::uint64_t value) { return bits.draft->constant(Tensor(value)); };
  bits = bits + word(0x9E3779B97F4A7C15U);
  bits = (bits ^ (bits >> 30)) * word(0xBF58476D1CE4E5B9U);
  bits = (bits ^ (bits >> 27)) * word(0x94D049BB133111EBU);
  return bits ^ (bits >> 31);
}

/// Each block of 4096 elements has a key of its own.
WEFT_SHARED inline Term write_random_uniform(const Writer& w) {
  const Term position = unsigned_bits(positions_in(w.draft, sizes_of(w.in[0])));
  const Term key = split_mix(split_mix(unsigned_bits(reshape(w.in[1], {}))) + (position >> 12));
  const auto scramble = [](const Term& bits, std::uint32_t factor) { return (bits ^ (bits >> 16)) * factor; };
  const Term counter = low_word(position & number_like(position, 4095)) + low_word(key);
  const Term bits =
      scramble(scramble(scramble(counter, 0x85EBCA6BU) + high_word(key), 0xC2B2AE35U), 0x9E3779B1U);
  return cast(bits >> 8, w.node.dtype) * 0x1p-24;
}

WEFT_SHARED inline void add_random_exporters(Exporters& table) {
  table.add("RandomUniform", write_random_uniform);
  table.add("RandomBits", [](const Writer& w) { return random_bits(w.in[0], w.in[1]); });
  table.add("BitsToFraction", [](const Writer& w) {
    return as_fraction(w.node.dtype == DType::float32 ? high_word(w.in[0]) ^ low_word(w.in[0])
                                                      : unsigned_bits(w.in[0]));
  });
  table.add("BitsToNormal", [](const Writer& w) {
    const Term bits = unsigned_bits(w.in[0]);
    if (w.node.dtype == DType::float32)
      return as_normal(cast(high_word(bits), DType::float32) * 0x1p-32 + 0x1p-33, low_word(bits));
    return as_normal(as_fraction(bits >> 24 << 24) + 0x1p-41, (bits << 40) | number_like(bits, 0x1p39));
  });
  // The upper half of the product.
  table.add("BitsBelow", [](const Writer& w) {
    const Term a = unsigned_bits(w.in[0]);
    const Term b = unsigned_bits(w.in[1]);
    const Term lower = number_like(a, 0xFFFFFFFFU);
    const Term first = (a >> 32) * (b & lower) + ((a & lower) * (b & lower) >> 32);
    const Term second = (a & lower) * (b >> 32) + (first & lower);
    return cast((a >> 32) * (b >> 32) + (first >> 32) + (second >> 32), DType::int64);
  });
}

}  // namespace weft::detail::onnx_export
#endif

// ---- weft/interchange/onnx/export/reductions.hpp
#ifndef WEFT_INTERCHANGE_ONNX_EXPORT_REDUCTIONS_HPP
#define WEFT_INTERCHANGE_ONNX_EXPORT_REDUCTIONS_HPP

// ONNX's spelling of weft's reductions, running totals and normalizations.
namespace weft::detail::onnx_export {

inline Term reduced(const Writer& w, std::string_view op, const Term& x) {
  return reduce(op, x, w.axes_in(), w.result_shape().size() == x.rank());
}

/// Several axes are first joined into a last one.
WEFT_SHARED inline Term write_arg_extreme(const Writer& w) {
  const Term& x = w.in[0];
  const Integers axes = w.axes_in();
  const bool keeps = w.result_shape().size() == x.rank();
  if (axes.size() == 1) return place_of(w.node.op, x, axes[0], keeps);
  const Term moved = transpose(x, GroupAxes<Moving::to_end>::order({axes}, x.rank()).axes);
  const int kept = x.rank() - static_cast<int>(axes.size());
  const Term lines =
      reshape(moved, joined({sizes_of(moved, 0, kept), {product(w.draft, sizes_of(moved, kept))}}));
  return unsqueeze(place_of(w.node.op, lines, -1, false), keeps ? Dims(axes) : Dims{});
}

/// `step(state, items)` gives the next state and the result's item, along the node's axis of all operands.
WEFT_SHARED inline Term running(const Writer& w, double start, bool reversed,
                                Turn (*step)(const Term&, const Terms&)) {
  Terms sequences;
  for (const Term& operand : w.in) sequences.push_back(move_axis(expand_like(operand, w.in[0]), w.axis(), 0));
  const Term first = filled(number_like(w.in[0], start), sizes_of(sequences[0], 1));
  const Terms results = scan({first}, sequences, reversed,
                             [&](const Terms& states, const Terms& items) { return step(states[0], items); });
  return move_axis(results[1], 0, w.axis());
}

/// A total of 0 adds nothing to the next, even if its factor is NaN.
inline Term carried(const Term& total, const Term& factor) {
  return where(equal(total, 0), 0, total * factor);
}

/// Whether a layer norm is over the last axes, whose extents are known, and has a literal epsilon.
inline bool takes_layer_norm(const GraphBuilder& graph, int node, const List<int>& readers) {
  const auto& shape = graph[node].shape;
  if (!shape || !keeps_floats(graph, node, readers) || !exporting::has_literal_slope(graph, node, readers))
    return false;
  const Integers axes = listed(attributes_of<Axes>(graph, node).resolve("layer_norm", shape->size()));
  return !axes.empty() && axes[0] + std::ssize(axes) == shape->size() &&
         extent_product(*shape, static_cast<int>(axes[0]), shape->size()) > 0;
}

inline bool takes_batch_norm(const GraphBuilder& graph, int node, const List<int>& /*readers*/) {
  const auto& shape = graph[node].shape;
  return shape && shape->size() >= 2 && exporting::is_plain_batch_norm(graph, node);
}

/// Of a matrix of logits and a vector of labels.
inline bool takes_cross_entropy(const GraphBuilder& graph, int node, const List<int>& readers) {
  const auto rank_of = [&](std::size_t operand) {
    return graph[graph[node].inputs[operand]].shape.value_or(Shape{}).size();
  };
  return keeps_floats(graph, node, readers) && rank_of(0) == 2 && rank_of(1) == 1;
}

WEFT_SHARED inline void add_normalization_exporters(Exporters& table) {
  table.add(
      "softmax log_softmax",
      [](const Writer& w) {
        return w.as(w.node.op == "softmax" ? "Softmax" : "LogSoftmax", w.in, {{"axis", w.axis()}});
      },
      [](const GraphBuilder& graph, int node, const List<int>& /*readers*/) {
        return exporting::only_axis(graph, node).has_value();
      });
  table.add(
      "logsumexp", [](const Writer& w) { return reduced(w, "ReduceLogSumExp", w.in[0]); }, keeps_floats);
  table.add(
      "layer_norm",
      [](const Writer& w) {
        const auto first = static_cast<int>(w.axes_in()[0]);
        Tensor ones(DType::float32, shape_with(sizes_of(w.in[0], first)));
        std::fill_n(ones.data<float>(), ones.size(), 1.0F);
        return w.as("LayerNormalization", {w.in[0], w.draft.constant(std::move(ones))},
                    {{"axis", first - w.in[0].rank()},
                     {"epsilon", static_cast<float>(*exporting::number_in(w.operand(1)))}});
      },
      takes_layer_norm);
  table.add(
      "batch_norm",
      [](const Writer& w) {
        const Term x = move_axis(w.in[0], w.axis(), 1);
        const Term y = call("BatchNormalization", {x, w.in[1], w.in[2], w.in[3], w.in[4]}, x.shape(),
                            {{"epsilon", static_cast<float>(*exporting::number_in(w.operand(5)))}});
        return move_axis(y, 1, w.axis());
      },
      takes_batch_norm);
  table.add(
      "sparse_softmax_cross_entropy",
      [](const Writer& w) {
        return w.as("SoftmaxCrossEntropyLoss", {w.in[0], cast(w.in[1], DType::int64)},
                    {{"reduction", "none"}});
      },
      takes_cross_entropy);
}

WEFT_SHARED inline void add_reduction_exporters(Exporters& table) {
  table.add("Sum Mean Prod", [](const Writer& w) {
    return cast(reduced(w, text("Reduce", w.node.op), widened(w.in[0])), w.node.dtype);
  });
  table.add("Max Min", [](const Writer& w) {
    return unordered(reduced(w, text("Reduce", w.node.op), ordered(w.in[0])), w.node.dtype);
  });
  table.add("Any", [](const Writer& w) { return reduced(w, "ReduceSum", cast(w.in[0], DType::int64)) > 0; });
  table.add("All", [](const Writer& w) {
    return equal(reduced(w, "ReduceSum", cast(equal(w.in[0], 0), DType::int64)), 0);
  });
  table.add("ArgMax ArgMin", write_arg_extreme);
  table.add("SumLike", [](const Writer& w) { return sum_like(w.in[0], w.in[1]); });
  table.add("Count", [](const Writer& w) {
    Sizes sizes;
    for (const Index axis : w.axes_in()) sizes.push_back(extent(w.in[0], axis));
    const Term count = product(w.draft, sizes);
    const auto known = known_integer(count);
    return known && is_floating(w.node.dtype) ? w.draft.number(w.node.dtype, static_cast<double>(*known))
                                              : cast(as_scalar(count), w.node.dtype);
  });
  table.add("ProdGradient", [](const Writer& w) {
    const Term is_zero = cast(equal(w.in[0], 0), w.node.dtype);
    const Term nonzero = w.in[0] + is_zero;
    return where(equal(sum(is_zero, w.axes_in()), is_zero),
                 reduce("ReduceProd", nonzero, w.axes_in(), true) / nonzero, 0);
  });
  table.add("Cumsum CumsumGradient", [](const Writer& w) {
    const auto how = w.attributes<Scanning>();
    const Term totals =
        call("CumSum", {widened(w.in[0]), w.draft.constant(Tensor(how.axis[0]))}, w.result_shape(),
             {{"exclusive", how.exclusive}, {"reverse", how.reverse == (w.node.op == "Cumsum")}});
    return cast(totals, w.node.dtype);
  });
  table.add("Cumprod", [](const Writer& w) {
    return running(w, 1, false,
                   [](const Term& total, const Terms& x) { return Turn{{total * x[0]}, {total * x[0]}}; });
  });
  table.add("CumprodGradient", [](const Writer& w) {
    return running(w, 0, true, [](const Term& later, const Terms& in) {
      return Turn{{carried(later + in[1], in[0])}, {later + in[1]}};
    });
  });
  table.add("CumprodSecondGradient", [](const Writer& w) {
    return running(w, 0, false, [](const Term& earlier, const Terms& in) {
      const Term total = carried(earlier, in[0]) + in[1];
      return Turn{{total}, {total}};
    });
  });
}

}  // namespace weft::detail::onnx_export
#endif

// ---- weft/interchange/onnx/export/slicing.hpp
#ifndef WEFT_INTERCHANGE_ONNX_EXPORT_SLICING_HPP
#define WEFT_INTERCHANGE_ONNX_EXPORT_SLICING_HPP

#include <span>

// ONNX's spelling of the views that leave elements out, and of their gradients.
namespace weft::detail::onnx_export {

/// What a view shows along one axis.
struct Band {
  int axis;
  Term first;
  Term length;
};

/// `in` are the operands of the view itself.
using BandOf = Band (*)(const Writer& w, std::span<const Term> in);

inline Band concat_part(const Writer& w, std::span<const Term> in) {
  const int axis = axis_of(in[0], w.axis());
  Term first = size_like(in[0], 0);
  for (const Term& earlier : in.subspan(1, in.size() - 2)) first = first + extent(earlier, axis);
  return {axis, first, extent(in.back(), axis)};
}

/// A part is its op's variant, which shows only in the op's identity.
inline Index part_of_split(const Writer& w) {
  const auto id_for = [&](Index part) {
    auto id = static_cast<Hash>(part);
    for (const char letter : w.node.op) id = mix(id, static_cast<Hash>(letter));
    return id;
  };
  Index part = w.attributes<Splitting>().parts - 1;
  while (part > 0 && id_for(part) != w.node.info->id) --part;
  return part;
}

inline Band split_part(const Writer& w, std::span<const Term> in) {
  const auto by = w.attributes<Splitting>();
  const int axis = axis_of(in[0], by.axis[0]);
  const Index part = part_of_split(w);
  const Term even = extent(in[0], axis) / by.parts;
  if (by.sizes.empty()) return {axis, even * part, even};
  return {axis, size_like(even, std::accumulate(by.sizes.begin(), by.sizes.begin() + part, Index{0})),
          size_like(even, by.sizes.begin()[part])};
}

inline Band trimmed_part(const Writer& w, std::span<const Term> in) {
  const Term whole = extent(in[0], w.axis());
  const Term length = maximum(whole - 1, 0);
  return {axis_of(in[0], w.axis()), w.node.op.starts_with("TrimFirst") ? whole - length : size_like(whole, 0),
          length};
}

inline Band factor_rows(const Writer& w, std::span<const Term> in) {
  const auto which = w.attributes<WhichFactor>();
  const Term length = which.is_values ? size_like(in[0], 1) : extent(in[1], which.is_first ? -2 : -1);
  return {in[0].rank() - 2,
          which.is_first ? size_like(length, 0) : extent(in[0], -2) - length - which.rows_after, length};
}

/// `part`, with zeros around it up to the shape of `like`.
WEFT_SHARED inline Term put_back(const Term& part, const Term& like, const std::vector<Band>& bands) {
  Sizes before = margins_of(part, {});
  Sizes after = before;
  for (const auto& [axis, first, length] : bands) {
    before.begin()[axis] = first;
    after.begin()[axis] = extent(like, axis) - first - length;
  }
  return pad(part, before, after);
}

template <BandOf Find>
Term write_band(const Writer& w) {
  const Band shown = Find(w, w.in);
  return cut(w.in[0], shown.axis, shown.first, shown.length);
}

template <BandOf Find>
Term write_band_gradient(const Writer& w) {
  return put_back(w.in[0], w.in[1], {Find(w, std::span(w.in).subspan(1))});
}

/// Single indices are gathered, and the ranges are one Slice.
WEFT_SHARED inline Term sliced(Term x, const Slicing& by) {
  Integers begins, axes, steps;
  Sizes ends;
  Slicing ranges;
  for (int axis = 0; axis < by.step.size(); ++axis) {
    const bool is_cut = by.step[axis] != 0 && Slice::cut_axes(by, x.rank()).has(axis);
    ranges.add(is_cut ? range(by.begin[axis], by.end[axis], by.step[axis]) : range());
    if (!is_cut) continue;
    begins.push_back(by.begin[axis]);
    Term& end = ends.emplace_back(size_like(x, by.end[axis]));
    // Going backwards from before the axis gives nothing, where ONNX would start at the first element.
    if (by.step[axis] < 0 && by.begin[axis] < -greater(x.shape()[axis], 1))
      end = x.shape()[axis] == dynamic ? where(extent(x, axis) < -by.begin[axis], 0, end) : size_like(x, 0);
    axes.push_back(axis);
    steps.push_back(by.step[axis]);
  }
  Draft& draft = *x.draft;
  if (!axes.empty()) {
    x = call("Slice",
             {x, draft.integers(begins), as_vector(draft, ends), draft.integers(axes), draft.integers(steps)},
             Slice::shape(ranges, {&x.shape(), 1}));
  }
  for (int axis = by.step.size() - 1; axis >= 0; --axis) {
    if (by.step[axis] == 0) x = gather(x, draft.constant(Tensor(by.begin[axis])), axis);
  }
  return x;
}

/// A pad if the slice has no gaps. Otherwise slicing the positions tells where each element belongs.
WEFT_SHARED inline Term write_slice_gradient(const Writer& w) {
  const auto by = w.attributes<Slicing>();
  const Term& like = w.in[1];
  if (std::ranges::any_of(by.step, [](Index step) { return step != 0 && step != 1; }))
    return added_at(w.in[0], sliced(positions_in(w.draft, sizes_of(like)), by), sizes_of(like));
  Dims dropped;
  for (int axis = 0; axis < by.step.size(); ++axis) {
    if (by.step[axis] == 0) dropped.push_back(axis);
  }
  const Term part = unsqueeze(w.in[0], dropped);
  std::vector<Band> bands;
  for (const Index axis : listed(Slice::cut_axes(by, like.rank()))) {
    const Term whole = extent(like, axis);
    const Term begin = size_like(whole, by.begin.begin()[axis]);
    const Term first = by.begin.begin()[axis] < 0 ? maximum(whole + begin, 0) : minimum(begin, whole);
    bands.push_back({static_cast<int>(axis), first, extent(part, axis)});
  }
  return put_back(part, like, bands);
}

WEFT_SHARED inline Term write_split(const Writer& w) {
  const auto by = w.attributes<Splitting>();
  const int axis = axis_of(w.in[0], by.axis[0]);
  std::vector<ResultType> parts(static_cast<std::size_t>(by.parts), {w.node.dtype, w.result_shape()});
  for (int part = 0; part < by.sizes.size(); ++part) parts.begin()[part].shape[axis] = by.sizes[part];
  Step step{"Split", w.in, {{"axis", axis}}};
  if (by.sizes.empty()) {
    step.attributes.emplace_back("num_outputs", by.parts);
  } else {
    step.inputs.push_back(w.draft.integers(listed(by.sizes)));
  }
  return w.draft.add(std::move(step), parts).begin()[part_of_split(w)];
}

/// Every (columns + 1)th element of each matrix.
WEFT_SHARED inline Term diagonal(const Term& x, Index offset) {
  const Term rows = extent(x, -2);
  const Term columns = extent(x, -1);
  const Term length =
      maximum(offset < 0 ? minimum(rows + offset, columns) : minimum(rows, columns - offset), 0);
  const Term lines = reshape(x, joined({sizes_of(x, 0, x.rank() - 2), {rows * columns}}));
  return cut(lines, -1, offset < 0 ? columns * -offset : size_like(x, offset), length, columns + 1);
}

inline Term on_diagonal(const Term& values, Index offset, const Sizes& sizes) {
  return added_at(values, diagonal(positions_in(*values.draft, sizes), offset), sizes);
}

WEFT_SHARED inline void add_slicing_exporters(Exporters& table) {
  table.add("Slice", [](const Writer& w) { return sliced(w.in[0], w.attributes<Slicing>()); });
  table.add("SliceGradient", write_slice_gradient);
  table.add("Split", write_split);
  table.add("SplitGradient", write_band_gradient<split_part>);
  table.add("ConcatGradient", write_band<concat_part>);
  table.add("ConcatSecondGradient", write_band_gradient<concat_part>);
  table.add("TrimFirst TrimLast", write_band<trimmed_part>);
  table.add("TrimFirstGradient TrimLastGradient", write_band_gradient<trimmed_part>);
  table.add("FactorRows", write_band<factor_rows>);
  table.add("FactorRowsGradient", write_band_gradient<factor_rows>);
  table.add("PadGradient", [](const Writer& w) {
    const auto padding = w.attributes<PadOptions>();
    Slicing inside;
    for (int axis = 0; axis < w.in[0].rank(); ++axis) {
      const Index after = padding.after.empty() ? 0 : padding.after[axis];
      inside.add(
          range(padding.before.empty() ? 0 : padding.before[axis], after == 0 ? Slicing::open_end : -after));
    }
    return sliced(w.in[0], inside);
  });
  table.add("PadSecondGradient", [](const Writer& w) {
    const auto padding = w.attributes<PadOptions>();
    return w.pad(w.in[0], padding.before, padding.after, 0);
  });
  table.add("Diagonal Diag DiagonalGradient DiagGradient", [](const Writer& w) {
    const Term& x = w.in[0];
    const Index offset = w.attributes<WhichDiagonal>().offset;
    if (w.result_shape().size() < x.rank()) return diagonal(x, offset);
    return on_diagonal(
        x, offset, w.in.size() > 1 ? sizes_of(w.in[1]) : Sizes(2, extent(x, 0) + greater(offset, -offset)));
  });
  table.add(
      "tril triu",
      [](const Writer& w) {
        return w.as("Trilu", {w.in[0], cast(w.in[1], DType::int64)}, {{"upper", w.node.op == "triu"}});
      },
      [](const GraphBuilder& graph, int node, const List<int>& readers) {
        return keeps_floats(graph, node, readers) && graph[graph[node].inputs[1]].shape == Shape{};
      });
}

}  // namespace weft::detail::onnx_export
#endif

// ---- weft/interchange/onnx/export/special_functions.hpp
#ifndef WEFT_INTERCHANGE_ONNX_EXPORT_SPECIAL_FUNCTIONS_HPP
#define WEFT_INTERCHANGE_ONNX_EXPORT_SPECIAL_FUNCTIONS_HPP

#include <numbers>

// ---- weft/interchange/onnx/export/functions.hpp
#ifndef WEFT_INTERCHANGE_ONNX_EXPORT_FUNCTIONS_HPP
#define WEFT_INTERCHANGE_ONNX_EXPORT_FUNCTIONS_HPP

#include <limits>
#include <numbers>

// Elementary functions that ONNX lacks, or that runtimes have only for float32.
namespace weft::detail::onnx_export {

inline bool is_single(const Term& x) { return x.dtype == DType::float32; }

/// Only the reciprocal tells -0 from 0.
inline Term sign_bit(const Term& x) { return is_floating(x.dtype) ? (x < 0) | (1 / x < 0) : x < 0; }

// Near 0, each of these two divides by what became of `x` in rounding, so that the error cancels.
WEFT_SHARED inline Term expm1(const Term& x) {
  const Term power = exp(x);
  return where(equal(power, 1), x, where(abs(x) < 1, (power - 1) * (x / log(power)), power - 1));
}

WEFT_SHARED inline Term log1p(const Term& x) {
  const Term total = 1 + x;
  return where(equal(total, 1), x, where(abs(x) < 1, log(total) * (x / (total - 1)), log(total)));
}

WEFT_SHARED inline Term softplus(const Term& x) {
  return is_single(x) ? elementwise("Softplus", {x}) : maximum(x, 0) + log1p(exp(-abs(x)));
}

/// For a double, the float's angle plus the tangent of what that misses.
WEFT_SHARED inline Term atan(const Term& x) {
  const Term rough = cast(elementwise("Atan", {cast(x, DType::float32)}), x.dtype);
  if (is_single(x)) return rough;
  const Term finite = minimum(maximum(x, -1e150), 1e150);
  return rough + (finite * cos(rough) - sin(rough)) / (cos(rough) + finite * sin(rough));
}

WEFT_SHARED inline Term atan2(const Term& y, const Term& x) {
  const Term ratio = where(is_inf(x) & is_inf(y), 1, where(equal(y, 0) & equal(x, 0), 0, abs(y / x)));
  return negated_where(sign_bit(y), where(sign_bit(x), std::numbers::pi - atan(ratio), atan(ratio)));
}

WEFT_SHARED inline Term hypot(const Term& a, const Term& b) {
  const Term larger = maximum(abs(a), abs(b));
  const Term ratio = quotient_or_zero(minimum(abs(a), abs(b)), larger);
  return where(is_inf(a) | is_inf(b), std::numeric_limits<double>::infinity(),
               larger * sqrt(1 + ratio * ratio));
}

/// A step of just over half the spacing rounds to the neighbour. Tiny numbers are scaled up meanwhile.
template <class T>
Term next_after(const Term& a, const Term& b) {
  using Limits = std::numeric_limits<T>;
  constexpr double epsilon = Limits::epsilon();
  const Term scale = where(abs(a) < 0x1p-60, 0x1p60, number_like(a, 1));
  const Term step = maximum(abs(a * scale) * (epsilon / 2 * (1 + epsilon)), scale * Limits::denorm_min());
  const Term moved =
      where(is_inf(a), sign(a) * (Limits::max)(), (a * scale + negated_where(b < a, step)) / scale);
  return where(equal(a, b) | is_nan(b), b, moved);
}

/// An op that runtimes have for float32, with a formula for doubles.
template <Term (*Formula)(const Term&)>
Term write_by_precision(const Writer& w) {
  return is_single(w.in[0]) ? w.as(w.node.op, w.in) : Formula(w.in[0]);
}

inline Term tan(const Term& x) { return sin(x) / cos(x); }
inline Term asin(const Term& x) { return atan(x / sqrt((1 - x) * (1 + x))); }
inline Term acos(const Term& x) { return 2 * atan(sqrt((1 - x) / (1 + x))); }
inline Term sinh(const Term& x) { return (expm1(x) - expm1(-x)) / 2; }
inline Term cosh(const Term& x) { return (exp(x) + exp(-x)) / 2; }
inline Term acosh(const Term& x) { return log1p(x - 1 + sqrt(x - 1) * sqrt(x + 1)); }
inline Term atanh(const Term& x) { return (log1p(x) - log1p(-x)) / 2; }
inline Term asinh(const Term& x) {
  return sign(x) * log1p(abs(x) + abs(x) / (1 / abs(x) + sqrt(1 + 1 / (x * x))));
}

WEFT_SHARED inline void add_function_exporters(Exporters& table) {
  table.add("Tan", write_by_precision<tan>);
  table.add("Asin", write_by_precision<asin>);
  table.add("Acos", write_by_precision<acos>);
  table.add("Sinh", write_by_precision<sinh>);
  table.add("Cosh", write_by_precision<cosh>);
  table.add("Asinh", write_by_precision<asinh>);
  table.add("Acosh", write_by_precision<acosh>);
  table.add("Atanh", write_by_precision<atanh>);
  table.add("Atan", [](const Writer& w) { return atan(w.in[0]); });
  table.add("Atan2", [](const Writer& w) { return atan2(w.in[0], w.in[1]); });
  table.add("Expm1", [](const Writer& w) { return expm1(w.in[0]); });
  table.add("Log1p", [](const Writer& w) { return log1p(w.in[0]); });
  table.add("Softplus", [](const Writer& w) { return softplus(w.in[0]); });
  table.add("Hypot", [](const Writer& w) { return hypot(w.in[0], w.in[1]); });
  table.add("Rsqrt", [](const Writer& w) { return w.as("Reciprocal", {sqrt(w.in[0])}); });
  table.add("Exp2", [](const Writer& w) { return w.as("Pow", {number_like(w.in[0], 2), w.in[0]}); });
  // Through double, so that a float's logarithm of a power of the base is whole.
  table.add("Log2 Log10", [](const Writer& w) {
    const double log_of_base = w.node.op == "Log2" ? std::numbers::ln2 : std::numbers::ln10;
    return cast(log(cast(w.in[0], DType::float64)) / log_of_base, w.node.dtype);
  });
  table.add("Cbrt", [](const Writer& w) {
    const Term size = cast(abs(w.in[0]), DType::float64);
    return sign(w.in[0]) * cast(elementwise("Pow", {size, number_like(size, 1.0 / 3)}), w.node.dtype);
  });
  table.add("Xlogy", [](const Writer& w) {
    return where(equal(w.in[0], 0) & !is_nan(w.in[1]), 0, w.in[0] * log(w.in[1]));
  });
  table.add("Silu", [](const Writer& w) { return w.in[0] * elementwise("Sigmoid", w.in); });
  table.add("TanhSlope", [](const Writer& w) {
    const Term decay = exp(-2 * abs(w.in[0]));
    return 4 * decay / ((1 + decay) * (1 + decay));
  });
  table.add("BinaryCrossEntropy", [](const Writer& w) {
    const Term no = (w.in[1] - 1) * maximum(log1p(-w.in[0]), -100);
    return no - w.in[1] * maximum(log(w.in[0]), -100);
  });
  table.add("BinaryCrossEntropyWithLogits", [](const Writer& w) {
    const Term wrong = where(w.in[0] > 0, 1 - w.in[1], w.in[1]);
    return wrong * where(equal(wrong, 0), 0, abs(w.in[0])) + softplus(-abs(w.in[0]));
  });
  table.add("SignBit", [](const Writer& w) { return sign_bit(w.in[0]); });
  table.add("CopySign", [](const Writer& w) { return negated_where(sign_bit(w.in[1]), abs(w.in[0])); });
  table.add("NextAfter", [](const Writer& w) {
    return is_single(w.in[0]) ? next_after<float>(w.in[0], w.in[1]) : next_after<double>(w.in[0], w.in[1]);
  });
}

}  // namespace weft::detail::onnx_export
#endif

// The normal distribution and the gamma function, from series and continued fractions.
namespace weft::detail::onnx_export {

inline constexpr double log_root_two_pi = 0.9189385332046728;

inline Term log_density(const Term& x) { return x * x * -0.5 - log_root_two_pi; }

/// Beyond this distance from 0, `far_slope` has all its digits.
inline double tail_start(const Term& x) { return is_single(x) ? 2 : 3; }

/// The density over the tail's weight, at a distance from 0, by Laplace's continued fraction.
WEFT_SHARED inline Term far_slope(const Term& distance) {
  const Index levels = is_single(distance) ? 20 : 56;
  return repeat(size_like(distance, levels), {distance}, [&](const Term& done, const Terms& fraction) {
    return Turn{{distance + cast(levels - done, distance.dtype) / fraction[0]}};
  })[0];
}

/// `ndtr(x) - 1/2`, short of the tails. For doubles, the density times x + x^3 / 3 + x^5 / (3 * 5) + ...
WEFT_SHARED inline Term central_weight(const Term& x) {
  if (is_single(x)) return 0.5 * elementwise("Erf", {x * (std::numbers::sqrt2 / 2)});
  constexpr Index terms = 36;
  const Term series = repeat(size_like(x, terms), {x}, [&](const Term& done, const Terms& rest) {
    return Turn{{x + x * x * rest[0] / cast(2 * (terms - done) + 1, x.dtype)}};
  })[0];
  return exp(log_density(x)) * series;
}

/// `ndtr(-abs(x))`
WEFT_SHARED inline Term tail_weight(const Term& x) {
  const Term distance = abs(x);
  return where(distance > tail_start(x), exp(log_density(x)) / far_slope(distance),
               0.5 - central_weight(distance));
}

inline Term ndtr(const Term& x) {
  const Term tail = tail_weight(x);
  return where(x < 0, tail, 1 - tail);
}

WEFT_SHARED inline Term erf(const Term& x) {
  const Term z = x * std::numbers::sqrt2;
  return where(abs(z) > tail_start(x), sign(x) * (1 - 2 * tail_weight(z)), 2 * central_weight(z));
}

inline Term gelu(const Term& x) { return maximum(x, -40) * ndtr(x); }

WEFT_SHARED inline Term log_ndtr(const Term& x) {
  const Term tail = tail_weight(x);
  return where(x < -tail_start(x), log_density(x) - log(far_slope(abs(x))),
               where(x < 0, log(tail), log1p(-tail)));
}

WEFT_SHARED inline Term log_ndtr_slope(const Term& x) {
  return where(x < -tail_start(x), far_slope(abs(x)), exp(log_density(x)) / ndtr(x));
}

/// The distance from 0 that has the weight `tail` beyond it and `central` within it, by Newton's method on
/// `log_ndtr`. Near 0 only `central` has the digits, so it takes the last step there.
WEFT_SHARED inline Term quantile_distance(const Term& tail, const Term& central) {
  const Term start = -sqrt(-2 * log(2 * tail));
  const Term found = -repeat(size_like(tail, 7), {start}, [&](const Term& /*done*/, const Terms& z) {
    return Turn{{z[0] - (log_ndtr(z[0]) - log(tail)) / log_ndtr_slope(z[0])}};
  })[0];
  const Term guess = where(central < 1e-4, central * std::exp(log_root_two_pi), found);
  const Term refined = guess - (central_weight(guess) - central) / exp(log_density(guess));
  return where(central < 0.25, refined, where(equal(tail, 0), -start, found));
}

/// The derivative of `lgamma` of an order from 0 to 3, for x >= 0: Stirling's series at `x + 10`, less what
/// the ten steps there add.
WEFT_SHARED inline Term positive_lgamma(int order, const Term& x) {
  constexpr int steps = 10;
  constexpr double bernoulli[]{1.0 / 6, -1.0 / 30, 1.0 / 42, -1.0 / 30, 5.0 / 66, -691.0 / 2730, 7.0 / 6};
  const Term r = 1 / (x + steps);
  Term series = number_like(x, 0);
  for (int k = 7; k > 0; --k) {
    const double factors[]{1.0 / (2 * k * (2 * k - 1)), -1.0 / (2 * k), 1, -(2.0 * k + 1)};
    series = series * (r * r) + bernoulli[k - 1] * factors[order];
  }
  const Term passed = unsqueeze(x, {-1}) + cast(count_to(size_like(x, steps)), x.dtype);
  const auto total = [](const Term& terms) { return reduce("ReduceSum", terms, {-1}, false); };
  switch (order) {
    case 0:
      return (x + (steps - 0.5)) * (-log(r) - 1) + (log_root_two_pi - 0.5) + series * r - total(log(passed));
    case 1: return (series * r - 0.5) * r - log(r) - total(1 / passed);
    case 2: return ((series * r + 0.5) * r + 1) * r + total(1 / (passed * passed));
    default: return ((series * r - 1) * r - 1) * r * r - total(2 / (passed * passed * passed));
  }
}

/// In doubles, and below 0 by reflection.
template <int Order>
Term write_lgamma(const Writer& w) {
  using std::numbers::pi;
  const Term x = cast(w.in[0], DType::float64);
  const Term direct = positive_lgamma(Order, where(x < 0, 1 - x, x));
  const Term angle = pi * (x - elementwise("Round", {x}));
  const Term pole = pi / sin(angle);
  const Term reflected = Order == 0   ? log(abs(pole)) - direct
                         : Order == 1 ? direct - pole * cos(angle)
                         : Order == 2 ? pole * pole - direct
                                      : direct - 2 * pole * pole * pole * cos(angle);
  const Term result = where(x < 0, reflected, direct);
  return cast(Order == 0 ? where(is_inf(x), abs(x), result) : result, w.node.dtype);
}

WEFT_SHARED inline void add_special_function_exporters(Exporters& table) {
  using std::numbers::sqrt2;
  table.add("Erf", write_by_precision<erf>);
  table.add("Gelu", write_by_precision<gelu>);
  table.add("Erfc", [](const Writer& w) { return 2 * ndtr(w.in[0] * -sqrt2); });
  table.add("Ndtr", [](const Writer& w) { return ndtr(w.in[0]); });
  table.add("LogNdtr", [](const Writer& w) { return log_ndtr(w.in[0]); });
  table.add("LogNdtrSlope", [](const Writer& w) { return log_ndtr_slope(w.in[0]); });
  table.add("Ndtri", [](const Writer& w) {
    const Term& p = w.in[0];
    return negated_where(p < 0.5, quantile_distance(minimum(p, 1 - p), abs(p - 0.5)));
  });
  table.add("Erfinv", [](const Writer& w) {
    const Term size = abs(w.in[0]);
    return sign(w.in[0]) * quantile_distance((1 - size) / 2, size / 2) / sqrt2;
  });
  table.add("Lgamma", write_lgamma<0>);
  table.add("Digamma", write_lgamma<1>);
  table.add("Trigamma", write_lgamma<2>);
  table.add("Tetragamma", write_lgamma<3>);
}

}  // namespace weft::detail::onnx_export
#endif

// ---- weft/interchange/onnx/export/spectra.hpp
#ifndef WEFT_INTERCHANGE_ONNX_EXPORT_SPECTRA_HPP
#define WEFT_INTERCHANGE_ONNX_EXPORT_SPECTRA_HPP

// ---- weft/interchange/onnx/export/elimination.hpp
#ifndef WEFT_INTERCHANGE_ONNX_EXPORT_ELIMINATION_HPP
#define WEFT_INTERCHANGE_ONNX_EXPORT_ELIMINATION_HPP

#include <limits>

// Of linear algebra ONNX has only the determinant. So each factorisation is a Loop whose turn works on whole
// matrices, with masks in place of ranges. Here are those that eliminate a column in each turn.
namespace weft::detail::onnx_export {

// These broadcast against the matrices.
inline Term row_numbers(const Term& a) { return unsqueeze(count_to(extent(a, -2)), {1}); }
inline Term column_numbers(const Term& a) { return count_to(extent(a, -1)); }

// These keep their axis.
inline Term row_of(const Term& a, const Term& k) { return gather(a, unsqueeze(k, {0}), -2); }
inline Term column_of(const Term& a, const Term& k) { return gather(a, unsqueeze(k, {0}), -1); }

inline Term identity_like(const Term& a) {
  return expand_like(cast(equal(row_numbers(a), column_numbers(a)), a.dtype), a);
}

struct Eliminated {
  Term solutions;
  Term pivots;  ///< As a column. Their product is the determinant.
};

/// Gauss and Jordan's elimination, with partial pivoting. `a` and `sides` have the same batch axes. A pivot
/// of 0 is replaced by `for_zero`.
WEFT_SHARED inline Eliminated eliminate(const Term& a, const Term& sides, const TermOrNumber& for_zero) {
  const Term rows = row_numbers(a);
  const Term no_pivots = filled(number_like(a, 1), joined({sizes_of(a, 0, a.rank() - 1), {size_like(a, 1)}}));
  const Terms last =
      repeat(extent(a, -1), {concat({a, sides}, -1), no_pivots}, [&](const Term& k, const Terms& state) {
        const Term best = place_of("ArgMax", where(rows >= k, abs(column_of(state[0], k)), -1), -2, true);
        const Term order = where(equal(rows, k), best, where(equal(rows, best), k, rows));
        const Term exchanged = take_along(state[0], expand_like(order, state[0]), -2);
        const Term found = column_of(row_of(exchanged, k), k);
        const Term pivot = where(equal(found, 0), for_zero, found);
        const Term unit_row = row_of(exchanged, k) / pivot;
        return Turn{{where(equal(rows, k), unit_row, exchanged - column_of(exchanged, k) * unit_row),
                     where(equal(rows, k), negated_where(best > k, pivot), state[1])}};
      });
  return {cut(last[0], -1, extent(a, -1), extent(sides, -1)), last[1]};
}

/// Of these, those after a 0 would be NaN, and are 1.
inline Term pivots_of(const Term& a) {
  const Term pivots = eliminate(a, cut(a, -1, 0, size_like(a, 0)), 0).pivots;
  return squeeze(where(is_nan(pivots) & (sum(cast(equal(pivots, 0), a.dtype), {-2}) > 0), 1, pivots), {-1});
}

WEFT_SHARED inline Term write_solve(const Writer& w) {
  Term a = w.in[0];
  if (w.node.op != "Solve") a = call("Trilu", {a}, a.shape(), {{"upper", w.node.op == "SolveUpper"}});
  const bool has_vectors = are_vectors(a.rank(), w.in[1].rank());
  const Term b = has_vectors ? unsqueeze(w.in[1], {-1}) : w.in[1];
  const auto with_batch_of = [](const Term& x, const Term& other) {
    return expand(x, joined({sizes_of(other, 0, other.rank() - 2), Sizes(2, size_like(x, 1))}));
  };
  const Term x = eliminate(with_batch_of(a, b), with_batch_of(b, a), 0).solutions;
  return has_vectors ? squeeze(x, {-1}) : x;
}

/// A singular matrix is taken for a neighbour that is not, whose adjugate differs only by rounding.
WEFT_SHARED inline Term write_adjugate(const Writer& w) {
  const Term a = cast(w.in[0], DType::float64);
  const Term largest = reduce("ReduceMax", abs(a), {-2, -1}, true);
  const Eliminated found = eliminate(
      a, identity_like(a), where(equal(largest, 0), 1e-30, largest) * std::numeric_limits<double>::epsilon());
  return cast(found.solutions * reduce("ReduceProd", found.pivots, {-2}, true), w.node.dtype);
}

WEFT_SHARED inline Term cholesky(const Term& a) {
  const Term rows = row_numbers(a);
  const Term columns = column_numbers(a);
  return repeat(extent(a, -1), {a}, [&](const Term& k, const Terms& state) {
    const Term given = column_of(state[0], k);
    const Term column = where(rows >= k, given / sqrt(row_of(given, k)), 0);
    return Turn{
        {where(equal(columns, k), column, state[0] - where(columns > k, column * transposed(column), 0))}};
  })[0];
}

/// Q and R, by Householder's reflections, with LAPACK's signs.
WEFT_SHARED inline std::pair<Term, Term> qr(const Term& a) {
  const Term rows = row_numbers(a);
  const Term least = minimum(extent(a, -2), extent(a, -1));
  const Term thin = cut(a, -1, 0, least);
  const auto reflected = [](const Term& x, const Term& normal) {
    return x - 2 * normal * matmul(transposed(normal), x);
  };
  const Terms factored = repeat(least, {a, thin}, [&](const Term& k, const Terms& state) {
    const Term column = column_of(state[0], k);
    const Term top = row_of(column, k);
    const Term below = where(rows > k, column, 0);
    const Term rest = sum(below * below, {-2});
    const Term lead = top + negated_where(top < 0, sqrt(top * top + rest));
    const Term normal =
        where(equal(rest, 0), 0, where(equal(rows, k), lead, below) / sqrt(lead * lead + rest));
    return Turn{{reflected(state[0], normal), where(equal(column_numbers(thin), k), normal, state[1])}};
  });
  const Term q = repeat(least, {identity_like(thin)}, [&](const Term& done, const Terms& state) {
    return Turn{{reflected(state[0], column_of(factored[1], as_scalar(least - 1) - done))}};
  })[0];
  const Term r = cut(factored[0], -2, 0, least);
  return {q, call("Trilu", {r}, r.shape())};
}

WEFT_SHARED inline void add_elimination_exporters(Exporters& table) {
  table.add("Solve SolveLower SolveUpper", write_solve);
  table.add("Inverse",
            [](const Writer& w) { return eliminate(w.in[0], identity_like(w.in[0]), 0).solutions; });
  table.add("Adjugate", write_adjugate);
  table.add("Cholesky", [](const Writer& w) { return cholesky(w.in[0]); });
  table.add("Determinant", [](const Writer& w) {
    return w.node.dtype == DType::float32 ? w.as("Det", w.in)
                                          : reduce("ReduceProd", pivots_of(w.in[0]), {-1}, false);
  });
  table.add("LogDeterminant", [](const Writer& w) {
    const Term pivots = pivots_of(w.in[0]);
    return concat({reduce("ReduceProd", sign(pivots), {-1}, true), sum(log(abs(pivots)), {-1})}, -1);
  });
  table.add("Qr", [](const Writer& w) {
    const auto [q, r] = qr(cast(w.in[0], DType::float64));
    return cast(concat({q, transposed(r)}, -2), w.node.dtype);
  });
}

}  // namespace weft::detail::onnx_export
#endif

// Singular values and eigenvalues, in doubles, by Jacobi's method: pairs of columns are rotated until all are
// orthogonal. Factors are packed as in ops/linalg/packed_factors.hpp.
namespace weft::detail::onnx_export {

/// The orthogonal V for which the columns of `a V` are orthogonal. In round r of a sweep, column i meets
/// column r - i.
WEFT_SHARED inline Term orthogonalising_rotation(const Term& a) {
  constexpr Index most_sweeps = 40;
  const Term count = extent(a, -1);
  const Term columns = column_numbers(a);
  const Term square = filled(number_like(a, 0), joined({sizes_of(a, 0, a.rank() - 2), {count, count}}));
  const Term no = a.draft->number(DType::boolean, 0);
  const auto round = [&](const Term& number, const Terms& state) {
    const Term partners = modulo(number - columns, count);
    const auto of_partner = [&](const Term& x) { return gather(x, partners, -1); };
    const Term own = sum(state[0] * state[0], {-2});
    const Term shared = sum(state[0] * of_partner(state[0]), {-2});
    const Term turns = (shared * shared > 1e-30 * own * of_partner(own)) & !equal(partners, columns);
    const Term lean = (of_partner(own) - own) / (2 * shared);
    const Term is_negative = where(equal(lean, 0), partners < columns, lean < 0);
    const Term tangent = where(turns, negated_where(is_negative, 1 / (abs(lean) + sqrt(1 + lean * lean))), 0);
    const auto rotated = [&](const Term& x) {
      return (x - tangent * of_partner(x)) / sqrt(1 + tangent * tangent);
    };
    return Turn{{rotated(state[0]), rotated(state[1]), state[2] | any(turns)}};
  };
  const auto sweep = [&](const Term& /*done*/, const Terms& state) {
    const Terms swept = repeat(count, {state[0], state[1], no}, round);
    return Turn{.states = {swept[0], swept[1]}, .goes_on = swept[2]};
  };
  return repeat(size_like(a, most_sweeps), {a, identity_like(square)}, sweep, !no)[1];
}

/// The columns of `vectors` in the order of `values`, which is a row.
inline Term in_order_of(const Term& values, bool descending, const Term& vectors) {
  return take_along(vectors, expand_like(top(values, extent(values, -1), -1, descending)[1], vectors), -1);
}

/// A row of the signs of each column's largest element.
inline Term leading_signs(const Term& vectors) {
  return sign(take_along(vectors, place_of("ArgMax", abs(vectors), -2, true), -2));
}

/// With a largest element of 1, so that no square leaves the range.
inline Term scaled_down(const Term& a) {
  return quotient_or_zero(a, reduce("ReduceMax", abs(a), {-2, -1}, true));
}

/// A shift makes the matrix positive definite, and then its singular vectors are its eigenvectors.
WEFT_SHARED inline Term write_eigh(const Writer& w) {
  const Term given = cast(w.in[0], DType::float64);
  const Term a = where(row_numbers(given) >= column_numbers(given), given, transposed(given));
  const Term shrunk = scaled_down(a);
  const Term found =
      orthogonalising_rotation(shrunk + identity_like(a) * (2 * sqrt(sum(shrunk * shrunk, {-2, -1}))));
  const Term values = sum(found * matmul(a, found), {-2});
  const Term sorted = in_order_of(values, false, values);
  if (w.node.op == "Eigenvalues") return cast(squeeze(sorted, {-2}), w.node.dtype);
  const Term vectors = in_order_of(values, false, found);
  return cast(concat({vectors * leading_signs(vectors), sorted}, -2), w.node.dtype);
}

/// U comes from a QR, so that it is orthonormal even where a value is 0.
WEFT_SHARED inline Term write_svd(const Writer& w) {
  const MatrixShape matrices(w.node.op, w.in[0].shape());
  const bool is_wide = matrices.rows != dynamic && matrices.rows < matrices.columns;
  const Term a = cast(is_wide ? transposed(w.in[0]) : w.in[0], DType::float64);
  const Term shrunk = scaled_down(a);
  const Term found = orthogonalising_rotation(shrunk);
  const Term rotated = matmul(shrunk, found);
  const Term lengths = sqrt(sum(rotated * rotated, {-2}));
  const auto longest_of = [&](const Term& x) {
    return cut(in_order_of(lengths, true, x), -1, 0, minimum(extent(a, -2), extent(a, -1)));
  };
  const Term values = longest_of(lengths) * reduce("ReduceMax", abs(a), {-2, -1}, true);
  if (w.node.op == "SingularValues") return cast(squeeze(values, {-2}), w.node.dtype);
  const Term columns = longest_of(rotated);
  const Term q = qr(columns).first;
  Term u = negated_where(sum(q * columns, {-2}) < 0, q);
  Term v = longest_of(found);
  if (is_wide) std::swap(u, v);
  return cast(concat({u * leading_signs(v), v * leading_signs(v), values}, -2), w.node.dtype);
}

WEFT_SHARED inline void add_spectrum_exporters(Exporters& table) {
  table.add("Eigh Eigenvalues", write_eigh);
  table.add("Svd SingularValues", write_svd);
}

}  // namespace weft::detail::onnx_export
#endif

// ---- weft/interchange/onnx/export/views.hpp
#ifndef WEFT_INTERCHANGE_ONNX_EXPORT_VIEWS_HPP
#define WEFT_INTERCHANGE_ONNX_EXPORT_VIEWS_HPP

// ONNX's spelling of the ops that keep every element: reshapes, transposes and broadcasts.
namespace weft::detail::onnx_export {

WEFT_SHARED inline Term write_reshape(const Writer& w) {
  const Dims wanted = w.attributes<Reshape::Attributes>().shape;
  Sizes sizes;
  for (int axis = 0; axis < wanted.size(); ++axis) {
    const Index known = w.result_shape()[axis];
    sizes.push_back(known == dynamic && wanted[axis] == same_extent ? extent(w.in[0], axis)
                                                                    : size_like(w.in[0], known));
  }
  return reshape(w.in[0], sizes);
}

/// `order` gives the node's own, and its gradient has the inverse.
inline Term permuted(const Writer& w, const Permutation& order) {
  Dims axes;
  while (axes.size() < w.in[0].rank()) axes.push_back(axes.size());
  const bool is_inverse = w.node.op.ends_with("Gradient");
  return transpose(
      w.in[0], is_inverse ? Transpose<true>::permuted(order, axes) : Transpose<false>::permuted(order, axes));
}

/// With axes of extent 1 from `first` on, up to the result's rank.
inline Term with_ones_at(const Writer& w, int first) {
  Dims added;
  while (w.in[0].rank() + added.size() < w.result_shape().size()) added.push_back(first + added.size());
  return unsqueeze(w.in[0], added);
}

WEFT_SHARED inline void add_view_exporters(Exporters& table) {
  table.add("Reshape", write_reshape);
  table.add("ReshapeLike", [](const Writer& w) {
    return are_twins(w.in[0], w.in[1]) ? w.in[0] : reshape_like(w.in[0], w.in[1]);
  });
  table.add("Flatten", [](const Writer& w) { return w.in[0].rank() == 2 ? w.in[0] : w.as("Flatten", w.in); });
  table.add("Squeeze", [](const Writer& w) { return squeeze(w.in[0], w.axes_in()); });
  table.add("ExpandDims", [](const Writer& w) { return unsqueeze(w.in[0], w.attributes<Axes>().axis); });
  table.add("AlongAxis", [](const Writer& w) { return laid_along(w.in[0], w.axis_in(1), w.in[1].rank()); });
  table.add("AlongChannels", [](const Writer& w) {
    const int rank = w.in[1].rank();
    return laid_along(w.in[0], w.attributes<ConvolutionOptions>().layout == Layout::nchw ? 1 : rank - 1,
                      rank);
  });
  table.add("AlignItems", [](const Writer& w) { return with_ones_at(w, 1); });
  table.add("AlignLeading", [](const Writer& w) { return with_ones_at(w, w.in[0].rank()); });
  table.add("JoinGroups", [](const Writer& w) {
    const Term& x = w.in[0];
    const auto groups = w.attributes<AxisGroups>();
    const int end = groups.end(x.rank());
    const Sizes matrix{product(w.draft, sizes_of(x, groups.batch, end)), product(w.draft, sizes_of(x, end))};
    return reshape(x, joined({sizes_of(x, 0, groups.batch), matrix}));
  });
  table.add("PartGroups", [](const Writer& w) {
    const auto groups = w.attributes<AxisGroups>();
    const int end = groups.end(w.in[1].rank());
    return reshape(w.in[0], joined({sizes_of(w.in[0], 0, groups.batch), sizes_of(w.in[1], groups.batch, end),
                                    sizes_of(w.in[2], groups.batch + w.in[1].rank() - end)}));
  });

  table.add("Transpose TransposeGradient",
            [](const Writer& w) { return permuted(w, w.attributes<Permutation>()); });
  table.add("MoveAxis MoveAxisGradient",
            [](const Writer& w) { return permuted(w, w.attributes<AxisMove>().order(w.in[0].rank())); });
  // A Graph that knows the rank makes any other grouping a Transpose.
  table.add("GroupAxes GroupAxesGradient", [](const Writer& w) {
    return permuted(w, GroupAxes<Moving::equals_to_end>::order(w.attributes<Axes>(), w.in[0].rank()));
  });
  table.add("Flip", [](const Writer& w) { return flip(w.in[0], w.axes_in()); });

  table.add("BroadcastLike BroadcastTo Seed Holding",
            [](const Writer& w) { return expand_like(w.in[0], w.in[1]); });
  table.add("Stretch", [](const Writer& w) {
    return expand_to(w.in[0], w.draft.integers(listed(w.result_shape())), w.result_shape());
  });
  table.add("BroadcastAcross", [](const Writer& w) {
    Sizes sizes = sizes_of(w.in[1]);
    sizes.begin()[w.axis_in()] = size_like(w.in[0], 1);
    return expand(w.in[0], sizes);
  });
}

}  // namespace weft::detail::onnx_export
#endif

namespace weft {
namespace detail::onnx_export {

/// Writes an OnnxModel. See interchange/exporting.hpp.
class Exporter {
 public:
  WEFT_SHARED Term write(const exporting::NodeExport<Term>& given, const exporting::Row<Writer>* row) {
    const GraphBuilder& graph = given.graph;
    const auto node = static_cast<int>(&given.node - graph.nodes.data());
    if (rows_.size() == 0) {
      rows_ = List<const exporting::Row<Writer>*>(graph.size(), nullptr);
      written_ = List<Term>(graph.size());
    }
    rows_[node] = row;
    const Term result = written_[node] = write_node(given, node);
    if (!given.is_output || given.node.info->kind == Kind::input) return result;
    const bool is_taken = result.facts().value || !interface_.insert(result.id).second;
    if (is_taken) return draft_.copy(result, given.node.name);
    result.facts().name = given.node.name;
    result.facts().is_named = true;
    return result;
  }

  WEFT_SHARED OnnxModel finish(const Terms& outputs) {
    Terms& listed = draft_.body().outputs;
    for (const Term& output : outputs) {
      const bool repeats = std::ranges::count(listed, output.id, &Term::id) > 0;
      listed.push_back(repeats ? draft_.copy(output, output.facts().name) : output);
    }
    return {.ir_version = 9,
            .producer_name = "weft",
            .graph = Finisher::graph_of(draft_),
            .opset_import = {{"", 20}}};
  }

 private:
  /// From the terms that its operands have now. `any` is of any node of the graph.
  WEFT_SHARED Term write_node(const exporting::NodeExport<Term>& any, int node) {
    const GraphBuilder& graph = any.graph;
    const NodeRecord& record = graph[node];
    Writer w{{any.function, graph, record, {}, false, any.taken, any.needed}, draft_};
    for (const int operand : record.inputs) w.in.push_back(written_[operand]);
    if (record.deferred) w.refuse("is imported: export what weft::translate makes of the graph");
    if (!record.shape)
      w.refuse(
          "has an unknown rank, and ONNX needs one: give each input a shape, with weft::dynamic for open "
          "extents");
    draft_.scope = record.name;
    if (record.info->meaning == Meaning::loop) return write_loop(any, node);
    if (record.info->meaning == Meaning::loop_result) return named(written_[node], graph, node);
    if (rows_[node] == nullptr) return write_source(w);
    const Term result = rows_[node]->write(w);
    return is_loop_part(record.info->meaning) ? result : named(result, graph, node);
  }

  WEFT_SHARED Term write_source(const Writer& w) {
    const NodeRecord& node = w.node;
    if (node.info->kind == Kind::constant) return draft_.constant(exporting::literal_in(node));
    if (node.info->kind != Kind::input) w.refuse("has no counterpart in ONNX");
    if (node.value && !node.value->defined()) w.refuse("has no value to freeze");
    const Term source = draft_.term(
        node.dtype, {node.name, node.value ? node.value->shape() : *node.shape, true, node.value});
    if (!node.value) draft_.body().inputs.push_back(source);
    interface_.insert(source.id);
    return source;
  }

  WEFT_SHARED Term write_loop(const exporting::NodeExport<Term>& any, int loop) {
    const GraphBuilder& graph = any.graph;
    const auto write_member = [&](int member) {
      const Term result = write_node(any, member);
      draft_.scope = graph[loop].name;
      return result;
    };
    List<int> results = results_of(graph, loop, graph.size(), [&](int node) { return any.needed[node]; });
    LoopExport(graph, loop, std::move(results), written_, write_member).write();
    return {};
  }

  /// A term that is new takes the node's name, and what the node knows of its shape.
  WEFT_SHARED Term named(const Term& term, const GraphBuilder& graph, int position) {
    const NodeRecord& node = graph[position];
    TermFacts& facts = term.facts();
    if (facts.is_named || facts.value) return term;
    facts.is_named = true;
    facts.name = node.name;
    for (int axis = 0; axis < facts.shape.size(); ++axis)
      facts.shape[axis] = greater(facts.shape[axis], (*node.shape)[axis]);
    // An earlier term is in the same graph or around it.
    const Term& twin = written_[node.shape_twin];
    if (node.shape_twin != position && twin.exists() && twin.id < term.id) facts.twin = twin;
    return term;
  }

  Draft draft_;
  std::set<int> interface_;                   // the terms that are inputs or outputs, and keep their names
  List<const exporting::Row<Writer>*> rows_;  // by node
  List<Term> written_;                        // by node
};

}  // namespace detail::onnx_export

WEFT_SHARED OnnxModel export_onnx(const Graph& graph, const std::vector<Value>& outputs) {
  using namespace detail::onnx_export;
  return detail::exporting::export_with<Writer>(
      Exporter(),
      {add_elementwise_exporters, add_function_exporters, add_special_function_exporters,
       add_random_exporters, add_reduction_exporters, add_normalization_exporters, add_view_exporters,
       add_outline_exporters, add_slicing_exporters, add_indexing_exporters, add_product_exporters,
       add_convolution_exporters, add_pooling_exporters, add_elimination_exporters, add_spectrum_exporters,
       add_trial_turn_exporters},
      "export_onnx", graph, outputs);
}

}  // namespace weft
#endif
#endif
#endif

// ---- weft/interchange/onnx/import/import.hpp
#ifndef WEFT_INTERCHANGE_ONNX_IMPORT_IMPORT_HPP
#define WEFT_INTERCHANGE_ONNX_IMPORT_IMPORT_HPP

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace weft {

/// Names here are the model's own, without the scope.
struct OnnxImportOptions {
  std::string scope{};                       ///< Goes before every name, with a `/`.
  std::map<std::string, Value> input_map{};  ///< Values of the Graph to read in place of these.
  bool trainable{};  ///< Weights become parameters, which may change, rather than constants, which fold.
  Limits limits{};   ///< On the import, and on every run of its nodes.
};

struct ImportedOnnx {
  std::vector<Value> inputs{};  ///< Those that must be fed, in the model's order.
  std::vector<Value> outputs{};
  std::map<std::string, std::shared_ptr<Tensor>> variables{};  ///< The weights by name, if `trainable`.
};

inline namespace WEFT_ISA {

/// Adds a node for each value of an ONNX model, under the value's name. Ops that weft lacks are an error only
/// when a Session needs them. On an error the graph is left as it was. Move the model in to save a copy of
/// the weights.
WEFT_SHARED ImportedOnnx import_onnx(Graph& graph, OnnxModel model, const OnnxImportOptions& options = {});

}  // namespace WEFT_ISA
}  // namespace weft

#ifndef WEFT_COMPILED

// ---- weft/interchange/onnx/import/import_impl.hpp
#ifndef WEFT_INTERCHANGE_ONNX_IMPORT_IMPORT_IMPL_HPP
#define WEFT_INTERCHANGE_ONNX_IMPORT_IMPORT_IMPL_HPP

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

// ---- weft/interchange/onnx/import/attention_ops.hpp
#ifndef WEFT_INTERCHANGE_ONNX_IMPORT_ATTENTION_OPS_HPP
#define WEFT_INTERCHANGE_ONNX_IMPORT_ATTENTION_OPS_HPP

#include <cmath>
#include <string_view>
#include <vector>

// ---- weft/interchange/onnx/import/interpreter.hpp
#ifndef WEFT_INTERCHANGE_ONNX_IMPORT_INTERPRETER_HPP
#define WEFT_INTERCHANGE_ONNX_IMPORT_INTERPRETER_HPP

#include <cstddef>
#include <string>
#include <unordered_map>
#include <utility>

// ---- weft/interchange/import/importer.hpp
#ifndef WEFT_INTERCHANGE_IMPORT_IMPORTER_HPP
#define WEFT_INTERCHANGE_IMPORT_IMPORTER_HPP

#include <algorithm>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// ---- weft/graph/deferred_gradient.hpp
#ifndef WEFT_GRAPH_DEFERRED_GRADIENT_HPP
#define WEFT_GRAPH_DEFERRED_GRADIENT_HPP

#include <memory>
#include <utility>

namespace weft::detail {

template <class Builder>
int add_deferred(Builder& graph, Node node, std::shared_ptr<const Deferred> op, std::size_t result);

/// The gradient of one result of a deferred op by one operand: the op is expanded again, and that is
/// differentiated. Its operands are the cotangent and then the op's own.
template <class Builder>
class DeferredGradient final : public Deferred {
 public:
  DeferredGradient(std::shared_ptr<const Deferred> forward, std::size_t result, std::size_t operand)
      : forward_(std::move(forward)),
        name_(text(forward_->op(), "Gradient")),
        result_(result),
        operand_(operand) {}

  std::string_view op() const override { return name_; }
  const Limits& limits() const override { return forward_->limits(); }
  std::size_t data_count() const override { return forward_->data_count() + 1; }
  void list_unsupported(UnsupportedOps& ops) const override { forward_->list_unsupported(ops); }

  Values expand(Expansion& expansion, const Values& operands) const override {
    Values in(operands.begin() + 1, operands.end());
    Value& by = in[operand_];
    if (!is_live(by)) return {by};
    expect_tensor(expansion, by);
    by =
        weft::apply<Identity>(Traced<Builder, void>(by));  // apart from other operands that are the same node
    const auto assigned = expansion.assigned;
    const Value result = forward_->expand(expansion, in).at(result_);
    expansion.assigned = assigned;
    expect_tensor(expansion, result);

    Backward<Builder> backward(*expansion.graph, expansion.graph->size(), std::array{by.node()});
    if (is_live(result) && is_live(operands[0])) backward.seed(result.node(), operands[0].node());
    backward.run();
    return {Value(*expansion.graph, backward.gradient(by.node()))};
  }

  static void rule(Builder& graph, int node, int cotangent, Contribution* per_operand) {
    const NodeRecord forward = graph[node];
    std::vector<int> inputs = forward.inputs;
    inputs.insert(inputs.begin(), cotangent);
    for (std::size_t i = 0; i < forward.deferred->data_count(); ++i) {
      const NodeRecord& by = graph[forward.inputs[i]];
      if (!is_floating(by.dtype)) continue;
      const auto op = std::make_shared<const DeferredGradient>(forward.deferred, forward.result, i);
      per_operand[i].value =
          add_deferred(graph, {graph.names.next(op->op()), {}, by.dtype, by.shape, inputs}, op, 0);
    }
  }

 private:
  static void expect_tensor(const Expansion& expansion, Value value) {
    if (expansion.lists.contains(value.node()))
      fail<ValueError>("gradients do not pass through lists of tensors");
  }

  std::shared_ptr<const Deferred> forward_;
  std::string name_;
  std::size_t result_;
  std::size_t operand_;
};

/// Adds one result of a deferred op to a Graph.
template <class Builder>
int add_deferred(Builder& graph, Node node, std::shared_ptr<const Deferred> op, std::size_t result) {
  node.op = op->op();
  NodeRecord record{std::move(node), &deferred_info};
  if constexpr (compiles_gradients) record.gradient = DeferredGradient<Builder>::rule;
  record.deferred = std::move(op);
  record.result = result;
  return graph.add(std::move(record));
}

}  // namespace weft::detail
#endif

// ---- weft/interchange/import/op_use.hpp
#ifndef WEFT_INTERCHANGE_IMPORT_OP_USE_HPP
#define WEFT_INTERCHANGE_IMPORT_OP_USE_HPP

#include <cstddef>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

// ---- weft/interchange/import/converters.hpp
#ifndef WEFT_INTERCHANGE_IMPORT_CONVERTERS_HPP
#define WEFT_INTERCHANGE_IMPORT_CONVERTERS_HPP

#include <algorithm>
#include <cstddef>
#include <functional>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

// A framework's table of ops. A converter is a function that turns one use of the framework's op into weft's
// ops, and a row of the table is one call of `add`:
//   add<"Sin", Sin>(table);
//   add<"Reciprocal Inv">(table, [](auto& op) { return 1 / op[0]; });
//
// Without weft::compiled, every file that includes an importer parses its table. So converters are generic in
// `op`, and the functions that hold rows are WEFT_SHARED: only a file that imports then compiles them, and
// only the rows that graph/selection.hpp selects.
namespace weft::detail::inline WEFT_ISA::importing {

/// By the framework's name for the op. `Use` derives from OpUse.
template <class Use>
using ConverterTable = std::map<std::string, Values (*)(const Use&), std::less<>>;

template <Name Ops>
consteval bool is_any_selected() {
  Name words = Ops;
  std::ranges::replace(words.letters, ' ', '\0');
  for (std::size_t start = 0; start < Ops.view().size(); ++start) {
    if ((start == 0 || words.letters[start - 1] == '\0') && is_selected_op(words.letters + start))
      return true;
  }
  return false;
}

template <class Use>
void add_converter(ConverterTable<Use>& table, std::string_view ops, Values (*converter)(const Use&)) {
  while (!ops.empty()) table.emplace(take_until(ops, " "), converter);
}

/// Enters a generic lambda, which returns one Value or several, under `keys`. It is compiled only if one of
/// `Ops` is selected. Spaces part the names in both.
template <Name Ops, class Use, class Convert>
void add_as(ConverterTable<Use>& table, std::string_view keys, Convert /*convert*/) {
  if constexpr (is_any_selected<Ops>())
    add_converter(table, keys, +[](const Use& op) { return Values{Convert{}(op)}; });
}

/// The same, under the ops' own names.
template <Name Ops, class Use, class Convert>
void add(ConverterTable<Use>& table, Convert convert) {
  add_as<Ops>(table, Ops.view(), convert);
}

/// The converter for one of weft's elementwise ops, whose operands are the inputs as they are.
template <class Op, class Use>
Values convert_elementwise(const Use& op) {
  return [&]<int... Input>(std::integer_sequence<int, Input...>) {
    return Values{
        std::apply([](auto... inputs) { return weft::apply<Op>(inputs...); }, std::tuple{op[Input]...})};
  }(std::make_integer_sequence<int, Op::arity>{});
}

template <Name Ops, class Op, class Use>
void add(ConverterTable<Use>& table) {
  if constexpr (is_any_selected<Ops>()) add_converter(table, Ops.view(), convert_elementwise<Op, Use>);
}

/// Enters elementwise ops that have the same name in the framework.
template <class Op, class... Others, class Use>
void add_namesakes(ConverterTable<Use>& table) {
  if constexpr (is_selected_op(Op::name.data())) add_converter(table, Op::name, convert_elementwise<Op, Use>);
  if constexpr (sizeof...(Others) > 0) add_namesakes<Others...>(table);
}

/// The table that some functions fill. It is never destroyed, so that it serves at exit too.
template <class Use>
const ConverterTable<Use>& make_table(std::initializer_list<void (*)(ConverterTable<Use>&)> families) {
  auto* const table = new ConverterTable<Use>;
  for (const auto add_family : families) add_family(*table);
  return *table;
}

/// Calls an op's converter, which must read every attribute that is not inert.
template <class Use>
Values convert(const ConverterTable<Use>& table, const Use& op, const auto& attributes,
               const auto& is_inert) {
  const auto found = table.find(op.node.op);
  if (found == table.end()) fail<ValueError>("weft does not support it");
  Values results = found->second(op);
  op.attributes.expect_all_read(attributes, is_inert);
  return results;
}

}  // namespace weft::detail::inline WEFT_ISA::importing
#endif

namespace weft::detail::inline WEFT_ISA::importing {

/// An op may have this many.
inline constexpr int most_results = 1 << 16;

/// The attributes of one node that its converter has looked at. Any other would be ignored, and might change
/// what the op means, so it is an error unless the importer knows that it cannot change a result.
class ReadAttributes {
 public:
  /// The attribute's value, or null if the node lacks it.
  template <class Map>
  const typename Map::mapped_type* find(const Map& attributes, const typename Map::key_type& key) const {
    const auto found = attributes.find(key);
    if (found == attributes.end()) return nullptr;
    read_.insert(found->first);
    return &found->second;
  }

  /// For attributes that the framework does not use either, given the node's others. Spaces part the keys.
  void pass_over(const char* keys) const {
    for (std::string_view rest = keys; !rest.empty();) read_.insert(take_until(rest, " "));
  }

  void expect_all_read(const auto& attributes, const auto& is_inert) const {
    for (const auto& [key, value] : attributes) {
      if (!read_.contains(key) && !is_inert(key, value))
        fail<ValueError>("weft does not support the attribute ", excerpt(key));
    }
  }

 private:
  mutable std::set<std::string_view> read_;
};

/// One use of a framework's op, as its converter sees it. In a run every extent is known. On trial (see
/// Trial) some may not be, and asking for one of those ends the trial.
///
/// `Use` derives from this, and adds the `node` as the file has it, readers of its attributes, and
/// `operator[]`, which gives an input's value. `expect` throws a `Refusal`.
template <class Use, class Refusal>
struct OpUse {
  Expansion& expansion;
  Values inputs;

  static void expect(bool holds, const auto&... otherwise) {
    if (!holds) fail<Refusal>(otherwise...);
  }

  int size() const { return static_cast<int>(inputs.size()); }

  Value given(int input) const {
    if (input < 0 || input >= size()) fail<ValueError>("it has too few inputs: ", size());
    return inputs[static_cast<std::size_t>(input)];
  }

  /// Its extents may be `dynamic`.
  static Shape partial_shape(Value value) {
    const auto& shape = value.builder()[value.node()].shape;
    if (!shape) fail<ShapeError>("a rank is unknown");
    return *shape;
  }

  static Shape shape_of(Value value) {
    const Shape shape = partial_shape(value);
    if (!is_known(shape)) fail<ShapeError>("an extent is unknown");
    return shape;
  }

  Shape shape(int input = 0) const { return shape_of(use()[input]); }
  int rank(int input = 0) const { return partial_shape(use()[input]).size(); }

  Index extent(int input, Index axis) const {
    const Index found = partial_shape(use()[input])[resolve_axis(use().node.op, axis, rank(input))];
    if (found == dynamic) fail<ShapeError>("an extent is unknown");
    return found;
  }

  /// An input, which must have this rank.
  Value of_rank(int input, int wanted) const {
    if (rank(input) != wanted)
      fail<ShapeError>("input ", input, " must have ", wanted, " axes, but has shape ",
                       partial_shape(use()[input]));
    return use()[input];
  }

  Values range(int first, int last) const {
    Values values;
    for (int input = first; input < last; ++input) values.push_back(use()[input]);
    return values;
  }

  // Values. Reading one fixes it for the run.

  /// Zeros to work in, which the converter does not keep.
  template <class T>
  std::vector<T> buffer(Index count) const {
    expansion.budget().expect_room(static_cast<std::uint64_t>(count) * sizeof(T));
    return std::vector<T>(static_cast<std::size_t>(count));
  }

  template <class T>
  std::vector<T> elements(Value value) const {
    const Tensor& tensor = expansion.value_of(value);
    if (std::is_integral_v<T> && is_floating(tensor.dtype()))
      fail<TypeError>("it needs integers, not ", tensor.dtype());
    std::vector<T> found = buffer<T>(tensor.size());
    visit_dtype(tensor.dtype(), [&]<class Held>(Held) {
      const Held* next = tensor.data<Held>();
      for (auto&& each : found) each = static_cast<T>(*next++);
    });
    return found;
  }

  std::vector<Index> integers(int input) const { return elements<Index>(use()[input]); }

  /// The one element of a value.
  template <class T>
  T only(Value value) const {
    const std::vector<T> found = elements<T>(value);
    expect(found.size() == 1, "it needs one number, not ", found.size());
    return found[0];
  }

  template <class T = Index>
  T scalar(int input) const {
    const std::vector<T> found = elements<T>(use()[input]);
    expect(found.size() == 1, "input ", input, " must be one number, not ", found.size());
    return found[0];
  }

  /// Small enough that sums of them do not overflow.
  static Index bounded(Index value) {
    expect(value > -(Index{1} << 40) && value < Index{1} << 40, "the number ", value, " is too large");
    return value;
  }

  Dims dims(int input) const {
    Dims found;
    for (const Index each : integers(input)) found.push_back(bounded(each));
    return found;
  }

  /// A shape to make.
  Shape extents(int input) const {
    const Shape shape = dims(input);
    if (element_count(shape) < 0) fail<ShapeError>("shape ", shape, " has a negative extent");
    return shape;
  }

  // New nodes.

  /// A constant whose element at each row-major position is `element(position)`.
  Value table(DType dtype, const Shape& shape, const auto& element) const {
    expansion.budget().take_declared(dtype, shape);
    Tensor tensor(dtype, shape);
    visit_dtype(dtype, [&]<class T>(T) {
      T* elements = tensor.data<T>();
      for (Index at = 0, count = tensor.size(); at < count; ++at)
        elements[at] = convert_scalar<T>(element(at));
    });
    return expansion.constant(std::move(tensor));
  }

  Value filled(DType dtype, const Shape& shape, auto value) const {
    return use().table(dtype, shape, [value](Index /*at*/) { return value; });
  }

  template <class Numbers>
  Value constant(DType dtype, const Shape& shape, const Numbers& numbers) const {
    return table(dtype, shape, [&](Index at) { return std::begin(numbers)[at]; });
  }

  Value number(DType dtype, auto value) const { return filled(dtype, {}, value); }
  Value indices(const std::vector<Index>& each) const { return constant(DType::int64, {each.size()}, each); }

  /// The integers from 0 up, in row-major order.
  Value counting(const Shape& shape) const {
    return use().table(DType::int64, shape, [](Index at) { return at; });
  }

 private:
  const Use& use() const { return static_cast<const Use&>(*this); }
};

/// The axes from `first` up to `last`.
inline Dims axes_between(int first, int last) {
  Dims list;
  for (int axis = first; axis < last; ++axis) list.push_back(axis);
  return list;
}

/// One element, seen in every place of a shape.
struct Stretch : ViewOp {
  static constexpr std::string_view name = "Stretch";
  using Attributes = Reshape::Attributes;
  static constexpr int rank(const Attributes& to, Ranks /*in*/) { return to.shape.size(); }
  static Shape shape(const Attributes& to, Shapes /*in*/) { return to.shape; }
  static Placement place(const Attributes& /*to*/, Shapes /*in*/, const Dims& /*strides*/,
                         const Shape& result) {
    return {Dims::filled(result.size(), 0)};
  }
};

Value stretched(auto scalar, const Shape& shape) {
  return apply_with<Stretch>(Given<Reshape::Attributes>{{shape}}, scalar);
}

/// `x` broadcast with a shape.
Value spread(const auto& op, Value x, const Shape& shape) {
  return weft::apply<BroadcastLike>(x, stretched(op.filled(DType::boolean, {}, true), shape));
}

Value as_type(auto x, DType dtype) { return {x.builder(), node_as(x.builder(), x, dtype)}; }

Value sliced(auto x, const Slicing& by) { return apply_with<Slice>(Given<Slicing>{by}, x); }

/// A range or an index on one axis.
Value sliced_along(auto x, int axis, const auto& part) {
  Slicing by;
  while (by.step.size() < axis) by.add(weft::range());
  by.add(part);
  return sliced(x, by);
}

}  // namespace weft::detail::inline WEFT_ISA::importing
#endif

// The frame that every importer shares.
//
// An import adds no ops of weft's to a Graph. Each op of the file becomes a Deferred, which calls its
// converter when a Session prepares a run. During the import the converter runs only on trial, to learn the
// results' types.
namespace weft::detail::inline WEFT_ISA::importing {

/// What the imported ops of all frameworks share.
class ImportedOpBase : public Deferred {
 public:
  std::size_t result_count = 0;

  ImportedOpBase(std::string op, const Limits& limits) : op_(std::move(op)), limits_(limits) {}

  std::string_view op() const final { return op_; }
  const Limits& limits() const final { return limits_; }

 private:
  std::string op_;
  Limits limits_;
};

/// Puts a node's name and op before the message of an error. Of nested nodes it names only the innermost.
class NodeErrors {
 public:
  Values naming(const std::string& prefix, const auto& node, const auto& action) {
    const auto described = [&](const Error& error) {
      return std::exchange(is_named_, true)
                 ? error.what()
                 : text("node ", excerpt(prefix + node.name), " (", printable(node.op), "): ", error.what());
    };
    try {
      return action();
    } catch (const ShapeError& error) {
      throw ShapeError(described(error));
    } catch (const TypeError& error) {
      throw TypeError(described(error));
    } catch (const Error& error) {
      throw ValueError(described(error));
    }
  }

 private:
  bool is_named_ = false;
};

struct TensorType {
  DType dtype = DType::float32;
  std::optional<Shape> shape{};
};

/// A graph in which ops are converted on trial, for the types of their results. It knows only constants.
class Trial final : public Expansion {
 public:
  explicit Trial(std::shared_ptr<Budget> budget) {
    graph->budget = std::move(budget);
    graph->spells_attributes = false;
    graph->names.is_idle = true;
  }

  const Tensor& value_of(Value value) override {
    const Tensor* constant = constant_value(value);
    if (constant == nullptr) fail<ValueError>("only a run can tell");
    return *constant;
  }

  void remember(Value /*value*/) override {}
  bool is_initialized(Value /*parameter*/) override { fail<ValueError>("only a run can tell"); }
  Value run_number() override { return unknown({DType::int64, Shape{}}); }

  Value unknown(const TensorType& type) {
    return {*graph, graph->input(graph->names.next("input"), type.dtype, type.shape)};
  }

  /// What `convert` gives, or nothing if only a run can tell. An error is left for the run too, which may
  /// never need the op.
  Values attempt(const Values& operands, const auto& convert) {
    try {
      for (const Value operand : operands)
        budget().expect_fits(operand.dtype(), (*graph)[operand.node()].shape.value_or(Shape{}));
      Values results = convert();
      if (std::ranges::all_of(results, is_live)) return results;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    }
    return {};
  }
};

/// What goes before each name of an import.
inline std::string name_prefix(GraphBuilder& graph, const std::string& scope) {
  return graph.names.scoped(scope.empty() ? "" : scope + '/');
}

/// Keeps every node that `build` adds, or none if it throws. A ValueError then starts with `function`.
void add_all_or_none(auto& graph, std::string_view function, const auto& build) {
  try {
    graph.add_batch([&] {
      const int first = graph.size();
      build();
      std::vector<int> added(static_cast<std::size_t>(graph.size() - first));
      std::iota(added.begin(), added.end(), first);
      return added;
    });
  } catch (const ValueError& error) {
    fail<ValueError>(function, ": ", error.what());
  }
}

/// What the importers of all frameworks share: the graph, the names of its new nodes, and the limits.
class ImporterBase {
 protected:
  ImporterBase(GraphBuilder& graph, const auto& options)
      : graph_(graph),
        prefix_(name_prefix(graph, options.scope)),
        budget_(std::make_shared<Budget>(options.limits)) {
    for (const auto& entry : options.input_map) graph.expect_own(entry.second);
  }

  /// A name of the file as the graph will have it. No node may have that yet.
  std::string claim(const std::string& name) const {
    if (graph_.names.find(prefix_ + name) >= 0)
      fail<ValueError>("the graph already has a node named ", excerpt(prefix_ + name),
                       ": import under another scope");
    return prefix_ + name;
  }

  static std::string result_name(const std::string& op_name, std::size_t result) {
    return result == 0 ? op_name : text(op_name, ':', result);
  }

  /// Charges the limits for an op's nodes, each of which holds `text_size` bytes of names.
  void count_results(const ImportedOpBase& op, std::size_t input_count, std::size_t text_size) const {
    budget_->count_nodes(op.result_count, input_count);
    budget_->take(op.result_count * text_size);
  }

  GraphBuilder& graph_;
  std::string prefix_;
  std::shared_ptr<Budget> budget_;
};

}  // namespace weft::detail::inline WEFT_ISA::importing
#endif

// ---- weft/interchange/import/loops.hpp
#ifndef WEFT_INTERCHANGE_IMPORT_LOOPS_HPP
#define WEFT_INTERCHANGE_IMPORT_LOOPS_HPP

#include <algorithm>
#include <functional>
#include <optional>
#include <set>
#include <utility>
#include <vector>

// Other frameworks' loops. One becomes weft's loop nodes if every turn has the same shapes and takes the same
// branches, and is unrolled otherwise. The first turn is always converted by itself, which shows the states
// that never change, and those are then read from outside the loop.
namespace weft::detail::inline WEFT_ISA::importing {

/// What a turn gives, or a whole loop, whose outputs are those of its turns along a new first axis.
struct Stepped {
  Values states;
  Values outputs;
};

using Step = std::function<Stepped(const Values& states, const Values& items)>;

/// The turns that a loop has taken, with those of the loops inside it.
class TurnCount {
 public:
  explicit TurnCount(const Limits& limits) : most_(limits.max_iterations) {}

  Index left() const { return most_ - taken_; }

  void take(Index turns, Index times = 1) {
    if (turns > 0 && times > left() / turns)
      fail<ValueError>("the loop runs for more than ", most_, " iterations (Limits::max_iterations)");
    taken_ += turns * times;
  }

 private:
  Index most_;
  Index taken_ = 0;
};

inline bool has_assigned(const Expansion& expansion, const std::map<int, Value>& since) {
  return !std::ranges::equal(since, expansion.assigned, [](const auto& before, const auto& after) {
    return before.first == after.first && before.second.node() == after.second.node();
  });
}

struct LoopForm {
  Index turns;         ///< At most.
  Values sequences{};  ///< Each gives a turn one item.
  bool reversed{};
  /// For a loop that ends once its first state is false. It has no sequences: its one item is the turn's
  /// number.
  TurnCount* limited_by{};
};

template <class Use>
class ImportedLoop {
 public:
  ImportedLoop(const Use& op, LoopForm form, Values starts, Step step)
      : op_(op), form_(std::move(form)), starts_(std::move(starts)), step_(std::move(step)) {}

  /// With no turns, there are no outputs.
  Stepped run() {
    Values states = starts_;
    std::vector<std::vector<V>> outputs;
    for (Index turn = 0; turn < form_.turns && (!is_open_ended() || is_true(states[0])); ++turn) {
      const auto assigned = turn == 0 ? op_.expansion.assigned : decltype(op_.expansion.assigned){};
      const Index left = is_open_ended() ? form_.limited_by->left() : 0;
      if (is_open_ended()) form_.limited_by->take(1);
      Stepped stepped = step_(states, items_at(form_.reversed ? form_.turns - 1 - turn : turn));
      op_.expect(stepped.states.size() == states.size(), "its body takes ", states.size(),
                 " states, but gives ", stepped.states.size());
      if (turn == 0 && form_.turns > 1 && op_.expansion.keeps_loops &&
          !has_assigned(op_.expansion, assigned)) {
        if (auto kept = as_nodes(stepped.states, is_open_ended() ? left - form_.limited_by->left() : 0))
          return *kept;
      }
      states = std::move(stepped.states);
      for (const Value state : states) op_.expansion.remember(state);
      outputs.resize(stepped.outputs.size());
      for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i].push_back(stepped.outputs[i]);
    }
    Stepped whole{std::move(states), {}};
    for (std::vector<V>& each : outputs) {
      if (form_.reversed) std::ranges::reverse(each);
      whole.outputs.push_back(each.size() == 1 ? expand_dims(each[0], axes(0)) : stack(axes(0), each));
    }
    return whole;
  }

 private:
  using V = decltype(std::declval<Use>()[0]);
  using Maker = LoopMaker<std::remove_cvref_t<decltype(std::declval<V>().builder())>>;

  bool is_open_ended() const { return form_.limited_by != nullptr; }
  bool is_true(Value value) const { return op_.template only<bool>(value); }
  Value value(int node) const { return {*op_.expansion.graph, node}; }

  Values items_at(Index turn) const {
    if (is_open_ended()) return {op_.filled(DType::int64, {}, turn)};
    Values items;
    for (const V sequence : form_.sequences) items.push_back(sliced_along(sequence, 0, turn));
    return items;
  }

  bool is_steady(Value state, Value next) const {
    const auto& lists = op_.expansion.lists;
    return !lists.contains(state.node()) && !lists.contains(next.node()) && state.dtype() == next.dtype() &&
           op_.partial_shape(state) == op_.partial_shape(next);
  }

  /// `after_first` are the states after one turn, which took `cost` turns with the loops inside it.
  std::optional<Stepped> as_nodes(const Values& after_first, Index cost) {
    for (std::size_t i = 0; i < starts_.size(); ++i) {
      if (after_first[i].node() == starts_[i].node()) continue;
      if (!is_steady(starts_[i], after_first[i])) return {};
      changing_.push_back(i);
    }
    Index turns = form_.turns;
    if (is_open_ended()) {
      turns = counted(lesser(turns, form_.limited_by->left() / cost + 2));
      if (turns < 2) return {};
    }
    const Values sequences = is_open_ended() ? Values{op_.counting({turns})} : form_.sequences;
    Maker loop(*op_.expansion.graph, vector_of(turns), false, form_.reversed);
    Values items;
    for (const Value sequence : sequences) items.push_back(value(loop.item(sequence.node())));
    if (!trace(loop, items)) return {};
    loop.close();
    if (is_open_ended()) form_.limited_by->take(cost, turns - 1);
    Stepped whole{starts_, {}};
    for (int i = 0; const std::size_t state : changing_)
      whole.states[state] = value(loop.template result<LoopFinal>(loop.states[i++]));
    for (const int output : loop.values)
      whole.outputs.push_back(value(loop.template result<LoopStack>(output)));
    return whole;
  }

  int vector_of(Index turns) const {
    return stretched(V(op_.filled(DType::boolean, {}, true)), {turns}).node();
  }

  /// Converts a turn that stands for all, or finds that none can.
  bool trace(Maker& loop, const Values& items) const {
    Expansion& expansion = op_.expansion;
    Values states = starts_;
    for (const std::size_t i : changing_) states[i] = value(loop.state(starts_[i].node()));
    const std::optional<TurnCount> before = is_open_ended() ? std::optional(*form_.limited_by) : std::nullopt;
    const std::size_t depth = expansion.open_turns.size();
    std::optional<Stepped> stepped;
    expansion.open_turns.push_back(loop.turn());
    try {
      stepped = step_(states, items);
    } catch (const DependsOnTurn& varying) {
      if (varying.turn != loop.turn()) throw;
    }
    expansion.open_turns.resize(depth);
    if (before) *form_.limited_by = *before;
    if (!stepped) return false;
    for (std::size_t i = 0; i < states.size(); ++i) {
      const Value next = stepped->states[i];
      const bool changes = states[i].node() != starts_[i].node();
      if (changes ? !is_steady(states[i], next) : next.node() != states[i].node()) return false;
      if (changes) loop.nexts.push(next.node());
    }
    for (const Value output : stepped->outputs) loop.values.push(output.node());
    return true;
  }

  /// The turns that the loop takes, up to `most`, or 0 if it must be unrolled. They are counted by a loop of
  /// only the states that decide it.
  Index counted(Index most) const {
    if (changing_.empty() || changing_[0] != 0) return most;
    Maker loop(*op_.expansion.graph, vector_of(most), false);
    const V number = value(loop.state(op_.filled(DType::int64, {}, 0).node()));
    loop.nexts.push((number + 1).node());
    if (!trace(loop, {number})) return 0;
    loop.goes_on = loop.states[1];
    keep_deciding_states(loop);
    loop.close();
    return op_.template only<Index>(value(loop.template result<LoopFinal>(number.node())));
  }

  void keep_deciding_states(Maker& loop) const {
    std::set<int> needed;
    for (std::vector pending{loop.states[0], loop.states[1]}; !pending.empty();) {
      const int node = pending.back();
      pending.pop_back();
      if (node <= loop.turn() || !needed.insert(node).second) continue;
      for (const int operand : op_.expansion.graph->operands(node)) pending.push_back(operand);
      const auto state = std::ranges::find(loop.states, node);
      if (state != loop.states.end())
        pending.push_back(loop.nexts[static_cast<int>(state - loop.states.begin())]);
    }
    const List<int> states = std::exchange(loop.states, {});
    const List<int> nexts = std::exchange(loop.nexts, {});
    for (int i = 0; i < states.size(); ++i) {
      if (!needed.contains(states[i])) continue;
      loop.states.push(states[i]);
      loop.nexts.push(nexts[i]);
    }
    loop.values = {};
  }

  const Use& op_;
  LoopForm form_;
  Values starts_;
  Step step_;
  std::vector<std::size_t> changing_;  // among the states
};

/// A turn for each item of some sequences, of which there is at least one.
Stepped scanned(const auto& op, Values starts, Values sequences, bool reversed, const Step& step) {
  const auto length = [&](Value sequence) {
    const Shape shape = op.partial_shape(sequence);
    if (shape.empty() || shape[0] == dynamic)
      fail<ShapeError>("shape ", shape, " has no first axis to go along");
    return shape[0];
  };
  const Index turns = length(sequences[0]);
  for (const Value sequence : sequences) {
    if (length(sequence) != turns)
      fail<ShapeError>("its sequences have ", turns, " and ", length(sequence), " items");
  }
  if (turns > 0)
    return ImportedLoop(op, {turns, std::move(sequences), reversed}, std::move(starts), step).run();
  for (Value& item : sequences)
    item = spread(op, op.filled(item.dtype(), {}, 0), without_first(op.shape_of(item)));
  Values outputs = step(starts, sequences).outputs;
  for (Value& output : outputs) {
    Shape shape = op.shape_of(output);
    shape.insert(0, 0);
    output = op.filled(output.dtype(), shape, 0);
  }
  return {std::move(starts), std::move(outputs)};
}

}  // namespace weft::detail::inline WEFT_ISA::importing
#endif

// ---- weft/interchange/onnx/import/node_use.hpp
#ifndef WEFT_INTERCHANGE_ONNX_IMPORT_NODE_USE_HPP
#define WEFT_INTERCHANGE_ONNX_IMPORT_NODE_USE_HPP

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// ---- weft/interchange/onnx/import/statement.hpp
#ifndef WEFT_INTERCHANGE_ONNX_IMPORT_STATEMENT_HPP
#define WEFT_INTERCHANGE_ONNX_IMPORT_STATEMENT_HPP

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

// A model as its importer holds it: in order, with its functions inlined, and a numbered *slot* in place of
// each value's name.
namespace weft::detail::inline WEFT_ISA::from_onnx {

/// The slot of an operand or a result that is left out.
inline constexpr int omitted = -1;

struct Slot {
  std::string name;
  OnnxDataType type{};         // of the elements, also in a sequence
  const OnnxType* declared{};  // if the file says
  bool is_output{};            // of the model
};

using Attributes = std::map<std::string_view, const OnnxAttribute*>;

struct Statement;

struct Body {
  std::string_view attribute{};
  std::vector<int> inputs{};
  std::vector<int> outputs{};
  std::vector<Statement> statements;
};

struct Statement {
  std::string name;
  std::string op;
  const OnnxNode* source{};  // none for an initializer, or for a function's result
  std::int64_t opset{};      // of the standard ops
  Attributes attributes{};
  std::vector<int> inputs{};
  std::vector<int> outputs{};
  std::vector<int> reads{};  // the inputs that are given, and then what the bodies read from outside
  std::vector<Body> bodies{};
  std::shared_ptr<Tensor> constant{};
  bool is_initializer{};

  const OnnxAttribute* attribute(std::string_view key) const {
    const auto found = attributes.find(key);
    return found == attributes.end() ? nullptr : found->second;
  }

  /// Null if there is none under that attribute.
  const Body* body(std::string_view key) const;

  /// Whether it gives a value without a converter.
  bool is_built_in() const { return constant != nullptr || op == "Identity"; }
};

inline const Body* Statement::body(std::string_view key) const {
  for (const Body& each : bodies) {
    if (each.attribute == key) return &each;
  }
  return nullptr;
}

struct Program {
  OnnxModel model{};  // without the elements of its constants, which the statements have taken
  std::vector<Slot> slots{};
  Body main{};

  const Slot& operator[](int slot) const { return slots[static_cast<std::size_t>(slot)]; }
};

/// The type that stands for one of ONNX's: narrow floats are held as float32, and narrow integers as bytes.
WEFT_SHARED inline std::optional<DType> computed_type(OnnxDataType type) {
  using enum OnnxDataType;
  if (type == int4 || type == int2) return DType::int8;
  if (type == uint4 || type == uint2) return DType::uint8;
  if (type == float16 || (type >= bfloat16 && type <= float8e8m0)) return DType::float32;
  return to_dtype(type);
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
#endif

namespace weft::detail::inline WEFT_ISA::from_onnx {

using namespace importing;

class Interpreter;

/// One use of an ONNX op. Among its `inputs`, an empty Value is one that is left out.
class NodeUse : public OpUse<NodeUse, ValueError> {
 public:
  const Statement& node;
  const Program& program;
  Interpreter& caller;
  ReadAttributes attributes{};

  bool has(int input) const { return input < size() && is_live(given(input)); }

  /// An input that may be a sequence.
  Value any(int input) const {
    expect(has(input), "it lacks input ", input);
    return given(input);
  }

  Value operator[](int input) const {
    if (expansion.lists.contains(any(input).node())) fail<TypeError>("input ", input, " is not a tensor");
    return given(input);
  }

  Values all() const { return range(0, size()); }

  /// Whether the node names this result.
  bool wants(std::size_t result) const {
    return result < node.outputs.size() && node.outputs[result] != omitted;
  }

  OnnxDataType result_type(std::size_t result = 0) const {
    expect(wants(result), "it lacks result ", result);
    return program[node.outputs[result]].type;
  }

  DType result_dtype(std::size_t result = 0) const {
    const std::optional<DType> dtype = computed_type(result_type(result));
    if (!dtype) fail<TypeError>("weft does not compute with the type of its result");
    return *dtype;
  }

  /// An input's one element, if it is a constant. Unlike `scalar`, it never fixes a value for the run.
  std::optional<double> constant_number(int input) const {
    const Tensor* tensor = expansion.constant_value((*this)[input]);
    return tensor != nullptr && tensor->size() == 1 ? std::optional(scalar<double>(input)) : std::nullopt;
  }

  // Attributes.

  bool has(const char* key) const { return node.attributes.contains(key); }

  /// Null if it is absent.
  const OnnxAttribute* attribute(const char* key, OnnxAttributeType type, const char* kind) const {
    const OnnxAttribute* const* found = attributes.find(node.attributes, key);
    if (found == nullptr) return nullptr;
    expect((*found)->type == type || (*found)->type == OnnxAttributeType::undefined, key, " must be ", kind);
    return *found;
  }

  Index integer(const char* key, Index usual) const {
    const OnnxAttribute* found = attribute(key, OnnxAttributeType::i, "an integer");
    return found != nullptr ? bounded(found->i.value_or(0)) : usual;
  }

  Index integer(const char* key) const {
    expect(has(key), "it lacks the attribute ", key);
    return integer(key, 0);
  }

  Index positive(const char* key, std::optional<Index> usual = {}) const {
    const Index found = usual ? integer(key, *usual) : integer(key);
    expect(found > 0 && found < Index{1} << 31, key, " is ", found, ", but must be positive and below 2^31");
    return found;
  }

  bool flag(const char* key, bool usual = false) const { return integer(key, usual ? 1 : 0) != 0; }

  double real(const char* key, float usual) const {
    const OnnxAttribute* found = attribute(key, OnnxAttributeType::f, "a float");
    return found != nullptr ? found->f.value_or(0) : usual;
  }

  std::string_view word(const char* key, std::string_view usual) const {
    const OnnxAttribute* found = attribute(key, OnnxAttributeType::s, "a string");
    return found != nullptr && found->s && !found->s->empty() ? *found->s : usual;
  }

  /// One of some words, and the first of them if the attribute is absent.
  std::string_view choice(const char* key, std::string_view words) const {
    const std::string_view found = word(key, words.substr(0, words.find(' ')));
    expect(is_one_of(found, words), key, " is ", excerpt(found), ", but must be one of: ", words);
    return found;
  }

  /// Empty if it is absent, as are the next two.
  std::vector<Index> long_list(const char* key) const {
    const OnnxAttribute* found = attribute(key, OnnxAttributeType::ints, "a list of integers");
    return found != nullptr ? found->ints : std::vector<Index>{};
  }

  Dims list(const char* key) const {
    Dims found;
    for (const Index each : long_list(key)) found.push_back(bounded(each));
    return found;
  }

  std::vector<float> reals(const char* key) const {
    const OnnxAttribute* found = attribute(key, OnnxAttributeType::floats, "a list of floats");
    return found != nullptr ? found->floats : std::vector<float>{};
  }

  /// Integers that older opsets give in an attribute, and newer ones in an input.
  std::vector<Index> listed(const char* key, int input) const {
    return has(input) ? integers(input) : long_list(key);
  }

  /// The attribute `axis`, counted from the start of the first input's axes.
  int axis(Index usual) const { return resolve_axis(node.op, integer("axis", usual), rank()); }

  const Body& body(const char* key) const {
    attribute(key, OnnxAttributeType::g, "a graph");
    expect(node.body(key) != nullptr, "it lacks the graph ", key);
    return *node.body(key);
  }
};

/// Its elements, as one that broadcasts along an axis of an array of some rank.
auto along_axis(auto vector, int axis, int rank) {
  Shape shape = Shape::filled(rank - axis, 1);
  shape[0] = -1;
  return reshape(vector, shape);
}

/// A one-element array as a scalar, which adds no axes to what it is broadcast with.
auto as_scalar(auto x) { return NodeUse::partial_shape(x).empty() ? x : reshape(x, Shape{}); }

/// Integers and bools as float64, and floats as they are.
auto as_real(auto x) { return as_type(x, is_floating(x.dtype()) ? x.dtype() : DType::float64); }

/// The extents from one axis up to another.
inline Shape extents_between(const Shape& shape, int first, int last) {
  Shape part;
  for (int axis = first; axis < last; ++axis) part.push_back(shape[axis]);
  return part;
}

inline Shape joined(Shape first, const Shape& rest) {
  for (const Index extent : rest) first.push_back(extent);
  return first;
}

using Converters = ConverterTable<NodeUse>;

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
#endif

namespace weft::detail::inline WEFT_ISA::from_onnx {

/// What the nodes of one import share.
struct Context {
  const Converters& converters;
  Limits limits;
  std::string prefix;
  /// Gives a result the type that its slot has.
  Value (*conform)(Value result, const Slot& slot);
  Program program{};
};

/// Converts one statement of the model's own graph, with the bodies that it runs.
class Interpreter {
 public:
  TurnCount turns;
  Values turn_numbers;  // of the loops around the statement that is being converted

  Interpreter(const Context& context, Expansion& expansion)
      : turns(context.limits), context_(context), expansion_(expansion) {}

  /// `operands` has a value for each slot that it reads. Results that are left out are empty.
  Values run(const Statement& statement, const Values& operands) {
    for (std::size_t i = 0; i < operands.size(); ++i) values_[statement.reads[i]] = operands[i];
    return converted(statement);
  }

  Values call(const Body& body, const Values& arguments) {
    NodeUse::expect(arguments.size() == body.inputs.size(), body.attribute, " takes ", body.inputs.size(),
                    " inputs, not ", arguments.size());
    expansion_.budget().count_nodes(1 + body.statements.size(), 0);
    for (std::size_t i = 0; i < arguments.size(); ++i) values_[body.inputs[i]] = arguments[i];
    for (const Statement& statement : body.statements) {
      const Values results = converted(statement);
      for (std::size_t i = 0; i < results.size(); ++i) {
        if (statement.outputs[i] != omitted) values_[statement.outputs[i]] = results[i];
      }
    }
    return values_of(body.outputs);
  }

 private:
  Values values_of(const std::vector<int>& slots) const {
    Values values;
    for (const int slot : slots) values.push_back(slot == omitted ? Value() : values_.at(slot));
    return values;
  }

  Values converted(const Statement& statement) {
    if (statement.constant) return {expansion_.constant(statement.constant)};
    const NodeUse op{{expansion_, values_of(statement.inputs)}, statement, context_.program, *this};
    return errors_.naming(context_.prefix, statement, [&] {
      const auto is_inert = [](std::string_view key, const auto& /*value*/) { return key.starts_with('_'); };
      Values results = statement.op == "Identity"
                           ? Values{op.any(0)}
                           : convert(context_.converters, op, statement.attributes, is_inert);
      results.resize(statement.outputs.size());
      for (std::size_t i = 0; i < results.size(); ++i) {
        if (!op.wants(i)) continue;
        op.expect(is_live(results[i]), "it has no result ", i);
        if (!expansion_.lists.contains(results[i].node()))
          results[i] = context_.conform(results[i], context_.program[statement.outputs[i]]);
      }
      return results;
    });
  }

  const Context& context_;
  Expansion& expansion_;
  std::unordered_map<int, Value> values_;  // by slot
  NodeErrors errors_;
};

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
#endif

// Attention works on (batch, heads, steps, features). Operands of three axes have their heads in the last.
namespace weft::detail::inline WEFT_ISA::from_onnx {

/// As (batch, steps, heads, features).
auto split_heads(auto x, Index heads) {
  const Shape shape = NodeUse::shape_of(x);
  if (shape.size() != 3 || shape[2] % heads != 0)
    fail<ShapeError>("shape ", shape, " cannot be split into ", heads, " heads");
  return reshape(x, Shape{shape[0], shape[1], heads, shape[2] / heads});
}

auto swap_heads_and_steps(auto x) { return transpose(x, Dims{0, 2, 1, 3}); }

auto join_heads(auto by_steps) {
  const Shape shape = NodeUse::shape_of(by_steps);
  return reshape(by_steps, Shape{shape[0], shape[1], shape[2] * shape[3]});
}

/// Keys or values, with each head once for every query head that shares it.
auto for_each_query_head(auto x, auto query) {
  const Index heads = NodeUse::shape_of(x)[1];
  const Index wanted = NodeUse::shape_of(query)[1];
  NodeUse::expect(heads > 0 && wanted % heads == 0, wanted, " query heads cannot share ", heads, " heads");
  return wanted == heads ? x : repeat(x, wanted / heads, axes(1));
}

inline double attention_scale(const NodeUse& op, Index features) {
  const double given = op.real("scale", 0);
  return given != 0 ? given : 1 / std::sqrt(static_cast<double>(features));
}

auto attention_scores(const auto& op, auto query, auto key) {
  op.attributes.pass_over("softmax_precision");  // nothing is computed with less than float32
  return matmul(query, for_each_query_head(key, query), {.transpose_b = true}) *
         attention_scale(op, op.shape_of(query)[3]);
}

/// `past` keys come before those of this call.
auto masked(const auto& op, auto scores, Index past) {
  const Shape shape = op.shape_of(scores);
  const auto keys = op.counting({shape[3]});
  const auto as_bias = [&](auto allowed) { return where(allowed, op.number(scores.dtype(), 0), -infinity); };
  decltype(scores) bias;
  const auto add_bias = [&](auto term) { bias = is_live(bias) ? bias + term : term; };
  if (op.has(3)) {
    const auto mask = op[3].dtype() == DType::boolean ? as_bias(op[3]) : as_type(op[3], scores.dtype());
    PadOptions missing{.after = Dims::filled(op.rank(3), 0), .value = -infinity};
    const Index shortfall = shape[3] - op.extent(3, -1);
    missing.after[op.rank(3) - 1] = shortfall;
    add_bias(shortfall > 0 ? pad(mask, missing) : mask);
  }
  // With a cache that lies outside, the queries are the last of the steps that it holds.
  const auto earlier = op.has(6) ? along_axis(op[6], 0, 4) - shape[2] : op.number(DType::int64, past);
  if (op.flag("is_causal")) add_bias(as_bias(keys <= op.counting({shape[2], 1}) + earlier));
  if (op.has(6)) add_bias(as_bias(keys < earlier + shape[2]));
  return is_live(bias) ? scores + bias : scores;
}

Values attended(const auto& op) {
  using V = decltype(op[0]);
  const bool is_packed = op.rank() == 3;
  const auto with_heads = [&](int input, const char* count) {
    op.attributes.pass_over(count);
    return is_packed ? swap_heads_and_steps(split_heads(op[input], op.positive(count)))
                     : op.of_rank(input, 4);
  };
  const auto after_past = [&](V present, int past) {
    return op.has(past) ? concat(axes(2), std::vector{op[past], present}) : present;
  };
  const V query = with_heads(0, "q_num_heads");
  const V key = after_past(with_heads(1, "kv_num_heads"), 4);
  const V value = after_past(with_heads(2, "kv_num_heads"), 5);
  const V scores = attention_scores(op, query, key);
  const double cap = op.real("softcap", 0);
  const V capped = cap > 0 ? tanh(scores / cap) * cap : scores;
  const V biased = masked(op, capped, op.has(4) ? op.extent(4, 2) : 0);
  const V shares = softmax(biased, axes(Dims{-1}));
  const V weights =
      op.has(3) || op.has(6) ? where(isnan(shares), 0, shares) : shares;  // a query may have no keys
  const V y = matmul(weights, for_each_query_head(as_type(value, weights.dtype()), query));
  const Index stage = op.integer("qk_matmul_output_mode", 0);
  return {is_packed ? join_heads(swap_heads_and_steps(y)) : y, key, value,
          stage == 0   ? scores
          : stage == 1 ? capped
          : stage == 2 ? biased
                       : weights};
}

auto rotated(const auto& op) {
  using V = decltype(op[0]);
  op.attributes.pass_over("num_heads");
  const V x =
      op.rank() == 3 ? split_heads(op[0], op.positive("num_heads")) : swap_heads_and_steps(op.of_rank(0, 4));
  Shape shape = op.shape_of(x);
  const Index given = op.integer("rotary_embedding_dim", 0);
  const Index turned = given > 0 ? given : shape[3];
  op.expect(turned <= shape[3] && turned == 2 * op.extent(1, -1), "it cannot rotate ", turned, " of ",
            shape[3], " features by ", op.extent(1, -1), " angles");
  const auto per_step = [&](int cache) {
    return expand_dims(op.has(3) ? gather(op[cache], op[3], axes(0)) : op[cache], axes(Dims{2}));
  };
  const bool is_interleaved = op.flag("interleaved");
  const V real = sliced_along(x, 3, is_interleaved ? range(0, turned, 2) : range(0, turned / 2));
  const V imaginary = sliced_along(x, 3, is_interleaved ? range(1, turned, 2) : range(turned / 2, turned));
  const V cosine = per_step(1);
  const V sine = per_step(2);
  std::vector<V> parts{cosine * real - sine * imaginary, sine * real + cosine * imaginary};
  if (is_interleaved) parts = {reshape(stack(axes(4), parts), Shape{shape[0], shape[1], shape[2], turned})};
  if (turned < shape[3]) parts.push_back(sliced_along(x, 3, range(turned, {})));
  const V y = concat(axes(3), parts);
  return op.rank() == 3 ? join_heads(y) : swap_heads_and_steps(y);
}

/// Its state is a matrix for each head, which each step decays, and corrects towards its key's value.
Values linearly_attended(const auto& op) {
  using V = decltype(op[0]);
  const std::string_view rule = op.choice("update_rule", "gated_delta linear gated delta");
  op.attributes.pass_over("chunk_size");  // a hint for speed
  const Index heads = op.positive("kv_num_heads");
  const Index query_heads = op.positive("q_num_heads");
  const auto by_steps = [&](int input, Index count) {
    return transpose(split_heads(op[input], count), Dims{1, 0, 2, 3});
  };
  Values sequences{by_steps(0, query_heads), by_steps(1, heads), by_steps(2, heads)};
  if (rule.starts_with("gated")) sequences.push_back(exp(by_steps(4, heads)));
  if (rule.ends_with("delta")) sequences.push_back(by_steps(5, op.extent(5, 2) == 1 ? 1 : heads));
  const Shape keys = op.shape_of(sequences[1]);
  const Index features = op.shape_of(sequences[2])[3];
  const V start = op.has(3) ? as_type(op[3], op[0].dtype())
                            : spread(op, op.number(op[0].dtype(), 0), {keys[1], heads, keys[3], features});
  const auto as_row = [](V each) { return expand_dims(each, axes(Dims{2})); };
  const auto as_column = [](V each) { return expand_dims(each, axes(Dims{3})); };
  const Stepped whole =
      scanned(op, {start}, sequences, false, [&](const Values& states, const Values& items) {
        const V state = rule.starts_with("gated") ? V(states[0]) * as_column(items[3]) : V(states[0]);
        const V value = rule.ends_with("delta")
                            ? as_row(items.back()) * (as_row(items[2]) - matmul(as_row(items[1]), state))
                            : as_row(items[2]);
        const V next = state + as_column(items[1]) * value;
        const V read =
            matmul(reshape(V(items[0]), Shape{keys[1], heads, query_heads / heads, keys[3]}), next);
        return Stepped{{next}, {reshape(read, Shape{keys[1], query_heads * features})}};
      });
  return {transpose(V(whole.outputs[0]), Dims{1, 0, 2}) * attention_scale(op, keys[3]), whole.states[0]};
}

WEFT_SHARED inline void add_attention_ops(Converters& table) {
  add<"Attention">(table, [](auto& op) { return attended(op); });
  add<"RotaryEmbedding">(table, [](auto& op) { return rotated(op); });
  add<"LinearAttention">(table, [](auto& op) { return linearly_attended(op); });
  add<"ai.onnx.preview.FlexAttention">(table, [](auto& op) {
    const auto changed = [&](const char* key, auto x) -> decltype(x) {
      if (!op.has(key)) return x;
      const Body& body = op.body(key);
      op.expect(body.inputs.size() == 1 && body.outputs.size() == 1, key,
                " must have one input and one output");
      const DType dtype = computed_type(op.program[body.inputs[0]].type).value_or(x.dtype());
      return op.caller.call(body, {as_type(x, dtype)})[0];
    };
    const auto scores = changed("score_mod", attention_scores(op, op.of_rank(0, 4), op.of_rank(1, 4)));
    const auto weights = changed("prob_mod", softmax(scores, axes(Dims{-1})));
    return matmul(as_type(weights, op[2].dtype()), for_each_query_head(op.of_rank(2, 4), op[0]));
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
#endif

// ---- weft/interchange/onnx/import/control_ops.hpp
#ifndef WEFT_INTERCHANGE_ONNX_IMPORT_CONTROL_OPS_HPP
#define WEFT_INTERCHANGE_ONNX_IMPORT_CONTROL_OPS_HPP

#include <cstddef>
#include <limits>
#include <vector>

// Branches and loops.
namespace weft::detail::inline WEFT_ISA::from_onnx {

/// Runs a loop's body, whose first results are its states.
inline Stepped take_turn(const NodeUse& op, const Body& body, Value number, const Values& arguments,
                         std::size_t states) {
  Values& numbers = op.caller.turn_numbers;
  const std::size_t depth = numbers.size();
  numbers.push_back(number);
  Values results;
  try {
    results = op.caller.call(body, arguments);
  } catch (const DependsOnTurn&) {
    numbers.resize(depth);
    throw;
  }
  numbers.resize(depth);
  op.expect(results.size() >= states, "its body has ", results.size(), " results for ", states, " states");
  const auto outputs = results.begin() + static_cast<std::ptrdiff_t>(states);
  return {{results.begin(), outputs}, {outputs, results.end()}};
}

/// What a loop that takes no turns gives for an output of its body.
inline Value no_outputs(const NodeUse& op, const Slot& output) {
  Shape shape{0};
  const bool has_shape =
      output.declared != nullptr && output.declared->tensor_type && output.declared->tensor_type->shape;
  for (const OnnxShape::Dim& dim :
       has_shape ? output.declared->tensor_type->shape->dim : std::vector<OnnxShape::Dim>{})
    shape.push_back(greater(dim.dim_value.value_or(0), 0));
  return op.filled(computed_type(output.type).value_or(DType::float32), shape, 0);
}

Values looped(const auto& op) {
  const Body& body = op.body("body");
  Values starts{op.has(1) ? op[1] : op.number(DType::boolean, true)};
  for (int input = 2; input < op.size(); ++input) starts.push_back(op.any(input));
  const Index most = op.has(0) ? op.scalar(0) : (std::numeric_limits<Index>::max)();
  starts[0] = as_scalar(decltype(op[0])(starts[0]));
  Stepped whole =
      ImportedLoop(op, {most, {}, false, &op.caller.turns}, starts, [&](Values states, const Values& turn) {
        states.insert(states.begin(), turn[0]);
        Stepped stepped = take_turn(op, body, turn[0], states, starts.size());
        stepped.states[0] = as_scalar(decltype(op[0])(stepped.states[0]));
        return stepped;
      }).run();
  for (std::size_t i = starts.size() + whole.outputs.size(); i < body.outputs.size(); ++i)
    whole.outputs.push_back(no_outputs(op, op.program[body.outputs[i]]));
  whole.outputs.insert(whole.outputs.begin(), whole.states.begin() + 1, whole.states.end());
  return whole.outputs;
}

/// An entry of a list that has one for each of a Scan's sequences, or none.
inline Index entry_for(const NodeUse& op, const char* key, std::size_t sequence) {
  const std::vector<Index> list = op.long_list(key);
  op.expect(list.empty() || sequence < list.size(), key, " is too short");
  return list.empty() ? 0 : list[sequence];
}

/// `inputs` are the states and then the sequences.
Values scanned_inputs(const auto& op, Values inputs, const char* directions) {
  using V = decltype(op[0]);
  const Body& body = op.body("body");
  const auto count = static_cast<std::size_t>(op.positive("num_scan_inputs"));
  op.expect(count <= inputs.size(), "num_scan_inputs is more than its inputs");
  const std::size_t states = inputs.size() - count;
  const auto turned = [&](V x, const char* key, std::size_t i) {
    return entry_for(op, key, i) != 0 ? flip(x, axes(Dims{0})) : x;
  };
  const auto axis_of = [&](V x, const char* key, std::size_t i) {
    return resolve_axis(op.node.op, entry_for(op, key, i), op.partial_shape(x).size());
  };
  Values sequences;
  for (std::size_t i = 0; i < count; ++i) {
    const V x = inputs[states + i];
    sequences.push_back(
        turned(transpose(x, order_moving(op.partial_shape(x).size(), axis_of(x, "scan_input_axes", i), 0)),
               directions, i));
  }
  sequences.push_back(op.counting({op.shape_of(sequences[0])[0]}));
  inputs.resize(states);
  Stepped whole = scanned(op, inputs, sequences, false, [&](Values arguments, const Values& items) {
    arguments.insert(arguments.end(), items.begin(), items.end() - 1);
    return take_turn(op, body, items.back(), arguments, states);
  });
  op.attributes.pass_over("scan_output_directions scan_output_axes");
  for (std::size_t i = 0; i < whole.outputs.size(); ++i) {
    const V y = turned(whole.outputs[i], "scan_output_directions", i);
    whole.states.push_back(
        transpose(y, order_moving(op.partial_shape(y).size(), 0, axis_of(y, "scan_output_axes", i))));
  }
  return whole.states;
}

WEFT_SHARED inline void add_control_ops(Converters& table) {
  add<"If">(table, [](auto& op) {
    const Body& taken = op.body("then_branch");
    const Body& other = op.body("else_branch");
    return op.caller.call(op.template only<bool>(op[0]) ? taken : other, {});
  });
  add<"Loop">(table, [](auto& op) { return looped(op); });
  add<"Scan">(table, [](auto& op) {
    if (op.node.opset >= 9) return scanned_inputs(op, op.all(), "scan_input_directions");
    // Before opset 9, everything has a batch axis too.
    op.expect(!op.has(0), "weft does not support sequence_lens");
    return scanned(op, {}, op.range(1, (std::max)(op.size(), 2)), false,
                   [&](const Values& /*states*/, const Values& example) {
                     return Stepped{{}, scanned_inputs(op, example, "directions")};
                   })
        .outputs;
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
#endif

// ---- weft/interchange/onnx/import/convolution_ops.hpp
#ifndef WEFT_INTERCHANGE_ONNX_IMPORT_CONVOLUTION_OPS_HPP
#define WEFT_INTERCHANGE_ONNX_IMPORT_CONVOLUTION_OPS_HPP

// ---- weft/interchange/onnx/import/shape_ops.hpp
#ifndef WEFT_INTERCHANGE_ONNX_IMPORT_SHAPE_OPS_HPP
#define WEFT_INTERCHANGE_ONNX_IMPORT_SHAPE_OPS_HPP

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

// Ops that reshape, cut, join and pad.
namespace weft::detail::inline WEFT_ISA::from_onnx {

inline Slicing whole_axes(int count) {
  Slicing whole;
  while (whole.step.size() < count) whole.add(range());
  return whole;
}

inline Slicing slicing_of(const NodeUse& op) {
  const std::vector<Index> starts = op.listed("starts", 1);
  const std::vector<Index> ends = op.listed("ends", 2);
  const std::vector<Index> steps = op.has(4) ? op.integers(4) : std::vector<Index>(starts.size(), 1);
  Dims along = op.listed("axes", 3);
  if (along.empty()) along = axes_between(0, static_cast<int>(lesser(std::ssize(starts), max_rank + 1)));
  op.expect(
      ends.size() == starts.size() && steps.size() == starts.size() && along.size() == std::ssize(starts),
      "starts, ends, axes and steps must be equally long");
  resolve_axes(op.node.op, along, op.rank());
  const auto within = [](Index bound) { return std::clamp(bound, -Slicing::open_end, Slicing::open_end); };
  Slicing by = whole_axes(op.rank());
  for (std::size_t i = 0; i < starts.size(); ++i) {
    const int axis = resolve_axis(op.node.op, along[static_cast<int>(i)], op.rank());
    op.expect(steps[i] != 0, "a step is 0");
    // Unlike Python's, a backward slice from before the start has the first element.
    by.begin[axis] = steps[i] < 0 && starts[i] < -op.extent(0, axis) ? 0 : within(starts[i]);
    // Exporters write the greatest integer for an open end, whichever way the slice goes.
    const bool is_open = ends[i] == (std::numeric_limits<Index>::max)() ||
                         ends[i] == (std::numeric_limits<std::int32_t>::max)();
    by.end[axis] = within(is_open && steps[i] < 0 ? -Slicing::open_end : ends[i]);
    by.step[axis] = within(steps[i]);
  }
  return by;
}

/// Consecutive parts of an axis.
Values parts_along(const auto& op, int axis, const std::vector<Index>& sizes) {
  Values parts;
  Index first = 0;
  for (const Index size : sizes) {
    op.expect(size >= 0 && size <= op.extent(0, axis), "a part cannot have the size ", size);
    parts.push_back(sliced_along(op[0], axis, range(first, first + size)));
    first += size;
  }
  op.expect(first == op.extent(0, axis), "the parts add up to ", first, ", not to ", op.extent(0, axis));
  return parts;
}

/// `count` sizes that add up to `extent`, all as near to `size` as they can be, from the first on.
inline std::vector<Index> equal_sizes(Index extent, Index size, Index count) {
  std::vector<Index> sizes;
  for (Index part = 0; part < count; ++part)
    sizes.push_back(std::clamp<Index>(extent - part * size, 0, size));
  return sizes;
}

/// Negative widths are cut off, and become 0.
auto cropped(auto x, PadOptions& widths) {
  const Shape shape = NodeUse::partial_shape(x);
  Slicing kept = whole_axes(shape.size());
  bool crops = false;
  for (int axis = 0; axis < shape.size(); ++axis) {
    crops = crops || widths.before[axis] < 0 || widths.after[axis] < 0;
    if (shape[axis] != dynamic &&
        shape[axis] + lesser(widths.before[axis], 0) + lesser(widths.after[axis], 0) < 0)
      fail<ShapeError>("it cuts more off axis ", axis, " than shape ", shape, " has");
    if (widths.before[axis] < 0) kept.begin[axis] = -std::exchange(widths.before[axis], 0);
    if (widths.after[axis] < 0) kept.end[axis] = std::exchange(widths.after[axis], 0);
  }
  return crops ? sliced(x, kept) : x;
}

inline bool adds_nothing(const PadOptions& widths) {
  return widths.before == widths.after && widths.before == Dims::filled(widths.before.size(), 0);
}

auto padded_or_cropped(auto x, PadOptions widths) {
  x = cropped(x, widths);
  return adds_nothing(widths) ? x : pad(x, widths);
}

auto padded(const auto& op) {
  const std::vector<Index> pads = op.listed("pads", 1);
  const Dims along = op.has(3) ? op.dims(3) : axes_between(0, op.rank());
  op.expect(std::ssize(pads) == 2 * Index{along.size()}, "pads must be two numbers for each of ",
            along.size(), " axes");
  PadOptions widths{Dims::filled(op.rank(), 0), Dims::filled(op.rank(), 0), op.real("value", 0)};
  for (std::size_t i = 0; const Index given : along) {
    const int axis = resolve_axis(op.node.op, given, op.rank());
    widths.before[axis] = op.bounded(pads[i]);
    widths.after[axis] = op.bounded(pads[pads.size() / 2 + i++]);
  }
  const std::string_view mode = op.choice("mode", "constant reflect edge wrap");
  const auto x = cropped(op[0], widths);
  if (adds_nothing(widths)) return x;
  if (mode != "constant")
    return pad(x, widths,
               mode == "reflect" ? PadMode::reflect
               : mode == "edge"  ? PadMode::edge
                                 : PadMode::wrap);
  if (!op.has(2) || op.shape(2) == Shape{0}) return pad(x, widths);
  const std::optional<double> value = op.constant_number(2);
  if (value && (is_floating(x.dtype()) || std::abs(*value) < 0x1p53))
    return pad(x, {widths.before, widths.after, *value});
  const auto is_inside = pad(spread(op, op.number(DType::boolean, true), op.shape_of(x)), widths);
  return where(is_inside, pad(x, widths), as_scalar(op[2]));
}

WEFT_SHARED inline void add_shape_ops(Converters& table) {
  add<"Shape">(table, [](auto& op) {
    const auto bound = [&](Index given) {
      return std::clamp<Index>(given < 0 ? given + op.rank() : given, 0, op.rank());
    };
    const Index first = bound(op.integer("start", 0));
    const Index count = greater(bound(op.integer("end", op.rank())) - first, 0);
    return op.table(DType::int64, {count}, [&](Index at) { return op.extent(0, first + at); });
  });
  add<"Size">(table, [](auto& op) { return op.number(DType::int64, element_count(op.shape())); });
  add<"Reshape">(table, [](auto& op) {
    Shape shape = op.dims(1);
    if (!op.flag("allowzero")) std::ranges::replace(shape, 0, same_extent);
    return reshape(op[0], shape);
  });
  add<"Flatten">(table, [](auto& op) {
    const Index given = op.integer("axis", 1);
    const int axis = given == op.rank() ? op.rank() : op.axis(1);
    const Shape shape = op.partial_shape(op[0]);
    return reshape(op[0], Shape{element_count(extents_between(shape, 0, axis)),
                                element_count(extents_between(shape, axis, shape.size()))});
  });
  add<"Squeeze">(table, [](auto& op) {
    Dims along = op.listed("axes", 1);
    for (int axis = 0, end = along.empty() ? op.rank() : 0; axis < end; ++axis) {
      if (op.extent(0, axis) == 1) along.push_back(axis);
    }
    return along.empty() ? op[0] : squeeze(op[0], axes(along));
  });
  add<"Unsqueeze">(table, [](auto& op) { return expand_dims(op[0], axes(Dims(op.listed("axes", 1)))); });
  add<"Transpose">(table, [](auto& op) {
    Dims order = op.list("perm");
    for (int axis = order.empty() ? op.rank() : 0; axis > 0; --axis) order.push_back(axis - 1);
    return transpose(op[0], order);
  });
  add<"Expand">(table, [](auto& op) {
    const Shape wanted = op.extents(1);
    const Shape given = op.partial_shape(op[0]);
    return is_known(given) && weft::broadcast_shapes({given, wanted}) == given ? op[0]
                                                                               : spread(op, op[0], wanted);
  });
  add<"Tile">(table, [](auto& op) {
    op.expect(op.extents(1).size() == op.rank(), "repeats must have a number for each of ", op.rank(),
              " axes");
    return tile(op[0], op.extents(1));
  });

  add<"Slice">(table, [](auto& op) { return sliced(op[0], slicing_of(op)); });
  add<"Split">(table, [](auto& op) {
    const int axis = op.axis(0);
    const auto count = std::ssize(op.node.outputs);
    op.expect(count > 0 && op.integer("num_outputs", count) == count,
              "num_outputs must be the number of its results");
    std::vector<Index> sizes = op.listed("split", 1);
    if (sizes.empty()) sizes = equal_sizes(op.extent(0, axis), ceil_div(op.extent(0, axis), count), count);
    op.expect(std::ssize(sizes) == count, "it has ", count, " results, but ", sizes.size(), " sizes");
    return parts_along(op, axis, sizes);
  });
  add<"Concat">(table, [](auto& op) {
    // Exporters join empty arrays of any shape to others.
    std::vector<decltype(op[0])> parts = op.all();
    std::erase_if(parts, [&](Value part) { return element_count(op.partial_shape(part)) == 0; });
    const auto along = axes(op.integer("axis"));
    if (parts.empty()) parts = op.all();
    return parts.size() == 1 ? parts[0] : concat(along, parts);
  });
  add<"Pad">(table, [](auto& op) { return padded(op); });
  add<"CenterCropPad">(table, [](auto& op) {
    const Shape wanted = op.extents(1);
    const Dims along = op.has("axes") ? op.list("axes") : axes_between(0, op.rank());
    op.expect(wanted.size() == along.size(), "shape must have a number for each of ", along.size(), " axes");
    PadOptions widths{Dims::filled(op.rank(), 0), Dims::filled(op.rank(), 0)};
    for (int i = 0; i < along.size(); ++i) {
      const int axis = resolve_axis(op.node.op, along[i], op.rank());
      const Index growth = wanted[i] - op.extent(0, axis);
      widths.before[axis] = growth / 2;
      widths.after[axis] = growth - growth / 2;
    }
    return padded_or_cropped(op[0], widths);
  });

  add<"DepthToSpace">(table, [](auto& op) {
    const Shape in = op.shape_of(op.of_rank(0, 4));
    const Index side = op.positive("blocksize");
    const Index channels = in[1] / side / side;
    const auto blocks = op.choice("mode", "DCR CRD") == "DCR"
                            ? transpose(reshape(op[0], Shape{in[0], side, side, channels, in[2], in[3]}),
                                        Dims{0, 3, 4, 1, 5, 2})
                            : transpose(reshape(op[0], Shape{in[0], channels, side, side, in[2], in[3]}),
                                        Dims{0, 1, 4, 2, 5, 3});
    return reshape(blocks, Shape{in[0], channels, in[2] * side, in[3] * side});
  });
  add<"SpaceToDepth">(table, [](auto& op) {
    const Shape in = op.shape_of(op.of_rank(0, 4));
    const Index side = op.positive("blocksize");
    const auto blocks = reshape(op[0], Shape{in[0], in[1], in[2] / side, side, in[3] / side, side});
    return reshape(transpose(blocks, Dims{0, 3, 5, 1, 2, 4}),
                   Shape{in[0], in[1] * side * side, in[2] / side, in[3] / side});
  });
  add<"Trilu">(table, [](auto& op) {
    const auto offset = op.has(1) ? as_scalar(op[1]) : op.number(DType::int64, 0);
    return op.flag("upper", true) ? triu(op[0], offset) : tril(op[0], offset);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
#endif

// ---- weft/interchange/onnx/import/windows.hpp
#ifndef WEFT_INTERCHANGE_ONNX_IMPORT_WINDOWS_HPP
#define WEFT_INTERCHANGE_ONNX_IMPORT_WINDOWS_HPP

#include <array>
#include <string_view>

namespace weft::detail::inline WEFT_ISA::from_onnx {

/// The windows of a convolution or a pooling op, from its attributes. The image's extents may be `dynamic`.
struct Windows {
  Shape image;
  Dims kernel;
  Dims stride;
  Dims dilation;
  Dims before;
  Dims after;
  std::string_view auto_pad;
  bool ceil_mode = false;

  Windows(const NodeUse& op, const Shape& image_extents, const Dims& kernel_extents)
      : image(image_extents),
        kernel(kernel_extents),
        stride(per_axis(op, "strides", 1)),
        dilation(per_axis(op, "dilations", 1)),
        auto_pad(op.choice("auto_pad", "NOTSET SAME_UPPER SAME_LOWER VALID")) {
    op.expect(!image.empty() && kernel.size() == size() && is_moderate(kernel, 1), "the kernel ", kernel,
              " does not suit an image of ", image);
    std::vector<Index> pads = op.long_list("pads");
    if (pads.empty() || auto_pad != "NOTSET") pads.assign(2 * static_cast<std::size_t>(size()), 0);
    op.expect(std::ssize(pads) == 2 * Index{size()}, "pads must be two numbers for each of ", size(),
              " axes");
    for (const Index width : pads) (before.size() < size() ? before : after).push_back(width);
    op.expect(is_moderate(before, 0) && is_moderate(after, 0), "pads must be neither negative nor huge");
  }

  /// The extents after the batch's and the channels'.
  static Shape spatial(const Shape& shape) { return extents_between(shape, 2, shape.size()); }

  int size() const { return image.size(); }
  bool is_same() const { return auto_pad.starts_with("SAME"); }
  bool is_dilated() const { return dilation != Dims::filled(size(), 1); }
  Sliding along(int axis) const {
    return {kernel[axis], stride[axis], dilation[axis], before[axis], after[axis]};
  }

  Dims per_axis(const NodeUse& op, const char* key, Index usual) const {
    const Dims given = op.list(key);
    op.expect(given.empty() || (given.size() == size() && is_moderate(given, usual)), key, ' ', given,
              " must be ", size(), " numbers, at least ", usual);
    return given.empty() ? Dims::filled(size(), usual) : given;
  }

  Index extent(int axis) const {
    if (image[axis] == dynamic) fail<ShapeError>("an extent is unknown");
    return image[axis];
  }

  /// Shares padding between the ends of an axis, as `auto_pad` says.
  void share_padding(int axis, Index total) {
    before[axis] = greater(auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2, 0);
    after[axis] = total - before[axis];
  }

  /// For windows that slide over the image, rather than spread it.
  Windows& with_auto_pad() {
    for (int axis = 0; is_same() && axis < size(); ++axis)
      share_padding(axis, greater(along(axis).reach(ceil_div(extent(axis), stride[axis])) - extent(axis), 0));
    return *this;
  }

  /// How many windows there are along each axis. None starts in the padding after the image.
  Shape counts() const {
    Shape counted;
    for (int axis = 0; axis < size(); ++axis) {
      const Index room =
          extent(axis) + before[axis] + after[axis] - along(axis).span() + (ceil_mode ? stride[axis] - 1 : 0);
      if (room < 0) fail<ShapeError>("the kernel ", kernel, " does not fit an image of ", image);
      const Index last = room / stride[axis];
      counted.push_back(ceil_mode && along(axis).start(last) >= extent(axis) ? last : last + 1);
    }
    return counted;
  }

  /// For each tap and then each window: its row-major position in the image, or the image's size if it is
  /// outside.
  Value places(const NodeUse& op) const {
    const Shape counted = counts();
    const Index windows = element_count(counted);
    const Dims strides = row_major_strides(image);
    const Index outside = element_count(image);
    return op.table(DType::int64, {element_count(kernel), windows}, [&](Index at) {
      Index tap = at / windows;
      Index window = at % windows;
      Index place = 0;
      for (int axis = size(); axis-- > 0; tap /= kernel[axis], window /= counted[axis]) {
        const Index coordinate =
            along(axis).start(window % counted[axis]) + tap % kernel[axis] * dilation[axis];
        if (coordinate < 0 || coordinate >= image[axis]) return outside;
        place += coordinate * strides[axis];
      }
      return place;
    });
  }

 private:
  static bool is_moderate(const Dims& numbers, Index least) {
    return std::ranges::all_of(numbers, [&](Index each) { return each >= least && each <= Index{1} << 30; });
  }
};

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
#endif

namespace weft::detail::inline WEFT_ISA::from_onnx {

inline Windows convolving_windows(const NodeUse& op, Value x, Value weight) {
  const Dims kernel = Windows::spatial(op.shape_of(weight));
  op.expect(!op.has("kernel_shape") || op.list("kernel_shape") == kernel,
            "kernel_shape is not that of the weight, ", kernel);
  Windows windows(op, Windows::spatial(op.partial_shape(x)), kernel);
  op.expect(windows.size() <= 3, "weft supports at most 3 spatial axes");
  return windows;
}

inline ConvolutionOptions options_for(const NodeUse& op, const Windows& windows) {
  return {.stride = windows.stride,
          .dilate = windows.dilation,
          .pad = joined(windows.before, windows.after),
          .num_group = op.positive("group", 1)};
}

/// The bias may be empty.
template <class V>
V convolved(const NodeUse& op, V x, V weight, V bias) {
  const ConvolutionOptions options = options_for(op, convolving_windows(op, x, weight).with_auto_pad());
  if (options.stride.size() < 3)
    return is_live(bias) ? convolution(x, weight, bias, options) : convolution(x, weight, options);
  return is_live(bias) ? convolution_3d(x, weight, bias, options) : convolution_3d(x, weight, options);
}

/// A transposed convolution of a volume, with nothing cut off: zeros go between the elements, and a flipped
/// kernel over them.
auto spread_volume(const auto& op, const Windows& windows) {
  auto x = op[0];
  ConvolutionOptions options{.dilate = windows.dilation, .num_group = op.positive("group", 1)};
  for (int axis = 0; axis < 3; ++axis) {
    Shape shape = op.shape_of(x);
    PadOptions zeros{.after = Dims::filled(6, 0)};
    zeros.after[axis + 3] = windows.stride[axis] - 1;
    const Index length = (shape[axis + 2] - 1) * windows.stride[axis] + 1;
    shape[axis + 2] *= windows.stride[axis];
    x = sliced_along(reshape(pad(expand_dims(x, axes(Dims{axis + 3})), zeros), shape), axis + 2,
                     range(0, length));
    options.pad.push_back(windows.along(axis).span() - 1);
  }
  const Index groups = options.num_group;
  const Index inputs = op.extent(1, 0) / groups;
  const Index filters = op.extent(1, 1);
  const auto grouped =
      reshape(flip(op[1], axes(Dims{2, 3, 4})), joined({groups, inputs, filters}, windows.kernel));
  const auto weight =
      reshape(transpose(grouped, Dims{0, 2, 1, 3, 4, 5}), joined({groups * filters, inputs}, windows.kernel));
  return convolution_3d(x, weight, options);
}

/// Here the pads are cut off the result, and may come out negative.
auto convolved_back(const auto& op) {
  Windows windows = convolving_windows(op, op[0], op[1]);
  const Dims extra = windows.per_axis(op, "output_padding", 0);
  const Dims given = op.list("output_shape");
  const Dims wanted = given.size() == op.rank() ? Windows::spatial(given) : given;
  op.expect(wanted.empty() || wanted.size() == windows.size(), "output_shape ", given,
            " has the wrong length");
  PadOptions rest{Dims::filled(op.rank(), 0), Dims::filled(op.rank(), 0)};
  for (int axis = 0; axis < windows.size(); ++axis) {
    if (!wanted.empty() || windows.is_same()) {
      const Index whole = windows.along(axis).reach(windows.extent(axis)) + extra[axis];
      windows.share_padding(
          axis, whole - (wanted.empty() ? windows.extent(axis) * windows.stride[axis] : wanted[axis]));
    }
    windows.after[axis] -= extra[axis];
    if (windows.size() == 3) rest.before[axis + 2] = -windows.before[axis];
    if (windows.size() == 3 || windows.after[axis] < 0)
      rest.after[axis + 2] = -std::exchange(windows.after[axis], 0);
  }
  const ConvolutionOptions options = options_for(op, windows);
  if (windows.size() < 3 && adds_nothing(rest) && op.has(2))
    return deconvolution(op[0], op[1], op[2], options);
  const auto y = padded_or_cropped(
      windows.size() < 3 ? deconvolution(op[0], op[1], options) : spread_volume(op, windows), rest);
  return op.has(2) ? y + along_axis(op[2], 1, op.rank()) : y;
}

WEFT_SHARED inline void add_convolutions(Converters& table) {
  add<"Conv">(table, [](auto& op) { return convolved(op, op[0], op[1], op.has(2) ? op[2] : Value()); });
  add<"ConvTranspose">(table, [](auto& op) { return convolved_back(op); });
  add<"CausalConvWithState">(table, [](auto& op) {
    const Index past = op.shape_of(op.of_rank(1, 3))[2] - 1;
    const auto x = op.has(3) ? concat(axes(2), std::vector{op[3], op[0]})
                             : pad(op.of_rank(0, 3), {.before = {0, 0, past}});
    const ConvolutionOptions depthwise{.num_group = op.extent(0, 1)};
    const auto y = op.has(2) ? convolution(x, op[1], op[2], depthwise) : convolution(x, op[1], depthwise);
    return Values{op.choice("activation", "none silu swish") == "none" ? y : silu(y),
                  sliced_along(x, 2, range(op.extent(0, 2), {}))};
  });
  add<"Col2Im">(table, [](auto& op) {
    const Windows windows(op, op.extents(1), op.extents(2));
    const auto places = decltype(op[0])(windows.places(op));
    const Shape columns = op.shape_of(op.of_rank(0, 3));
    const Shape planes{columns[0], columns[1] / element_count(windows.kernel)};
    const Index size = element_count(windows.image);
    const auto zeros = spread(op, op.number(op[0].dtype(), 0), joined(planes, {size + 1}));
    const auto sums =
        scatter_add(zeros, places, reshape(op[0], joined(planes, op.shape_of(places))), axes(2));
    return reshape(sliced_along(sums, 2, range(0, size)), joined(planes, windows.image));
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
#endif

// ---- weft/interchange/onnx/import/imported_op.hpp
#ifndef WEFT_INTERCHANGE_ONNX_IMPORT_IMPORTED_OP_HPP
#define WEFT_INTERCHANGE_ONNX_IMPORT_IMPORTED_OP_HPP

#include <algorithm>
#include <memory>
#include <utility>

namespace weft::detail::inline WEFT_ISA::from_onnx {

/// A statement as nodes of a Graph.
class ImportedOp final : public ImportedOpBase {
 public:
  ImportedOp(std::shared_ptr<const Context> context, const Statement& statement)
      : ImportedOpBase(statement.op, context->limits), context_(std::move(context)), statement_(statement) {
    result_count = statement.outputs.size();
  }

  std::any source() const override {
    return statement_.source != nullptr ? std::any(statement_.source) : std::any();
  }
  std::size_t data_count() const override { return statement_.reads.size(); }

  Values expand(Expansion& expansion, const Values& operands) const override {
    if (!std::ranges::all_of(operands, is_live)) return Values(result_count);
    return Interpreter(*context_, expansion).run(statement_, operands);
  }

  void list_unsupported(UnsupportedOps& ops) const override {
    if (statement_.bodies.empty() || ops.searched.insert(this).second) list_unsupported(statement_, ops);
  }

 private:
  void list_unsupported(const Statement& statement, UnsupportedOps& ops) const {
    const auto list = [&](const auto&... what) {
      ops.users.try_emplace(text(printable(statement.op), what...),
                            printable(context_->prefix + statement.name));
    };
    if (!statement.is_built_in() && statement.op != "Constant" &&
        !context_->converters.contains(statement.op))
      return list();
    for (const auto* slots : {&statement.inputs, &statement.outputs}) {
      for (const int slot : *slots) {
        if (slot != omitted && !computed_type(context_->program[slot].type))
          list(" on ", onnx::type_name(context_->program[slot].type));
      }
    }
    for (const Body& body : statement.bodies) {
      for (const Statement& inner : body.statements) list_unsupported(inner, ops);
    }
  }

  std::shared_ptr<const Context> context_;
  const Statement& statement_;  // which the context holds
};

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
#endif

// ---- weft/interchange/onnx/import/indexing_ops.hpp
#ifndef WEFT_INTERCHANGE_ONNX_IMPORT_INDEXING_OPS_HPP
#define WEFT_INTERCHANGE_ONNX_IMPORT_INDEXING_OPS_HPP

#include <algorithm>
#include <string_view>
#include <utility>

// Ops that gather and scatter.
namespace weft::detail::inline WEFT_ISA::from_onnx {

auto gathered(const auto& op) {
  const int axis = op.axis(0);
  if (op.expansion.constant_value(op[1]) == nullptr) return take(op[0], op[1], axes(axis));
  if (op.rank(1) == 0) return sliced_along(op[0], axis, op.bounded(op.scalar(1)));
  const bool counts_back = std::ranges::any_of(op.integers(1), [](Index index) { return index < 0; });
  return counts_back ? take(op[0], op[1], axes(axis)) : gather(op[0], op[1], axes(axis));
}

/// Indices into an axis, counted from its start. One that is out of range is an error, here, before it is
/// summed with those of other axes.
auto checked(const auto& op, auto indices, Index extent) {
  return take(op.counting({extent}), indices, axes(0));
}

/// The first input as rows, and the row that each tuple along the last axis of the second input names.
auto rows_and_indices(const auto& op, int batch_axes) {
  const Shape data = op.shape(0);
  const Shape tuples = op.shape(1);
  op.expect(batch_axes >= 0 && batch_axes < tuples.size() && tuples.back() > 0 &&
                tuples.back() <= data.size() - batch_axes &&
                extents_between(tuples, 0, batch_axes) == extents_between(data, 0, batch_axes),
            "indices of shape ", tuples, " do not suit data of shape ", data);
  const int indexed = batch_axes + static_cast<int>(tuples.back());
  auto row = op.counting(
      joined(extents_between(data, 0, batch_axes), Shape::filled(tuples.size() - 1 - batch_axes, 1)));
  for (int axis = batch_axes; axis < indexed; ++axis)
    row =
        row * data[axis] + checked(op, sliced_along(op[1], tuples.size() - 1, axis - batch_axes), data[axis]);
  return std::pair(
      reshape(op[0], joined({extent_product(data, 0, indexed)}, extents_between(data, indexed, data.size()))),
      row);
}

/// Each row combined with all its updates. They are sorted by row, and combined with ever more distant
/// neighbours, until the last one for each row stands for all.
auto combined_by_row(const auto& op, auto rows, auto indices, auto updates, const auto& combine) {
  const auto order = argsort(indices, axes(0));
  indices = gather(indices, order, axes(0));
  updates = gather(updates, order, axes(0));
  const Shape shape = op.shape_of(updates);
  for (Index distance = 1; distance < shape[0]; distance *= 2) {
    const auto partner = maximum(op.counting({shape[0]}) - distance, 0);
    const auto shares_row =
        gather(indices, partner, axes(0)) == indices && op.counting({shape[0]}) >= distance;
    updates = where(along_axis(shares_row, 0, shape.size()),
                    combine(updates, gather(updates, partner, axes(0))), updates);
  }
  return scatter(rows, indices, combine(gather(rows, indices, axes(0)), updates), axes(0));
}

/// The first input with the third put into it, as the attribute `reduction` says.
auto scattered(const auto& op, auto rows, auto row_indices) {
  const std::string_view reduction = op.choice("reduction", "none add mul max min");
  const Shape row = without_first(op.shape_of(rows));
  const Shape wanted = joined(op.shape_of(row_indices), row);
  op.expect(op.shape(2) == wanted, "the updates have shape ", op.shape(2), ", not ", wanted);
  const Shape count{element_count(op.shape_of(row_indices))};
  const auto indices = reshape(row_indices, count);
  const auto updates = reshape(op[2], joined(count, row));
  if (reduction == "none") return reshape(scatter(rows, indices, updates, axes(0)), op.shape());
  if (reduction == "add") return reshape(scatter_add(rows, indices, updates, axes(0)), op.shape());
  const auto combine = [&](auto a, auto b) {
    return reduction == "mul" ? a * b : reduction == "max" ? maximum(a, b) : minimum(a, b);
  };
  return reshape(combined_by_row(op, rows, indices, updates, combine), op.shape());
}

/// The indices may be shorter than the data along any axis.
inline void expect_elementwise_indices(const NodeUse& op, int along) {
  op.of_rank(1, op.rank());
  for (int axis = 0; axis < op.rank(); ++axis) {
    op.expect(axis == along || op.extent(1, axis) <= op.extent(0, axis), "indices of shape ", op.shape(1),
              " do not suit data of shape ", op.shape(0));
  }
}

WEFT_SHARED inline void add_indexing_ops(Converters& table) {
  add<"Gather">(table, [](auto& op) { return gathered(op); });
  add<"GatherElements">(table, [](auto& op) {
    const int along = op.axis(0);
    expect_elementwise_indices(op, along);
    Slicing used;
    for (int axis = 0; axis < op.rank(); ++axis)
      used.add(axis == along ? range() : range(0, op.extent(1, axis)));
    return take_along_axis(sliced(op[0], used), op[1], axes(along));
  });
  add<"GatherND">(table, [](auto& op) {
    const auto [rows, indices] =
        rows_and_indices(op, static_cast<int>(std::clamp<Index>(op.integer("batch_dims", 0), -1, max_rank)));
    return gather(rows, indices, axes(0));
  });
  add<"ScatterND">(table, [](auto& op) {
    const auto [rows, indices] = rows_and_indices(op, 0);
    return scattered(op, rows, indices);
  });
  add<"Scatter ScatterElements">(table, [](auto& op) {
    const int along = op.axis(0);
    expect_elementwise_indices(op, along);
    const Dims strides = row_major_strides(op.shape());
    auto places = checked(op, op[1], op.extent(0, along)) * strides[along];
    for (int axis = 0; axis < op.rank(); ++axis) {
      if (axis != along)
        places = places + along_axis(op.counting({op.extent(1, axis)}), axis, op.rank()) * strides[axis];
    }
    return scattered(op, reshape(op[0], Shape{element_count(op.shape())}), places);
  });
  add<"TensorScatter">(table, [](auto& op) {
    const int axis = op.axis(-2);
    op.expect(axis > 0, "the batch axis cannot be that of the sequence");
    auto places = along_axis(op.counting({op.extent(1, axis)}), axis, op.rank());
    const auto first = op.has(2) ? op.of_rank(2, 1) : op.filled(DType::int64, {1}, 0);
    places = along_axis(first, 0, op.rank()) + places;
    if (op.choice("mode", "linear circular") == "circular") places = remainder(places, op.extent(0, axis));
    return put_along_axis(op[0], places, op[1], axes(axis));
  });
  add<"OneHot">(table, [](auto& op) {
    const double depth = op.template scalar<double>(1);
    op.expect(depth >= 1 && depth < 0x1p40, "the depth is ", depth);
    op.expect(op.shape(2) == Shape{2}, "values must be two numbers");
    const auto count = static_cast<Index>(depth);
    const int axis = resolve_axis(op.node.op, op.integer("axis", -1), op.rank() + 1);
    const auto given = expand_dims(as_type(op[0], DType::int64), axes(Dims{axis}));
    const auto is_on =
        where(given < 0, given + count, given) == along_axis(op.counting({count}), axis, op.rank() + 1);
    return where(is_on, sliced_along(op[2], 0, 1), sliced_along(op[2], 0, 0));
  });
  add<"ReverseSequence">(table, [](auto& op) {
    const Index time = op.integer("time_axis", 0);
    op.expect((time == 0 || time == 1) && op.integer("batch_axis", 1) == 1 - time,
              "time_axis and batch_axis must be 0 and 1");
    const int axis = static_cast<int>(time);
    const auto steps = along_axis(op.counting({op.extent(0, axis)}), axis, op.rank());
    const auto lengths = along_axis(op.of_rank(1, 1), 1 - axis, op.rank());
    const auto places = where(steps < lengths, lengths - 1 - steps, steps);
    return take_along_axis(op[0], places, axes(axis));
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
#endif

// ---- weft/interchange/onnx/import/layer_ops.hpp
#ifndef WEFT_INTERCHANGE_ONNX_IMPORT_LAYER_OPS_HPP
#define WEFT_INTERCHANGE_ONNX_IMPORT_LAYER_OPS_HPP

#include <string>

// Products, normalisations and losses.
namespace weft::detail::inline WEFT_ISA::from_onnx {

auto scaled(auto x, double factor) { return factor == 1 ? x : x * factor; }

/// With a number for each channel, along the second axis.
auto scaled_and_shifted(const auto& op, auto x) {
  return x * along_axis(op[1], 1, op.rank()) + along_axis(op[2], 1, op.rank());
}

inline double epsilon_of(const NodeUse& op) {
  op.attributes.pass_over("stash_type");  // nothing is computed with less than float32
  return op.real("epsilon", 1e-5F);
}

auto root_mean_square_norm(auto x, const Dims& along, double epsilon) {
  return x * rsqrt(mean(square(x), axes(along), keepdims) + epsilon);
}

Values batch_normalized(const auto& op) {
  const double momentum = op.real("momentum", 0.9F);
  const bool has_channels = op.rank() > 1;
  const auto x = has_channels ? op[0] : reshape(op[0], Shape{-1, 1});
  op.expect(op.flag("spatial", true), "weft does not support spatial = 0");
  op.attributes.pass_over("is_test");
  if (!op.flag("training_mode")) {
    op.expect(!op.wants(1), "it has statistics as results, but no training_mode");
    const auto y = batch_norm(x, op[1], op[2], op[3], op[4], axes(1), epsilon_of(op));
    return {has_channels ? y : reshape(y, Shape{-1})};
  }
  const auto [y, average, spread] = batch_norm_training(x, op[1], op[2], axes(1), epsilon_of(op));
  return {has_channels ? y : reshape(y, Shape{-1}), op[3] * momentum + average * (1 - momentum),
          op[4] * momentum + spread * (1 - momentum)};
}

/// The classes are along the second axis.
auto negative_log_likelihood(const auto& op, auto log_probabilities) {
  const auto given = as_type(op[1], DType::int64);
  const auto counts = op.has("ignore_index") ? given != op.integer("ignore_index") : given == given;
  const auto labels = where(counts, given, 0);
  const auto each_class = op.has(2) ? op[2] : op.filled(op[0].dtype(), {op.extent(0, 1)}, 1);
  const auto weights = where(counts, gather(each_class, labels, axes(0)), 0);
  const auto picked = take_along_axis(log_probabilities, expand_dims(labels, axes(Dims{1})), axes(1));
  const auto losses = where(counts, -squeeze(picked, axes(Dims{1})) * weights, 0);
  const std::string_view reduction = op.choice("reduction", "mean sum none");
  return reduction == "none" ? losses : reduction == "sum" ? sum(losses) : sum(losses) / sum(weights);
}

WEFT_SHARED inline void add_layer_ops(Converters& table) {
  add<"MatMul">(table, [](auto& op) { return matmul(op[0], op[1]); });
  add<"Gemm">(table, [](auto& op) {
    const MatmulOptions options{op.flag("transA"), op.flag("transB")};
    const auto product = scaled(matmul(op.of_rank(0, 2), op.of_rank(1, 2), options), op.real("alpha", 1));
    const double beta = op.real("beta", 1);
    return op.has(2) && beta != 0 ? product + scaled(op[2], beta) : product;
  });
  add<"Einsum">(table, [](auto& op) {
    std::string equation(op.word("equation", ""));
    std::erase(equation, ' ');
    op.expect(op.size() <= 4, "weft supports at most 4 operands");
    return op.size() <= 1   ? einsum(equation, op[0])
           : op.size() == 2 ? einsum(equation, op[0], op[1])
           : op.size() == 3 ? einsum(equation, op[0], op[1], op[2])
                            : einsum(equation, op[0], op[1], op[2], op[3]);
  });
  add<"Det">(table, [](auto& op) { return det(op[0]); });

  add<"BatchNormalization">(table, [](auto& op) { return batch_normalized(op); });
  add<"InstanceNormalization">(table, [](auto& op) {
    return scaled_and_shifted(op, layer_norm(op[0], axes(axes_between(2, op.rank())), epsilon_of(op)));
  });
  add<"GroupNormalization">(table, [](auto& op) {
    const Index groups = op.positive("num_groups");
    op.expect(op.extent(0, 1) % groups == 0, "num_groups ", groups, " does not divide ", op.extent(0, 1),
              " channels");
    const Shape grouped{op.extent(0, 0), groups, extent_product(op.shape(), 1, op.rank()) / groups};
    const auto normal = layer_norm(reshape(op[0], grouped), axes(Dims{2}), epsilon_of(op));
    if (op.node.opset >= 21) return scaled_and_shifted(op, reshape(normal, op.shape()));
    return reshape(normal * along_axis(op[1], 1, 3) + along_axis(op[2], 1, 3), op.shape());
  });
  add<"LayerNormalization">(table, [](auto& op) {
    const auto along = axes(axes_between(op.axis(-1), op.rank()));
    const auto y = layer_norm(op[0], along, epsilon_of(op)) * op[1];
    Values results{op.has(2) ? y + op[2] : y};
    if (!op.wants(1) && !op.wants(2)) return results;
    const auto average = mean(op[0], along, keepdims);
    return Values{results[0], average,
                  rsqrt(mean(square(op[0] - average), along, keepdims) + epsilon_of(op))};
  });
  add<"RMSNormalization SimplifiedLayerNormalization">(table, [](auto& op) {
    const auto normal = root_mean_square_norm(op[0], axes_between(op.axis(-1), op.rank()), epsilon_of(op));
    return as_type(normal, op[1].dtype()) * op[1];
  });
  add<"MeanVarianceNormalization">(table, [](auto& op) {
    const auto along = axes(op.has("axes") ? op.list("axes") : Dims{0, 2, 3});
    const auto centred = op[0] - mean(op[0], along, keepdims);
    return centred / (sqrt(mean(square(centred), along, keepdims)) + 1e-9);
  });
  add<"LpNormalization">(table, [](auto& op) {
    const Index order = op.integer("p", 2);
    op.expect(order == 1 || order == 2, "p must be 1 or 2");
    const auto total = sum(order == 1 ? abs(op[0]) : square(op[0]), axes(Dims{op.axis(-1)}), keepdims);
    return div_no_nan(op[0], order == 1 ? total : sqrt(total));
  });
  add<"LRN">(table, [](auto& op) {
    const Index size = op.positive("size");
    const Shape shape = op.shape();
    const Shape planes{shape[0], op.extent(0, 1), extent_product(shape, 2, shape.size())};
    const auto squares = pad(reshape(square(op[0]), planes), {{0, (size - 1) / 2, 0}, {0, size / 2, 0}});
    const auto averages = average_pool(squares, {.kernel = {size}, .stride = {1}, .layout = Layout::nhwc});
    return op[0] * pow(op.real("bias", 1) + op.real("alpha", 1e-4F) * reshape(averages, shape),
                       -op.real("beta", 0.75F));
  });

  add<"NegativeLogLikelihoodLoss">(table, [](auto& op) { return negative_log_likelihood(op, op[0]); });
  add<"SoftmaxCrossEntropyLoss">(table, [](auto& op) {
    const auto log_probabilities = log_softmax(op[0], axes(Dims{1}));
    return Values{negative_log_likelihood(op, log_probabilities), log_probabilities};
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
#endif

// ---- weft/interchange/onnx/import/math_ops.hpp
#ifndef WEFT_INTERCHANGE_ONNX_IMPORT_MATH_OPS_HPP
#define WEFT_INTERCHANGE_ONNX_IMPORT_MATH_OPS_HPP

#include <limits>
#include <numbers>

// Elementwise ops.
namespace weft::detail::inline WEFT_ISA::from_onnx {

auto folded_inputs(const auto& op, const auto& combine) {
  auto result = op[0];
  for (int input = 1; input < op.size(); ++input) result = combine(result, op[input]);
  return result;
}

/// The base and the exponent may differ in type.
auto power(const auto& op) {
  const auto x = op[0];
  const std::optional<double> exponent = op.constant_number(1);
  if ((exponent == 2 || exponent == 3) && (op.rank(1) == 0 || op.rank(1) <= op.rank(0)))
    return exponent == 2 ? square(x) : square(x) * x;
  const DType dtype = is_floating(x.dtype()) != is_floating(op[1].dtype()) ? DType::float64 : x.dtype();
  return pow(as_type(x, dtype), as_type(op[1], dtype));
}

auto cast_to_result(const auto& op) {
  op.attributes.pass_over("to saturate round_mode");  // the last two are for floats of eight bits
  const std::optional<DType> to = to_dtype(op.result_type());
  op.expect(to.has_value(), "weft does not make ", onnx::type_name(op.result_type()));
  const auto x = op[0];
  if (*to != DType::float16 && *to != DType::bfloat16) return as_type(x, *to);
  return round_to(as_real(x), *to);
}

auto hard_sigmoid(auto x, double alpha, double beta) { return clip(alpha * x + beta, 0, 1); }

auto tanh_gelu(auto x) {
  constexpr double scale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * sigmoid(2 * scale * (x + 0.044715 * square(x) * x));  // which is x / 2 * (1 + tanh(...))
}

WEFT_SHARED inline void add_math_ops(Converters& table) {
  add_namesakes<Abs, Neg, Sign, Floor, Ceil, Round, Sqrt, Exp, Log, Erf, Relu, Sigmoid, Softplus>(table);
  add_namesakes<Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh>(table);
  add_namesakes<Add, Sub, Mul, Div, Less, Greater, Equal, Where, BitwiseAnd, BitwiseOr, BitwiseXor>(table);
  add<"LessOrEqual", LessEqual>(table);
  add<"GreaterOrEqual", GreaterEqual>(table);
  add<"And", LogicalAnd>(table);
  add<"Or", LogicalOr>(table);
  add<"Xor", LogicalXor>(table);
  add<"Not", LogicalNot>(table);
  add<"BitwiseNot", Invert>(table);
  add<"IsNaN", IsNan>(table);

  add<"Reciprocal">(table, [](auto& op) { return 1 / op[0]; });
  add<"Pow">(table, [](auto& op) { return power(op); });
  add<"Mod">(table, [](auto& op) { return op.flag("fmod") ? fmod(op[0], op[1]) : remainder(op[0], op[1]); });
  add<"BitShift">(table, [](auto& op) {
    op.expect(op.has("direction"), "it lacks the attribute direction");
    return op.choice("direction", "LEFT RIGHT") == "LEFT" ? op[0] << op[1] : op[0] >> op[1];
  });
  add<"IsInf">(table, [](auto& op) {
    const bool above = op.flag("detect_positive", true);
    const bool below = op.flag("detect_negative", true);
    return above && below ? isinf(op[0]) : isinf(op[0]) && where(op[0] > 0, above, below);
  });
  add<"Sum">(table, [](auto& op) { return folded_inputs(op, [](auto a, auto b) { return a + b; }); });
  add<"Mean">(table,
              [](auto& op) { return folded_inputs(op, [](auto a, auto b) { return a + b; }) / op.size(); });
  add<"Max">(table, [](auto& op) { return folded_inputs(op, [](auto a, auto b) { return maximum(a, b); }); });
  add<"Min">(table, [](auto& op) { return folded_inputs(op, [](auto a, auto b) { return minimum(a, b); }); });
  add<"Clip">(table, [](auto& op) {
    const auto bound = [&](const char* key, int input) {
      return op.has(input) ? as_scalar(op[input])
             : op.has(key) ? op.number(op[0].dtype(), op.real(key, 0))
                           : Value();
    };
    const decltype(op[0]) low = bound("min", 1), high = bound("max", 2);
    if (is_live(low) && is_live(high)) return clip(op[0], low, high);
    return is_live(low) ? maximum(op[0], low) : is_live(high) ? minimum(op[0], high) : op[0];
  });
  add<"Cast CastLike">(table, [](auto& op) { return cast_to_result(op); });

  add<"LeakyRelu">(table, [](auto& op) { return leaky_relu(op[0], op.real("alpha", 0.01F)); });
  add<"PRelu">(table, [](auto& op) { return where(op[0] < 0, op[0] * op[1], op[0]); });
  add<"ThresholdedRelu">(table, [](auto& op) { return where(op[0] > op.real("alpha", 1), op[0], 0); });
  add<"Elu">(table, [](auto& op) { return elu(op[0], op.real("alpha", 1)); });
  add<"Selu">(
      table, [](auto& op) { return op.real("gamma", 1.050701F) * elu(op[0], op.real("alpha", 1.6732632F)); });
  add<"Celu">(table, [](auto& op) {
    const double alpha = op.real("alpha", 1);
    return where(op[0] > 0, op[0], alpha * expm1(minimum(op[0], 0) / alpha));
  });
  add<"Gelu">(table, [](auto& op) {
    return op.choice("approximate", "none tanh") == "none" ? gelu(op[0]) : tanh_gelu(op[0]);
  });
  add<"HardSigmoid">(
      table, [](auto& op) { return hard_sigmoid(op[0], op.real("alpha", 0.2F), op.real("beta", 0.5F)); });
  add<"HardSwish">(table, [](auto& op) { return op[0] * hard_sigmoid(op[0], 1.0 / 6, 0.5); });
  add<"Swish">(table, [](auto& op) {
    const double alpha = op.real("alpha", 1);
    return alpha == 1 ? silu(op[0]) : op[0] * sigmoid(alpha * op[0]);
  });
  add<"Mish">(table, [](auto& op) { return op[0] * tanh(softplus(op[0])); });
  add<"Softsign">(table, [](auto& op) { return op[0] / (abs(op[0]) + 1); });
  add<"Shrink">(table, [](auto& op) {
    const auto x = as_real(op[0]);
    const double bias = op.real("bias", 0);
    const double threshold = op.real("lambd", 0.5F);
    return where(x < -threshold, x + bias, where(x > threshold, x - bias, 0));
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
#endif

// ---- weft/interchange/onnx/import/pooling_ops.hpp
#ifndef WEFT_INTERCHANGE_ONNX_IMPORT_POOLING_OPS_HPP
#define WEFT_INTERCHANGE_ONNX_IMPORT_POOLING_OPS_HPP

// Windows that weft's own pooling lacks, such as dilated ones, are gathered and then reduced.
namespace weft::detail::inline WEFT_ISA::from_onnx {

inline Windows pooling_windows(const NodeUse& op) {
  Windows windows(op, Windows::spatial(op.partial_shape(op[0])), op.list("kernel_shape"));
  windows.ceil_mode = op.flag("ceil_mode") && !windows.is_same();
  return windows.with_auto_pad();
}

inline std::optional<PoolingOptions> as_own_pooling(const Windows& windows) {
  for (int axis = 0; axis < windows.size(); ++axis) {
    if (greater(windows.before[axis], windows.after[axis]) >= windows.kernel[axis]) return std::nullopt;
  }
  if (windows.size() > 2 || windows.is_dilated()) return std::nullopt;
  return PoolingOptions{windows.kernel, windows.stride, joined(windows.before, windows.after), Layout::nchw,
                        windows.ceil_mode};
}

/// As (batch, channels, taps, windows).
template <class V>
V taps_of(V x, V places, double outside) {
  const Shape shape = NodeUse::shape_of(x);
  const V planes = reshape(x, Shape{shape[0], shape[1], extent_product(shape, 2, shape.size())});
  return gather(pad(planes, {{0, 0, 0}, {0, 0, 1}, outside}), places, axes(2));
}

auto as_pooled(const auto& op, const Windows& windows, auto reduced) {
  return reshape(reduced, joined({op.extent(0, 0), op.extent(0, 1)}, windows.counts()));
}

auto window_sums(const auto& op, const Windows& windows, auto x) {
  return as_pooled(op, windows, sum(taps_of(x, windows.places(op), 0), axes(Dims{2}), keepdims));
}

/// Row-major positions in an image, counted with its first axis fastest instead.
auto in_column_order(auto places, const Shape& image) {
  const Dims strides = row_major_strides(image);
  auto reordered = places * 0;
  for (int axis = image.size(); axis-- > 0;)
    reordered = reordered * image[axis] + places / strides[axis] % image[axis];
  return reordered;
}

Values max_pooled(const auto& op) {
  const Windows windows = pooling_windows(op);
  const auto x = as_type(op[0], is_floating(op[0].dtype()) ? op[0].dtype() : DType::float32);
  const bool is_by_columns = op.flag("storage_order");
  if (const auto options = as_own_pooling(windows); options && !op.wants(1)) return {max_pool(x, *options)};
  const auto places = decltype(op[0])(windows.places(op));
  const auto taps = taps_of(x, places, -infinity);
  const auto greatest = as_pooled(op, windows, (weft::max)(taps, axes(Dims{2}), keepdims));
  if (!op.wants(1)) return {greatest};
  const auto best =
      take_along_axis(expand_dims(places, axes(Dims{0, 1})), argmax(taps, axes(Dims{2}), keepdims), axes(2));
  const auto plane_starts =
      op.counting({op.extent(0, 0), op.extent(0, 1), 1, 1}) * element_count(windows.image);
  return {greatest, as_pooled(op, windows,
                              plane_starts + (is_by_columns ? in_column_order(best, windows.image) : best))};
}

auto average_pooled(const auto& op) {
  const Windows windows = pooling_windows(op);
  const bool counts_padding = op.flag("count_include_pad");
  if (auto options = as_own_pooling(windows)) {
    options->count_include_pad = counts_padding;
    return average_pool(op[0], *options);
  }
  const Shape counts = windows.counts();
  const auto taps_counted = [&](Index window) {
    Index taps = 1;
    for (int axis = counts.size(); axis-- > 0; window /= counts[axis]) {
      Sliding sliding = windows.along(axis);
      const Index padding = counts_padding ? std::exchange(sliding.pad_before, 0) + sliding.pad_after : 0;
      taps *= sliding.taps(window % counts[axis], windows.image[axis] + padding).size();
    }
    return taps;
  };
  return window_sums(op, windows, op[0]) / op.table(op[0].dtype(), counts, taps_counted);
}

/// `total` sums the powers.
auto norm_of_order(const auto& op, const auto& total) {
  const auto order = static_cast<double>(op.positive("p", 2));
  return order == 2 ? sqrt(total(square(op[0]))) : pow(total(pow(abs(op[0]), order)), 1 / order);
}

auto spatial_axes(const auto& op) { return axes(axes_between(2, op.rank())); }

WEFT_SHARED inline void add_pooling(Converters& table) {
  add<"MaxPool">(table, [](auto& op) { return max_pooled(op); });
  add<"AveragePool">(table, [](auto& op) { return average_pooled(op); });
  add<"LpPool">(table, [](auto& op) {
    return norm_of_order(op, [&](auto powers) { return window_sums(op, pooling_windows(op), powers); });
  });
  add<"GlobalAveragePool">(table, [](auto& op) {
    return op.rank() == 4 ? global_average_pool(op[0]) : mean(op[0], spatial_axes(op), keepdims);
  });
  add<"GlobalMaxPool">(table, [](auto& op) { return (weft::max)(op[0], spatial_axes(op), keepdims); });
  add<"GlobalLpPool">(table, [](auto& op) {
    return norm_of_order(op, [&](auto powers) { return sum(powers, spatial_axes(op), keepdims); });
  });
  // The indices count in the shape that pooling would have started from, whatever output_shape says.
  add<"MaxUnpool">(table, [](auto& op) {
    const Windows windows = pooling_windows(op);
    Shape shape = op.shape();
    for (int axis = 0; axis < windows.size(); ++axis)
      shape[axis + 2] =
          windows.along(axis).reach(shape[axis + 2]) - windows.before[axis] - windows.after[axis];
    op.expect(is_known(shape) && op.shape(1) == op.shape(),
              "its pads or its indices do not suit data of shape ", op.shape());
    const auto zeros = spread(op, op.number(op[0].dtype(), 0), {element_count(shape)});
    const auto unpooled = reshape(scatter(zeros, op[1], op[0], axes(0)), shape);
    if (!op.has(2)) return unpooled;
    PadOptions rest{Dims::filled(shape.size(), 0), op.extents(2)};
    op.expect(rest.after.size() == shape.size(), "output_shape must have ", shape.size(), " extents");
    for (int axis = 0; axis < shape.size(); ++axis) rest.after[axis] -= shape[axis];
    return padded_or_cropped(unpooled, rest);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
#endif

// ---- weft/interchange/onnx/import/program_reader.hpp
#ifndef WEFT_INTERCHANGE_ONNX_IMPORT_PROGRAM_READER_HPP
#define WEFT_INTERCHANGE_ONNX_IMPORT_PROGRAM_READER_HPP

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

// ---- weft/interchange/onnx/import/node_order.hpp
#ifndef WEFT_INTERCHANGE_ONNX_IMPORT_NODE_ORDER_HPP
#define WEFT_INTERCHANGE_ONNX_IMPORT_NODE_ORDER_HPP

#include <cstddef>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

namespace weft::detail::inline WEFT_ISA::from_onnx {

/// A node's inputs, and the names that its subgraphs read from outside.
WEFT_SHARED inline std::vector<std::string_view> names_read_by(const OnnxNode& node) {
  std::vector<std::string_view> names(node.input.begin(), node.input.end());
  for (const OnnxAttribute& attribute : node.attribute) {
    if (!attribute.g) continue;
    std::unordered_set<std::string_view> own;
    for (const OnnxValueInfo& input : attribute.g->input) own.insert(input.name);
    for (const OnnxTensor& initializer : attribute.g->initializer) own.insert(initializer.name);
    for (const OnnxNode& inner : attribute.g->node) own.insert(inner.output.begin(), inner.output.end());
    const auto read = [&](std::string_view name) {
      if (own.insert(name).second) names.push_back(name);
    };
    for (const OnnxNode& inner : attribute.g->node) {
      for (const std::string_view name : names_read_by(inner)) read(name);
    }
    for (const OnnxValueInfo& output : attribute.g->output) read(output.name);
  }
  return names;
}

/// Each node after those that it reads. ONNX asks for that, but tools that edit graphs do not all keep to it.
/// In a cycle, some node comes before a value that it reads.
WEFT_SHARED inline std::vector<OnnxNode*> in_order(std::vector<OnnxNode>& nodes) {
  std::unordered_map<std::string_view, OnnxNode*> makers;
  for (OnnxNode& node : nodes) {
    for (const std::string& name : node.output) {
      if (!name.empty()) makers.emplace(name, &node);
    }
  }
  std::vector<OnnxNode*> ordered;
  std::vector<bool> is_seen(nodes.size());
  std::vector<std::pair<OnnxNode*, std::vector<std::string_view>>> path;
  const auto visit = [&](OnnxNode* node) {
    const auto position = static_cast<std::size_t>(node - nodes.data());
    if (!is_seen[position]) path.emplace_back(node, names_read_by(*node));
    is_seen[position] = true;
  };
  for (OnnxNode& node : nodes) {
    for (visit(&node); !path.empty();) {
      auto& [reader, unread] = path.back();
      if (unread.empty()) {
        ordered.push_back(reader);
        path.pop_back();
        continue;
      }
      const auto maker = makers.find(unread.back());
      unread.pop_back();
      if (maker != makers.end()) visit(maker->second);
    }
  }
  return ordered;
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
#endif

// ---- weft/interchange/onnx/import/result_types.hpp
#ifndef WEFT_INTERCHANGE_ONNX_IMPORT_RESULT_TYPES_HPP
#define WEFT_INTERCHANGE_ONNX_IMPORT_RESULT_TYPES_HPP

#include <cstddef>
#include <string_view>

// A Graph's node has its type from the start, whether or not its shape can be known.
namespace weft::detail::inline WEFT_ISA::from_onnx {

/// Of a tensor, or of those in a sequence or an optional.
inline OnnxDataType element_type(const OnnxType* type) {
  while (type != nullptr && !type->tensor_type) {
    const auto& holding = type->sequence_type ? type->sequence_type : type->optional_type;
    type = holding && holding->elem_type ? &*holding->elem_type : nullptr;
  }
  return type == nullptr ? OnnxDataType::undefined : type->tensor_type->elem_type;
}

/// As the op's definition has it. For an op that is not listed, that of its first input.
WEFT_SHARED inline OnnxDataType result_type(const Program& program, const Statement& statement,
                                            std::size_t result) {
  using enum OnnxDataType;
  const auto is = [&](std::string_view ops) { return is_one_of(statement.op, ops); };
  const auto among = [&](const std::vector<int>& slots, std::size_t at, OnnxDataType otherwise) {
    return at < slots.size() && slots[at] != omitted ? program[slots[at]].type : otherwise;
  };
  const auto input = [&](std::size_t at) { return among(statement.inputs, at, float32); };
  const auto named = [&](std::string_view key, OnnxDataType otherwise) {
    const OnnxAttribute* attribute = statement.attribute(key);
    const std::int64_t code = attribute != nullptr ? attribute->i.value_or(0) : 0;
    return code > 0 && code < 256 ? static_cast<OnnxDataType>(code) : otherwise;
  };
  if (is("And Or Xor Not Equal Greater GreaterOrEqual Less LessOrEqual IsNaN IsInf OptionalHasElement") ||
      (is("Dropout") && result == 1 && statement.opset >= 10))
    return boolean;
  if (is("ArgMax ArgMin Shape Size NonZero NonMaxSuppression SequenceLength") ||
      (is("TopK MaxPool Unique") && result > 0))
    return int64;
  if (is("Cast")) return named("to", float32);
  if (is("CastLike Where RMSNormalization")) return input(1);
  if (is("OneHot com.microsoft.MatMulIntegerToFloat") || (is("Attention") && result == 2)) return input(2);
  if (is("EyeLike RandomNormalLike RandomUniformLike Bernoulli")) return named("dtype", input(0));
  if (is("RandomNormal RandomUniform SequenceEmpty")) return named("dtype", float32);
  if (is("Multinomial")) return named("dtype", int32);
  if (is("BlackmanWindow HammingWindow HannWindow MelWeightMatrix")) return named("output_datatype", float32);
  if (is("LayerNormalization") && result > 0) return named("stash_type", float32);
  if (is("MatMulInteger ConvInteger")) return int32;
  if (is("QLinearConv QLinearMatMul")) return input(7);
  if (is("QuantizeLinear")) return named("output_dtype", among(statement.inputs, 2, uint8));
  if (is("DequantizeLinear")) return named("output_dtype", input(1));
  if (is("DynamicQuantizeLinear")) return result == 1 ? float32 : uint8;
  if (is("ConstantOfShape")) {
    const OnnxAttribute* value = statement.attribute("value");
    return value != nullptr && value->t ? value->t->data_type : float32;
  }
  if (const OnnxAttribute* held = statement.attribute("type"); is("Optional") && held != nullptr && held->tp)
    return element_type(&*held->tp);
  if (is("If Loop Scan SequenceMap") && !statement.bodies.empty())
    return among(statement.bodies[0].outputs, result + (is("Loop") ? 1 : 0), float32);
  return input(0);
}

/// Of an input of one of a statement's bodies.
WEFT_SHARED inline OnnxDataType argument_type(const Program& program, const Statement& statement,
                                              std::size_t argument) {
  if (statement.op == "Loop" && argument < 2)
    return argument == 0 ? OnnxDataType::int64 : OnnxDataType::boolean;
  const std::size_t at = argument + (statement.op == "Scan" && statement.opset < 9 ? 1 : 0);
  return at < statement.inputs.size() && statement.inputs[at] != omitted ? program[statement.inputs[at]].type
                                                                         : OnnxDataType::float32;
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
#endif

namespace weft::detail::inline WEFT_ISA::from_onnx {

/// Makes a Program's slots and statements from its model.
WEFT_SHARED class ProgramReader {
 public:
  /// The types of an op that is not `is_known` are taken from the file.
  ProgramReader(Program& program, Budget& budget, bool (*is_known)(const std::string& op))
      : program_(program), budget_(budget), is_known_(is_known) {
    OnnxModel& model = program.model;
    for (OnnxFunction& function : model.functions)
      functions_[{domain_of(function.domain), function.name, function.overload}] = &function;
    for (const OnnxValueInfo& input : model.graph.input) taken_.insert(input.name);
    for (const OnnxTensor& initializer : model.graph.initializer) taken_.insert(initializer.name);
    for (const OnnxNode& node : model.graph.node) taken_.insert(node.output.begin(), node.output.end());
    program.main = read_graph(model.graph, {.opset = onnx::standard_opset(model.opset_import)}, nullptr);
    for (const int output : program.main.outputs)
      program.slots[static_cast<std::size_t>(output)].is_output = true;
  }

 private:
  /// A graph, or one call of a function.
  struct Scope {
    const Scope* outer{};
    std::int64_t opset{};
    const Attributes* arguments{};  // of the call
    std::string prefix{};           // of the names in a call
    int depth{};
    std::unordered_map<std::string_view, int> slots{};
    std::unordered_map<std::string_view, const OnnxType*> declared{};
  };

  static std::string_view domain_of(const std::string& domain) {
    return onnx::is_standard_domain(domain) ? std::string_view() : domain;
  }

  int deeper_than(const Scope& scope) const {
    if (scope.depth >= budget_.limits.max_nesting)
      fail<ValueError>("subgraphs and functions nest more than ", budget_.limits.max_nesting,
                       " deep (Limits::max_nesting)");
    return scope.depth + 1;
  }

  int define(Scope& scope, const std::string& name, OnnxDataType type) {
    if (name.empty()) return omitted;
    const auto slot = static_cast<int>(program_.slots.size());
    if (!scope.slots.emplace(name, slot).second)
      fail<ValueError>("the value ", excerpt(name), " is defined twice");
    std::string full = scope.prefix + name;
    if (!scope.prefix.empty() && !taken_.insert(full).second) {
      do full = text(scope.prefix, name, '_', ++repeats_);
      while (!taken_.insert(full).second);
    }
    budget_.take(sizeof(Slot) + full.size());
    program_.slots.push_back({std::move(full), type, declared(scope, name)});
    return slot;
  }

  static const OnnxType* declared(const Scope& scope, const std::string& name) {
    const auto found = scope.declared.find(name);
    return found == scope.declared.end() ? nullptr : found->second;
  }

  static int find(const Scope& scope, const std::string& name, std::string_view reader) {
    for (const Scope* each = &scope; each != nullptr; each = each->outer) {
      if (const auto found = each->slots.find(name); found != each->slots.end()) return found->second;
    }
    fail<ValueError>(excerpt(reader), " reads ", excerpt(name), ", which nothing gives before it");
  }

  /// `holder` is the statement whose body it is, if it is not the model's own graph.
  Body read_graph(OnnxGraph& graph, Scope scope, const Statement* holder) {
    Body body;
    budget_.count_nodes(1 + graph.input.size() + graph.initializer.size(), 0);
    for (const auto* values : {&graph.input, &graph.output, &graph.value_info}) {
      for (const OnnxValueInfo& value : *values) scope.declared.emplace(value.name, &value.type);
    }
    for (OnnxTensor& tensor : graph.initializer)
      body.statements.push_back(
          constant(scope, tensor.name, tensor.data_type, [&] { return taken_from(tensor); }));
    for (const OnnxSparseTensor& tensor : graph.sparse_initializer)
      body.statements.push_back(
          constant(scope, tensor.values.name, tensor.values.data_type, [&] { return dense(tensor); }));
    for (Statement& initializer : body.statements) initializer.is_initializer = true;
    const auto first_input = static_cast<int>(program_.slots.size());
    for (const OnnxValueInfo& input : graph.input) {
      if (input.name.empty()) fail<ValueError>("an input of the graph ", excerpt(graph.name), " has no name");
      if (scope.slots.contains(input.name) && scope.slots[input.name] < first_input)
        continue;  // it has a default
      OnnxDataType type = element_type(&input.type);
      if (type == OnnxDataType::undefined && holder != nullptr)
        type = argument_type(program_, *holder, body.inputs.size());
      body.inputs.push_back(define(scope, input.name, type));
    }
    for (OnnxNode* node : in_order(graph.node)) read_node(*node, scope, body);
    for (const OnnxValueInfo& output : graph.output) {
      body.outputs.push_back(find(scope, output.name, "the graph's output"));
      if (body.outputs.back() == omitted)
        fail<ValueError>("the output ", excerpt(output.name), " is left out");
    }
    return body;
  }

  /// A function's constant is the same for all its calls.
  std::shared_ptr<Tensor> taken_from(OnnxTensor& tensor) {
    std::shared_ptr<Tensor>& known = constants_[&tensor];
    if (!known) {
      known = std::make_shared<Tensor>(widened(to_tensor(tensor)));
      Seal::put_on(*known);
      std::string().swap(tensor.raw_data);
      std::vector<float>().swap(tensor.float_data);
    }
    return known;
  }

  std::shared_ptr<Tensor> dense(const OnnxSparseTensor& sparse) {
    auto tensor = std::make_shared<Tensor>(widened(to_tensor(sparse, budget_.limits)));
    budget_.take(tensor->dtype(), tensor->shape());
    return tensor;
  }

  Statement constant(Scope& scope, const std::string& name, OnnxDataType type, const auto& elements) {
    if (name.empty()) fail<ValueError>("a constant has no name");
    Statement statement{.name = name, .op = "Constant", .outputs = {define(scope, name, type)}};
    if (computed_type(type)) statement.constant = elements();
    return statement;
  }

  Statement constant_node(Scope& scope, const Statement& node) {
    if (node.attributes.size() != 1 || node.source->output.size() != 1)
      fail<ValueError>("the Constant ", excerpt(node.name), " must have one value and one result");
    // The model is this reader's own.
    auto& value = const_cast<OnnxAttribute&>(*node.attributes.begin()->second);  // NOLINT(*-const-cast)
    const std::string_view key = node.attributes.begin()->first;
    const std::string& name = node.source->output[0];
    if (value.t) return constant(scope, name, value.t->data_type, [&] { return taken_from(*value.t); });
    if (value.sparse_tensor)
      return constant(scope, name, value.sparse_tensor->values.data_type,
                      [&] { return dense(*value.sparse_tensor); });
    OnnxTensor spelled{.data_type = OnnxDataType::string};
    if (key == "value_float") spelled = {{}, OnnxDataType::float32, {value.f.value_or(0)}};
    if (key == "value_floats") spelled = {{std::ssize(value.floats)}, OnnxDataType::float32, value.floats};
    if (key == "value_int") spelled = {.data_type = OnnxDataType::int64, .int64_data = {value.i.value_or(0)}};
    if (key == "value_ints")
      spelled = {
          .dims = {std::ssize(value.ints)}, .data_type = OnnxDataType::int64, .int64_data = value.ints};
    return constant(scope, name, spelled.data_type, [&] {
      auto tensor = std::make_shared<Tensor>(to_tensor(spelled));
      budget_.take(tensor->dtype(), tensor->shape());
      return tensor;
    });
  }

  static Attributes bound_attributes(const OnnxNode& node, const Scope& scope) {
    Attributes attributes;
    for (const OnnxAttribute& attribute : node.attribute) {
      if (attribute.ref_attr_name.empty()) {
        attributes[attribute.name] = &attribute;
      } else if (scope.arguments != nullptr && scope.arguments->contains(attribute.ref_attr_name)) {
        attributes[attribute.name] = scope.arguments->at(attribute.ref_attr_name);
      }
    }
    return attributes;
  }

  void read_node(const OnnxNode& node, Scope& scope, Body& body) {
    budget_.count_nodes(1, node.input.size() + node.output.size() + node.attribute.size());
    const std::string& own_name = node.name.empty() && !node.output.empty() ? node.output[0] : node.name;
    Statement statement{scope.prefix + own_name, onnx::full_op_name(node), &node, scope.opset,
                        bound_attributes(node, scope)};
    budget_.take(sizeof(Statement) + statement.name.size() + statement.op.size());
    for (const std::string& name : node.input)
      statement.inputs.push_back(name.empty() ? omitted : find(scope, name, statement.name));
    if (const auto called = functions_.find({domain_of(node.domain), node.op_type, node.overload});
        called != functions_.end())
      return read_call(*called->second, statement, scope, body);
    if (statement.op == "Constant") return body.statements.push_back(constant_node(scope, statement));
    std::ranges::copy_if(statement.inputs, std::back_inserter(statement.reads),
                         [](int slot) { return slot != omitted; });
    read_bodies(statement, scope);
    if (node.output.size() > importing::most_results)
      fail<ValueError>("the node ", excerpt(statement.name), " has too many results");
    for (const std::string& name : node.output) {
      const OnnxDataType stated =
          is_known_(statement.op) ? OnnxDataType::undefined : element_type(declared(scope, name));
      statement.outputs.push_back(define(scope, name,
                                         stated != OnnxDataType::undefined
                                             ? stated
                                             : result_type(program_, statement, statement.outputs.size())));
    }
    body.statements.push_back(std::move(statement));
  }

  void read_bodies(Statement& statement, const Scope& scope) {
    const auto first_inside = static_cast<int>(program_.slots.size());
    std::unordered_set<int> seen;
    const auto read = [&](int slot) {
      if (slot < first_inside && seen.insert(slot).second) statement.reads.push_back(slot);
    };
    for (const auto& [key, attribute] : statement.attributes) {
      if (!attribute->g) continue;
      auto& graph = const_cast<OnnxGraph&>(*attribute->g);  // NOLINT(*-const-cast)
      Body body = read_graph(graph, {&scope, scope.opset, scope.arguments, scope.prefix, deeper_than(scope)},
                             &statement);
      body.attribute = key;
      for (const Statement& inner : body.statements) std::ranges::for_each(inner.reads, read);
      std::ranges::for_each(body.outputs, read);
      statement.bodies.push_back(std::move(body));
    }
  }

  void read_call(OnnxFunction& function, Statement& call, Scope& caller, Body& body) {
    const OnnxNode& node = *call.source;
    if (node.input.size() > function.input.size() || node.output.size() > function.output.size())
      fail<ValueError>("the node ", excerpt(call.name), " has more inputs or results than the function ",
                       excerpt(function.name));
    budget_.count_nodes(1, function.input.size() + function.attribute_proto.size());
    for (const OnnxAttribute& usual : function.attribute_proto) call.attributes.emplace(usual.name, &usual);
    const std::int64_t opset = onnx::standard_opset(function.opset_import);
    Scope scope{nullptr, opset > 0 ? opset : caller.opset, &call.attributes, call.name + '/',
                deeper_than(caller)};
    call.inputs.resize(function.input.size(), omitted);
    for (std::size_t i = 0; i < function.input.size(); ++i) scope.slots[function.input[i]] = call.inputs[i];
    for (OnnxNode* inner : in_order(function.node)) read_node(*inner, scope, body);
    for (std::size_t i = 0; i < node.output.size(); ++i) {
      if (node.output[i].empty()) continue;
      const int result = find(scope, function.output[i], function.name);
      if (result == omitted)
        fail<ValueError>("the function ", excerpt(function.name), " gives an input that is left out");
      body.statements.push_back({.name = call.name,
                                 .op = "Identity",
                                 .inputs = {result},
                                 .outputs = {define(caller, node.output[i], program_[result].type)},
                                 .reads = {result}});
    }
  }

  Program& program_;
  Budget& budget_;
  bool (*is_known_)(const std::string& op);
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, OnnxFunction*> functions_;
  std::unordered_map<const OnnxTensor*, std::shared_ptr<Tensor>> constants_;
  std::unordered_set<std::string> taken_;  // the names that a function's values must not get
  std::size_t repeats_ = 0;
};

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
#endif

// ---- weft/interchange/onnx/import/quantized_ops.hpp
#ifndef WEFT_INTERCHANGE_ONNX_IMPORT_QUANTIZED_OPS_HPP
#define WEFT_INTERCHANGE_ONNX_IMPORT_QUANTIZED_OPS_HPP

#include <tuple>
#include <utility>

// Integers that stand for `(q - zero_point) * scale`.
namespace weft::detail::inline WEFT_ISA::from_onnx {

/// A scale or a zero point, shaped to broadcast over the first input: one in all, one for each index of an
/// axis, or one for each block along it.
auto spread_parameter(const auto& op, int input) {
  const Index block = op.integer("block_size", 0);
  op.attributes.pass_over("axis");
  if (element_count(op.shape(input)) == 1) return as_scalar(op[input]);
  const int axis = op.axis(1);
  if (block <= 0) return along_axis(op.of_rank(input, 1), axis, op.rank());
  return sliced_along(repeat(op.of_rank(input, op.rank()), block, axes(axis)), axis,
                      range(0, op.extent(0, axis)));
}

inline std::pair<double, double> integer_range(OnnxDataType type) {
  switch (type) {
    case OnnxDataType::uint2: return {0, 3};
    case OnnxDataType::int2: return {-2, 1};
    case OnnxDataType::uint4: return {0, 15};
    case OnnxDataType::int4: return {-8, 7};
    case OnnxDataType::uint8: return {0, 255};
    case OnnxDataType::int8: return {-128, 127};
    case OnnxDataType::uint16: return {0, 65535};
    case OnnxDataType::int16: return {-32768, 32767};
    default: fail<ValueError>("weft does not quantize to ", onnx::type_name(type));
  }
}

/// `steps` is the value over its scale. The zero point may be empty.
template <class V>
V quantized(const NodeUse& op, V steps, V zero) {
  const auto [least, most] = integer_range(op.result_type());
  return clip(is_live(zero) ? round(steps) + as_type(zero, steps.dtype()) : round(steps), least, most);
}

/// One number, or a vector along the first of the last `rank` axes. More axes than one broadcast as they are.
auto per_line(auto parameter, int rank) {
  const Shape shape = NodeUse::shape_of(parameter);
  return element_count(shape) == 1 ? as_scalar(parameter)
         : shape.size() == 1       ? along_axis(parameter, 0, rank)
                                   : parameter;
}

auto less_zero_point(const auto& op, int input, int zero_point, int rank, DType dtype) {
  const auto x = as_type(op[input], dtype);
  return op.has(zero_point) ? x - as_type(per_line(op[zero_point], rank), dtype) : x;
}

/// A Session runs this form on the bytes themselves.
auto integer_product(const auto& op, int a, int a_zero, int b, int b_zero) {
  return matmul(less_zero_point(op, a, a_zero, 2, DType::int32),
                less_zero_point(op, b, b_zero, 1, DType::int32));
}

/// With the scale and the zero point that span its range and 0.
auto as_bytes(const auto& op, auto x) {
  const bool is_empty = element_count(op.partial_shape(x)) == 0;
  const auto least = is_empty ? op.number(x.dtype(), 0) : minimum((weft::min)(x), 0);
  const auto span = is_empty ? least : maximum((weft::max)(x), 0) - least;
  const auto scale = where(span == 0, 1, span) / 255;
  const auto zero = round(clip(-least / scale, 0, 255));
  return std::tuple(as_type(clip(round(x / scale) + zero, 0, 255), DType::uint8), scale,
                    as_type(zero, DType::uint8));
}

/// Floats, made bytes on the way, times int32 weights that are bytes less their zero points.
template <class V>
V product_in_bytes(const NodeUse& op, V x, V weights, V weight_scale) {
  const auto [bytes, scale, zero] = as_bytes(op, x);
  const V sums = matmul(V(as_type(bytes, DType::int32)) - as_type(zero, DType::int32), weights);
  return V(as_type(sums, DType::float32)) * (scale * weight_scale);
}

/// In floats wide enough to hold every sum exactly.
auto integer_convolution(const auto& op, int x, int x_zero, int weight, int weight_zero) {
  constexpr Index most_terms_in_float32 = (1 << 24) / (255 * 255);
  const Index terms = extent_product(op.shape(weight), 1, op.rank(weight));
  const DType dtype = terms <= most_terms_in_float32 ? DType::float32 : DType::float64;
  return round(convolved(op, less_zero_point(op, x, x_zero, 1, dtype),
                         less_zero_point(op, weight, weight_zero, op.rank(weight), dtype), {}));
}

WEFT_SHARED inline void add_quantized_ops(Converters& table) {
  add<"QuantizeLinear">(table, [](auto& op) {
    op.attributes.pass_over("output_dtype saturate precision");  // the last two are for narrow floats
    const auto steps = as_type(op[0], DType::float32) / as_type(spread_parameter(op, 1), DType::float32);
    return quantized(op, steps, op.has(2) ? spread_parameter(op, 2) : Value());
  });
  add<"DequantizeLinear">(table, [](auto& op) {
    op.attributes.pass_over("output_dtype");
    const auto x = as_type(op[0], DType::float32);
    return (op.has(2) ? x - as_type(spread_parameter(op, 2), DType::float32) : x) * spread_parameter(op, 1);
  });
  add<"DynamicQuantizeLinear">(table, [](auto& op) {
    const auto [bytes, scale, zero] = as_bytes(op, op[0]);
    return Values{bytes, scale, zero};
  });
  add<"MatMulInteger">(table, [](auto& op) { return integer_product(op, 0, 2, 1, 3); });
  add<"QLinearMatMul">(table, [](auto& op) {
    const auto factor = per_line(op[1], 2) * per_line(op[4], 1) / per_line(op[6], 1);
    return quantized(op, as_type(integer_product(op, 0, 2, 3, 5), DType::float32) * factor,
                     per_line(op[7], 1));
  });
  add<"ConvInteger">(table, [](auto& op) { return integer_convolution(op, 0, 2, 1, 3); });
  add<"QLinearConv">(table, [](auto& op) {
    auto sums = integer_convolution(op, 0, 2, 3, 5);
    if (op.has(8)) sums = as_type(sums, DType::int32) + along_axis(op[8], 1, op.rank());
    const auto factor = as_scalar(op[1]) * per_line(op[4], op.rank() - 1) / as_scalar(op[6]);
    return quantized(op, as_type(sums, DType::float32) * factor, as_scalar(op[7]));
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
#endif

// ---- weft/interchange/onnx/import/recurrent_ops.hpp
#ifndef WEFT_INTERCHANGE_ONNX_IMPORT_RECURRENT_OPS_HPP
#define WEFT_INTERCHANGE_ONNX_IMPORT_RECURRENT_OPS_HPP

#include <cctype>
#include <optional>
#include <string>
#include <vector>

namespace weft::detail::inline WEFT_ISA::from_onnx {

struct Activation {
  std::string name;  // in lower case
  double alpha = 0;
  double beta = 0;

  template <class V>
  V operator()(V x) const {
    if (name == "sigmoid") return sigmoid(x);
    if (name == "tanh") return tanh(x);
    if (name == "relu") return relu(x);
    if (name == "affine") return alpha * x + beta;
    if (name == "leakyrelu") return leaky_relu(x, alpha);
    if (name == "thresholdedrelu") return where(x > alpha, x, 0);
    if (name == "scaledtanh") return alpha * tanh(beta * x);
    if (name == "hardsigmoid") return hard_sigmoid(x, alpha, beta);
    if (name == "elu") return elu(x, alpha);
    if (name == "softsign") return x / (abs(x) + 1);
    if (name == "softplus") return softplus(x);
    fail<ValueError>("there is no activation ", excerpt(name));
  }
};

/// Those of each direction in turn. Only the functions that have an alpha or a beta take one from the lists.
WEFT_SHARED inline std::vector<Activation> activations_of(const NodeUse& op,
                                                          const std::vector<std::string>& usual,
                                                          Index directions) {
  const OnnxAttribute* given = op.attribute("activations", OnnxAttributeType::strings, "a list of strings");
  std::vector<std::string> names = given != nullptr ? given->strings : std::vector<std::string>{};
  for (Index direction = names.empty() ? 0 : directions; direction < directions; ++direction)
    names.insert(names.end(), usual.begin(), usual.end());
  op.expect(std::ssize(names) >= directions * std::ssize(usual), "it needs ", usual.size(),
            " activations for each direction");
  const auto taker = [&](const char* key) {
    return [numbers = op.reals(key), next = std::size_t{0}](double otherwise) mutable {
      return next < numbers.size() ? numbers[next++] : otherwise;
    };
  };
  auto next_alpha = taker("activation_alpha");
  auto next_beta = taker("activation_beta");
  std::vector<Activation> activations;
  for (std::string& name : names) {
    for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    Activation& made = activations.emplace_back(Activation{name});
    if (is_one_of(name, "affine leakyrelu thresholdedrelu scaledtanh hardsigmoid elu"))
      made.alpha = next_alpha(name == "leakyrelu" ? 0.01 : name == "hardsigmoid" ? 0.2 : 1);
    if (is_one_of(name, "affine scaledtanh hardsigmoid"))
      made.beta = next_beta(name == "hardsigmoid" ? 0.5 : name == "affine" ? 0 : 1);
  }
  return activations;
}

/// RNN, GRU or LSTM, as a loop for each direction. The inputs' share of the gates is one product, before it.
/// Quantized weights are transposed, and their scales and zero points follow the usual inputs.
template <class V, bool Quantized = false>
class Recurrence {
 public:
  explicit Recurrence(const NodeUse& op) : op_(op) {
    op.expect(op.integer("hidden_size", size_) == size_, "hidden_size is not that of R, ", size_);
    const Shape rows{directions_, gates_ * size_};
    for (const auto& [weight, inputs] : {std::pair(1, op.extent(0, 2)), std::pair(2, size_)})
      expect_shape(weight, Quantized ? Shape{directions_, inputs, rows[1]} : joined(rows, {inputs}));
    expect_shape(3, {directions_, 2 * rows[1]});
    expect_shape(4, {batch_});
    for (const int state : {5, 6})
      expect_shape(state,
                   is_batch_first_ ? Shape{batch_, directions_, size_} : Shape{directions_, batch_, size_});
    expect_shape(7, {directions_, 3 * size_});
  }

  Values run() {
    std::vector<std::vector<V>> results(is_lstm() ? 3 : 2);
    for (direction_ = 0; direction_ < directions_; ++direction_) {
      const Stepped whole = scan();
      results[0].push_back(op_.wants(0) ? whole.outputs[0] : Value());
      for (std::size_t state = 1; state < results.size(); ++state)
        results[state].push_back(whole.states[state - 1]);
    }
    const auto together = [](const std::vector<V>& each, int axis) {
      return each.size() == 1 ? expand_dims(each[0], axes(Dims{axis})) : stack(axes(axis), each);
    };
    Values given{op_.wants(0) ? together(results[0], 1) : V()};
    if (op_.wants(0) && is_batch_first_) given[0] = transpose(V(given[0]), Dims{2, 0, 1, 3});
    for (std::size_t state = 1; state < results.size(); ++state)
      given.push_back(together(results[state], is_batch_first_ ? 1 : 0));
    return given;
  }

 private:
  bool is_lstm() const { return gates_ == 4; }

  void expect_shape(int input, const Shape& wanted) const {
    if (op_.has(input) && op_.shape(input) != wanted)
      fail<ShapeError>("input ", input, " has shape ", op_.shape(input), ", not ", wanted);
  }

  /// This direction's part of an input.
  V own(int input) const { return sliced_along(V(op_[input]), 0, direction_); }

  /// Some gates' part of an axis.
  V part(V all, int axis, Index first, Index count = 1) const {
    return sliced_along(all, axis, range(first * size_, (first + count) * size_));
  }

  V activated(std::size_t which, V x) const {
    return activations_[static_cast<std::size_t>(direction_) * usual_.size() + which](x);
  }

  V gate(std::size_t which, V x) const { return activated(which, bound_ ? clip(x, -*bound_, *bound_) : x); }

  static V product(V x, V weight) { return matmul(x, weight, {.transpose_b = true}); }

  /// By the weight of the inputs, or of the state.
  V weighted(V x, int weight) const {
    if constexpr (Quantized) {
      const V centred = V(as_type(own(weight), DType::int32)) - as_type(own(7 + 2 * weight), DType::int32);
      return product_in_bytes(op_, x, centred, own(6 + 2 * weight));
    } else {
      return product(x, own(weight));
    }
  }

  V initial(int input) const {
    if (!op_.has(input)) return op_.filled(op_[0].dtype(), {batch_, size_}, 0);
    return sliced_along(V(op_[input]), is_batch_first_ ? 1 : 0, direction_);
  }

  /// All the biases, but for one that a GRU's reset gate scales.
  V with_biases(V from_inputs) const {
    if (!op_.has(3)) return from_inputs;
    const V of_state =
        resets_last_ ? pad(part(own(3), 0, 3, 2), {{0}, {size_}}) : part(own(3), 0, gates_, gates_);
    return from_inputs + (part(own(3), 0, 0, gates_) + of_state);
  }

  Stepped scan() const {
    const V x = is_batch_first_ ? transpose(V(op_[0]), Dims{1, 0, 2}) : V(op_[0]);
    Values sequences{with_biases(weighted(x, 1))};
    if (op_.has(4)) {
      const V steps = op_.counting({op_.shape_of(x)[0], 1, 1});
      sequences.push_back(steps < along_axis(as_type(V(op_[4]), DType::int64), 0, 2));
    }
    Values starts{initial(5)};
    if (is_lstm()) starts.push_back(initial(6));
    const bool is_reversed = direction_ == 1 || order_ == "reverse";
    return scanned(op_, starts, sequences, is_reversed, [&](const Values& states, const Values& items) {
      Values nexts = is_lstm()     ? lstm_step(items[0], states[0], states[1])
                     : gates_ == 3 ? Values{gru_step(items[0], states[0])}
                                   : Values{gate(0, V(items[0]) + product(states[0], own(2)))};
      const V output = op_.has(4) ? where(V(items[1]), nexts[0], 0) : nexts[0];
      for (std::size_t i = 0; op_.has(4) && i < nexts.size(); ++i)
        nexts[i] = where(V(items[1]), nexts[i], states[i]);
      return Stepped{nexts, op_.wants(0) ? Values{output} : Values{}};
    });
  }

  /// The gates are input, output, forget and candidate. All but the last may peep at the memory.
  Values lstm_step(V from_input, V state, V memory) const {
    const V from_state = weighted(state, 2);
    const auto total = [&](Index which) { return part(from_input, 1, which) + part(from_state, 1, which); };
    const auto peeping = [&](Index which, V at) {
      return gate(0, op_.has(7) ? total(which) + part(own(7), 0, which) * at : total(which));
    };
    const V added = peeping(0, memory);
    const V next = (couples_gates_ ? 1 - added : peeping(2, memory)) * memory + added * gate(1, total(3));
    return {peeping(1, next) * activated(2, next), next};
  }

  /// The gates are update, reset and candidate.
  V gru_step(V from_input, V state) const {
    const V from_state = product(state, resets_last_ ? own(2) : part(own(2), 0, 0, 2));
    const V update = gate(0, part(from_input, 1, 0) + part(from_state, 1, 0));
    const V reset = gate(0, part(from_input, 1, 1) + part(from_state, 1, 1));
    const V recalled = !resets_last_ ? product(reset * state, part(own(2), 0, 2))
                       : op_.has(3)  ? reset * (part(from_state, 1, 2) + part(own(3), 0, 5))
                                     : reset * part(from_state, 1, 2);
    const V candidate = gate(1, part(from_input, 1, 2) + recalled);
    return candidate + update * (state - candidate);
  }

  const NodeUse& op_;
  Index gates_ = op_.node.op.ends_with("LSTM") ? 4 : op_.node.op == "GRU" ? 3 : 1;
  std::string_view order_ = op_.choice("direction", "forward reverse bidirectional");
  Index directions_ = order_ == "bidirectional" ? 2 : 1;
  bool is_batch_first_ = op_.flag("layout");
  Index size_ = op_.shape_of(op_.of_rank(2, 3))[Quantized ? 1 : 2];
  Index batch_ = op_.shape_of(op_.of_rank(0, 3))[is_batch_first_ ? 0 : 1];
  bool resets_last_ = gates_ == 3 && op_.flag("linear_before_reset");
  bool couples_gates_ = is_lstm() && op_.flag("input_forget");
  std::optional<double> bound_ = op_.has("clip") ? std::optional(op_.real("clip", 0)) : std::nullopt;
  std::vector<std::string> usual_ = is_lstm()     ? std::vector<std::string>{"Sigmoid", "Tanh", "Tanh"}
                                    : gates_ == 3 ? std::vector<std::string>{std::string("Sigmoid"), "Tanh"}
                                                  : std::vector<std::string>{"Tanh"};
  std::vector<Activation> activations_ = activations_of(op_, usual_, directions_);
  Index direction_ = 0;
};

WEFT_SHARED inline void add_recurrent_ops(Converters& table) {
  add<"RNN GRU LSTM">(table, [](auto& op) { return Recurrence<decltype(op[0])>(op).run(); });
  add<"com.microsoft.DynamicQuantizeLSTM">(
      table, [](auto& op) { return Recurrence<decltype(op[0]), true>(op).run(); });
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
#endif

// ---- weft/interchange/onnx/import/reduction_ops.hpp
#ifndef WEFT_INTERCHANGE_ONNX_IMPORT_REDUCTION_OPS_HPP
#define WEFT_INTERCHANGE_ONNX_IMPORT_REDUCTION_OPS_HPP

#include <limits>

// Ops that reduce, normalise, accumulate or rank along axes.
namespace weft::detail::inline WEFT_ISA::from_onnx {

/// `reduce(x, axes)` keeps the axes.
auto reduced(const auto& op, const auto& reduce) {
  Dims along = op.listed("axes", 1);
  if (!op.flag("noop_with_empty_axes") && along.empty()) along = axes_between(0, op.rank());
  const bool keeps_axes = op.flag("keepdims", true);
  // Over no axes, each element is reduced by itself.
  if (along.empty()) return squeeze(reduce(expand_dims(op[0], axes(Dims{0})), axes(Dims{0})), axes(Dims{0}));
  const auto result = reduce(op[0], axes(along));
  return keeps_axes ? result : squeeze(result, axes(along));
}

/// Whether a reduction has nothing to reduce.
bool is_over_nothing(auto x, const auto& along) {
  const Shape shape = NodeUse::partial_shape(x);
  return std::ranges::any_of(
      along.value().axis, [&](Index axis) { return shape[resolve_axis("axes", axis, shape.size())] == 0; });
}

/// Of no elements, it is the opposite end of the type's range.
template <bool Greatest>
auto extreme(const auto& op, auto x, const auto& along) {
  if (is_over_nothing(x, along)) {
    const Shape shape = op.shape_of(sum(x, along, keepdims));
    return visit_dtype(x.dtype(), [&]<class T>(T) {
      using Range = std::numeric_limits<T>;
      const T greatest = Range::has_infinity ? Range::infinity() : (Range::max)();
      const T least = Range::has_infinity ? static_cast<T>(-Range::infinity()) : Range::lowest();
      return op.filled(x.dtype(), shape, Greatest ? least : greatest);
    });
  }
  if (x.dtype() == DType::boolean) x = as_type(x, DType::uint8);
  if constexpr (Greatest) {
    return (weft::max)(x, along, keepdims);
  } else {
    return (weft::min)(x, along, keepdims);
  }
}

auto position_of(const auto& op, const auto& find) {
  const Dims along{op.axis(0)};
  const auto found = op.flag("select_last_index")
                         ? op.extent(0, along[0]) - 1 - find(flip(op[0], axes(along)), axes(along))
                         : find(op[0], axes(along));
  return op.flag("keepdims", true) ? found : squeeze(found, axes(along));
}

/// Before opset 13 they are all those from `axis` on.
inline Dims softmax_axes(const NodeUse& op) {
  if (op.node.opset >= 13) return {op.integer("axis", -1)};
  return op.integer("axis", 1) == -1 ? Dims{-1} : axes_between(op.axis(1), op.rank());
}

WEFT_SHARED inline void add_reductions(Converters& table) {
  add<"ReduceSum">(table, [](auto& op) {
    return reduced(op, [](auto x, auto along) { return sum(x, along, keepdims); });
  });
  add<"ReduceMean">(table, [](auto& op) {
    return reduced(op, [](auto x, auto along) { return mean(as_real(x), along, keepdims); });
  });
  add<"ReduceProd">(table, [](auto& op) {
    return reduced(op, [](auto x, auto along) { return prod(x, along, keepdims); });
  });
  add<"ReduceMax">(table, [](auto& op) {
    return reduced(op, [&](auto x, auto along) { return extreme<true>(op, x, along); });
  });
  add<"ReduceMin">(table, [](auto& op) {
    return reduced(op, [&](auto x, auto along) { return extreme<false>(op, x, along); });
  });
  add<"ReduceL1">(table, [](auto& op) {
    return reduced(op, [](auto x, auto along) { return sum(abs(x), along, keepdims); });
  });
  add<"ReduceL2">(table, [](auto& op) {
    return reduced(op, [](auto x, auto along) { return sqrt(sum(square(as_real(x)), along, keepdims)); });
  });
  add<"ReduceSumSquare">(table, [](auto& op) {
    return reduced(op, [](auto x, auto along) { return sum(square(x), along, keepdims); });
  });
  add<"ReduceLogSum">(table, [](auto& op) {
    return reduced(op, [](auto x, auto along) { return log(sum(as_real(x), along, keepdims)); });
  });
  add<"ReduceLogSumExp">(table, [](auto& op) {
    return reduced(op, [&](auto x, auto along) {
      return is_over_nothing(x, along) ? extreme<true>(op, x, along) : logsumexp(as_real(x), along, keepdims);
    });
  });
  add<"ArgMax">(table, [](auto& op) {
    return position_of(op, [](auto x, auto along) { return argmax(x, along, keepdims); });
  });
  add<"ArgMin">(table, [](auto& op) {
    return position_of(op, [](auto x, auto along) { return argmin(x, along, keepdims); });
  });

  add<"Softmax">(table, [](auto& op) {
    const auto along = axes(softmax_axes(op));
    return element_count(op.partial_shape(op[0])) == 0 ? op[0] : softmax(op[0], along);
  });
  add<"LogSoftmax">(table, [](auto& op) {
    const auto along = axes(softmax_axes(op));
    return element_count(op.partial_shape(op[0])) == 0 ? op[0] : log_softmax(op[0], along);
  });
  add<"Hardmax">(table, [](auto& op) {
    const AxisSet along = resolve_axes(op.node.op, softmax_axes(op), op.rank());
    Shape places = op.shape();
    for (int axis = 0; axis < places.size(); ++axis) places[axis] = along.has(axis) ? places[axis] : 1;
    return argmax(op[0], axes(softmax_axes(op)), keepdims) == op.counting(places);
  });

  add<"CumSum">(table, [](auto& op) {
    return cumsum(op[0], axes(op.scalar(1)),
                  {.exclusive = op.flag("exclusive"), .reverse = op.flag("reverse")});
  });
  add<"CumProd">(table, [](auto& op) {
    const int axis = resolve_axis(op.node.op, op.scalar(1), op.rank());
    const auto turned = [&](auto x) { return op.flag("reverse") ? flip(x, axes(Dims{axis})) : x; };
    const auto products = cumprod(turned(op[0]), axes(axis));
    if (!op.flag("exclusive")) return turned(products);
    PadOptions one_first{.before = Dims::filled(op.rank(), 0), .value = 1};
    one_first.before[axis] = 1;
    return turned(sliced_along(pad(products, one_first), axis, range(0, -1)));
  });
  add<"TopK">(table, [](auto& op) {
    const int axis = op.axis(-1);
    const Index count = op.has("k") ? op.integer("k") : op.scalar(1);
    op.attributes.pass_over("sorted");  // they always are
    op.expect(count >= 0 && count <= op.extent(0, axis), "it cannot take ", count, " of ",
              op.extent(0, axis));
    if (op.flag("largest", true) && count > 0) {
      const auto [values, places] = top_k(op[0], count, axes(axis));
      return Values{values, places};
    }
    const auto places = sliced_along(argsort(op[0], axes(axis)), axis, range(0, count));
    return Values{take_along_axis(op[0], places, axes(axis)), places};
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
#endif

// ---- weft/interchange/onnx/import/resize_ops.hpp
#ifndef WEFT_INTERCHANGE_ONNX_IMPORT_RESIZE_OPS_HPP
#define WEFT_INTERCHANGE_ONNX_IMPORT_RESIZE_OPS_HPP

#include <algorithm>
#include <cmath>
#include <limits>
#include <string_view>
#include <vector>

// Resize goes one axis at a time. Places are worked out in float32, as ONNX Runtime's are, since the rounding
// decides which neighbour is the nearest.
namespace weft::detail::inline WEFT_ISA::from_onnx {

/// What becomes of one axis.
struct ResizedAxis {
  Index from;
  Index to = from;
  float scale = 1;
  float region_start = 0;
  float region_end = 1;

  bool changes() const { return to != from || scale != 1 || region_start != 0 || region_end != 1; }
};

class Resizing {
 public:
  std::vector<ResizedAxis> resized;

  explicit Resizing(const NodeUse& op) : op_(op) {
    for (const Index extent : op.shape()) resized.push_back({extent});
    for (const Index axis : op.has("axes") ? op.list("axes") : axes_between(0, op.rank()))
      named_.push_back(&resized[static_cast<std::size_t>(resolve_axis(op.node.op, axis, op.rank()))]);
    const std::string_view policy = op.choice("keep_aspect_ratio_policy", "stretch not_larger not_smaller");
    op.has(3) && op.shape(3) != Shape{0} ? read_sizes(policy) : read_scales();
    if (transform_ != "tf_crop_and_resize") return;
    const std::vector<float> region = op.elements<float>(op[1]);
    op.expect(region.size() == 2 * named_.size(), "roi must be two numbers for each of ", named_.size(),
              " axes");
    for (std::size_t i = 0; i < named_.size(); ++i) {
      named_[i]->region_start = region[i];
      named_[i]->region_end = region[named_.size() + i];
      op.expect(std::abs(region[i]) + std::abs(region[named_.size() + i]) < 0x1p20F,
                "roi is far outside the data");
    }
  }

  bool is_nearest() const { return mode_ == "nearest"; }

  /// Where in the input an element of the result lies.
  float source(const ResizedAxis& axis, Index at) const {
    const auto place = static_cast<float>(at);
    const auto from = static_cast<float>(axis.from);
    const auto to = static_cast<float>(axis.to);
    if (transform_ == "asymmetric") return place / axis.scale;
    if (transform_ == "align_corners") return axis.to == 1 ? 0 : place * (from - 1) / (to - 1);
    if (transform_ == "tf_half_pixel_for_nn") return (place + 0.5F) / axis.scale;
    if (transform_ == "pytorch_half_pixel" && axis.to == 1) return 0;
    if (transform_ == "tf_crop_and_resize") {
      if (axis.to == 1) return (axis.region_start + axis.region_end) * (from - 1) / 2;
      return axis.region_start * (from - 1) +
             place * (axis.region_end - axis.region_start) * (from - 1) / (to - 1);
    }
    const float offset = transform_ == "half_pixel_symmetric" ? from / 2 * (1 - to / (axis.scale * from)) : 0;
    return offset + (place + 0.5F) / axis.scale - 0.5F;
  }

  bool extrapolates(const ResizedAxis& axis, Index at) const {
    return transform_ == "tf_crop_and_resize" &&
           (source(axis, at) < 0 || source(axis, at) > static_cast<float>(axis.from - 1));
  }

  Index nearest(const ResizedAxis& axis, Index at) const {
    const float place = source(axis, at);
    const std::string_view rounding = !is_old_ ? rounding_ : axis.scale < 1 ? "ceil" : "floor";
    const float rounded = rounding == "floor"                ? std::floor(place)
                          : rounding == "ceil"               ? std::ceil(place)
                          : rounding == "round_prefer_floor" ? std::ceil(place - 0.5F)
                                                             : std::floor(place + 0.5F);
    return std::clamp<Index>(static_cast<Index>(rounded), 0, axis.from - 1);
  }

  /// How many neighbours on each side of a place count.
  Index reach(const ResizedAxis& axis) const {
    return static_cast<Index>(std::ceil((mode_ == "cubic" ? 2 : 1) / narrowing(axis)));
  }

  /// It may lie outside the axis.
  Index neighbour(const ResizedAxis& axis, Index at, Index tap) const {
    return static_cast<Index>(std::floor(source(axis, at))) - reach(axis) + 1 + tap;
  }

  /// Before the weights of a place are scaled to add up to 1.
  double weight(const ResizedAxis& axis, Index at, Index tap) const {
    const Index place = neighbour(axis, at, tap);
    if (excludes_outside_ && (place < 0 || place >= axis.from)) return 0;
    const double distance = std::abs(static_cast<double>(place) - source(axis, at)) * narrowing(axis);
    if (mode_ != "cubic") return (std::max)(1 - distance, 0.0);
    if (distance <= 1) return ((cubic_ + 2) * distance - (cubic_ + 3)) * distance * distance + 1;
    return distance < 2 ? cubic_ * (((distance - 5) * distance + 8) * distance - 4) : 0;
  }

 private:
  double narrowing(const ResizedAxis& axis) const {
    return antialiases_ ? (std::min)(double{axis.scale}, 1.0) : 1;
  }

  void read_scales() {
    const std::vector<float> scales =
        op_.has("scales") ? op_.reals("scales") : op_.elements<float>(op_[is_old_ ? 1 : 2]);
    op_.expect(scales.size() == named_.size(), "scales must have a number for each of ", named_.size(),
               " axes");
    for (std::size_t i = 0; i < scales.size(); ++i) {
      const float extent = scales[i] * static_cast<float>(named_[i]->from);
      op_.expect(scales[i] > 0 && extent < 0x1p31F, "it cannot resize by ", scales[i]);
      // ONNX's definition and its runtimes disagree on this one.
      op_.expect(transform_ != "align_corners" || extent == std::floor(extent),
                 "with align_corners, weft needs scales that give whole extents, or else sizes");
      named_[i]->scale = scales[i];
      named_[i]->to = static_cast<Index>(extent);
    }
  }

  void read_sizes(std::string_view policy) {
    const Shape sizes = op_.extents(3);
    op_.expect(sizes.size() == std::ssize(named_), "sizes must have a number for each of ", named_.size(),
               " axes");
    float common = policy == "not_larger" ? (std::numeric_limits<float>::max)() : 0;
    for (int i = 0; ResizedAxis * axis : named_) {
      axis->to = sizes[i++];
      op_.expect(axis->from > 0 || axis->to == 0, "it cannot resize an empty axis");
      axis->scale = axis->from == 0 ? 1 : static_cast<float>(axis->to) / static_cast<float>(axis->from);
      common = policy == "not_larger" ? (std::min)(common, axis->scale) : (std::max)(common, axis->scale);
    }
    if (policy == "stretch") return;
    for (ResizedAxis* axis : named_) {
      axis->scale = common;
      axis->to = op_.bounded(std::llround(common * static_cast<float>(axis->from)));
    }
  }

  const NodeUse& op_;
  bool is_old_ = op_.node.opset < 11 || op_.node.op == "Upsample";
  std::string_view mode_ = op_.choice("mode", "nearest linear bilinear cubic");
  std::string_view transform_ =
      is_old_ ? "asymmetric"
              : op_.choice("coordinate_transformation_mode",
                           "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric "
                           "tf_half_pixel_for_nn tf_crop_and_resize");
  std::string_view rounding_ = op_.choice("nearest_mode", "round_prefer_floor round_prefer_ceil floor ceil");
  double cubic_ = op_.real("cubic_coeff_a", -0.75F);
  bool excludes_outside_ = op_.flag("exclude_outside");
  bool antialiases_ = op_.flag("antialias");
  std::vector<ResizedAxis*> named_;
};

auto nearest_along(const auto& op, const Resizing& resizing, auto x, int axis) {
  const ResizedAxis& along = resizing.resized[static_cast<std::size_t>(axis)];
  const auto places =
      op.table(DType::int64, {along.to}, [&](Index at) { return resizing.nearest(along, at); });
  const Index times = along.to / greater(along.from, 1);
  bool repeats = times > 0 && times * along.from == along.to;
  for (Index at = 0; repeats && at < along.to; ++at) repeats = resizing.nearest(along, at) == at / times;
  return repeats ? repeat(x, times, axes(axis)) : gather(x, places, axes(axis));
}

auto interpolated_along(const auto& op, const Resizing& resizing, auto x, int axis) {
  const ResizedAxis& along = resizing.resized[static_cast<std::size_t>(axis)];
  if (along.to == 0) return sliced_along(x, axis, range(0, 0));
  const Index taps = 2 * resizing.reach(along);
  op.expansion.budget().count_nodes(static_cast<std::uint64_t>(taps));
  op.expansion.budget().expect_declarable(x.dtype(), {taps, along.to});
  std::vector<double> totals = op.template buffer<double>(along.to);
  for (Index at = 0; double& total : totals) {
    for (Index tap = 0; tap < taps; ++tap) total += resizing.weight(along, at, tap);
    ++at;
  }
  decltype(x) result;
  for (Index tap = 0; tap < taps; ++tap) {
    const auto places = op.table(DType::int64, {along.to}, [&](Index at) {
      return std::clamp<Index>(resizing.neighbour(along, at, tap), 0, along.from - 1);
    });
    const auto weights = op.table(x.dtype(), {along.to}, [&](Index at) {
      const double total = totals[static_cast<std::size_t>(at)];
      return total == 0 ? 0 : resizing.weight(along, at, tap) / total;
    });
    const auto term = gather(x, places, axes(axis)) * along_axis(weights, axis, op.rank());
    result = tap == 0 ? term : result + term;
  }
  return result;
}

/// Rounds to the nearest number that integers of a type can hold.
auto saturated(auto x, DType dtype) {
  const auto [least, most] = visit_dtype(dtype, []<class T>(T) {
    return std::pair<double, double>(std::numeric_limits<T>::lowest(), (std::numeric_limits<T>::max)());
  });
  return clip(round(x), least, most);
}

WEFT_SHARED inline void add_resize_ops(Converters& table) {
  add<"Resize Upsample">(table, [](auto& op) {
    const Resizing resizing(op);
    const double outside = op.real("extrapolation_value", 0);
    const bool rounds = !is_floating(op[0].dtype()) && !resizing.is_nearest();
    auto x = rounds ? as_type(op[0], DType::float64) : op[0];
    // The last axis is the slowest to gather along, so it goes while there is least of it to do.
    for (int axis = op.rank(); axis-- > 0;) {
      const ResizedAxis& along = resizing.resized[static_cast<std::size_t>(axis)];
      if (!along.changes()) continue;
      x = resizing.is_nearest() ? nearest_along(op, resizing, x, axis)
                                : interpolated_along(op, resizing, x, axis);
      if (along.to == 0 || !(resizing.extrapolates(along, 0) || resizing.extrapolates(along, along.to - 1)))
        continue;
      const auto is_outside =
          op.table(DType::boolean, {along.to}, [&](Index at) { return resizing.extrapolates(along, at); });
      x = where(along_axis(is_outside, axis, op.rank()), op.number(x.dtype(), outside), x);
    }
    return rounds ? saturated(x, op[0].dtype()) : x;
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
#endif

// ---- weft/interchange/onnx/import/runtime_ops.hpp
#ifndef WEFT_INTERCHANGE_ONNX_IMPORT_RUNTIME_OPS_HPP
#define WEFT_INTERCHANGE_ONNX_IMPORT_RUNTIME_OPS_HPP

// The ops of ONNX Runtime's own domain that its optimiser and its quantizers leave in published models.
namespace weft::detail::inline WEFT_ISA::from_onnx {

auto plus_input(const auto& op, auto x, int input) { return op.has(input) ? x + op[input] : x; }

/// The first `count` numbers of `bits` each along the last axis of some bytes, the lowest bits first.
auto unpacked(const auto& op, auto bytes, Index bits, Index count) {
  const Shape shape = op.shape_of(bytes);
  const auto shifts = op.table(DType::uint8, {8 / bits}, [&](Index at) { return at * bits; });
  const auto numbers = (expand_dims(bytes, axes(Dims{2})) >> shifts) & ((1 << bits) - 1);
  return as_type(sliced_along(reshape(numbers, Shape{shape[0], shape[1] * 8 / bits}), 1, range(0, count)),
                 op[0].dtype());
}

/// A row for each column of the product, with a scale and a zero point for each block of it.
auto narrow_weights(const auto& op) {
  const Index bits = op.integer("bits", 4);
  op.expect(bits == 2 || bits == 4 || bits == 8, "weft supports 2, 4 or 8 bits");
  op.expect(!op.has(4), "weft does not support g_idx");
  const Index rows = op.positive("N");
  const Index block = op.positive("block_size");
  const Index blocks = ceil_div(op.positive("K"), block);
  const auto by_rows = [&](int input) { return reshape(op[input], Shape{rows, -1}); };
  const auto by_blocks = [&](auto x) { return reshape(x, Shape{rows, blocks, -1}); };
  const auto zeros = !op.has(3)                   ? op.number(op[0].dtype(), 1 << (bits - 1))
                     : is_floating(op[3].dtype()) ? by_blocks(op[3])
                                                  : by_blocks(unpacked(op, by_rows(3), bits, blocks));
  const auto weights = (by_blocks(unpacked(op, by_rows(1), bits, blocks * block)) - zeros) * by_blocks(op[2]);
  return sliced_along(reshape(weights, Shape{rows, -1}), 1, range(0, op.positive("K")));
}

WEFT_SHARED inline void add_runtime_ops(Converters& table) {
  add<"com.microsoft.Gelu com.microsoft.BiasGelu">(table,
                                                   [](auto& op) { return gelu(plus_input(op, op[0], 1)); });
  add<"com.microsoft.FastGelu">(table, [](auto& op) { return tanh_gelu(plus_input(op, op[0], 1)); });
  add<"com.microsoft.QuickGelu">(table,
                                 [](auto& op) { return op[0] * sigmoid(op.real("alpha", 1.702F) * op[0]); });
  add<"com.microsoft.FusedMatMul">(table, [](auto& op) {
    op.expect(!op.flag("transBatchA") && !op.flag("transBatchB"),
              "weft does not support transBatchA and transBatchB");
    return scaled(matmul(op[0], op[1], {op.flag("transA"), op.flag("transB")}), op.real("alpha", 1));
  });
  add<"com.microsoft.SkipLayerNormalization">(table, [](auto& op) {
    const auto total = plus_input(op, op[0] + op[1], 4);
    return Values{plus_input(op, layer_norm(total, axes(Dims{-1}), op.real("epsilon", 1e-12F)) * op[2], 3),
                  {},
                  {},
                  total};
  });
  add<"com.microsoft.SkipSimplifiedLayerNormalization">(table, [](auto& op) {
    const auto total = plus_input(op, op[0] + op[1], 3);
    return Values{root_mean_square_norm(total, {-1}, op.real("epsilon", 1e-12F)) * op[2], {}, {}, total};
  });

  add<"com.microsoft.DynamicQuantizeMatMul">(table, [](auto& op) {
    return plus_input(
        op, product_in_bytes(op, op[0], less_zero_point(op, 1, 3, 1, DType::int32), per_line(op[2], 1)), 4);
  });
  add<"com.microsoft.MatMulIntegerToFloat">(table, [](auto& op) {
    return plus_input(
        op,
        as_type(integer_product(op, 0, 4, 1, 5), DType::float32) * (per_line(op[2], 2) * per_line(op[3], 1)),
        6);
  });
  add<"com.microsoft.MatMulNBits">(table, [](auto& op) {
    op.attributes.pass_over("accuracy_level");  // the least that is asked for
    return plus_input(op, matmul(op[0], narrow_weights(op), {.transpose_b = true}), 5);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
#endif

// ---- weft/interchange/onnx/import/sampling_ops.hpp
#ifndef WEFT_INTERCHANGE_ONNX_IMPORT_SAMPLING_OPS_HPP
#define WEFT_INTERCHANGE_ONNX_IMPORT_SAMPLING_OPS_HPP

#include <cmath>
#include <string_view>
#include <vector>

// Ops that read images at places which the data gives.
namespace weft::detail::inline WEFT_ISA::from_onnx {

/// One neighbour of each place: its int64 position, and its weight.
template <class V>
struct Tap {
  V place;
  V weight;
};

/// Every pair of a tap on the axes so far, and one on a further axis.
template <class V>
std::vector<Tap<V>> crossed(const std::vector<Tap<V>>& outer, const std::vector<Tap<V>>& inner,
                            Index inner_extent) {
  if (outer.empty()) return inner;
  std::vector<Tap<V>> taps;
  for (const Tap<V>& first : outer) {
    for (const Tap<V>& second : inner)
      taps.push_back({first.place * inner_extent + second.place, first.weight * second.weight});
  }
  return taps;
}

/// The neighbours along one axis of places in [-1, 1].
template <class V>
std::vector<Tap<V>> grid_taps(const NodeUse& op, V normalised, Index extent) {
  const std::string_view mode = op.choice("mode", "linear bilinear nearest cubic bicubic");
  const std::string_view padding = op.choice("padding_mode", "zeros border reflection");
  const bool aligns = op.flag("align_corners");
  const V unbounded = aligns ? (normalised + 1) / 2 * (extent - 1) : ((normalised + 1) * extent - 1) / 2;
  const V place = clip(unbounded, -0x1p40, 0x1p40);
  std::vector<Tap<V>> taps;
  const auto add_tap = [&](V at, V weight) {
    V index = as_type(at, DType::int64);
    if (padding == "zeros") weight = where(index >= 0 && index < extent, weight, 0);
    if (padding == "reflection" && extent > 1) {
      const Index period = aligns ? 2 * (extent - 1) : 2 * extent;
      index = remainder(index, period);
      index = minimum(index, (aligns ? period : period - 1) - index);
    }
    taps.push_back({clip(index, 0, extent - 1), weight});
  };
  const V below = floor(place);
  const V past = place - below;
  if (mode == "nearest") {
    add_tap(round(place), op.number(place.dtype(), 1));
  } else if (mode.ends_with("linear")) {
    add_tap(below, 1 - past);
    add_tap(below + 1, past);
  } else {
    static constexpr double a = -0.75;
    const auto inner = [](V distance) { return ((a + 2) * distance - (a + 3)) * square(distance) + 1; };
    const auto outer = [](V distance) { return a * (((distance - 5) * distance + 8) * distance - 4); };
    add_tap(below - 1, outer(past + 1));
    add_tap(below, inner(past));
    add_tap(below + 1, inner(1 - past));
    add_tap(below + 2, outer(2 - past));
  }
  return taps;
}

auto sampled_at_grid(const auto& op) {
  using V = decltype(op[0]);
  const Shape image = op.shape();
  const Shape grid = op.shape_of(op.of_rank(1, image.size()));
  const int count = image.size() - 2;
  op.expect(count > 0 && count <= 3 && grid[0] == image[0] && grid.back() == count &&
                extent_product(image, 2, count + 2) > 0,
            "a grid of shape ", grid, " does not suit data of shape ", image);
  const DType dtype = is_floating(op[0].dtype()) ? op[0].dtype() : op[1].dtype();
  const V points =
      reshape(as_type(op[1], dtype), Shape{grid[0], 1, extent_product(grid, 1, count + 1), count});
  std::vector<Tap<V>> taps;
  for (int axis = 0; axis < count; ++axis)
    taps = crossed(taps, grid_taps(op, sliced_along(points, 3, count - 1 - axis), image[axis + 2]),
                   image[axis + 2]);
  const V planes =
      reshape(as_type(op[0], dtype), Shape{image[0], image[1], extent_product(image, 2, count + 2)});
  V total;
  for (const auto& [place, weight] : taps) {
    const V term = take_along_axis(planes, place, axes(2)) * weight;
    total = is_live(total) ? total + term : term;
  }
  return reshape(total, joined({image[0], image[1]}, extents_between(grid, 1, count + 1)));
}

/// The samples of every region along one axis of the image, as (regions, bins, samples).
template <class V>
struct RegionSamples {
  std::vector<Tap<V>> taps;
  V is_used;  // small regions have fewer than the largest
  V count;

  RegionSamples(const NodeUse& op, int axis, Index bins) {
    const bool is_centred = op.node.opset >= 16 && op.choice("coordinate_transformation_mode",
                                                             "half_pixel output_half_pixel") == "half_pixel";
    const auto bound = [&](int column) {
      return along_axis(sliced_along(V(op[1]), 1, column), 0, 3) * op.real("spatial_scale", 1) -
             (is_centred ? 0.5 : 0.0);
    };
    const V start = bound(3 - axis);
    const V length = bound(5 - axis) - start;
    const V bin = (is_centred ? length : maximum(length, 1)) / bins;
    const Index ratio = op.integer("sampling_ratio", 0);
    count = ratio > 0 ? V(op.filled(bin.dtype(), {1, 1, 1}, ratio)) : maximum(ceil(bin), 0);
    const double most =
        ratio > 0 ? static_cast<double>(ratio) : op.only<double>((weft::max)(count, axes(Dims{0}), keepdims));
    op.expect(most < 0x1p20, "a region is far larger than the image");
    const V sample = as_type(V(op.counting({greater(static_cast<Index>(most), 1)})), bin.dtype());
    const V given = start + as_type(V(op.counting({bins, 1})), bin.dtype()) * bin +
                    (sample + 0.5) * bin / maximum(count, 1);
    const Index extent = op.extent(0, axis);
    is_used = sample < count;
    const V counts = is_used && given >= -1 && given <= extent;
    const V place = where(counts, clip(given, 0, extent - 1), 0);
    const V below = as_type(floor(place), DType::int64);
    const V past = place - floor(place);
    taps = {{below, where(counts, 1 - past, 0)}, {minimum(below + 1, extent - 1), past}};
  }
};

auto aligned_regions(const auto& op) {
  using V = decltype(op[0]);
  const Shape image = op.shape_of(op.of_rank(0, 4));
  const Shape pooled{op.extent(2, 0), image[1], op.positive("output_height", 1),
                     op.positive("output_width", 1)};
  op.expect(op.shape(1) == Shape{pooled[0], 4}, "rois must be four numbers for each of ", pooled[0],
            " regions");
  const bool averages = op.choice("mode", "avg max") == "avg";
  op.attributes.pass_over("coordinate_transformation_mode spatial_scale sampling_ratio");
  if (pooled[0] == 0) return op.filled(op[0].dtype(), pooled, 0);
  RegionSamples<V> down(op, 2, pooled[2]);
  RegionSamples<V> across(op, 3, pooled[3]);
  // The axes become regions, rows, their samples, columns, their samples, and channels.
  const auto as_rows = [](V each) { return expand_dims(each, axes(Dims{3, 4})); };
  const auto as_columns = [](V each) { return expand_dims(each, axes(Dims{1, 2})); };
  const auto on_channels = [](V each) { return expand_dims(each, axes(Dims{5})); };
  const V first_row = along_axis(gather(op.counting({image[0]}), op[2], axes(0)), 0, 3) * image[2];
  for (Tap<V>& tap : down.taps) tap = {as_rows(first_row + tap.place), as_rows(tap.weight)};
  for (Tap<V>& tap : across.taps) tap = {as_columns(tap.place), as_columns(tap.weight)};
  const V pixels =
      reshape(transpose(op[0], Dims{0, 2, 3, 1}), Shape{image[0] * image[2] * image[3], image[1]});
  V samples;
  for (const auto& [place, weight] : crossed(down.taps, across.taps, image[3])) {
    const V term = gather(pixels, place, axes(0)) * on_channels(weight);
    samples = !is_live(samples) ? term : averages ? samples + term : maximum(samples, term);
  }
  const auto both = axes(Dims{2, 4});
  const V count = on_channels(as_rows(down.count) * as_columns(across.count));
  const V is_used = on_channels(as_rows(down.is_used) && as_columns(across.is_used));
  const V bins = averages
                     ? sum(samples, both, keepdims) / maximum(count, 1)
                     : where(count > 0, (weft::max)(where(is_used, samples, -infinity), both, keepdims), 0);
  return transpose(squeeze(bins, both), Dims{0, 3, 1, 2});
}

WEFT_SHARED inline void add_sampling_ops(Converters& table) {
  add<"GridSample">(table, [](auto& op) { return sampled_at_grid(op); });
  add<"RoiAlign">(table, [](auto& op) { return aligned_regions(op); });
  add<"AffineGrid">(table, [](auto& op) {
    const Shape size = op.extents(1);
    const Shape image = extents_between(size, 2, size.size());
    const int count = image.size();
    op.expect(count > 0 && op.shape() == Shape{size[0], count, count + 1}, "theta of shape ", op.shape(),
              " does not suit the size ", size);
    const bool aligns = op.flag("align_corners");
    const Dims strides = row_major_strides(image);
    const auto points = op.table(op[0].dtype(), {element_count(image), count + 1}, [&](Index at) {
      const int axis = count - 1 - static_cast<int>(at % (count + 1));
      if (axis < 0) return 1.0;
      const auto place = static_cast<double>(at / (count + 1) / strides[axis] % image[axis]);
      const auto extent = static_cast<double>(image[axis]);
      return aligns ? 2 * place / (std::max)(extent - 1, 1.0) - 1 : (2 * place + 1) / extent - 1;
    });
    return reshape(matmul(points, op[0], {.transpose_b = true}), joined(joined({size[0]}, image), {count}));
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
#endif

// ---- weft/interchange/onnx/import/selection_ops.hpp
#ifndef WEFT_INTERCHANGE_ONNX_IMPORT_SELECTION_OPS_HPP
#define WEFT_INTERCHANGE_ONNX_IMPORT_SELECTION_OPS_HPP

#include <vector>

// Ops whose results are as long as the data makes them. A run is prepared for that length, and not for the
// data.
namespace weft::detail::inline WEFT_ISA::from_onnx {

/// The row-major positions at which bools are true.
auto true_positions(const auto& op, auto mask) {
  const Index size = element_count(op.shape_of(mask));
  if (size == 0) return op.counting({0});
  mask = reshape(mask, Shape{size});
  op.expansion.remember(mask);
  const auto count = op.template only<Index>(sum(as_type(mask, DType::int64)));
  const auto totals = cumsum(as_type(mask, DType::int64), axes(0));
  // The others all go to one spare place.
  const auto kept = scatter(spread(op, op.number(DType::int64, 0), {count + 1}),
                            where(mask, totals - 1, count), positions(mask), axes(0));
  return sliced_along(kept, 0, range(0, count));
}

/// A vector for each axis.
template <class V>
std::vector<V> coordinates(V positions, const Shape& shape) {
  const Dims strides = row_major_strides(shape);
  std::vector<V> along;
  for (int axis = 0; axis < shape.size(); ++axis)
    along.push_back(positions / greater(strides[axis], 1) % greater(shape[axis], 1));
  return along;
}

/// Slices are ordered by stable sorts, from their last element to their first.
Values unique_slices(const auto& op) {
  const int axis = op.has("axis") ? op.axis(0) : 0;
  const auto x = op.has("axis") ? op[0] : reshape(op[0], Shape{element_count(op.shape())});
  const bool is_sorted = op.flag("sorted", true);
  const Shape shape = op.shape_of(x);
  const Index count = shape[axis];
  auto order = op.counting({count});
  if (count == 0) return {x, order, order, order};
  const auto rows =
      reshape(transpose(x, order_moving(shape.size(), axis, 0)), Shape{count, element_count(shape) / count});
  const auto picked = [](auto from, auto places) { return gather(from, places, axes(0)); };
  for (Index column = element_count(shape) / count; column-- > 0;)
    order = picked(order, argsort(picked(sliced_along(rows, 1, column), order), axes(0)));
  const auto ordered = picked(rows, order);
  const auto differs =
      any(sliced_along(ordered, 0, range(1, {})) != sliced_along(ordered, 0, range(0, -1)), axes(1));
  const auto is_first = pad(differs, {{1}, {0}, 1});
  const auto starts = true_positions(op, is_first);
  auto firsts = picked(order, starts);
  auto groups = scatter(order, order, cumsum(as_type(is_first, DType::int64), axes(0)) - 1, axes(0));
  auto sizes = pad(sliced_along(starts, 0, range(1, {})), {{0}, {1}, static_cast<double>(count)}) - starts;
  if (!is_sorted) {
    const auto as_met = argsort(firsts, axes(0));
    firsts = picked(firsts, as_met);
    sizes = picked(sizes, as_met);
    groups = picked(argsort(as_met, axes(0)), groups);
  }
  return {gather(x, firsts, axes(axis)), firsts, groups, sizes};
}

/// The lower and the upper bounds of boxes along one of their two axes, as (batch, 1, boxes).
auto box_bounds(const auto& op, int side) {
  const auto column = [&](int at) { return expand_dims(sliced_along(op[0], 2, at), axes(Dims{1})); };
  const auto first = column(side);
  const auto second = column(side + 2);
  if (op.flag("center_point_box")) return std::pair(first - second / 2, first + second / 2);
  return std::pair(minimum(first, second), maximum(first, second));
}

/// Each turn picks the best box that is left in every class, and drops those that it overlaps.
auto unsuppressed_boxes(const auto& op) {
  using V = decltype(op[0]);
  const Shape scores = op.shape_of(op.of_rank(1, 3));
  op.expect(op.shape(0) == Shape{scores[0], scores[2], 4}, "boxes of shape ", op.shape(0),
            " do not suit scores of shape ", scores);
  const auto across = box_bounds(op, 0);
  const auto down = box_bounds(op, 1);
  const Index most =
      element_count(scores) == 0 || !op.has(2) ? 0 : std::clamp<Index>(op.scalar(2), 0, scores[2]);
  const V most_overlap = op.has(3) ? as_scalar(op[3]) : op.number(DType::float32, 0);
  const V areas = (across.second - across.first) * (down.second - down.first);
  const V numbers = op.counting({scores[2]});
  const auto any_left = [](V left) { return any(left, axes(0, 1, 2)); };
  const Step step = [&](const Values& states, const Values& /*turn*/) {
    const V left = states[1];
    const V best = argmax(where(left, op[1], -infinity), axes(Dims{2}), keepdims);
    const auto of_best = [&](V each) { return take_along_axis(each, best, axes(2)); };
    const auto shared = [&](const std::pair<V, V>& bounds) {
      return maximum(
          minimum(bounds.second, of_best(bounds.second)) - maximum(bounds.first, of_best(bounds.first)), 0);
    };
    const V overlap = shared(across) * shared(down);
    const V kept = left && numbers != best && !(overlap / (areas + of_best(areas) - overlap) > most_overlap);
    return Stepped{{any_left(kept), kept}, {where(of_best(left), best, -1)}};
  };
  const V candidates = op[1] > (op.has(4) ? as_scalar(op[4]) : op.number(DType::float32, -infinity));
  const Values picks =
      ImportedLoop(op, {most, {}, false, &op.caller.turns}, {any_left(candidates), candidates}, step)
          .run()
          .outputs;
  if (picks.empty()) return op.counting({0, 3});
  const V by_class = transpose(V(picks[0]), Dims{1, 2, 0, 3});
  const V places = true_positions(op, by_class >= 0);
  const std::vector<V> where_picked = coordinates(places, op.shape_of(by_class));
  return stack(axes(1), std::vector{where_picked[0], where_picked[1],
                                    gather(reshape(by_class, Shape{-1}), places, axes(0))});
}

WEFT_SHARED inline void add_selection_ops(Converters& table) {
  add<"NonZero">(table, [](auto& op) {
    const Shape shape = op.rank() == 0 ? Shape{1} : op.shape();
    return stack(axes(0), coordinates(true_positions(op, as_type(op[0], DType::boolean)), shape));
  });
  add<"Compress">(table, [](auto& op) {
    const auto places = true_positions(op, op.of_rank(1, 1));
    return op.has("axis") ? gather(op[0], places, axes(op.axis(0)))
                          : gather(reshape(op[0], Shape{element_count(op.shape())}), places, axes(0));
  });
  add<"Unique">(table, [](auto& op) { return unique_slices(op); });
  add<"NonMaxSuppression">(table, [](auto& op) { return unsuppressed_boxes(op); });
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
#endif

// ---- weft/interchange/onnx/import/sequence_ops.hpp
#ifndef WEFT_INTERCHANGE_ONNX_IMPORT_SEQUENCE_OPS_HPP
#define WEFT_INTERCHANGE_ONNX_IMPORT_SEQUENCE_OPS_HPP

#include <vector>

// ---- weft/interchange/import/item_list.hpp
#ifndef WEFT_INTERCHANGE_IMPORT_ITEM_LIST_HPP
#define WEFT_INTERCHANGE_IMPORT_ITEM_LIST_HPP

#include <array>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

namespace weft::detail::inline WEFT_ISA::importing {

/// One state of a list of tensors. A loop leaves a state behind at every step, so the items are in a tree, of
/// which a write copies one path.
class ItemList {
 public:
  std::optional<Shape> item_shape;  // as far as it was declared
  bool may_grow;
  Value whole{};  // if it is not empty, its rows stand for the items that are not written

  /// What a loop's turn does to a list that it was handed. See tensorflow/import/loop_ops.hpp.
  struct Turn {
    std::size_t open_loops;
    bool has_read = false;
  };
  std::shared_ptr<Turn> turn{};
  std::vector<std::pair<Value, Value>> pending{};  // the turn's writes: an index and an item each

  /// So many items, none of them written.
  ItemList(Index count, const std::optional<Shape>& declared, bool grows = false)
      : item_shape(declared), may_grow(grows) {
    grow(count);
  }

  /// The list that a node stands for, which must be one.
  static ItemList& at(const Expansion& expansion, Value list) {
    return *static_cast<ItemList*>(expansion.lists.at(list.node()).get());
  }

  /// The list that an input stands for.
  static ItemList& of(const auto& op, int input) {
    op.expect(op.expansion.lists.contains(op[input].node()), "input ", input, " is not a list of tensors");
    return at(op.expansion, op[input]);
  }

  /// A new node that stands for a copy of this state.
  Value to_value(const auto& op) const {
    const Value list = op.number(DType::boolean, true);
    op.expansion.lists[list.node()] = std::make_shared<ItemList>(*this);
    return list;
  }

  Index size() const { return size_; }

  /// The first item that is written, or else an empty Value.
  Value first_written() const { return first_written_ < size_ ? (*this)[first_written_] : Value(); }

  /// Empty if it is not written.
  Value operator[](Index index) const {
    expect_within(index);
    const Branch* branch = root_.get();
    for (; branch != nullptr && index > 0; index = (index - 1) / fan_out)
      branch = branch->children[child_for(index)].get();
    return branch != nullptr ? branch->item : Value();
  }

  void put(Index index, Value item, Budget& budget) {
    if (may_grow && index >= size_) grow(lesser(index, most_items) + 1);
    expect_within(index);
    first_written_ = lesser(first_written_, index);
    for (std::shared_ptr<Branch>* place = &root_;; index = (index - 1) / fan_out) {
      if (place->use_count() != 1) {  // it is absent, or another state has it too
        budget.take(sizeof(Branch));
        *place = *place ? std::make_shared<Branch>(**place) : std::make_shared<Branch>();
      }
      if (index == 0) {
        (*place)->item = item;
        return;
      }
      place = &(*place)->children[child_for(index)];
    }
  }

 private:
  static constexpr Index fan_out = 4;
  static constexpr Index most_items = 1 << 20;

  /// Holds item 0 of its part of the list, and deals the others to its children in turn.
  struct Branch {
    Value item;
    std::array<std::shared_ptr<Branch>, fan_out> children;
  };

  static void expect(bool holds, const auto&... otherwise) {
    if (!holds) fail<ValueError>(otherwise...);
  }

  static std::size_t child_for(Index index) { return static_cast<std::size_t>((index - 1) % fan_out); }

  void grow(Index count) {
    expect(count >= 0 && count <= most_items, "a list cannot have ", count, " items");
    size_ = count;
  }

  void expect_within(Index index) const {
    expect(index >= 0 && index < size_, "index ", index, " is out of range for a list of ", size_);
  }

  std::shared_ptr<Branch> root_;
  Index size_ = 0;
  Index first_written_ = most_items;
};

}  // namespace weft::detail::inline WEFT_ISA::importing
#endif

// Sequences and optionals, within a model. An optional is the value that it holds, or else a list that may
// not grow.
namespace weft::detail::inline WEFT_ISA::from_onnx {

inline bool is_sequence(const NodeUse& op, int input) {
  return op.expansion.lists.contains(op.any(input).node());
}

inline const ItemList& sequence_in(const NodeUse& op, int input) {
  op.expect(is_sequence(op, input), "input ", input, " is not a sequence");
  return ItemList::at(op.expansion, op.any(input));
}

inline Values items_of(const NodeUse& op, int input) {
  const ItemList& list = sequence_in(op, input);
  op.expansion.budget().count_nodes(1, static_cast<std::uint64_t>(list.size()));
  Values items;
  for (Index at = 0; at < list.size(); ++at) items.push_back(list[at]);
  return items;
}

inline Value sequence_of(const NodeUse& op, const Values& items) {
  ItemList list(std::ssize(items), std::nullopt, true);
  for (Index at = 0; const Value item : items) list.put(at++, item, op.expansion.budget());
  return list.to_value(op);
}

/// An input that gives a position below `end`, counted from either end of the first input.
inline Index position_in_sequence(const NodeUse& op, int input, Index end) {
  const Index size = sequence_in(op, 0).size();
  const Index given = op.has(input) ? op.scalar(input) : end - 1;
  op.expect(given >= -size && given < end && end > 0, "position ", given,
            " is out of range for a sequence of ", size);
  return given < 0 ? given + size : given;
}

inline bool holds_element(const NodeUse& op) {
  return op.has(0) && (!is_sequence(op, 0) || sequence_in(op, 0).may_grow);
}

inline Values mapped_sequences(const NodeUse& op) {
  const Body& body = op.body("body");
  std::vector<Values> results(body.outputs.size());
  for (Index at = 0; at < sequence_in(op, 0).size(); ++at) {
    Values arguments;
    for (int input = 0; input < op.size(); ++input)
      arguments.push_back(is_sequence(op, input) ? sequence_in(op, input)[at] : op[input]);
    for (std::size_t i = 0; const Value result : op.caller.call(body, arguments))
      results[i++].push_back(result);
  }
  Values sequences;
  for (const Values& items : results) sequences.push_back(sequence_of(op, items));
  return sequences;
}

WEFT_SHARED inline void add_sequence_ops(Converters& table) {
  add<"SequenceEmpty SequenceConstruct">(table, [](auto& op) {
    op.attributes.pass_over("dtype");
    return sequence_of(op, op.all());
  });
  add<"SequenceLength">(table, [](auto& op) { return op.number(DType::int64, sequence_in(op, 0).size()); });
  add<"SequenceAt">(table, [](auto& op) {
    op.expect(op.has(1), "it lacks a position");
    return sequence_in(op, 0)[position_in_sequence(op, 1, sequence_in(op, 0).size())];
  });
  add<"SequenceInsert">(table, [](auto& op) {
    ItemList list = sequence_in(op, 0);
    const Index position = position_in_sequence(op, 2, list.size() + 1);
    for (Index at = list.size(); at > position; --at) list.put(at, list[at - 1], op.expansion.budget());
    list.put(position, op[1], op.expansion.budget());
    return list.to_value(op);
  });
  add<"SequenceErase">(table, [](auto& op) {
    Values items = items_of(op, 0);
    items.erase(items.begin() + position_in_sequence(op, 1, std::ssize(items)));
    return sequence_of(op, items);
  });
  add<"SequenceMap">(table, [](auto& op) { return mapped_sequences(op); });
  add<"ConcatFromSequence">(table, [](auto& op) {
    const std::vector<decltype(op[0])> items = items_of(op, 0);
    op.expect(!items.empty(), "the sequence is empty");
    return op.flag("new_axis") ? stack(axes(op.integer("axis")), items)
                               : concat(axes(op.integer("axis")), items);
  });
  add<"SplitToSequence">(table, [](auto& op) {
    const int axis = op.axis(0);
    const bool keeps_axis = op.flag("keepdims", true) || op.has(1);
    if (op.has(1) && op.rank(1) > 0) return sequence_of(op, parts_along(op, axis, op.integers(1)));
    const Index size = op.has(1) ? op.bounded(op.scalar(1)) : 1;
    op.expect(size > 0, "the parts cannot have the size ", size);
    const Index count = ceil_div(op.extent(0, axis), size);
    op.expansion.budget().count_nodes(static_cast<std::uint64_t>(count));
    std::vector<decltype(op[0])> parts = parts_along(op, axis, equal_sizes(op.extent(0, axis), size, count));
    for (auto& part : parts) part = keeps_axis ? part : squeeze(part, axes(Dims{axis}));
    return sequence_of(op, parts);
  });

  add<"Optional">(table, [](auto& op) {
    op.attributes.pass_over("type");
    return op.has(0) ? op.any(0) : ItemList(0, std::nullopt, false).to_value(op);
  });
  add<"OptionalHasElement">(table, [](auto& op) { return op.number(DType::boolean, holds_element(op)); });
  add<"OptionalGetElement">(table, [](auto& op) {
    op.expect(holds_element(op), "the optional is empty");
    return op.any(0);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
#endif

// ---- weft/interchange/onnx/import/signal_ops.hpp
#ifndef WEFT_INTERCHANGE_ONNX_IMPORT_SIGNAL_OPS_HPP
#define WEFT_INTERCHANGE_ONNX_IMPORT_SIGNAL_OPS_HPP

#include <cmath>
#include <numbers>
#include <vector>

// Fourier transforms, in float64, and their windows. A complex number is a last axis of two.
namespace weft::detail::inline WEFT_ISA::from_onnx {

template <class V>
struct Complex {
  V real;
  V imaginary;

  Complex each(const auto& change) const { return {change(real), change(imaginary)}; }

  /// The product, where `times` is that of real numbers or of real matrices.
  Complex by(const Complex& other, const auto& times) const {
    return {times(real, other.real) - times(imaginary, other.imaginary),
            times(real, other.imaginary) + times(imaginary, other.real)};
  }
};

/// `exp(sign * 2 pi i * row * column / length)`.
template <class V>
Complex<V> roots_of_unity(const NodeUse& op, const Shape& shape, Index length, int sign) {
  const auto angle = [&](Index at) {
    return sign * 2 * std::numbers::pi * static_cast<double>(at / shape[1] * (at % shape[1]) % length) /
           static_cast<double>(length);
  };
  return {op.table(DType::float64, shape, [&](Index at) { return std::cos(angle(at)); }),
          op.table(DType::float64, shape, [&](Index at) { return std::sin(angle(at)); })};
}

/// Of each row of a matrix. A long one is split by two factors of its length, as Cooley and Tukey did.
template <class V>
Complex<V> transformed_rows(const NodeUse& op, const Complex<V>& x, int sign) {
  constexpr Index longest_unsplit = 32;
  const Index rows = op.shape_of(x.real)[0];
  const Index length = op.shape_of(x.real)[1];
  auto outer = static_cast<Index>(std::sqrt(length));
  while (length % outer != 0) --outer;
  if (length <= longest_unsplit || outer == 1)
    return x.by(roots_of_unity<V>(op, {length, length}, length, sign), [](V a, V b) { return matmul(a, b); });
  const Index inner = length / outer;
  const auto swapped = [&](const Complex<V>& given, Index first, Index second, const Shape& shape) {
    return given.each([&](V part) {
      return reshape(transpose(reshape(part, Shape{rows, first, second}), Dims{0, 2, 1}), shape);
    });
  };
  const Complex<V> along_outer = transformed_rows(op, swapped(x, outer, inner, {rows * inner, outer}), sign);
  const Complex<V> turned =
      along_outer.each([&](V part) { return reshape(part, Shape{rows, inner, outer}); })
          .by(roots_of_unity<V>(op, {inner, outer}, length, sign), [](V a, V b) { return a * b; });
  return swapped(transformed_rows(op, swapped(turned, inner, outer, {rows * outer, inner}), sign), outer,
                 inner, {rows, length});
}

/// Along the last axis.
template <class V>
Complex<V> transformed_lines(const NodeUse& op, const Complex<V>& x, int sign) {
  const Shape shape = op.shape_of(x.real);
  const Shape rows{extent_product(shape, 0, shape.size() - 1), shape.back()};
  return transformed_rows(op, x.each([&](V part) { return reshape(part, rows); }), sign).each([&](V part) {
    return reshape(part, shape);
  });
}

template <class V>
Complex<V> parts_of(const NodeUse& op, V x) {
  const Shape shape = op.shape_of(x);
  op.expect(shape.size() >= 2 && (shape.back() == 1 || shape.back() == 2), "shape ", shape,
            " must end in 1 or 2");
  const V wide = as_type(x, DType::float64);
  const V real = sliced_along(wide, shape.size() - 1, 0);
  return {real, shape.back() == 2 ? sliced_along(wide, shape.size() - 1, 1)
                                  : spread(op, V(op.number(DType::float64, 0)), op.shape_of(real))};
}

/// The inverse of a one-sided transform is that of the whole spectrum, whose other side is the conjugate.
auto fourier_transform(const auto& op) {
  using V = decltype(op[0]);
  const int last = op.rank() - 2;
  const int axis = resolve_axis(
      op.node.op, op.has(2) ? op.scalar(2) : op.integer("axis", op.node.opset < 20 ? 1 : -2), op.rank());
  op.expect(axis <= last, "the last axis holds the parts of complex numbers");
  const bool is_inverse = op.flag("inverse");
  const bool is_one_sided = op.flag("onesided");
  const bool gives_reals = is_inverse && is_one_sided;
  const Index given = op.extent(0, axis);
  const Index length = op.has(1) ? op.bounded(op.scalar(1)) : gives_reals ? 2 * (given - 1) : given;
  op.expect(length > 0, "the length is ", length);
  PadOptions fitted{Dims::filled(last + 1, 0), Dims::filled(last + 1, 0)};
  fitted.after[last] = (gives_reals ? length / 2 + 1 : length) - given;
  Complex<V> x = parts_of(op, op[0]).each(
      [&](V part) { return padded_or_cropped(transpose(part, order_moving(last + 1, axis, last)), fitted); });
  if (gives_reals) {
    const V mirrored = op.table(DType::int64, {length}, [&](Index at) { return lesser(at, length - at); });
    x = x.each([&](V part) { return gather(part, mirrored, axes(last)); });
    x.imaginary =
        x.imaginary * op.table(DType::float64, {length}, [&](Index at) { return 2 * at > length ? -1 : 1; });
  }
  const Complex<V> y = transformed_lines(op, x, is_inverse ? 1 : -1).each([&](V part) {
    if (is_one_sided && !is_inverse) part = sliced_along(part, last, range(0, length / 2 + 1));
    return transpose(is_inverse ? part / length : part, order_moving(last + 1, last, axis));
  });
  return stack(axes(last + 1), gives_reals ? std::vector{y.real} : std::vector{y.real, y.imaginary});
}

auto short_time_transform(const auto& op) {
  using V = decltype(op[0]);
  const V signal = op.rank() == 2 ? expand_dims(op[0], axes(Dims{2})) : op.of_rank(0, 3);
  const Index step = op.bounded(op.scalar(1));
  const Index length = op.has(3) ? op.scalar(3) : op.has(2) ? op.extent(2, 0) : op.extent(0, 1);
  op.expect(step > 0 && length > 0 && length <= op.extent(0, 1), "frames of ", length, ", ", step,
            " apart, do not suit a signal of ", op.extent(0, 1));
  const V places = op.table(DType::int64, {(op.extent(0, 1) - length) / step + 1, length},
                            [&](Index at) { return at / length * step + at % length; });
  const Complex<V> frames = parts_of(op, signal).each([&](V part) {
    const V framed = gather(part, places, axes(1));
    return op.has(2) ? framed * as_type(op[2], DType::float64) : framed;
  });
  const Complex<V> y = transformed_lines(op, frames, -1);
  const V both = stack(axes(3), std::vector{y.real, y.imaginary});
  return op.flag("onesided", true) ? sliced_along(both, 2, range(0, length / 2 + 1)) : both;
}

/// `first - second * cos(angle) + third * cos(2 * angle)`.
inline Value cosine_window(const NodeUse& op, double first, double second, double third) {
  op.attributes.pass_over("output_datatype");
  const Index size = op.bounded(op.scalar(0));
  op.expect(size >= 0, "the size is ", size);
  const auto period = static_cast<double>(op.flag("periodic", true) ? size : size - 1);
  return op.table(DType::float64, {size}, [&](Index at) {
    const double angle = 2 * std::numbers::pi * static_cast<double>(at) / period;
    return first - second * std::cos(angle) + third * std::cos(2 * angle);
  });
}

/// A triangle for each band, with its corners on whole bins.
inline Value mel_weights(const NodeUse& op) {
  op.attributes.pass_over("output_datatype");
  const Index bands = op.bounded(op.scalar(0));
  const Index length = op.bounded(op.scalar(1));
  const auto rate = op.scalar<double>(2);
  op.expect(bands >= 0 && length > 0 && rate > 0, "its sizes and its rate must be positive");
  const auto to_mel = [&](int input) { return 2595 * std::log10(1 + op.scalar<double>(input) / 700); };
  const double lowest = to_mel(3);
  const double step = (to_mel(4) - lowest) / static_cast<double>(bands + 2);
  const auto corner = [&](Index number) {
    const double hertz = 700 * (std::pow(10, (lowest + step * static_cast<double>(number)) / 2595) - 1);
    return std::floor(static_cast<double>(length + 1) * hertz / rate);
  };
  return op.table(DType::float64, {length / 2 + 1, bands}, [&](Index at) {
    const Index row = at / bands;
    const auto bin = static_cast<double>(row);
    const double peak = corner(at % bands + 1);
    const double foot = corner(at % bands + (bin < peak ? 0 : 2));
    return bin == peak ? 1 : foot == peak ? 0 : (std::max)((bin - foot) / (peak - foot), 0.0);
  });
}

WEFT_SHARED inline void add_signal_ops(Converters& table) {
  add<"DFT">(table, [](auto& op) { return fourier_transform(op); });
  add<"STFT">(table, [](auto& op) { return short_time_transform(op); });
  add<"HannWindow">(table, [](auto& op) { return cosine_window(op, 0.5, 0.5, 0); });
  add<"HammingWindow">(table, [](auto& op) { return cosine_window(op, 25.0 / 46, 21.0 / 46, 0); });
  add<"BlackmanWindow">(table, [](auto& op) { return cosine_window(op, 0.42, 0.5, 0.08); });
  add<"MelWeightMatrix">(table, [](auto& op) { return mel_weights(op); });
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
#endif

// ---- weft/interchange/onnx/import/source_ops.hpp
#ifndef WEFT_INTERCHANGE_ONNX_IMPORT_SOURCE_OPS_HPP
#define WEFT_INTERCHANGE_ONNX_IMPORT_SOURCE_OPS_HPP

#include <bit>
#include <cmath>
#include <cstdint>

// Ops that fill, count or draw.
namespace weft::detail::inline WEFT_ISA::from_onnx {

/// It differs from run to run, from turn to turn of a loop, and from node to node unless they have one seed.
auto random_key(const auto& op) {
  const OnnxAttribute* seed = op.node.attribute("seed");
  op.attributes.pass_over("seed");
  op.expect(op.wants(0), "it has no result");
  const Index own = seed == nullptr ? -1 - Index{op.node.outputs[0]}
                    : seed->f       ? Index{std::bit_cast<std::uint32_t>(*seed->f)}
                                    : seed->i.value_or(0);
  auto key = fold_in(op.number(DType::int64, own), op.expansion.run_number());
  for (const Value turn : op.caller.turn_numbers) key = fold_in(key, turn);
  return key;
}

/// In [0, 1).
auto fractions(const auto& op, DType dtype, const Shape& shape) {
  return dtype == DType::float64 ? random_uniform<double>(random_key(op), shape)
                                 : random_uniform<float>(random_key(op), shape);
}

inline Shape drawn_shape(const NodeUse& op) {
  op.attributes.pass_over("dtype");
  const Shape shape = op.node.op.ends_with("Like") ? op.shape() : op.list("shape");
  if (!is_known(shape)) fail<ShapeError>("shape ", shape, " has a negative extent");
  return shape;
}

/// Of integers it fixes only the distance, so that a window may move without another preparation.
Index range_length(const auto& op) {
  const auto step = op.template scalar<double>(2);
  op.expect(step != 0, "delta is 0");
  const double distance =
      is_floating(op[0].dtype())
          ? op.template scalar<double>(1) - op.template scalar<double>(0)
          : op.template only<double>(as_type(op[1], DType::int64) - as_type(op[0], DType::int64));
  const double length = std::ceil(distance / step);
  op.expect(length < 0x1p40, "the range is too long");
  return length > 0 ? static_cast<Index>(length) : 0;
}

WEFT_SHARED inline void add_source_ops(Converters& table) {
  add<"ConstantOfShape">(table, [](auto& op) {
    const OnnxAttribute* value = op.attribute("value", OnnxAttributeType::t, "a tensor");
    const auto element = value != nullptr && value->t ? op.expansion.constant(widened(to_tensor(*value->t)))
                                                      : op.number(DType::float32, 0);
    return spread(op, as_scalar(element), op.extents(0));
  });
  add<"EyeLike">(table, [](auto& op) {
    op.attributes.pass_over("dtype");
    const Shape shape = op.shape_of(op.of_rank(0, 2));
    return op.counting({shape[0], 1}) + op.integer("k", 0) == op.counting({shape[1]});
  });
  add<"Range">(table, [](auto& op) {
    op.attributes.pass_over("stash_type");  // narrow floats are computed as float32
    return as_scalar(op[0]) + as_type(op.counting({range_length(op)}), op[0].dtype()) * as_scalar(op[2]);
  });

  add<"RandomUniform RandomUniformLike">(table, [](auto& op) {
    const double low = op.real("low", 0);
    const Shape shape = drawn_shape(op);
    return low + (op.real("high", 1) - low) * fractions(op, op.result_dtype(), shape);
  });
  add<"RandomNormal RandomNormalLike">(table, [](auto& op) {
    const Shape shape = drawn_shape(op);
    const auto drawn = op.result_dtype() == DType::float64 ? random_normal<double>(random_key(op), shape)
                                                           : random_normal<float>(random_key(op), shape);
    return op.real("mean", 0) + op.real("scale", 1) * drawn;
  });
  add<"Bernoulli">(table, [](auto& op) {
    op.attributes.pass_over("dtype");
    return fractions(op, op[0].dtype(), op.shape()) < op[0];
  });
  add<"Multinomial">(table, [](auto& op) {
    op.attributes.pass_over("dtype");
    const Shape shape = op.shape_of(op.of_rank(0, 2));
    const auto bounds = expand_dims(cumsum(softmax(op[0], axes(Dims{1})), axes(1)), axes(Dims{1}));
    const auto drawn = fractions(op, op[0].dtype(), {shape[0], op.positive("sample_size", 1), 1});
    return sum(as_type(bounds <= drawn * sliced_along(bounds, 2, range(-1, {})), DType::int64), axes(2));
  });
  add<"Dropout">(table, [](auto& op) {
    op.attributes.pass_over("ratio seed is_test");
    if (!op.has(2) || !op.template only<bool>(op[2]))
      return Values{op[0], op.wants(1) ? spread(op, op.number(DType::boolean, true), op.shape()) : Value()};
    const auto rate = op.has(1) ? as_type(as_scalar(op[1]), op[0].dtype()) : op.number(op[0].dtype(), 0.5);
    const auto is_kept = fractions(op, op[0].dtype(), op.shape()) >= rate;
    return Values{where(is_kept, op[0] / (1 - rate), 0), is_kept};
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
#endif

namespace weft {
namespace detail::inline WEFT_ISA::from_onnx {

WEFT_SHARED inline const Converters& converters() {
  static const Converters& all =
      make_table<NodeUse>({add_math_ops, add_reductions, add_shape_ops, add_indexing_ops, add_selection_ops,
                           add_source_ops, add_layer_ops, add_convolutions, add_pooling, add_resize_ops,
                           add_sampling_ops, add_recurrent_ops, add_attention_ops, add_quantized_ops,
                           add_signal_ops, add_control_ops, add_sequence_ops, add_runtime_ops});
  return all;
}

/// Adds a node to a Graph for each value of a model.
WEFT_SHARED class Importer : ImporterBase {
 public:
  ImportedOnnx imported;

  Importer(GraphBuilder& graph, OnnxModel model, const OnnxImportOptions& options)
      : ImporterBase(graph, options),
        options_(options),
        trial_(budget_),
        context_(new Context{converters(), options.limits, prefix_, conform<Value>, {std::move(model)}}) {
    const ProgramReader read(context_->program, *budget_,
                             [](const std::string& op) { return converters().contains(op); });
    const Body& main = context_->program.main;
    made_.resize(context_->program.slots.size());
    for (const int input : main.inputs) add_input(input);
    for (const Statement& statement : main.statements)
      statement.constant ? add_constant(statement) : add_op(statement);
    for (const auto& entry : options.input_map) {
      if (!mapped_.contains(entry.first))
        fail<ValueError>("input_map names ", excerpt(entry.first), ", which is not in the model");
    }
    for (const int output : main.outputs) imported.outputs.emplace_back(graph, made(output).node);
  }

 private:
  /// What stands for a slot in the Graph, and in the trial.
  struct Made {
    int node = -1;
    Value on_trial{};
  };

  /// Narrow floats are computed as float32, and rounded where they leave the model.
  template <class V>
  static V conform(V result, const Slot& slot) {
    const V typed = as_type(result, computed_type(slot.type).value_or(result.dtype()));
    const bool is_narrow = slot.type == OnnxDataType::float16 || slot.type == OnnxDataType::bfloat16;
    return slot.is_output && is_narrow ? round_to(typed, *to_dtype(slot.type)) : typed;
  }

  static DType dtype_in(const Slot& slot) { return computed_type(slot.type).value_or(DType::uint8); }

  static std::optional<Shape> declared_shape(const Slot& slot) {
    if (slot.declared == nullptr || !slot.declared->tensor_type) return std::nullopt;
    const std::optional<OnnxShape>& declared = slot.declared->tensor_type->shape;
    if (!declared || std::ssize(declared->dim) > max_rank) return std::nullopt;
    Shape shape;
    for (const OnnxShape::Dim& dim : declared->dim)
      shape.push_back(greater(dim.dim_value.value_or(dynamic), dynamic));
    return shape;
  }

  /// Exporters often state the extents of their example, so only the rank of a result is taken on trust.
  static std::optional<Shape> declared_rank(const Slot& slot) {
    const std::optional<Shape> shape = declared_shape(slot);
    return shape && !shape->empty() ? std::optional(Shape::filled(shape->size(), dynamic)) : std::nullopt;
  }

  Made& made(int slot) { return made_[static_cast<std::size_t>(slot)]; }

  /// Whether `input_map` gives the slot's value.
  bool replace(int position) {
    const Slot& slot = context_->program[position];
    const auto found = options_.input_map.find(slot.name);
    if (found == options_.input_map.end()) return false;
    const NodeRecord& given = graph_[found->second.node()];
    if (given.dtype != dtype_in(slot))
      fail<TypeError>("input_map gives ", given.dtype, " for ", excerpt(slot.name), ", which is ",
                      dtype_in(slot));
    made(position) = {found->second.node(), trial_.unknown({given.dtype, given.shape})};
    mapped_.insert(slot.name);
    return true;
  }

  void add_input(int position) {
    if (replace(position)) return;
    const Slot& slot = context_->program[position];
    const TensorType type{dtype_in(slot), declared_shape(slot)};
    made(position) = {graph_.input(claim(slot.name), type.dtype, type.shape), trial_.unknown(type)};
    imported.inputs.emplace_back(graph_, made(position).node);
  }

  void add_constant(const Statement& statement) {
    const int position = statement.outputs[0];
    if (replace(position)) return;
    const Slot& slot = context_->program[position];
    const std::shared_ptr<Tensor>& tensor = statement.constant;
    const int added = graph_.input(claim(slot.name), tensor->dtype(), tensor->shape(), tensor);
    if (options_.trainable && statement.is_initializer && is_floating(tensor->dtype())) {
      imported.variables[slot.name] = tensor;
      made(position) = {added, trial_.unknown({tensor->dtype(), tensor->shape()})};
      return;
    }
    graph_[added].frozen = true;
    graph_[added].op = constant_info.name;
    made(position) = {added, trial_.constant(tensor)};
  }

  void add_op(const Statement& statement) {
    std::vector<int> inputs;
    Values operands;
    for (const int slot : statement.reads) {
      inputs.push_back(made(slot).node);
      operands.push_back(made(slot).on_trial);
    }
    const auto op = std::make_shared<ImportedOp>(context_, statement);
    count_results(*op, inputs.size(), statement.name.size());
    Values results;
    if (statement.bodies.empty()) {
      trial_.attempt(operands, [&] {
        results = Interpreter(*context_, trial_).run(statement, operands);
        return Values{};
      });
    }
    for (std::size_t result = 0; result < statement.outputs.size(); ++result) {
      const int position = statement.outputs[result];
      if (position == omitted) continue;
      const Slot& slot = context_->program[position];
      const Value on_trial =
          results.empty() ? trial_.unknown({dtype_in(slot), declared_rank(slot)}) : results[result];
      const auto shape =
          trial_.lists.contains(on_trial.node()) ? std::nullopt : (*trial_.graph)[on_trial.node()].shape;
      made(position) = {
          add_deferred(graph_, {claim(slot.name), {}, dtype_in(slot), shape, inputs}, op, result), on_trial};
      replace(position);
    }
  }

  const OnnxImportOptions& options_;
  Trial trial_;
  std::shared_ptr<Context> context_;
  std::vector<Made> made_;  // by slot
  std::set<std::string> mapped_;
};

}  // namespace detail::inline WEFT_ISA::from_onnx

inline namespace WEFT_ISA {

WEFT_SHARED ImportedOnnx import_onnx(Graph& graph, OnnxModel model, const OnnxImportOptions& options) {
  detail::GraphBuilder& builder = builder_of(graph);
  ImportedOnnx imported;
  detail::importing::add_all_or_none(builder, "import_onnx", [&] {
    imported = detail::from_onnx::Importer(builder, std::move(model), options).imported;
  });
  return imported;
}

}  // namespace WEFT_ISA
}  // namespace weft
#endif
#endif
#endif

// ---- weft/interchange/translate.hpp
#ifndef WEFT_INTERCHANGE_TRANSLATE_HPP
#define WEFT_INTERCHANGE_TRANSLATE_HPP

#include <map>
#include <string>
#include <vector>

namespace weft {
namespace detail {

/// Its own type lets the weft command say which options are missing.
class UnshapedInput : public ValueError {
 public:
  using ValueError::ValueError;
};

}  // namespace detail

struct TranslateOptions {
  /// By node name. Each of these nodes becomes an input. An input whose shape is known need not be named.
  std::map<std::string, Shape> shapes{};
  std::vector<Value> outputs{};  ///< With none, the graph's own.
  bool fold_constants = true;    ///< Parameters then count as constants, and batch norms fold into weights.
  Limits limits{};               ///< On the inputs' sizes. An import's own limits hold for its nodes.
};

inline namespace WEFT_ISA {

/// The graph in weft's own ops, as a Session would run it for these shapes: calls are inlined, loops unrolled
/// and branches chosen. Inputs and outputs keep their names. It is a ValueError if a shape or a branch
/// depends on an input's values, or if the outputs assign to a variable.
WEFT_SHARED Graph translate(const Graph& graph, const TranslateOptions& options = {});

}  // namespace WEFT_ISA
}  // namespace weft

#ifndef WEFT_COMPILED

// ---- weft/interchange/translate_impl.hpp
#ifndef WEFT_INTERCHANGE_TRANSLATE_IMPL_HPP
#define WEFT_INTERCHANGE_TRANSLATE_IMPL_HPP

#include <memory>
#include <mutex>
#include <set>

// The passes with which a Session prepares a run, stopped before the plan is made.
namespace weft {
namespace detail::inline WEFT_ISA {

/// The shape of each input that the outputs need, by its node.
WEFT_SHARED inline std::map<int, Shape> input_shapes(const Graph& graph, const TranslateOptions& options,
                                                     const std::vector<int>& wanted) {
  const GraphBuilder& source = builder_of(graph);
  std::map<int, Shape> shapes;
  for (const auto& [name, shape] : options.shapes) {
    const int node = graph[name].node();
    if (!is_known(shape) || (source[node].shape && !may_equal(shape, *source[node].shape)))
      fail<ShapeError>('"', name, "\" cannot be translated for the shape ", shape);
    shapes[node] = shape;
  }
  const List<bool> needed = needed_nodes(source, wanted, [&](int node) { return shapes.contains(node); });
  for (int node = 0; node < source.size(); ++node) {
    const NodeRecord& input = source[node];
    if (!needed[node] || input.info->kind != Kind::input || input.value || shapes.contains(node)) continue;
    if (!input.shape || !is_known(*input.shape))
      fail<UnshapedInput>("the input \"", input.name, "\" needs a shape, or a value if it is a weight");
    shapes[node] = *input.shape;
  }
  Budget budget(options.limits);
  for (const auto& [node, shape] : shapes) budget.take_declared(source.dtype(node), shape);
  return shapes;
}

/// Computes nodes of a graph that may hold composites.
WEFT_SHARED inline std::vector<Tensor> evaluate_opened(GraphBuilder& graph, std::span<const int> nodes) {
  const Rewriter opened = open_composites(graph, [](int /*node*/) { return false; });
  opened.graph->budget = graph.budget;
  std::vector<int> wanted;
  for (const int node : nodes) wanted.push_back(opened[node]);
  return evaluator({}, Kernels::of<>())(*opened.graph, wanted);
}

/// A working copy has many nodes of one name, and a Graph must not. Inputs and outputs get theirs unchanged.
WEFT_SHARED inline Graph with_unique_names(const GraphBuilder& copy, const FoldedNodes& folded,
                                           const std::vector<int>& results,
                                           const std::vector<std::string>& names) {
  Graph graph;
  GraphBuilder& to = builder_of(graph);
  const auto needed = needed_nodes(copy, results, [&](int node) { return folded.contains(node); });
  const std::set<std::string> reserved(names.begin(), names.end());
  Rewriter moved_to(copy, to.shared_from_this());
  for (int node = 0; node < copy.size(); ++node) {
    if (!needed[node]) continue;
    std::string name = copy[node].name;
    const bool is_fed = copy.op(node).kind == Kind::input && !copy[node].value;
    while (to.names.find(name) >= 0 || (!is_fed && reserved.contains(name)))
      name = to.names.next(copy[node].name + '_');
    if (folded.contains(node)) {
      moved_to.replace(node, to.frozen_input(name, *folded.at(node)));
      continue;
    }
    moved_to.replace(node, moved_to.copy(node));
    NodeRecord& moved = to[moved_to[node]];
    to.names.bind(moved.name = name, moved_to[node]);
    moved.origin = -1;
    if (moved.rules != nullptr) to.describe(moved);
    moved.attributes.erase("name");
  }
  for (std::size_t i = 0; i < names.size(); ++i)
    graph.add_output(graph.contains(names[i]) ? graph[names[i]]
                                              : identity(Value(to, moved_to[results[i]]), names[i]));
  return graph;
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

WEFT_SHARED Graph translate(const Graph& graph, const TranslateOptions& options) {
  const detail::GraphBuilder& source = builder_of(graph);
  const std::lock_guard lock(source.mutex);
  const std::vector<int> wanted = detail::output_nodes(graph, options.outputs);
  std::vector<std::string> names;
  for (const int node : wanted) names.push_back(source[node].name);
  std::vector<int> fed;
  std::vector<int> copies_of_fed;
  std::vector<detail::Strided> feeds;
  for (const auto& [node, shape] : detail::input_shapes(graph, options, wanted)) {
    copies_of_fed.push_back(static_cast<int>(fed.size()));
    fed.push_back(node);
    feeds.emplace_back().shape = shape;
  }
  const detail::Evaluate evaluate = [](detail::GraphBuilder& part, std::span<const int> nodes) {
    return detail::evaluate_opened(part, nodes);
  };
  // A softmax stays whole, for exporters to see. A batch norm must be opened to fold.
  detail::Specializer special(source, fed, feeds, wanted, std::make_shared<Tensor>(Index{0}), evaluate,
                              /*only_shapes=*/true,
                              [](std::string_view composite) { return composite == "softmax"; });
  for (const auto& entry : special.assigned)
    detail::fail<ValueError>("the outputs assign to the variable \"", (*special.graph)[entry.first].name,
                             '"');
  if (!options.fold_constants) return detail::with_unique_names(*special.graph, {}, special.results, names);
  for (detail::NodeRecord& node : special.graph->nodes) {
    if (node.frozen || !node.value || !node.value->defined()) continue;
    node.value = std::make_shared<Tensor>(*node.value);  // since the source's may be trained further
    node.frozen = true;
  }
  const auto copy = detail::fold_scales(*special.graph, special.results, evaluate);
  copy->budget = special.graph->budget;
  detail::FoldedNodes known;
  const detail::FoldedNodes folded =
      detail::fold_constants(*copy, copies_of_fed, special.results, known, evaluate);
  return detail::with_unique_names(*copy, folded, special.results, names);
}

}  // namespace WEFT_ISA
}  // namespace weft
#endif
#endif
#endif

#pragma pop_macro("max")
#pragma pop_macro("min")
#endif
