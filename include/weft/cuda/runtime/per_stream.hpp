#pragma once

#include <memory>
#include <vector>

#include <weft/core/per_thread.hpp>
#include <weft/cuda/runtime/memory.hpp>
#include <weft/cuda/runtime/recent.hpp>

namespace weft::detail::gpu {

/// This thread's `T` for a device and the current stream, so that streams never share scratch memory. Only
/// the last few are kept.
template <class T>
T& per_stream(const Context& context) {
  struct Entry {
    const Context* context;
    void* stream;
    T object{};
  };
  const auto matches = [&](const Entry& entry) {
    return entry.context == &context && entry.stream == current_stream();
  };
  const auto add = [&](auto& entries) { entries.push_front({&context, current_stream()}); };
  return ThreadObjects::get<Recent<Entry, 16>>().find_or_add(matches, add).object;
}

/// Room for the temporaries of one piece of a formula: a loop's body runs while the formula's are in use. It
/// only grows.
inline std::byte* workspace(const Context& context, Index bytes, int piece) {
  auto& all = per_stream<std::vector<Memory>>(context);
  if (piece >= std::ssize(all)) all.resize(static_cast<std::size_t>(piece) + 1);
  Memory& memory = all.begin()[piece];
  if (memory.bytes() < bytes) {
    memory = {};
    memory = {context, bytes};
  }
  return memory.use();
}

/// A handle of cuBLAS or cuDNN that works on the current stream. The context must be current.
template <class Api>
void* handle_of(const Context& context) {
  struct Handle {
    std::shared_ptr<void> owned;
  };
  std::shared_ptr<void>& handle = per_stream<Handle>(context).owned;
  if (!handle) {
    void* made = nullptr;
    loaded<Api>().create(&made);
    handle.reset(made, [&context](void* old) {
      const Context::Current current(context);
      loaded<Api>().destroy.unchecked(old);
    });
  }
  // Each time, since a new stream may have the address of one that is gone.
  loaded<Api>().set_stream(handle.get(), current_stream());
  return handle.get();
}

}  // namespace weft::detail::gpu
