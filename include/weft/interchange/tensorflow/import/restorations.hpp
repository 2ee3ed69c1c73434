#pragma once

#include <cstddef>
#include <map>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <weft/interchange/tensorflow/import/library.hpp>

// A checkpoint's keys need not be the names of variables: a saver may restore `w` from
// `w/ExponentialMovingAverage`, and TensorFlow 2 from `variables/0/.ATTRIBUTES/VARIABLE_VALUE`. The file's
// own nodes tell, by assigning each result of a Restore op to a variable, directly or in a function.
namespace weft::detail::inline WEFT_ISA::tensorflow {

/// Where in a checkpoint a variable's value is.
struct Restoration {
  std::string_view key;
  std::string_view slice{};  // empty for the whole. `7 4 3,2:-` is two rows from row 3 of a 7x4 tensor
  bool is_reshaped = false;
};

/// By the name of a variable's node, or of a function's argument. A graph with several savers has several.
using Restorations = std::map<std::string_view, std::vector<Restoration>>;

/// What it finds points into the statements and the library.
class RestorationFinder {
 public:
  RestorationFinder(const Library& library, Budget& budget) : library_(library), budget_(budget) {}

  /// `ordered` has each statement after its inputs.
  Restorations find(const Body& ordered, int depth = 0) {
    const StatementIndex index = index_statements(ordered);
    std::unordered_map<std::string_view, Origin> passed_on;
    const auto origin_of = [&](std::string_view input) {
      const InputName name = split_input(input);
      const auto known = passed_on.find(name.node);
      return known != passed_on.end() ? known->second : Origin{name.node, name.output};
    };
    Restorations found;
    for (const auto& statement : ordered) {
      const NodeDef& node = statement->node;
      if (is_one_of(node.op, "Identity RefIdentity Reshape") && statement->data_count() > 0) {
        Origin origin = origin_of(node.input[0]);
        origin.is_reshaped |= node.op == "Reshape";
        passed_on[node.name] = origin;
      } else if (is_one_of(node.op, "Assign AssignVariableOp") && statement->data_count() == 2) {
        if (const auto restoration = read_by(ordered, index, origin_of(node.input[1])))
          found[origin_of(node.input[0]).node].push_back(*restoration);
      } else if (const Function* function = called_by(*statement, depth)) {
        for (const auto& [argument, restorations] : restored_arguments(*function, depth + 1)) {
          budget_.count_nodes(restorations.size());
          auto& all = found[origin_of(node.input[argument]).node];
          all.insert(all.end(), restorations.begin(), restorations.end());
        }
      }
    }
    return found;
  }

 private:
  /// The result that a tensor is, once Identity and Reshape nodes are looked through.
  struct Origin {
    std::string_view node;
    std::size_t output = 0;
    bool is_reshaped = false;
  };

  using ByArgument = std::map<std::size_t, std::vector<Restoration>>;

  static std::optional<Restoration> read_by(const Body& statements, const StatementIndex& index,
                                            const Origin& value) {
    const auto restore = index.find(value.node);
    if (restore == index.end()) return std::nullopt;
    const Statement& statement = *statements[restore->second];
    if (!is_one_of(statement.node.op, "Restore RestoreSlice RestoreV2")) return std::nullopt;
    const auto entry_of = [&](std::size_t input) -> std::string_view {
      if (input >= statement.data_count()) return {};
      const auto found = index.find(split_input(statement.node.input[input]).node);
      if (found == index.end()) return {};
      const auto& strings = attr_of(statements[found->second]->node, "value").tensor;
      if (!strings || strings->string_val.empty()) return {};
      return strings->string_val[(std::min)(value.output, strings->string_val.size() - 1)];
    };
    if (entry_of(1).empty()) return std::nullopt;
    return Restoration{entry_of(1), entry_of(2), value.is_reshaped};
  }

  const Function* called_by(const Statement& statement, int depth) const {
    const auto& named = attr_of(statement.node, "f").func;
    const auto found = library_.functions.find(named ? named->name : statement.node.op);
    const bool is_call = found != library_.functions.end() && depth < budget_.limits.max_nesting &&
                         found->second.arguments.size() == statement.data_count();
    return is_call ? &found->second : nullptr;
  }

  const ByArgument& restored_arguments(const Function& function, int depth) {
    const auto [known, is_new] = by_function_.try_emplace(&function);
    if (!is_new) return known->second;
    const Restorations by_name = find(function.body, depth);
    for (std::size_t position = 0; position < function.arguments.size(); ++position) {
      if (const auto found = by_name.find(function.arguments[position]); found != by_name.end())
        known->second[position] = found->second;
    }
    return known->second;
  }

  const Library& library_;
  Budget& budget_;
  std::map<const Function*, ByArgument> by_function_;
};

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
