# One program holds the tests of the CUDA back end. Here it runs on the stand-in, and `./dev gpu` takes it to a GPU.
add_subdirectory(stand_in)

file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(cuda_tests ${sources})
target_link_libraries(cuda_tests PRIVATE test_options test_support)
# Most of the time to compile any of these files goes to the back end.
set_target_properties(cuda_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 3)
target_precompile_headers(cuda_tests REUSE_FROM test_support)
add_dependencies(cuda_tests cuda_stand_in)

set(here ${CMAKE_CURRENT_BINARY_DIR})
string(JOIN : libraries ${here}/stand_in $ENV{LD_LIBRARY_PATH})
set(WEFT_ON_STAND_IN LD_LIBRARY_PATH=${libraries} WEFT_CUDA_CACHE= CACHE INTERNAL "A test's environment")
set(WEFT_KEEPING_SOURCES STAND_IN_SOURCES=${here}/sources CACHE INTERNAL "More of it")

# cuda_test(NAME FILTER [VARIABLE=VALUE...])
function(cuda_test name filter)
  add_test(NAME ${name} COMMAND cuda_tests ${filter})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${ARGN}" SKIP_RETURN_CODE 4 FIXTURES_REQUIRED cuda_folders)
endfunction()

# The tests leave their kernels' sources in these, for `./dev cuda` to give to NVRTC.
add_test(NAME cuda_folders COMMAND sh -c "rm -rf sources benchmark && mkdir sources benchmark")
set_tests_properties(cuda_folders PROPERTIES FIXTURES_SETUP cuda_folders)

cuda_test(cuda_table "[table]" ${WEFT_ON_STAND_IN} ${WEFT_KEEPING_SOURCES})
cuda_test(cuda "~[table]~[.]" ${WEFT_ON_STAND_IN} WEFT_BENCHMARK_SOURCES=${here}/benchmark)
cuda_test(cuda_no_device "[no_device]" ${WEFT_ON_STAND_IN} CUDA_VISIBLE_DEVICES=)
cuda_test(cuda_no_driver "[no_driver]")

# `./dev cuda` builds these, since they need NVIDIA's own files.
set(WEFT_CUDA_INCLUDE "" CACHE STRING "The folders of cuda.h, nvrtc.h, cublas_v2.h and cudnn.h")
add_executable(cuda_declarations EXCLUDE_FROM_ALL declarations.cpp)
target_include_directories(cuda_declarations SYSTEM PRIVATE ${WEFT_CUDA_INCLUDE})
target_link_libraries(cuda_declarations PRIVATE weft::weft)
add_executable(real_nvrtc EXCLUDE_FROM_ALL real_nvrtc.cpp)
target_link_libraries(real_nvrtc PRIVATE weft::weft)
