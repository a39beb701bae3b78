find_sources(sources .)
add_library(factord_kvstore STATIC ${sources})
target_link_libraries(factord_kvstore
  PUBLIC factord_proto factord_status absl::flat_hash_map absl::inlined_vector hwy::hwy
         Threads::Threads
  PRIVATE absl::cleanup absl::strings Boost::headers OpenSSL::SSL PkgConfig::hiredis
          PkgConfig::xxhash TBB::tbb ${CMAKE_DL_LIBS})
target_include_directories(factord_kvstore PUBLIC "${PROJECT_SOURCE_DIR}/include")

# Highway includes simd.cc once for each instruction set. All must round as plain.cc does.
set_source_files_properties(optim/plain.cc optim/simd.cc PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -ffp-contract=off)

# ThreadSanitizer would see oneTBB's templates, but not the library that orders their work.
set_source_files_properties(base/parallel.cc PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -fno-sanitize=thread)
