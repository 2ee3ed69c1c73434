#pragma once

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>

#include <weft/io/file_identity.hpp>
#include <weft/io/open_file.hpp>

namespace weft::detail {

/// Replaces a file all at once, on `commit`. Until then, and after any failure, the old file is untouched.
///
/// The bytes go to a partial file, which takes the target's owner and permissions and is renamed over it.
/// Where that would not end as an ordinary write does (the target has hard links, or another owner, or its
/// directory is closed to us), the finished partial file is copied into the target instead.
class AtomicFile {
 public:
  WEFT_SHARED explicit AtomicFile(const std::filesystem::path& path)
      : reported_(path),
        target_(resolve(path)),
        replaces_(std::filesystem::exists(target_)),
        is_beside_(!replaces_ || may_write(target_.parent_path())),
        file_((is_beside_ ? target_.parent_path() : temporary_directory()) / ".weft-partial-", path,
              replaces_ ? File::Access::create_private : File::Access::create) {}

  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  ~AtomicFile() {
    file_.close();
    std::error_code ignored;
    if (!leaves_partial_) std::filesystem::remove(file_.path(), ignored);
  }

  void write(std::string_view bytes) { file_.write(bytes); }

  /// Reports a full disk now. To write several files as a set, sync all of them before committing any.
  void sync() { file_.sync(); }

  WEFT_SHARED void commit() {
    const bool can_rename = !replaces_ || (is_beside_ && take_identity(file_.stream(), target_));
    file_.sync();
    if (!can_rename) return copy_into_target(file_, file_.position());
    file_.close();
    std::error_code error;
    std::filesystem::rename(file_.path(), target_, error);
    if (error == std::errc::device_or_resource_busy) {  // a file that is mounted by itself, as in a container
      File partial(file_.path());
      return copy_into_target(partial, file_.position());
    }
    if (error) refuse(reported_, error.message());
    leaves_partial_ = true;
    File::sync_directory(target_.parent_path());
  }

 private:
  [[noreturn]] static void refuse(const std::filesystem::path& path, const std::string& cause) {
    fail<FileError>(path.string(), ": cannot write: ", cause);
  }

  /// Follows links, even to a file that does not exist yet, so that a link is never replaced.
  WEFT_SHARED static std::filesystem::path resolve(const std::filesystem::path& path) {
    namespace fs = std::filesystem;
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (status.type() == fs::file_type::none) refuse(path, error.message());  // such as a cycle of links
    if (fs::exists(status) && !fs::is_regular_file(status)) refuse(path, "it is not a regular file");
    if (fs::exists(status) && !may_write(path)) refuse(path, std::generic_category().message(errno));
    fs::path target = fs::absolute(path, error);
    for (std::error_code absent; !error && fs::is_symlink(target, absent);)
      target = target.parent_path() / fs::read_symlink(target, error);
    if (error) refuse(path, error.message());
    return target;
  }

  std::filesystem::path temporary_directory() const {
    std::error_code none;
    const std::filesystem::path directory = std::filesystem::temp_directory_path(none);
    return none ? target_.parent_path() : directory;
  }

  /// The part past the old end goes first, so that a full disk shows before anything is overwritten.
  WEFT_SHARED void copy_into_target(File& partial, std::uint64_t size) {
    File target(target_, reported_, File::Access::update);
    std::error_code error;
    const std::uint64_t old_size = std::filesystem::file_size(target_, error);
    if (error) refuse(reported_, error.message());
    const std::uint64_t overlap = std::min(old_size, size);
    try {
      copy(partial, target, overlap, size);
      target.sync();
    } catch (const FileError&) {
      target.truncate(old_size);
      throw;
    }
    try {
      copy(partial, target, 0, overlap);
      target.truncate(size);
      target.sync();
    } catch (const FileError& failure) {
      leaves_partial_ = true;
      fail<FileError>(failure.what(), "; the new contents are in ", file_.path().string());
    }
  }

  static void copy(File& from, File& to, std::uint64_t begin, std::uint64_t end) {
    from.move_to(begin);
    to.move_to(begin);
    std::string block(std::size_t{1} << 16, '\0');
    while (to.position() < end) {
      const auto count = static_cast<std::size_t>(std::min<std::uint64_t>(end - to.position(), block.size()));
      if (from.read(block.data(), count) < count) refuse(to.path(), "its partial file was cut short");
      to.write({block.data(), count});
    }
  }

  std::filesystem::path reported_;
  std::filesystem::path target_;
  bool replaces_;
  bool is_beside_;  // the partial file is in the target's directory
  File file_;
  bool leaves_partial_ = false;
};

}  // namespace weft::detail
