#pragma once

#include <algorithm>
#include <charconv>
#include <cstring>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include <weft/cpu/simd/target.hpp>
#include <weft/interchange/tensorflow/format/graph_index.hpp>
#include <weft/interchange/tensorflow/import/restorations.hpp>

// Which of a GraphDef's nodes are one variable, and where among a checkpoint's tensors each finds its value.
namespace weft::detail::inline WEFT_ISA::tensorflow {

inline bool is_variable(const NodeDef& node) { return is_one_of(node.op, "Variable VariableV2 VarHandleOp"); }

/// By the name of a variable's node: the other nodes that are the same variable.
using Aliases = std::map<std::string, std::vector<std::string>>;

/// Nodes with one `shared_name` in one `container` are one variable. This keeps the first node of each, and
/// makes the others references to it.
inline Aliases join_shared_variables(std::vector<NodeDef>& nodes) {
  constexpr std::string_view anonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";  // TensorFlow's mark
  std::map<std::tuple<bool, std::string, std::string>, const NodeDef*> first_nodes;
  Aliases aliases;
  for (NodeDef& node : nodes) {
    if (!is_variable(node)) continue;
    std::string shared = attr_of(node, "shared_name").s.value_or("");
    if (shared.empty() || shared == anonymous) shared = node.name;
    const std::tuple identity{node.op == "VarHandleOp", attr_of(node, "container").s.value_or(""), shared};
    const NodeDef& first = *first_nodes.try_emplace(identity, &node).first->second;
    if (&first == &node) continue;
    if (attr_of(first, "dtype").type != attr_of(node, "dtype").type) {
      fail<ValueError>("the nodes ", excerpt(first.name), " and ", excerpt(node.name),
                       " share a variable, but differ in type");
    }
    aliases[first.name].push_back(node.name);
    node = {node.name, "RefIdentity", {first.name}, node.device, {{"T", attr_of(node, "dtype")}}};
  }
  return aliases;
}

/// A box within a tensor.
struct Region {
  Dims start;
  Shape shape;
};

/// Reads TensorFlow's spelling: the whole shape, and then `start,length` or `-` for each axis.
inline std::optional<Region> parse_region(std::string_view slice, const Shape& whole) {
  for (const Index extent : whole) {
    if (take_until(slice, " ") != std::to_string(extent)) return std::nullopt;
  }
  Region region;
  for (const Index extent : whole) {
    const std::string_view part = take_until(slice, ":");
    const std::optional<Dims> bounds = part == "-" ? Dims{0, extent} : parse_tuple(part);
    if (!bounds || bounds->size() != 2) return std::nullopt;
    const Index start = (*bounds)[0];
    const Index length = (*bounds)[1];
    if (start < 0 || length < 0 || length > extent - start) return std::nullopt;
    region.start.push_back(start);
    region.shape.push_back(length);
  }
  return slice.empty() ? std::optional(region) : std::nullopt;
}

inline Tensor copy_of(const Tensor& whole, const Region& region) {
  Tensor part(whole.dtype(), region.shape);
  const Dims strides = row_major_strides(whole.shape());
  Index first = 0;
  for (int axis = 0; axis < strides.size(); ++axis) first += region.start[axis] * strides[axis];
  const std::size_t width = size_of(whole.dtype());
  std::byte* next = part.bytes().data();
  for_each_offset(region.shape, strides, [&](Index offset) {
    std::memcpy(next, whole.bytes().data() + static_cast<std::size_t>(first + offset) * width, width);
    next += width;
  });
  return part;
}

/// Finds each variable's value among given tensors: under the key that the file's saver restores it from, or
/// else under its name, or else as one part of a partitioned variable.
class VariableValues {
 public:
  /// Only the saver of `restore_op` counts, if the graph has that node.
  VariableValues(const std::map<std::string, Tensor>& given, const Body& ordered, std::string_view restore_op,
                 const Library& library, Budget& budget)
      : given_(given) {
    if (given.empty()) return;
    const Body saver =
        in_order(ordered, [&](const Statement& statement) { return statement.node.name == restore_op; });
    restorations_ = RestorationFinder(library, budget).find(saver.empty() ? ordered : saver);
    std::map<std::string, Parts> partitioned;
    for (const auto& statement : ordered) {
      if (const auto part = is_variable(statement->node) ? as_part(statement->node.name) : std::nullopt)
        partitioned[part->first][part->second] = &statement->node;
    }
    for (const auto& [key, parts] : partitioned) place_parts(key, parts);
  }

