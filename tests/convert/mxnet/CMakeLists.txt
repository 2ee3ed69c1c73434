add_executable(mxnet_tests symbol_test.cpp limits_test.cpp)
target_compile_options(mxnet_tests PRIVATE -Wall -Wextra)
target_link_libraries(mxnet_tests PRIVATE weft_runtime Catch2::Catch2WithMain)
add_test(NAME mxnet COMMAND mxnet_tests)
