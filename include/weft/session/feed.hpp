#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <weft/core/arena.hpp>
#include <weft/core/tensor.hpp>
#include <weft/core/widen.hpp>
#include <weft/graph/graph.hpp>

// The arguments of `Session::run`. They refer to the caller's names and arrays, and own nothing.
// NOLINTBEGIN(google-explicit-constructor)
namespace weft {

/// A node, by its Value or by its full name.
class NodeRef {
 public:
  NodeRef(Value value) : value_(value), is_named_(false) {}
  NodeRef(std::string_view name) : name_(name) {}
  NodeRef(const char* name) : name_(name) {}
  NodeRef(const std::string& name) : name_(name) {}

  friend int position_in(const detail::GraphBuilder& graph, const NodeRef& ref) {
    if (!ref.is_named_) {
      graph.expect_own(ref.value_);
      return ref.value_.node();
    }
    const int node = graph.names.find(ref.name_);
    if (node < 0) detail::fail<ValueError>("the graph has no node named \"", ref.name_, '"');
    return node;
  }

 private:
  std::string_view name_;
  Value value_;
  bool is_named_ = true;
};

/// Elements that stand in for a node. A plain number takes the node's type.
class Feed {
 public:
  template <detail::AnyArray A>
  Feed(NodeRef node, const A& array) : node_(node), elements_(detail::strided_of(array)) {}

  template <Element T>
  Feed(NodeRef node, T number)
      : node_(node), elements_{nullptr, dtype_of<T>, {}, {}}, number_(detail::Literal::of(number)) {}

  const NodeRef& node() const { return node_; }

  /// Checked against the node. A number, or a tensor of 16-bit floats, is converted into the arena.
  friend detail::Strided elements_for(const Node& node, const Feed& feed, detail::Arena& arena) {
    detail::Strided elements = feed.elements_;
    if (feed.number_ && (detail::is_floating(node.dtype) || !detail::is_floating(elements.dtype))) {
      elements.data = arena.take_bytes(sizeof(Index));
      detail::visit_dtype(node.dtype, [&]<class T>(T) {
        *elements.as<T>() = detail::is_floating(elements.dtype)
                                ? static_cast<T>(feed.number_->as<double>())
                                : detail::convert_scalar<T>(feed.number_->bits);
      });
      elements.dtype = node.dtype;
    }
    if (elements.dtype > DType::boolean && node.dtype == DType::float32) {
      float* wide = arena.take<float>(detail::element_count(elements.shape)).data();
      detail::widen(elements.dtype, elements.data, detail::element_count(elements.shape), wide);
      elements = detail::row_major(wide, node.dtype, elements.shape);
    }
    if (elements.dtype != node.dtype) {
      detail::fail<TypeError>("Session: \"", node.name, "\" is fed ", elements.dtype, ", but takes ",
                              node.dtype);
    }
    if (node.shape && !detail::may_equal(elements.shape, *node.shape)) {
      detail::fail<ShapeError>("Session: \"", node.name, "\" is fed shape ", elements.shape, ", but takes ",
                               *node.shape);
    }
    return elements;
  }

 private:
  NodeRef node_;
  detail::Strided elements_;
  std::optional<detail::Literal> number_;
};

/// A new value for a parameter's tensor, stored as if after everything else was computed.
struct Update {
  NodeRef parameter;
  NodeRef value;
};

namespace detail {

/// A braced list or a vector.
template <class T>
struct ListOf : std::span<const T> {
  ListOf() = default;
  ListOf(std::initializer_list<T> items) : std::span<const T>(items.begin(), items.size()) {}
  ListOf(const std::vector<T>& items) : std::span<const T>(items) {}
};

}  // namespace detail
}  // namespace weft
// NOLINTEND(google-explicit-constructor)
