# Each test compiles one mistake, which must fail, and reads the compiler's first error. They borrow the command line of
# this target instead of building targets of their own, so that they can run side by side.
add_library(no_mistake OBJECT mistakes.cpp)
target_link_libraries(no_mistake PRIVATE test_options)
target_precompile_headers(no_mistake REUSE_FROM test_support)
set_target_properties(no_mistake PROPERTIES EXPORT_COMPILE_COMMANDS ON)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS mistakes.cpp)
file(STRINGS mistakes.cpp cases REGEX "MISTAKE ==")
foreach(case IN LISTS cases)
  string(REGEX MATCH "== ([0-9]+) +// (.*)" ignored "${case}")
  add_test(NAME mistake_${CMAKE_MATCH_1}
           COMMAND ${CMAKE_COMMAND} -DBUILD=${CMAKE_BINARY_DIR} -DMISTAKE=${CMAKE_MATCH_1} "-DWORDS=${CMAKE_MATCH_2}"
                   -P ${CMAKE_CURRENT_SOURCE_DIR}/first_error.cmake)
endforeach()
