#pragma once

#include <bit>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#if defined(_WIN32)
#include <io.h>
#else
#include <fcntl.h>
#include <unistd.h>
#endif

#include <weft/core/error.hpp>

namespace weft::detail {

static_assert(std::endian::native == std::endian::little, "weft's file formats need a little-endian machine");

/// An open file. Every failure is a FileError that names it.
class File {
 public:
  enum class Access : std::uint8_t { read, update, create, create_private };

  /// For reading.
  explicit File(const std::filesystem::path& path) : path_(path) {
    std::error_code ignored;
    if (std::filesystem::is_directory(path, ignored)) fail<FileError>(path.string(), ": is a directory");
    stream_ = open(path, Access::read);
    if (stream_ == nullptr) fail_to("open");
  }

  /// For writing. With `update` it opens the existing file `stem`. Otherwise it makes a new file, named
  /// `stem` and a number that is free, which with `create_private` only its owner can read. Errors name
  /// `reported`.
  File(const std::filesystem::path& stem, const std::filesystem::path& reported,
       Access access = Access::create)
      : reported_(reported) {
    auto number = static_cast<std::uint32_t>(std::chrono::steady_clock::now().time_since_epoch().count());
    do {
      path_ = stem;
      if (access != Access::update) path_ += std::to_string(number++);
      stream_ = open(path_, access);
    } while (stream_ == nullptr && errno == EEXIST);
    if (stream_ == nullptr) fail_to("write");
    std::setvbuf(stream_, nullptr, _IONBF, 0);  // so that nothing is left of a write that failed
  }

  File(const File&) = delete;
  File& operator=(const File&) = delete;

  ~File() { close(); }

  const std::filesystem::path& path() const { return path_; }
  std::FILE* stream() const { return stream_; }

  /// Where the next write goes.
  std::uint64_t position() const { return position_; }

  /// Returns fewer than `size` bytes only at the end of the file.
  std::size_t read(char* bytes, std::size_t size) {
    const std::size_t count = std::fread(bytes, 1, size, stream_);
    if (std::ferror(stream_) != 0) fail_to("read");
    return count;
  }

  /// Hands the bytes to the operating system. After a failure, only `truncate` may follow.
  void write(std::string_view bytes) {
    if (!bytes.empty() && std::fwrite(bytes.data(), 1, bytes.size(), stream_) != bytes.size())
      fail_to("write");
    position_ += bytes.size();
  }

  /// Makes the file `size` bytes long, and goes on writing there.
  void truncate(std::uint64_t size) {
    std::clearerr(stream_);
    move_to(size);
    if (!resize(size)) fail_to("write");
  }

  /// All of the bytes or none: a failure leaves the file as it was, and it can be written again.
  void append(std::string_view bytes) {
    try {
      write(bytes);
    } catch (const FileError&) {
      truncate(position_);
      throw;
    }
  }

  /// Goes on reading or writing at `offset`.
  void move_to(std::uint64_t offset) {
    position_ = offset;
    if (!seek(offset)) fail_to("write");
  }

  /// Waits until what was written is on the disk.
  void sync() {
#if defined(_WIN32)
    if (_commit(_fileno(stream_)) != 0) fail_to("write");
#else
    if (fsync(fileno(stream_)) != 0) fail_to("write");
#endif
  }

  void close() noexcept {
    if (stream_ != nullptr) std::fclose(std::exchange(stream_, nullptr));
  }

  /// Makes a rename in `directory` survive a power cut, where the file system can.
  static void sync_directory([[maybe_unused]] const std::filesystem::path& directory) {
#if !defined(_WIN32)
    if (std::FILE* stream = open(directory, Access::read)) {
      fsync(fileno(stream));
      std::fclose(stream);
    }
#endif
  }

 private:
#if defined(_WIN32)
  static std::FILE* open(const std::filesystem::path& path, Access access) {
    const bool creates = access >= Access::create;
    if (creates && std::filesystem::exists(path)) {  // msvcrt has no "x" mode
      errno = EEXIST;
      return nullptr;
    }
    return _wfopen(path.c_str(), creates ? L"w+b" : access == Access::update ? L"r+b" : L"rb");
  }

  bool seek(std::uint64_t offset) {
    return _fseeki64(stream_, static_cast<long long>(offset), SEEK_SET) == 0;
  }
  bool resize(std::uint64_t size) { return _chsize_s(_fileno(stream_), static_cast<long long>(size)) == 0; }
#else
  static std::FILE* open(const std::filesystem::path& path, Access access) {
    if (access == Access::read) return std::fopen(path.c_str(), "rb");
    const bool creates = access != Access::update;
    const int descriptor = ::open(path.c_str(), O_CLOEXEC | (creates ? O_RDWR | O_CREAT | O_EXCL : O_WRONLY),
                                  access == Access::create_private ? 0600 : 0666);
    return descriptor < 0 ? nullptr : fdopen(descriptor, creates ? "w+b" : "wb");
  }

  bool seek(std::uint64_t offset) { return fseeko(stream_, static_cast<off_t>(offset), SEEK_SET) == 0; }
  bool resize(std::uint64_t size) { return ftruncate(fileno(stream_), static_cast<off_t>(size)) == 0; }
#endif

  [[noreturn]] void fail_to(const char* action) const {
    const std::string cause = std::generic_category().message(errno);
    fail<FileError>((reported_.empty() ? path_ : reported_).string(), ": cannot ", action, ": ", cause);
  }

  std::filesystem::path path_;
  std::filesystem::path reported_;
  std::FILE* stream_ = nullptr;
  std::uint64_t position_ = 0;
};

}  // namespace weft::detail
