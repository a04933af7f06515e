file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")

# Nothing that is timed runs in these, and optimising their templates would take a large part of the whole build.
set(untimed json_output.cpp bench/protocol.cpp bench/peers.cpp bench/problem.cpp bench/compare.cpp
  selftest/answer.cpp)
list(TRANSFORM untimed PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
list(REMOVE_ITEM sources ${untimed})
add_library(isobit_tool_untimed OBJECT ${untimed})
target_compile_options(isobit_tool_untimed PRIVATE -O0)
target_include_directories(isobit_tool_untimed PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(isobit_tool_untimed PRIVATE isobit::isobit fmt::fmt nlohmann_json::nlohmann_json)

# All but the command line, so that the tests can give the runner cases of their own.
add_library(isobit_tool_parts STATIC ${sources})
isobit_unite_folders(isobit_tool_parts bench+cases+floors isobit+ulp+piglit)
target_include_directories(isobit_tool_parts PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(isobit_tool_parts
  PUBLIC isobit::isobit fmt::fmt ${ISOBIT_MPFR_LIBRARY}
  PRIVATE isobit_tool_untimed nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})

# The peers' scripts, as string literals.
file(GLOB scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/peers peers/*.py)
foreach(script IN LISTS scripts)
  file(READ peers/${script} text)
  string(APPEND literals "{\"${script}\", R\"script(${text})script\"},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS peers/${script})
endforeach()
file(CONFIGURE OUTPUT peer_scripts.inc CONTENT "@literals@" @ONLY)

add_executable(isobit_tool main.cpp)
target_compile_options(isobit_tool PRIVATE -O0)
set_target_properties(isobit_tool PROPERTIES OUTPUT_NAME isobit RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(isobit_tool PRIVATE isobit_tool_parts CLI11::CLI11)
