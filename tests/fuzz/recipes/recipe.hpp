#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weft/core/tensor.hpp>
#include <weft/io/strings.hpp>

// A recipe is a graph in so few bytes that most changes to it give another graph. Statements end in `;`, and
// are an op and then words:
//
//   key=value   an attribute
//   $1  $2:1    a result of the statement that many before, or after if negative
//   f(2,3)      a stored tensor of that shape, whose dtype is a letter of `dtype_letters`
//   F(2,3)      a fed one
namespace fuzz {

using weft::Index;
using Words = std::vector<std::string_view>;

/// In DType's order.
inline constexpr std::string_view dtype_letters = "fdcsiluwxybhg";

inline Words split(std::string_view text, std::string_view separator) {
  Words parts;
  while (!text.empty()) {
    if (const auto part = weft::detail::take_until(text, separator); !part.empty()) parts.push_back(part);
  }
  return parts;
}

/// 0 if the text does not start with one.
template <class T = Index>
T number_in(std::string_view text) {
  T value{};
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

/// The items after an opening bracket.
inline std::vector<Index> numbers_in(std::string_view list) {
  std::vector<Index> numbers;
  for (const auto item : split(list.substr(1, list.find_first_of(")]") - 1), ","))
    numbers.push_back(number_in(item));
  return numbers;
}

inline weft::DType dtype_of_letter(char letter) {
  return static_cast<weft::DType>(dtype_letters.find(static_cast<char>(letter | 0x20)) %
                                  dtype_letters.size());
}

struct TensorWord {
  weft::DType dtype;
  std::vector<Index> extents;
  bool is_fed;

  /// Small numbers, with 2 for an unknown extent. Undefined if there would be many.
  weft::Tensor sample() const {
    weft::Shape shape = extents;
    std::ranges::replace(shape, weft::dynamic, 2);
    if (!weft::detail::is_known(shape) || weft::detail::element_count(shape) > 8192) return {};
    weft::Tensor tensor(dtype, shape);
    if (dtype > weft::DType::boolean) return tensor;
    weft::detail::visit_dtype(dtype, [&]<class T>(T) {
      T* elements = tensor.data<T>();
      for (Index i = 0, count = tensor.size(); i < count; ++i)
        elements[i] = static_cast<T>(std::is_integral_v<T> ? i % 2 : i % 7 - 2);
    });
    return tensor;
  }
};

inline std::optional<TensorWord> tensor_in(std::string_view word) {
  if (word.size() < 2 || word[1] != '(') return std::nullopt;
  return TensorWord{dtype_of_letter(word[0]), numbers_in(word.substr(1)), word[0] < 'a'};
}

/// One recipe for each line, and for each of the alternatives in a line that starts with `A|B|C`.
inline std::vector<std::string> recipes_in(std::string_view lines) {
  std::vector<std::string> recipes;
  for (std::string_view line : split(lines, "\n")) {
    if (line.starts_with(' ')) {  // continues the line before
      recipes.back() += line.substr(1);
      continue;
    }
    for (const auto op : split(weft::detail::take_until(line, " "), "|"))
      recipes.push_back(std::string(op) + ' ' + std::string(line));
  }
  return recipes;
}

}  // namespace fuzz
