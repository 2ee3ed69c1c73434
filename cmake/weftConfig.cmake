include(CMakeFindDependencyMacro)
find_dependency(xsimd)
find_dependency(xtensor)
find_dependency(nlohmann_json)
find_package(OpenMP QUIET) # for weft::compiled

include("${CMAKE_CURRENT_LIST_DIR}/weftTargets.cmake")
