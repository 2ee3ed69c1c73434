# A project of its own, since it needs Clang and sanitizers throughout. `./dev fuzz` builds and runs it.
cmake_minimum_required(VERSION 3.25)
project(weft_fuzz LANGUAGES CXX)

cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../..)
add_subdirectory(${root} weft)
link_libraries(weft::weft)
add_compile_options(-march=native -gline-tables-only -fsanitize=address,undefined)
add_link_options(-fsanitize=address,undefined)
set(coverage -fsanitize=fuzzer-no-link)

# Optimising or instrumenting the kernels would take longer than the fuzzing.
add_library(kernels STATIC ${root}/tools/weft/runtime/kernels.cpp)

file(GLOB shape_rules ${root}/tools/weft/*shapes.cpp)
add_library(inspection STATIC support/inspection.cpp ${shape_rules})
set_target_properties(inspection PROPERTIES UNITY_BUILD ON)
target_compile_options(inspection PRIVATE ${coverage} -O1)

add_library(running STATIC support/running.cpp)
target_compile_options(running PRIVATE ${coverage})
target_link_libraries(running PRIVATE kernels)

# fuzz_target(NAME OPTIMISATION [LIBRARY...])
function(fuzz_target name optimisation)
  add_executable(fuzz_${name} targets/${name}.cpp)
  target_compile_options(fuzz_${name} PRIVATE ${coverage} ${optimisation})
  target_link_libraries(fuzz_${name} PRIVATE -fsanitize=fuzzer ${ARGN})
endfunction()

fuzz_target(arrays -O1)
fuzz_target(records -O1)
fuzz_target(protobuf -O1 inspection)
fuzz_target(symbol_json -O1 inspection)
fuzz_target(safetensors -O0 kernels)
fuzz_target(tensorflow -O0 inspection running)
fuzz_target(mxnet -O0 inspection running)

add_executable(write_seeds seeds/write_seeds.cpp)
target_link_libraries(write_seeds PRIVATE kernels)
