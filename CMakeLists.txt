cmake_minimum_required(VERSION 3.22)
project(isobit VERSION 0.1.0 DESCRIPTION "Fused array programs with the same bits on every device" LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()

option(ISOBIT_BUILD_TESTS "Build the tests" OFF)
option(ISOBIT_WERROR "Treat warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The hot loops are generated at run time, so -O3 would only lengthen the build.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
add_compile_options(-Wall -Wextra -Wshadow -ffp-contract=off $<$<BOOL:${ISOBIT_WERROR}>:-Werror>)

add_subdirectory(src)

if(ISOBIT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
