cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

set(WEFT_TARGET weft::weft CACHE STRING "")
find_package(weft 0.1 REQUIRED)

add_executable(consumer ../main.cpp ../second.cpp)
target_link_libraries(consumer PRIVATE ${WEFT_TARGET})
