include(CMakeFindDependencyMacro)
find_dependency(xsimd)
find_dependency(xtensor)
find_dependency(nlohmann_json)

include("${CMAKE_CURRENT_LIST_DIR}/weftTargets.cmake")
if(TARGET weft::compiled)
  find_package(OpenMP QUIET)
endif()
