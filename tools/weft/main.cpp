#include <algorithm>
#include <cstddef>
#include <exception>
#include <iomanip>
#include <iostream>
#include <new>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <weft/io/strings.hpp>
#ifdef WEFT_HAS_ZLIB
#include <weft/zlib.hpp>
#endif

#include "command.hpp"
#include "limit_options.hpp"

namespace weft::command {
namespace {

using Words = std::span<const std::string_view>;

bool asks_for_help(std::string_view word) { return word == "--help" || word == "-h"; }

std::string synopsis(const Command& command) {
  std::string line(command.name);
  for (const std::string_view operand : command.operands) (line += ' ') += operand;
  return line;
}

void print_row(const std::string& term, std::string_view help) {
  std::cout << "  " << std::left << std::setw(24) << term << help << '\n';
}

void print_help(const std::vector<Command>& commands) {
  std::cout << "Usage: weft COMMAND [ARGUMENTS]\n\n"
               "Inspects, converts, draws and runs MXNet symbols, TensorFlow graphs and TensorBoard "
               "logs.\n\nCommands:\n";
  for (const Command& command : commands) print_row(synopsis(command), command.summary);
  std::cout << "\n'weft COMMAND --help' describes a command, and 'weft --version' prints the version.\n"
               "The exit status is 1 for bad input and 2 for bad usage.\n";
}

void print_help(const Command& command) {
  std::cout << "Usage: weft " << synopsis(command) << " [OPTIONS]\n\n"
            << command.summary << ".\n"
            << command.details << "\n\nOptions:\n";
  for (const Option& option : command.options)
    print_row(std::string(option.name) + ' ' + std::string(option.value), option.help);
  print_row("--help", "Print this text");
}

/// Takes `--name`, `--name VALUE` or `--name=VALUE` from the front of `words`.
void take_option(const Command& command, Words& words, Arguments& arguments) {
  std::string_view value = words[0];
  const bool is_joined = value.find('=') != std::string_view::npos;
  const std::string_view name = detail::take_until(value, "=");
  const auto option = std::ranges::find(command.options, name, &Option::name);
  if (option == command.options.end()) throw UsageError("unknown option " + detail::excerpt(name));
  if (option->value.empty() && is_joined) throw UsageError(std::string(name) + " takes no value");
  if (!option->value.empty() && !is_joined) {
    if (words.size() < 2)
      throw UsageError(std::string(name) + " needs a value: " + std::string(option->value));
    words = words.subspan(1);
    value = words[0];
  }
  words = words.subspan(1);
  arguments.options[option->name].emplace_back(value);
}

void run(const Command& command, Words words) {
  if (std::any_of(words.begin(), std::ranges::find(words, "--"), asks_for_help)) return print_help(command);
  Arguments arguments;
  while (!words.empty() && words[0] != "--") {
    if (words[0].starts_with('-')) {
      take_option(command, words, arguments);
    } else {
      arguments.operands.emplace_back(words[0]);
      words = words.subspan(1);
    }
  }
  if (!words.empty()) arguments.operands.insert(arguments.operands.end(), words.begin() + 1, words.end());
  const std::size_t given = arguments.operands.size();
  const std::size_t wanted = command.operands.size();
  if (given < wanted) throw UsageError(std::string(command.operands[given]) + " is missing");
  if (given > wanted && !command.operands.back().ends_with("...")) {
    throw UsageError("unexpected argument " + detail::excerpt(arguments.operands[wanted]));
  }
  command.run(arguments);
}

int dispatch(Words words) {
  const std::vector<Command> commands{info_command(), convert_command(), board_command(), ops_command(),
                                      run_command()};
  std::string program = "weft";
  try {
    if (words.empty()) throw UsageError("a command is missing");
    if (const auto command = std::ranges::find(commands, words[0], &Command::name);
        command != commands.end()) {
      (program += ' ') += command->name;
      run(*command, words.subspan(1));
    } else if (asks_for_help(words[0])) {
      print_help(commands);
    } else if (words[0] == "--version") {
      std::cout << "weft " WEFT_VERSION "\n";
    } else {
      throw UsageError("unknown command " + detail::excerpt(words[0]));
    }
    if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
    return 0;
  } catch (const UsageError& error) {
    std::cerr << program << ": " << error.what() << "\nTry '" << program << " --help'.\n";
    return 2;
  } catch (const std::bad_alloc&) {
    std::cerr << program << ": out of memory\n";
  } catch (const std::exception& error) {
    std::cerr << program << ": " << naming_limit_option(error.what()) << '\n';
  }
  return 1;
}

}  // namespace
}  // namespace weft::command

int main(int argc, char** argv) {
  const std::vector<std::string_view> words(argv + 1, argv + argc);
  return weft::command::dispatch(words);
}
