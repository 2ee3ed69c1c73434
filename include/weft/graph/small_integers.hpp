#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include <weft/graph/builder.hpp>
#include <weft/transforms/appending.hpp>

// Other frameworks' graphs compute their shapes with hundreds of ops on a few integers each. Planning a run
// for each of those would take most of a preparation's time, so the usual ones are worked out here, directly.
namespace weft::detail {

/// The values of a graph's constants, and of the short arrays of integers or bools that follow from them.
class SmallIntegers {
 public:
  /// Null for any other node, and for one whose computation would fail.
  WEFT_SHARED const Tensor* find(const GraphBuilder& graph, int node) {
    while (std::ssize(values_) <= node) values_.push_back(value_of(graph, static_cast<int>(values_.size())));
    return values_[static_cast<std::size_t>(node)].get();
  }

 private:
  using Integers = std::vector<Index>;

  static constexpr Index most_elements = 64;

  static bool is_small(const NodeRecord& node) {
    return !is_floating(node.dtype) && node.dtype != DType::uint64 && node.shape && is_known(*node.shape) &&
           element_count(*node.shape) <= most_elements;
  }

  WEFT_SHARED std::shared_ptr<const Tensor> value_of(const GraphBuilder& graph, int node) const {
    const NodeRecord& record = graph[node];
    if (record.frozen) return record.value;
    if (!is_small(record) || is_loop_part(record.info->meaning)) return nullptr;
    std::vector<const Tensor*> in;
    for (const int operand : record.inputs) {
      in.push_back(values_[static_cast<std::size_t>(operand)].get());
      if (in.back() == nullptr || !is_small(graph[operand])) return nullptr;
    }
    const Integers elements = elements_of(graph, node, in);
    if (std::ssize(elements) != element_count(*record.shape)) return nullptr;
    auto tensor = std::make_shared<Tensor>(record.dtype, *record.shape);
    visit_dtype(record.dtype, [&]<class T>(T) {
      for (T* next = tensor->data<T>(); const Index element : elements) *next++ = static_cast<T>(element);
    });
    return tensor;
  }

  WEFT_SHARED static Index element_at(const Tensor& tensor, Index position) {
    return visit_dtype(tensor.dtype(),
                       [&]<class T>(T) { return static_cast<Index>(tensor.data<T>()[position]); });
  }

  WEFT_SHARED static Integers walked(const Tensor& tensor, const Shape& shape, const Placement& placement) {
    Integers elements;
    for_each_offset(shape, placement.strides,
                    [&](Index offset) { elements.push_back(element_at(tensor, placement.offset + offset)); });
    return elements;
  }

  /// Too few, if the op is not one of the usual ones.
  WEFT_SHARED static Integers elements_of(const GraphBuilder& graph, int node,
                                          const std::vector<const Tensor*>& in) {
    const NodeRecord& record = graph[node];
    const OpInfo& op = *record.info;
    if (op.kind == Kind::constant)
      return {
          visit_dtype(record.dtype, [&]<class T>(T) { return static_cast<Index>(record.literal.as<T>()); })};
    if (op.kind == Kind::elementwise) return mapped(op, in, *record.shape);
    if (op.kind == Kind::view && op.has_place) {
      std::vector<Shape> shapes;
      for (const Tensor* operand : in) shapes.push_back(operand->shape());
      const auto placement = op.place(graph.words.begin() + record.words.words.first, shapes,
                                      row_major_strides(shapes[0]), *record.shape);
      return placement && in[0]->size() > 0 ? walked(*in[0], *record.shape, *placement) : Integers{};
    }
    Integers elements;
    if (op.id == id_of<Concat> && record.shape->size() == 1) {
      for (const Tensor* part : in) {
        for (Index at = 0; at < part->size(); ++at) elements.push_back(element_at(*part, at));
      }
    } else if (op.id == id_of<Gather> && in[0]->shape().size() == 1) {
      for (Index at = 0; at < in[1]->size(); ++at) {
        const Index index = element_at(*in[1], at);
        if (index >= 0 && index < in[0]->size()) elements.push_back(element_at(*in[0], index));
      }
    }
    return elements;
  }

  /// Operands are single, or have the result's shape.
  WEFT_SHARED static Integers mapped(const OpInfo& op, const std::vector<const Tensor*>& in,
                                     const Shape& shape) {
    Integers elements;
    for (Index at = 0, count = element_count(shape); at < count; ++at) {
      Index operands[3]{};
      for (std::size_t i = 0; i < in.size() && i < std::size(operands); ++i) {
        if (in[i]->size() != 1 && in[i]->size() != count) return {};
        operands[i] = element_at(*in[i], at % in[i]->size());
      }
      const std::optional<Index> element = computed(op, operands[0], operands[1], operands[2]);
      if (!element) return {};
      elements.push_back(*element);
    }
    return elements;
  }

  WEFT_SHARED static std::optional<Index> computed(const OpInfo& op, Index a, Index b, Index c) {
    const auto wide = [](Index number) {
      return static_cast<std::uint64_t>(number);
    };  // so that it wraps around
    switch (op.id) {
      case id_of<Identity>:
      case id_of<BroadcastLike>:
      case id_of<Cast<bool>>:
      case id_of<Cast<Index>>:
      case id_of<Cast<std::int32_t>>: return a;
      case id_of<Add>: return static_cast<Index>(wide(a) + wide(b));
      case id_of<Sub>: return static_cast<Index>(wide(a) - wide(b));
      case id_of<Mul>: return static_cast<Index>(wide(a) * wide(b));
      case id_of<Neg>: return static_cast<Index>(0 - wide(a));
      case id_of<Div>: return b > 0 ? std::optional(a / b) : std::nullopt;
      case id_of<Minimum>: return lesser(a, b);
      case id_of<Maximum>: return greater(a, b);
      case id_of<Equal>: return a == b;
      case id_of<Less>: return a < b;
      case id_of<Greater>: return a > b;
      case id_of<LogicalNot>: return a == 0;
      case id_of<LogicalAnd>: return a != 0 && b != 0;
      case id_of<Where>: return a != 0 ? b : c;
      default: return std::nullopt;
    }
  }

  std::vector<std::shared_ptr<const Tensor>> values_;  // by node, as far as they have been asked for
};

}  // namespace weft::detail
