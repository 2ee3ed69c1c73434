# Each NAME.cpp becomes the target example_NAME and the program examples/NAME. An example checks itself, so
# ctest runs it, unless it is listed here as needing data: those are built by name, or by `./dev interop`.
set(examples_needing_data fashion_mnist retrain voice_activity)
# The others link weft::compiled. This one keeps sessions and networks tested without it.
set(header_only_examples fashion_mnist)

find_package(OpenMP)
add_custom_target(examples)
# The AVX-512 intrinsics of older GCCs initialise a variable with itself, and warn about it in every caller.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-init-self)
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
find_package(Eigen3 CONFIG QUIET)
if(NOT Eigen3_FOUND)
  list(FILTER sources EXCLUDE REGEX "/rigid_body.cpp$")
endif()
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(example_${name} ${source})
  target_compile_options(example_${name} PRIVATE -O2 ${WEFT_ARCH} -Wall -Wextra)
  target_link_libraries(example_${name} PRIVATE weft::weft $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>)
  if(NOT name IN_LIST header_only_examples)
    target_link_libraries(example_${name} PRIVATE weft::compiled)
  endif()
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name})
  add_dependencies(examples example_${name})
  if(name IN_LIST examples_needing_data)
    set_target_properties(example_${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  else()
    add_test(NAME example_${name} COMMAND example_${name})
  endif()
endforeach()

if(Eigen3_FOUND)
  target_link_libraries(example_rigid_body PRIVATE Eigen3::Eigen)
endif()

# It takes the kernels and the importer from weft::compiled, which saves minutes of compiling.
target_link_libraries(example_retrain PRIVATE weft::compiled)
target_compile_options(example_retrain PRIVATE -O0)
