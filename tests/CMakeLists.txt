find_package(GTest REQUIRED)
find_library(ISOBIT_MPFR_LIBRARY mpfr REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS
  core/*.cpp ir/*.cpp math/*.cpp kernels/*.cpp backend/*.cpp graph/*.cpp ops/*.cpp io/*.cpp support/*.cpp)
add_executable(isobit_tests ${sources})
target_include_directories(isobit_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
# Optimising the tests would take longer than running them.
target_compile_options(isobit_tests PRIVATE -O0)
target_link_libraries(isobit_tests PRIVATE isobit_objects GTest::gtest ${ISOBIT_MPFR_LIBRARY})
add_test(NAME library COMMAND isobit_tests)
