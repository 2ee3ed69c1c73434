# zlib, for the command and the tests. The library needs it only in programs that include <weft/zlib.hpp>.
find_package(ZLIB)
add_library(weft_zlib INTERFACE)
if(ZLIB_FOUND)
  target_link_libraries(weft_zlib INTERFACE ZLIB::ZLIB)
  target_compile_definitions(weft_zlib INTERFACE WEFT_HAS_ZLIB)
else()
  message(WARNING "zlib was not found, so the weft command will not read compressed .npz archives.")
endif()

weft_require(CLI11)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(weft_command ${sources})
target_link_libraries(weft_command PRIVATE weft::compiled CLI11::CLI11 weft_zlib)
target_compile_definitions(weft_command PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
# Unoptimised, it would crawl on large files.
target_compile_options(weft_command PRIVATE $<$<STREQUAL:$<CONFIG>,>:-O1>)
# One translation unit, since most of the time to compile any of these files goes to the headers.
set_target_properties(weft_command PROPERTIES OUTPUT_NAME weft RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
                                              UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
# The parser and the GPU's planner need no speed, and are slow to optimise.
set_source_files_properties(main.cpp device.cpp PROPERTIES COMPILE_OPTIONS -O0)
install(TARGETS weft_command)
