#pragma once

#include <concepts>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/core/tensor.hpp>
#include <weft/interchange/onnx/format/model.hpp>
#include <weft/io/tensor_bytes.hpp>
#include <weft/ops/array_op.hpp>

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
