#pragma once

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>

#if !defined(_WIN32)
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#endif
#if defined(__linux__)
#include <sys/xattr.h>
#endif

// What an ordinary write keeps of a file, and a rename over it would lose: its owner, its permissions, its
// extended attributes and its other names.
namespace weft::detail {

/// For a file or a directory that exists. If not, `errno` tells why.
inline bool may_write(const std::filesystem::path& path) {
#if defined(_WIN32)
  std::error_code ignored;
  errno = EACCES;
  return (std::filesystem::status(path, ignored).permissions() & std::filesystem::perms::owner_write) !=
         std::filesystem::perms::none;
#else
  return faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0;
#endif
}

#if defined(__linux__)
/// The access control list is among them. Security labels are left out, since the system sets those itself.
inline bool copy_extended_attributes(const char* from, int to) {
  fremovexattr(to, "system.posix_acl_access");  // which the directory may have passed on
  constexpr std::size_t largest = 1 << 16;      // of a value, and of the list of names
  std::string names(largest, '\0');
  std::string value(largest, '\0');
  const ssize_t size = listxattr(from, names.data(), largest);
  if (size < 0) return errno == ENOTSUP;
  for (const char* name = names.data(); name < names.data() + size;
       name += std::string_view(name).size() + 1) {
    if (std::string_view(name).starts_with("security.")) continue;
    const ssize_t length = getxattr(from, name, value.data(), largest);
    if (length < 0 || fsetxattr(to, name, value.data(), static_cast<std::size_t>(length), 0) != 0)
      return false;
  }
  return true;
}
#endif

/// Makes a new, private file fit to take the place of `old`. False if it cannot be.
inline bool take_identity([[maybe_unused]] std::FILE* file,
                          [[maybe_unused]] const std::filesystem::path& old) {
#if defined(_WIN32)
  return true;
#else
  const int descriptor = fileno(file);
  struct stat wanted{};
  struct stat own{};
  if (stat(old.c_str(), &wanted) != 0) return errno == ENOENT;
  if (fstat(descriptor, &own) != 0 || wanted.st_nlink > 1) return false;
  const bool has_owner = own.st_uid == wanted.st_uid && own.st_gid == wanted.st_gid;
  if (!has_owner && fchown(descriptor, wanted.st_uid, wanted.st_gid) != 0) return false;
#if defined(__linux__)
  if (!copy_extended_attributes(old.c_str(), descriptor)) return false;
#endif
  return own.st_mode == wanted.st_mode || fchmod(descriptor, wanted.st_mode & 0777) == 0;
#endif
}

}  // namespace weft::detail
