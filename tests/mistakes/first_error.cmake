file(READ ${BUILD}/compile_commands.json entries)
string(REGEX MATCH "{[^{}]*/mistakes\\.cpp\"[^{}]*}" entry "${entries}")
string(JSON command GET "${entry}" command)
string(JSON folder GET "${entry}" directory)
string(REGEX REPLACE " -o [^ ]+" "" command "${command}")
separate_arguments(command NATIVE_COMMAND "${command}")

execute_process(COMMAND ${CMAKE_COMMAND} -E env LC_ALL=C ${command} -fsyntax-only -DMISTAKE=${MISTAKE}
                WORKING_DIRECTORY ${folder} OUTPUT_VARIABLE printed ERROR_VARIABLE printed)
string(REGEX MATCH "error: [^\n]*" first "${printed}")
if(NOT first MATCHES "weft: .*${WORDS}")
  message(FATAL_ERROR "the first error should say \"${WORDS}\":\n${printed}")
endif()
# The precompiled header's place in Clang's chain of includes is no part of what a user sees.
string(REGEX REPLACE "In file included from [^\n]*(<built-in>|cmake_pch)[^\n]*\n" "" printed "${printed}")
# Clang cannot call <cmath> in a constant expression, and goes on to say that too, at length.
string(REGEX REPLACE "(In file included from [^\n]*\n)*[^\n]*error: constexpr variable .*non-constexpr function 'pow'.*" ""
                     printed "${printed}")
string(REGEX MATCHALL "\n" lines "${printed}")
list(LENGTH lines length)
if(length GREATER 30)
  message(FATAL_ERROR "the compiler should print at most 30 lines, not ${length}:\n${printed}")
endif()
