add_executable(tensorflow_tests import_test.cpp limits_test.cpp)
target_compile_options(tensorflow_tests PRIVATE -Wall -Wextra)
target_link_libraries(tensorflow_tests PRIVATE weft_runtime Catch2::Catch2WithMain)
add_test(NAME tensorflow COMMAND tensorflow_tests)
