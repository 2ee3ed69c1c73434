#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <stdexcept>
#include <vector>

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "files.hpp"
#include "host_compiler.hpp"
#include "host_source.hpp"

namespace stand_in {
namespace {

namespace fs = std::filesystem;

fs::path own_path() {
  Dl_info info{};
  dladdr(reinterpret_cast<void*>(&own_path), &info);
  return fs::canonical(info.dli_fname);
}

/// A name beside `path` that no other thread or process uses.
std::string scratch_name(const fs::path& path) {
  static std::atomic<unsigned> serial;
  return path.string() + '.' + std::to_string(getpid()) + '.' + std::to_string(serial++);
}

void write_atomically(const fs::path& path, const std::string& content) {
  fs::create_directories(path.parent_path());
  const std::string scratch = scratch_name(path);
  if (!(std::ofstream(scratch, std::ios::binary) << content << std::flush)) {
    throw std::runtime_error("cannot write " + scratch);
  }
  fs::rename(scratch, path);
}

std::vector<std::string> compiler_command() {
  std::vector<std::string> command = {STAND_IN_COMPILER, "-include", STAND_IN_KERNEL_HEADERS "/builtins.hpp"};
  std::istringstream flags(
      "-std=c++17 -O0 -ffp-contract=off -w -pipe -shared -fPIC -fvisibility=hidden -nostdinc -nodefaultlibs "
      "-fno-builtin -fno-exceptions -fno-rtti -fno-threadsafe-statics -fno-strict-aliasing");
  for (std::string flag; flags >> flag;) command.push_back(flag);
  const std::string sanitizers = STAND_IN_SANITIZE;
  if (!sanitizers.empty())
    command.insert(command.end(), {"-fsanitize=" + sanitizers, "-fno-sanitize-recover=all"});
  if (sanitizers.find("undefined") == std::string::npos) {
    command.insert(command.end(), {"-fsanitize=alignment", "-fsanitize-undefined-trap-on-error"});
  }
  return command;
}

/// All that a module depends on besides its source.
std::string describe_toolchain(const std::vector<std::string>& command) {
  std::string description = read_file(STAND_IN_KERNEL_HEADERS "/builtins.hpp");
  description += read_file(STAND_IN_KERNEL_HEADERS "/interface.hpp");
  for (const std::string& word : command) description += word + '\n';
  std::error_code ignored;
  const auto installed = fs::last_write_time(command.front(), ignored).time_since_epoch();
  return description + std::to_string(static_cast<long long>(installed.count()));
}

bool succeeds(std::vector<std::string> command, const std::string& log) {
  std::vector<char*> arguments;
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0644);
  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::runtime_error("cannot start " + command.front());
  int status = -1;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status == 0;
}

Compilation compile_unless_cached(const std::string& text) {
  std::vector<std::string> command = compiler_command();
  const fs::path stand_in = own_path();
  const std::string stem = stand_in.parent_path() / "modules" / hash_of(describe_toolchain(command) + text);
  const std::string library = stem + ".so";
  if (fs::exists(library)) return {library, ""};

  write_atomically(stem + ".cpp", text);
  const std::string scratch = scratch_name(library);
  const std::string log_file = scratch + ".log";
  command.insert(command.end(), {stem + ".cpp", "-o", scratch, stand_in.string(), "-lm", "-lc", "-lgcc"});
  const bool compiled = succeeds(command, log_file);
  const std::string log = read_file(log_file);
  fs::remove(log_file);
  if (!compiled) return {"", log};
  fs::rename(scratch, library);
  return {library, ""};
}

}  // namespace

Compilation compile_for_host(const std::string& source) {
  try {
    const char* folder = std::getenv("STAND_IN_SOURCES");
    if (folder != nullptr && *folder != '\0')
      write_atomically(fs::path(folder) / (hash_of(source) + ".cu"), source);
    return compile_unless_cached(host_source(source));
  } catch (const std::runtime_error& error) {
    return {"", std::string("stand-in: ") + error.what()};
  }
}

}  // namespace stand_in
