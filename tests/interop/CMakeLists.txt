# Programs that write files for the Python checks beside them. They land in the top of the build folder.
add_custom_target(interop_programs)
add_dependencies(interop_programs weft_command)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name} PRIVATE weft::weft)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  add_dependencies(interop_programs ${name})
endforeach()

target_link_libraries(weights_probe PRIVATE weft_zlib)
# The probes of file formats stay header-only, so that that way is tested too.
foreach(name IN ITEMS layers ops pictures)
  target_link_libraries(${name}_probe PRIVATE weft::compiled)
endforeach()
target_link_libraries(training_probe PRIVATE test_options)
target_link_libraries(mpi_probe PRIVATE test_options)
find_library(mpi_library mpi)
target_link_libraries(mpi_probe PRIVATE $<$<BOOL:${mpi_library}>:${mpi_library}>)
target_link_libraries(mxnet_probe PRIVATE weft::compiled)
target_link_libraries(tensorflow_probe PRIVATE weft::compiled)

add_library(dlpack_probe MODULE EXCLUDE_FROM_ALL dlpack/library.cpp)
target_include_directories(dlpack_probe PRIVATE ..)
target_link_libraries(dlpack_probe PRIVATE weft::weft)
set_target_properties(dlpack_probe PROPERTIES PREFIX "" SUFFIX .so LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(interop_programs dlpack_probe)

set(selection ${CMAKE_CURRENT_BINARY_DIR}/ops_to_register.h)
add_custom_command(OUTPUT ${selection} DEPENDS weft_command selective/dense.pbtxt
                   COMMAND weft_command ops --header ${CMAKE_CURRENT_SOURCE_DIR}/selective/dense.pbtxt > ${selection})
add_executable(classify EXCLUDE_FROM_ALL selective/classify.cpp ${selection})
target_compile_options(classify PRIVATE -include ${selection})
target_link_libraries(classify PRIVATE weft::weft)
set_target_properties(classify PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(interop_programs classify)
