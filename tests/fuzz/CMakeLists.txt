# A project of its own, since it needs Clang and sanitizers throughout. `./dev fuzz` builds and runs it.
cmake_minimum_required(VERSION 3.25)
project(weft_fuzz LANGUAGES CXX)

cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../..)
add_compile_options(-march=native -gline-tables-only -fsanitize=address,undefined)
add_link_options(-fsanitize=address,undefined)
set(WEFT_SANITIZE address,undefined)
set(CMAKE_DISABLE_FIND_PACKAGE_OpenMP ON)
add_subdirectory(${root} weft)
link_libraries(weft::compiled)
set(coverage -fsanitize=fuzzer-no-link)

# Optimising or instrumenting the kernels would take longer than the fuzzing.
set_source_files_properties(${root}/src/files.cpp ${root}/src/onnx_files.cpp TARGET_DIRECTORY weft_compiled
                            PROPERTIES COMPILE_OPTIONS "${coverage};-O1")
foreach(name export graph import nn onnx_import pictures session)
  set_source_files_properties(${root}/src/${name}.cpp TARGET_DIRECTORY weft_compiled
                              PROPERTIES COMPILE_OPTIONS ${coverage})
endforeach()

add_library(inspection STATIC support/inspection.cpp ${root}/tools/weft/survey.cpp ${root}/tools/weft/onnx_survey.cpp)
set_target_properties(inspection PROPERTIES UNITY_BUILD ON)
target_compile_options(inspection PRIVATE ${coverage} -O1)

add_library(running STATIC support/running.cpp)
target_compile_options(running PRIVATE ${coverage})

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
fuzz_target(onnx -O1 inspection running)
fuzz_target(safetensors -O0)
fuzz_target(tensorflow -O0 inspection running)
fuzz_target(mxnet -O0 inspection running)

add_executable(write_seeds seeds/write_seeds.cpp)
