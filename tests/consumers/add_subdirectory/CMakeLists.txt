cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

add_subdirectory(${WEFT_SOURCE} weft)

add_executable(consumer ../main.cpp ../second.cpp)
target_link_libraries(consumer PRIVATE weft::weft)

# weft must bring its two targets and nothing else.
get_directory_property(targets DIRECTORY ${WEFT_SOURCE} BUILDSYSTEM_TARGETS)
get_directory_property(folders DIRECTORY ${WEFT_SOURCE} SUBDIRECTORIES)
get_target_property(options weft INTERFACE_COMPILE_OPTIONS)
get_target_property(definitions weft INTERFACE_COMPILE_DEFINITIONS)
if(NOT targets STREQUAL "weft" OR NOT TARGET weft::compiled OR NOT folders STREQUAL "${WEFT_SOURCE}/src" OR
   options OR definitions OR CMAKE_BUILD_TYPE OR EXISTS ${CMAKE_BINARY_DIR}/CPackConfig.cmake)
  message(FATAL_ERROR "weft leaks: ${targets} ${folders} ${options} ${definitions} ${CMAKE_BUILD_TYPE}")
endif()
