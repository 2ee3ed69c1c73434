# Programs for `./dev matrix`.

add_executable(toolchain EXCLUDE_FROM_ALL toolchain.cpp)
target_link_libraries(toolchain PRIVATE test_options)

if(WEFT_SANITIZE STREQUAL "thread")
  # Every test case with "thread" in its name, in one program.
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/*_test.cpp)
  add_executable(threads_tests ../support/arrays.cpp)
  foreach(source IN LISTS sources)
    file(STRINGS ${source} threaded_cases REGEX "^TEST_CASE.*thread")
    if(threaded_cases)
      target_sources(threads_tests PRIVATE ${source})
    endif()
  endforeach()
  target_link_libraries(threads_tests PRIVATE test_options)
  # These work on millions of elements.
  list(FILTER sources INCLUDE REGEX "/(cpu|optimised)/[^/]*$")
  set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -O1)
  # ThreadSanitizer's operator new wins over the one with which other cases count allocations.
  target_link_options(threads_tests PRIVATE LINKER:--allow-multiple-definition)
  add_test(NAME threads COMMAND threads_tests *thread*)

  add_executable(race race.cpp)
  target_link_libraries(race PRIVATE test_options)
  add_test(NAME race COMMAND race)
  set_tests_properties(race PROPERTIES PASS_REGULAR_EXPRESSION "ThreadSanitizer: data race")

  # libomp is not instrumented. It loads Archer, which describes its synchronisation to ThreadSanitizer.
  set_tests_properties(threads race PROPERTIES ENVIRONMENT TSAN_OPTIONS=ignore_noninstrumented_modules=1)
  add_dependencies(threads_tests cuda_stand_in)
  set_property(TEST threads APPEND PROPERTY ENVIRONMENT ${WEFT_ON_STAND_IN})
endif()
