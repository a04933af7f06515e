file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$")
  message(FATAL_ERROR "isobit builds for x86_64 and aarch64, and this processor is ${CMAKE_SYSTEM_PROCESSOR}")
endif()
list(FILTER sources EXCLUDE REGEX "/backend/cpu/target_[^/]*$")
list(APPEND sources ${CMAKE_CURRENT_SOURCE_DIR}/backend/cpu/target_${CMAKE_SYSTEM_PROCESSOR}.cpp)
if(NOT ISOBIT_OPENCL_INCLUDE)
  message(STATUS "isobit: building without OpenCL, as CL/cl.h was not found; install opencl-c-headers to add it")
  list(FILTER sources EXCLUDE REGEX "/backend/opencl/[^/]*$")
endif()

# Any change to the library's source gives the disk cache new keys, so nobody has to remember a version number.
file(GLOB_RECURSE hashed CONFIGURE_DEPENDS *.cpp *.hpp)
add_custom_command(
  OUTPUT source_hash.cpp
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${CMAKE_CURRENT_SOURCE_DIR} -P ${PROJECT_SOURCE_DIR}/cmake/source_hash.cmake
  DEPENDS ${hashed} ${PROJECT_SOURCE_DIR}/cmake/source_hash.cmake)

# What writes kernels or reads files runs once for much work, so it is optimised for size.
file(GLOB_RECURSE compact CONFIGURE_DEPENDS kernels/*.cpp math/*.cpp onnx/*.cpp io/*.cpp signal/*.cpp sparse/*.cpp
  distributed/*.cpp tune/*.cpp tuner/*.cpp)
list(REMOVE_ITEM sources ${compact})
add_library(isobit_compact OBJECT ${compact})
target_compile_options(isobit_compact PRIVATE $<$<CONFIG:Release>:-Os>)
isobit_unite_folders(isobit_compact kernels+math io+signal+sparse+tune+tuner)

# The tests link these objects, to reach what the shared library hides.
add_library(isobit_objects OBJECT ${sources} source_hash.cpp)
target_sources(isobit_objects INTERFACE $<TARGET_OBJECTS:isobit_compact>)
isobit_unite_folders(isobit_objects core+ir graph+transforms+lanes+testing ops+algebra+image+nn)
# These hot loops are not generated, and need the vectoriser.
set_source_files_properties(backend/cpu/sort_rows.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
set_source_files_properties(backend/cpu/loops.cpp PROPERTIES COMPILE_OPTIONS "-fopenmp-simd;-fno-math-errno" SKIP_UNITY_BUILD_INCLUSION ON)

set(libraries fmt::fmt PNG::PNG JPEG::JPEG ${ISOBIT_ZIP_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS})
foreach(part isobit_objects isobit_compact)
  set_target_properties(${part} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  target_compile_options(${part} PRIVATE -fno-semantic-interposition)
  target_include_directories(${part} PUBLIC ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
  target_include_directories(${part} SYSTEM PRIVATE ${ISOBIT_XXHASH_INCLUDE} ${ISOBIT_ZIP_INCLUDE} ${ISOBIT_PROTOZERO_INCLUDE})
  target_compile_definitions(${part} PRIVATE ISOBIT_VERSION="${PROJECT_VERSION}")
  target_link_libraries(${part} PRIVATE nlohmann_json::nlohmann_json PUBLIC ${libraries})
endforeach()
if(ISOBIT_OPENCL_INCLUDE)
  target_include_directories(isobit_objects SYSTEM PUBLIC ${ISOBIT_OPENCL_INCLUDE})
  target_compile_definitions(isobit_objects PUBLIC ISOBIT_WITH_OPENCL)
endif()

# Of an inline function that both have, the linker keeps the first copy, which is the quick one.
add_library(isobit SHARED $<TARGET_OBJECTS:isobit_objects> $<TARGET_OBJECTS:isobit_compact>)
add_library(isobit::isobit ALIAS isobit)
set_target_properties(isobit PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_features(isobit PUBLIC cxx_std_20)
target_include_directories(isobit PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_link_libraries(isobit PRIVATE ${libraries})
# Worker threads and devices live until exit, so the code must outlive a dlclose.
target_link_options(isobit PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic-functions)
