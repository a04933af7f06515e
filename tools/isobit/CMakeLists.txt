find_package(Threads REQUIRED)
find_package(fmt 8 REQUIRED)
find_package(CLI11 2 REQUIRED)
find_package(nlohmann_json 3.9 REQUIRED)
find_library(ISOBIT_MPFR_LIBRARY mpfr REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")

# All but the command line, so that the tests can give the runner cases of their own.
add_library(isobit_tool_parts STATIC ${sources})
isobit_unite_folders(isobit_tool_parts)
target_include_directories(isobit_tool_parts PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(isobit_tool_parts
  PUBLIC isobit::isobit fmt::fmt ${ISOBIT_MPFR_LIBRARY}
  PRIVATE nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})

# The peers' scripts, as string literals.
file(GLOB scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/peers peers/*.py)
foreach(script IN LISTS scripts)
  file(READ peers/${script} text)
  string(APPEND literals "{\"${script}\", R\"script(${text})script\"},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS peers/${script})
endforeach()
file(CONFIGURE OUTPUT peer_scripts.inc CONTENT "@literals@" @ONLY)
target_include_directories(isobit_tool_parts PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

add_executable(isobit_tool main.cpp)
set_target_properties(isobit_tool PROPERTIES OUTPUT_NAME isobit RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(isobit_tool PRIVATE isobit_tool_parts CLI11::CLI11)

# Nothing that is timed runs in these, and optimising their templates would take a large part of the whole build.
set_source_files_properties(main.cpp json_output.cpp bench/protocol.cpp bench/peers.cpp bench/problem.cpp bench/compare.cpp
  PROPERTIES COMPILE_OPTIONS -O0)
