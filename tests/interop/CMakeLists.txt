# Programs that write files for the Python checks beside them. They land in the top of the build folder.
add_custom_target(interop_programs)
add_dependencies(interop_programs weft_command)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  target_include_directories(${name} PRIVATE ..)
  target_link_libraries(${name} PRIVATE weft::weft)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  add_dependencies(interop_programs ${name})
endforeach()

target_link_libraries(weights_probe PRIVATE weft_zlib)
# The probes of file formats stay header-only, so that that way is tested too.
foreach(name IN ITEMS layers onnx_export ops pictures)
  target_link_libraries(${name}_probe PRIVATE weft::compiled)
endforeach()
target_link_libraries(training_probe PRIVATE test_options)
target_link_libraries(mpi_probe PRIVATE test_options)
find_library(mpi_library mpi)
target_link_libraries(mpi_probe PRIVATE $<$<BOOL:${mpi_library}>:${mpi_library}>)
target_link_libraries(mxnet_probe PRIVATE weft::compiled)
target_link_libraries(tensorflow_probe PRIVATE weft::compiled)

foreach(name IN ITEMS dlpack numpy)
  add_library(${name}_probe MODULE EXCLUDE_FROM_ALL ${name}/library.cpp)
  target_include_directories(${name}_probe PRIVATE ..)
  target_link_libraries(${name}_probe PRIVATE weft::weft)
  set_target_properties(${name}_probe PROPERTIES PREFIX "" SUFFIX .so LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  add_dependencies(interop_programs ${name}_probe)
endforeach()
target_link_libraries(numpy_probe PRIVATE weft::compiled)

# A header-only program with only the ops of one graph.
function(selective_program name graph)
  set(selection ${CMAKE_CURRENT_BINARY_DIR}/${name}_ops.h)
  add_custom_command(OUTPUT ${selection} DEPENDS weft_command selective/${graph}
                     COMMAND weft_command ops --header ${CMAKE_CURRENT_SOURCE_DIR}/selective/${graph} > ${selection})
  add_executable(${name} EXCLUDE_FROM_ALL selective/${name}.cpp ${selection})
  target_compile_options(${name} PRIVATE -include ${selection})
  target_link_libraries(${name} PRIVATE weft::weft)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  add_dependencies(interop_programs ${name})
endfunction()

selective_program(classify dense.pbtxt)
selective_program(policy dense.onnx)
