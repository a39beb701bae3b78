find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)

add_library(factord_testing STATIC support/faulty_file_system.cc support/testing.cc)
target_link_libraries(factord_testing PUBLIC factord_kvstore factord_wire GTest::gmock)

# One program for each layer. Tests' own code is not worth the time that optimizing takes.
function(add_layer_test layer)
  add_executable(${layer}_test ${ARGN})
  target_compile_options(${layer}_test PRIVATE -O0)
  target_link_libraries(${layer}_test PRIVATE factord_${layer} factord_testing GTest::gmock_main)
  add_test(NAME ${layer} COMMAND ${layer}_test --gtest_brief=1)
  set_tests_properties(${layer} PROPERTIES LABELS ${layer} ENVIRONMENT FACTORD_CUDA_MODULE=none)
endfunction()

add_layer_test(status status/text_test.cc)
add_layer_test(proto proto/json_test.cc proto/weight_test.cc)
add_layer_test(tabular tabular/events_test.cc tabular/numbers_test.cc tabular/tags_test.cc
  tabular/times_test.cc)
add_layer_test(kvstore
  kvstore/contents_test.cc
  kvstore/disk/checkpoint_test.cc
  kvstore/disk/file_system_test.cc
  kvstore/disk/recovery_test.cc
  kvstore/id_index_test.cc
  kvstore/id_test.cc
  kvstore/kernels/kernels_test.cc
  kvstore/merge/merge_test.cc
  kvstore/optimizer_test.cc
  kvstore/precision_test.cc
  kvstore/prefault_test.cc
  kvstore/push_test.cc
  kvstore/row_stream_test.cc
  kvstore/store_test.cc
  kvstore/valkey_test.cc)
target_link_libraries(kvstore_test PRIVATE rapidcheck PkgConfig::xxhash)
foreach(source ../examples/guarded_mean.c kvstore/merge/probe.c)
  cmake_path(GET source STEM merger)
  add_library(${merger} MODULE ${source})
  target_include_directories(${merger} PRIVATE "${PROJECT_SOURCE_DIR}/include")
  target_compile_options(${merger} PRIVATE -std=c99 -pedantic -Wall -Wextra -Werror)
  set_target_properties(${merger} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
  string(TOUPPER ${merger} macro)
  target_compile_definitions(kvstore_test PRIVATE ${macro}_PATH="$<TARGET_FILE:${merger}>")
  add_dependencies(kvstore_test ${merger})
endforeach()
add_layer_test(engine
  engine/activity_test.cc
  engine/als/als_test.cc
  engine/blas_test.cc
  engine/crash_test.cc
  engine/expiry_test.cc
  engine/fit/backlog_test.cc
  engine/fit/fit_test.cc
  engine/graph/graph_test.cc
  engine/kernels/kernels_test.cc
  engine/outliers_test.cc
  engine/quality_test.cc
  engine/retrieve/recommend_test.cc
  engine/rounds_test.cc
  engine/spec_test.cc
  engine/train_test.cc)
target_link_libraries(engine_test PRIVATE PkgConfig::openblas)
# ThreadSanitizer takes many minutes over the thousands of restarts in these sweeps, which
# make their calls in one fixed order. One sweep shows it all their threads.
if(FACTORD_SANITIZERS STREQUAL thread)
  set_property(TEST engine APPEND PROPERTY ENVIRONMENT
    "GTEST_FILTER=-*/CrashTest.AKill*:*/CrashTest.*/1")
endif()
add_layer_test(service service/dispatcher_test.cc service/request_budget_test.cc
  service/service_test.cc)
add_layer_test(cli
  cli/formats/formats_test.cc
  cli/read/catalogue_test.cc
  cli/read/ids_test.cc
  cli/read/row_reader_test.cc
  fuzz/seeded_test.cc
  fuzz/targets.cc)

add_subdirectory(device)

# Only Clang can link this.
add_executable(fuzzer EXCLUDE_FROM_ALL fuzz/libfuzzer.cc fuzz/targets.cc)
target_link_libraries(fuzzer PRIVATE factord_cli factord_testing)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)

# The system's Python comes first, since it has the packages that ./run installs.
find_program(FACTORD_PYTHON python3 HINTS /usr/bin REQUIRED)
if(FACTORD_SANITIZERS)
  set(e2e_filter -m "not unsanitized")
endif()
add_test(NAME e2e COMMAND "${FACTORD_PYTHON}" -B -m pytest ${e2e_filter}
         WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
set_tests_properties(e2e PROPERTIES TIMEOUT 2700 ENVIRONMENT
  "FACTORD_PROGRAM=$<TARGET_FILE:factord>;LSAN_OPTIONS=print_suppressions=0:suppressions=${CMAKE_CURRENT_SOURCE_DIR}/leaks.supp")
