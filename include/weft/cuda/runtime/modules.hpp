#pragma once

#include <map>
#include <mutex>
#include <string>
#include <utility>

#include <weft/cuda/runtime/compiler.hpp>
#include <weft/cuda/runtime/context.hpp>
#include <weft/cuda/runtime/disk_cache.hpp>

namespace weft::detail::gpu {

/// The module with this source, loaded into the current context for good.
inline void* module_of(const Context& context, const std::string& source) {
  struct Module {
    std::mutex loading;
    void* handle = nullptr;
  };
  struct Modules {
    std::mutex finding;
    std::map<std::pair<int, std::string>, Module> by_source;
  };
  static auto* const all = new Modules;
  std::unique_lock finding(all->finding);
  auto& [loading, module] = all->by_source[{context.index, source}];
  finding.unlock();
  const std::lock_guard lock(loading);
  if (module != nullptr) return module;
  const CacheEntry entry(describe_compilation(source, context.architecture));
  void* made = nullptr;
  if (const auto kept = entry.read(); !kept || driver().load_module.unchecked(&made, kept->data()) != 0) {
    const std::string binary = compile(source, context.architecture);
    driver().load_module(&made, binary.data());
    entry.write(binary);
  }
  return module = made;
}

}  // namespace weft::detail::gpu
