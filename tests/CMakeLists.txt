find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)

add_library(factord_testing STATIC support/faulty_file_system.cc support/testing.cc)
target_link_libraries(factord_testing PUBLIC factord_kvstore factord_wire GTest::gmock)

# Before LLVM 17, LeakSanitizer misreads a loaded library's thread-local block that starts 16
# bytes into a page, and crashes: https://github.com/google/sanitizers/issues/1322.
set(asan_options intercept_tls_get_addr=0)

# One program for each layer. Tests' own code is not worth the time that optimizing takes.
function(add_layer_test layer)
  find_sources(sources ${layer})
  add_executable(${layer}_test ${sources} ${ARGN})
  target_compile_options(${layer}_test PRIVATE -O0)
  target_link_libraries(${layer}_test PRIVATE factord_${layer} factord_testing GTest::gmock_main)
  add_test(NAME ${layer} COMMAND ${layer}_test --gtest_brief=1)
  set_tests_properties(${layer} PROPERTIES LABELS ${layer} ENVIRONMENT
    "FACTORD_CUDA_MODULE=none;ASAN_OPTIONS=${asan_options}:malloc_context_size=4;TSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/races.supp")
endfunction()

add_layer_test(status)
add_layer_test(proto)
add_layer_test(tabular)
add_layer_test(kvstore support/valkey_server.cc)
link_first(kvstore_test factord_kvstore)
target_link_libraries(kvstore_test PRIVATE rapidcheck PkgConfig::xxhash)
foreach(source ../examples/guarded_mean.c kvstore/update/probe.c)
  cmake_path(GET source STEM merger)
  add_library(${merger} MODULE ${source})
  target_include_directories(${merger} PRIVATE "${PROJECT_SOURCE_DIR}/include")
  target_compile_options(${merger} PRIVATE -std=c99 -pedantic -Wall -Wextra -Werror)
  set_target_properties(${merger} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
  string(TOUPPER ${merger} macro)
  target_compile_definitions(kvstore_test PRIVATE ${macro}_PATH="$<TARGET_FILE:${merger}>")
  add_dependencies(kvstore_test ${merger})
endforeach()
add_layer_test(engine)
link_first(engine_test factord_kvstore factord_engine)
target_link_libraries(engine_test PRIVATE PkgConfig::openblas)
# ThreadSanitizer takes many minutes over the thousands of restarts in these sweeps, which
# make their calls in one fixed order. One sweep shows it all their threads.
if(FACTORD_SANITIZERS STREQUAL thread)
  set_property(TEST engine APPEND PROPERTY ENVIRONMENT
    "GTEST_FILTER=-*/CrashTest.AKill*:*/CrashTest.*/1")
endif()
add_layer_test(service)
add_layer_test(cli fuzz/seeded_test.cc fuzz/targets.cc)
link_first(cli_test factord_kvstore factord_tabular factord_cli)

add_subdirectory(device)

# Only Clang can link this.
add_executable(fuzzer EXCLUDE_FROM_ALL fuzz/libfuzzer.cc fuzz/targets.cc)
target_link_libraries(fuzzer PRIVATE factord_cli factord_testing)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)

find_program(FACTORD_PYTHON python3 REQUIRED)
cmake_path(GET FACTORD_ARROW PARENT_PATH arrow_site)
if(FACTORD_SANITIZERS)
  set(e2e_filter -m "not unsanitized")
endif()
add_test(NAME e2e COMMAND "${FACTORD_PYTHON}" -B -m pytest -n auto ${e2e_filter}
         WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
set_tests_properties(e2e PROPERTIES COST 1000 TIMEOUT 2700 ENVIRONMENT
  "FACTORD_PROGRAM=$<TARGET_FILE:factord>;PYTHONPATH=${arrow_site};ASAN_OPTIONS=${asan_options};LSAN_OPTIONS=print_suppressions=0:suppressions=${CMAKE_CURRENT_SOURCE_DIR}/leaks.supp")
