# weft_require(NAME) provides a dependency's target: the enclosing project's, an installed package's, or else
# that of the upstream release, which it fetches.
include(FetchContent)

# Target, oldest version, repository, release tag.
set(weft_source_xtl xtl 0.8 https://github.com/xtensor-stack/xtl 0.8.2)
set(weft_source_xsimd xsimd 13.2 https://github.com/xtensor-stack/xsimd 13.2.0)
set(weft_source_xtensor xtensor 0.25 https://github.com/xtensor-stack/xtensor 0.27.1)
set(weft_source_nlohmann_json nlohmann_json::nlohmann_json 3.11 https://github.com/nlohmann/json v3.12.0)
set(weft_source_CLI11 CLI11::CLI11 2.4 https://github.com/CLIUtils/CLI11 v2.7.2)
set(weft_source_Catch2 Catch2::Catch2WithMain 3 https://github.com/catchorg/Catch2 v3.16.0)
set(weft_source_Eigen3 Eigen3::Eigen 5 https://gitlab.com/libeigen/eigen 5.0.1)

function(weft_require name)
  set(source ${weft_source_${name}})
  list(POP_FRONT source target oldest repository tag)
  if(TARGET ${target})
    return()
  endif()

  # A program may use these two itself, so an old one is an error and not a reason to fetch a second.
  # Besides, xsimd's package accepts only its own major version.
  if(name MATCHES "^(xsimd|xtensor)$")
    find_package(${name} CONFIG QUIET)
  else()
    find_package(${name} ${oldest} CONFIG QUIET)
  endif()
  if(${name}_FOUND)
    if(${name}_VERSION VERSION_LESS oldest)
      message(FATAL_ERROR "weft needs ${name} ${oldest} or later, but ${${name}_DIR} holds ${${name}_VERSION}. "
                          "To fetch a newer one, pass -DCMAKE_DISABLE_FIND_PACKAGE_${name}=ON.")
    endif()
    return()
  endif()

  # An installed xtensor finds the xtl that it was built for.
  if(name STREQUAL "xtensor")
    weft_require(xtl)
  endif()

  message(STATUS "weft: fetching ${name} ${tag}")
  # An installed weft needs the JSON library installed beside it.
  set(JSON_Install ${WEFT_INSTALL})
  # xtl, xsimd and xtensor read these options, which the enclosing project may have set for itself.
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
  set(BUILD_TESTS OFF)
  set(BUILD_BENCHMARK OFF)
  set(BUILD_EXAMPLES OFF)
  FetchContent_Declare(${name} GIT_REPOSITORY ${repository}.git GIT_TAG ${tag} GIT_SHALLOW ON SYSTEM
                       OVERRIDE_FIND_PACKAGE)
  FetchContent_MakeAvailable(${name})
endfunction()
