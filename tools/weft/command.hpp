#pragma once

#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace weft::command {

/// A mistake on the command line: exit status 2. Any other exception gives 1.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Option {
  std::string_view name;
  std::string_view value;  ///< what help calls its value; empty for a switch
  std::string_view help;
  std::int64_t least = 0;  ///< with `most`, the range of a number
  std::int64_t most = 0;   ///< 0 unless the value is a number
};

struct Arguments {
  std::vector<std::string> operands;
  std::map<std::string_view, std::vector<std::string>> options;  ///< a value for each time it was given
  std::map<std::string_view, std::int64_t> numbers;  ///< the last value of each option that takes a number

  bool has(const Option& option) const {
    return options.contains(option.name) || numbers.contains(option.name);
  }
  std::vector<std::string> values(const Option& option) const {
    return options.contains(option.name) ? options.at(option.name) : std::vector<std::string>{};
  }
};

struct Command {
  std::string_view name;
  std::vector<std::string_view> operands;  ///< a last one that ends in `...` may repeat
  std::string_view summary;
  std::string_view details;
  std::vector<Option> options;
  void (*run)(const Arguments&);
};

// Each is defined in the file of its name, and listed in main.cpp.
Command info_command();
Command convert_command();
Command board_command();
Command ops_command();
Command run_command();

}  // namespace weft::command
