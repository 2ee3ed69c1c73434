# Stands in for each library that weft fetches. It learns which from its build folder, NAME-build.
cmake_minimum_required(VERSION 3.10)
string(REGEX REPLACE "^.*/(.*)-build$" "\\1" name ${CMAKE_CURRENT_BINARY_DIR})

foreach(part IN ITEMS TESTS BENCHMARK EXAMPLES)
  option(BUILD_${part} "" OFF)
  if(BUILD_${part})
    message(FATAL_ERROR "the enclosing project's BUILD_${part} reaches ${name}")
  endif()
endforeach()

add_library(${name} INTERFACE)
if(name STREQUAL "nlohmann_json")
  add_library(nlohmann_json::nlohmann_json ALIAS nlohmann_json)
elseif(name STREQUAL "xtensor" AND NOT TARGET xtl)
  message(FATAL_ERROR "xtensor needs xtl first")
endif()
