#include <charconv>
#include <cstdint>
#include <exception>
#include <iostream>
#include <memory>
#include <new>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <CLI/CLI.hpp>

#include <weft/io/strings.hpp>

#include "command.hpp"
#include "limit_options.hpp"

namespace weft::command {
namespace {

/// Starts with the line of usage, and keeps the lines of a footer as they are.
struct HelpFormat : CLI::Formatter {
  std::string make_help(const CLI::App* app, std::string /*name*/, CLI::AppFormatMode mode) const override {
    return app->get_usage() + "\n\n" + app->get_description() + ".\n" + make_groups(app, mode) +
           make_subcommands(app, mode) + '\n' + app->get_footer() + '\n';
  }

  std::string make_option_opts(const CLI::Option* option) const override {
    return ' ' + option->get_option_text();
  }
};

/// No argument can hold a null character, so one marks a word that CLI11 must take as it is.
constexpr char literal_mark = '\0';

std::string unmarked(std::string word) {
  std::erase(word, literal_mark);
  return word;
}

/// In reverse, as CLI11 wants them. Left to itself, it would read `[a,b]` as a list, `--option=` as having no
/// value, and the words after `--` as options once a command has its operands.
std::vector<std::string> words_to_parse(std::span<char* const> given) {
  std::vector<std::string> words;
  bool options_ended = false;
  for (const std::string word : given) {
    if (!options_ended && word == "--") {
      options_ended = true;
    } else if (options_ended || word.starts_with('[')) {
      words.push_back(literal_mark + word);
    } else {
      words.push_back(word.starts_with("--") && word.ends_with('=') ? word + literal_mark : word);
    }
  }
  return {words.rbegin(), words.rend()};
}

std::int64_t number_for(const Option& option, const std::string& word) {
  std::int64_t number = 0;
  const char* end = word.data() + word.size();
  const auto parsed = std::from_chars(word.data(), end, number);
  if (parsed.ec != std::errc{} || parsed.ptr != end || number < option.least || number > option.most) {
    throw UsageError(detail::text(option.name, " takes a whole number in the range ", option.least, " to ",
                                  option.most, ", not ", detail::excerpt(word)));
  }
  return number;
}

void add_option(CLI::App& app, const Option& option, Arguments& arguments) {
  const std::string name(option.name);
  const std::string help(option.help);
  CLI::Option* added = nullptr;
  if (option.value.empty()) {
    added =
        app.add_flag_callback(name, [&] { arguments.options[option.name]; }, help)->disable_flag_override();
  } else if (option.most > 0) {
    const auto keep = [&](const std::string& word) {
      arguments.numbers[option.name] = number_for(option, unmarked(word));
    };
    added = app.add_option_function<std::string>(name, keep, help)->take_last();
  } else {
    const auto keep = [&](const std::vector<std::string>& values) {
      for (const std::string& value : values) arguments.options[option.name].push_back(unmarked(value));
    };
    added = app.add_option_function<std::vector<std::string>>(name, keep, help)->allow_extra_args(false);
  }
  added->option_text(std::string(option.value));
}

void add_command(CLI::App& program, const Command& command, Arguments& arguments) {
  CLI::App& app = *program.add_subcommand(std::string(command.name), std::string(command.summary));
  std::string usage = "Usage: weft " + app.get_name();
  for (const std::string_view operand : command.operands) {
    (usage += ' ') += operand;
    const auto keep = [&](const CLI::results_t& words) {
      for (const std::string& word : words) arguments.operands.push_back(unmarked(word));
      return true;
    };
    CLI::Option* added = app.add_option(std::string(operand), CLI::callback_t(keep))->required();
    if (operand.ends_with("...")) added->expected(1, -1)->allow_extra_args();
  }
  app.usage(usage + " [OPTIONS]")->footer(std::string(command.details));
  for (const Option& option : command.options) add_option(app, option, arguments);
  app.callback([&] { command.run(arguments); });
}

int dispatch(int argc, char** argv) {
  const std::vector<Command> commands{info_command(), convert_command(), board_command(), ops_command(),
                                      run_command()};
  Arguments arguments;
  CLI::App app(
      "Inspects, converts, draws and runs ONNX models, MXNet symbols, TensorFlow graphs and TensorBoard logs",
      "weft");
  const auto program = [&] {
    return app.get_subcommands().empty() ? "weft" : "weft " + app.get_subcommands()[0]->get_name();
  };
  const auto bad_usage = [&](const std::exception& error) {
    std::cerr << program() << ": " << error.what() << "\nTry '" << program() << " --help'.\n";
    return 2;
  };
  try {
    app.formatter(std::make_shared<HelpFormat>())
        ->require_subcommand(0, 1)
        ->usage("Usage: weft COMMAND [ARGUMENTS]");
    app.footer(
        "'weft COMMAND --help' describes a command.\nThe exit status is 1 for bad input and 2 for bad "
        "usage.");
    app.set_version_flag("--version", "weft " WEFT_VERSION, "Print the version");
    for (const Command& command : commands) add_command(app, command, arguments);
    try {
      app.parse(words_to_parse({argv + 1, argv + argc}));
      if (app.get_subcommands().empty()) throw UsageError("a command is missing");
    } catch (const CLI::Success& help_or_version) {
      app.exit(help_or_version);
    }
    if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
    return 0;
  } catch (const CLI::ExtrasError&) {
    return bad_usage(UsageError("unexpected argument " +
                                detail::excerpt(unmarked(CLI::detail::join(app.remaining(true), " ")))));
  } catch (const CLI::ParseError& error) {
    return bad_usage(error);
  } catch (const UsageError& error) {
    return bad_usage(error);
  } catch (const std::bad_alloc&) {
    std::cerr << program() << ": out of memory\n";
  } catch (const std::exception& error) {
    std::cerr << program() << ": " << error.what() << '\n' << limit_advice(error.what());
  }
  return 1;
}

}  // namespace
}  // namespace weft::command

int main(int argc, char** argv) { return weft::command::dispatch(argc, argv); }
