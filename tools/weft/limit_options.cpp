#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <weft/interchange/tensorflow/format/graph_index.hpp>

#include "limit_options.hpp"

namespace weft::command {
namespace {

/// The last value that an option is given.
std::optional<Index> number_from(const Arguments& arguments, const Option& option, Index least,
                                 Index most = std::numeric_limits<Index>::max()) {
  std::optional<Index> last;
  for (const std::string& value : arguments.values(option)) {
    const auto numbers = detail::parse_tuple(value);
    if (!numbers || numbers->size() != 1 || numbers->back() < least || numbers->back() > most) {
      const bool is_open = most == std::numeric_limits<Index>::max();
      throw UsageError(detail::text(option.name, " takes a number from ", least,
                                    is_open ? " up" : detail::text(" to ", most), ", not ",
                                    detail::excerpt(value)));
    }
    last = numbers->back();
  }
  return last;
}

}  // namespace

Limits limits_from(const Arguments& arguments) {
  // Reading and inlining recurse on nesting, and this much fits the usual stack.
  constexpr Index most_nesting = 1000;
  Limits limits;
  if (const auto given = number_from(arguments, max_nesting_option, 1, most_nesting))
    limits.max_nesting = static_cast<int>(*given);
  for (const auto& [option, limit] : {std::pair{max_nodes_option, &Limits::max_nodes},
                                      std::pair{max_tensor_bytes_option, &Limits::max_tensor_bytes},
                                      std::pair{max_total_bytes_option, &Limits::max_total_bytes}}) {
    if (const auto given = number_from(arguments, option, 1))
      limits.*limit = static_cast<std::uint64_t>(*given);
  }
  limits.max_iterations = number_from(arguments, max_iterations_option, 0).value_or(limits.max_iterations);
  return limits;
}

std::string naming_limit_option(std::string message) {
  constexpr std::string_view prefix = "(Limits::";
  const std::size_t start = message.rfind(prefix);
  if (start == std::string::npos) return message;
  message.replace(start, prefix.size(), "(--");
  const auto option = message.begin() + static_cast<std::ptrdiff_t>(start);
  std::replace(option, std::find(option, message.end(), ')'), '_', '-');
  return message;
}

}  // namespace weft::command
