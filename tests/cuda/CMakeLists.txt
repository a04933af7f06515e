# Mocks of NVIDIA's driver and libraries, and the tests that use them in place of a GPU. The mocks lie in one folder
# mostly under the real sonames, and have no run path, so that only isobit can make one find another.
function(isobit_add_mock target soname source)
  add_library(${target} SHARED mocks/${source})
  set_target_properties(${target} PROPERTIES
    PREFIX "" OUTPUT_NAME ${soname} SUFFIX "" LIBRARY_OUTPUT_DIRECTORY mocks SKIP_BUILD_RPATH ON UNITY_BUILD OFF)
  target_include_directories(${target} SYSTEM PRIVATE ${ISOBIT_CUDA_INCLUDE})
  target_compile_definitions(${target} PRIVATE ${ARGN})
  target_compile_options(${target} PRIVATE -O0)
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS})
  add_dependencies(isobit_cuda_tests ${target})
endfunction()

# A program of its own, because each test forks a process that has loaded no driver.
add_executable(isobit_cuda_tests capture_test.cpp compiler_test.cpp finding_test.cpp precision_test.cpp)
isobit_unite_folders(isobit_cuda_tests)
target_compile_options(isobit_cuda_tests PRIVATE -O0)
target_compile_definitions(isobit_cuda_tests PRIVATE MOCKS="${CMAKE_CURRENT_BINARY_DIR}/mocks")
target_include_directories(isobit_cuda_tests SYSTEM PRIVATE ${ISOBIT_CUDA_INCLUDE})
target_link_libraries(isobit_cuda_tests PRIVATE isobit::isobit GTest::gtest_main ${CMAKE_DL_LIBS})
add_test(NAME cuda_mocks COMMAND isobit_cuda_tests --gtest_brief=1)

# It only has to compile.
add_library(isobit_cuda_declarations OBJECT declarations.cpp)
target_include_directories(isobit_cuda_declarations PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(isobit_cuda_declarations SYSTEM PRIVATE ${ISOBIT_CUDA_INCLUDE})

# Under the real name, the real NVRTC would take it for the driver and call functions that it lacks.
isobit_add_mock(mock_cuda libmockcuda.so driver.cpp)
isobit_add_mock(mock_nvrtc_12 libnvrtc.so.12 nvrtc.cpp MOCK_MAJOR=12 MOCK_MINOR=1)
isobit_add_mock(mock_nvrtc_13 libnvrtc.so.13 nvrtc.cpp MOCK_MAJOR=13 MOCK_MINOR=0)
isobit_add_mock(mock_builtins_12 libnvrtc-builtins.so.12.1 part.cpp)
isobit_add_mock(mock_builtins_13 libnvrtc-builtins.so.13.0 part.cpp)
isobit_add_mock(mock_cublaslt libcublasLt.so.12 part.cpp)
isobit_add_mock(mock_nvjitlink libnvJitLink.so.12 part.cpp)
isobit_add_mock(mock_cudnn_graph libcudnn_graph.so.9 part.cpp)
isobit_add_mock(mock_cublas libcublas.so.12 libraries.cpp)
isobit_add_mock(mock_cusolver libcusolver.so.11 libraries.cpp)
isobit_add_mock(mock_cufft libcufft.so.11 libraries.cpp)
isobit_add_mock(mock_cudnn libcudnn.so.9 libraries.cpp)
target_link_libraries(mock_cublas PRIVATE mock_cublaslt)
target_link_libraries(mock_cusolver PRIVATE mock_nvjitlink)
target_link_libraries(mock_cufft PRIVATE mock_nvjitlink)
target_link_libraries(mock_cudnn PRIVATE mock_cudnn_graph)
