#include <string>
#include <string_view>

#include "limit_options.hpp"

namespace weft::command {
namespace {

void for_each_limit(const auto& visit) {
  visit(max_nesting_option, "Limits::max_nesting", &Limits::max_nesting);
  visit(max_iterations_option, "Limits::max_iterations", &Limits::max_iterations);
  visit(max_nodes_option, "Limits::max_nodes", &Limits::max_nodes);
  visit(max_tensor_bytes_option, "Limits::max_tensor_bytes", &Limits::max_tensor_bytes);
  visit(max_total_bytes_option, "Limits::max_total_bytes", &Limits::max_total_bytes);
}

}  // namespace

Limits limits_from(const Arguments& arguments) {
  Limits limits;
  for_each_limit([&]<class T>(const Option& option, const char* /*name*/, T Limits::* limit) {
    if (arguments.has(option)) limits.*limit = static_cast<T>(arguments.numbers.at(option.name));
  });
  return limits;
}

std::string limit_advice(std::string_view error) {
  std::string advice;
  for_each_limit([&](const Option& option, const char* name, auto /*limit*/) {
    if (error.find(name) != std::string_view::npos)
      advice = "An option sets this limit (" + std::string(option.name) + ").\n";
  });
  return advice;
}

}  // namespace weft::command
