# A stand-in for NVIDIA's driver, NVRTC, cuBLAS and cuDNN, which checks each call and runs kernels on the host.
# A test reaches it by having this build folder in LD_LIBRARY_PATH.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(cuda_stand_in SHARED ${sources})
target_compile_features(cuda_stand_in PRIVATE cxx_std_20)
target_compile_options(cuda_stand_in PRIVATE -O1 -Wall -Wextra -fno-semantic-interposition)
target_link_libraries(cuda_stand_in PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(cuda_stand_in PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
                                               LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
# It spells NVIDIA's structs with types of its own, and ThreadSanitizer cannot follow its fibers.
if(WEFT_SANITIZE)
  target_compile_options(cuda_stand_in PRIVATE -fno-sanitize=thread $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
endif()
string(REPLACE thread "" kernel_sanitizers "${WEFT_SANITIZE}")
target_compile_definitions(cuda_stand_in PRIVATE
  STAND_IN_COMPILER="${CMAKE_CXX_COMPILER}"
  STAND_IN_SANITIZE="${kernel_sanitizers}"
  STAND_IN_KERNEL_HEADERS="${CMAKE_CURRENT_SOURCE_DIR}/kernel")

foreach(name libcuda.so.1 libnvrtc.so.13 libcublas.so.13 libcudnn.so.9)
  add_custom_command(TARGET cuda_stand_in POST_BUILD VERBATIM
    COMMAND ${CMAKE_COMMAND} -E create_symlink $<TARGET_FILE_NAME:cuda_stand_in> ${CMAKE_CURRENT_BINARY_DIR}/${name})
endforeach()
