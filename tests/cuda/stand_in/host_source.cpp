#include <cctype>
#include <string_view>

#include "host_source.hpp"

namespace stand_in {
namespace {

constexpr std::size_t nowhere = std::string::npos;

/// The identifier that ends `text`.
std::string last_name(std::string_view text) {
  const std::size_t end = text.find_last_not_of(" \n") + 1;
  std::size_t begin = end;
  while (begin > 0 && (std::isalnum(static_cast<unsigned char>(text[begin - 1])) || text[begin - 1] == '_'))
    --begin;
  return std::string(text.substr(begin, end - begin));
}

bool is_in_comment(std::string_view source, std::size_t place) {
  const std::size_t line = source.rfind('\n', place) + 1;
  return source.substr(line, place - line).find("//") != nowhere;
}

/// Adds to the declarations' own lines, so that the compiler's line numbers still hold.
void spoil_shared_variables(std::string& source) {
  for (std::size_t at = 0; (at = source.find("__shared__ ", at)) != nowhere; ++at) {
    const std::size_t end = source.find(';', at);
    if (end == nowhere || is_in_comment(source, at)) continue;
    const std::string name =
        last_name(std::string_view(source).substr(at, source.find_first_of("[;", at) - at));
    source.insert(end + 1, " static stand_in::Word last_block_of_" + name + "; const bool spoilt_" + name +
                               " = stand_in::spoil_once_per_block(&" + name + ", sizeof " + name +
                               ", last_block_of_" + name + ");");
  }
}

std::string list_kernels(std::string_view source) {
  constexpr std::string_view opening = "extern \"C\" __global__ void ";
  constexpr std::string_view bounds = "__launch_bounds__(";
  std::string list;
  for (std::size_t at = 0; (at = source.find(opening, at)) != nowhere; ++at) {
    if (is_in_comment(source, at)) continue;
    std::string_view rest = source.substr(at + opening.size());
    std::string max_threads = "1024";
    if (rest.starts_with(bounds)) {
      rest.remove_prefix(bounds.size());
      max_threads = rest.substr(0, rest.find_first_of(",)"));
    }
    list += "STAND_IN_KERNEL(" + last_name(rest.substr(0, rest.find('('))) + ", " + max_threads + "),\n";
  }
  return list;
}

}  // namespace

std::string host_source(std::string source) {
  spoil_shared_variables(source);
  // Without internal linkage, a template's shared arrays would get no red zones from AddressSanitizer.
  return "namespace { " + source + "\nnamespace weft {\nconst stand_in::Kernel stand_in_list[] = {\n" +
         list_kernels(source) + R"({}};
}
}
extern "C" __attribute__((visibility("default"))) const stand_in::Kernel* stand_in_kernels() {
  return weft::stand_in_list;
}
)";
}

void drop_barrier(std::string& source, int n) {
  constexpr std::string_view barrier = "__syncthreads();";
  std::size_t at = source.find(barrier);
  for (; n > 0 && at != nowhere; --n) at = source.find(barrier, at + 1);
  if (at != nowhere) source.replace(at, barrier.size(), ";");
}

}  // namespace stand_in
