# The headers, the package for find_package(weft), and CPack's archive of both.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_DATADIR}/cmake/weft)
write_basic_package_version_file(weftConfigVersion.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)

install(TARGETS weft EXPORT weftTargets)
if(WEFT_BUILD_COMPILED)
  install(TARGETS weft_compiled EXPORT weftTargets)
endif()
install(EXPORT weftTargets NAMESPACE weft:: DESTINATION ${package_dir})
get_target_property(libraries weft_compiled INTERFACE_LINK_LIBRARIES)
set(compiled_with_openmp OFF)
if(WEFT_BUILD_COMPILED AND OpenMP::OpenMP_CXX IN_LIST libraries)
  set(compiled_with_openmp ON)
endif()
configure_file(cmake/weftConfig.cmake.in weftConfig.cmake @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/weftConfig.cmake ${PROJECT_BINARY_DIR}/weftConfigVersion.cmake
        DESTINATION ${package_dir})
install(DIRECTORY include/weft TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME weft-${PROJECT_VERSION})
  include(CPack)
endif()
