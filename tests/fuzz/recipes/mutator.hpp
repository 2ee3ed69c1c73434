#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "recipe.hpp"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

namespace fuzz {

/// Changes a recipe by whole numbers, words and statements, some of which it takes from other recipes.
class Mutator {
 public:
  Mutator(const std::vector<std::string>& donors, unsigned seed) : donors_(donors), random_(seed) {}

  std::size_t mutate(std::uint8_t* data, std::size_t size, std::size_t most) {
    constexpr std::size_t longest = 600;
    if (below(20) == 0) return LLVMFuzzerMutate(data, size, most);
    text_.assign(data, data + size);
    do {
      change();
    } while (below(3) == 0);
    if (text_.size() > std::min(most, longest)) text_ = donor().substr(0, most);
    std::ranges::copy(text_, data);
    return text_.size();
  }

 private:
  std::size_t below(std::size_t count) { return random_() % count; }
  const std::string& donor() { return donors_[below(donors_.size())]; }
  std::string_view any(const Words& words) { return words.empty() ? "" : words[below(words.size())]; }

  std::string_view any_number() {
    static const Words usual = split("0 0 1 1 2 3 4 5 7 8 9 16 17 33 64 -1 -1 -2 -3 -4", " ");
    static const Words extreme = split(
        "255 1000 65536 1000000 1073741823 1073741824 2147483647 -2147483648 4294967296 549755813888 "
        "-549755813888 72057594037927936 9223372036854775807 -9223372036854775808 0.5 1e30 -1e300 nan inf "
        "None",
        " ");
    return any(below(3) == 0 ? extreme : usual);
  }

  /// The runs of these characters in the recipe.
  Words runs_of(const char* characters) const {
    Words runs;
    for (std::size_t end = 0, start = 0; (start = text_.find_first_of(characters, end)) != text_.npos;) {
      end = text_.find_first_not_of(characters, start);
      runs.push_back(std::string_view(text_).substr(start, end - start));
    }
    return runs;
  }

  void replace(std::string_view part, const std::string& with) {
    if (!part.empty()) text_.replace(static_cast<std::size_t>(part.data() - text_.data()), part.size(), with);
  }

  /// Equal extents stay equal, so the shapes still fit.
  void replace_everywhere(const std::string& number, const std::string& with) {
    const Words numbers = runs_of("-0123456789");
    std::string changed = text_;
    for (auto each = numbers.rbegin(); each != numbers.rend(); ++each) {
      const auto start = static_cast<std::size_t>(each->data() - text_.data());
      if (*each == number && start > 0 && text_[start - 1] != '$')
        changed.replace(start, number.size(), with);
    }
    text_ = changed;
  }

  /// The donor reads the last result in place of its first feed.
  void append_donor() {
    std::string added = donor();
    if (const std::size_t fed = added.find(" F("); fed != added.npos)
      added.replace(fed, added.find(')', fed) + 1 - fed, " $1");
    text_ += "; " + added;
  }

  void change_dtype(bool everywhere) {
    const char letter = dtype_letters[below(dtype_letters.size())];
    for (const std::string_view bracket : runs_of("(")) {
      const auto at = static_cast<std::size_t>(bracket.data() - text_.data());
      if (at == 0 || !weft::detail::is_ascii_letter(text_[at - 1]) || (!everywhere && below(2) == 0))
        continue;
      text_[at - 1] = static_cast<char>(letter ^ (below(4) == 0 ? 0x20 : 0) ^ (~text_[at - 1] & 0x20));
    }
  }

  void change() {
    const std::string_view number = any(runs_of("-0123456789."));
    const std::string_view word = any(split(text_, " "));
    const std::string other(any_number());
    const std::string foreign(any(split(donor(), " ")));
    switch (below(16)) {
      case 0: return replace(number, std::string(number) + ',' + other);
      case 1: return replace(any(split(text_, ",")), "");
      case 2: return replace(word, below(2) == 0 ? foreign : "");
      case 3: return replace(word, std::string(word) + ' ' + foreign);
      case 4: return replace(any(split(text_, ";")), "");
      case 5: return change_dtype(below(2) == 0);
      case 6: return replace(word, std::string(any(split(text_, " "))));
      case 7:
      case 8: return append_donor();
      case 9:
      case 10:
      case 11: return replace_everywhere(std::string(number), other);
      default: return replace(number, other);
    }
  }

  const std::vector<std::string>& donors_;
  std::minstd_rand random_;
  std::string text_;
};

}  // namespace fuzz
