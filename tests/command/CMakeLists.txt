add_executable(command_tests command_test.cpp)
target_include_directories(command_tests PRIVATE ..)
target_compile_features(command_tests PRIVATE cxx_std_20)
target_compile_options(command_tests PRIVATE -O0 -Wall -Wextra)
target_compile_definitions(command_tests PRIVATE WEFT_COMMAND="$<TARGET_FILE:weft_command>"
                                                 WEFT_EMULATOR="${CMAKE_CROSSCOMPILING_EMULATOR}")
target_link_libraries(command_tests PRIVATE Catch2::Catch2WithMain nlohmann_json::nlohmann_json)
add_dependencies(command_tests weft_command)
add_test(NAME command COMMAND command_tests)
