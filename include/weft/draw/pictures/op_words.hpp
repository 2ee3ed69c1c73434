#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <weft/draw/pictures/sketch.hpp>
#include <weft/io/strings.hpp>

// The words in the box of an op. Its title is a small formula in which numbers, weights and inputs stand by
// name, and a mark for each other operand: `x * w`, `□ + 1`, or `① - ②` where the order matters.
namespace weft::detail::pictures {

inline constexpr std::string_view any_operand = "\xE2\x96\xA1";
inline constexpr int most_marks = 4;

/// ①, ② and so on, from 0.
inline std::string operand_mark(int position) { return {'\xE2', '\x91', static_cast<char>(0xA0 + position)}; }

struct OpWords {
  std::string title{};
  std::vector<std::string> weights{};
  std::vector<int> marks{};  ///< By input: its position among the numbered marks, or -1.
  Hash likeness = 0;         ///< Of its numbers, and of the shapes of its weights.
};

/// A long fraction to six digits.
WEFT_SHARED inline std::string rounded(std::string_view number) {
  const auto value = number.size() > 8 && number.find('.') != std::string_view::npos
                         ? parse_number<double>(number)
                         : std::nullopt;
  return value ? text(*value) : std::string(number);
}

/// Without what it repeats of its reader's name: `conv0_weight` is `weight` to `conv0_fwd`.
WEFT_SHARED inline std::string short_name(const SketchNode& source, const SketchNode& reader) {
  const std::string_view name = source.value.empty() ? source.own_name() : std::string_view(source.value);
  if (source.look == Look::number) return rounded(name);
  if (source.look != Look::weight) return std::string(name);
  std::string_view rest = name;
  // PyTorch parts scopes by dots, as in `encoder.0.weight`.
  if (const std::size_t last = name.rfind('.') + 1; last < name.size() && is_ascii_letter(name[last]))
    rest.remove_prefix(last);
  for (std::string_view path = reader.path; !path.empty();) {
    const std::string part = std::string(take_until(path, "/")) + '_';
    const std::string_view shared(name.begin(), std::ranges::mismatch(name, part).in1);
    rest = (std::min)(rest, name.substr(shared.rfind('_') + 1),
                      [](auto a, auto b) { return a.size() < b.size(); });
  }
  return std::string(rest.empty() ? name : rest);
}

/// A line for each run of weights of one shape: `gamma, beta: 64`.
WEFT_SHARED inline std::vector<std::string> weight_lines(const std::vector<const SketchNode*>& weights,
                                                         const SketchNode& reader) {
  constexpr std::size_t most = 5;
  std::vector<std::string> lines;
  std::string names;
  for (std::size_t at = 0; at < (std::min)(weights.size(), most); ++at) {
    const std::string_view shape = weights[at]->shape();
    names += (names.empty() ? "" : ", ") + short_name(*weights[at], reader);
    if (at + 1 < (std::min)(weights.size(), most) && weights[at + 1]->shape() == shape) continue;
    lines.push_back(text(std::exchange(names, {}), shape.empty() ? "" : ": ", shape));
  }
  if (weights.size() > most) lines.push_back(text("and ", weights.size() - most, " more"));
  return lines;
}

WEFT_SHARED inline OpWords words_for(const Sketch& sketch, const SketchNode& node) {
  constexpr std::size_t longest_operand = 16;
  OpWords words{.marks = std::vector<int>(node.inputs.size(), -1)};
  std::vector<std::string> operands;
  std::vector<std::size_t> marked;  // slots
  std::vector<const SketchNode*> weights;
  bool has_numbers = false;
  for (std::size_t slot = 0; slot < node.inputs.size(); ++slot) {
    if (node.inputs[slot].carries != Carries::data) continue;
    const SketchNode& source = sketch[node.inputs[slot].node];
    const bool is_number = source.look == Look::number;
    const bool is_weight = source.look == Look::weight;
    const std::string name =
        is_number || is_weight || source.look == Look::input ? short_name(source, node) : "";
    operands.push_back(is_number || name.size() <= longest_operand ? name : is_weight ? "weight" : "");
    if (operands.back().empty()) marked.push_back(slot);
    if (is_weight) weights.push_back(&source);
    has_numbers = has_numbers || is_number;
    if (is_number || is_weight)
      words.likeness = mix(words.likeness + slot,
                           std::hash<std::string_view>{}(is_number ? source.value : source.shape()));
  }
  words.weights = weight_lines(weights, node);
  const Operator* sign = operator_of(node.op, operands.size());
  const bool is_ordered =
      sign != nullptr ? !sign->commutes : is_one_of(node.op, "Where Pow MatMul Atan2 Gather Solve");
  const auto same_source = [&](std::size_t slot) {
    return node.inputs[slot].node == node.inputs[marked[0]].node &&
           node.inputs[slot].output == node.inputs[marked[0]].output;
  };
  const bool numbers_marks =
      is_ordered && marked.size() <= most_marks && !std::ranges::all_of(marked, same_source);
  for (int next = 0; std::string & operand : operands) {
    if (!operand.empty()) continue;
    if (numbers_marks) words.marks[marked.begin()[next]] = next;
    operand = numbers_marks ? operand_mark(next++) : any_operand;
  }
  words.title =
      node.op == "Cast" && !node.dtype.empty() ? "cast<" + node.dtype + '>' : function_name(node.op);
  if (sign != nullptr) {
    words.title = operands.size() == 1 ? text(sign->sign, operands[0])
                                       : text(operands[0], ' ', sign->sign, ' ', operands[1]);
  } else if ((has_numbers || (is_ordered && weights.empty())) && operands.size() <= 2 * most_marks) {
    words.title += '(' + joined_text(operands, ", ", std::identity{}) + ')';
  }
  return words;
}

}  // namespace weft::detail::pictures
