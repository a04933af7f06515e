find_program(ISOBIT_PYTHON3 python3 REQUIRED)

# The tests start these through a shell, so in a cross build each has a script that runs it in the emulator.
foreach(program isobit_tool black_scholes)
  set(${program} $<TARGET_FILE:${program}>)
  if(emulator)
    file(GENERATE OUTPUT emulated/${program} CONTENT "#!/bin/sh\nexec ${emulator} '${${program}}' \"$@\"\n"
      FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
    set(${program} ${CMAKE_CURRENT_BINARY_DIR}/emulated/${program})
  endif()
endforeach()

# A program of its own, because the runner forks its workers from a process that has opened no device.
add_executable(isobit_tool_tests command_test.cpp comparison_test.cpp piglit_test.cpp runner_test.cpp selection_test.cpp
  selftest_test.cpp tuning_test.cpp ulp_test.cpp)
target_compile_options(isobit_tool_tests PRIVATE -O0)
target_compile_definitions(isobit_tool_tests PRIVATE
  TOOL="${isobit_tool}" EXAMPLE="${black_scholes}" SOURCE="${PROJECT_SOURCE_DIR}"
  PYTHON="$<IF:$<BOOL:${ISOBIT_BUILD_PYTHON}>,${Python_EXECUTABLE},${ISOBIT_PYTHON3}>"
  PYTHON_PACKAGE="$<$<BOOL:${ISOBIT_BUILD_PYTHON}>:${PROJECT_BINARY_DIR}/python>")
find_package(nlohmann_json REQUIRED)
target_link_libraries(isobit_tool_tests PRIVATE isobit_tool_parts nlohmann_json::nlohmann_json GTest::gtest_main)
add_dependencies(isobit_tool_tests isobit_tool black_scholes)

add_test(NAME tool COMMAND isobit_tool_tests)
set_tests_properties(tool PROPERTIES ENVIRONMENT
  "ISOBIT_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/kernels;ISOBIT_TUNING_LOG=/dev/null")

add_test(NAME phoronix COMMAND ${ISOBIT_PYTHON3} ${CMAKE_CURRENT_SOURCE_DIR}/phoronix_test.py $<TARGET_FILE:isobit_tool>)
