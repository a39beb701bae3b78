find_sources(sources .)
add_library(factord_kvstore STATIC ${sources})
target_link_libraries(factord_kvstore
  PUBLIC factord_proto factord_status absl::flat_hash_map hwy::hwy Threads::Threads
  PRIVATE absl::strings Boost::headers PkgConfig::hiredis PkgConfig::xxhash ${CMAKE_DL_LIBS})
target_include_directories(factord_kvstore PUBLIC "${PROJECT_SOURCE_DIR}/include")

# Highway includes this file once for each instruction set.
set_source_files_properties(optim/simd.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
