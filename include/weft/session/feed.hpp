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

  /// Whether it is this node, whose name is empty if it has none to be found by. That takes no lock.
  friend bool refers_to(const NodeRef& ref, const detail::GraphBuilder& graph, int node,
                        std::string_view name) {
    if (ref.is_named_) return ref.name_ == name && !name.empty();
    return ref.value_.node() == node && &ref.value_.builder() == &graph;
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

  Feed(NodeRef node, const detail::Resident& array) : node_(node), elements_(array), device_(array.device) {}

  template <detail::DeviceArray A>
  Feed(NodeRef node, const A& array) : Feed(node, resident(array)) {}

  template <Element T>
  Feed(NodeRef node, T number)
      : node_(node), elements_{nullptr, dtype_of<T>, {}, {}}, number_(detail::Literal::of(number)) {}

  const NodeRef& node() const { return node_; }

  friend int device_of(const Feed& feed) { return feed.device_; }

  /// Checked against the node. A number, or a tensor of 16-bit floats, is converted into the arena.
  friend detail::Strided elements_for(const Node& node, const Feed& feed, detail::Arena& arena) {
    detail::Strided elements = feed.elements_;
    if (feed.is_number_for(node.dtype)) {
      elements.data = feed.store_number(node.dtype, arena.take_bytes(sizeof(Index)));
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

  /// The first element, if the feed is row-major and of the planned type and shape, or else null. A number is
  /// converted into `room`.
  friend std::byte* elements_as(const detail::Strided& planned, const Feed& feed, std::byte* room) {
    const detail::Strided& elements = feed.elements_;
    if (elements.shape != planned.shape || feed.device_ != detail::Resident::host) return nullptr;
    if (feed.is_number_for(planned.dtype)) return feed.store_number(planned.dtype, room);
    const bool fits =
        elements.dtype == planned.dtype && detail::is_row_major(elements.shape, elements.strides);
    return fits ? elements.data : nullptr;
  }

 private:
  bool is_number_for(DType dtype) const {
    return number_ && (detail::is_floating(dtype) || !detail::is_floating(elements_.dtype));
  }

  std::byte* store_number(DType dtype, std::byte* room) const {
    detail::visit_dtype(dtype, [&]<class T>(T) {
      *reinterpret_cast<T*>(room) = detail::is_floating(elements_.dtype)
                                        ? static_cast<T>(number_->as<double>())
                                        : detail::convert_scalar<T>(number_->bits);
    });
    return room;
  }

  NodeRef node_;
  detail::Strided elements_;
  std::optional<detail::Literal> number_;
  int device_ = detail::Resident::host;
};

/// A node, and the caller's array that takes its value. That has the node's type and shape already.
class OutputArray {
 public:
  OutputArray(NodeRef node, Tensor& tensor) : node_(node), elements_(detail::strided_of(tensor)) {}

  /// An array that is made on the spot must be a view, such as a `std::span`.
  template <detail::Array A>
  OutputArray(NodeRef node, A&& array) : node_(node), elements_(detail::strided_of(array)) {
    static_assert(!std::is_const_v<typename detail::LocatedOf<A>::element_type>,
                  "weft: an output's elements must not be const");
  }

  const NodeRef& node() const { return node_; }

  friend const detail::Strided& elements_of(const OutputArray& output) { return output.elements_; }

 private:
  NodeRef node_;
  detail::Strided elements_;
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
