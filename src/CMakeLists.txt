# weft::compiled: the code that is the same for every formula, built once. See include/weft/core/macros.hpp.
find_package(OpenMP)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(weft_compiled STATIC ${sources})
add_library(weft::compiled ALIAS weft_compiled)
set_target_properties(weft_compiled PROPERTIES EXPORT_NAME compiled POSITION_INDEPENDENT_CODE ON)
if(NOT WEFT_BUILD_COMPILED)
  set_target_properties(weft_compiled PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
target_link_libraries(weft_compiled PUBLIC weft::weft)
if(TARGET OpenMP::OpenMP_CXX)
  target_link_libraries(weft_compiled PUBLIC OpenMP::OpenMP_CXX)
endif()
target_compile_definitions(weft_compiled PUBLIC WEFT_COMPILED)
target_compile_options(weft_compiled PUBLIC ${WEFT_ARCH} PRIVATE -fno-semantic-interposition)

# Kernels are optimised in any build, except with sanitizers, where that takes far too long. Other code needs
# less speed.
if(WEFT_SANITIZE)
  # Tests read and write files of a million nodes.
  set_source_files_properties(files.cpp PROPERTIES COMPILE_OPTIONS $<$<STREQUAL:$<CONFIG>,>:-O1>)
else()
  set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS $<$<STREQUAL:$<CONFIG>,>:-O1>)
  set_source_files_properties(cpu.cpp elementwise.cpp fusions.cpp kernels.cpp linalg.cpp nn.cpp packed.cpp session.cpp PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Release>>:-O2>)
  set_source_files_properties(import.cpp PROPERTIES COMPILE_OPTIONS -O$<BOOL:$<CONFIG:Release,RelWithDebInfo,MinSizeRel>>)
endif()
