# What must hold under particular compiler flags, macros and orders of inclusion.

weft_test(fast_math fast_math*_test.cpp HEADER_ONLY FLAGS -O2 -ffast-math)

add_library(min_max_macros OBJECT min_max_macros.cpp)
target_link_libraries(min_max_macros PRIVATE header_only_options)

add_library(importers_last OBJECT importers_last.cpp)
target_link_libraries(importers_last PRIVATE header_only_options)

# These two never run.
if(WEFT_SANITIZE)
  target_compile_options(min_max_macros PRIVATE -fno-sanitize=all)
  target_compile_options(importers_last PRIVATE -fno-sanitize=all)
endif()

# expr_tests has these cases too. An emulator cannot run LeakSanitizer.
if(NOT WEFT_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  weft_test(lifetime ../expr/lifetime_test.cpp ../support/arrays.cpp HEADER_ONLY FLAGS -fsanitize=address)
  target_link_options(lifetime_tests PRIVATE -fsanitize=address)
  set_target_properties(lifetime_tests PROPERTIES UNITY_BUILD ON)

  # With the compiler's default instructions, since the narrow ones have code of their own.
  add_executable(undefined_tests undefined_test.cpp)
  target_compile_options(undefined_tests PRIVATE -fsanitize=undefined -fno-sanitize-recover=all)
  target_link_options(undefined_tests PRIVATE -fsanitize=undefined)
  target_link_libraries(undefined_tests PRIVATE weft::weft Catch2::Catch2WithMain)
  add_test(NAME undefined COMMAND undefined_tests)
endif()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  foreach(part IN ITEMS "sse2;x86-64" "avx2;haswell")
    list(POP_FRONT part name arch)
    add_library(part_${name} OBJECT mixed_part.cpp)
    target_compile_definitions(part_${name} PRIVATE PART=on_${name})
    target_compile_options(part_${name} PRIVATE -march=${arch})
    target_link_libraries(part_${name} PRIVATE weft::weft)
  endforeach()
  add_executable(mixed_tests mixed_test.cpp)
  target_link_libraries(mixed_tests PRIVATE part_sse2 part_avx2 weft::weft Catch2::Catch2WithMain)
  add_test(NAME mixed COMMAND mixed_tests)
endif()
