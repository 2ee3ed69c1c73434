#pragma once

#include <cstddef>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/core/error.hpp>
#include <weft/interchange/import/converters.hpp>
#include <weft/io/strings.hpp>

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
