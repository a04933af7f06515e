cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

if(ISOBIT_URL)
  include(FetchContent)
  FetchContent_Declare(isobit GIT_REPOSITORY ${ISOBIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(isobit)
else()
  # A project written for an earlier release still finds it.
  find_package(isobit 0.1 REQUIRED)
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE isobit::isobit)
