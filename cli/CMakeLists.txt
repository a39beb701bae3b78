find_sources(sources . EXCEPT "^(commands|parquet/arrow)/")
add_library(factord_cli STATIC ${sources})
target_link_libraries(factord_cli
  PUBLIC factord_service absl::flat_hash_map
  PRIVATE gRPC::grpc++ Boost::headers Iconv::Iconv ZLIB::ZLIB PkgConfig::zstd absl::flat_hash_set
          absl::synchronization absl::time spdlog::spdlog)

find_sources(commands commands)
add_executable(factord ${commands})
target_link_libraries(factord
  PRIVATE factord_cli factord_cold_code CLI11::CLI11 gRPC::grpc++ OpenSSL::Crypto spdlog::spdlog)
link_first(factord factord_kvstore factord_engine factord_tabular factord_service factord_cli)
install(TARGETS factord COMPONENT server)
if(TARGET factord_cuda)
  add_dependencies(factord factord_cuda)
endif()

if(FACTORD_ARROW)
  add_subdirectory(parquet/arrow)
endif()
