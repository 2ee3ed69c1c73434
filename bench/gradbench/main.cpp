// Answers GradBench's messages, a JSON object a line, on one core: gradbench [TOOL].
// TOOL is weft, or a peer: adept, ceres or cppad. gradbench.py times them against each other and JAX.

#include <chrono>
#include <exception>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include <omp.h>

#include "solutions.hpp"

namespace {

using gradbench::Json;

template <class T>
const T& named(const gradbench::ByName<T>& table, const Json& message, const std::string& field) {
  const auto name = message.at(field).get<std::string>();
  const auto found = table.find(name);
  if (found == table.end()) throw std::invalid_argument("no " + field + " is named " + name);
  return found->second;
}

/// Runs the job until both of the input's minimums are met, and at least once.
Json timings_of(const gradbench::Job& job, const Json& input) {
  const int min_runs = input.is_object() ? input.value("min_runs", 1) : 1;
  const std::chrono::duration<double> min_time(input.is_object() ? input.value("min_seconds", 0.0) : 0.0);
  std::vector<std::chrono::nanoseconds> times;
  std::chrono::nanoseconds total{};
  do {
    const auto start = std::chrono::steady_clock::now();
    job.run();
    total += times.emplace_back(std::chrono::steady_clock::now() - start);
  } while (std::ssize(times) < min_runs || total < min_time);

  Json timings;
  for (const auto time : times) timings.push_back({{"name", "evaluate"}, {"nanoseconds", time.count()}});
  return timings;
}

Json respond(const std::string& tool, const Json& message) {
  Json response{{"id", message.at("id")}};
  const auto kind = message.at("kind").get<std::string>();
  if (kind == "start") response["tool"] = tool;
  if (kind != "define" && kind != "evaluate") return response;
  try {
    const auto& functions = named(gradbench::tools().at(tool), message, "module");
    if (kind == "evaluate") {
      const Json& input = message.at("input");
      const gradbench::Job job = named(functions, message, "function")(input);
      response["timings"] = timings_of(job, input);
      response["output"] = job.output();
    }
    response["success"] = true;
  } catch (const std::exception& error) {
    response["success"] = false;
    response["error"] = error.what();
  }
  return response;
}

}  // namespace

int main(int argc, char** argv) {
  const std::string tool = argc > 1 ? argv[1] : "weft";
  if (argc > 2 || !gradbench::tools().contains(tool)) {
    std::cerr << "usage: gradbench [TOOL], where TOOL is one of:";
    for (const auto& [name, modules] : gradbench::tools()) std::cerr << ' ' << name;
    std::cerr << '\n';
    return 2;
  }
  omp_set_num_threads(1);
  std::ios::sync_with_stdio(false);
  try {
    for (std::string line; std::getline(std::cin, line);) {
      std::cout << respond(tool, Json::parse(line)) << std::endl;
    }
  } catch (const Json::exception& error) {
    std::cerr << "gradbench: not a message: " << error.what() << '\n';
    return 1;
  }
}
