# The conformance suite runs on cpu:N, and on the GPUs of whichever back end is linked beside it.
add_library(factord_conformance OBJECT device_test.cc epoch_test.cc ops_test.cc placement_test.cc)
target_compile_options(factord_conformance PRIVATE -O0)
target_link_libraries(factord_conformance PUBLIC factord_engine factord_testing absl::strings)

add_executable(device_test)
target_compile_options(device_test PRIVATE -O0)
target_link_libraries(device_test PRIVATE factord_conformance GTest::gmock_main)
link_first(device_test factord_kvstore factord_engine)
add_test(NAME device COMMAND device_test --gtest_brief=1)
set_tests_properties(device PROPERTIES LABELS device ENVIRONMENT ASAN_OPTIONS=${asan_options})

if(NOT CUDAToolkit_FOUND)
  return()  # The e2e tests that need the double say that they are skipped, and why.
endif()

# The CUDA test double with the real back end. A server loads it as its CUDA module.
add_library(factord_cuda_double SHARED
  ../cuda_double/blas.cc
  ../cuda_double/kernels.cc
  ../cuda_double/runtime.cc
  ../cuda_double/sparse.cc)
target_link_libraries(factord_cuda_double PRIVATE factord_cuda_host Threads::Threads)
set_target_properties(factord_cuda_double PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")

target_sources(device_test PRIVATE double_test.cc)
target_include_directories(device_test SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(device_test PRIVATE factord_cuda_double)

if(TARGET factord_cuda_kernels)
  add_executable(gpu_check gpu_check.cc)
  target_link_libraries(gpu_check PRIVATE factord_conformance factord_cuda_host factord_cuda_kernels)
  configure_file(gpu_check.py "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/gpu_check.py" COPYONLY)
endif()
