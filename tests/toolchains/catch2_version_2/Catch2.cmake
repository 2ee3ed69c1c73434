# Catch2's target from Debian's header-only version 2, for a platform that has no package of version 3.
# Pass this file as CMAKE_PROJECT_weft_INCLUDE.

set(generated ${PROJECT_BINARY_DIR}/catch2_version_2)
foreach(header IN ITEMS catch_test_macros catch_template_test_macros matchers/catch_matchers
                        matchers/catch_matchers_string)
  file(CONFIGURE OUTPUT ${generated}/catch2/${header}.hpp CONTENT "#include \"${CMAKE_CURRENT_LIST_DIR}/version_3.hpp\"\n")
endforeach()
file(CONFIGURE OUTPUT ${generated}/main.cpp CONTENT "#define CATCH_CONFIG_MAIN\n#include <catch2/catch.hpp>\n")

add_library(catch2_version_2 STATIC ${generated}/main.cpp)
target_include_directories(catch2_version_2 SYSTEM INTERFACE ${generated})
add_library(Catch2::Catch2WithMain ALIAS catch2_version_2)
