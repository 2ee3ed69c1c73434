#pragma once

// What the tests use of Catch2 3, on top of version 2.

#include <catch2/catch.hpp>

#define STATIC_CHECK STATIC_REQUIRE

// That exception ends a test case, and does not itself count as a failure.
#define SKIP(reason)                     \
  do {                                   \
    WARN("skipped: " << reason);         \
    throw Catch::TestFailureException(); \
  } while (false)

namespace Catch {

// CHECK takes its left operand with this operator. xtensor's would be a better match than version 2's own.
template <class T>
  requires(std::is_class_v<std::remove_reference_t<T>> && !std::is_const_v<std::remove_reference_t<T>>)
auto operator<=(Decomposer&& decomposer, T&& left) {
  return decomposer.operator<=(left);
}

namespace Matchers {

inline auto ContainsSubstring(const std::string& text) { return Contains(text); }

}  // namespace Matchers
}  // namespace Catch
