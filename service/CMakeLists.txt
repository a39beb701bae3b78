find_package(ZLIB REQUIRED)

# The status page is compiled in.
foreach(kind html css js)
  file(READ http/page/page.${kind} page_${kind})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS http/page/page.${kind})
endforeach()
configure_file(http/page/page_files.h.in page/page_files.h @ONLY)

add_library(factord_service STATIC
  access/access.cc
  access/keeper.cc
  access/secrets.cc
  access/tls.cc
  access/tokens.cc
  address.cc
  checkpoint_handlers.cc
  cluster/heartbeat.cc
  cluster/peers.cc
  cluster/router.cc
  codec.cc
  connection_limit.cc
  dispatcher.cc
  evaluate_handler.cc
  grpc/call.cc
  grpc/connection.cc
  grpc/gate.cc
  grpc/health.cc
  grpc/message.cc
  grpc/reflection.cc
  grpc/service.cc
  grpc/transport.cc
  http/connection.cc
  http/routes.cc
  http/status_page.cc
  http/transport.cc
  job_handlers.cc
  kserve/handlers.cc
  kserve/inputs.cc
  kserve/tensor.cc
  kv_store_handlers.cc
  listener.cc
  logs.cc
  methods.cc
  metrics/metrics.cc
  metrics/models.cc
  metrics/process.cc
  metrics/readings.cc
  metrics/server.cc
  model_handlers.cc
  pools.cc
  pull_handlers.cc
  push_handlers.cc
  recommend_handlers.cc
  request_budget.cc
  request_key.cc
  resources.cc
  server.cc
  tabular_handlers.cc)
target_include_directories(factord_service SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/page")
target_compile_definitions(factord_service PUBLIC FACTORD_VERSION="${PROJECT_VERSION}")
target_link_libraries(factord_service
  PUBLIC factord_engine factord_tabular factord_wire PkgConfig::prometheus
  PRIVATE factord_grpc Boost::headers OpenSSL::SSL PkgConfig::xxhash spdlog::spdlog
          ZLIB::ZLIB)
