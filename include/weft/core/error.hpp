#pragma once

#include <initializer_list>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

#include <weft/core/macros.hpp>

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

/// Refers to anything that a stream prints. Messages are made of these, so that the thousand places that
/// make one share the code that prints.
class TextPart {
 public:
  explicit TextPart(const char* letters)
      : value_(letters),
        print_([](std::ostream& to, const void* from) { to << static_cast<const char*>(from); }) {}
  template <class T>
    requires(!std::is_array_v<T>)
  explicit TextPart(const T& value)
      : value_(std::addressof(value)),
        print_([](std::ostream& to, const void* from) { to << *static_cast<const T*>(from); }) {}

  WEFT_NOINLINE static std::string join(std::initializer_list<TextPart> parts) {
    std::ostringstream stream;
    stream.imbue(std::locale::classic());
    for (const TextPart& part : parts) part.print_(stream, part.value_);
    return stream.str();
  }

 private:
  const void* value_;
  void (*print_)(std::ostream&, const void*);
};

template <class... Parts>
std::string text(const Parts&... parts) {
  return TextPart::join({TextPart(parts)...});
}

template <class Kind>
[[noreturn, gnu::cold, gnu::noinline]] void throw_joined(std::initializer_list<TextPart> parts) {
  throw Kind(TextPart::join(parts));
}

template <class Kind, class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts&... parts) {
  throw_joined<Kind>({TextPart(parts)...});
}

/// An error's message, with the op that it names first replaced by the function, if any, that called the op.
inline std::string in_terms_of(std::string_view function, const Error& error) {
  const std::string_view message = error.what();
  if (message.starts_with(function)) return std::string(message);
  const std::size_t first_word = message.find(' ');
  const bool names_op = first_word != std::string_view::npos && message.substr(0, first_word).ends_with(':');
  return text(function, ": ", names_op ? message.substr(first_word + 1) : message);
}

/// Calls `work`, whose errors will name `function`.
template <class Work>
auto on_behalf_of(std::string_view function, Work work) {
  try {
    return work();
  } catch (const ShapeError& error) {
    throw ShapeError(in_terms_of(function, error));
  } catch (const TypeError& error) {
    throw TypeError(in_terms_of(function, error));
  } catch (const ValueError& error) {
    throw ValueError(in_terms_of(function, error));
  }
}

}  // namespace detail
}  // namespace weft
