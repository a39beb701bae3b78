cmake_minimum_required(VERSION 3.25)
project(factord VERSION 0.1.0 LANGUAGES C CXX)

option(FACTORD_TESTS "Build the tests" OFF)
option(FACTORD_CUDA "Build the GPU module if the CUDA toolkit is found" ON)
set(FACTORD_ARROW "" CACHE PATH "The folder of the Python package pyarrow, or empty for no Parquet")
set(FACTORD_MESSAGES_LIBRARY "" CACHE FILEPATH "Another build's libfactord_proto.a, or empty")
set(FACTORD_SANITIZERS "" CACHE STRING "A value for -fsanitize, or empty")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

include(cmake/dependencies.cmake)
include(cmake/toolchain.cmake)
include(cmake/sources.cmake)
include(cmake/cuda.cmake)

# Each layer may use those above it in this list. scripts/check_layers.py holds them to it.
add_subdirectory(status)
add_subdirectory(proto)
add_subdirectory(tabular)
add_subdirectory(kvstore)
add_subdirectory(engine)
add_subdirectory(service)
add_subdirectory(cli)

add_subdirectory(bench EXCLUDE_FROM_ALL)
include(cmake/packaging.cmake)

if(FACTORD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
