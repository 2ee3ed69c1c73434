#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

#include <weft/core/standard.hpp>

namespace weft {

/// The base of everything that weft throws.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Shapes, ranks or axes that do not fit together.
class ShapeError : public Error {
 public:
  using Error::Error;
};

/// An element type that does not fit, where types are known only at run time.
class TypeError : public Error {
 public:
  using Error::Error;
};

/// A bad name, index or option.
class ValueError : public Error {
 public:
  using Error::Error;
};

/// A file or byte string that cannot be read, understood or written.
class FileError : public Error {
 public:
  using Error::Error;
};

namespace detail {

template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream stream;
  stream.imbue(std::locale::classic());
  (stream << ... << parts);
  return stream.str();
}

template <class Kind, class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts&... parts) {
  throw Kind(text(parts...));
}

}  // namespace detail
}  // namespace weft
