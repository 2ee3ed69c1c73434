#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weft/interchange/import/op_use.hpp>
#include <weft/interchange/onnx/import/statement.hpp>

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
