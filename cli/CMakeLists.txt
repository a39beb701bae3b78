find_package(ZLIB REQUIRED)

find_sources(sources . EXCEPT "main.cc$")
add_library(factord_cli STATIC ${sources})
target_link_libraries(factord_cli
  PUBLIC factord_service CLI11::CLI11 absl::flat_hash_map
  PRIVATE gRPC::grpc++ Boost::headers ZLIB::ZLIB absl::flat_hash_set
          absl::synchronization spdlog::spdlog)

add_executable(factord commands/main.cc)
target_link_libraries(factord PRIVATE factord_cli OpenSSL::Crypto)
install(TARGETS factord COMPONENT server)
if(TARGET factord_cuda)
  add_dependencies(factord factord_cuda)
endif()
