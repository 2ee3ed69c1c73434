#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include <dlfcn.h>

#include <weft/core/device.hpp>
#include <weft/expr/expression.hpp>

// NVIDIA's libraries are opened when they are first needed, so a program builds and starts without them. The
// headers beside this one declare the few functions that weft calls. In those, any handle is a `void*`, and
// any enumeration an `int`.
namespace weft::detail::gpu {

/// It stays loaded until the program ends.
class Library {
 public:
  /// Opens the first of `files` that the loader finds.
  Library(std::string_view title, std::initializer_list<const char*> files) : title_(title) {
    std::string reasons;
    for (const char* file : files) {
      handle_ = dlopen(file, RTLD_NOW | RTLD_LOCAL);
      if (handle_ != nullptr) return;
      reasons += text(reasons.empty() ? "" : "; ", dlerror());
    }
    fail<DeviceError>("cuda: ", title, " was not found; install it, or add its folder to LD_LIBRARY_PATH (",
                      reasons, ')');
  }

  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  virtual ~Library() = default;

  void* find(const char* symbol) const {
    void* address = dlsym(handle_, symbol);
    if (address == nullptr) fail<DeviceError>("cuda: ", title_, " is too old: it has no ", symbol);
    return address;
  }

  /// What a status other than 0 means.
  virtual std::string explain(int status) const = 0;

 private:
  std::string_view title_;
  void* handle_ = nullptr;
};

/// A library's function. Those that return a status throw unless it is 0.
template <Name Symbol, class Signature>
class Function;

template <Name Symbol, class Result, class... Parameters>
class Function<Symbol, Result(Parameters...)> {
 public:
  static constexpr std::string_view symbol = Symbol.view();
  Result (*const unchecked)(Parameters...);

  explicit Function(const Library* library)
      : unchecked(reinterpret_cast<Result (*)(Parameters...)>(library->find(Symbol.letters))),
        library_(library) {}

  void operator()(Parameters... arguments) const { check(unchecked(arguments...)); }

  void check(int status) const {
    if (status != 0) fail<DeviceError>("cuda: ", symbol, " failed: ", library_->explain(status));
  }

 private:
  const Library* library_;
};

/// The program's one `Api`. It is never destroyed, so that it serves at exit too.
template <class Api>
const Api& loaded() {
  static const Api* const api = new Api;
  return *api;
}

}  // namespace weft::detail::gpu
