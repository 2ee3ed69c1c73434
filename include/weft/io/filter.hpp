#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>

#include <weft/io/file.hpp>
#include <weft/io/strings.hpp>

// Running another program on some text.
namespace weft::detail {

WEFT_SHARED inline std::string quoted_for_shell(std::string_view word) {
#if defined(_WIN32)
  return text('"', word, '"');
#else
  bool is_plain = true;
  std::string quoted = "'";
  for (const char c : word) {
    is_plain =
        is_plain && (is_ascii_letter(c) || is_ascii_digit(c) || c == '/' || c == '.' || c == '_' || c == '-');
    quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  }
  return is_plain ? std::string(word) : quoted + '\'';
#endif
}

/// A file in the temporary directory that only its owner can read, for as long as this lives.
class TemporaryFile {
 public:
  WEFT_SHARED explicit TemporaryFile(std::string_view contents = {}) {
    std::error_code error;
    const std::filesystem::path folder = std::filesystem::temp_directory_path(error);
    if (error) fail<FileError>("there is no temporary directory: ", error.message());
    File file(folder / "weft-", folder, File::Access::create_private);
    removal_.path = file.path();
    file.write(contents);
  }

  std::string quoted_path() const { return quoted_for_shell(removal_.path.string()); }
  WEFT_SHARED std::string contents() const {
    return std::filesystem::is_empty(removal_.path) ? "" : read_file(removal_.path);
  }

 private:
  struct Removal {
    std::filesystem::path path;
    std::error_code ignored;

    Removal() = default;
    Removal(const Removal&) = delete;
    Removal& operator=(const Removal&) = delete;
    ~Removal() { std::filesystem::remove(path, ignored); }
  } removal_;
};

struct Filtered {
  bool succeeded;
  std::string output;
  std::string messages;
};

/// The shell sees only `command` and the paths of temporary files, never the input.
WEFT_SHARED inline Filtered run_filter(std::string_view command, std::string_view input) {
  const TemporaryFile in(input), out, messages;
  const std::string line =
      text(command, " < ", in.quoted_path(), " > ", out.quoted_path(), " 2> ", messages.quoted_path());
  const bool succeeded = std::system(line.c_str()) == 0;
  return {succeeded, out.contents(), messages.contents()};
}

}  // namespace weft::detail
