find_package(Threads REQUIRED)
find_package(fmt 8 REQUIRED)
find_package(PNG 1.6.31 REQUIRED)
find_package(JPEG REQUIRED)
find_package(nlohmann_json 3.9 REQUIRED)
# Debian's CMake files for libzip fail unless its tools are installed too.
find_path(ISOBIT_ZIP_INCLUDE zip.h REQUIRED)
find_library(ISOBIT_ZIP_LIBRARY zip REQUIRED)
find_path(ISOBIT_XXHASH_INCLUDE xxhash.h REQUIRED)
find_path(ISOBIT_OPENCL_INCLUDE CL/cl.h)
find_path(ISOBIT_CUDA_INCLUDE nvrtc.h HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES include)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
if(NOT ISOBIT_CUDA_INCLUDE)
  message(STATUS "isobit: building without CUDA, as nvrtc.h was not found; set CUDA_HOME to add it")
  list(FILTER sources EXCLUDE REGEX "/backend/cuda/[^/]*$")
endif()
set(ISOBIT_CUDA_LIBRARIES_INCLUDE ${ISOBIT_CUDA_INCLUDE})
foreach(header cublas_v2.h cusolverDn.h cufftXt.h)
  if(ISOBIT_CUDA_LIBRARIES_INCLUDE AND NOT EXISTS ${ISOBIT_CUDA_INCLUDE}/${header})
    message(STATUS "isobit: building without cuBLAS, cuSOLVER and cuFFT, as ${header} is not beside nvrtc.h")
    list(FILTER sources EXCLUDE REGEX "/backend/cuda/cu(blas|solver|fft).cpp$")
    unset(ISOBIT_CUDA_LIBRARIES_INCLUDE)
  endif()
endforeach()
if(ISOBIT_CUDA_LIBRARIES_INCLUDE)
  find_path(ISOBIT_CUDNN_INCLUDE cudnn.h HINTS ${ISOBIT_CUDA_INCLUDE})
endif()
if(NOT ISOBIT_CUDNN_INCLUDE)
  message(STATUS "isobit: building without cuDNN, as cudnn.h or CUDA's other headers were not found")
  list(FILTER sources EXCLUDE REGEX "/backend/cuda/cudnn.cpp$")
endif()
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

# The tests link these objects, to reach what the shared library hides.
add_library(isobit_objects OBJECT ${sources} source_hash.cpp)
isobit_unite_folders(isobit_objects
  kernels+core+ir+math backend+cpu+gpu+cuda+opencl graph+transforms+lanes+testing ops+algebra+image+nn io+tune+search)
# These hot loops are not generated, and need the vectoriser.
set_source_files_properties(backend/cpu/sort_rows.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
set_target_properties(isobit_objects PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_compile_options(isobit_objects PRIVATE -fno-semantic-interposition)
target_include_directories(isobit_objects PUBLIC ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(isobit_objects SYSTEM PRIVATE ${ISOBIT_XXHASH_INCLUDE} ${ISOBIT_ZIP_INCLUDE})
target_compile_definitions(isobit_objects PRIVATE ISOBIT_VERSION="${PROJECT_VERSION}")
target_link_libraries(isobit_objects PRIVATE nlohmann_json::nlohmann_json)
target_link_libraries(isobit_objects PUBLIC fmt::fmt PNG::PNG JPEG::JPEG ${ISOBIT_ZIP_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS})
foreach(backend CUDA CUDA_LIBRARIES CUDNN OPENCL)
  if(ISOBIT_${backend}_INCLUDE)
    target_include_directories(isobit_objects SYSTEM PUBLIC ${ISOBIT_${backend}_INCLUDE})
    target_compile_definitions(isobit_objects PUBLIC ISOBIT_WITH_${backend})
  endif()
endforeach()

add_library(isobit SHARED $<TARGET_OBJECTS:isobit_objects>)
add_library(isobit::isobit ALIAS isobit)
set_target_properties(isobit PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_features(isobit PUBLIC cxx_std_20)
target_include_directories(isobit PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_link_libraries(isobit PRIVATE fmt::fmt PNG::PNG JPEG::JPEG ${ISOBIT_ZIP_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS})
# Worker threads and devices live until exit, so the code must outlive a dlclose.
target_link_options(isobit PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic-functions)
