# Every build of the tests compiles the harnesses, so that they keep up with the parsers. Only the preset `fuzz` links them.
add_library(isobit_harnesses OBJECT ${CMAKE_CURRENT_SOURCE_DIR}/driver.cpp ${CMAKE_CURRENT_SOURCE_DIR}/harnesses.cpp)
isobit_unite_folders(isobit_harnesses)
target_compile_options(isobit_harnesses PRIVATE -O0)
target_include_directories(isobit_harnesses PUBLIC ${PROJECT_SOURCE_DIR}/tools/isobit)
target_link_libraries(isobit_harnesses PUBLIC isobit_objects)

if(ISOBIT_SANITIZE MATCHES fuzzer)
  # The tool's own objects would bring a second copy of the library.
  file(GLOB piglit CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tools/isobit/piglit/*.cpp)
  add_executable(isobit_fuzz ${piglit})
  set_target_properties(isobit_fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_link_libraries(isobit_fuzz PRIVATE isobit_harnesses isobit_objects)
  target_link_options(isobit_fuzz PRIVATE -fsanitize=fuzzer)
endif()
