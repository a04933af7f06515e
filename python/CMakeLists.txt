execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind 3 CONFIG REQUIRED)

set(header ${PROJECT_SOURCE_DIR}/include/isobit/elementwise.hpp)
add_custom_command(
  OUTPUT elementwise_functions.inc
  COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/list_functions.py ${header} elementwise_functions.inc
  DEPENDS list_functions.py ${header})

file(GLOB sources CONFIGURE_DEPENDS bindings/*.cpp bindings/numpy/*.cpp)
nanobind_add_module(isobit_python NOMINSIZE NB_SUPPRESS_WARNINGS ${sources} elementwise_functions.inc)
isobit_unite_folders(isobit_python)
# nanobind's own source is neither held to our warnings nor shown to clang-tidy.
target_compile_options(nanobind-static PRIVATE -w)
set_target_properties(nanobind-static PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(isobit_python PRIVATE ${CMAKE_CURRENT_BINARY_DIR} bindings)
target_link_libraries(isobit_python PRIVATE isobit::isobit)
set(package ${CMAKE_CURRENT_BINARY_DIR}/isobit)
set_target_properties(isobit_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})

# With these links, this build folder is a PYTHONPATH.
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/isobit isobit/*.py isobit/py.typed)
foreach(module IN LISTS modules)
  cmake_path(GET module PARENT_PATH folder)
  file(MAKE_DIRECTORY ${package}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/isobit/${module} ${package}/${module} SYMBOLIC)
endforeach()
set(stubs __init__ _distributed _fft _image _lanes _linalg _nn _numpy _onnx _signal _sparse _tune)
list(TRANSFORM stubs REPLACE ".+" "${package}/_core/\\0.pyi")
add_custom_command(
  OUTPUT ${stubs}
  COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/write_stubs.py ${package}
  DEPENDS isobit_python write_stubs.py stub_patterns.txt _numpy.pyi isobit/_signatures.py)
add_custom_target(isobit_stubs ALL DEPENDS ${stubs})
