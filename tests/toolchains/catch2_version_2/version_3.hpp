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

namespace Catch::Matchers {

inline auto ContainsSubstring(const std::string& text) { return Contains(text); }

}  // namespace Catch::Matchers