  /// Undefined if none is given.
  Tensor value_of(const NodeDef& variable, const std::vector<std::string>& aliases) const {
    if (const Restoration* restoration = restoration_of(variable)) return restored(variable, *restoration);
    std::vector<std::string> names{variable.name, attr_of(variable, "shared_name").s.value_or("")};
    names.insert(names.end(), aliases.begin(), aliases.end());
    for (const std::string& name : names) {
      if (const Tensor* value = find(name)) return *value;
    }
    const auto part = parts_.find(variable.name);
    return part == parts_.end() ? Tensor() : copy_of(*part->second.first, part->second.second);
  }

 private:
  using Parts = std::map<Index, const NodeDef*>;

  const Tensor* find(std::string_view key) const {
    const auto found = given_.find(std::string(key));
    return key.empty() || found == given_.end() || !found->second.defined() ? nullptr : &found->second;
  }

  static std::optional<Shape> shape_of(const NodeDef& variable) {
    const auto& proto = attr_of(variable, "shape").shape;
    const auto shape = proto ? to_shape(*proto) : std::nullopt;
    return shape && is_known(*shape) ? shape : std::nullopt;
  }

  /// Of several savers, one that uses the variable's own name is the ordinary one.
  const Restoration* restoration_of(const NodeDef& variable) const {
    const auto all = restorations_.find(variable.name);
    if (all == restorations_.end()) return nullptr;
    const Restoration* chosen = nullptr;
    const Restoration* rival = nullptr;
    for (const Restoration& each : all->second) {
      if (find(each.key) == nullptr) continue;
      if (each.key == variable.name) return &each;
      if (chosen != nullptr && (each.key != chosen->key || each.slice != chosen->slice)) rival = chosen;
      chosen = &each;
    }
    if (rival != nullptr) {
      fail<ValueError>("the graph restores the variable ", excerpt(variable.name), " from both ",
                       excerpt(rival->key), " and ", excerpt(chosen->key),
                       ": import its meta graph, which names one saver");
    }
    return chosen;
  }

  Tensor restored(const NodeDef& variable, const Restoration& from) const {
    Tensor value;
    if (const Tensor& stored = *find(from.key); from.slice.empty()) {
      value = stored;
    } else if (const auto region = parse_region(from.slice, stored.shape())) {
      value = copy_of(stored, *region);
    } else {
      fail<ValueError>("the variable ", excerpt(variable.name), " is the slice ", excerpt(from.slice), " of ",
                       excerpt(from.key), ", which has shape ", stored.shape());
    }
    const auto shape = shape_of(variable);
    if (!from.is_reshaped || !shape || element_count(*shape) != value.size()) return value;
    Tensor reshaped(value.dtype(), *shape);
    std::ranges::copy(value.bytes(), reshaped.bytes().begin());
    return reshaped;
  }

  /// `w/part_2` is part 2 of `w`, and its slot `w/part_2/Adam` is part 2 of `w/Adam`.
  static std::optional<std::pair<std::string, Index>> as_part(const std::string& name) {
    constexpr std::string_view mark = "/part_";
    const std::size_t at = name.rfind(mark);
    if (at == std::string::npos) return std::nullopt;
    Index number = 0;
    const char* last = name.data() + name.size();
    const auto [end, error] = std::from_chars(name.data() + at + mark.size(), last, number);
    if (error != std::errc{} || (end != last && *end != '/')) return std::nullopt;
    return std::pair(name.substr(0, at) + std::string(end, last), number);
  }

  /// The parts follow each other along one axis. They get no value unless they make up the whole.
  void place_parts(const std::string& key, const Parts& parts) {
    const Tensor* whole = find(key);
    for (int axis = 0; whole != nullptr && axis < whole->shape().size(); ++axis) {
      decltype(parts_) placed;
      Dims start = Dims::filled(whole->shape().size(), 0);
      for (const auto& [number, node] : parts) {
        const auto shape = shape_of(*node);
        if (!shape || shape->size() != start.size()) return;
        Shape stretched = *shape;
        stretched[axis] = whole->shape()[axis];
        if (stretched != whole->shape() || (*shape)[axis] > stretched[axis] - start[axis]) break;
        placed[node->name] = {whole, {start, *shape}};
        start[axis] += (*shape)[axis];
      }
      if (placed.size() == parts.size() && start[axis] == whole->shape()[axis]) return parts_.merge(placed);
    }
  }

  const std::map<std::string, Tensor>& given_;
  Restorations restorations_;
  std::map<std::string_view, std::pair<const Tensor*, Region>> parts_;
};

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
