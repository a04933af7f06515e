# The other folders have tests of their own kind, which are added below.
file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
list(FILTER sources EXCLUDE REGEX "/(cuda|distributed|fuzz|mocks|package|tool)/[^/]*$")
add_executable(isobit_tests ${sources})
isobit_unite_folders(isobit_tests backend+math+support ops+graph+nn+io+testing+tuner+transforms+ndarray)
target_include_directories(isobit_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
# Optimising the tests would take longer than running them.
target_compile_options(isobit_tests PRIVATE -O0)
target_link_libraries(isobit_tests PRIVATE isobit_objects GTest::gtest ${ISOBIT_MPFR_LIBRARY})

# In a cross build, the words that go before a program which a test starts.
list(JOIN CMAKE_CROSSCOMPILING_EMULATOR "' '" emulator)
if(emulator)
  set(emulator "'${emulator}'")
endif()
target_compile_definitions(isobit_tests PRIVATE EMULATOR="${emulator}")

add_library(mock_openblas MODULE mocks/openblas.cpp)
add_dependencies(isobit_tests mock_openblas)
target_compile_definitions(isobit_tests PRIVATE ISOBIT_MOCK_OPENBLAS="$<TARGET_FILE:mock_openblas>")

# A few shards keep several cores busy, and share their compiled kernels. Their number has no factor in common with
# that of the devices, or one shard would get all of the slowest device.
set(shards 7)
foreach(number RANGE 1 ${shards})
  math(EXPR index "${number} - 1")
  add_test(NAME library_${number} COMMAND isobit_tests --gtest_brief=1 --gtest_filter=-SmallBlocks.*)
  set_tests_properties(library_${number} PROPERTIES ENVIRONMENT
    "GTEST_TOTAL_SHARDS=${shards};GTEST_SHARD_INDEX=${index};ISOBIT_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/kernels")
endforeach()

# The tests otherwise make "cpu" compile every kernel. By default it starts by interpreting them.
add_test(NAME library_auto COMMAND isobit_tests --gtest_brief=1 --gtest_filter=*/cpu)
set_tests_properties(library_auto PROPERTIES ENVIRONMENT ISOBIT_JIT=auto)

# Oclgrind stands in for the OpenCL driver, and reports races and bad accesses without failing.
if(ISOBIT_OPENCL_INCLUDE AND NOT ISOBIT_SANITIZE)
  find_library(ISOBIT_OCLGRIND oclgrind-rt PATH_SUFFIXES oclgrind REQUIRED)
  add_test(NAME oclgrind COMMAND isobit_tests --gtest_filter=KernelKinds.*/opencl:Textures.*)
  # Small blocks: once by the device's limit, and once by each kernel's own, which shows only when it is compiled.
  add_test(NAME small_device_blocks COMMAND isobit_tests --gtest_filter=SmallBlocks.*)
  add_test(NAME small_kernel_blocks COMMAND isobit_tests --gtest_filter=SmallBlocks.*)
  add_library(mock_opencl MODULE mocks/opencl.cpp)
  target_include_directories(mock_opencl SYSTEM PRIVATE ${ISOBIT_OPENCL_INCLUDE})
  target_link_options(mock_opencl PRIVATE LINKER:--no-as-needed)
  # The loader looks for Oclgrind under its soname, which no file of its package has.
  file(CREATE_LINK ${ISOBIT_OCLGRIND} ${CMAKE_CURRENT_BINARY_DIR}/libOpenCL.so SYMBOLIC)
  target_link_libraries(mock_opencl PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/libOpenCL.so ${CMAKE_DL_LIBS})
  add_dependencies(isobit_tests mock_opencl)

  set(checks "OCLGRIND_DATA_RACES=1;OCLGRIND_CHECK_API=1")
  set_tests_properties(oclgrind PROPERTIES ENVIRONMENT "ISOBIT_OPENCL=${ISOBIT_OCLGRIND};${checks}")
  set_tests_properties(small_device_blocks PROPERTIES
    ENVIRONMENT "ISOBIT_OPENCL=${ISOBIT_OCLGRIND};OCLGRIND_MAX_WGSIZE=12;${checks}")
  set_tests_properties(small_kernel_blocks PROPERTIES
    ENVIRONMENT "ISOBIT_OPENCL=$<TARGET_FILE:mock_opencl>;MOCK_KERNEL_THREADS=64;${checks}")
  set_tests_properties(oclgrind small_device_blocks small_kernel_blocks PROPERTIES
    FAIL_REGULAR_EXPRESSION "Invalid (read|write)|data race|divergence|Oclgrind - |SKIPPED")
endif()

add_subdirectory(fuzz)
# These tests hold the CUDA back end to NVIDIA's own headers and compiler.
find_path(ISOBIT_CUDA_INCLUDE cusolverDn.h HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES include)
if(ISOBIT_CUDA_INCLUDE AND NOT CMAKE_CROSSCOMPILING)
  target_compile_definitions(isobit_tests PRIVATE ISOBIT_HAS_TOOLKIT)
  add_subdirectory(cuda)
endif()
if(ISOBIT_BUILD_TOOL AND ISOBIT_BUILD_EXAMPLES)
  add_subdirectory(tool)
endif()
if(ISOBIT_BUILD_PYTHON AND NOT ISOBIT_SANITIZE)
  set(pytest ${Python_EXECUTABLE} -m pytest -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/python)
  foreach(number RANGE 1 3)
    add_test(NAME python_${number} COMMAND ${pytest} --shard=${number}/3)
    set_tests_properties(python_${number} PROPERTIES COST 500 ENVIRONMENT
      "PYTHONPATH=${PROJECT_BINARY_DIR}/python;ISOBIT_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/kernels")
  endforeach()
  add_test(NAME python_auto COMMAND ${pytest} -k cpu -m "not counts_kernels")
  set_tests_properties(python_auto PROPERTIES ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python;ISOBIT_JIT=auto")
  add_executable(isobit_ranks distributed/in_cpp.cpp)
  target_compile_options(isobit_ranks PRIVATE -O0)
  target_link_libraries(isobit_ranks PRIVATE isobit::isobit)
  add_test(NAME distributed
    COMMAND ${Python_EXECUTABLE} -m pytest -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/distributed)
  set_tests_properties(distributed PROPERTIES ENVIRONMENT
    "PYTHONPATH=${PROJECT_BINARY_DIR}/python;ISOBIT_TEST_IN_CPP=$<TARGET_FILE:isobit_ranks>")
  add_test(NAME docs COMMAND ${Python_EXECUTABLE} -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/docs)
  set_tests_properties(docs PROPERTIES ENVIRONMENT
    "PYTHONPATH=${PROJECT_BINARY_DIR}/python;CXX=${CMAKE_CXX_COMPILER};ISOBIT_TEST_LIBRARY=$<TARGET_FILE:isobit>")
endif()
# A sanitized library does not link into a plain program.
if(ISOBIT_BUILD_TOOL AND ISOBIT_INSTALL AND NOT ISOBIT_SANITIZE)
  add_subdirectory(package)
endif()
