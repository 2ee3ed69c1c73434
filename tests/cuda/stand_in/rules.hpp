#pragma once

#include <cstdio>
#include <mutex>

// How an exported function refuses a call.
namespace stand_in {

struct BrokenRule {
  int status;
  const char* complaint;
};

inline void require(bool holds, int status, const char* complaint) {
  if (!holds) throw BrokenRule{status, complaint};
}

/// The status of `body`: 0, or that of the rule that it breaks, which is also printed.
template <class Body>
int status_of(const char* function, const Body& body) {
  try {
    body();
    return 0;
  } catch (const BrokenRule& rule) {
    std::fprintf(stderr, "stand-in: %s: %s\n", function, rule.complaint);
    return rule.status;
  }
}

/// Guards all of the stand-in's state.
inline constinit std::mutex state_mutex;

template <class Body>
int locked_status_of(const char* function, const Body& body) {
  const std::lock_guard lock(state_mutex);
  return status_of(function, body);
}

}  // namespace stand_in
