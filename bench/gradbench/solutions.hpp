#pragma once

// The table of what each tool can compute. A source file adds to it by defining a Registration.

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include <nlohmann/json.hpp>

namespace gradbench {

using Json = nlohmann::json;

/// One function, bound to one input. Only `run` is timed.
struct Job {
  std::function<void()> run;
  std::function<Json()> output;
};

template <class T>
using ByName = std::map<std::string, T>;

/// A tool's functions, by module and then by name.
using Modules = ByName<ByName<std::function<Job(const Json& input)>>>;

inline ByName<Modules>& tools() {
  static ByName<Modules> table;
  return table;
}

struct Registration {
  template <class Input, class Output>
  Registration(const char* tool, const char* module, const char* function,
               void (*compute)(const Input&, Output&)) {
    add<Input, Output>(tool, module, function, [compute](const Input& input) {
      return [compute, &input](Output& output) { compute(input, output); };
    });
  }

  /// For a function that first prepares, untimed, what serves any values of these sizes, such as a tape.
  template <class Input, class Output>
  Registration(const char* tool, const char* module, const char* function,
               std::function<void(Output&)> (*prepare)(const Input&)) {
    add<Input, Output>(tool, module, function, prepare);
  }

 private:
  template <class Input, class Output>
  static void add(const char* tool, const char* module, const char* function, auto prepare) {
    tools()[tool][module][function] = [prepare](const Json& json) {
      const auto input = std::make_shared<const Input>(json.get<Input>());
      const auto output = std::make_shared<Output>();
      return Job{.run = [input, output, compute = prepare(*input)] { compute(*output); },
                 .output = [output] { return Json(*output); }};
    };
  }
};

}  // namespace gradbench
