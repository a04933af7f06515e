set(ways installed fetched bare)
if(EXISTS /etc/debian_version)
  list(APPEND ways debian)
endif()
foreach(way IN LISTS ways)
  add_test(NAME package_${way}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/consume.sh ${way} ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
  set_tests_properties(package_${way} PROPERTIES ENVIRONMENT
    "CXX=${CMAKE_CXX_COMPILER};CMAKE_GENERATOR=${CMAKE_GENERATOR};CMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER}")
endforeach()
if(ISOBIT_BUILD_PYTHON)
  add_test(NAME package_pip
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/consume.sh pip ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR} ${Python_EXECUTABLE})
  set_tests_properties(package_pip PROPERTIES COST 1000)
endif()
