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
